"""JSONL and JSON. A record with `text` is a document; other data is read as `key: value` lines."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any

from traversal.documents import Chunk, Document, Link, NameKind
from traversal.formats import code, fields, names
from traversal.formats.messages import chats
from traversal.formats.prose import chunk_plain_text
from traversal.formats.source import IN_THE_BIN, MAX_NESTING, Source, Unreadable
from traversal.text import words
from traversal.text.words import normalize_text

_decoder = json.JSONDecoder(strict=False)
_SEPARATORS = re.compile(r"[\s,]*")
# The end of "Mercury (planet)".
_DISAMBIGUATION = re.compile(r"\s*\([^()]*\)$")
_HTML = re.compile(r"</(?:p|div|li|td|h[1-6]|a|b|i|em|strong|span|del|sup)>|\S<br ?/?>", re.I)
_COMMENT = re.compile(r"^[ \t]*(?://|/\*).*", re.M)
_BINNED = re.compile(r"(?:is|in)?_?trashed(?:Notes)?|in_trash", re.I)
_TEXT_KEYS = ("text", "content", "body", "page_content", "textcontent")
_BASIC_FIELDS = {"id", "title", "text", "date", "links"}
"""An object with no other fields than these is a record even if its `text` is not a string."""
_OWN_FIELDS = ("id", "_id", "title", "text", "links", "date", "frame", "valid_from", "valid_to", "chapter", "common")
"""The fields that have a meaning here. A record's other fields are its metadata."""
_PAGE_LIMIT = 2**31
_LONGEST_ID = 2000
_TOO_DEEP = f"nested more than {MAX_NESTING} deep"


def read_lines(source: Source) -> Iterator[Document]:
    """Reads a JSONL file. A line that is not valid JSON is reported and left out."""
    text = source.text()
    # What the file holds counts for more than its extension.
    if _is_ordinary_json(text):
        return _documents(source, _json_values(text))
    return _documents(source, _line_values(source, text))


def read_json(source: Source) -> Iterator[Document]:
    """Reads a JSON file, up to the first place where it is not valid."""
    text = source.text()
    # Settings such as `tsconfig.json` allow comments.
    if _COMMENT.search(text) and _COMMENT.sub("", text).lstrip().startswith("{") and not _is_one_value(text):
        bare = _COMMENT.sub("", text)
        if not (_is_one_value(bare) and chats.is_chat(_decoder.decode(bare))):
            return iter([code.config_document(source, text)])
        text = bare
    return _documents(source, _json_values(text))


def from_mappings(source: Source, records: Iterable[Mapping[str, object]]) -> Iterator[Document]:
    """Makes documents of records that a program hands over. A record's number stands in for its line."""
    values = []
    for number, record in enumerate(records, 1):
        if not isinstance(record, Mapping) or not isinstance(record.get("text"), str):
            raise Unreadable(f"record {number} has no `text` string", number)
        # Through JSON, so that dates, paths and the like are read as they would be from a file.
        values.append((number, json.loads(json.dumps(dict(record), default=str, skipkeys=True))))
    return _documents(source, values)


def _is_ordinary_json(text: str) -> bool:
    """Whether a text is indented JSON or a single array, rather than one value on each line."""
    first_line = text.lstrip().partition("\n")[0].rstrip()
    return first_line in ("{", "[") or (first_line.startswith("[") and _is_one_value(text))


def _is_one_value(text: str) -> bool:
    try:
        _decoder.decode(text)
    except (ValueError, RecursionError):
        return False
    return True


def _describe_error(error: Exception) -> str:
    return _TOO_DEEP if isinstance(error, RecursionError) else f"not valid JSON ({getattr(error, 'msg', error)})"


def _line_values(source: Source, text: str) -> Iterator[tuple[int, object]]:
    """The value on each line, after the line's number."""
    for number, line in enumerate(text.split("\n"), 1):
        try:
            if line.strip():
                yield number, _decoder.decode(line.rstrip(", \t"))
        except (ValueError, RecursionError) as error:
            source.lose(number, f"{_describe_error(error)}; the line was left out")


def _json_values(text: str) -> Iterator[tuple[int, object]]:
    """The items of an array, or values that follow one another, each after the line that it starts on."""
    position = len(text) - len(text.lstrip())
    end = len(text.rstrip())
    if text.startswith("[", position):
        position += 1
        if text.endswith("]", 0, end):
            end -= 1
    line, counted_to = 1, 0
    position = _skip_separators(text, position)
    while position < end:
        line += text.count("\n", counted_to, position)
        counted_to = position
        try:
            value, position = _decoder.raw_decode(text, position)
        except (ValueError, RecursionError) as error:
            cause = f"{_describe_error(error)}; the rest was left out"
            raise Unreadable(cause, getattr(error, "lineno", line)) from error
        yield line, value
        position = _skip_separators(text, position)


def _skip_separators(text: str, position: int) -> int:
    separators = _SEPARATORS.match(text, position)
    return separators.end() if separators else position


