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
from traversal.ingest.blocks import Block, PlainText, header_context, label_cells, split_lines
from traversal.ingest.chunking import WHOLE_BLOCK_WORDS, chunk_blocks
from traversal.ingest.source import MAX_FILE, Source
from traversal.text import words

csv.field_size_limit(MAX_FILE)
# Excel's optional first line, "sep=;".
_SEPARATOR_LINE = re.compile(r'\s*"?sep=(.)"?\n')
# A number, date or time: "-1,200.5", "2024-03-02", "18:30"
_NUMBER = re.compile(r"[-+]?[\d.,/: -]*\d")
_SAMPLE_ROWS = 50
_SAMPLE_CHARACTERS = 200_000
_NO_HEADER = -1
"""The header's index in a table without one, so that every row counts as below it."""


@dataclass
class _Row:
    """A row that is not blank. Its lines count from 0, and differ if a quoted cell holds a line break."""

    first_line: int
    last_line: int
    cells: list[str]

    @property
    def filled(self) -> int:
        """How many of its cells are not empty."""
        return len(self.cells) - self.cells.count("")


def read(source: Source) -> Iterator[Document]:
    """Reads a CSV or TSV file as one document, working out its delimiter and which row is its header."""
    text = source.text()
    rows = _read_rows(source, text)
    if not rows:
        return
    header_index = _find_header(rows)
    header = rows[header_index].cells
    is_last_row = header_index == len(rows) - 1
    if is_last_row or all(_NUMBER.fullmatch(cell) for cell in header if cell):
        line = rows[header_index].first_line + 1
        source.problems.append((line, "no header with rows below it; columns have no names"))
        header, header_index = [], _NO_HEADER
    lines = list(split_lines(text))
    blocks = []
    for index, row in enumerate(rows):
        start, end = lines[row.first_line].start, lines[row.last_line].end
        if index > header_index and header and any(row.cells[len(header) :]):
            cause = f"{len(row.cells)} cells under a header of {len(header)}; check for an unquoted separator"
            source.problems.append((row.first_line + 1, cause))
        if row.last_line > row.first_line and text.count('"', start, end) % 2:
            source.problems.append((row.first_line + 1, "a quote is never closed, so later rows were read as one"))
        if index < header_index:
            blocks.append(_row_block(start, end, [], row))
        elif row.cells != header:
            # This leaves out the header itself, and its repeats in files that were joined together.
            blocks.append(_row_block(start, end, header, row))
    yield names.page_document(source, source.stem, chunk_blocks(text, blocks, source.stem))


def _read_rows(source: Source, text: str) -> list[_Row]:
    """The file's rows, split at the delimiter that it declares or else at the likeliest one."""
    declared = _SEPARATOR_LINE.match(text)
    if not declared:
        return list(_split_rows(text, _guess_delimiter(source, text)))
    rows = list(_split_rows(text, declared[1]))
    if rows and rows[0].cells[0].startswith("sep="):
        return rows[1:]
    return rows


def _split_rows(text: str, delimiter: str) -> Iterator[_Row]:
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    first_line = 0
    for cells in reader:
        if any(cell.strip() for cell in cells):
            yield _Row(first_line, reader.line_num - 1, [words.squeeze(cell) for cell in cells])
        first_line = reader.line_num


def _guess_delimiter(source: Source, text: str) -> str:
    """The delimiter that splits the most rows into the same number of cells. The extension breaks a tie."""

    def agreement(delimiter: str) -> tuple[int, int]:
        """How many rows have the commonest width, and that width."""
        rows = itertools.islice(_split_rows(text[:_SAMPLE_CHARACTERS], delimiter), _SAMPLE_ROWS)
        widths = Counter(len(row.cells) for row in rows if len(row.cells) > 1)
        return max(((count, width) for width, count in widths.items()), default=(0, 0))

    candidates = "\t;,|" if source.name.lower().endswith(".tsv") else ",;\t|"
    return max(candidates, key=agreement)


def _find_header(rows: list[_Row]) -> int:
    """The index of the first row that is about as full as the table. Title rows above it fill fewer cells."""
    sample = rows[:_SAMPLE_ROWS]
    widths = [row.filled for row in sample if row.filled > 1]
    usual = statistics.median_high(widths) if widths else 1
    over_two_thirds = usual * 2 // 3 + 1
    return next(index for index, row in enumerate(sample) if row.filled >= over_two_thirds)


def _row_block(start: int, end: int, header: list[str], row: _Row) -> Block:
    block = Block(start, end, context=header_context(header), starts_chunk=True)
    body = label_cells(header, row.cells)
    # A long row is split like prose, and each piece then has only the header as its context.
    if words.size(body) <= WHOLE_BLOCK_WORDS:
        block.render = lambda _: PlainText(body)
    return block
