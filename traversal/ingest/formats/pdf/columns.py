"""Tables of figures with no lines drawn, such as a bank statement, laid out again from where their words stand.

liteparse finds such tables, but may fuse close rows, shift cells, or leave a column or the last rows out.
"""

import itertools
from collections.abc import Iterator, Sequence

from liteparse.types import AnnotationRect, LayoutBlock, LayoutCell, ParsedPage, WordBox

from traversal.ingest.formats.pdf.typography import is_inside, rules

_GUTTER = 0.6
"""The least gap between columns, as a share of the type's height. A space is about a quarter."""
_MAX_WORDS_BESIDE = 3
"""On each line of a paragraph beside a table, if it is to be one of its columns."""

_Line = list[WordBox]


def mended(page: ParsedPage) -> list[LayoutBlock]:
    """A page's blocks, with each such table laid out again and without the paragraphs that were a part of it."""
    blocks = list(page.blocks or [])
    for table in [block for block in blocks if block.kind == "table"]:
        if not table.bbox or _is_ruled(page, table.bbox):
            continue
        lines, taken = _lines(page, [table]), []
        if 2 * sum(any(_is_figure(word.text) for word in line) for line in lines) < len(lines):
            continue
        for other in blocks:
            if other.kind == "paragraph" and _belongs(page, other, lines):
                taken.append(other)
                lines = _lines(page, [table, *taken])
        columns = _columns(lines)
        if len(columns) >= max(2, *map(len, table.rows or [[]])):
            table.header, table.rows = None, list(_rows(lines, columns))
            blocks = [block for block in blocks if not any(block is other for other in taken)]
    return blocks


def _is_ruled(page: ParsedPage, box: AnnotationRect) -> bool:
    between_columns = [rule for rule in rules(page, upright=True) if box.x + 2 < rule.at < box.x + box.width - 2]
    return any(rule.start < box.y + box.height and rule.end > box.y for rule in between_columns)


def _is_figure(text: str) -> bool:
    return any(map(str.isdigit, text)) and not any(map(str.isalpha, text))


def _lines(page: ParsedPage, blocks: Sequence[LayoutBlock]) -> list[_Line]:
    """The words in some blocks, line by line."""
    items = [item for item in page.text_items if any(is_inside(item, block.bbox) for block in blocks)]
    lines: list[_Line] = []
    line_middle = float("-inf")
    for item in sorted(items, key=lambda item: item.y + item.height / 2):
        if item.y > line_middle:
            lines.append([])
            line_middle = item.y + item.height / 2
        lines[-1] += item.words
    return [sorted(line, key=lambda word: word.x) for line in lines if line]


def _columns(lines: Sequence[_Line]) -> list[tuple[float, float]]:
    """The left and right edges of the stretches between the gaps that run through all the lines."""
    columns: list[tuple[float, float]] = []
    for word in sorted(itertools.chain(*lines), key=lambda word: word.x):
        if columns and word.x - columns[-1][1] < _GUTTER * word.height:
            columns[-1] = columns[-1][0], max(columns[-1][1], word.x + word.width)
        else:
            columns.append((word.x, word.x + word.width))
    return columns


def _belongs(page: ParsedPage, paragraph: LayoutBlock, table: list[_Line]) -> bool:
    """Whether a paragraph is a column beside a table, or rows just under it that keep to its columns."""
    own = _lines(page, [paragraph])
    if not own or len(table) < 2:
        return False
    tops = [line[0].y for line in table]
    height = table[0][0].height
    if all(any(abs(line[0].y - top) < height / 2 for top in tops) for line in own):
        return 2 * len(own) >= len(table) and all(len(line) <= _MAX_WORDS_BESIDE for line in own)
    pitch = (tops[-1] - tops[0]) / (len(tops) - 1)
    is_next = 0 < own[0][0].y - tops[-1] < 1.5 * pitch
    return is_next and len(_columns(own)) > 1 and len(_columns([*table, *own])) == len(_columns(table))


def _rows(lines: Sequence[_Line], columns: list[tuple[float, float]]) -> Iterator[list[LayoutCell]]:
    """A row for each line, unless the line only carries on the words of the one above."""
    rows: list[list[_Line]] = []
    for line in lines:
        cells = [[word for word in line if left <= word.x <= right] for left, right in columns]
        has_figure = any(cell and all(_is_figure(word.text) for word in cell) for cell in cells)
        is_wrapped = not cells[0] or line[0].text[:1].islower()
        if rows and is_wrapped and not has_figure:
            rows[-1] = [above + cell for above, cell in zip(rows[-1], cells, strict=True)]
        else:
            rows.append(cells)
    for row in rows:
        top = min(word.y for cell in row for word in cell)
        bottom = max(word.y + word.height for cell in row for word in cell)
        boxes = [AnnotationRect(left, top, right - left, bottom - top) for left, right in columns]
        yield [LayoutCell(" ".join(word.text for word in cell), box) for cell, box in zip(row, boxes, strict=True)]
