"""Reads of all that a view holds, for `find`, `outline`, `read` and sweeps.

They include what a compression has masked, since a count or a "no match" must be true of the documents.
"""

import json
from collections.abc import Iterable, Iterator
from datetime import date
from typing import NamedTuple

from traversal.documents import View, line_of
from traversal.store.database import IN, Database, many
from traversal.store.indexes.keywords import Keywords
from traversal.store.schema import LAST_UNMASKED
from traversal.store.scope import visible

_SAMPLE = 300
_BATCH = 2000


class DocumentSize(NamedTuple):
    """A document, with how much of it is in view."""

    id: int
    module: str
    name: str
    title: str
    path: str | None
    passages: int
    characters: int
    first_passage: int
    date: date | None
    """When it was written."""
    metadata: str


class DocumentName(NamedTuple):
    """What a document is called."""

    module: str
    name: str
    title: str
    path: str | None


class Totals(NamedTuple):
    """The size of a view."""

    documents: int
    passages: int
    characters: int
    """From a sample."""


class PassageSize(NamedTuple):
    """A passage, without its text."""

    id: int
    document: int
    heading: str
    characters: int
    line: int | None
    last_line: int | None


class PassageText(NamedTuple):
    """A passage's text, and where that stands."""

    id: int
    document: int
    position: int
    heading: str
    line: int | None
    last_line: int | None
    written: str | None
    text: str
    body: str
    """Empty if it is the same as the text."""

    def line_of(self, offset: int) -> int | None:
        """As `Passage.line_of`."""
        return line_of(self.text, offset, self.line, self.last_line)


class TableSource(NamedTuple):
    """A table in a data file."""

    document: int
    module: str
    family: int
    name: str
    path: str | None
    heading: str
    """Its sheet, or its name in a SQLite file."""
    first_passage: int
    is_live: bool
    """Its rows are not stored, but read from its SQLite file."""
    header: list[str]


