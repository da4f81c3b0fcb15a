"""DOCX and ODT, with their automatic numbers, equations, forms, notes and margins, and what else anydoc reads."""

import re
import string
from collections.abc import Iterator, Sequence
from datetime import date

import anydoc

from traversal.documents import Document
from traversal.formats import names, office, tables
from traversal.formats.blocks import BULLET_CHARACTERS, NOWHERE, PlainText, anchor, bullet_context
from traversal.formats.chunking import Composer
from traversal.formats.office import Element, Package, attribute
from traversal.formats.source import PICTURES, STRUCK_TEXT, Source
from traversal.formats.tables.labels import labelled_rows
from traversal.text import words

_ROMAN = ((100, "c"), (90, "xc"), (50, "l"), (40, "xl"), (10, "x"), (9, "ix"), (5, "v"), (4, "iv"), (1, "i"))
_TYPESETTING = re.compile(r"\\(?:mathrm|mathit|mathbf|text)\{([^{}]*)\}|\\(?:left|right)\b")
_SYMBOL_FONT = str.maketrans(
    f"{string.ascii_letters}\xa3\xb3\xb4\xb8\xb9\xbb\xae\xa5",
    "αβχδεφγηιϕκλµνοπθρστυϖωξψζΑΒΧΔΕΦΓΗΙϑΚΛΜΝΟΠΘΡΣΤΥςΩΞΨΖ≤≥×÷≠≈→∞",
)
_WINGDINGS = {"\xfe": "☑", "\xfd": "☒", "\xa8": "☐", "o": "☐", "\xfc": "✓", "\xfb": "✗"}
# A group with no other inside, and the control words that open it.
_RTF_RUN = re.compile(rb"(?<!\\)\{((?:\\[a-z]++-?\d*+\s*+)++)[^{}]*+\}")
_BOX = re.compile("([☐☑☒])")
_MAX_ROMAN = 400
_OBJECTS = "embedded objects"


def read_docx(source: Source) -> Iterator[Document]:
    """Reads a Word file as one document, with its tracked changes accepted."""
    package = Package(source)
    styles = {attribute(style, "styleId"): style for style in package.elements(r"word/styles\.xml", "style")}
    _mark_runs(source, package, styles)
    _mark_headings(package, styles)
    for prompt in package.elements(r"word/document\.xml", "showingPlcHdr"):
        # A field that nobody has filled in shows words such as "Choose an item".
        for words_shown in next(prompt.iterancestors("{*}sdt"), prompt).iter("{*}t") if office.is_on(prompt) else ():
            words_shown.text = ""
    if package.has(r"word/embeddings/.+"):
        source.omissions.add(_OBJECTS)
    margins = [_run_text(line) for line in package.elements(r"word/(header|footer)\d*\.xml", "p")]
    comments = []
    for comment in package.elements(r"word/comments\.xml", "comment"):
        text = " ".join(_run_text(line) for line in comment.iter("{*}p"))
        comments.append(f"{attribute(comment, 'author') or 'Comment'}: {text}")
    yield _build(source, package.packed(), package.day(), margins, comments)


def _mark_headings(package: Package, styles: dict[str, Element]) -> None:
    """Programs that write DOCX may use Word's heading styles without defining them. Word then supplies its own."""
    for style in package.elements(r"word/document\.xml", "pStyle"):
        name = attribute(style, "val")
        if name not in styles and (heading := re.fullmatch(r"Title|Heading([1-9])", name)):
            namespace = str(style.tag).removesuffix("pStyle")
            level = str(int(heading[1] or 1) - 1)
            style.addnext(style.makeelement(f"{namespace}outlineLvl", {f"{namespace}val": level}))


