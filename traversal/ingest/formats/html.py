"""HTML as text that keeps the file's line numbers, so that a citation's `path:line` opens."""

import codecs
import re
from collections.abc import Iterator
from html.parser import HTMLParser
from typing import NamedTuple

from traversal.documents import Document, Link
from traversal.ingest import names
from traversal.ingest.blocks import (
    BULLET_CHARACTERS,
    Block,
    Headings,
    PlainText,
    anchor,
    bullet_context,
    header_context,
    label_cells,
)
from traversal.ingest.chunking import chunk_blocks
from traversal.ingest.source import Source
from traversal.text import words
from traversal.text.words import normalize_text

_SKIPPED_TAGS = {"script", "style", "template", "noscript", "svg", "nav", "select", "button", "rt"}
_VOID_TAGS = {"br", "hr", "img", "input", "meta", "link", "wbr", "source", "area", "col", "embed", "base", "track"}
_BLOCK_TAG_NAMES = """address article aside blockquote body caption dd details div dl dt fieldset figcaption figure
footer form h1 h2 h3 h4 h5 h6 header hr li main ol p pre section summary table tr ul"""
_BLOCK_TAGS = set(_BLOCK_TAG_NAMES.split())
# <meta charset="koi8-r"> or <?xml encoding="koi8-r"?>
_CHARSET = re.compile(rb"""(?:charset|encoding)=["']?([\w-]+)""", re.I)
_MAX_GUESSED_HEADER_CHARACTERS = 200
_MAX_LABELLED_ROW_WORDS = 100
"""A longer row is likely to be page layout, and is read as prose."""


class _OpenLink(NamedTuple):
    """An `<a>` element whose end tag is still to come."""

    address: str
    first_part: int
    """Where its label starts, in `_Extractor.parts`."""


def read(source: Source) -> Iterator[Document]:
    """Reads an HTML file as one document, without its scripts, navigation and hidden elements."""
    yield build_document(source, [decode(source)], numbered=True)


def decode(source: Source) -> str:
    """Decodes an HTML file, taking into account the encoding that it declares."""
    declared = _CHARSET.search(source.data[:2000])
    try:
        name = codecs.lookup(declared[1].decode()).name if declared else None
    except LookupError:
        name = None
    # Browsers read all of these as Windows-1252 once UTF-8 has failed.
    return source.text(None if name in ("utf-8", "ascii", "iso8859-1", "utf-16") else name)


def build_document(source: Source, pages: list[str], *, numbered: bool, title: str = "") -> Document:
    """Makes one document of one or more pages of HTML. `numbered` says that their lines are the file's own."""
    extractor = _Extractor(source.name, numbered)
    for page in pages:
        extractor.feed(page)
        extractor.close()
        extractor.end_block()
        extractor.reset()
    title = title or extractor.headings.title or words.squeeze(extractor.title) or source.stem
    chunks = chunk_blocks("".join(extractor.parts), extractor.blocks, title, numbered=numbered)
    return names.page_document(source, title, chunks)


def _is_skipped(tag: str, attributes: dict[str, str]) -> bool:
    """Whether an element's content is no part of the page's text."""
    if tag in _VOID_TAGS:
        return False
    if tag in _SKIPPED_TAGS or tag == "title" or attributes.get("role") == "navigation":
        return True
    return "hidden" in attributes or bool(re.search(r"display:\s*none", attributes.get("style", "")))


