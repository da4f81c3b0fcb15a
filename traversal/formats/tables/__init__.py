"""The one model of a table: rows with their merged cells filled in, and how a row is written with its labels.

A reader hands over rows, with what its format says about headers. `labels.py` works out the rest from the cells.
"""

import zlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby, zip_longest
from typing import NamedTuple

from traversal.documents import Link
from traversal.formats.blocks import Place
from traversal.text import words

_ROWS_ALONE = 1000
_ROWS_TOGETHER = 5
"""On average."""
MAX_LABEL_CHARACTERS = 200
"""The longest that a column's name may be, and the most that is copied from a merged cell."""
_MAX_MERGED_COLUMNS = 256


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
    addresses: list[str] = field(default_factory=list)
    """Of a spreadsheet's row: where each cell stands, such as `B7`."""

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

    def only(self, columns: Sequence[int]) -> "Row":
        """The row with just these of its columns."""
        return replace(
            self,
            cells=[self.cells[column] for column in columns],
            values=[self.values[column] for column in columns if self.values],
            addresses=[self.addresses[column] for column in columns if self.addresses],
            merged={new for new, column in enumerate(columns) if column in self.merged},
            marked={new for new, column in enumerate(columns) if column in self.marked},
        )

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
    block: str = ""
    """The title of its table, where a grid holds several."""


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
    return words.shorten(text[: 2 * MAX_LABEL_CHARACTERS], MAX_LABEL_CHARACTERS)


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
    # A cell that is merged under one name stands once.
    return "; ".join(text for text, _ in groupby(labelled)) if any(header) else "; ".join(labelled)


def header_context(header: Iterable[str]) -> str:
    """Writes a table's column names as the context of one of its rows."""
    return " | ".join(name for name in header if name)


def starts_passage(number: int, text: str) -> bool:
    """Whether a data file's row starts a passage. Far down a long file, a few rows share one, and so one vector.

    The row's own text decides, so that a row which is added or deleted changes only its own passage.
    """
    return number < _ROWS_ALONE or zlib.crc32(text.encode(errors="replace")) % _ROWS_TOGETHER == 0
