"""Filters on documents' metadata, written as for Chroma: `{"product": "kettle", "year": {"$gte": 2023}}`."""

import contextlib
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date
from operator import ge, gt, le, lt
from typing import Any

from traversal.errors import UsageError

Scalar = str | int | float | bool

_RANGES: dict[str, Callable[[Any, Any], bool]] = {"$gt": gt, "$gte": ge, "$lt": lt, "$lte": le}
_FOR_ONE_VALUE = {"$eq": "$in", "$contains": "$in", "$ne": "$nin", "$not_contains": "$nin"}
OPERATORS = (*_FOR_ONE_VALUE, "$in", "$nin", *_RANGES, "$and", "$or")
_MAX_CLAUSES = 100
_MAX_DEPTH = 10


@dataclass(frozen=True)
class Clause:
    """A test of one field. If that is a list, `$nin` holds if no item is among the values, and the others if any is."""

    key: str
    operator: str
    """`$in`, `$nin`, or a range, which has one value."""
    values: tuple[Scalar, ...]


@dataclass(frozen=True)
class Group:
    """Several filters, of which all or any must hold."""

    needs_all: bool
    parts: tuple["Where", ...]


Where = Clause | Group


def parse(where: object, any_value: bool = False) -> Where | None:
    """Checks a filter as a user wrote it. None and an empty one let all through.

    The store's index has only scalars. With `any_value`, which is for `holds`, one may also be None or a list.
    """
    if where is None or where == {}:
        return None
    parsed = _parse(where, "", 0)
    if not any_value:
        parsed = _of_scalars(parsed)
    if _size(parsed) > _MAX_CLAUSES:
        raise UsageError(f"The filter has over {_MAX_CLAUSES} tests; put the values of one field in one $in.")
    return parsed


def _size(where: Where) -> int:
    return 1 if isinstance(where, Clause) else sum(map(_size, where.parts))


def _parse(where: object, key: str, depth: int) -> Where:
    """`key` is the field that the filter is about, once one has been named."""
    if not isinstance(where, Mapping) or not where or depth > _MAX_DEPTH:
        raise UsageError(f'{repr(where)[:60]} is no filter; write one like {{"product": "kettle"}}.')
    parts = [_parse_entry(str(name), value, key, depth) for name, value in where.items()]
    return parts[0] if len(parts) == 1 else Group(True, tuple(parts))


def _parse_entry(name: str, value: Any, key: str, depth: int) -> Where:
    is_list = isinstance(value, list | tuple | set | frozenset)
    if not name.startswith("$"):
        inner_key = f"{key}.{name}" if key else name
        return _parse(value if isinstance(value, Mapping) else {"$eq": value}, inner_key, depth + 1)
    if name not in OPERATORS:
        raise UsageError(f"A filter has no operator {name!r}; use {', '.join(OPERATORS)}.")
    if name in ("$and", "$or"):
        if not is_list or not value:
            raise UsageError(f"{name} takes a list of filters, and was given {repr(value)[:60]}.")
        return Group(name == "$and", tuple(_parse(part, key, depth + 1) for part in value))
    if not key:
        raise UsageError(f'{name} tests a field; write it like {{"year": {{"{name}": …}}}}.')
    if name in ("$in", "$nin"):
        if not is_list:
            raise UsageError(f"{name} takes a list, and was given {repr(value)[:60]}.")
        return Clause(key, name, tuple(value))
    if name in _RANGES and isinstance(value, bool):
        raise UsageError(f"{name} takes a number, a string or a date, and was given {value}.")
    return Clause(key, _FOR_ONE_VALUE.get(name, name), (value,))


def _of_scalars(where: Where) -> Where:
    if isinstance(where, Group):
        return Group(where.needs_all, tuple(map(_of_scalars, where.parts)))
    return replace(where, values=tuple(sorted((_scalar(where.key, value) for value in where.values), key=repr)))


def _scalar(key: str, value: object) -> Scalar:
    if isinstance(value, date):
        # As it is stored.
        return str(value)
    if not isinstance(value, Scalar) or (isinstance(value, float) and not math.isfinite(value)):
        remedy = (
            "for several, use $in" if isinstance(value, Sequence) else "give a string, a number, a date or a boolean"
        )
        raise UsageError(f"The filter on {key!r} has the value {repr(value)[:60]}; {remedy}.")
    return value


def written(where: Where) -> dict[str, Any]:
    """A filter as JSON, which `parse` reads."""
    if isinstance(where, Group):
        return {"$and" if where.needs_all else "$or": [written(part) for part in where.parts]}
    return {where.key: {where.operator: where.values[0] if where.operator in _RANGES else list(where.values)}}


def keys(where: Where) -> set[str]:
    """The fields that a filter tests."""
    return {where.key} if isinstance(where, Clause) else set().union(*map(keys, where.parts))


def holds(where: Where, fields: Mapping[str, Any]) -> bool:
    """Whether some fields that are at hand meet a filter."""
    if isinstance(where, Group):
        return (all if where.needs_all else any)(holds(part, fields) for part in where.parts)
    value: Any = fields
    for name in [where.key] if where.key in fields else where.key.split("."):
        value = value.get(name) if isinstance(value, Mapping) else None
    if where.operator in _RANGES:
        with contextlib.suppress(TypeError):
            return _RANGES[where.operator](value, where.values[0])
        return False
    is_among = any(value == wanted or (isinstance(value, list) and wanted in value) for wanted in where.values)
    return is_among == (where.operator == "$in")
