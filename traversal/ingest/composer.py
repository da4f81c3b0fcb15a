"""Writes out the text of a format that is not text itself, such as HTML or DOCX, and keeps its blocks."""

from collections.abc import Iterable
from dataclasses import replace

from traversal.documents import Chunk
from traversal.ingest import tables
from traversal.ingest.blocks import NOWHERE, Block, Headings, Place, PlainText, Render, render_plain
from traversal.ingest.chunking import chunk_blocks
from traversal.text.words import normalize_text

_PARAGRAPH_BREAK, _LINE_BREAK = "\n\n", "\n"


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
        for row, own_header, text in tables.labelled_rows(rows):
            plain = PlainText(text, row.links, row.anchors)
            self._block(plain, row.place, tables.header_context(own_header), _LINE_BREAK)
            self.blocks[-1].starts_chunk = bool(own_header) and (row_per_chunk or own_header != header)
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
