"""The one model of a table: merged cells are filled in, and every row gets its labels.

A reader hands over rows, with what its format says about headers. The rest is worked out from the cells.
"""

import re
import statistics
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import zip_longest
from typing import NamedTuple

from traversal.documents import Link
from traversal.formats.blocks import Place
from traversal.text import words

_SAMPLE_ROWS = 50
_ROWS_ALONE = 1000
_ROWS_TOGETHER = 5
"""On average."""
_MAX_HEADER_ROWS = 4
_MAX_LABEL_CHARACTERS = 200
"""The longest that a column's name may be, and the most that is copied from a merged cell."""
_MAX_MERGED_COLUMNS = 256
_YEAR = re.compile(r"(?:1[5-9]|20)\d\d")
_DATE = re.compile(r"\d{4}-\d\d(?:-\d\d.*)?|\d\d?[./-]\d\d?[./-]\d{2,4}")
_ADDRESS = re.compile(r"[^\s@]+@[^\s@]+|https?://\S+")
# "-1,200.5", "18:30", "£20", "(15%)", "19 kg"
_NUMBER = re.compile(r"\W{0,3}\d[\d.,/:' -]*(?: ?[^\d\s]{1,7})?")
_FIELD_WORDS = """account address age amount author budget category city client company contact cost country currency
customer date deadline department description due email id location manager model name number owner phone price
priority project reference role size start status subject supplier telephone title total type version website weight
year"""
_FIELD_NAMES = frozenset(_FIELD_WORDS.split())
"""Words that head the lines of a form. They tell a list of fields from a table whose cells are all text."""


@dataclass
class Row:
    """One row of a table's grid, with a text for each column."""

    cells: list[str]
    place: Place = field(default_factory=Place)
    merged: set[int] = field(default_factory=set)
    """The columns whose text comes from a merged cell that starts elsewhere."""
    marked: set[int] = field(default_factory=set)
    """The columns that the format marks as labels, as with `<th>` or bold type."""
    links: list[Link] = field(default_factory=list)
    anchors: list[str] = field(default_factory=list)
    after_gap: bool = False
    """Empty rows stand before it, so it may start another table."""
    values: list[object] = field(default_factory=list)
    """Of a spreadsheet's row: its cells, with numbers and dates as they are stored, and not as they are displayed."""

    @property
    def own_cells(self) -> list[str]:
        """The texts that are written in this row, each once."""
        return [cell for column, cell in enumerate(self.cells) if cell and column not in self.merged]

    @property
    def is_banner(self) -> bool:
        """Whether it is one cell that is merged across the table, as a title or a section's name is."""
        return (
            len(self.own_cells) == 1 and len(self.cells) > 1 and len(set(filter(None, self.cells))) == 1 < self.filled
        )

    @property
    def filled(self) -> int:
        """How many of its cells are not empty."""
        return len(self.cells) - self.cells.count("")

    @property
    def is_marked_header(self) -> bool:
        """Whether the format marks all of it as labels."""
        return all(column in self.marked for column, cell in enumerate(self.cells) if cell)


class LabelledRow(NamedTuple):
    """A row as it is read."""

    row: Row
    header: tuple[str, ...]
    """Empty above the header, and in a table that has none."""
    text: str


class Cell(NamedTuple):
    """A cell of a format that says how far each cell reaches, and leaves out those that it covers."""

    text: str
    rows: int = 1
    columns: int = 1
    is_label: bool = False


