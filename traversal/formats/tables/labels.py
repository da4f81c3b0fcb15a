"""Finds the tables in a grid, and each one's header. A wrong label is worse than none."""

import itertools
import re
import statistics
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import zip_longest

from traversal.formats.tables import MAX_LABEL_CHARACTERS, LabelledRow, Row, copy_of, label_cells
from traversal.text import words

_SAMPLE_ROWS = 50
_MAX_HEADER_ROWS = 4
_MAX_ROWS_OF_FIELDS = 20
_MAX_GROUP_COLUMNS = 3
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


def labelled_rows(rows: Iterable[Row], *, is_data: bool = False) -> Iterator[LabelledRow]:
    """Reads the rows of a grid, which may hold titles and several tables. Header rows are not yielded.

    A file that `is_data` has a header by custom, where a document's table needs some sign of one.
    """
    found = [_without_empty_columns(table) for stack in _side_by_side(list(rows)) for table in _separate_tables(stack)]
    for table in found:
        start = _header_start(table)
        above, title = table[:start], ""
        is_empty_field = above and table[start].after_gap and above[-1].own_cells[-1].endswith(":")
        if above and len(found) > 1 and len(above[-1].own_cells) == 1 and not is_empty_field:
            title = copy_of(above[-1].own_cells[0])
        for row in above:
            text = _label_pairs(row) if _has_fields(row) else _unlabelled(row)
            yield LabelledRow(row, (), text, title if row is above[-1] else "")
        yield from (one._replace(block=title) for one in _labelled_table(table[start:], is_data))


def _without_empty_columns(table: list[Row]) -> list[Row]:
    """In a sheet, they only set things apart."""
    used = sorted({column for row in table for column, cell in enumerate(row.cells) if cell})
    return [row.only(used) if row.addresses and len(used) < len(row.cells) else row for row in table]


def _labelled_table(table: list[Row], is_data: bool) -> Iterator[LabelledRow]:
    sample = table[:_SAMPLE_ROWS]
    if _is_form(sample):
        yield from (LabelledRow(row, (), _label_pairs(row)) for row in table)
        return
    if 2 * sum(any(cell.endswith(":") for cell in row.own_cells[:-1]) for row in sample) >= len(sample):
        yield from (LabelledRow(row, (), "; ".join(row.own_cells).replace(":; ", ": ")) for row in table)
        return
    header_rows = sample[: _count_header_rows(sample, is_data)]
    header, section = _column_names(header_rows), ""
    body = [row for row in table if not any(row.cells == repeated.cells for repeated in header_rows)]
    value_columns = _value_columns([row for row in body[:_SAMPLE_ROWS] if row.cells[0]])
    if header:
        _carry_groups_down(body)
    for row in body:
        if not header or _is_field_below(row, value_columns):
            yield LabelledRow(row, (), _unlabelled(row))
        elif row.is_banner or (row.filled == 1 and row.cells[0] and 0 in row.marked and value_columns):
            section = f"{copy_of(row.own_cells[0])}; "
            yield LabelledRow(row, (), row.own_cells[0])
        else:
            yield LabelledRow(row, header, section + label_cells(header, row.cells))


def _is_field_below(row: Row, value_columns: dict[int, str]) -> bool:
    """Whether a row is only a name and its figure under columns of figures, as an invoice's "VAT" is."""
    columns = [column for column, cell in enumerate(row.cells) if cell]
    kinds = list(map(_kind, row.own_cells))
    return kinds == ["text", "number"] and 0 < columns[0] in value_columns


def _unlabelled(row: Row) -> str:
    """A row with no header. Unless it is one text, or a field and its value, a sheet's cells get their addresses."""
    own = row.own_cells
    if not row.addresses or len(own) < 2 or (len(own) == 2 and _kind(own[0]) == "text"):
        return label_cells((), _without_repeats(row))
    return label_cells(row.addresses, _without_repeats(row))


def _carry_groups_down(rows: list[Row]) -> None:
    """Fills in the name of a group that is written only in its first row, as a pivot table does."""
    rows = [row for row in rows if row.filled > 1 and not (row.is_banner or _is_sum(row))]
    for column in range(min(_MAX_GROUP_COLUMNS, min((len(row.cells) for row in rows), default=0) - 1)):
        if not _holds_groups(rows, column):
            return
        for above, row in itertools.pairwise(rows):
            is_apart = row.is_marked_header or (row.after_gap and row is rows[-1])
            if not (row.cells[column] or is_apart) and row.cells[:column] == above.cells[:column]:
                row.cells[column] = copy_of(above.cells[column])
                if row.values:
                    row.values[column] = above.values[column]


def _is_sum(row: Row) -> bool:
    return not {"total", "subtotal"}.isdisjoint(words.words(row.own_cells[0])) if row.own_cells else False


