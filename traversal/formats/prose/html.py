"""HTML as text that keeps the file's line numbers, and EPUB, which is a zip file of it."""

import posixpath
import re
from collections.abc import Iterator
from datetime import date
from urllib.parse import unquote

from lxml import etree

from traversal.documents import Chunk, Document
from traversal.formats import blocks, names, office, tables
from traversal.formats.blocks import BULLET_CHARACTERS, Place, PlainText, anchor, bullet_context
from traversal.formats.chunking import Composer
from traversal.formats.source import PICTURES, STRUCK_TEXT, Source, Unreadable, known_encoding
from traversal.text import words
from traversal.text.dates import parse_date
from traversal.text.words import normalize_text

Element = etree._Element

_SKIPPED_TAGS = {"script", "style", "template", "noscript", "svg", "nav", "select", "button", "rt", "rp", "title"}
_STRUCK_TAGS = {"del", "s", "strike"}
_BLOCK_TAG_NAMES = """address article aside blockquote body caption dd details div dl dt fieldset figcaption figure
footer form h1 h2 h3 h4 h5 h6 header hr li main ol p pre section summary table td th tr ul"""
_BLOCK_TAGS = set(_BLOCK_TAG_NAMES.split())
_HEADING_LEVELS = {f"h{level}": level for level in range(1, 7)}
# <meta charset="koi8-r"> or <?xml encoding="koi8-r"?>
_CHARSET = re.compile(rb"""(?:charset|encoding)=["']?([\w-]+)""", re.I)
_DATE_NAMES = ("date", "dc.date", "dcterms.created", "article:published_time", "datepublished", "created")
# ".old, td.gone { text-decoration: line-through }"
_STYLE_RULE = re.compile(r"(?<![^{}])([^{}]*)\{([^{}]*)\}")
_CLASS_SELECTOR = re.compile(r"\w*\.([\w-]+)")
_MAX_ROW_WORDS = 100
"""A table with a longer row and no header cells is likely to be page layout, and is read as prose."""


def read(source: Source) -> Iterator[Document]:
    """Reads an HTML file as one document, without its scripts, navigation and hidden elements."""
    yield build_document(source, [decode(source)], numbered=True)


def decode(source: Source) -> str:
    """Decodes an HTML file, taking into account the encoding that it declares."""
    declared = _CHARSET.search(source.data[:2000])
    return source.text(known_encoding(declared[1].decode()) if declared else None)


def build_document(
    source: Source, pages: list[str], *, numbered: bool, title: str = "", day: date | None = None
) -> Document:
    """Makes one document of one or more pages of HTML. `numbered` says that their lines are the file's own."""
    composer = Composer(is_minified=any(map(_is_minified, pages)))
    declared_title = ""
    for page in pages:
        if (root := compose(source, page, composer, numbered=numbered)) is not None:
            declared_title = declared_title or words.squeeze(normalize_text(root.findtext("head/title") or ""))
            day = day or _declared_day(root)
    title = title or composer.headings.title or declared_title or source.stem
    return names.page_document(source, title, composer.chunks(title), day=day)


def fragment_chunks(source: Source, page: str) -> list[Chunk]:
    """The chunks of HTML that is a part of another file, such as a record's text."""
    composer = Composer()
    compose(source, page, composer, numbered=False)
    return composer.chunks("")


def compose(source: Source, page: str, composer: Composer, *, numbered: bool, location: str = "") -> Element | None:
    """Adds a page's visible text to a composer. Returns its root element, or None if it is empty."""
    parser = etree.HTMLParser(encoding="utf-8", huge_tree=True, no_network=True)
    root = etree.fromstring(page.encode(), parser) if page.strip() else None
    for error in parser.error_log.filter_from_fatals():
        source.lose(error.line if numbered else None, "nested too deep; the rest was left out")
    if root is not None:
        _Extractor(source, composer, numbered, location, _struck_classes(root)).read(root)
    return root


def _is_minified(page: str) -> bool:
    return page.strip().count("\n") < len(re.findall(r"</(?:p|li|h\d)>", page)) / 2