class Grid:
    """Lays cells out in columns, a row at a time, and copies each merged cell to the places that it covers."""

    def __init__(self) -> None:
        self._from_above: dict[int, Cell] = {}
        """By column, the cells that reach down into the next row, with the rows that they have left."""

    def row(self, cells: Iterable[Cell], place: Place) -> Row:
        """The table's next row."""
        by_column, self._from_above = self._from_above, {}
        row = Row([], place, merged=set(by_column))
        column = 0
        for cell in cells:
            while column in by_column:
                column += 1
            by_column[column] = cell
            for covered in range(column + 1, min(column + cell.columns, _MAX_MERGED_COLUMNS)):
                by_column[covered] = cell._replace(text=copy_of(cell.text))
                row.merged.add(covered)
        for column in range(max(by_column, default=-1) + 1):
            cell = by_column.get(column, Cell(""))
            row.cells.append(cell.text)
            if cell.is_label:
                row.marked.add(column)
            if cell.rows > 1 and column < _MAX_MERGED_COLUMNS:
                self._from_above[column] = cell._replace(text=copy_of(cell.text), rows=cell.rows - 1)
        return row


def copy_of(text: str) -> str:
    """What a merged cell lends to the places that it covers. A limit keeps a small file from yielding a huge text."""
    return words.shorten(text[: 2 * _MAX_LABEL_CHARACTERS], _MAX_LABEL_CHARACTERS)


def label_cells(header: Sequence[str], cells: Sequence[str]) -> str:
    """Writes a row with each value beside its column's name, as in "Name: Ada; Born: 1815".

    Without names, a row of two cells is a field and its value.
    """
    filled = [cell for cell in cells if cell]
    if not any(header) and len(filled) == 2:
        return f"{filled[0].rstrip(': ')}: {filled[1]}"
    labelled = []
    for name, cell in zip_longest(header, cells, fillvalue=""):
        if cell:
            labelled.append(f"{name}: {cell}" if name else cell)
    return "; ".join(labelled)


def header_context(header: Iterable[str]) -> str:
    """Writes a table's column names as the context of one of its rows."""
    return " | ".join(name for name in header if name)


def starts_passage(number: int, text: str) -> bool:
    """Whether a data file's row starts a passage. Far down a long file, a few rows share one, and so one vector.

    The row's own text decides, so that a row which is added or deleted changes only its own passage.
    """
    return number < _ROWS_ALONE or zlib.crc32(text.encode(errors="replace")) % _ROWS_TOGETHER == 0


def labelled_rows(rows: Iterable[Row]) -> Iterator[LabelledRow]:
    """Reads the rows of a grid, which may hold titles and several tables. Header rows are not yielded."""
    for table in _separate_tables([row for row in rows if row.filled]):
        start = _first_full_row(table)
        for row in table[:start]:
            yield LabelledRow(row, (), label_cells((), row.own_cells))
        sample = table[start : start + _SAMPLE_ROWS]
        if _is_form(sample):
            yield from (LabelledRow(row, (), _label_pairs(row)) for row in table[start:])
            continue
        header_rows = sample[: _count_header_rows(sample)]
        header = _column_names(header_rows)
        section = ""
        for row in table[start + len(header_rows) :]:
            if any(row.cells == repeated.cells for repeated in header_rows):
                continue
            if not header:
                yield LabelledRow(row, (), label_cells((), _without_repeats(row)))
            elif row.is_banner:
                section = f"{copy_of(row.own_cells[0])}; "
                yield LabelledRow(row, (), row.own_cells[0])
            else:
                yield LabelledRow(row, header, section + label_cells(header, row.cells))


def _pairs(row: Row) -> list[tuple[str, str]]:
    return [pair for pair in zip(row.cells[::2], [*row.cells[1::2], ""], strict=False) if any(pair)]


def _label_pairs(row: Row) -> str:
    return "; ".join(label_cells((), list(dict.fromkeys(pair))) for pair in _pairs(row))


def _is_form(rows: list[Row]) -> bool:
    """Whether a table has several fields side by side in each row: a name, its value, a name, its value."""
    if max(row.filled for row in rows) not in (4, 6) or len(rows) < 2 or rows[0].is_marked_header:
        return False
    names = [name for row in rows for name, _ in _pairs(row) if name]
    if len(set(names)) < len(names) or any(_kind(name) != "text" for name in names):
        return False
    return all(row.marked and not any(column % 2 for column in row.marked) for row in rows) or (
        len(names) > 2 and _are_field_names([name for row in rows[1:] for name, _ in _pairs(row) if name])
    )