class _Extractor(HTMLParser):
    """Writes the visible text of HTML to `parts`, and notes in `blocks` which ranges of that text form blocks."""

    def __init__(self, origin: str, numbered: bool) -> None:
        super().__init__()
        self.title = ""
        """The text of the `<title>` element."""
        self.parts: list[str] = []
        self.blocks: list[Block] = []
        self.headings = Headings()
        self._origin = origin
        self._numbered = numbered
        self._written_length = 0
        self._written_lines = 1

        # The elements that are open.
        self._skipped: list[str] = []
        """The tag of the element being skipped, once for each level at which it is nested in itself."""
        self._open_link: _OpenLink | None = None
        self._bullets: list[str] = []
        """The text of the current item of each open list."""
        self._table_headers: list[list[str]] = []
        """The header of each open table."""

        # The block being written.
        self._block_start = 0
        self._block_first_part = 0
        self._heading_level = 0
        self._links: list[Link] = []
        self._anchors: list[str] = []
        self._in_row = False
        self._row_is_all_th = True

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        """Opens an element, which may end the current block or start a stretch to skip."""
        if self._skipped:
            if tag == self._skipped[0]:
                self._skipped.append(tag)
            return
        attributes = {name: value or "" for name, value in attrs}
        if _is_skipped(tag, attributes):
            self._skipped = [tag]
            return
        self._break_at(tag)
        if tag != "meta":
            self._anchors += [anchor(attributes[name]) for name in ("id", "name") if name in attributes]
        if tag in ("td", "th"):
            if self._in_row:
                self._write(" | ")
            self._in_row = True
            self._row_is_all_th &= tag == "th"
        elif tag == "a" and "href" in attributes:
            self._open_link = _OpenLink(attributes["href"], len(self.parts))
        elif tag in ("br", "img"):
            alt = attributes.get("alt")
            self._write(f" {words.squeeze(alt)} " if alt else " ")
        elif tag == "table":
            self._table_headers.append([])
        elif tag in ("ul", "ol"):
            self._bullets.append("")
        elif tag == "li" and self._bullets:
            self._bullets[-1] = ""
        elif re.fullmatch("h[1-6]", tag) and not self._in_row:
            self._heading_level = int(tag[1])

    def handle_endtag(self, tag: str) -> None:
        """Closes an element, which may complete a link or the current block."""
        if self._skipped:
            if tag == self._skipped[0]:
                self._skipped.pop()
            return
        if tag == "a" and self._open_link:
            label = "".join(self.parts[self._open_link.first_part :])
            if link := names.address_link(self._origin, self._open_link.address, label):
                self._links.append(link)
            self._open_link = None
        self._break_at(tag)
        if tag == "table" and self._table_headers:
            self._table_headers.pop()
        elif tag in ("ul", "ol") and self._bullets:
            self._bullets.pop()

    def handle_data(self, data: str) -> None:
        """Writes visible text, on the same line as in the file if lines are numbered."""
        if self._skipped == ["title"]:
            self.title = self.title or data
        if self._skipped:
            return
        first_line, _ = self.getpos()
        for offset, line in enumerate(data.split("\n")):
            # `&#10;` is a line break in the text but not in the file.
            lines_behind = first_line + offset - self._written_lines
            if self._numbered and line.strip() and lines_behind > 0:
                self._write("\n" * lines_behind)
                self._written_lines += lines_behind
            elif offset:
                self._write(" ")
            self._write(re.sub(r"\s+", " ", normalize_text(line)))

    def _write(self, text: str) -> None:
        self.parts.append(text)
        self._written_length += len(text)

    def _break_at(self, tag: str) -> None:
        """Ends the current block at a block-level tag. A table's row stays one block, whatever its cells hold."""
        if tag in ("tr", "table") or (tag in _BLOCK_TAGS and not self._in_row):
            self.end_block()
        elif tag in _BLOCK_TAGS:
            self._write(" ")

    def end_block(self) -> None:
        """Makes a block of the text written since the last one. Without text, links and anchors wait for the next."""
        text = words.squeeze("".join(self.parts[self._block_first_part :]))
        if text:
            block = self._make_block(text)
            block.links = tuple(self._links)
            block.anchors += tuple(self._anchors)
            self.blocks.append(block)
            self._links, self._anchors = [], []
            self._write(" " if self._numbered else "\n\n")
        self._block_start = self._written_length
        self._block_first_part = len(self.parts)
        self._heading_level = 0
        self._in_row = False
        self._row_is_all_th = True

    def _make_block(self, text: str) -> Block:
        start, end = self._block_start, self._written_length
        if self._heading_level:
            # Site generators put a permalink sign beside each heading.
            return self.headings.enter(start, end, self._heading_level, PlainText(text.strip("¶# ")))
        block = Block(start, end, headings=self.headings.path, context=bullet_context(self._bullets[:-1]))
        if self._bullets and not self._bullets[-1]:
            self._bullets[-1] = words.shorten(text, BULLET_CHARACTERS)
        if self._in_row and self._table_headers:
            self._read_row(block, text)
        return block

    def _read_row(self, block: Block, text: str) -> None:
        """Labels a row's cells with its table's header, or takes the row for the header if there is none yet."""
        header = self._table_headers[-1]
        cells = [cell.strip() for cell in f" {text} ".split(" | ")]
        if header:
            block.context = header_context(header)
            if words.size(text) < _MAX_LABELLED_ROW_WORDS:
                block.render = lambda _: PlainText(label_cells(header, cells))
            return
        # Word processors mark no header row, so a first row of short cells is taken for one.
        looks_like_header = not self._numbered and len(text) < _MAX_GUESSED_HEADER_CHARACTERS
        if len(cells) > 1 and (self._row_is_all_th or looks_like_header):
            self._table_headers[-1] = cells
