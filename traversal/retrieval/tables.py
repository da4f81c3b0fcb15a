"""What a view holds, as tables for `query`: its documents, their lines, and the rows of its sheets and SQLite files."""

import contextlib
import itertools
import json
import posixpath
import re
import threading
from array import array
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from traversal.documents import View
from traversal.errors import UsageError
from traversal.formats.tables.columns import Cell, typed
from traversal.models.limits import typical
from traversal.retrieval.places import distinct_names
from traversal.store import Store, sandbox
from traversal.store.records.contents import TableSource
from traversal.store.sandbox import FileTable, quoted
from traversal.text import lines, secrets, words
from traversal.text.words import counted

_OWN_COLUMNS = {
    "documents": ("document", "module", "title", "date", "tokens", "metadata"),
    "lines": ("document", "date", "heading", "line", "text", "passage"),
}
_TABLES_NAMED = 20
_SCHEMA_LINE_CHARACTERS = 400


class Origin(NamedTuple):
    """Where a row of a table stands in its passage."""

    passage: int
    start: int = 0
    end: int = 0


class MadeTable(NamedTuple):
    """Rows that no file holds, such as a sweep's."""

    header: list[str]
    rows: list[list[Cell]]
    origins: list[Origin]
    remark: str = ""
    """What someone who counts with it must know."""


@dataclass(frozen=True)
class Queried:
    """What a statement returned, and the lines behind that."""

    columns: list[str]
    rows: list[tuple[Any, ...]]
    has_more: bool
    warnings: list[str]
    behind: int
    """How many lines or rows met the statement's conditions."""
    origins: list[Origin]
    """The first of them."""
    passages: set[int]
    """Those of all of them."""
    anchor: int | None
    """A passage to cite it by. None if the statement read no table."""


