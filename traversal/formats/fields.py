"""The fields that front matter, records and a section's markers give to a document."""

import bisect
import itertools
import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import yaml

from traversal.documents import Chunk, Document
from traversal.formats.blocks import LineIndex
from traversal.formats.source import Source
from traversal.text import frames
from traversal.text.dates import parse_date
from traversal.text.words import Span, normalize_text

# <!-- frame: novel; chapter: 0 -->
_MARKER = re.compile(r"<!--\s*((?:frame|chapter|valid_from|valid_to|common)\s*:.*)-->", re.S)
_BOOLEANS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}
_DATE_ATTRIBUTES = {"date": "written", "valid_from": "valid_from", "valid_to": "valid_to"}
"""For each field that holds a date, its name in `Chunk`."""

# The lines between an opening `---` and a closing `---` or `...`.
_BLOCK = re.compile(r"\s*---[ \t]*\n((?:.*\n)*?)(?:---|\.\.\.)[ \t]*(?:\n|\Z)")
# "title: Farm" or "tags:", at the margin
_KEY = re.compile(r"^([^\s:#-][^:\n]*):(?:[ \t]+(.*))?$", re.M)
_BOOKKEEPING = re.compile(
    r"id|uid|title|collapsed|publish|public|draft|layout|slug|permalink|cssclass(es)?|weight|frame|"
    r"(created|updated)[-_]at|(card|query|sidebar|logseq)[-_.].*|heading|background-color",
    re.I,
)
# Only what reads back as it was written, so that the version 1.10 and the code 007 stay text.
_NUMBER_OR_BOOLEAN = re.compile(r"true|false|-?(?:0|[1-9]\d{0,14})(?:\.\d{0,8}[1-9])?")
_MAX_VALUES = 2000


def apply(document: Document, fields: Mapping[str, object]) -> list[str]:
    """Sets what the fields give on every chunk, and returns what is wrong with them."""
    attributes, problems = _parse(fields)
    document.chunks = [replace(chunk, **attributes) for chunk in document.chunks]
    return problems


def _parse(fields: Mapping[str, object]) -> tuple[dict[str, Any], list[str]]:
    """Converts written fields to attributes of `Chunk`, and says what is wrong with those it cannot use."""
    attributes: dict[str, Any] = {}
    problems = []
    for name, value in fields.items():
        text = str(value).strip() if isinstance(value, str | int | float) else ""
        if not text:
            continue
        if name in _DATE_ATTRIBUTES:
            day = parse_date(text)
            attributes[_DATE_ATTRIBUTES[name]] = day
            if not day:
                problems.append(f"{name} {text[:40]!r} is not a date like 2024-03-02 and was left out")
        elif name == "frame":
            attributes[name] = frames.normalize_frame(text)
        elif name == "chapter":
            attributes[name] = frames.chapter(f"chapter {text}")
        elif name == "common":
            attributes[name] = _BOOLEANS.get(text.lower())
    valid_from, valid_to = attributes.get("valid_from"), attributes.get("valid_to")
    if valid_from and valid_to and valid_to <= valid_from:
        problems.append("valid_to is not after valid_from, so it holds on no day")
    return {name: value for name, value in attributes.items() if value is not None}, problems


def apply_markers(
    document: Document, text: str, comments: list[Span], top_heading_lines: list[int]
) -> list[tuple[int | None, str]]:
    """Applies each marker comment from where it stands to the end of its section.

    Returns the line and cause of each problem.
    """
    problems: list[tuple[int | None, str]] = []
    lines = LineIndex(text)
    for start, end in comments:
        marker = _MARKER.fullmatch(text, start, end)
        if not marker:
            continue
        line = lines.line(start)
        attributes, causes = _parse(_marker_fields(marker[1]))
        problems += [(line, cause) for cause in causes]
        if "valid_from" in attributes or "valid_to" in attributes:
            # A marker's span of time replaces the page's as a whole.
            attributes = {"valid_from": None, "valid_to": None} | attributes
        for index in _rest_of_section(document.chunks, line, top_heading_lines):
            document.chunks[index] = replace(document.chunks[index], **attributes)
    return problems


def _marker_fields(content: str) -> dict[str, str]:
    fields = {}
    for pair in re.split(r"[;\n]", content):
        name, _, value = pair.partition(":")
        fields[name.strip()] = value
    return fields


