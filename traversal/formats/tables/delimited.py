"""CSV and TSV. Each row is a passage that carries the header."""

import csv
import io
import itertools
import re
from collections import Counter
from collections.abc import Iterator

from traversal.documents import Document
from traversal.formats import names, tables
from traversal.formats.blocks import Block, Place, PlainText, split_lines
from traversal.formats.chunking import WHOLE_BLOCK_WORDS, chunk_blocks
from traversal.formats.source import MAX_FILE, Source
from traversal.formats.tables.labels import labelled_rows
from traversal.text import words

csv.field_size_limit(MAX_FILE)
# Excel's optional first line, "sep=;".
_SEPARATOR_LINE = re.compile(r'\s*"?sep=(.)"?\n')
_SAMPLE_ROWS = 50
_SAMPLE_CHARACTERS = 200_000

_Rows = dict[int, tuple[int, list[str]]]
"""The rows that are not blank, by first line: the last line, which differs if a cell holds a break, and the cells."""


def read(source: Source) -> Iterator[Document]:
    """Reads a CSV or TSV file as one document, working out its delimiter and which rows are its header."""
    text = source.text()
    rows = _read_rows(source, text)
    lines = list(split_lines(text))
    blocks, has_labels, follows_tall = [], False, False
    for row, header, body, title in labelled_rows(_table_rows(rows), is_data=True):
        first_line = row.place.line or 1
        last_line, _ = rows[first_line]
        start, end = lines[first_line - 1].start, lines[last_line - 1].end
        if header and any(row.cells[len(header) :]):
            cause = f"{len(row.cells)} cells under a header of {len(header)}; check for an unquoted separator"
            source.problems.append((first_line, cause))
        if last_line > first_line and text.count('"', start, end) % 2:
            source.problems.append((first_line, "a quote is never closed, so later rows were read as one"))
        blocks.append(_row_block(start, end, header, body))
        blocks[-1].header, blocks[-1].cells, blocks[-1].headings = header, row.cells, (title,) * bool(title)
        # A row of several lines is told from its neighbours only by having a passage to itself.
        is_tall = last_line > first_line
        blocks[-1].starts_chunk = tables.starts_passage(len(blocks), body) or is_tall or follows_tall or not header
        follows_tall = is_tall
        has_labels |= bool(header) or (len(rows) > 1 and ": " in body and not body.lstrip("-+")[:1].isdigit())
    if rows and not has_labels:
        source.problems.append((min(rows), "no header with rows below it; columns have no names"))
    yield names.page_document(source, source.stem, chunk_blocks(text, blocks, source.stem))


def _table_rows(rows: _Rows) -> Iterator[tables.Row]:
    line_before = 0
    for first_line, (last_line, cells) in rows.items():
        yield tables.Row(cells, Place(first_line), after_gap=first_line > line_before + 1)
        line_before = last_line


def _read_rows(source: Source, text: str) -> _Rows:
    """The file's rows, split at the delimiter that it declares or else at the likeliest one."""
    declared = _SEPARATOR_LINE.match(text)
    rows = dict(_split_rows(text, declared[1] if declared else _guess_delimiter(source, text)))
    if declared and rows:
        del rows[min(rows)]
    return rows


def _split_rows(text: str, delimiter: str) -> Iterator[tuple[int, tuple[int, list[str]]]]:
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    first_line = 1
    for cells in reader:
        if any(cell.strip() for cell in cells):
            yield first_line, (reader.line_num, [words.squeeze(cell) for cell in cells])
        first_line = reader.line_num + 1


def _guess_delimiter(source: Source, text: str) -> str:
    """The delimiter that splits the most rows into the same number of cells. The extension breaks a tie."""

    def agreement(delimiter: str) -> tuple[int, int]:
        """How many rows have the commonest width, and that width."""
        rows = itertools.islice(_split_rows(text[:_SAMPLE_CHARACTERS], delimiter), _SAMPLE_ROWS)
        widths = Counter(len(cells) for _, (_, cells) in rows if len(cells) > 1)
        return max(((count, width) for width, count in widths.items()), default=(0, 0))

    candidates = "\t;,|" if source.name.lower().endswith(".tsv") else ",;\t|"
    return max(candidates, key=agreement)


def _row_block(start: int, end: int, header: tuple[str, ...], body: str) -> Block:
    block = Block(start, end, context=tables.header_context(header))
    # A long row is split like prose, and each piece then has only the header as its context.
    if words.size(body) <= WHOLE_BLOCK_WORDS:
        block.render = lambda _: PlainText(body)
    return block
