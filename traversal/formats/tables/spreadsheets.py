"""XLSX, XLS and ODS. Each row is a passage, with its values as displayed, its sheet and its number.

anydoc applies the number formats, but does not say which cell is which. calamine does.
"""

import io
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import date

import anydoc
from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum
from xlsxwriter.utility import xl_cell_to_rowcol, xl_rowcol_to_cell

from traversal.documents import Document
from traversal.formats import names, office, tables
from traversal.formats.blocks import Place, PlainText
from traversal.formats.chunking import Composer
from traversal.formats.office import Element, Package, attribute
from traversal.formats.prose import word
from traversal.formats.source import PICTURES, STRUCK_TEXT, Source, Unreadable
from traversal.formats.tables import old_excel
from traversal.text import words

_MAX_CELLS = 20_000_000
"""In the rectangle that holds a sheet's values, which the parsers fill even where it is empty."""
_MAX_COLUMNS = 16_384

_Values = Sequence[Sequence[object]]
"""A sheet's cells as they are stored, from A1 on."""


@dataclass
class _Marks:
    """What a sheet's XML says beside its values. Rows and columns count from 0."""

    hidden_columns: set[int] = field(default_factory=set)
    bold: set[tuple[int, int]] = field(default_factory=set)
    notes: list[tuple[str, str]] = field(default_factory=list)
    """The place and the text of each comment and text box."""


def read(source: Source) -> Iterator[Document]:
    """Reads a workbook as one document, with a heading for each sheet that is not hidden."""
    package = Package(source, None if source.data.startswith(b"PK") else old_excel.as_xlsx(source))
    marks = defaultdict(_Marks, _mark_xlsx(source, package) | _mark_ods(package))
    office.mark_open_document(source, package)
    if package.has(r"xl/(media|charts)/.+|Pictures/.+"):
        source.omissions.add(PICTURES)
    data = package.packed()
    displayed, composer = _tables_by_sheet(office.convert(data)), Composer()
    for name, values in _sheets(source, data):
        # anydoc gives no heading to a workbook's only sheet.
        table = displayed.get(words.squeeze(name)) or displayed.get("")
        composer.section(name)
        if table and values:
            rows = _placed_rows(source, name, word.table_rows(source, table), values, marks[name])
            composer.table(rows, row_per_chunk=True)
            composer.section(name)
        for place, text in marks[name].notes:
            composer.paragraph(PlainText(words.squeeze(text)), Place(location=f"sheet {name}, {place}"))
    yield names.page_document(source, source.stem, composer.chunks(source.stem), day=package.day())


def _mark_ods(package: Package) -> dict[str, _Marks]:
    """Shows all rows and columns. Comments and boxes are taken out, or they would be read as part of a value."""
    by_sheet = {}
    for sheet in package.elements(r"content\.xml", "table"):
        marks = by_sheet[attribute(sheet, "name")] = _Marks()
        first = 0
        for column in sheet.iter("{*}table-column"):
            end = min(_MAX_COLUMNS, first + int(attribute(column, "number-columns-repeated") or 1))
            marks.hidden_columns.update(range(first, end) if attribute(column, "visibility") == "collapse" else ())
            first = end
        for line in sheet.iter("{*}table-row", "{*}table-column"):
            line.attrib.pop(f"{str(line.tag).partition('}')[0]}}}visibility", "")
        for note in list(sheet.iter("{*}annotation", "{*}text-box", "{*}custom-shape")):
            marks.notes.append(("comment" if "annotation" in str(note.tag) else "text box", _lines(note)))
            office.replace_content(note, "")
    return by_sheet


def _lines(element: Element) -> str:
    return " ".join(office.all_text(line) for line in element.iter("{*}p"))


def _mark_xlsx(source: Source, package: Package) -> dict[str, _Marks]:
    """Shows all rows and columns, marks superscripts, and takes out what is struck out."""
    for run in package.elements(r"xl/(sharedStrings|worksheets/[^/]+)\.xml", "r"):
        for text in run.iterfind("{*}t"):
            if office.is_on(run.find("{*}rPr/{*}strike")):
                source.omissions.add(STRUCK_TEXT)
                text.text = ""
            elif attribute(run.find("{*}rPr/{*}vertAlign"), "val") == "superscript":
                text.text = f"{office.RAISE}{text.text or ''}{office.LOWER}"
    parts, by_sheet = package.related("xl/workbook.xml"), {}
    struck, bold = _styles(package, "strike"), _styles(package, "b")
    for entry in package.elements(r"xl/workbook\.xml", "sheet"):
        part = parts.get(attribute(entry, "id"), "")
        marks = by_sheet[attribute(entry, "name")] = _Marks(notes=list(_notes(package, part)))
        for line in package.elements(re.escape(part), "row", "col"):
            if line.attrib.pop("hidden", "") in ("1", "true") and line.get("min"):
                last = min(_MAX_COLUMNS, int(attribute(line, "max")))
                marks.hidden_columns.update(range(int(attribute(line, "min")) - 1, last))
        cells = [cell for cell in package.elements(re.escape(part), "c") if len(cell)]
        if any(map(_lacks_result, cells)):
            source.problems.append((None, "some formulas have no saved result; open it in a spreadsheet and save it"))
        places = [xl_cell_to_rowcol(cell.get("r", "")) for cell in cells]
        _check_extent(places)
        for cell, place in zip(cells, places, strict=True):
            if cell.get("s") in struck:
                source.omissions.add(STRUCK_TEXT)
                office.replace_content(cell, "")
            elif cell.get("s") in bold and cell.get("r"):
                marks.bold.add(place)
    return by_sheet


