"""The index of documents' fields, and the SQL for a `where` on them.

A field has a row for each of its values, so a list matches if any of its items does.
"""

import hashlib
import json
from collections.abc import Iterator, Mapping
from typing import Any

from traversal.filters import Clause, Scalar, Where
from traversal.store.database import IN, Condition, Database, many

_MAX_CHARACTERS = 200
"""Of a key or a text in the index. A longer one is cut, and ends with a hash of all of it."""
_SIGNS = {"$gt": ">", "$gte": ">=", "$lt": "<", "$lte": "<="}
OWN_FIELDS = {"id": "o.name", "title": "o.title", "date": "coalesce(p.written, '')"}
"""A record's fields that are not among its metadata, and can be filtered by all the same."""
_BATCH = 1000


def _fitted(text: str) -> str:
    text = text.encode(errors="replace").decode().replace("\0", "\ufffd")
    if len(text) <= _MAX_CHARACTERS:
        return text
    return text[:_MAX_CHARACTERS] + hashlib.sha256(text.encode()).hexdigest()[:16]


def _text(value: Scalar) -> str | None:
    """A string or a truth value as the index has it. The first character keeps "true" apart from true."""
    if isinstance(value, bool):
        return f"b{value}"
    return f"s{_fitted(value)}" if isinstance(value, str) else None


def _number(value: Scalar) -> float | None:
    return None if isinstance(value, str | bool) else float(max(-1e308, min(1e308, value)))


def _exact(value: Scalar) -> str:
    """What equal values share. A long id would not keep all its digits as a float."""
    return _text(value) or _fitted(f"n{int(value) if isinstance(value, float) and value.is_integer() else value}")


def _values(key: str, value: Any) -> Iterator[tuple[str, Scalar]]:
    """The scalars in a value, each with its key. Nested keys are joined by full stops."""
    if isinstance(value, Mapping):
        for inner, item in value.items():
            yield from _values(f"{key}.{inner}" if key else str(inner), item)
    elif isinstance(value, list):
        for item in value:
            yield from _values(key, item)
    elif value is not None:
        yield key, value


def _rows(document: int, fields: Mapping[str, object]) -> list[tuple[object, ...]]:
    rows = {(_fitted(key), _exact(value)): _number(value) for key, value in _values("", fields)}
    return [(document, key, text, number) for (key, text), number in rows.items()]


def put(db: Database, document: int, metadata: Mapping[str, object]) -> None:
    """Indexes a document's fields, in place of any that it had."""
    db.execute("DELETE FROM fields WHERE document = ?", (document,))
    db.insert("fields", _rows(document, metadata))


def index_all(db: Database) -> None:
    """Builds the index of a store that has none, after an import or a migration."""
    last = 0
    while rows := db.rows(f"SELECT id, metadata FROM documents WHERE id > ? ORDER BY id LIMIT {_BATCH}", last):
        db.insert("fields", [row for id, metadata in rows for row in _rows(id, json.loads(metadata))])
        last = rows[-1][0]


def matching(where: Where) -> Condition:
    """The condition that a passage, named `p` in the query, is of a document that meets a filter."""
    if isinstance(where, Clause):
        return _clause(where)
    parts = [matching(part) for part in where.parts]
    sql = f" {'AND' if where.needs_all else 'OR'} ".join(sql for sql, _ in parts)
    return f"({sql})", [arg for _, args in parts for arg in args]


def _clause(clause: Clause) -> Condition:
    key, value = _fitted(clause.key), clause.values[0] if clause.values else ""
    args: list[object]
    if clause.operator not in _SIGNS:
        test, args = f"text {IN}", [many(map(_exact, clause.values))]
    elif isinstance(value, str):
        test, args = f"text {_SIGNS[clause.operator]} ? AND text > 's'", [_text(value)]
    else:
        test, args = f"number {_SIGNS[clause.operator]} ?", [_number(value)]
    sql = f"EXISTS (SELECT 1 FROM fields WHERE document = p.document AND key = ? AND {test})"
    args = [key, *args]
    if key in OWN_FIELDS and isinstance(value, str):
        own_test = test.replace("text", f"'s' || {OWN_FIELDS[key]}")
        sql = f"({sql} OR EXISTS (SELECT 1 FROM documents o WHERE o.id = p.document AND {own_test}))"
        args += args[1:]
    return f"NOT {sql}" if clause.operator == "$nin" else sql, args
