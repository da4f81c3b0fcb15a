"""Packs a file's blocks into chunks, and writes out the blocks of a format that is not text."""

import bisect
import json
import math
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from traversal.documents import Chunk, Link
from traversal.formats import tables
from traversal.formats.blocks import (
    CONTEXT_CHARACTERS,
    NOWHERE,
    Block,
    Headings,
    LineIndex,
    Place,
    PlainText,
    Render,
    render_plain,
    spell_out,
)
from traversal.formats.tables.labels import labelled_rows
from traversal.text import words
from traversal.text.words import Span, normalize_text

PASSAGE_WORDS = 150
"""The size that a chunk is filled up to."""
WHOLE_BLOCK_WORDS = 180
"""A block a little over that size stays in one piece."""
_LINK_OVERRUN_WORDS = 30
"""How far a piece may run on so as not to end inside a link's brackets."""
# How an overlong sentence is broken up further: into lines, then words, then runs of characters.
_FINER_UNITS = (re.compile(r"[^\n]+"), re.compile(r"\S+"), re.compile(r".{1,60}"))

_PARAGRAPH_BREAK, _LINE_BREAK = "\n\n", "\n"


class _Piece(NamedTuple):
    """A block, or a part of a long one, with its rendered text."""

    block: Block
    plain: PlainText


def chunk_blocks(
    text: str,
    blocks: Iterable[Block],
    title: str,
    *,
    numbered: bool = True,
    hidden: Sequence[Span] = (),
    visible_text: str | None = None,
    line_feeds: list[int] | None = None,
) -> list[Chunk]:
    """Turns the blocks of a text into chunks of about `PASSAGE_WORDS` words.

    `numbered` says that the text's lines are the file's, so that chunks get line numbers; otherwise `line_feeds` may
    say at which offsets the file's lines end. No chunk reaches across a `hidden` range. `visible_text` is the text with
    its comments blanked, and is what the blocks render.
    """
    pieces = _pieces(visible_text or text, blocks, hidden)
    if numbered:
        line_feeds = LineIndex(text).line_feeds
    chunks = []
    groups = list(_pack(pieces, [start for start, _ in hidden]))
    if len(groups) > 1 and not hidden and all(block.level and not block.page for block, _ in groups[-1]):
        # Headings at the very end have nothing to follow them.
        groups[-2:] = [groups[-2] + groups[-1]] if not groups[-2][-1].block.cells else groups[-2:]
    for group in groups:
        chunk = _make_chunk(text, group, title, line_feeds)
        ends_with_heading = group[-1].block.level > 0
        if chunk.body or ends_with_heading:
            chunks.append(chunk)
    return chunks


def _make_chunk(text: str, group: list[_Piece], title: str, line_feeds: list[int] | None) -> Chunk:
    first, last = group[0].block, group[-1].block
    headings = next((block for block, _ in reversed(group) if not block.level), last).headings
    # The headings of empty sections are said nowhere else.
    passed_over = [
        block.headings[-1] for block, _ in group if block.level and block.headings != headings[: len(block.headings)]
    ]
    if headings and headings[0] == title:
        headings = headings[1:]
    line = last_line = None
    if line_feeds is not None:
        line = bisect.bisect_left(line_feeds, first.start) + 1
        last_line = bisect.bisect_left(line_feeds, last.end) + 1
    anchors = [name for name in _anchors(group) if name]
    body = "\n".join(filter(None, [*passed_over, *(piece.plain.text for piece in group)]))
    rows = [block for block, _ in group if block.cells]
    return Chunk(
        text=text[first.start : last.end],
        # An entity such as `&shy;` only becomes a character when it is rendered.
        body=spell_out(body.replace(words.SOFT_HYPHEN, "")),
        heading=" > ".join(headings),
        context=words.shorten(_first_text(group).context, CONTEXT_CHARACTERS),
        line=line,
        last_line=last_line,
        page=first.page,
        location=first.location,
        links=tuple(dict.fromkeys(_links(group))),
        anchors=tuple(dict.fromkeys(anchors)),
        header=as_json(rows[0].header) if rows else "",
        cells=as_json([row.cells for row in rows]) if rows else "",
    )


def as_json(cells: object) -> str:
    """As a chunk holds its `header` and its `cells`."""
    return normalize_text(json.dumps(cells, ensure_ascii=False))


def _first_text(group: list[_Piece]) -> Block:
    """The block whose context a chunk carries: the first that is no heading."""
    return next((block for block, _ in group if not block.level), group[0].block)


def _links(group: list[_Piece]) -> Iterator[Link]:
    for block, plain in group:
        yield from block.links
        yield from plain.links


def _anchors(group: list[_Piece]) -> Iterator[str]:
    for block, plain in group:
        yield from block.anchors
        yield from plain.anchors


def _pieces(text: str, blocks: Iterable[Block], hidden: Sequence[Span]) -> Iterator[_Piece]:
    for block in _split_around(blocks, hidden):
        yield from _split_block(text, block)


