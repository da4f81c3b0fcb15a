"""The secrets in the columns of a table."""

import re
from collections.abc import Iterator

from traversal.text.secrets.values import NAME, Span, is_named_as_secret, is_value_of

_INSERT = re.compile(r"insert\s+into\s+\S+ ?\(([^()]+)\)\s*VALUES((?:'[^']*'|[^';])+)", re.I)
_SQL_PART = re.compile(r"'((?:[^']|'')*)'|[(),]")
_HEADER = re.compile(r"^[\w \t|,;/-]{8,200}$", re.M)
_NEXT_LINE = re.compile(r"\n(.*)")
_CELLS_OF_A_LINE = [re.compile(cell) for cell in (r"[^|]*[^|\s][^|]*", r"\S+(?: \S+)*", r"(?:[^,;]|[,;] )+")]
"""Between bars, between tabs or wider gaps, and between commas."""
_WORDS_OF_A_NAME = 3
_ACCOUNT = re.compile(r"\b(?:user|login|account|host)", re.I)
_CELL = re.compile(rf"{NAME}(?: \([^()]{{1,30}}\))?: (?P<value>.+?)(?=; [^;:]{{1,200}}: |$)", re.I | re.M)


def in_cells(row: str) -> set[str]:
    """The secrets in a table's row that is written as "User: ada; Password: open sesame"."""
    cells = [(cell[0].partition(": ")[0], cell["value"]) for cell in _CELL.finditer(row)]
    return {value for name, value in cells if is_value_of(name, value, bool(_ACCOUNT.search(row)))}


def in_sql(text: str) -> Iterator[Span]:
    """The secrets among the values of INSERT statements."""
    for insert in _INSERT.finditer(text):
        names = [name.strip(' \n`"') for name in insert[1].split(",")]
        depth = column = 0
        for part in _SQL_PART.finditer(text, *insert.span(2)):
            depth += {"(": 1, ")": -1}.get(part[0], 0)
            column = column + (part[0] == "," and depth == 1) if depth else 0
            if part[1] and column < len(names) and is_value_of(names[column], part[1]):
                yield Span(*part.span(1))


def in_typed_tables(text: str) -> Iterator[Span]:
    """The secrets in tables that are typed as lines of text, under a header that names them."""
    read_up_to = 0
    for header in _HEADER.finditer(text):
        for cell in _CELLS_OF_A_LINE if header.start() >= read_up_to else ():
            names = [name[0].strip() for name in cell.finditer(header[0])]
            is_header = len(names) > 1 and all(len(name.split()) <= _WORDS_OF_A_NAME for name in names)
            if not (is_header and any(map(is_named_as_secret, names))):
                continue
            for row in _rows(text, header.end(), cell, len(names)):
                read_up_to = row[-1].end()
                for name, written in zip(names, row, strict=True):
                    value = written[0].strip(' `"')
                    if is_value_of(name, value, bool(_ACCOUNT.search(header[0]))):
                        start = text.index(value, written.start())
                        yield Span(start, start + len(value))


def _rows(text: str, start: int, cell: re.Pattern[str], columns: int) -> Iterator[list[re.Match[str]]]:
    """The cells of each line from an offset on, for as long as the lines have so many or are only rules."""
    for line in _NEXT_LINE.finditer(text, start):
        cells = list(cell.finditer(text, *line.span(1)))
        if len(cells) == columns:
            yield cells
        elif not line[1] or any(map(str.isalnum, line[1])):
            return