def _declared_day(root: Element) -> date | None:
    for meta in root.iter("meta"):
        if (meta.get("name") or meta.get("property") or meta.get("itemprop") or "").lower() in _DATE_NAMES:
            return parse_date(meta.get("content", ""), whole=True)
    return None


def _struck_classes(root: Element) -> set[str]:
    """The classes that the page's own style sheets strike out."""
    classes = set()
    for style in root.iter("style"):
        for selectors, declarations in _STYLE_RULE.findall(style.text or ""):
            if "line-through" in declarations:
                matches = (_CLASS_SELECTOR.fullmatch(selector.strip()) for selector in selectors.split(","))
                classes |= {match[1] for match in matches if match}
    return classes


def _is_chrome(element: Element) -> bool:
    """Whether an element is part of the page's machinery, and not of its text."""
    if not isinstance(element.tag, str) or element.get("role") == "navigation":
        return True
    return element.tag in _SKIPPED_TAGS and not _unfolds(element)


def _unfolds(element: Element) -> bool:
    """Whether an element is the button of a section that a click unfolds, as in a list of questions and answers."""
    return element.tag == "button" and "".join(element.itertext()).strip().endswith("?")


def _is_hidden(element: Element) -> bool:
    if element.get("hidden") is None and not re.search(r"display:\s*none", element.get("style", "")):
        return False
    before = element.getprevious()
    is_folded = before is not None and isinstance(before.tag, str) and any(map(_unfolds, before.iter("button")))
    return not (is_folded or element.get("role") == "tabpanel" or element.get("hidden") == "until-found")


def _input_text(element: Element) -> str:
    """What a form's field shows."""
    kind = element.get("type", "text").lower()
    if kind in ("checkbox", "radio"):
        return "☐" if element.get("checked") is None else "☑"
    return "" if kind in ("hidden", "password", "submit", "button", "reset", "image") else element.get("value", "")


def _is_raised(element: Element) -> bool:
    return element.tag == "sup" or bool(re.search(r"vertical-align:\s*super", element.get("style", "")))


def _rows(table: Element) -> list[Element]:
    """A table's own rows, with those of its footer last."""
    return [*table.iterfind("thead/tr"), *table.xpath("tr | tbody/tr | form/tr"), *table.iterfind("tfoot/tr")]


def _is_layout(table: Element) -> bool:
    """Whether a table only places things on the page."""
    rows = _rows(table)
    if table.get("role") == "presentation" or all(len(row) < 2 for row in rows):
        return True
    if any(row.find("th") is not None for row in rows):
        return False
    if next(table.iterdescendants("table", *_HEADING_LEVELS), None) is not None:
        return True
    return any(words.size("".join(row.itertext())) > _MAX_ROW_WORDS for row in rows)


def _span(cell: Element, attribute: str) -> int:
    written = cell.get(attribute, "").strip()
    return max(1, int(written)) if written.isdecimal() and len(written) < 10 else 1


def _item_mark(item: Element, number: int) -> str:
    style = next(item.iterancestors("ol")).get("type", "1")
    return f"{chr(ord(style) + number - 1)}." if style in ("a", "A") and number <= 26 else f"{number}."


