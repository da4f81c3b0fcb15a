"""The fields that front matter, records and a section's marker share: a date, a frame and a chapter."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from traversal import frames
from traversal.dates import parse_date
from traversal.documents import Cut, Document

_MARKER = re.compile(r"<!--\s*((?:frame|chapter|valid_from|valid_to|common)\s*:.*?)-->", re.S)
_YES, _NO = ("true", "yes", "1"), ("false", "no", "0")


def _parsed(fields: Mapping[str, object]) -> tuple[dict[str, Any], list[str]]:
    """By their names in `Cut`, and what is wrong with the rest."""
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
            found[name] = frames.tidy(text)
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
    document.cuts = [replace(piece, **found) for piece in document.cuts]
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
        after = [number for number, piece in enumerate(document.cuts) if (piece.last_line or 0) >= line]
        section = document.cuts[after[0]].heading if after else ""
        # The first heading is the title, and so in no passage's trail. Its section ends at the next top heading.
        tops = [top for top in top_lines if top > line] if not section and top_lines and top_lines[0] < line else []
        for number in after:
            piece = document.cuts[number]
            if (section and not f"{piece.heading} > ".startswith(f"{section} > ")) or (
                tops and (piece.line or 0) >= tops[0]
            ):
                break
            document.cuts[number] = replace(piece, **found)
    return problems


def fill(document: Document, stem: str, frame: str | None) -> None:
    """What no field gave: the folder's frame, and the chapter that a heading or the file's name says."""

    def chapter(piece: Cut) -> float | None:
        numbers = (piece.chapter, *map(frames.chapter, (piece.heading, document.title, stem)))
        return next((number for number in numbers if number is not None), None)

    document.cuts = [replace(piece, frame=piece.frame or frame, chapter=chapter(piece)) for piece in document.cuts]
