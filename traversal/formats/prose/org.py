"""Org files: headlines, lists, tables, links and source blocks."""

import re
from collections.abc import Iterator
from functools import partial

from traversal.documents import Document, Link
from traversal.formats import fields, names, tables
from traversal.formats.blocks import Block, Headings, Line, Place, PlainText, Render, anchor, render_plain, split_lines
from traversal.formats.chunking import chunk_blocks
from traversal.formats.source import STRUCK_TEXT, Source
from traversal.formats.tables.labels import labelled_rows
from traversal.text import words
from traversal.text.dates import find_day
from traversal.text.words import Span

_HEADLINE = re.compile(r"(\*+) +(.*)")
# "#+TITLE: Farm"
_KEYWORD = re.compile(r"\s*#\+(\w+):(.*)")
_BLOCK_MARK = re.compile(r"\s*#\+(begin|end)_(\w+)", re.I)
# "# a comment", ":PROPERTIES:", ":END:" or "CLOCK: [2024-03-02 …]"
_BOOKKEEPING = re.compile(r"\s*(?:#(?: .*)?|:\w+:\s*|CLOCK: .*)")
_ID = re.compile(r"\s*:(?:CUSTOM_)?ID: +(\S+)\s*", re.I)
_TABLE_RULE = re.compile(r"\s*\|[-+|]+\s*")
_LINK = re.compile(r"\[\[(?P<target>[^\[\]]+)\](?:\[(?P<label>[^\[\]]+)\])?\]")
# "*bold*", "/italic/", "=code=" or "+struck+"
_EMPHASIS = re.compile(
    r"(?<![^\s(])(?P<mark>[*/=~_+])(?P<text>\S(?:(?!(?P=mark))[^\n]){0,300})(?<=\S)(?P=mark)(?![^\s.,;:!?)])"
)
_BULLET = re.compile(r"^[ \t]*[-+] ", re.M)


def read(source: Source) -> Iterator[Document]:
    """Reads an Org file as one document, without its comments and drawers' bookkeeping."""
    text = source.text()
    page = _Page(source)
    for line in split_lines(text):
        page.read_line(line)
    page.end_table()
    title = page.keywords.get("title") or source.stem
    day = find_day(page.keywords.get("date", ""))
    document = names.page_document(source, title, chunk_blocks(text, page.blocks, title, hidden=page.hidden), day=day)
    fields.apply(document, {"date": day.isoformat()} if day else {})
    yield document


def _link(origin: str, target: str, label: str) -> Link | None:
    if target.startswith("id:"):
        return Link("", anchor(f"^{target[3:]}"), label)
    path, _, headline = target.removeprefix("file:").partition("::")
    if path.startswith(("*", "#")):
        path, headline = "", path
    return names.address_link(origin, f"{path}#{headline.lstrip('*#')}", label)


def _render(source: Source, text: str) -> PlainText:
    links = []

    def replace_link(match: re.Match[str]) -> str:
        label = match["label"] or match["target"].removeprefix("file:").lstrip("*#")
        links.append(_link(source.name, match["target"], label))
        return label

    def replace_emphasis(match: re.Match[str]) -> str:
        if match["mark"] != "+":
            return match["text"]
        source.omissions.add(STRUCK_TEXT)
        return ""

    text = _EMPHASIS.sub(replace_emphasis, _LINK.sub(replace_link, _BULLET.sub("", text)))
    return PlainText(words.squeeze(text), [link for link in links if link])


class _Page:
    """Turns the lines of an Org file into blocks."""

    def __init__(self, source: Source) -> None:
        self.blocks: list[Block] = []
        self.hidden: list[Span] = []
        self.keywords: dict[str, str] = {}
        self._render: Render = partial(_render, source)
        self._headings = Headings()
        self._open_block = ""
        """Such as "src" or "comment", between its two marks."""
        self._table: list[Line] = []

    def read_line(self, line: Line) -> None:
        """Takes the file's next line."""
        if not line.text.lstrip().startswith("|"):
            self.end_table()
        if mark := _BLOCK_MARK.match(line.text):
            self._open_block = mark[2].lower() if mark[1].lower() == "begin" else ""
        elif self._open_block == "comment":
            self._hide(line)
        elif self._open_block in ("src", "example"):
            self._add_text(line, render_plain)
        elif headline := _HEADLINE.match(line.text):
            self.blocks.append(self._headings.enter(line.start, line.end, len(headline[1]), self._render(headline[2])))
        elif keyword := _KEYWORD.match(line.text):
            self.keywords.setdefault(keyword[1].lower(), keyword[2].strip())
            if keyword[1].lower() in ("author", "caption", "description", "filetags", "subtitle"):
                self.blocks.append(Block(line.start + len("#+"), line.end, self._render, self._headings.path))
        elif (id := _ID.fullmatch(line.text)) and self.blocks:
            self.blocks[-1].anchors += (anchor(id[1]), anchor(f"^{id[1]}"))
            self._hide(line)
        elif _BOOKKEEPING.fullmatch(line.text):
            self._hide(line)
        elif line.text.lstrip().startswith("|"):
            self._table.append(line)
        elif line.text.strip():
            self._add_text(line, self._render)

    def _hide(self, line: Line) -> None:
        self.hidden.append(Span(line.start, line.end))

    def _add_text(self, line: Line, render: Render) -> None:
        """Adds a line to the paragraph just above it, or else starts one."""
        last = self.blocks[-1] if self.blocks else None
        if last and last.render is render and last.end + 1 == line.start and not _BULLET.match(line.text):
            last.end = line.end
        else:
            self.blocks.append(Block(line.start, line.end, render, self._headings.path))

    def end_table(self) -> None:
        """Makes blocks of the rows read so far. A rule under the first marks it as the header."""
        lines, self._table = self._table, []
        rows: list[tables.Row] = []
        for index, line in enumerate(lines):
            if not _TABLE_RULE.fullmatch(line.text):
                cells = [self._render(cell) for cell in line.text.strip()[1:].removesuffix("|").split("|")]
                links = [link for cell in cells for link in cell.links]
                rows.append(tables.Row([cell.text for cell in cells], Place(index), links=links))
            elif len(rows) == 1:
                rows[0].marked = set(range(len(rows[0].cells)))
        for number, (row, header, text, _) in enumerate(labelled_rows(rows, is_data=True)):
            line = lines[row.place.line or 0]
            block = Block(line.start, line.end, partial(_rendered_row, line.text, text), self._headings.path)
            block.context, block.links, block.starts_chunk = tables.header_context(header), tuple(row.links), not number
            self.blocks.append(block)


def _rendered_row(whole: str, labelled: str, part: str) -> PlainText:
    """The pieces of a row that is too long for one chunk are read as prose."""
    return PlainText(labelled) if part == whole else render_plain(part)