def _are_field_names(names: Sequence[str]) -> bool:
    known = [name.endswith((":", "#")) or not _FIELD_NAMES.isdisjoint(words.words(name)) for name in names]
    return 2 * sum(known) > len(known) - 1


def _without_repeats(row: Row) -> list[str]:
    """The cells of a row that has no column names, in which a cell merged sideways need stand only once."""
    neighbours = enumerate(zip(["", *row.cells], row.cells, strict=False))
    return [cell for column, (left, cell) in neighbours if not (column in row.merged and cell == left)]


def _kind(cell: str) -> str:
    for kind, pattern in (("year", _YEAR), ("date", _DATE), ("address", _ADDRESS), ("number", _NUMBER)):
        if len(cell) < _MAX_LABEL_CHARACTERS and pattern.fullmatch(cell):
            return kind
    return "text"


def _value_columns(rows: Sequence[Row]) -> dict[int, str]:
    """The columns that hold numbers, years, dates or addresses in most of these rows, with their commonest kind."""
    kinds = {}
    for column, cells in enumerate(zip_longest(*(row.cells for row in rows[:_SAMPLE_ROWS]), fillvalue="")):
        counts = Counter(_kind(cell) for cell in cells if cell)
        texts = counts.pop("text", 0)
        if counts.total() > 2 * texts:
            kinds[column] = counts.most_common(1)[0][0]
    return kinds


def _names_values(row: Row, value_columns: dict[int, str]) -> bool:
    """Whether a row holds something else than the values in these columns, as a header does."""
    cells = {column: cell for column, cell in enumerate(row.cells) if cell and column in value_columns}
    kinds = [(_kind(cell), value_columns[column]) for column, cell in cells.items()]
    # Years head columns of numbers. Beside a cell that is a value like those below it, 2000 is an amount.
    has_a_value = any(own == below for own, below in kinds)
    return any(own != below and (own == "text" or not has_a_value) for own, below in kinds)


def _lacks_values(row: Row, body: list[Row]) -> bool:
    """Whether a row with text in place of numbers is data still: that text is no word, or others have a cell of it."""
    value_columns = _value_columns(body)
    for column, cell in enumerate(row.cells):
        is_mark = column in value_columns and cell.isascii() and not re.search(r"[A-Za-z]{3}|\d", cell)
        if cell and (is_mark or any(other.cells[column : column + 1] == [cell] for other in body[:_SAMPLE_ROWS])):
            return True
    return False


def _separate_tables(rows: list[Row]) -> Iterator[list[Row]]:
    """Splits a sheet at each gap that is followed by a header of its own."""
    gaps = [index for index, row in enumerate(rows) if row.after_gap and index]
    start = 0
    for gap, end in zip(gaps, [*gaps[1:], len(rows)], strict=False):
        above, below = rows[max(start, gap - _SAMPLE_ROWS) : gap], rows[gap:end]
        first, *rest = below[_first_full_row(below) :]
        if not rest or sum(row.filled > 1 for row in above) < 2:
            continue
        has_only_text = all(_kind(cell) != "number" for cell in first.cells)
        is_other_width = max(row.filled for row in below) != max(row.filled for row in above)
        is_set_apart = _are_field_names(first.own_cells) or (first.is_marked_header and not rest[0].is_marked_header)
        heads_values = _names_values(first, _value_columns(rest)) and not _lacks_values(first, [*above[1:], *rest])
        if has_only_text and (is_other_width or is_set_apart or heads_values):
            yield rows[start:gap]
            start = gap
    if rows:
        yield rows[start:]


