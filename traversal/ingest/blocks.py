"""Packs a file's blocks (paragraphs, headings, rows, code) into passages."""

import bisect
import math
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace

from traversal.documents import Chunk, Link
from traversal.text import words

PASSAGE_WORDS = 150
_WHOLE_BLOCK = 180
"""A paragraph a little over the size stays in one piece."""
_CONTEXT_CHARACTERS = 200


@dataclass
class Plain:
    """Text without its markup, and what the markup held."""

    text: str
    links: list[Link] = field(default_factory=list)
    anchors: list[str] = field(default_factory=list)


Render = Callable[[str], Plain]


def as_is(text: str) -> Plain:
    return Plain(words.squeeze(text))


@dataclass
class Block:
    start: int
    end: int
    render: Render = as_is
    headings: tuple[str, ...] = ()
    level: int = 0
    """Above 0 if the block is itself a heading."""
    context: str = ""
    anchors: tuple[str, ...] = ()
    links: tuple[Link, ...] = ()
    page: int | None = None
    opens: bool = False
    """Starts a new passage."""


def anchor(fragment: str) -> str:
    """A heading or a link's fragment, in a form that ignores how each program spells them."""
    return ("^" if fragment.startswith("^") else "") + "".join(words.words(fragment))


def labelled(header: Sequence[str], cells: Sequence[str]) -> str:
    """A table's row with each value beside the name of its column."""
    names = [*header, *[""] * len(cells)]
    return "; ".join(f"{n}: {cell}" if n else cell for n, cell in zip(names, cells, strict=False) if cell)


class Headings:
    """The headings above the place that a reader has reached."""

    def __init__(self) -> None:
        self._open: list[tuple[int, str]] = []
        self._uses: dict[str, int] = {}
        self.title = ""
        """The file's first heading, if it is of the top level."""

    @property
    def path(self) -> tuple[str, ...]:
        return tuple(text for _, text in self._open if text)

    def leave(self, level: int) -> None:
        """Ends the headings of this level and deeper."""
        self._open = [entry for entry in self._open if entry[0] < level]

    def enter(self, start: int, end: int, level: int, heading: Plain) -> Block:
        text = words.shorten(heading.text, _CONTEXT_CHARACTERS)
        if level == 1 and not self._uses:
            self.title = text
        self.leave(level)
        self._open.append((level, text))
        name = anchor(heading.text)
        # Site generators tell repeated headings apart as `usage`, `usage-1`, `usage-2`.
        repeats = self._uses[name] = self._uses.get(name, -1) + 1
        anchors = (f"{name}{repeats or ''}", *heading.anchors)
        return Block(start, end, lambda _: Plain(""), self.path, level, "", anchors, tuple(heading.links))


def lines(text: str, start: int = 0) -> Iterator[tuple[int, int, str]]:
    """Each line's start, end and text. Only a line feed ends a line, as in an editor."""
    for line in text[start:].split("\n"):
        yield start, start + len(line), line
        start += len(line) + 1


def cut(
    text: str,
    blocks: Iterable[Block],
    title: str,
    *,
    numbered: bool = True,
    hidden: Sequence[tuple[int, int]] = (),
    shown: str | None = None,
) -> list[Chunk]:
    """`shown` is the text with its comments blanked; no passage reaches across a `hidden` range."""
    shown = shown or text
    pieces = (piece for block in _around(blocks, hidden) for piece in _pieces(shown, block))
    breaks = [match.start() for match in re.finditer("\n", text)] if numbered else []
    chunks = []
    for group in _groups(pieces, [start for start, _ in hidden]):
        first, last = group[0][0], group[-1][0]
        headings = last.headings[1:] if last.headings[:1] == (title,) else last.headings
        body = "\n".join(plain.text for _, plain in group if plain.text)
        links = [link for block, plain in group for link in (*block.links, *plain.links)]
        anchors = [name for block, plain in group for name in (*block.anchors, *plain.anchors)]
        if body or last.level:
            chunks.append(
                Chunk(
                    text[first.start : last.end],
                    body,
                    " > ".join(headings),
                    words.shorten(first.context, _CONTEXT_CHARACTERS),
                    bisect.bisect_left(breaks, first.start) + 1 if numbered else None,
                    bisect.bisect_left(breaks, last.end) + 1 if numbered else None,
                    first.page,
                    tuple(dict.fromkeys(links)),
                    tuple(dict.fromkeys(filter(None, anchors))),
                )
            )
    return chunks