def _mark_runs(source: Source, package: Package, styles: dict[str, Element]) -> None:
    """Marks a Word file's superscripts, and takes out the text that is struck out or hidden."""
    for run in package.elements(r"word/(document|footnotes|endnotes|header|footer)\d*\.xml", "r"):
        style = styles.get(attribute(run.find("{*}rPr/{*}rStyle"), "val"))
        is_hidden = office.is_on(_property(run, style, "vanish"))
        is_struck = office.is_on(_property(run, style, "strike")) or office.is_on(_property(run, style, "dstrike"))
        is_raised = attribute(_property(run, style, "vertAlign"), "val") == "superscript"
        _spell_signs(run)
        for text in run.iterfind("{*}t"):
            if is_hidden or is_struck:
                source.omissions.add("hidden text" if is_hidden else STRUCK_TEXT)
                text.text = ""
            elif is_raised:
                text.text = f"{office.RAISE}{text.text or ''}{office.LOWER}"


def _spell_signs(run: Element) -> None:
    """Turns the signs that Word keeps as elements into text: a hyphen that does not break, a symbol, a form's field."""
    text_tag = f"{str(run.tag).removesuffix('r')}t"
    for element in list(run.iterchildren("{*}noBreakHyphen", "{*}sym", "{*}fldChar")):
        sign = "-" if str(element.tag).endswith("Hyphen") else ""
        if code := attribute(element, "char"):
            character = chr(int(code, 16) & 0xFF)
            is_greek = attribute(element, "font") == "Symbol"
            sign = character.translate(_SYMBOL_FONT) if is_greek else _WINGDINGS.get(character, "")
        elif (box := element.find(".//{*}checkBox")) is not None:
            state = box.find("{*}checked")
            sign = "☑" if office.is_on(box.find("{*}default") if state is None else state) else "☐"
        elif (choices := element.find(".//{*}ddList")) is not None:
            chosen = int(
                attribute(choices.find("{*}result"), "val") or attribute(choices.find("{*}default"), "val") or 0
            )
            sign = "".join(attribute(entry, "val") for entry in choices.findall("{*}listEntry")[chosen : chosen + 1])
        if sign:
            text = run.makeelement(text_tag)
            text.text = sign
            element.addprevious(text)
            if not str(element.tag).endswith("fldChar"):
                run.remove(element)


def _property(run: Element, style: Element | None, name: str) -> Element | None:
    """A run's own property, or else its style's."""
    own = run.find(f"{{*}}rPr/{{*}}{name}")
    return own if own is not None or style is None else style.find(f"{{*}}rPr/{{*}}{name}")


def _run_text(paragraph: Element) -> str:
    pieces = paragraph.iter("{*}t", "{*}tab", "{*}br")
    return "".join(piece.text or "" if str(piece.tag).endswith("}t") else " " for piece in pieces)


def read_odt(source: Source) -> Iterator[Document]:
    """Reads an OpenDocument text as one document."""
    package = Package(source)
    office.mark_open_document(source, package)
    margins = []
    for margin in package.elements(r"styles\.xml", "header", "footer", "header-first", "footer-first"):
        margins += [office.all_text(line) for line in margin.iter("{*}p")]
    comments = []
    for comment in package.elements(r"content\.xml", "annotation"):
        text = " ".join(office.all_text(line) for line in comment.iter("{*}p"))
        comments.append(f"{comment.findtext('{*}creator') or 'Comment'}: {text}")
        office.replace_content(comment, "")
    yield _build(source, package.packed(), package.day(), margins, comments)


def read_other(source: Source) -> Iterator[Document]:
    """Reads a DOC, RTF, PPT or ODP file as one document."""
    data = source.data
    if data.startswith(b"{\\rtf"):
        data = _RTF_RUN.sub(lambda run: _marked_rtf_run(source, run), data)
    elif data.startswith(b"PK"):
        office.mark_open_document(source, package := Package(source))
        data = package.packed()
    yield _build(source, data, None, [], [])


def _marked_rtf_run(source: Source, run: re.Match[bytes]) -> bytes:
    """As `_mark_runs` does for DOCX."""
    controls = set(re.findall(rb"\\([a-z]+-?\d*)", run[1]))
    if controls & {b"deleted", b"v"}:
        source.omissions.add("hidden text" if b"v" in controls else STRUCK_TEXT)
        return b""
    return rb"{\uc0\u-9344\u-9216 }%b{\uc0\u-9344\u-9215 }" % run[0] if b"super" in controls else run[0]


