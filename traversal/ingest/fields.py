"""The fields that front matter, records and a section's marker share: a date, a frame and a chapter."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from traversal.documents import Chunk, Document
from traversal.text import frames
from traversal.text.dates import parse_date

_MARKER = re.compile(r"<!--\s*((?:frame|chapter|valid_from|valid_to|common)\s*:.*?)-->", re.S)
_YES, _NO = ("true", "yes", "1"), ("false", "no", "0")


def _parsed(fields: Mapping[str, object]) -> tuple[dict[str, Any], list[str]]:
    """By their names in `Chunk`, and what is wrong with the rest."""
    found: dict[str, Any] = {}
    wrong = []
    for name, value in fields.items():
        if not isinstance(value, str | int | float) or not (text := str(value).strip()):
            continue
        if name in ("date", "valid_from", "valid_to"):
            meant, example = parse_date(text), "a date like 2024-03-02"
            found["written" if name == "date" else name] = meant
            if not meant:
                wrong.append(f"{name} {text[:40]!r} is not {example} and was left out")
        elif name == "frame":
            found[name] = frames.normalize_frame(text)
        elif name == "chapter":
            found[name] = frames.chapter(f"chapter {text}")
        elif name == "common" and text.lower() in _YES + _NO:
            found[name] = text.lower() in _YES
    if found.get("valid_from") and found.get("valid_to") and found["valid_to"] <= found["valid_from"]:
        wrong.append("valid_to is not after valid_from, so it holds on no day")
    return {name: value for name, value in found.items() if value is not None}, wrong


def apply(document: Document, fields: Mapping[str, object]) -> list[str]:
    """Sets what the fields give on every passage, and returns what is wrong with them."""
    found, wrong = _parsed(fields)
    document.chunks = [replace(piece, **found) for piece in document.chunks]
    return wrong


def apply_markers(
    document: Document, text: str, comments: list[tuple[int, int]], top_lines: list[int]
) -> list[tuple[int | None, str]]:
    """`<!-- frame: novel; chapter: 0 -->` holds from where it stands to the end of its section."""
    problems: list[tuple[int | None, str]] = []
    for marker in _MARKER.finditer(text):
        if not any(start <= marker.start() + 4 < end for start, end in comments):
            continue
        line = text.count("\n", 0, marker.start()) + 1
        pairs = (part.partition(":") for part in re.split(r"[;\n]", marker[1]))
        found, wrong = _parsed({name.strip(): value for name, _, value in pairs})
        problems += [(line, cause) for cause in wrong]
        if found.keys() & {"valid_from", "valid_to"}:
            found = {"valid_from": None, "valid_to": None} | found
        after = [number for number, piece in enumerate(document.chunks) if (piece.last_line or 0) >= line]
        section = document.chunks[after[0]].heading if after else ""
        # The first heading is the title, and so in no passage's trail. Its section ends at the next top heading.
        tops = [top for top in top_lines if top > line] if not section and top_lines and top_lines[0] < line else []
        for number in after:
            piece = document.chunks[number]
            if (section and not f"{piece.heading} > ".startswith(f"{section} > ")) or (
                tops and (piece.line or 0) >= tops[0]
            ):
                break
            document.chunks[number] = replace(piece, **found)
    return problems


def fill(document: Document, stem: str, frame: str | None) -> None:
    """What no field gave: the folder's frame, and the chapter that a heading or the file's name says."""

    def chapter(piece: Chunk) -> float | None:
        numbers = (piece.chapter, *map(frames.chapter, (piece.heading, document.title, stem)))
        return next((number for number in numbers if number is not None), None)

    document.chunks = [replace(piece, frame=piece.frame or frame, chapter=chapter(piece)) for piece in document.chunks]