def _documents(source: Source, values: Iterable[tuple[int, Any]]) -> Iterator[Document]:
    """Sorts values into records, which are a document each, chat messages, and other data, which share one."""
    lines_by_id: dict[str, int] = {}
    other_data: list[Chunk] = []
    chat_reader = chats.ChatReader(source)
    for number, (line, value) in enumerate(values, 1):
        try:
            value = _without_binned(source, value)
            if chats.is_chat(value):
                yield from chat_reader.add(line, value)
                continue
            record = _as_record(value)
            if record is None:
                other_data += data_chunks(value, line)
                continue
            document = _record_document(source, record, number, line)
            document.metadata = _metadata(value, record)
        except RecursionError:
            source.lose(line, f"{_TOO_DEEP}; the value was left out")
            continue
        if not document.chunks:
            source.problems.append((line, "the record has no text"))
        elif document.id in lines_by_id:
            first_line = lines_by_id[document.id]
            source.lose(line, f"the id {document.id!r} is taken by line {first_line}; left out")
        else:
            lines_by_id[document.id] = line
            yield document
    yield from chat_reader.rest()
    yield names.page_document(source, source.stem, other_data)


def _without_binned(source: Source, value: Any) -> Any:
    """The exports of notes hold the deleted ones too, each with a flag or all under one key."""
    if isinstance(value, list):
        return [_without_binned(source, item) for item in value]
    if not isinstance(value, dict):
        return value
    binned = {key: item for key, item in value.items() if item and _BINNED.fullmatch(key)}
    if binned:
        source.omissions.add(IN_THE_BIN)
    if any(item is True for item in binned.values()):
        return None
    return {key: _without_binned(source, item) for key, item in value.items() if key not in binned}


def _as_record(value: object) -> dict[str, object] | None:
    """A record's fields with keys in lower case and its text under `text`, or None if the value is no record."""
    if not isinstance(value, dict):
        return None
    record = {key.strip().lower(): item for key, item in value.items()}
    for key in _TEXT_KEYS:
        if isinstance(record.get(key), str):
            return record | {"text": record[key]}
    is_named = "id" in record or "title" in record
    if is_named and "text" in record and record.keys() <= _BASIC_FIELDS:
        return record | {"text": _scalar_text(record["text"])}
    return None


def _metadata(value: Any, record: dict[str, object]) -> dict[str, object]:
    """The record's other fields, spelled as they were given."""
    text_key = next((key for key in _TEXT_KEYS if record.get(key) == record["text"]), "text")
    others = {key: item for key, item in value.items() if key.strip().lower() not in (*_OWN_FIELDS, text_key)}
    return storable(others)


def storable(metadata: Mapping[str, object]) -> dict[str, object]:
    """Metadata without NaN, which is not JSON, and without halves of surrogate pairs."""
    written = json.dumps(metadata, ensure_ascii=False).encode(errors="replace")
    return dict(json.loads(written, strict=False, parse_constant=lambda _: None))


def _scalar_text(value: object) -> str:
    """A string or a number as text, and "" for anything else."""
    # Spreadsheets and data frames write the id 7 as 7.0.
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return normalize_text(str(value)).strip() if isinstance(value, str | int | float) else ""


def _record_document(source: Source, record: dict[str, object], number: int, line: int) -> Document:
    """Builds the document for a record. `number` is its place in the file, and names it if it has no id."""
    id = _scalar_text(record.get("id", record.get("_id"))) or f"{source.name}#{number}"
    if len(id.encode()) > _LONGEST_ID:
        id = words.bounded(id)
        source.omissions.add(f"the end of each id of over {_LONGEST_ID:,} bytes")
    title = words.squeeze(_scalar_text(record.get("title")))
    chunks = _text_chunks(source, normalize_text(str(record["text"])), line)
    page = record.get("page")
    if isinstance(page, int) and not isinstance(page, bool) and 0 <= page < _PAGE_LIMIT:
        chunks = [replace(chunk, page=page) for chunk in chunks]
    if chunks:
        chunks[0] = replace(chunks[0], links=_record_links(record))
    document_names: list[tuple[NameKind, str]] = [("path", id)]
    # "Mercury (planet)" is mentioned as "Mercury".
    short_title = _DISAMBIGUATION.sub("", title)
    document_names += [("title", name) for name in (title, short_title) if name]
    document = Document(id, title, chunks, document_names)
    source.problems += [(line, cause) for cause in fields.apply(document, record)]
    return document


def _text_chunks(source: Source, text: str, line: int) -> list[Chunk]:
    """Help desks and wikis export a record's text as HTML. A text that only talks about tags is left as it is."""
    if not _HTML.search(text) or "`" in text.partition("<")[0]:
        return chunk_plain_text(text, line)
    from traversal.formats.prose import html

    return [replace(chunk, line=line, last_line=line) for chunk in html.fragment_chunks(source, text)]


def _record_links(record: dict[str, object]) -> tuple[Link, ...]:
    """The links in a record's `links` field, which holds one target or a list."""
    written = record.get("links") or []
    items = written if isinstance(written, list) else [written]
    targets = [_scalar_text(item) for item in items]
    return tuple(Link(target) for target in targets if target)


def data_chunks(value: object, line: int | None) -> list[Chunk]:
    """Makes any JSON value searchable, as chunks of `key: value` lines that all cite the given line."""
    text = "\n".join(_flatten(value, "", 0))
    return chunk_plain_text(normalize_text(text), line)


def _flatten(value: object, path: str, depth: int) -> Iterator[str]:
    """Yields a line for each leaf, such as "address city: Oslo", and a blank one after each object in a list."""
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