def _holds_groups(rows: list[Row], column: int) -> bool:
    """Whether a column's empty cells mean "as above". In most tables they mean that there is nothing to say."""
    starts = [index for index, row in enumerate(rows) if row.cells[column]]
    names = {tuple(rows[index].cells[: column + 1]) for index in starts}
    members = [row.cells[column + 1] for row in rows if row.cells[column + 1]]
    if (
        not 2 <= len(names) == len(starts) < len(rows)
        or starts[0]
        or not all(rows[at].cells[column + 1] for at in starts)
    ):
        return False
    members_recur = len(set(members)) <= len(members) * 2 / 3 and _kind(members[0]) != "number"
    has_no_lone_row = all(end - start > 1 for start, end in itertools.pairwise([*starts, len(rows)]))
    return members_recur or (has_no_lone_row and all(_kind(name[-1]) == "text" for name in names))


def _side_by_side(rows: list[Row]) -> Iterator[list[Row]]:
    """Cuts a sheet down the empty columns between its blocks. Each stack of blocks comes whole, from left to right."""
    while rows := [row for row in rows if row.filled]:
        left, right = list[Row](), list[Row]()
        starts = [index for index, row in enumerate(rows) if row.after_gap or not index]
        column = 0
        for band in (rows[start:end] for start, end in itertools.pairwise([*starts, len(rows)])):
            # The block on the right may go on after the one on the left has ended.
            if not column or any(any(row.cells[: column + 1]) for row in band):
                column = _dividing_column(band) if band[0].addresses else 0
            left += _emptied_from(column, band) if column else band
            right += _part(band, range(column, len(band[0].cells))) if column else []
        yield left
        rows = right


def _emptied_from(column: int, band: list[Row]) -> list[Row]:
    """The left part of a band, as wide as the sheet, like the rows above and below it."""
    part = _part(band, range(column))
    for row in part:
        for cells in row.cells, row.values, row.addresses:
            cells += [""] * (len(band[0].cells) - column)
    return part


def _part(band: list[Row], columns: range) -> list[Row]:
    """The rows that have text of their own in some columns, each knowing whether it follows a gap there."""
    part, after_gap = [], True
    for row in (row.only(columns) for row in band):
        if row.own_cells:
            row.after_gap = after_gap
            part.append(row)
        after_gap = not row.own_cells
    return part


def _dividing_column(band: list[Row]) -> int:
    """The first empty column with a block of its own to the right, and not the rest of a table. 0 if there is none."""
    rows = [row for row in band if not row.is_banner]
    used = sorted({column for row in rows for column, cell in enumerate(row.cells) if cell})
    for before, after in itertools.pairwise(used):
        if after == before + 1:
            continue
        left, right = (_part(rows, columns) for columns in (range(after), range(after, used[-1] + 1)))
        is_left, is_right = ([any(row.cells[side]) for row in rows] for side in (slice(after), slice(after, None)))
        has_values = any(_kind(cell) != "text" for row in right for cell in row.own_cells)
        has_own_names = after < used[-1] and 0 not in _value_columns(right[1:] or right)
        repeats_names = bool(left and right) and not set(left[0].own_cells).isdisjoint(right[0].own_cells)
        starts_lower = not any(is_right[: _first_full_row(left) + 1]) and has_values and len(right) > 1
        has_own_rows = any(own and not other for own, other in zip(is_right[2:], is_left[2:], strict=True))
        is_left_whole = before > used[0]
        if (
            is_left_whole
            and has_own_names
            and (repeats_names or not (is_left[0] == is_right[0] and is_left[-1] == is_right[-1]))
        ):
            return after - 1
        if is_left_whole and (starts_lower or has_own_rows) and right and _kind(right[0].own_cells[0]) == "text":
            return after - 1
    return 0


def _has_fields(row: Row) -> bool:
    """Whether a row above a table holds several names, each with its value."""
    return len(row.own_cells) in (4, 6) and all(_kind(name) == "text" for name in row.own_cells[::2])


def _pairs(row: Row) -> list[tuple[str, str]]:
    cells = row.own_cells if _has_fields(row) else row.cells
    return [pair for pair in zip(cells[::2], [*cells[1::2], ""], strict=False) if any(pair)]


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
        len(names) > 2 and all(map(_are_field_names, zip(*(dict(_pairs(row)) for row in rows[1:]), strict=False)))
    )


def _are_field_names(names: Sequence[str]) -> bool:
    known = [name.endswith((":", "#")) or not _FIELD_NAMES.isdisjoint(words.words(name)) for name in names]
    return 2 * sum(known) > len(known) - 1


def _without_repeats(row: Row) -> list[str]:
    """The cells of a row that has no column names, in which a cell merged sideways need stand only once."""
    neighbours = enumerate(zip(["", *row.cells], row.cells, strict=False))
    return ["" if column in row.merged and cell == left else cell for column, (left, cell) in neighbours]


