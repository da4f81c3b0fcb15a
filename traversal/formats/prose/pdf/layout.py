"""One page of a PDF as parts: its paragraphs, headings and tables, with lines drawn or without."""

import itertools
import re
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

from liteparse.types import AnnotationRect, FormField, LayoutBlock, LayoutCell, ParsedPage, WordBox

from traversal.formats import tables
from traversal.formats.blocks import Place
from traversal.formats.prose.pdf.typography import Correction, Rule, corrected, is_inside, rules
from traversal.text import words

_GUTTER = 0.6
"""The least gap between columns, as a share of the type's height. A space is about a quarter."""
_MAX_WORDS_BESIDE = 3
"""On each line of a paragraph beside a table, if it is to be one of its columns."""

_Line = list[WordBox]

_TOLERANCE = 2
"""In points."""
_Grid = list[list[LayoutCell]]

_MAX_HEADING_WORDS = 14
_LIGATURE = re.compile("[\ufb00-\ufb06]")
# The break in "exam- ple", or after a soft hyphen.
_HYPHENATION = re.compile(r"\u00ad\s*|(?<=[a-z])-\n(?=[a-z])")
# liteparse writes bold and italic type as Markdown, and escapes the marks that are text.
_EMPHASIS = re.compile(r"\\([*_`\\])|\*+")
_MATH = re.compile(r"(\$[^$]*[\\^_][^$]*\$)")
_AMOUNT = re.compile(r"\d[.,]\d{2,3}\b(?!\.)\W*$|[$€£¥%]")


def mended(page: ParsedPage) -> list[LayoutBlock]:
    """A page's blocks, with each such table laid out again and without the paragraphs that were a part of it."""
    blocks = list(page.blocks or [])
    for table in [block for block in blocks if block.kind == "table"]:
        if not table.bbox or _has_rules(page, table.bbox):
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


def _has_rules(page: ParsedPage, box: AnnotationRect) -> bool:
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


@dataclass
class Part:
    """A block of a page."""

    text: str
    page: int
    top: float = 0.5
    bottom: float = 0.5
    """Both as shares of the page's height."""
    level: int = 0
    """Above 0 if it is set like a heading."""
    mark: str = ""
    """Of an item of a list."""
    rows: list[tables.Row] = field(default_factory=list)
    is_prose: bool = False


def parts(page: ParsedPage, corrections: Sequence[Correction]) -> list[Part]:
    """The parts of a page that have text, in reading order."""
    passed_over = _passed_over(page)
    found = [_part(page, block, corrections) for block in (*mended(page), *passed_over)]
    found += [Part(text, page.page_num) for text in (*_form_values(page), *_comments(page))]
    return [part for part in found if part.text]


def _passed_over(page: ParsedPage) -> list[LayoutBlock]:
    """Text that is in none of liteparse's blocks, such as a number that it took for the page's."""
    boxes = [block.bbox for block in page.blocks or [] if block.kind not in ("rule", "figure")]
    if None in boxes:
        return []
    missed = [line for line in page.text_items if words.WORD.search(line.text)]
    missed = [line for line in missed if not any(is_inside(line, box) for box in boxes)]
    return [
        LayoutBlock("code", lines=[line.text], bbox=AnnotationRect(line.x, line.y, line.width, line.height))
        for line in missed
    ]


def _plain(text: str) -> str:
    text = _LIGATURE.sub(lambda ligature: unicodedata.normalize("NFKC", ligature[0]), _HYPHENATION.sub("", text))
    return words.squeeze(text)


def _read(text: str, box: AnnotationRect | None, corrections: Sequence[Correction]) -> str:
    """The plain text of a paragraph or a cell."""
    pieces = _MATH.split(text)
    pieces[::2] = [_EMPHASIS.sub(lambda mark: mark[1] or "", piece) for piece in pieces[::2]]
    return _plain(corrected("".join(pieces), box, corrections))


def _part(page: ParsedPage, block: LayoutBlock, corrections: Sequence[Correction]) -> Part:
    text = _read(block.text, block.bbox, corrections) if block.text else _plain("\n".join(block.lines or []))
    part = Part(text, page.page_num)
    if block.bbox and page.height:
        part.top, part.bottom = block.bbox.y / page.height, (block.bbox.y + block.bbox.height) / page.height
    if block.kind == "table":
        part.rows = rows(page, block, lambda cell: _read(cell.text, cell.bbox, corrections))
        part.text = " ".join(cell for row in part.rows for cell in row.own_cells)
    elif block.kind == "heading" and _is_heading(part.text):
        part.level = block.level or 1
    else:
        part.is_prose = block.kind != "code"
        if block.kind == "list_item":
            part.mark = block.marker if block.ordered and block.marker else "-"
    return part


def _is_heading(text: str) -> bool:
    """Whether large type is a heading, and not a statement or a figure, such as "Total: 480", that must stay text."""
    is_statement = ": " in text or text.endswith((".", ",", ";")) or _AMOUNT.search(text)
    return words.size(text) <= _MAX_HEADING_WORDS and not is_statement and any(map(str.isalpha, text))


def _form_values(page: ParsedPage) -> Iterator[str]:
    """The fields that were filled in, unless the page's own text shows them already."""
    shown = words.squeeze(page.text) if page.form_fields else ""
    for widget in page.form_fields or []:
        name = widget.alternate_name or _printed_label(page, widget) or widget.name or ""
        label = words.squeeze(name.replace("_", " ")).rstrip(":")
        value = words.squeeze(", ".join(widget.selected_options) or widget.value or "")
        if widget.type == "checkbox":
            yield f"{label}: {'yes' if widget.checked else 'no'}"
        elif widget.checked is False:
            continue
        elif value and (widget.checked or words.key(f"{label} {value}") not in words.key(shown)):
            yield f"{label}: {widget.export_value or value if widget.checked else value}"


def _printed_label(page: ParsedPage, widget: FormField) -> str:
    """The text nearest to a tick box on its line. Such boxes are often named "cb1"."""
    box = widget.rect
    if widget.type != "checkbox" or not box:
        return ""
    beside = [
        line for line in page.text_items if abs(line.y + line.height / 2 - box.y - box.height / 2) < box.height / 2
    ]
    distances = {
        line.text: max(line.x - box.x - box.width, box.x - line.x - line.width)
        for line in beside
        if words.WORD.search(line.text)
    }
    return min(distances, key=distances.__getitem__, default="")


def _comments(page: ParsedPage) -> Iterator[str]:
    for note in page.annotations or []:
        if note.contents and note.subtype.lower() not in ("link", "widget", "popup"):
            yield words.squeeze(f"Comment{f' by {note.title}' if note.title else ''}: {note.contents}")