def _split_around(blocks: Iterable[Block], hidden: Sequence[Span]) -> Iterator[Block]:
    """Yields the parts of each block that lie outside the hidden ranges."""
    hidden_starts = [start for start, _ in hidden]
    hidden_ends = [end for _, end in hidden]
    for block in blocks:
        index = bisect.bisect_right(hidden_ends, block.start)
        while index < len(hidden) and hidden_starts[index] < block.end:
            yield replace(block, end=max(block.start, hidden_starts[index]))
            block = replace(block, start=min(block.end, hidden_ends[index]))
            index += 1
        yield block


def _split_block(text: str, block: Block) -> Iterator[_Piece]:
    """Renders a block, in pieces of even size if it is too long. Pieces that hold nothing are dropped."""
    raw = text[block.start : block.end]
    if not raw.strip():
        return
    whole = block.render(raw)
    size = words.size(whole.text)
    if size <= WHOLE_BLOCK_WORDS:
        spans = [Span(0, len(raw))]
    else:
        piece_count = math.ceil(size / PASSAGE_WORDS)
        spans = list(_even_spans(raw, words.size(raw) / piece_count))
    for number, (start, end) in enumerate(spans):
        part = raw[start:end]
        plain = whole if len(spans) == 1 else block.render(part)
        has_content = plain.text or plain.links or plain.anchors or block.level or block.anchors
        if not part.strip() or not has_content:
            continue
        offset = block.start + start
        indent = len(part) - len(part.lstrip())
        trimmed = replace(block, start=offset + indent, end=offset + len(part.rstrip()))
        if number > 0:
            trimmed = replace(trimmed, anchors=(), starts_chunk=False, cells=())
        yield _Piece(trimmed, plain)


def _even_spans(text: str, target_words: float) -> Iterator[Span]:
    """Divides a text into spans of about `target_words`, between sentences where it can."""
    start, span_words = 0, 0
    for unit_start, unit_end in _unbreakable_units(text):
        unit_words = words.size(text[unit_start:unit_end])
        inside_link = text.count("[", start, unit_start) > text.count("]", start, unit_start)
        must_run_on = inside_link and span_words < target_words + _LINK_OVERRUN_WORDS
        is_full = span_words > 0 and span_words + unit_words / 2 > target_words
        if is_full and not must_run_on:
            yield Span(start, unit_start)
            start, span_words = unit_start, 0
        span_words += unit_words
    yield Span(start, len(text))


def _unbreakable_units(text: str) -> Iterator[Span]:
    """The spans between which a text may be split: its sentences, and smaller parts of overlong ones."""
    for start, end in words.sentences(text):
        yield from _break_up(text, start, end, depth=0)


def _break_up(text: str, start: int, end: int, depth: int) -> Iterator[Span]:
    """Yields a span whole if it is short, and otherwise its ever finer units."""
    part = text[start:end]
    if words.size(part) <= PASSAGE_WORDS // 2:
        yield Span(start, end)
        return
    for unit in _FINER_UNITS[depth].finditer(part):
        yield from _break_up(text, start + unit.start(), start + unit.end(), depth + 1)


def _pack(pieces: Iterable[_Piece], hidden_starts: list[int]) -> Iterator[list[_Piece]]:
    """Groups neighbouring pieces, one group for each chunk."""
    group: list[_Piece] = []
    group_words = 0
    for block, plain in pieces:
        block_words = words.size(plain.text)
        if group:
            last = group[-1].block
            starts_chunk = _starts_chunk(block, block_words, group, group_words)
            hidden_before_last = bisect.bisect_left(hidden_starts, last.end)
            hidden_between = bisect.bisect_left(hidden_starts, block.start) != hidden_before_last
            if hidden_between and not group_words and not starts_chunk:
                # The group is a bare heading, which `block.headings` repeats. Only its anchors and links would be lost.
                anchors = (*_anchors(group), *block.anchors)
                block = replace(block, anchors=anchors, links=(*_links(group), *block.links))
                group = []
            elif starts_chunk or hidden_between or (block.page, block.location) != (last.page, last.location):
                yield group
                group, group_words = [], 0
        group.append(_Piece(block, plain))
        group_words += block_words
    if group:
        yield group


def _starts_chunk(block: Block, block_words: int, group: list[_Piece], group_words: int) -> bool:
    """Whether a block starts a new chunk instead of joining the group before it."""
    last = group[-1].block
    if not group_words:
        # A heading stays with what follows it, even if its own section is empty.
        return sum(words.size(one.headings[-1]) for one, _ in group if one.level) > PASSAGE_WORDS // 3
    if block.level or block.starts_chunk or (block.headings, block.header) != (last.headings, last.header):
        return True
    # A chunk carries its first block's parents as its context, so it should not run on beyond them.
    if not block.context.startswith(_first_text(group).context):
        return True
    return group_words + block_words > PASSAGE_WORDS


def _render_item(text: str) -> PlainText:
    return render_plain(text.lstrip().removeprefix("- "))


