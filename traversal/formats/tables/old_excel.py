"""Rewrites an XLS workbook as XLSX, so that one reader sees the fonts, comments and hidden parts of both."""

import io
import itertools
import struct
from collections.abc import Iterator
from typing import Any

import xlrd
import xlsxwriter

from traversal.formats.source import PASSWORD, STRUCK_TEXT, Source, Unreadable

HIDDEN_SHEETS = "hidden sheets"
_TEXT_OBJECT, _CONTINUE, _END_OF_SHEET = 0x1B6, 0x3C, 0x0A
"""Kinds of records."""


def as_xlsx(source: Source) -> bytes:
    """The visible sheets of an XLS file."""
    try:
        book = xlrd.open_workbook(
            file_contents=source.data, formatting_info=True, on_demand=True, ragged_rows=True, logfile=io.StringIO()
        )
    except (xlrd.XLRDError, xlrd.compdoc.CompDocError) as error:
        is_locked = "encrypted" in str(error) or "EncryptedPackage".encode("utf-16-le") in source.data
        raise Unreadable(PASSWORD if is_locked else "it is damaged or not what its extension says") from error
    data = io.BytesIO()
    with xlsxwriter.Workbook(data, {"in_memory": True, "date_1904": book.datemode}) as workbook:
        formats = [workbook.add_format(_format(book, style)) for style in book.xf_list]
        for old, position in zip(book.sheets(), book._sh_abs_posn, strict=True):
            if old.visibility:
                source.omissions.add(HIDDEN_SHEETS)
                continue
            sheet = workbook.add_worksheet(old.name)
            _copy_cells(source, old, sheet, formats)
            notes = {note.text for note in old.cell_note_map.values()}
            for text in _drawn_texts(book.mem, position):
                if not any(note.startswith(text) for note in notes):
                    sheet.insert_textbox(0, 0, text)
    return data.getvalue()


def _format(book: Any, style: Any) -> dict[str, object]:
    font, number = book.font_list[style.font_index], book.format_map.get(style.format_key)
    # The built-in formats of East Asian dates have no text.
    written = number and (number.format_str or ("yyyy-mm-dd" if number.type == xlrd.formatting.FDT else None))
    return {"num_format": written or "General", "bold": font.weight >= 700, "font_strikeout": font.struck_out}


def _copy_cells(source: Source, old: Any, sheet: Any, formats: list[Any]) -> None:
    for top, bottom, left, right in old.merged_cells:
        sheet.merge.append([top, left, bottom - 1, right - 1])
    for column, info in old.colinfo_map.items():
        sheet.set_column(column, column, options={"hidden": info.hidden})
    for (row, column), note in old.cell_note_map.items():
        sheet.write_comment(row, column, note.text)
    for row in range(old.nrows):
        for column, cell in enumerate(old.row(row)):
            if cell.ctype == xlrd.XL_CELL_TEXT:
                runs = old.rich_text_runlist_map.get((row, column), [])
                sheet.write_string(row, column, _unstruck(source, old.book, cell.value, runs), formats[cell.xf_index])
            elif cell.ctype == xlrd.XL_CELL_BOOLEAN:
                sheet.write_boolean(row, column, cell.value)
            elif cell.ctype == xlrd.XL_CELL_ERROR:
                sheet.write_string(row, column, xlrd.error_text_from_code.get(cell.value, "#N/A"))
            elif cell.value != "":
                sheet.write_number(row, column, cell.value, formats[cell.xf_index])


def _unstruck(source: Source, book: Any, text: str, runs: list[tuple[int, int]]) -> str:
    """A cell's text without its struck-out parts. Each run is an offset and a font."""
    for (start, font), (end, _) in reversed(list(itertools.pairwise([*runs, (len(text), 0)]))):
        if book.font_list[font].struck_out:
            source.omissions.add(STRUCK_TEXT)
            text = text[:start] + text[end:]
    return text


def _drawn_texts(stream: bytes, position: int) -> Iterator[str]:
    """The texts of a sheet's boxes and comments. xlrd keeps only the latter."""
    kind = 0
    while kind != _END_OF_SHEET and position + 4 <= len(stream):
        earlier, (kind, size) = kind, struct.unpack_from("<HH", stream, position)
        record, position = stream[position + 4 : position + 4 + size], position + 4 + size
        if (earlier, kind) == (_TEXT_OBJECT, _CONTINUE) and record:
            yield record[1:].decode("utf-16-le" if record[0] else "latin-1", "replace")