class Contents:
    """Lists and scans documents and passages."""

    def __init__(self, database: Database, keywords: Keywords) -> None:
        self._db, self._keywords = database, keywords

    def documents(self, view: View) -> list[DocumentSize]:
        """The documents that have a passage in view, by module and name."""
        in_view, args = visible(view, masked_too=True)
        rows = self._db.rows(
            "SELECT d.id, m.name, d.name, d.title, f.path, count(*), sum(length(text)), min(p.id), min(written), "
            "metadata FROM passages p JOIN documents d ON d.id = p.document JOIN modules m ON m.id = p.module "
            f"LEFT JOIN files f ON f.id = d.file WHERE {in_view} GROUP BY d.id, m.id, f.id "
            "ORDER BY m.name, d.name, d.id",
            *args,
        )
        return [DocumentSize._make([*row, day and date.fromisoformat(day), fields]) for *row, day, fields in rows]

    def passages(self, view: View, documents: Iterable[int] | None = None) -> list[PassageSize]:
        """The passages in view, of some documents or of all, in reading order. Records stand as they were added."""
        in_view, args = visible(view, masked_too=True)
        if documents is not None:
            in_view, args = f"p.document {IN} AND {in_view}", [many(documents), *args]
        rows = self._db.rows(
            "SELECT p.id, p.document, heading, length(text), line, last_line "
            "FROM passages p JOIN documents d ON d.id = p.document "
            f"WHERE {in_view} ORDER BY p.module, "
            "CASE WHEN d.file IS NULL OR d.name LIKE '%#%' THEN '' ELSE d.name END, d.id, position",
            *args,
        )
        return [PassageSize(*row) for row in rows]

    def totals(self, view: View) -> Totals:
        """How much is in view."""
        in_view, args = visible(view, masked_too=True)
        sql = f"SELECT count(DISTINCT document), count(*) FROM passages p WHERE {in_view}"
        [(documents, passages)] = self._db.rows(sql, *args)
        sample = f"SELECT CAST(length(text) AS REAL) AS size FROM passages p WHERE p.id % ? = 0 AND {in_view}"
        mean = self._db.value(f"SELECT avg(size) FROM ({sample}) AS sampled", max(1, passages // _SAMPLE), *args)
        return Totals(documents, passages, int(passages * (mean or 0)))

    def sample(self, view: View, count: int) -> list[tuple[str, str]]:
        """The document's name and the body of passages that are spread evenly over the view."""
        in_view, args = visible(view, masked_too=True)
        modules = many(module.id for module in view.modules)
        ids = self._db.column(f"SELECT id FROM passages p WHERE module {IN} AND {in_view}", modules, *args)
        sql = f"SELECT d.name, body FROM passages p JOIN documents d ON d.id = p.document WHERE p.id {IN}"
        return [(name, body) for name, body in self._db.rows(sql, many(sorted(ids)[:: len(ids) // count + 1]))]

    def texts(self, view: View, terms: list[str]) -> Iterator[PassageText]:
        """The passages in view. With `terms`, only those that have them in a row."""
        in_view, args = visible(view, masked_too=True)
        ids = [] if terms else self._db.column(f"SELECT id FROM passages p WHERE {in_view} ORDER BY id", *args)
        for module in view.modules if terms else ():
            having, own_args = self._keywords.with_phrase(module, terms)
            ids += sorted(self._db.column(having, *own_args))
        # In batches, so that no connection is held while the caller works.
        select = (
            "SELECT p.id, p.document, position, heading, line, last_line, written, text, "
            "CASE WHEN body = text THEN '' ELSE body END FROM passages p"
        )
        for start in range(0, len(ids), _BATCH):
            batch = many(ids[start : start + _BATCH])
            rows = self._db.rows(f"{select} WHERE p.id {IN} AND {in_view} ORDER BY p.id", batch, *args)
            yield from map(PassageText._make, rows)

    def any_passage(self, view: View) -> int | None:
        """One of those in view."""
        in_view, args = visible(view, masked_too=True)
        id: int | None = self._db.value(f"SELECT id FROM passages p WHERE {in_view} ORDER BY id LIMIT 1", *args)
        return id

    def tables(self, view: View) -> list[TableSource]:
        """The tables of the data files in view. A sheet has one for each header that it holds."""
        in_view, args = visible(view, masked_too=True)
        rows = self._db.rows(
            "SELECT d.id, m.name, coalesce(m.parent, m.id), d.name, f.path, heading, min(p.id), kind, header "
            "FROM passages p JOIN documents d ON d.id = p.document JOIN modules m ON m.id = p.module "
            f"LEFT JOIN files f ON f.id = d.file WHERE header != '' AND p.module {IN} AND {in_view} "
            "GROUP BY d.id, m.id, f.id, heading, header ORDER BY m.name, d.name, d.id, min(position)",
            many(module.id for module in view.modules),
            *args,
        )
        return [TableSource._make([*row, kind == "table", json.loads(header)]) for *row, kind, header in rows]

    def cells(self, view: View, table: TableSource) -> list[tuple[int, str, str, str]]:
        """The id, text, body and cells of each passage in view that holds rows of a table."""
        in_view, args = visible(view, masked_too=True)
        sql = f"SELECT id, text, body, cells, header FROM passages p WHERE document = ? AND heading = ? AND {in_view}"
        rows = self._db.rows(f"{sql} AND cells != '' ORDER BY position", table.document, table.heading, *args)
        return [(id, text, body, cells) for id, text, body, cells, header in rows if json.loads(header) == table.header]

    def last_unmasked(self) -> int:
        """No later passage was stored before secrets were masked in everything."""
        return int(self._db.meta(LAST_UNMASKED) or 0)

    def is_in_a_name(self, view: View, text: str) -> bool:
        """Whether the name of some document in view, with its folders, holds a text."""
        in_view, args = visible(view, masked_too=True)
        has_passage = f"EXISTS (SELECT 1 FROM passages p WHERE p.document = d.id AND {in_view})"
        sql = f"SELECT 1 FROM documents d WHERE d.module {IN} AND instr(lower(d.name), ?) > 0 AND {has_passage} LIMIT 1"
        return bool(self._db.rows(sql, many(module.id for module in view.modules), text.lower(), *args))

    def names(self, documents: Iterable[int]) -> dict[int, DocumentName]:
        """Each document's module, name, title and path."""
        rows = self._db.rows(
            "SELECT d.id, m.name, d.name, title, f.path FROM documents d JOIN modules m ON m.id = d.module "
            f"LEFT JOIN files f ON f.id = d.file WHERE d.id {IN}",
            many(documents),
        )
        return {id: DocumentName(*names) for id, *names in rows}
