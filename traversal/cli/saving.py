"""Writes a table as CSV or XLSX. A cell's text never becomes a formula, and no file is overwritten."""

import csv
import io
import sys

from traversal.errors import UsageError
from traversal.ingest.folders import absolute
from traversal.private_files import open_private
from traversal.results import Table
from traversal.text.words import counted

_STDOUT = "-"
_FORMULA_OPENERS = ("=", "+", "-", "@", "\t", "\r")
_SHEET_ROWS, _CELL_CHARACTERS = 1_048_576, 32_767


def check(name: str, prints_json: bool) -> None:
    """Refuses a file that could not be written, before any work is done for it."""
    path = absolute(name)
    if name == _STDOUT:
        if prints_json:
            raise UsageError("Both --json and --output - would go to stdout; give one.")
    elif path.suffix.lower() not in (".csv", ".xlsx"):
        raise UsageError(f"{path.name} ends in neither .csv nor .xlsx; name a file that does.")
    elif path.exists() or not path.parent.is_dir():
        raise UsageError(f"Cannot write {path}; name a new file in a folder that exists.")


def save(table: Table, name: str) -> str:
    """Writes the table, and returns what to tell the user."""
    if name == _STDOUT:
        sys.stdout.write(_as_csv(table))
        return f"Wrote {counted(len(table.rows), 'row')}."
    if name.lower().endswith(".csv"):
        text = _as_csv(table)
        # Excel takes a file for UTF-8 only if it is marked.
        data = text.encode("ascii" if text.isascii() else "utf-8-sig")
    else:
        data = _as_xlsx(table)
    try:
        with open_private(absolute(name), "x") as file:
            file.buffer.write(data)
    except OSError as error:
        raise UsageError(f"Cannot write {name} ({error.strerror}); name a new file in a folder that exists.") from error
    return f"Wrote {counted(len(table.rows), 'row')} to {name}."


def _as_csv(table: Table) -> str:
    text = io.StringIO()
    for row in (table.columns, *table.rows):
        cells = [f"'{cell}" if isinstance(cell, str) and cell.startswith(_FORMULA_OPENERS) else cell for cell in row]
        csv.writer(text, lineterminator="\n").writerow(cells)
    return text.getvalue()


def _as_xlsx(table: Table) -> bytes:
    import xlsxwriter

    too_long = any(len(str(cell)) > _CELL_CHARACTERS for row in table.rows for cell in row)
    if too_long or len(table.rows) >= _SHEET_ROWS:
        raise UsageError("The table has more rows, or a longer cell, than a sheet can hold; write it as .csv.")
    data = io.BytesIO()
    with xlsxwriter.Workbook(data, {"in_memory": True, "nan_inf_to_errors": True}) as workbook:
        sheet = workbook.add_worksheet()
        sheet.add_write_handler(str, lambda own, *arguments: own.write_string(*arguments))
        sheet.write_row(0, 0, table.columns, workbook.add_format({"bold": True}))
        for number, row in enumerate(table.rows, 1):
            sheet.write_row(number, 0, row)
        sheet.freeze_panes(1, 0)
        sheet.autofit(400)
    return data.getvalue()