class Composer:
    """Takes a document's headings, paragraphs and tables in reading order, and gives its chunks.

    If their places have lines, the text gets the file's own line breaks, so that a citation's `path:line` opens.
    """

    def __init__(self, *, is_minified: bool = False) -> None:
        """`is_minified` says that the file has hardly any lines, so that its blocks need breaks of their own."""
        self._is_minified = is_minified
        self.headings = Headings()
        self.blocks: list[Block] = []
        self._parts: list[str] = []
        self._length = 0
        self._line_feeds: list[int] = []
        """The offsets at which a line of the file ends."""
        self._has_lines = False
        self._next_break = ""

    def heading(self, level: int, plain: PlainText, place: Place = NOWHERE) -> None:
        """Starts a section."""
        start = self._write(plain.text, place, _PARAGRAPH_BREAK)
        heading = replace(plain, text=normalize_text(plain.text))
        self._add(self.headings.enter(start, self._length, level, heading), place)

    def section(self, name: str, level: int = 1) -> None:
        """Starts a section whose name is no part of the text, such as a sheet's or a bookmark's."""
        self.headings.enter(0, 0, level, PlainText(normalize_text(name)))

    def appendix(self, name: str, paragraphs: Iterable[PlainText], place: Place = NOWHERE) -> None:
        """Adds text from outside the body, such as a footer, under a heading that says what it is."""
        self.section(name)
        for plain in paragraphs:
            self.paragraph(plain, place)

    def paragraph(self, plain: PlainText, place: Place = NOWHERE, context: str = "") -> None:
        """Adds prose. `context` is what it stands under, such as its parent bullets."""
        self._block(plain, place, context, _PARAGRAPH_BREAK)

    def item(self, plain: PlainText, mark: str, place: Place = NOWHERE, context: str = "") -> None:
        """Adds an item of a list, after its mark: `-`, or a number as the author sees it."""
        self._block(replace(plain, text=f"{mark} {plain.text}"), place, context, _LINE_BREAK, _render_item)

    def table(self, rows: Iterable[tables.Row], *, row_per_chunk: bool = False) -> None:
        """Adds a line for each row, with its labels, so that a quote of it makes sense alone."""
        header = None
        for row, own_header, text, block in labelled_rows(rows, is_data=row_per_chunk):
            if row_per_chunk and self.headings.path[1:] != (block,) * bool(block):
                self.section(block, level=2)
            if row_per_chunk and text == block:
                continue
            plain = PlainText(text, row.links, row.anchors)
            self._block(plain, row.place, tables.header_context(own_header), _LINE_BREAK)
            self.blocks[-1].starts_chunk = bool(own_header) and (row_per_chunk or own_header != header)
            if row_per_chunk:
                self.blocks[-1].header, self.blocks[-1].cells = own_header, row.values or row.cells
            header = own_header

    def markup(self, text: str, blocks: Iterable[Block], place: Place = NOWHERE) -> None:
        """Adds a text that another reader has parsed, with the blocks that it found there."""
        start = self._write(text, place, _PARAGRAPH_BREAK)
        for block in blocks:
            self._add(replace(block, start=start + block.start, end=start + block.end), place)

    def chunks(self, title: str) -> list[Chunk]:
        """All that was added, as chunks."""
        line_feeds = self._line_feeds if self._has_lines else None
        return chunk_blocks("".join(self._parts), self.blocks, title, numbered=False, line_feeds=line_feeds)

    def _block(self, plain: PlainText, place: Place, context: str, gap: str, render: Render = render_plain) -> None:
        if not plain.text.strip():
            return
        start = self._write(plain.text, place, gap)
        block = Block(start, self._length, render, self.headings.path, context=normalize_text(context))
        block.links, block.anchors = tuple(plain.links), tuple(plain.anchors)
        self._add(block, place)

    def _add(self, block: Block, place: Place) -> None:
        block.page, block.location = place.page, place.location
        self.blocks.append(block)

    def _write(self, text: str, place: Place, gap: str) -> int:
        """Appends a text that needs at least `gap` on both sides, and returns its offset."""
        if place.line is None:
            self._append(max(gap, self._next_break) if self._length else "")
        else:
            self._has_lines = True
            lines_behind = place.line - 1 - len(self._line_feeds)
            if lines_behind > 0:
                self._append("\n" * lines_behind, from_file=True)
            elif self._is_minified:
                self._append(max(gap, self._next_break))
            else:
                # Rows need lines of their own even where the file has one. Prose does not, so its lines stay exact.
                self._append(_LINE_BREAK if _LINE_BREAK in (gap, self._next_break) else " ")
        self._next_break = gap
        start = self._length
        self._append(normalize_text(text), from_file=place.line is not None)
        return start

    def _append(self, text: str, *, from_file: bool = False) -> None:
        offset = text.find("\n") if from_file else -1
        while offset >= 0:
            self._line_feeds.append(self._length + offset)
            offset = text.find("\n", offset + 1)
        self._parts.append(text)
        self._length += len(text)
