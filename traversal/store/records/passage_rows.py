"""The rows of one document's passages, for `writer.py`. An edit touches only the passages that it changes."""

import hashlib
import itertools
from collections.abc import Iterable, Mapping
from dataclasses import replace
from datetime import date
from typing import Any, NamedTuple

from traversal.documents import Chunk, Document, searchable
from traversal.store.database import IN, Database, many
from traversal.store.indexes import keywords
from traversal.store.records import facts
from traversal.store.records.catalog import FRAME_COLUMNS
from traversal.text import words

_FRAME_FIELDS = FRAME_COLUMNS.split(", ")
_CHUNK_FIELDS = ["line", "last_line", "page", "location", "heading", "context", "header", "cells", *_FRAME_FIELDS]
_PLACE_COLUMNS = ", ".join(["position", "twin", *_CHUNK_FIELDS])
"""Where a passage stands in its document and in time. An edit updates these in a passage that it keeps."""
_PLACE_PLACEHOLDERS = ", ".join("?" for _ in _PLACE_COLUMNS.split())

_SHORT_TEXT_WORDS = 12
_CONTENT_HASH_BYTES = 7
"""The most that always fit in a signed integer."""

_Rows = list[tuple[Any, ...]]


def text_hash(text: str) -> bytes:
    """Returns the `digest` column for a searchable text, by which its stored vector is found again."""
    return hashlib.sha256(text.encode()).digest()[:16]


def searchable_chunk(document: Document, chunk: Chunk) -> str:
    """Returns the text of a chunk that is embedded: its body, after its title and headings."""
    return searchable(document.title, chunk.heading, chunk.context, chunk.body)


def _content_hash(document: Document, chunk: Chunk) -> int:
    """Returns the `twin` column for a chunk: a number that is equal for copies of one text.

    A short text means little without its title and headings, and an episode without its day and speaker,
    so those are hashed with it.
    """
    text = chunk.body if words.size(chunk.body) >= _SHORT_TEXT_WORDS else searchable_chunk(document, chunk)
    if chunk.moment is not None:
        text += f" {chunk.written} {chunk.speaker}"
    return int.from_bytes(text_hash(text)[:_CONTENT_HASH_BYTES])


def _values(chunk: Chunk, names: Iterable[str]) -> list[object]:
    values = [getattr(chunk, name) for name in names]
    return [str(value) if isinstance(value, date) else value for value in values]


class _Stored(NamedTuple):
    id: int
    place: tuple[object, ...]