def _notes(package: Package, sheet: str) -> Iterator[tuple[str, str]]:
    for part in map(re.escape, package.related(sheet).values()):
        for comment in package.elements(part, "comment"):
            yield f"comment on {comment.get('ref')}", f"On {comment.get('ref')}: {office.all_text(comment)}"
        for box in package.elements(part, "txBody"):
            yield "text box", _lines(box)


def _styles(package: Package, switch: str) -> set[str]:
    """The numbers of the cell styles whose font has a switch on."""
    found = set()
    for styles in package.parts(r"xl/styles\.xml"):
        fonts = enumerate(styles.iterfind("{*}fonts/{*}font"))
        wanted = {str(number) for number, font in fonts if office.is_on(font.find(f"{{*}}{switch}"))}
        formats = enumerate(styles.iterfind("{*}cellXfs/{*}xf"))
        found |= {str(number) for number, style in formats if style.get("fontId") in wanted}
    return found


def _lacks_result(cell: Element) -> bool:
    return cell.find("{*}f") is not None and not cell.findtext("{*}v") and cell.get("t") != "str"


def _check_extent(places: list[tuple[int, int]]) -> None:
    """Refuses a sheet in which a few values lie so far apart that the grid between them would fill the memory."""
    rows, columns = (1 + max((place[axis] for place in places), default=0) for axis in (0, 1))
    if rows * columns > _MAX_CELLS:
        raise Unreadable(f"a sheet spans more than the limit of {_MAX_CELLS:,} cells")


def _tables_by_sheet(document: anydoc.Document) -> dict[str, anydoc.Table]:
    by_sheet, name = {}, ""
    for block in document.blocks:
        if block.kind == "heading":
            name = words.squeeze("".join(inline.text or "" for inline in block.content or []))
        elif block.table:
            by_sheet[name] = block.table
    return by_sheet


def _sheets(source: Source, data: bytes) -> Iterator[tuple[str, _Values]]:
    """Each visible sheet's name and values."""
    try:
        workbook = CalamineWorkbook.from_filelike(io.BytesIO(data))
    except CalamineError as error:
        raise Unreadable("it is damaged or not what its extension says") from error
    for sheet in workbook.sheets_metadata:
        if sheet.visible != SheetVisibleEnum.Visible:
            source.omissions.add(old_excel.HIDDEN_SHEETS)
        elif sheet.typ == SheetTypeEnum.WorkSheet:
            yield sheet.name, workbook.get_sheet_by_name(sheet.name).to_python(skip_empty_area=False)


def _placed_rows(
    source: Source, sheet: str, displayed: list[tables.Row], values: _Values, marks: _Marks
) -> Iterator[tables.Row]:
    """Gives the displayed rows their addresses and their stored values, and leaves out the hidden columns."""
    top, left = _corner(displayed, values)
    width, last = max(len(row.cells) for row in displayed), -1
    shown = [column for column in range(width) if left + column not in marks.hidden_columns]
    for number, row in enumerate(displayed, top):
        row.cells += [""] * (width - len(row.cells))
        stored = [*(values[number][left : left + width] if 0 <= number < len(values) else ()), *[""] * width]
        for column, cell in enumerate(row.cells):
            row.cells[column] = _as_meant(cell, stored[column])
            row.values.append(_for_query(row.cells[column], stored[column], is_copy=column in row.merged))
            row.addresses.append(xl_rowcol_to_cell(max(0, number), max(0, left + column)))
            if (number, left + column) in marks.bold or (column in row.merged and column - 1 in row.marked):
                row.marked.add(column)
        visible = row.only(shown) if len(shown) < width else row
        if len(visible.own_cells) < len(row.own_cells):
            source.omissions.add("hidden columns")
        if visible.own_cells:
            visible.place = Place(location=f"sheet {sheet}, row {number + 1}")
            visible.after_gap, last = number > last + 1, number
            yield visible


def _corner(displayed: list[tables.Row], values: _Values) -> tuple[int, int]:
    """Where anydoc's grid starts, which has lost its empty margins. The first text tells, or else the first value."""
    shown = [(y, x, cell) for y, row in enumerate(displayed) for x, cell in enumerate(row.cells) if cell]
    stored = [(y, x, value) for y, row in enumerate(values) for x, value in enumerate(row) if str(value).strip()]
    firsts = {cell: (y, x) for y, x, cell in reversed(shown)}
    for y, x, value in stored:
        if isinstance(value, str) and (place := firsts.get(words.squeeze(value))):
            return y - place[0], x - place[1]
    return (stored[0][0] - shown[0][0], stored[0][1] - shown[0][1]) if stored and shown else (0, 0)


def _as_meant(cell: str, stored: object) -> str:
    """A cell's text, with a sign that its format shows only by colour, and a date whose format anydoc lacks."""
    if isinstance(stored, date) and re.fullmatch(r"[\d.]+", cell):
        return str(stored)
    is_negative = isinstance(stored, int | float) and stored < 0 and re.search("[1-9]", cell)
    return f"-{cell}" if is_negative and not re.search("[-−(]", cell) else cell


def _for_query(cell: str, stored: object, is_copy: bool) -> object:
    """The number or date behind a cell, or else its text. A merged number stands only once."""
    if is_copy or not cell:
        return cell if any(map(str.isalpha, cell)) else ""
    if isinstance(stored, date):
        return str(stored)
    # A format that adds zeros in front makes a code of a number.
    is_amount = type(stored) in (int, float) and not (cell.isdecimal() and cell.startswith("0"))
    return stored if is_amount else cell
