"""What a sweep asks for, how far it has got, and how its items become the rows of a table."""

import hashlib
import json
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal

from pydantic import BaseModel

from traversal.answers import Item, Quote, QuotedClaim
from traversal.budget import Amount, Limit
from traversal.documents import Passage
from traversal.errors import UsageError
from traversal.formats.tables.columns import Cell, typed
from traversal.text import words
from traversal.text.values import unit_named

_MOST_COLUMNS = 30
CONFLICT = " | "
"""Stands between the values of a cell on which a document's parts differ."""


class Column(BaseModel):
    """What is to be told of each row."""

    name: str
    description: str = ""
    type: Literal["string", "integer", "number", "boolean"] = "string"


class Form(BaseModel):
    """The shape of a sweep's table. With no columns, a row is an item in one line."""

    columns: list[Column] = []
    per_document: bool | None = None
    """None leaves it to the readers whether the question asks for a row for each document."""

    @property
    def names(self) -> list[str]:
        """Of its columns."""
        return [column.name for column in self.columns] or ["item"]

    def with_question(self, question: str) -> str:
        """All the words of a sweep's task."""
        return " ".join([question, *(f"{column.name} {column.description}" for column in self.columns)])


def form_of(columns: object, per_document: bool | None = None) -> Form:
    """The form for names, each perhaps with `=description`, for a dict of descriptions, or for a pydantic model."""
    if isinstance(columns, type) and issubclass(columns, BaseModel):
        schema = columns.model_json_schema(by_alias=False)
        found = [_column_of(name, field, schema.get("$defs", {})) for name, field in schema["properties"].items()]
    else:
        pairs = columns.items() if isinstance(columns, Mapping) else map(_split, _listed(columns))
        found = [Column(name=str(name).strip(), description=str(about or "").strip()) for name, about in pairs]
    names = [column.name.casefold() for column in found]
    if "" in names or len(set(names)) < len(names) or len(names) > _MOST_COLUMNS:
        raise UsageError(f"A column has no name or another's, or there are over {_MOST_COLUMNS}; name each once.")
    if per_document and not found:
        raise UsageError("A row for each document needs columns; name some.")
    return Form(columns=found, per_document=per_document)


def _listed(columns: object) -> Sequence[object]:
    if not isinstance(columns, str | list | tuple | None):
        raise UsageError(f"The columns are {columns!r}; give a list of names, a dict or a pydantic model.")
    return [columns] if isinstance(columns, str) else columns or []


def _split(column: object) -> tuple[str, str]:
    if not isinstance(column, str):
        raise UsageError(f"The column {column!r} is no text; give its name, or `name=description`.")
    name, _, description = column.partition("=")
    return name, description


def _column_of(name: str, field: dict[str, Any], definitions: dict[str, Any]) -> Column:
    inner = next(one for one in field.get("anyOf", [field]) if one.get("type") != "null")
    inner = definitions.get(inner.get("$ref", "").rpartition("/")[2], inner)
    if inner.get("type") in ("array", "object"):
        raise UsageError(f"The field {name} holds several values, and a cell holds one; make it a str.")
    choices = f"one of: {', '.join(map(str, inner['enum']))}" if "enum" in inner else ""
    about = [field.get("description"), choices, "as YYYY-MM-DD" if inner.get("format") == "date" else ""]
    return Column(name=name, description="; ".join(filter(None, about)), type=inner.get("type", "string"))


class Reading(BaseModel):
    """Some neighbouring passages that have been read. Its items are those whose first quote stands in them."""

    passages: list[int]
    fingerprint: str
    """Empty if its slice was in doubt, and so is not to be remembered."""
    reads: list[int] = []
    """What else its reader was shown, if it wrote any word that these passages lack."""


