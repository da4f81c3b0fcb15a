"""CSV and TSV. Each row is a passage that carries the header."""

import csv
import io
import itertools
import re
import statistics
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from traversal.documents import Document
from traversal.ingest import names
from traversal.ingest.blocks import Block, Plain, cut, labelled, lines
from traversal.ingest.source import MAX_FILE, Source
from traversal.text import words

csv.field_size_limit(MAX_FILE)
_SEPARATOR_LINE = re.compile(r'\s*"?sep=(.)"?\n')
_NUMBER = re.compile(r"[-+]?[\d.,/: -]*\d")


@dataclass
class _Row:
    first: int
    last: int
    """Lines, counted from 0."""
    cells: list[str]

    @property
    def filled(self) -> int:
        return sum(map(bool, self.cells))


def _rows(text: str, delimiter: str) -> Iterator[_Row]:
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    first = 0
    for cells in reader:
        if any(cell.strip() for cell in cells):
            yield _Row(first, reader.line_num - 1, [words.squeeze(cell) for cell in cells])
        first = reader.line_num


def _delimiter(source: Source, text: str) -> str:
    """The one that cuts the most rows into the same number of cells."""

    def agreement(delimiter: str) -> tuple[int, int]:
        rows = itertools.islice(_rows(text[:200_000], delimiter), 50)
        widths = Counter(len(row.cells) for row in rows if len(row.cells) > 1)
        return max(((count, width) for width, count in widths.items()), default=(0, 0))

    return max("\t;,|" if source.name.lower().endswith(".tsv") else ",;\t|", key=agreement)


def _header_at(rows: list[_Row]) -> int:
    """Title rows above the header fill fewer cells than the table does."""
    sample = rows[:50]
    usual = statistics.median_high([row.filled for row in sample if row.filled > 1] or [1])
    return next(n for n, row in enumerate(sample) if row.filled >= min(usual, max(2, usual * 2 // 3 + 1)))


def read(source: Source) -> Iterator[Document]:
    text = source.text()
    declared = _SEPARATOR_LINE.match(text)
    rows = list(_rows(text, declared[1] if declared else _delimiter(source, text)))
    rows = rows[1:] if declared and rows and rows[0].cells[0].startswith("sep=") else rows
    if not rows:
        return
    at = _header_at(rows)
    header = rows[at].cells
    if len(rows) == at + 1 or all(_NUMBER.fullmatch(cell) for cell in header if cell):
        source.problems.append((rows[at].first + 1, "no header with rows below it; columns have no names"))
        header, at = [], -1
    spans = list(lines(text))
    blocks = []
    for number, row in enumerate(rows):
        if number > at and header and any(row.cells[len(header) :]):
            cause = f"{len(row.cells)} cells under a header of {len(header)}; check for an unquoted separator"
            source.problems.append((row.first + 1, cause))
        start, end = spans[row.first][0], spans[row.last][1]
        if row.last > row.first and text.count('"', start, end) % 2:
            source.problems.append((row.first + 1, "a quote is never closed, so later rows were read as one"))
        if number != at and (number < at or row.cells != header):
            blocks.append(_block(start, end, header if number > at else [], row))
    yield names.page(source, source.stem, cut(text, blocks, source.stem))


def _block(start: int, end: int, header: list[str], row: _Row) -> Block:
    block = Block(start, end, context=" | ".join(filter(None, header)), opens=True)
    body = labelled(header, row.cells)
    # A long row is cut like prose, and each piece then has only the header as its context.
    if words.size(body) <= 180:
        block.render = lambda _: Plain(body)
    return block
