"""Masks the secrets in a document, whichever reader made it, before any of it is stored or embedded."""

import json
import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from traversal.documents import Chunk, Document
from traversal.formats.chunking import as_json
from traversal.text import secrets, words

SECRETS = "passwords and keys"
"""What a report calls them."""
_OPENING = 6


def mask_document(document: Document) -> list[int | None]:
    """Masks a document's secrets in place, and returns the line of each. A line is None where there are none."""
    # The whole text is read at once, since a private key or a setting may reach across passages.
    whole = "\n".join(chunk.text for chunk in document.chunks)
    in_text = _values(whole)
    anywhere = set(filter(secrets.is_unmistakable, [*in_text, *_in_fields("", document.metadata)]))
    by_chunk = [(_values(one.text) if in_text else set()) | _in_labelled_rows(one) for one in document.chunks]
    for values in by_chunk:
        anywhere.update(filter(secrets.is_unmistakable, values))
    masker = _Masker(anywhere)
    lines: list[int | None] = []
    for position, (chunk, values) in enumerate(zip(document.chunks, by_chunk, strict=True)):
        if values or masker.values_in(f"{chunk.text} {chunk.context} {chunk.heading}"):
            masked = document.chunks[position] = masker.chunk(chunk, frozenset(values))
            lines += _changed_lines(chunk, masked)
    metadata = masker.fields("", document.metadata, frozenset[str]().union(*by_chunk))
    title = masker.text(document.title)
    if (metadata, title) != (document.metadata, document.title):
        document.metadata, document.title = metadata, title
        document.names = [(kind, masker.text(name)) for kind, name in document.names]
        lines = lines or [None]
    return lines


def _values(text: str) -> set[str]:
    return {text[start:end] for start, end in secrets.find(text)}


def _in_labelled_rows(chunk: Chunk) -> set[str]:
    """A table's row has its labels only in its body, and a piece of a long line may have its name only there."""
    if chunk.body == chunk.text or not secrets.names_one(chunk.body):
        return set()
    is_column = any(secrets.is_named_as_secret(name.partition(" (")[0]) for name in chunk.context.split(" | "))
    values = _values(chunk.body) | (secrets.in_cells(chunk.body) if is_column else set())
    # CSV doubles the quotes in a cell.
    values |= {value.replace('"', '""') for value in values}
    return {value for value in values if value in chunk.text or "|" in chunk.context}


def _in_fields(name: str, value: object) -> Iterator[str]:
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _in_fields(key, item)
    elif isinstance(value, list):
        for item in value:
            yield from _in_fields(name, item)
    elif isinstance(value, str):
        yield from [value] if secrets.is_value_of(name, value) else _values(value)


def _changed_lines(chunk: Chunk, masked: Chunk) -> list[int | None]:
    pairs = zip(chunk.text.split("\n"), masked.text.split("\n"), strict=False)
    changed = [number for number, (before, after) in enumerate(pairs) if before != after]
    return [chunk.line and min(chunk.line + number, chunk.last_line or chunk.line) for number in changed]


class _Masker:
    """Masks texts of one document. A value that is unmistakable is masked wherever the document repeats it."""

    def __init__(self, anywhere: set[str]) -> None:
        # Code is searched with the parts of its camel-case names, so its body repeats a value in pieces.
        runs = [run for value in anywhere for run in re.findall(r"\w{6,}", value)]
        pieces = {words.split_identifiers(run) for run in runs} - set(runs)
        self._by_opening: dict[str, list[str]] = {}
        for value in anywhere | pieces:
            self._by_opening.setdefault(value[:_OPENING], []).append(value)

    def values_in(self, text: str) -> list[str]:
        """The longest first. A table may have thousands, so they are looked up by how they open."""
        openings = {text[start : start + _OPENING] for start in range(len(text))} if self._by_opening else ()
        found = [value for opening in openings for value in self._by_opening.get(opening, ()) if value in text]
        return sorted(found, key=lambda value: (-len(value), value))

    def text(self, text: str, known: frozenset[str] = frozenset()) -> str:
        for value in self.values_in(text):
            text = text.replace(value, secrets.MASK)
        return secrets.mask(text, known)

    def chunk(self, chunk: Chunk, values: frozenset[str]) -> Chunk:
        text, body = self.text(chunk.text, values), self.text(chunk.body, values)
        named = _values(chunk.text)
        for value in values:
            # No name stands before a cell of a CSV file, nor before one of a typed table once that is on one line.
            as_cell = re.compile(rf"(?<!\w){re.escape(value)}(?!\w)")
            text = text if value in named else as_cell.sub(secrets.MASK, text)
            body = body if as_cell.search(text) else as_cell.sub(secrets.MASK, body)
        heading, context = self.text(chunk.heading, values), self.text(chunk.context, values)
        links = tuple(link for link in chunk.links if self.text(repr(link)) == repr(link))
        anchors = chunk.anchors if heading == chunk.heading else ()
        masked = replace(chunk, text=text, body=body, heading=heading, context=context, links=links, anchors=anchors)
        return self._rows(masked, values) if chunk.cells else masked

    def _rows(self, chunk: Chunk, values: frozenset[str]) -> Chunk:
        """Masks the cells of a chunk whose text has been masked."""

        def masked(name: str, cell: object) -> object:
            written = str(cell).removesuffix(".0")
            is_gone = secrets.is_named_as_secret(name.partition(" (")[0]) and written not in chunk.body
            return secrets.MASK if is_gone or written in values else self.fields(name, cell, values)

        header = json.loads(chunk.header)
        rows = [list(map(masked, [*header, *[""] * len(row)], row)) for row in json.loads(chunk.cells)]
        return replace(chunk, header=as_json([self.text(name, values) for name in header]), cells=as_json(rows))

    def fields(self, name: str, value: Any, known: frozenset[str]) -> Any:
        if isinstance(value, dict):
            return {key: self.fields(key, item, known) for key, item in value.items()}
        if isinstance(value, list):
            return [self.fields(name, item, known) for item in value]
        if isinstance(value, str):
            return secrets.MASK if secrets.is_value_of(name, value, value in known) else self.text(value)
        return secrets.MASK if isinstance(value, int) and secrets.is_value_of(name, str(value)) else value