def _first_full_row(rows: list[Row]) -> int:
    """The index of the first row that is about as full as the table. Title rows above it fill fewer cells."""
    sample = rows[:_SAMPLE_ROWS]
    widths = [row.filled for row in sample if row.filled > 1]
    if not widths:
        return 0
    usual = statistics.median_high(widths)
    first_column = min(next(column for column, cell in enumerate(row.cells) if cell) for row in sample)
    for index, row in enumerate(sample):
        # A header may leave its corner empty, as data frames do.
        corner = not row.cells[first_column] and row.filled > 1
        is_marked = row.filled > 1 and row.is_marked_header
        if not row.is_banner and (row.filled + corner > usual * 2 // 3 or is_marked):
            return index
    return 0


def _count_header_rows(rows: list[Row]) -> int:
    """How many of a table's first rows name its columns."""
    if len(rows) < 2 or not _is_header(rows[0], rows[1:]):
        return 0
    most = min(_MAX_HEADER_ROWS, len(rows) - 1)
    for count in range(1, most):
        if not _continues_header(rows[count - 1], rows[count], rows[count + 1 :]):
            return count
    return most


def _is_header(first: Row, below: list[Row]) -> bool:
    if max(map(len, first.cells)) > _MAX_LABEL_CHARACTERS:
        return False
    if first.is_marked_header and not all(row.is_marked_header for row in below):
        return True
    if max(row.filled for row in (first, *below)) == 2 and _is_list_of_fields([first, *below]):
        return False
    if first.filled > 1 and not first.cells[0] and all(row.cells[0] for row in below):
        # An empty corner, over the names of the rows.
        return True
    value_columns = _value_columns(below)
    if any(cell and column in value_columns for column, cell in enumerate(first.cells)):
        return _names_values(first, value_columns)
    return any(_kind(cell) == "text" for cell in first.own_cells)


def _is_list_of_fields(rows: list[Row]) -> bool:
    """Whether a table of two columns has a field's name and its value in each row, and so no header."""
    pairs = [row for row in rows if len(row.own_cells) == 2]
    if len(pairs) < 2:
        return False
    names, values = zip(*(row.own_cells for row in pairs), strict=True)
    if len(set(names)) < len(names) or any(_kind(name) != "text" for name in names):
        return False
    if all(row.marked and not row.is_marked_header for row in pairs):
        return True
    is_code = _kind(values[0]) == "text" and bool(re.search(r"\d{3}", values[0])) and not re.search(_YEAR, values[0])
    if _are_field_names(names[1:]) or (is_code and _are_field_names(names[:1])):
        return True
    # A column holds one kind of thing, and the values of a form are of all kinds.
    texts = sum(_kind(value) == "text" for value in values[1:])
    return len(values[1:]) / 3 <= texts <= len(values[1:]) * 2 / 3


def _continues_header(above: Row, row: Row, below: list[Row]) -> bool:
    """Whether a row belongs to the header above it, with the parts of a merged name or with units."""
    if row.is_banner:
        return False
    if row.is_marked_header and above.is_marked_header and not below[-1].is_marked_header:
        return True
    value_columns = _value_columns(below)
    over_values = [cell for column, cell in enumerate(row.cells) if cell and column in value_columns]
    if over_values and all(cell[0] in "([" and _kind(cell) == "text" for cell in over_values):
        return True
    has_no_subject = not row.cells[0] or 0 in row.merged
    is_all_names = bool(over_values) and all(_kind(cell) in ("text", "year") for cell in over_values)
    return (has_no_subject or bool(above.merged)) and is_all_names and _names_values(row, value_columns)


def _column_names(header_rows: list[Row]) -> tuple[str, ...]:
    """Joins the rows of a header, as in "Rate Day". An upper name also covers the empty cells to its right."""
    names = []
    last_above = ""
    for top, *lower in zip_longest(*(row.cells for row in header_rows), fillvalue=""):
        last_above = top or last_above
        parts = [last_above if any(lower) else top, *lower]
        names.append(" ".join(dict.fromkeys(filter(None, parts))))
    return tuple(names)
