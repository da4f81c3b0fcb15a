"""The fields that front matter, records and a section's marker share: a date, a frame and a chapter."""

import bisect
import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from traversal.documents import Chunk, Document
from traversal.ingest.blocks import LineIndex
from traversal.text import frames
from traversal.text.dates import parse_date
from traversal.text.words import Span

# <!-- frame: novel; chapter: 0 -->
_MARKER = re.compile(r"<!--\s*((?:frame|chapter|valid_from|valid_to|common)\s*:.*)-->", re.S)
_BOOLEANS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}
_DATE_ATTRIBUTES = {"date": "written", "valid_from": "valid_from", "valid_to": "valid_to"}
"""For each field that holds a date, its name in `Chunk`."""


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