class _Extractor:
    """Walks the elements of one page, and hands its blocks to a composer."""

    def __init__(
        self, source: Source, composer: Composer, numbered: bool, location: str, struck_classes: set[str]
    ) -> None:
        self._source, self._composer = source, composer
        self._numbered, self._location, self._struck_classes = numbered, location, struck_classes
        self._line = 1
        """The line of the file that has been reached."""
        self._bullets: list[str] = []
        """The text of the current item of each open list."""
        self._numbers: list[int | None] = []
        """The number of the next item of each open list; None for bullets."""
        self._link_starts: list[int] = []
        """Where the label of each open link starts, in `_parts`."""
        self._in_cell = False

        # The block being written.
        self._parts: list[str] = []
        self._plain = PlainText("")
        self._first_line = self._last_line = 0
        self._heading_level = 0
        self._mark = ""

    def read(self, root: Element) -> None:
        """Reads a whole page."""
        self._walk(root)
        self._end_block()

    def _walk(self, root: Element) -> None:
        """Writes an element and all that is in it. It does not recurse, since unclosed tags nest without end."""
        walker = etree.iterwalk(root, events=("start", "end", "comment", "pi"))
        skipped = None
        for event, element in walker:
            if event == "start" and not self._open(element):
                walker.skip_subtree()
                skipped = element
            elif event != "start":
                if event == "end" and element is not skipped:
                    self._close(element)
                elif event == "comment":
                    self._pass_over(element)
                if element is not root:
                    self._write(element.tail or "")

    def _open(self, element: Element) -> bool:
        """Starts an element, and says whether its content is still to be walked."""
        self._line = max(self._line, element.sourceline or 0)
        tag = element.tag
        if self._is_left_out(element):
            self._pass_over(element)
            return False
        self._break_at(element)
        if tag != "meta":
            self._plain.anchors += [anchor(element.get(name, "")) for name in ("id", "name") if element.get(name)]
        if _is_raised(element):
            self._write_superscript(element)
            return False
        if tag == "table" and not self._in_cell and not _is_layout(element):
            self._read_table(element)
            return False
        if tag == "a":
            self._link_starts.append(len(self._parts))
        elif tag == "input":
            self._write(f" {words.squeeze(_input_text(element))} ")
        elif tag in ("br", "img"):
            self._write(f" {words.squeeze(element.get('alt', ''))} ")
            if tag == "img":
                self._source.omissions.add(PICTURES)
        elif not self._in_cell:
            self._open_structure(element)
        self._write(element.text or "")
        return True

    def _open_structure(self, element: Element) -> None:
        if element.tag in ("ul", "ol"):
            self._bullets.append("")
            self._numbers.append(_span(element, "start") if element.tag == "ol" else None)
        elif element.tag == "li" and self._bullets:
            self._bullets[-1] = ""
            if number := self._numbers[-1]:
                number = _span(element, "value") if element.get("value") else number
                self._mark, self._numbers[-1] = _item_mark(element, number), number + 1
        elif element.tag in _HEADING_LEVELS:
            self._heading_level = _HEADING_LEVELS[str(element.tag)]

    def _close(self, element: Element) -> None:
        if element.tag == "a":
            self._add_link(element, "".join(self._parts[self._link_starts.pop() :]))
        self._break_at(element)
        if element.tag in ("ul", "ol") and not self._in_cell:
            self._bullets.pop()
            self._numbers.pop()

    def _is_left_out(self, element: Element) -> bool:
        if _is_chrome(element):
            return True
        if _is_hidden(element):
            if any(text.strip() for text in element.itertext()):
                self._source.omissions.add("hidden text")
            return True
        is_styled = "line-through" in element.get("style", "")
        has_class = not self._struck_classes.isdisjoint(element.get("class", "").split())
        if element.tag in _STRUCK_TAGS or is_styled or has_class:
            self._source.omissions.add(STRUCK_TEXT)
            return True
        return False

    def _pass_over(self, element: Element) -> None:
        """Counts the lines of an element that is not written."""
        if isinstance(element.tag, str):
            self._line += sum(text.count("\n") for text in element.itertext())
        else:
            self._line += (element.text or "").count("\n")

    def _add_link(self, element: Element, label: str) -> None:
        if link := names.address_link(self._source.name, element.get("href", ""), label):
            self._plain.links.append(link)

    def _write_superscript(self, element: Element) -> None:
        raised = words.squeeze("".join(element.itertext()))
        links = list(element.iter("a"))
        before = "".join(self._parts[-blocks.CONTEXT :])
        self._write(blocks.written(before, raised, is_link=bool(links or self._link_starts)))
        for link in links:
            self._add_link(link, raised)
        self._pass_over(element)

    def _write(self, text: str) -> None:
        """Adds text to the block, on the same lines as in the file if lines are numbered."""
        for offset, line in enumerate(text.split("\n")):
            self._line += bool(offset)
            if line.strip():
                self._first_line = self._first_line or self._line
                lines_behind = self._line - (self._last_line or self._line)
                self._last_line = self._line
                if lines_behind and self._numbered and not self._in_cell:
                    self._parts.append("\n" * lines_behind)
            if line or offset:
                self._parts.append(re.sub(r"\s+", " ", " " * bool(offset) + line))

    def _break_at(self, element: Element) -> None:
        """Ends the current block at a block-level tag. A cell stays one text, whatever it holds."""
        if element.tag in _BLOCK_TAGS and self._in_cell:
            self._write(" ")
        elif element.tag in _BLOCK_TAGS:
            self._end_block()

    def _take_text(self) -> str:
        text = re.sub(r" *(\n+) *| +", lambda gap: gap[1] or " ", "".join(self._parts)).strip()
        self._parts, self._first_line, self._last_line = [], 0, 0
        self._link_starts = [0] * len(self._link_starts)
        return text

    def _place(self, line: int) -> Place:
        return Place(line if self._numbered else None, location=self._location)

    def _end_block(self) -> None:
        """Makes a block of the text written since the last one. Without text, links and anchors wait for the next."""
        place, level = self._place(self._first_line), self._heading_level
        self._plain.text, self._heading_level = self._take_text(), 0
        if not self._plain.text:
            return
        plain, self._plain = self._plain, PlainText("")
        if level:
            # Site generators put a permalink sign beside each heading.
            plain.text = plain.text.strip("¶# ")
            self._composer.heading(level, plain, place)
            return
        if self._bullets and not self._bullets[-1]:
            self._bullets[-1] = words.shorten(plain.text, BULLET_CHARACTERS)
        if self._mark:
            plain.text, self._mark = f"{self._mark} {plain.text}", ""
        self._composer.paragraph(plain, place, bullet_context(self._bullets[:-1]))

    def _read_table(self, table: Element) -> None:
        for caption in table.iterfind("caption"):
            self._walk(caption)
        grid, rows = tables.Grid(), []
        self._in_cell = True
        for element in _rows(table):
            self._line = max(self._line, element.sourceline or 0)
            place, is_left_out = self._place(self._line), self._is_left_out(element)
            self._plain.anchors.append(anchor(element.get("id", "")))
            row = grid.row([self._read_cell(cell) for cell in element.iterchildren("td", "th")], place)
            row.links, row.anchors = self._plain.links, self._plain.anchors
            self._plain = PlainText("")
            if not is_left_out:
                rows.append(row)
        self._in_cell = False
        self._composer.table(rows)

    def _read_cell(self, cell: Element) -> tables.Cell:
        self._walk(cell)
        text = self._take_text()
        bold = words.squeeze(" ".join(cell.xpath(".//b//text() | .//strong//text()")))
        is_label = (
            cell.tag == "th" or bool(text and text == bold) or next(cell.iterancestors("thead"), None) is not None
        )
        return tables.Cell(text, _span(cell, "rowspan"), _span(cell, "colspan"), is_label)