class PassageRows:
    """Makes a stored document's passages match its chunks. Use it inside a transaction."""

    def __init__(self, db: Database, module: int, family: int, id: int, document: Document) -> None:
        self._db, self._module, self._family, self._id, self._document = db, module, family, id, document

    def ids(self) -> list[int]:
        """Those that are stored now."""
        return self._db.column("SELECT id FROM passages WHERE document = ?", self._id)

    def say_the_same(self) -> bool:
        """Whether they have the text and frames of the chunks, as when a file is only read again."""
        sql = f"SELECT digest, text, {FRAME_COLUMNS} FROM passages WHERE document = ? ORDER BY position"
        stored, chunks = self._db.rows(sql, self._id), self._document.chunks
        return len(stored) == len(chunks) and all(
            tuple(row) == (*self._key(chunk), *_values(chunk, _FRAME_FIELDS))
            for row, chunk in zip(stored, chunks, strict=True)
        )

    def _key(self, chunk: Chunk) -> tuple[bytes, str]:
        return text_hash(searchable_chunk(self._document, chunk)), chunk.text

    def _place(self, position: int) -> tuple[object, ...]:
        chunk = self._document.chunks[position]
        twin = _content_hash(self._document, chunk)
        # An episode with no time takes that of the latest one, and so follows it.
        if chunk.moment == "":
            sql = "SELECT max(moment) FROM passages WHERE module = ? AND moment IS NOT NULL"
            chunk = replace(chunk, moment=self._db.value(sql, self._module) or "")
        return position, twin, *_values(chunk, _CHUNK_FIELDS)

    def update(self, vectors: Mapping[str, bytes]) -> list[int]:
        """Stores the chunks, and returns the passages that none of them matches, which the caller drops.

        A passage that an edit left alone keeps its id, and so its place in saved runs.
        """
        unmatched: dict[tuple[bytes, str], list[_Stored]] = {}
        sql = f"SELECT digest, text, id, {_PLACE_COLUMNS} FROM passages WHERE document = ?"
        for digest, text, id, *place in self._db.rows(f"{sql} ORDER BY position DESC, id DESC", self._id):
            unmatched.setdefault((digest, text), []).append(_Stored(id, tuple(place)))
        kept: dict[int, Chunk] = {}
        new = []
        for position, chunk in enumerate(self._document.chunks):
            if not (same := unmatched.get(self._key(chunk))):
                new.append(position)
                continue
            stored = same.pop()
            kept[stored.id] = chunk
            if stored.place != (wanted := self._place(position)):
                sql = f"UPDATE passages SET ({_PLACE_COLUMNS}) = ({_PLACE_PLACEHOLDERS}) WHERE id = ?"
                self._db.execute(sql, (*wanted, stored.id))
                if chunk.moment is not None:
                    facts.mark_revised(self._db, self._module)
        if kept:
            self._update_anchors_and_links(kept)
        self.insert(new, vectors)
        return [stored.id for stored in itertools.chain.from_iterable(unmatched.values())]

    def insert(self, positions: Iterable[int], vectors: Mapping[str, bytes]) -> None:
        """Stores the chunks at these positions as new passages. `vectors` are by searchable text."""
        document, db = self._document, self._db
        added: dict[int, Chunk] = {}
        for position in positions:
            chunk = document.chunks[position]
            id = db.value(
                f"INSERT INTO passages ({_PLACE_COLUMNS}, module, document, digest, text, body) "
                f"VALUES ({_PLACE_PLACEHOLDERS}, ?, ?, ?, ?, ?) RETURNING id",
                *(*self._place(position), self._module, self._id, *self._key(chunk), chunk.body),
            )
            added[id] = chunk
        db.insert("vectors", [(id, vectors[searchable_chunk(document, chunk)]) for id, chunk in added.items()])
        texts = {
            id: searchable(document.title, c.heading, c.context, c.body, document.byline) for id, c in added.items()
        }
        keywords.insert(db, self._module, texts)
        for table, rows in self._anchors_and_links(added).items():
            db.insert(table, rows)

    def index_again(self) -> None:
        """Renews the keywords of the stored passages, after the document's byline has changed."""
        title, byline = self._document.title, self._document.byline
        rows = self._db.rows("SELECT id, heading, context, body FROM passages WHERE document = ?", self._id)
        texts = {id: searchable(title, heading, context, body, byline) for id, heading, context, body in rows}
        keywords.delete(self._db, self._module, texts)
        keywords.insert(self._db, self._module, texts)

    def _anchors_and_links(self, chunks: Mapping[int, Chunk]) -> dict[str, _Rows]:
        anchors: _Rows = []
        links: _Rows = []
        for id, chunk in chunks.items():
            anchors += [(id, words.bounded(anchor)) for anchor in dict.fromkeys(chunk.anchors)]
            for link in chunk.links:
                target = words.fold(link.target)
                tail = words.bounded(target.rpartition("/")[2])
                links.append((id, self._family, target, tail, words.bounded(link.fragment), link.label))
        return {"anchors": anchors, "links": links}

    def _update_anchors_and_links(self, kept: Mapping[int, Chunk]) -> None:
        for table, rows in self._anchors_and_links(kept).items():
            stored = map(tuple, self._db.rows(f"SELECT * FROM {table} WHERE passage {IN}", many(kept)))
            if changed := {row[0] for row in set(rows).symmetric_difference(stored)}:
                self._db.execute(f"DELETE FROM {table} WHERE passage {IN}", (many(changed),))
                self._db.insert(table, [row for row in rows if row[0] in changed])