def _rest_of_section(chunks: list[Chunk], line: int, top_heading_lines: list[int]) -> list[int]:
    """The indexes of the chunks from a line to the end of its section, subsections included."""
    following = range(bisect.bisect_left(chunks, line, key=lambda chunk: chunk.last_line or 0), len(chunks))
    if not following:
        return []
    section = chunks[following[0]].heading
    # The first heading is the title, and so in no chunk's `heading`. Its section ends at the next top heading.
    end_line = None
    if not section and top_heading_lines and top_heading_lines[0] < line:
        next_top = bisect.bisect_right(top_heading_lines, line)
        end_line = top_heading_lines[next_top] if next_top < len(top_heading_lines) else None
    inside = []
    for index in following:
        chunk = chunks[index]
        if section and not f"{chunk.heading} > ".startswith(f"{section} > "):
            break
        if end_line is not None and (chunk.line or 0) >= end_line:
            break
        inside.append(index)
    return inside


def fill(document: Document, stem: str, frame: str | None) -> None:
    """Gives defaults to the chunks that no field covered: the folder's frame, and a chapter named nearby."""
    document.chunks = [
        replace(chunk, frame=chunk.frame or frame, chapter=_chapter(chunk, document.title, stem))
        for chunk in document.chunks
    ]


def _chapter(chunk: Chunk, title: str, stem: str) -> float | None:
    """The chunk's own chapter, or else the one that its heading, its title or its file's name gives."""
    if chunk.chapter is not None:
        return chunk.chapter
    for text in (chunk.heading, title, stem):
        number = frames.chapter(text)
        if number is not None:
            return number
    return None


def is_bookkeeping(key: str) -> bool:
    """Whether a property, such as `slug` or `collapsed`, is meant for programs and says nothing about the subject."""
    return bool(_BOOKKEEPING.fullmatch(key))


@dataclass
class FrontMatter:
    """A page's YAML fields, and where they stand. With the defaults, it stands for a page that has none."""

    start: int = 0
    """The offset of the first field."""
    end: int = 0
    """The offset after the closing line, where the page's body starts."""
    fields: dict[str, object] = field(default_factory=dict)
    """By key, in lower case."""

    metadata: dict[str, object] = field(default_factory=dict)
    """The same with their keys as written, and with numbers and booleans as such."""

    def values(self, *keys: str) -> list[str]:
        """The non-empty strings under these keys, whether each holds one value or a list."""
        items: list[object] = []
        for key in keys:
            value = self.fields.get(key)
            items += value if isinstance(value, list) else [value]
        return [item.strip() for item in items if isinstance(item, str) and item.strip()]


def without_bookkeeping(text: str) -> str:
    """Keeps only the lines of front matter that say something about the page's subject."""
    kept = []
    # A value's further lines share the fate of its key.
    is_content = True
    for line in text.split("\n"):
        if key := _KEY.match(line):
            is_content = not is_bookkeeping(key[1])
        if is_content and line.strip() not in ("---", "..."):
            kept.append(line)
    return "\n".join(kept)


def parse(source: Source, text: str) -> FrontMatter:
    """Reads a page's front matter. Invalid YAML is reported, and then read as `key: value` lines."""
    match = _BLOCK.match(text)
    # Text between two `---` that has no key is prose between horizontal rules.
    if not match or (match[1].strip() and not _KEY.search(match[1])):
        if text.startswith("---\n") and _KEY.match(text, len("---\n")):
            source.problems.append((1, "the front matter has no closing `---` and was read as text"))
        return FrontMatter()
    try:
        # The base loader leaves every value a string and builds no objects.
        fields = yaml.load(match[1], yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        cause = getattr(error, "problem", "too deep")
        line = text.count("\n", 0, match.start(1)) + 1 + (mark.line if mark else 0)
        source.problems.append((line, f"the front matter is not valid YAML ({cause}); read line by line"))
        fields = None
    if not isinstance(fields, dict):
        fields = {key: value.strip("\"' ") for key, value in _KEY.findall(match[1])}
    by_key = {str(key).lower(): value for key, value in fields.items()}
    return FrontMatter(match.start(1), match.end(), by_key, _typed(fields, itertools.count()))


def _typed(value: Any, seen: Iterator[int]) -> Any:
    """A value as JSON data. `seen` counts values, since YAML's references can make a few lines stand for millions."""
    if next(seen) > _MAX_VALUES:
        return None
    if isinstance(value, dict):
        return {normalize_text(str(key)): _typed(item, seen) for key, item in value.items()}
    if isinstance(value, list):
        return [_typed(item, seen) for item in value]
    return json.loads(value) if _NUMBER_OR_BOOLEAN.fullmatch(value) else normalize_text(value)