def _kind(cell: str) -> str:
    for kind, pattern in (("year", _YEAR), ("date", _DATE), ("address", _ADDRESS), ("number", _NUMBER)):
        if len(cell) < MAX_LABEL_CHARACTERS and pattern.fullmatch(cell):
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
    """Splits a stack at each gap or title that is followed by a header of its own."""
    gaps = [index for index in range(1, len(rows)) if rows[index].after_gap or _is_title(rows[index : index + 4])]
    start = 0
    for gap, end in zip(gaps, [*gaps[1:], len(rows)], strict=False):
        above, below = rows[max(start, gap - _SAMPLE_ROWS) : gap], rows[gap:end]
        first, *rest = below[_first_full_row(below) :]
        has_values = any(_kind(cell) == "number" for row in above for cell in row.own_cells)
        if not rest or (sum(row.filled > 1 for row in above) < 2 and not has_values):
            continue
        has_only_text = all(_kind(cell) != "number" for cell in first.cells)
        is_other_width = _extent(below) != _extent(above)
        is_marked = first.is_marked_header and not rest[0].is_marked_header
        is_set_apart = is_marked or all(_are_field_names([name]) for name in first.own_cells)
        heads_values = _names_values(first, _value_columns(rest)) and not _lacks_values(first, [*above[1:], *rest])
        repeats_under_title = first is not below[0] and any(row.own_cells == first.own_cells for row in above)
        if has_only_text and (is_other_width or is_set_apart or heads_values or repeats_under_title):
            yield rows[start:gap]
            start = gap
    if rows:
        yield rows[start:]


def _extent(rows: list[Row]) -> tuple[int, int]:
    """The first and the last column that some rows use."""
    used = {column for row in rows[:_SAMPLE_ROWS] for column, cell in enumerate(row.cells) if cell}
    return min(used), max(used)


def _is_title(rows: list[Row]) -> bool:
    """Whether the first of some rows is one text, with a header of values right under it."""
    return len(rows) > 2 and len(rows[0].own_cells) == 1 and _heads_values(rows[1], rows[2:]) > 0


def _heads_values(row: Row, below: list[Row]) -> int:
    """For a row of different names, how many columns of values start right under it."""
    own = row.own_cells
    if len(own) < 2 or len(set(own)) < len(own) or any(_kind(cell) != "text" for cell in own):
        return 0
    value_columns = _value_columns(below)
    if _names_values(below[0], value_columns) or _lacks_values(row, below):
        return 0
    return sum(bool(cell) and column in value_columns for column, cell in enumerate(row.cells))


def _header_start(table: list[Row]) -> int:
    """The index of a table's first row, below any titles and the fields of a form."""
    start = _first_full_row(table)
    for index in range(start + 1, min(len(table) - 1, _MAX_ROWS_OF_FIELDS)):
        above, row, below = table[index - 1], table[index], table[index + 1 : index + _SAMPLE_ROWS]
        is_set_apart = row.is_marked_header and not (above.is_marked_header or below[0].is_marked_header)
        are_fields = all(_has_fields(one) or len(one.own_cells) <= 2 for one in table[start:index])
        is_under_header = table[start].is_marked_header or _heads_values(table[start], table[start + 1 : index + 3])
        is_header = _heads_values(row, below) > 1 or (is_set_apart and len(row.own_cells) > 2)
        if is_header and are_fields and not (is_under_header or _continues_header(above, row, below)):
            start = index
            break
    return start - 1 if start and _is_top_header(table[start - 1], table[start]) else start


def _is_top_header(above: Row, row: Row) -> bool:
    """Whether each of a row's names is written once over several columns, whose own names repeat."""
    tops = [column for column, cell in enumerate(above.cells) if cell and column not in above.merged]
    repeated = {name for name, count in Counter(row.own_cells).items() if count > 1 and _kind(name) == "text"}
    over_repeated = [column for column in tops if repeated.intersection(row.cells[column : column + 1])]
    return len(over_repeated) > 1 and not row.after_gap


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


def _count_header_rows(rows: list[Row], is_data: bool) -> int:
    """How many of a table's first rows name its columns."""
    if len(rows) < 2 or not (_is_top_header(*rows[:2]) or _is_header(rows[0], rows[1:], is_data)):
        return 0
    most = min(_MAX_HEADER_ROWS, len(rows) - 1)
    for count in range(1, most):
        if not _continues_header(rows[count - 1], rows[count], rows[count + 1 :]):
            return count
    return most


def _is_header(first: Row, below: list[Row], is_data: bool) -> bool:
    if max(map(len, first.cells)) > MAX_LABEL_CHARACTERS:
        return False
    if first.is_marked_header and not all(row.is_marked_header for row in below):
        return True
    has_two_columns = max(row.filled for row in (first, *below)) == 2
    if has_two_columns and _is_list_of_fields([first, *below]):
        return False
    if first.filled > 1 and not first.cells[0] and all(row.cells[0] for row in below):
        # An empty corner, over the names of the rows.
        return True
    value_columns = _value_columns(below)
    if any(cell and column in value_columns for column, cell in enumerate(first.cells)):
        return _names_values(first, value_columns)
    # Two columns of words read as well as a field and its value in each row, and that cannot be wrong.
    kinds = set(map(_kind, first.own_cells))
    return "text" in kinds and "number" not in kinds and (is_data or not has_two_columns)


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
    is_marked = row.is_marked_header and above.is_marked_header and not all(one.is_marked_header for one in below)
    is_marked &= row.filled > 1 and "number" not in map(_kind, row.own_cells)
    if is_marked or _is_top_header(above, row):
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
        names.append(" ".join(dict.fromkeys(filter(None, parts))).removesuffix(":"))
    return tuple(names)