def _build(source: Source, data: bytes, day: date | None, margins: list[str], comments: list[str]) -> Document:
    document = office.convert(data)
    writer = _Writer(source, document.notes)
    writer.write(document.blocks)
    composer = writer.composer
    opens_with_heading = bool(composer.blocks and composer.blocks[0].level)
    title = (composer.headings.title if opens_with_heading else "") or source.stem
    # A page's number alone says nothing.
    margins = [
        line for line in margins if not words.term_set(line) <= {"page", *filter(str.isdigit, words.words(line))}
    ]
    for heading, lines in (("Header and footer", margins), ("Comments", comments)):
        texts = [PlainText(words.squeeze(office.with_superscripts(line))) for line in dict.fromkeys(lines)]
        composer.appendix(heading, texts)
    return names.page_document(source, title, composer.chunks(title), day=day)


def _item_mark(items: anydoc.List, index: int) -> str:
    """What stands before an item of a list: "-", "3.", "c." or "iii."."""
    if items.marker == "bullet":
        return "-"
    number = items.start + index
    mark = str(number)
    if items.marker.endswith("alpha") and 0 < number <= len(string.ascii_lowercase):
        mark = string.ascii_lowercase[number - 1]
    elif items.marker.endswith("roman") and 0 < number < _MAX_ROMAN:
        mark = ""
        for value, letters in _ROMAN:
            count, number = divmod(number, value)
            mark += letters * count
    return f"{mark.upper() if items.marker.startswith('upper') else mark}."


class _Writer:
    """Hands anydoc's blocks to a composer."""

    def __init__(self, source: Source, notes: Sequence[anydoc.Note]) -> None:
        self.composer = Composer()
        self._source = source
        self._notes = {note.id: (number, note) for number, note in enumerate(notes, 1)}
        self._due_notes: list[tuple[int, anydoc.Note]] = []
        """Those that the current block refers to. They follow it, so that they are found with it."""

    def write(self, blocks: Sequence[anydoc.Block], bullets: tuple[str, ...] = ()) -> None:
        """Writes blocks that stand under these items of a list."""
        for block in blocks:
            if block.list:
                self._write_list(block.list, bullets)
            elif block.table:
                self._write_table(block.table)
            elif block.blocks:
                self.write(block.blocks, bullets)
            elif (plain := self.plain([block])).text and block.kind == "heading":
                self.composer.heading(block.level or 1, plain)
            else:
                self.composer.paragraph(plain, context=bullet_context(bullets))
            while self._due_notes:
                number, note = self._due_notes.pop(0)
                plain = self.plain(note.blocks)
                plain.text = f"[{number}] {plain.text}"
                self.composer.paragraph(plain, context=bullet_context(bullets))

    def _write_list(self, items: anydoc.List, bullets: tuple[str, ...]) -> None:
        for index, item in enumerate(items.items):
            own = item.blocks[:1] if item.blocks and item.blocks[0].kind == "paragraph" else []
            plain, mark = self.plain(own), item.marker_label or _item_mark(items, index)
            if plain.text:
                self.composer.item(plain, mark, context=bullet_context(bullets))
            label = words.shorten(f"{mark} {plain.text}".removeprefix("- "), BULLET_CHARACTERS)
            self.write(item.blocks[len(own) :], (*bullets, label))

    def _write_table(self, table: anydoc.Table) -> None:
        cells = [slot.cell for slots in table.grid for slot in slots if slot.cell]
        kinds = {block.kind for cell in cells for block in cell.blocks}
        has_structure = "heading" in kinds or ("table" in kinds and len(table.grid) < 2)
        if table.kind == "layout" or has_structure or all(len(slots) < 2 for slots in table.grid):
            for cell in cells:
                self.write(cell.blocks)
        else:
            self.composer.table(self.rows(table))

    def rows(self, table: anydoc.Table) -> list[tables.Row]:
        """A table's rows, with its merged cells filled in."""
        grid, rows = tables.Grid(), []
        for slots in table.grid:
            cells = [slot.cell for slot in slots if slot.cell]
            texts = [self.plain(cell.blocks) for cell in cells]
            spans = []
            for cell, plain in zip(cells, texts, strict=True):
                spans.append(tables.Cell(plain.text, cell.row_span, cell.col_span, _is_bold(cell)))
            row = grid.row(spans, NOWHERE)
            for plain in texts:
                row.links += plain.links
                row.anchors += plain.anchors
            rows.append(row)
        return rows

    def plain(self, blocks: Sequence[anydoc.Block]) -> PlainText:
        """Blocks as one line of text."""
        plain = PlainText("")
        plain.text = _as_ticked(words.squeeze(office.with_superscripts(self._blocks_text(blocks, plain))))
        return plain

    def _blocks_text(self, blocks: Sequence[anydoc.Block], plain: PlainText) -> str:
        texts = []
        for block in blocks:
            plain.anchors += [anchor(block.anchor)] if block.anchor else []
            text = _equation(block.text or "") if block.kind == "math" else block.text or ""
            texts += [text, self._inline_text(block.content or [], plain)]
            texts.append(self._blocks_text(block.blocks or [], plain))
            texts += [self._blocks_text(item.blocks, plain) for item in (block.list.items if block.list else [])]
            texts += [row.text for row in labelled_rows(self.rows(block.table) if block.table else [])]
        return " ".join(texts)

    def _inline_text(self, inlines: Sequence[anydoc.Inline], plain: PlainText) -> str:
        """The text of inlines. Their links and anchors are added to `plain`."""
        parts = []
        for inline in inlines:
            if inline.style and inline.style.strike:
                self._source.omissions.add(STRUCK_TEXT)
            elif inline.target:
                parts.append(self._inline_text(inline.content or [], plain))
                address = "#" * (inline.target.kind == "anchor") + inline.target.value
                link = names.address_link(self._source.name, address, parts[-1])
                plain.links += [link] if link else []
            elif inline.kind == "image":
                self._source.omissions.add(PICTURES)
                parts.append(f" {inline.alt or ''} ")
            elif inline.kind == "anchor":
                plain.anchors.append(anchor(inline.anchor or ""))
            elif inline.note_id in self._notes:
                self._due_notes.append(self._notes.pop(inline.note_id))
                parts.append(f" [{self._due_notes[-1][0]}]")
            elif inline.kind == "math":
                parts.append(_equation(inline.text or ""))
            elif inline.kind == "checkbox":
                parts.append("☑ " if inline.checked else "☐ ")
            else:
                parts.append(" " if inline.kind == "line_break" else inline.text or "")
        return "".join(parts)


