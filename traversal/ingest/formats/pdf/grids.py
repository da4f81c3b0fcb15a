"""A PDF's table as rows. The lines that are drawn say where cells end, and so which are merged."""

import itertools
from collections.abc import Callable, Iterator, Sequence

from liteparse.types import AnnotationRect, LayoutBlock, LayoutCell, ParsedPage

from traversal.ingest import tables
from traversal.ingest.blocks import Place
from traversal.ingest.formats.pdf.typography import Rule, is_inside, rules

_TOLERANCE = 2
"""In points."""

_Grid = list[list[LayoutCell]]


def rows(page: ParsedPage, table: LayoutBlock, read: Callable[[LayoutCell], str]) -> list[tables.Row]:
    """A table's rows, with the text of each merged cell in all its places. `read` gives a cell's plain text."""
    across, down = rules(page), rules(page, upright=True)
    grid: _Grid = []
    for cells in [*([table.header] if table.header else []), *(table.rows or [])]:
        grid += _split_at_rules(page, cells, across)
    found = [tables.Row([read(cell) for cell in cells], Place(page=page.page_num)) for cells in grid]
    if len({len(cells) for cells in grid}) != 1:
        return found
    parted = [[not c.bbox or _is_ruled(c.bbox.x, c.bbox.y, c.bbox.height, down) for c in cells] for cells in grid]
    for row, own in zip(found, parted, strict=True):
        # A missing line merges two cells only if other rows have it.
        divided = [is_parted or not any(other[column] for other in parted) for column, is_parted in enumerate(own)]
        if any(own[1:]):
            _merge([(row, column) for column in range(len(own))], divided)
    ruled = [[not c.bbox or _is_ruled(c.bbox.y, c.bbox.x, c.bbox.width, across) for c in cells] for cells in grid]
    for column in range(len(grid[0])):
        _merge([(row, column) for row in found], [row[column] or 2 * sum(row) < len(row) for row in ruled])
    return found


def _is_ruled(position: float, start: float, length: float, rules: Sequence[Rule]) -> bool:
    """Whether a rule runs along the middle of a cell's edge."""
    return any(abs(rule.at - position) < _TOLERANCE and rule.start < start + length / 2 < rule.end for rule in rules)


def _merge(places: list[tuple[tables.Row, int]], divided: list[bool]) -> None:
    """Joins the cells of a row or column that are not divided from the one before, wherever their text stands."""
    starts = [index for index, is_start in enumerate(divided) if is_start or not index]
    for start, end in itertools.pairwise([*starts, len(places)]):
        texts = {row.cells[column] for row, column in places[start:end]} - {""}
        # Cells with different texts are separate, with or without a line between them.
        if len(texts) != 1:
            continue
        [text] = texts
        first_row, first_column = places[start]
        first_row.cells[first_column] = text
        for row, column in places[start + 1 : end]:
            row.cells[column] = tables.copy_of(text)
            row.merged.add(column)


def _split_at_rules(page: ParsedPage, cells: list[LayoutCell], across: Sequence[Rule]) -> Iterator[list[LayoutCell]]:
    """Parts the rows that liteparse has fused, as it does around merged cells."""
    boxes = [cell.bbox for cell in cells if cell.bbox]
    if not boxes or len(boxes) < len(cells):
        yield cells
        return
    edges = [min(box.y for box in boxes)]
    for rule in across:
        if rule.at > edges[-1] + 2 * _TOLERANCE and any(_runs_through(rule, box) for box in boxes):
            edges.append(rule.at)
    if len(edges) == 1:
        yield cells
        return
    bottom = max(box.y + box.height for box in boxes)
    for upper, lower in itertools.pairwise([*edges, bottom]):
        yield [_cell(page, AnnotationRect(box.x, upper, box.width, lower - upper)) for box in boxes]


def _runs_through(rule: Rule, box: AnnotationRect) -> bool:
    is_inside = box.y + 2 * _TOLERANCE < rule.at < box.y + box.height - 2 * _TOLERANCE
    return is_inside and rule.start < box.x + _TOLERANCE and rule.end > box.x + box.width - _TOLERANCE


def _cell(page: ParsedPage, box: AnnotationRect) -> LayoutCell:
    return LayoutCell(" ".join(line.text for line in page.text_items if is_inside(line, box)), box)
