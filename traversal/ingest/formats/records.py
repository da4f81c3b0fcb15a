"""JSONL and JSON. A record with `text` is a document; other data is read as `key: value` lines."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any

from traversal.documents import Chunk, Document, Link, NameKind
from traversal.ingest import fields, names
from traversal.ingest.blocks import Headings, cut
from traversal.ingest.formats import chats
from traversal.ingest.formats.text import paragraphs
from traversal.ingest.source import MAX_NESTING, Source, Unreadable
from traversal.text import words
from traversal.text.words import normalize_text

_decoder = json.JSONDecoder(strict=False)
_BETWEEN = re.compile(r"[\s,]*")
_TEXT_KEYS = ("text", "content", "body", "page_content")
_OWN_FIELDS = ("id", "_id", "title", "text", "links", "date", "frame", "valid_from", "valid_to", "chapter", "common")
_TOO_DEEP = f"nested more than {MAX_NESTING} deep"


def read_lines(source: Source) -> Iterator[Document]:
    return _documents(source, _values(source, source.text(), by_line=True))


def read_json(source: Source) -> Iterator[Document]:
    return _documents(source, _values(source, source.text(), by_line=False))


def from_mappings(source: Source, records: Iterable[Mapping[str, object]]) -> Iterator[Document]:
    """Documents from records that a program hands over. A record's number stands in for its line."""
    values = []
    for number, record in enumerate(records, 1):
        if not isinstance(record, Mapping) or not isinstance(record.get("text"), str):
            raise Unreadable(f"record {number} has no `text` string", number)
        # Through JSON, so that dates, paths and the like are read as they would be from a file.
        values.append((number, json.loads(json.dumps(dict(record), default=str, skipkeys=True))))
    return _documents(source, values)


def _values(source: Source, text: str, by_line: bool) -> Iterator[tuple[int, object]]:
    """Each value with the line it starts on. What the file holds counts for more than its extension."""
    first = text.lstrip().partition("\n")[0].rstrip()
    if first in ("{", "[") or (first.startswith("[") and _is_one_value(text)):
        by_line = False
    return _line_values(source, text) if by_line else _spread_values(text)


def _is_one_value(text: str) -> bool:
    try:
        _decoder.decode(text)
    except (ValueError, RecursionError):
        return False
    return True


def _cause(error: Exception) -> str:
    return _TOO_DEEP if isinstance(error, RecursionError) else f"not valid JSON ({getattr(error, 'msg', error)})"


def _line_values(source: Source, text: str) -> Iterator[tuple[int, object]]:
    for number, line in enumerate(text.split("\n"), 1):
        try:
            if line.strip():
                yield number, _decoder.decode(line.rstrip(", \t"))
        except (ValueError, RecursionError) as error:
            source.problems.append((number, f"{_cause(error)}; the line was left out"))


def _spread_values(text: str) -> Iterator[tuple[int, object]]:
    """The items of an array, or values that follow one another."""
    at, end = len(text) - len(text.lstrip()), len(text.rstrip())
    if text.startswith("[", at):
        at, end = at + 1, end - text.endswith("]", 0, end)
    line, counted = 1, 0
    while (between := _BETWEEN.match(text, at)) and (at := between.end()) < end:
        line, counted = line + text.count("\n", counted, at), at
        try:
            value, at = _decoder.raw_decode(text, at)
        except (ValueError, RecursionError) as error:
            raise Unreadable(f"{_cause(error)}; the rest was left out", getattr(error, "lineno", line)) from error
        yield line, value


def _documents(source: Source, values: Iterable[tuple[int, object]]) -> Iterator[Document]:
    seen: dict[str, int] = {}
    data: list[Chunk] = []
    messages = []
    for number, (line, value) in enumerate(values, 1):
        try:
            if chats.is_chat(value):
                messages.append((line, value))
                continue
            record = _record(value)
            if record is None:
                data += data_chunks(value, line)
                continue
            document = _document(source, record, number, line)
            document.metadata = _metadata(value, record)
        except RecursionError:
            source.problems.append((line, f"{_TOO_DEEP}; the value was left out"))
            continue
        if not document.chunks:
            source.problems.append((line, "the record has no text"))
        elif document.id in seen:
            source.problems.append((line, f"the id {document.id!r} is taken by line {seen[document.id]}; left out"))
        else:
            seen[document.id] = line
            yield document
    yield from chats.documents(source, messages)
    yield names.page(source, source.stem, data)


def _record(value: object) -> dict[str, object] | None:
    if not isinstance(value, dict):
        return None
    record = {key.strip().lower(): item for key, item in value.items()}
    key = next((key for key in _TEXT_KEYS if isinstance(record.get(key), str)), None)
    if not key and record.keys() & {"id", "title"} and record.keys() <= {"id", "title", "text", "date", "links"}:
        return record | {"text": _scalar(record.get("text"))} if "text" in record else None
    return record | {"text": record[key]} if key else None


def _metadata(value: Any, record: dict[str, object]) -> dict[str, object]:
    """The record's other fields, spelled as they were given."""
    text_key = next((key for key in _TEXT_KEYS if record.get(key) == record["text"]), "text")
    others = {key: item for key, item in value.items() if key.strip().lower() not in (*_OWN_FIELDS, text_key)}
    # NaN is not JSON, and half a surrogate pair cannot be stored.
    written = json.dumps(others, ensure_ascii=False).encode(errors="replace")
    return dict(json.loads(written, strict=False, parse_constant=lambda _: None))


def _scalar(value: object) -> str:
    """Spreadsheets and data frames write the id 7 as 7.0."""
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return normalize_text(str(value)).strip() if isinstance(value, str | int | float) else ""


def _document(source: Source, record: dict[str, object], number: int, line: int) -> Document:
    id = _scalar(record.get("id", record.get("_id"))) or f"{source.name}#{number}"
    title = words.squeeze(_scalar(record.get("title")))
    chunks = _cuts(str(record["text"]), line)
    if isinstance(page := record.get("page"), int) and not isinstance(page, bool) and 0 <= page < 2**31:
        chunks = [replace(chunk, page=page) for chunk in chunks]
    given = record.get("links") or []
    targets = map(_scalar, given if isinstance(given, list) else [given])
    if chunks:
        chunks[0] = replace(chunks[0], links=tuple(Link(target) for target in targets if target))
    called: list[tuple[NameKind, str]] = [("path", id)]
    # "Mercury (planet)" is mentioned as "Mercury".
    called += [("title", name) for name in (title, re.sub(r"\s*\([^()]*\)$", "", title)) if name]
    document = Document(id, title, chunks, called)
    source.problems += [(line, cause) for cause in fields.apply(document, record)]
    return document


def _cuts(text: str, line: int | None) -> list[Chunk]:
    text = normalize_text(text)
    chunks = cut(text, paragraphs(text, Headings()), "", numbered=False)
    return [replace(piece, line=line, last_line=line) for piece in chunks]


def data_chunks(value: object, line: int | None) -> list[Chunk]:
    return _cuts("\n".join(_flatten(value, "", 0)), line)


def _flatten(value: object, path: str, depth: int) -> Iterator[str]:
    if depth > MAX_NESTING:
        raise RecursionError
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _flatten(item, f"{path} {key}".strip(), depth + 1)
    elif isinstance(value, list):
        for item in value:
            yield from _flatten(item, path, depth + 1)
            if isinstance(item, dict):
                yield ""
    elif value is not None and value != "":
        yield f"{path}: {value}" if path else str(value)