def _as_ticked(text: str) -> str:
    """A line of a form that offers choices, as in "Meal: ☐ Beef ☑ Vegan", says the chosen ones first."""
    lead, *rest = _BOX.split(text)
    boxes, names = rest[::2], rest[1::2]
    if len(boxes) > 1 and not names[-1].strip() and ":" in lead:
        # Each box stands after its name.
        lead, colon, first = lead.rpartition(":")
        lead, names = lead + colon, [first, *names[:-1]]
    names = [name.strip(" ,;/.") for name in names]
    if not (boxes and all(names)):
        return text
    if len(boxes) == 1:
        return f"{lead}{names[0]} ({'not ticked' if boxes[0] == '☐' else 'ticked'})"
    ticked = [name for box, name in zip(boxes, names, strict=True) if box != "☐"]
    others = f" Not ticked: {', '.join(name for name in names if name not in ticked)}." * (len(ticked) < len(names))
    return f"{lead.strip()} {', '.join(ticked) or 'Nothing is ticked'}.{others}".strip()


def _equation(latex: str) -> str:
    """An equation in LaTeX, without the commands that only choose a font or a bracket's size."""

    def content(command: re.Match[str]) -> str:
        text = command[1] or ""
        # A word must not run into the command before it.
        return f" {text}" if text.isalpha() else text

    return _TYPESETTING.sub(content, latex).strip()


def _is_bold(cell: anydoc.Cell) -> bool:
    styles = [inline.style for block in cell.blocks for inline in block.content or [] if (inline.text or "").strip()]
    return bool(styles) and all(style and style.bold for style in styles)


def table_rows(source: Source, table: anydoc.Table) -> list[tables.Row]:
    """The rows of a table that anydoc has read from any format."""
    return _Writer(source, []).rows(table)
