"""XLSX, XLS and ODS. Each row is a passage, with its values as displayed, its sheet and its number.

anydoc applies the number formats, but does not say which row is which. calamine does.
"""

import io
import re
import zipfile
from collections.abc import Iterator, Sequence
from datetime import date

import anydoc
from python_calamine import CalamineError, CalamineWorkbook, PasswordError, SheetTypeEnum, SheetVisibleEnum

from traversal.documents import Document
from traversal.formats import names, office, tables
from traversal.formats.blocks import Place, PlainText
from traversal.formats.chunking import Composer
from traversal.formats.office import Element, Package
from traversal.formats.prose import word
from traversal.formats.source import PICTURES, STRUCK_TEXT, Source, Unreadable
from traversal.text import words

_SHEETS = r"xl/worksheets/[^/]+\.xml"
_MAX_CELLS = 20_000_000
"""In the rectangle that holds a sheet's values, which the parsers fill even where it is empty."""
_REFERENCE = re.compile(r"([A-Z]{1,3})(\d+)")


def read(source: Source) -> Iterator[Document]:
    """Reads a workbook as one document, with a heading for each sheet that is not hidden."""
    data, day, comments = source.data, None, []
    if zipfile.is_zipfile(io.BytesIO(data)):
        package = Package(source)
        comments = _take_comments(package)
        _mark_xlsx(source, package)
        office.mark_open_document(source, package)
        if package.has(r"xl/(media|charts)/.+|Pictures/.+"):
            source.omissions.add(PICTURES)
        data, day = package.packed(), package.day()
    displayed = _tables_by_sheet(office.convert(data))
    composer = Composer()
    for name, values in _sheets(source, data):
        # anydoc gives no heading to a workbook's only sheet.
        table = displayed.get(words.squeeze(name)) or displayed.get("")
        rows = _numbered_rows(source, name, word.table_rows(source, table) if table else [], values)
        composer.section(name)
        composer.table(rows, row_per_chunk=True)
    composer.appendix("Comments", comments)
    yield names.page_document(source, source.stem, composer.chunks(source.stem), day=day)


def _take_comments(package: Package) -> list[PlainText]:
    """The notes on cells. Those of an ODS file are taken out, or they would be read as part of the value."""
    comments = []
    for comment in package.elements(r"xl/comments[^.]*\.xml", "comment"):
        comments.append(f"On {comment.get('ref')}: {office.all_text(comment)}")
    for comment in package.elements(r"content\.xml", "annotation"):
        comments.append(" ".join(office.all_text(line) for line in comment.iter("{*}p")))
        office.replace_content(comment, "")
    return [PlainText(words.squeeze(comment)) for comment in comments]


def _mark_xlsx(source: Source, package: Package) -> None:
    """Shows the rows that a filter hides, marks superscripts, and takes out what is struck out."""
    for row_or_column in package.elements(_SHEETS, "row", "col"):
        row_or_column.attrib.pop("hidden", "")
    for run in package.elements(rf"xl/sharedStrings\.xml|{_SHEETS}", "r"):
        for text in run.iterfind("{*}t"):
            if office.is_on(run.find("{*}rPr/{*}strike")):
                source.omissions.add(STRUCK_TEXT)
                text.text = ""
            elif office.attribute(run.find("{*}rPr/{*}vertAlign"), "val") == "superscript":
                text.text = f"{office.RAISE}{text.text or ''}{office.LOWER}"
    struck = _struck_styles(package)
    for sheet in package.parts(_SHEETS):
        _check_extent(sheet)
        for cell in sheet.iter("{*}c"):
            if cell.get("s") in struck and len(cell):
                source.omissions.add(STRUCK_TEXT)
                office.replace_content(cell, "")
    if any(_lacks_result(formula) for formula in package.elements(_SHEETS, "f")):
        source.problems.append((None, "some formulas have no saved result; open it in a spreadsheet and save it"))