class Tables:
    """The tables of one view. Each is filled when a statement first names it."""

    def __init__(self, store: Store, view: View) -> None:
        self._view, self._lock = view, threading.Lock()
        self._sandbox, self._filled = sandbox.Sandbox(), set[str]()
        self._origins = array("q")
        """Three numbers for each row of any table, as in `Origin`."""
        self._remarks: dict[tuple[str, str], str] = {}
        self.sources = _named(store.contents.tables(view))
        """The tables of sheets and SQLite files, by the names that statements give them."""

    @classmethod
    def of(cls, store: Store, view: View) -> "Tables":
        """The process keeps the latest view's. Any change to a module makes another view, with another revision."""
        kept = store.memo.get(cls)
        if not (isinstance(kept, cls) and kept._view == view):
            kept = store.memo[cls] = cls(store, view)
        return kept

    def described(self, text: str, most: int) -> list[str]:
        """The tables of data files with their columns. Of many, it has those that are most like a text."""
        asked, shown = words.term_set(text), []
        likeness = {
            name: len(asked & words.term_set(" ".join([name, *one.header]))) for name, one in self.sources.items()
        }
        names = sorted(likeness, key=lambda name: -likeness[name])[:most]
        for name in names:
            line = f"{_as_typed(name)}({', '.join(map(_as_typed, _column_names(self.sources[name].header)))})"
            shown.append(words.shorten(line, _SCHEMA_LINE_CHARACTERS))
        if others := len(self.sources) - len(names):
            shown.append(f"and {counted(others, 'more table')}, each named after its file")
        return shown

    def select(
        self,
        store: Store,
        sql: str,
        made: Mapping[str, MadeTable],
        most_rows: int,
        most_origins: int,
        seconds: float,
        file: str | None = None,
    ) -> Queried:
        """Runs one SELECT, which can also read the tables that were `made` for it.

        The tables of a `file` go by their own names, even if others have those too.
        """
        if not isinstance(sql, str) or len(sql) > sandbox.LONGEST_STATEMENT:
            raise UsageError(f"The statement is no text of up to {sandbox.LONGEST_STATEMENT:,} characters; give one.")
        sources = self.sources | {one.heading: one for one in self.sources.values() if one.path == file and one.is_live}
        folded = sql.casefold().replace('""', '"')
        named = [
            name
            for name in [*_OWN_COLUMNS, *sources, *made]
            if re.search(rf"(?<!\w){re.escape(name.casefold())}(?!\w)", folded)
        ]
        files = {name: _file_table(store, sources[name]) for name in named if name in sources and sources[name].is_live}
        passing = {name: made[name] for name in named if name in made and name not in sources}
        with self._lock, contextlib.ExitStack() as undo:
            try:
                for name, table in passing.items():
                    self._add(name, *self._typed(name, table.header, table.rows, table.origins))
                    undo.callback(self._sandbox.drop, name)
                for name in set(named) - files.keys() - passing.keys() - self._filled:
                    self._fill(store, name)
                selected = self._sandbox.select(sql, files, most_rows, min(seconds, sandbox.MOST_SECONDS))
            except sandbox.BadQuery as cause:
                own = [f"{name}({', '.join(columns)})" for name, columns in _OWN_COLUMNS.items()]
                own += [f"{name}({', '.join(map(_as_typed, _column_names(made[name].header)))})" for name in made]
                schema = "; ".join([*own, *self.described(sql, _TABLES_NAMED)])
                raise UsageError(f"The statement failed: {cause}. The tables are {schema}.") from None
        found = self._traced(store, selected, {name: sources[name] for name in files}, most_origins)
        found.warnings.extend(table.remark for table in passing.values() if table.remark)
        return found

    def _traced(self, store: Store, selected: sandbox.Selected, files: dict[str, TableSource], most: int) -> Queried:
        read = {name for name, _ in selected.read}
        of_files = [Origin(source.first_passage) for name, source in files.items() if name in read]
        numbers = sorted(selected.behind)
        origins = [*of_files, *(Origin(*self._origins[3 * number : 3 * number + 3]) for number in numbers[:most])]
        anchors = [origin.passage for origin in origins[:1]]
        anchors += [self.sources[name].first_passage for name in read & self.sources.keys()]
        if read and not anchors:
            anchors += filter(None, [store.contents.any_passage(self._view)])
        remarks = [self._remarks[column] for column in sorted(selected.read & self._remarks.keys())]
        return Queried(
            selected.columns,
            selected.rows,
            selected.has_more,
            warnings=[*remarks, *self._parts_left(read)],
            behind=len(numbers),
            origins=origins,
            passages={*anchors, *(one.passage for one in of_files), *(self._origins[3 * number] for number in numbers)},
            anchor=next(iter(anchors), None),
        )

    def _parts_left(self, read: set[str]) -> Iterator[str]:
        """Names the other tables of each sheet that was read, since a gap in one table can look like a second."""
        sheets = {(one.document, one.heading): one.name for name, one in self.sources.items() if name in read}
        for sheet, file in sheets.items():
            own = [name for name, one in self.sources.items() if (one.document, one.heading) == sheet]
            if others := [name for name in own if name not in read]:
                yield f"{file} has more rows under other headers, in {', '.join(others[:_TABLES_NAMED])}."

    def _fill(self, store: Store, name: str) -> None:
        if name in _OWN_COLUMNS:
            columns = {column: "INTEGER" if column in ("tokens", "line") else "TEXT" for column in _OWN_COLUMNS[name]}
            rows = (_documents if name == "documents" else _lines)(store, self._view)
        else:
            columns, rows = self._sheet(store, name)
        self._add(name, columns, rows)
        self._filled.add(name)

    def _add(self, name: str, columns: dict[str, str], rows: Iterable[tuple[Origin, Sequence[Any]]]) -> None:
        self._sandbox.add(name, columns, self._numbered(rows))

    def _numbered(self, rows: Iterable[tuple[Origin, Sequence[Any]]]) -> Iterator[tuple[Any, ...]]:
        for origin, row in rows:
            self._origins.extend(origin)
            yield len(self._origins) // 3 - 1, *row

    def _sheet(self, store: Store, name: str) -> tuple[dict[str, str], Iterator[tuple[Origin, Sequence[Any]]]]:
        source, origins, rows = self.sources[name], [], []
        for id, text, body, cells in store.contents.cells(self._view, source):
            own, spans = json.loads(cells), lines.lines(text, body)
            rows += own
            spans = spans[-len(own) :] if len(spans) >= len(own) > 1 else [words.Span(0, len(text))] * len(own)
            origins += [Origin(id, *span) for span in spans]
        return self._typed(name, source.header, rows, origins)

    def _typed(
        self, name: str, header: Sequence[str], rows: Sequence[Sequence[Cell]], origins: list[Origin]
    ) -> tuple[dict[str, str], Iterator[tuple[Origin, Sequence[Any]]]]:
        columns = typed([[""] * len(header), *rows])
        names = _column_names([*header, *[""] * (len(columns) - len(header))])
        types = {}
        for column_name, column in zip(names, columns, strict=True):
            types[column_name] = "NUMERIC" if column.is_numeric else "TEXT"
            self._remarks.pop((name, column_name), None)
            if column.remark:
                self._remarks[name, column_name] = f"The column {column_name} of {name} {column.remark}."
        return types, zip(origins, zip(*(column.values[1:] for column in columns), strict=True), strict=True)


