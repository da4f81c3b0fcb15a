"""HTML as text that keeps the file's line numbers, so that a citation's `path:line` opens."""

import codecs
import re
from collections.abc import Iterator
from html.parser import HTMLParser

from traversal.documents import Document, Link
from traversal.ingest import names
from traversal.ingest.blocks import Block, Headings, Plain, anchor, cut, labelled
from traversal.ingest.source import Source
from traversal.text import words
from traversal.text.words import normalize_text

_UNSEEN = {"script", "style", "template", "noscript", "svg", "nav", "select", "button", "rt"}
_VOID = {"br", "hr", "img", "input", "meta", "link", "wbr", "source", "area", "col", "embed", "base", "track"}
_BREAK_NAMES = """address article aside blockquote body caption dd details div dl dt fieldset figcaption figure
footer form h1 h2 h3 h4 h5 h6 header hr li main ol p pre section summary table tr ul"""
_BREAKS = set(_BREAK_NAMES.split())
_CHARSET = re.compile(rb"""(?:charset|encoding)=["']?([\w-]+)""", re.I)


def read(source: Source) -> Iterator[Document]:
    yield document(source, [decode(source)], numbered=True)


def decode(source: Source) -> str:
    declared = _CHARSET.search(source.data[:2000])
    try:
        name = codecs.lookup(declared[1].decode()).name if declared else None
    except LookupError:
        name = None
    # Browsers read all of these as Windows-1252 once UTF-8 has failed.
    return source.text(None if name in ("utf-8", "ascii", "iso8859-1", "utf-16") else name)


def document(source: Source, pages: list[str], *, numbered: bool, title: str = "") -> Document:
    extractor = _Extractor(source.name, numbered)
    for page in pages:
        extractor.feed(page)
        extractor.close()
        extractor.end_block()
        extractor.reset()
    title = title or extractor.headings.title or words.squeeze(extractor.title) or source.stem
    return names.page(source, title, cut("".join(extractor.parts), extractor.blocks, title, numbered=numbered))


class _Extractor(HTMLParser):
    def __init__(self, origin: str, numbered: bool) -> None:
        super().__init__()
        self.title = ""
        self.parts: list[str] = []
        self.blocks: list[Block] = []
        self.headings = Headings()
        self._origin, self._numbered = origin, numbered
        self._length, self._line = 0, 1
        self._start, self._first_part = 0, 0
        self._unseen: list[str] = []
        self._level = 0
        self._links: list[Link] = []
        self._anchors: list[str] = []
        self._address: tuple[str, int] | None = None
        self._bullets: list[str] = []
        self._tables: list[list[str]] = []
        """The header of each open table."""
        self._cells: list[int] = []
        """Where each cell of the open row starts, in `parts`."""
        self._only_th = True

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        given = {name: value or "" for name, value in attrs}
        if self._unseen:
            self._unseen += [tag] if tag == self._unseen[0] else []
            return
        hidden = "hidden" in given or re.search(r"display:\s*none", given.get("style", ""))
        if tag not in _VOID and (tag in _UNSEEN or tag == "title" or hidden or given.get("role") == "navigation"):
            self._unseen = [tag]
            return
        self._boundary(tag)
        self._anchors += [anchor(given[name]) for name in ("id", "name") if name in given and tag != "meta"]
        if tag in ("td", "th"):
            self._write(" | " if self._cells else "")
            self._cells.append(len(self.parts))
            self._only_th &= tag == "th"
        elif tag == "a" and "href" in given:
            self._address = given["href"], len(self.parts)
        elif tag in ("br", "img"):
            self._write(f" {words.squeeze(given.get('alt', ''))} " if given.get("alt") else " ")
        elif tag == "table":
            self._tables.append([])
        elif tag in ("ul", "ol"):
            self._bullets.append("")
        elif tag == "li" and self._bullets:
            self._bullets[-1] = ""
        elif re.fullmatch("h[1-6]", tag) and not self._cells:
            self._level = int(tag[1])

    def handle_endtag(self, tag: str) -> None:
        if self._unseen:
            del self._unseen[len(self._unseen) - (tag == self._unseen[0]) :]
            return
        if tag == "a" and self._address:
            label = "".join(self.parts[self._address[1] :])
            if link := names.address_link(self._origin, self._address[0], label):
                self._links.append(link)
            self._address = None
        self._boundary(tag)
        if tag == "table" and self._tables:
            self._tables.pop()
        elif tag in ("ul", "ol") and self._bullets:
            self._bullets.pop()

    def handle_data(self, data: str) -> None:
        if self._unseen == ["title"]:
            self.title = self.title or data
        elif not self._unseen:
            for offset, line in enumerate(data.split("\n")):
                # `&#10;` is a line break in the text but not in the file.
                target = self.getpos()[0] + offset
                if self._numbered and line.strip() and target > self._line:
                    self._write("\n" * (target - self._line))
                    self._line = target
                elif offset:
                    self._write(" ")
                self._write(re.sub(r"\s+", " ", normalize_text(line)))

    def _write(self, text: str) -> None:
        self.parts.append(text)
        self._length += len(text)

    def _boundary(self, tag: str) -> None:
        if tag in ("tr", "table") or (tag in _BREAKS and not self._cells):
            self.end_block()
        elif tag in _BREAKS:
            self._write(" ")

    def end_block(self) -> None:
        if text := words.squeeze("".join(self.parts[self._first_part :])):
            block = self._block(text)
            block.links, block.anchors = tuple(self._links), (*block.anchors, *self._anchors)
            self.blocks.append(block)
            self._links, self._anchors = [], []
            self._write(" " if self._numbered else "\n\n")
        self._start, self._first_part = self._length, len(self.parts)
        self._level, self._cells, self._only_th = 0, [], True

    def _block(self, text: str) -> Block:
        if self._level:
            return self.headings.enter(self._start, self._length, self._level, Plain(text.strip("¶# ")))
        block = Block(self._start, self._length, headings=self.headings.path)
        block.context = " > ".join(filter(None, self._bullets[:-1]))
        if self._bullets and not self._bullets[-1]:
            self._bullets[-1] = words.shorten(text, 80)
        if self._cells and self._tables:
            header = self._tables[-1]
            cells = [cell.strip() for cell in f" {text} ".split(" | ")]
            # Word processors mark no header row, so a first row of short cells is taken for one.
            if not header and len(cells) > 1 and (self._only_th or (not self._numbered and len(text) < 200)):
                self._tables[-1] = cells
            elif header:
                block.context = " | ".join(filter(None, header))
                if words.size(text) < 100:
                    block.render = lambda _: Plain(labelled(header, cells))
        return block