def _struck_styles(package: Package) -> set[str]:
    """The numbers of the cell styles whose font is struck out."""
    struck = set()
    for styles in package.parts(r"xl/styles\.xml"):
        fonts = enumerate(styles.iterfind("{*}fonts/{*}font"))
        struck_fonts = {str(number) for number, font in fonts if office.is_on(font.find("{*}strike"))}
        formats = enumerate(styles.iterfind("{*}cellXfs/{*}xf"))
        struck |= {str(number) for number, style in formats if style.get("fontId") in struck_fonts}
    return struck


def _lacks_result(formula: Element) -> bool:
    cell = formula.getparent()
    return cell is not None and not cell.findtext("{*}v") and cell.get("t") != "str"


def _check_extent(sheet: Element) -> None:
    """Refuses a sheet in which a few values lie so far apart that the grid between them would fill the memory."""
    rows = columns = 0
    for cell in sheet.iter("{*}c"):
        if len(cell) and (reference := _REFERENCE.fullmatch(cell.get("r", ""))):
            column = sum((ord(letter) - ord("@")) * 26**power for power, letter in enumerate(reversed(reference[1])))
            rows, columns = max(rows, int(reference[2])), max(columns, column)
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


def _sheets(source: Source, data: bytes) -> Iterator[tuple[str, dict[int, Sequence[object]]]]:
    """Each visible sheet's name, and the stored values of its rows that have any, by the row's number."""
    try:
        workbook = CalamineWorkbook.from_filelike(io.BytesIO(data))
    except PasswordError as error:
        raise Unreadable("it needs a password; save a copy without one") from error
    except CalamineError as error:
        raise Unreadable("it is damaged or not what its extension says") from error
    for sheet in workbook.sheets_metadata:
        if sheet.visible != SheetVisibleEnum.Visible:
            source.omissions.add("hidden sheets")
        elif sheet.typ == SheetTypeEnum.WorkSheet:
            rows = enumerate(workbook.get_sheet_by_name(sheet.name).to_python(skip_empty_area=False), 1)
            yield sheet.name, {number: row for number, row in rows if any(str(value).strip() for value in row)}


def _numbered_rows(
    source: Source, sheet: str, displayed: list[tables.Row], values: dict[int, Sequence[object]]
) -> list[tables.Row]:
    """Gives each displayed row its number. A stored row that is not displayed is hidden, and is passed over."""
    rows = [row for row in displayed if row.own_cells]
    numbers = iter(values)
    hidden = len(values) - len(rows)
    if hidden > 0:
        source.omissions.add("hidden rows")
    last = 0
    for row in rows:
        number = next(numbers, last + 1)
        while hidden > 0 and not _displays(row, values[number]):
            number, hidden = next(numbers), hidden - 1
        row.place = Place(location=f"sheet {sheet}, row {number}")
        row.after_gap, last = number > last + 1, number
        row.values = _stored(row, values.get(number, ()))
    return rows


def _stored(row: tables.Row, values: Sequence[object]) -> list[object]:
    """A displayed row with the numbers and dates that lie behind it. A merged number stands only once."""
    stored = [value for value in values if str(value).strip()]
    if len(stored) != len(row.own_cells):
        return []
    left, cells = iter(stored), list[object]()
    for column, cell in enumerate(row.cells):
        if column in row.merged or not cell:
            cells.append(cell if any(map(str.isalpha, cell)) else "")
        elif isinstance(value := next(left), date):
            cells.append(str(value))
        else:
            # A format that adds zeros in front makes a code of a number.
            is_amount = type(value) in (int, float) and not (cell.isdecimal() and cell.startswith("0"))
            cells.append(value if is_amount else cell)
    return cells


def _displays(row: tables.Row, values: Sequence[object]) -> bool:
    """Whether a row shows these values. Only texts tell, since numbers are formatted."""
    return {words.squeeze(value) for value in values if isinstance(value, str) and value.strip()} <= set(row.cells)