def _documents(store: Store, view: View) -> Iterator[tuple[Origin, Sequence[Any]]]:
    documents, unmasked = store.contents.documents(view), store.contents.last_unmasked()
    for one, name in zip(documents, distinct_names(documents), strict=True):
        metadata = secrets.mask(one.metadata) if one.first_passage <= unmasked else one.metadata
        day = one.date and str(one.date)
        yield Origin(one.first_passage), (name, one.module, one.title, day, typical(one.characters), metadata)


def _lines(store: Store, view: View) -> Iterator[tuple[Origin, Sequence[Any]]]:
    """A statement could take a secret apart, so what an earlier release stored with no file is masked here."""
    documents, unmasked = store.contents.documents(view), store.contents.last_unmasked()
    names = dict(zip((one.id for one in documents), distinct_names(documents), strict=True))
    fileless = {one.id for one in documents if not one.path}
    for one in store.contents.texts(view, []):
        text = secrets.mask(one.text) if one.id <= unmasked and one.document in fileless else one.text
        for line in lines.lines(text, one.body or text) if one.document in names else ():
            origin = Origin(one.id, *line) if text == one.text else Origin(one.id)
            written = words.squeeze(line.of(text)) if "\n" in line.of(text) else line.of(text)
            yield (
                origin,
                (names[one.document], one.written, one.heading, one.line_of(line.start), written, f"p{one.id}"),
            )


def _file_table(store: Store, source: TableSource) -> FileTable:
    return FileTable(Path(source.path or ""), source.heading, store.sources.keeps_secrets(source.family))


def _named(sources: list[TableSource]) -> dict[str, TableSource]:
    """Each table gets the shortest name that no other could have: after its file, then its folder, then its module."""
    with_header = {(one.document, one.heading) for one in sources if one.header}
    # Beside a table with a header, the rows that have none are titles and notes.
    sources = [one for one in sources if one.header or (one.document, one.heading) not in with_header]
    sheets = Counter(document for document, _ in {(one.document, one.heading) for one in sources})
    choices = []
    for one in sources:
        path = posixpath.splitext(one.name)[0]
        sheet = f"_{one.heading.replace(' > ', '_')}" if sheets[one.document] > 1 or one.is_live else ""
        own = [one.heading] if one.is_live else []
        choices.append([*own, *(f"{name}{sheet}" for name in (posixpath.basename(path), path, f"{one.module}/{path}"))])
    rivals: dict[str, set[object]] = {name: {name} for name in _OWN_COLUMNS}
    for one, names in zip(sources, choices, strict=True):
        for name in names:
            rivals.setdefault(name.casefold(), set()).add(one.document)
    best = [next((name for name in names if len(rivals[name.casefold()]) == 1), names[-1]) for names in choices]
    return dict(zip(_numbered_apart(best), sources, strict=True))


def _column_names(header: Sequence[str]) -> list[str]:
    """A column with no name is called after its place, as `column3`."""
    return _numbered_apart(name or f"column{number}" for number, name in enumerate(header, 1))


def _numbered_apart(names: Iterable[str]) -> list[str]:
    """The second of one name becomes `name_2`. Case does not tell names apart in SQL."""
    taken: dict[str, str] = {}
    for name in names:
        numbered = itertools.chain([name], (f"{name}_{number}" for number in itertools.count(2)))
        free = next(one for one in numbered if one.casefold() not in taken)
        taken[free.casefold()] = free
    return list(taken.values())


def _as_typed(name: str) -> str:
    return name if name.isidentifier() else quoted(name)
