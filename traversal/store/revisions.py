"""Gives a stored document back in the form in which it was stored, so that it can be changed without its file."""

import json
from dataclasses import fields
from typing import NamedTuple

from traversal.documents import Chunk, Document, Link, Passage, View
from traversal.store.catalog import Catalog
from traversal.store.database import Database

_COPIED = [field.name for field in fields(Chunk) if field.name not in ("links", "anchors")]


class StoredDocument(NamedTuple):
    """A document, with what `Writer.put` needs to store it in the same place."""

    module: int
    file: int | None
    document: Document
    passages: list[Passage]
    """One for each of its chunks, as it was loaded."""


def load(db: Database, view: View, id: int) -> StoredDocument | None:
    """The document with this number, if it is still there. The view must have its module, and every frame."""
    ids = db.column("SELECT id FROM passages WHERE document = ? ORDER BY position", id)
    passages = list(Catalog(db).passages(view, ids).values())
    if not passages:
        return None
    chunks = []
    for passage in passages:
        links = db.rows("SELECT target, fragment, label FROM links WHERE passage = ?", passage.id)
        anchors = db.column("SELECT anchor FROM anchors WHERE passage = ?", passage.id)
        copied = {name: getattr(passage, name) for name in _COPIED}
        chunks.append(Chunk(**copied, links=tuple(Link(*link) for link in links), anchors=tuple(anchors)))
    names = [(kind, name) for kind, name in db.rows("SELECT kind, name FROM names WHERE document = ?", id)]
    first = passages[0]
    own_names = [(kind, name) for kind, name in names if kind != "given"]
    document = Document(first.document, first.title, chunks, own_names, first.kind, json.loads(first.metadata))
    document.byline = first.byline
    return StoredDocument(first.module_id, db.value("SELECT file FROM documents WHERE id = ?", id), document, passages)