class SweepState(BaseModel):
    """How far a sweep has got."""

    id: str
    question: str
    scope: list[str] = []
    form: Form = Form()
    total: int = 0
    left: list[int] = []
    """The passages that no slice has read yet, the likeliest first."""
    newest: int = 0
    """The latest passage that there was when its scope was last listed."""
    may_stop: bool | None = None
    """Whether it stops when finds dry up. With None it does if the budget cannot cover it."""
    items: list[Item] = []
    readings: list[Reading] = []
    remembered: int = 0
    """The passages that an earlier sweep had read."""
    reader: str = ""
    """Its slices' model. Nothing is remembered without one."""
    price: Amount | None = None
    """What reading all of it was expected to take, when it was first priced."""
    rest: Amount = Amount()
    """What reading the rest is expected to take."""
    items_left: int | None = None
    remarks: list[str] = []
    """What sub-agents wrote beside their items. It is not checked."""
    doubts: list[str] = []
    stopped_by: Limit | None = None

    @property
    def evidence(self) -> list[Quote]:
        """That of all its items."""
        return [evidence for item in self.items for evidence in item.evidence]

    @property
    def name(self) -> str:
        """Under this its readings are remembered, and its table is queried."""
        asked = json.dumps([words.squeeze(self.question).casefold(), self.form.model_dump(), self.reader])
        return f"sweep_{hashlib.sha256(asked.encode()).hexdigest()[:12]}"


def fingerprint(passages: Iterable[Passage]) -> str:
    """Changes with anything that a reader is shown of some passages."""
    shown = [[one.text, one.label, one.context, one.speaker, str(one.written)] for one in passages]
    return hashlib.sha256(json.dumps(shown).encode()).hexdigest()[:16]


def row_of(cells: list[QuotedClaim], names: Sequence[str], **fields: Any) -> Item:
    """The item that some cells make. At least one must have a quote."""
    text = "; ".join(f"{name}: {cell.text}" for name, cell in zip(names, cells, strict=True) if cell.text)
    evidence = list(dict.fromkeys(quote for cell in cells for quote in cell.evidence))
    return Item(text=text, evidence=evidence, cells=cells, **fields)


def rows(items: Iterable[Item], form: Form, passages: Mapping[int, Passage]) -> list[Item]:
    """The items by date and then in reading order, with those joined that each tell of the same whole document."""

    def place(item: Item) -> tuple[object, ...]:
        first = passages[item.evidence[0].passage]
        name = words.natural(first.document) if first.path else []
        return first.recency[0], name, first.document_id, first.position, item.evidence[0].start

    groups: dict[object, list[Item]] = {}
    for item in sorted((one for one in items if all(quote.passage in passages for quote in one.evidence)), key=place):
        document = passages[item.evidence[0].passage].document_id
        groups.setdefault(document if item.of_document else object(), []).append(item)
    return [group[0] if len(group) == 1 else _joined(group, form.names) for group in groups.values()]


def _joined(parts: list[Item], names: list[str]) -> Item:
    cells, doubts = [], [part.doubt for part in parts if part.doubt]
    for index, name in enumerate(names):
        told = [part.cells[index] for part in parts if part.cells[index].text]
        values = _differing([cell.text for cell in told])
        cells.append(QuotedClaim(text=CONFLICT.join(values), evidence=[one for cell in told for one in cell.evidence]))
        doubts += [f"its parts differ on {name}"] if len(values) > 1 else []
    return row_of(cells, names, doubt="; ".join(doubts) or None, is_judged=all(part.is_judged for part in parts))


def _differing(values: list[str]) -> list[str]:
    """Each value once, whatever its case and spacing."""
    return list({words.squeeze(value).casefold().rstrip("."): value for value in reversed(values)}.values())[::-1]


def values(row: Item, form: Form) -> list[Cell]:
    """A row's cells, each of its column's type if it can be read as that. An empty one is None."""
    if not form.columns:
        return [row.text]
    return [typed_cell(cell.text, column) for cell, column in zip(row.cells, form.columns, strict=True)]


def typed_cell(text: str, column: Column) -> Cell:
    """A measure is a number only in the unit that its column names: "2 months" is no 2 in `notice_days`."""
    if column.type == "boolean":
        return {"yes": True, "true": True, "no": False, "false": False}.get(text.lower().rstrip("."), text or None)
    if column.type != "string" and (number := typed([[text]])[0]).is_numeric:
        named = {unit_named(word) for word in re.findall(r"[^\W_]+", f"{column.name} {column.description}")}
        if number.measure in ("", "%") or unit_named(number.measure) in named:
            return number.values[0]
    return text or None