def read_epub(source: Source) -> Iterator[Document]:
    """Reads an EPUB book as one document, with its chapters in reading order."""
    with source.archive() as archive:
        rootfile = office.parse_xml(archive.read("META-INF/container.xml")).find(".//{*}rootfile")
        if rootfile is None:
            raise Unreadable("it is an EPUB without a package file")
        package_path = rootfile.get("full-path", "")
        package = office.parse_xml(archive.read(package_path))
        hrefs = {item.get("id"): item.get("href", "") for item in package.iterfind(".//{*}manifest/{*}item")}
        reading_order = [hrefs.get(ref.get("idref")) for ref in package.iterfind(".//{*}itemref")]
        chapters = []
        # A chapter that is listed twice is read_epub once, or the list could multiply the unpacked size.
        for href in dict.fromkeys(reading_order):
            path = posixpath.normpath(posixpath.join(posixpath.dirname(package_path), unquote(href or "")))
            try:
                chapters.append(decode(Source(path, archive.read(path), source.problems, encoding=source.encoding)))
            except (KeyError, Unreadable):
                source.lose(None, f"its chapter {path} is missing or encrypted")
    title = words.squeeze(normalize_text(package.findtext(".//{*}metadata/{*}title") or ""))
    day = parse_date(package.findtext(".//{*}metadata/{*}date") or "", whole=True)
    yield build_document(source, chapters, numbered=False, title=title, day=day)