def _around(blocks: Iterable[Block], hidden: Sequence[tuple[int, int]]) -> Iterator[Block]:
    ends = [end for _, end in hidden]
    for block in blocks:
        index = bisect.bisect_right(ends, block.start)
        while index < len(hidden) and hidden[index][0] < block.end:
            yield replace(block, end=max(block.start, hidden[index][0]))
            block = replace(block, start=min(block.end, hidden[index][1]))
            index += 1
        yield block


def _pieces(text: str, block: Block) -> Iterator[tuple[Block, Plain]]:
    raw = text[block.start : block.end]
    if not raw.strip():
        return
    whole = block.render(raw)
    size = words.size(whole.text)
    if size <= _WHOLE_BLOCK:
        spans = [(0, len(raw))]
    else:
        spans = list(_even_spans(raw, words.size(raw) / math.ceil(size / PASSAGE_WORDS)))
    for number, (start, end) in enumerate(spans):
        part = raw[start:end]
        start, end = start + len(part) - len(part.lstrip()), start + len(part.rstrip())
        plain = whole if len(spans) == 1 else block.render(part)
        piece = replace(block, start=block.start + start, end=block.start + end)
        if start < end and (plain.text or plain.links or plain.anchors or block.level or block.anchors):
            yield replace(piece, anchors=(), opens=False) if number else piece, plain


def _even_spans(text: str, size: float) -> Iterator[tuple[int, int]]:
    start, held = 0, 0
    for at, end in _atoms(text, 0, len(text), 0):
        length = words.size(text[at:end])
        inside_link = text.count("[", start, at) > text.count("]", start, at) and held < size + 30
        if held and held + length / 2 > size and not inside_link:
            yield start, at
            start, held = at, 0
        held += length
    yield start, len(text)


def _atoms(text: str, start: int, end: int, depth: int) -> Iterator[tuple[int, int]]:
    """Sentences; of an overlong one its lines, then its words, then its characters."""
    part = text[start:end]
    if depth and words.size(part) <= PASSAGE_WORDS // 2:
        yield start, end
        return
    pattern = (None, r"[^\n]+", r"\S+", r".{1,60}")[depth]
    spans = (m.span() for m in re.finditer(pattern, part)) if pattern else words.sentences(part)
    for a, b in spans:
        yield from _atoms(text, start + a, start + b, depth + 1)


def _parts_from(block: Block, first: Block, last: Block, held: int, size: int) -> bool:
    """Whether a block starts a new passage after one that runs from `first` to `last`."""
    if not held:
        # A heading stays with what follows it, unless that is a heading of the same or a higher level.
        return 0 < block.level <= last.level
    # A passage carries its first block's parents, so it should not run on far beyond them.
    outside = not block.context.startswith(first.context)
    return bool(block.level or block.opens or outside or block.headings != last.headings) or (
        held + size > PASSAGE_WORDS
    )


def _groups(pieces: Iterable[tuple[Block, Plain]], barriers: list[int]) -> Iterator[list[tuple[Block, Plain]]]:
    group: list[tuple[Block, Plain]] = []
    held = 0
    for block, plain in pieces:
        size = words.size(plain.text)
        if group:
            last = group[-1][0]
            new = _parts_from(block, group[0][0], last, held, size)
            barred = bisect.bisect_left(barriers, last.end) != bisect.bisect_left(barriers, block.start)
            if barred and not held and not new:
                # The heading lives on in the passage's place, so only its anchors need carrying over.
                names = tuple(name for b, p in group for name in (*b.anchors, *p.anchors))
                links = tuple(link for b, p in group for link in (*b.links, *p.links))
                block = replace(block, anchors=names + block.anchors, links=links + block.links)
                group = []
            elif new or barred or block.page != last.page:
                yield group
                group, held = [], 0
        group.append((block, plain))
        held += size
    if group:
        yield group
