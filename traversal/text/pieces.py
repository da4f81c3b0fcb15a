"""Cuts a text into pieces, its sentences and lines, by which it is known again however it is laid out.

Stores keep hashes of the pieces' keys, so a change to how keys are made is a change of format.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from traversal.text import words

# A line's text, after any indent, quotation mark, bullet, number, check box or heading mark.
_LINE = re.compile(r"^[ \t>]*(?P<mark>(?:[-*+•|]|#+|\d{1,3}[.)]) +(?:\[.\] +)?)?(?P<text>\S.*)", re.M)
_STOP = re.compile(r"[.!?。！？।؟]\W*$")
_WRAPPED = 60
"""Characters. A line as long as this that ends with no stop has been wrapped."""
_MOST_LINES = 8


class Piece(NamedTuple):
    """A sentence or a line, with where it stands in its text."""

    start: int
    end: int
    key: str
    """Its words, without case or punctuation."""


def pieces(text: str) -> list[Piece]:
    """The pieces of a text. A sentence that is wrapped over several lines is one."""
    found: list[Piece] = []
    for run in _runs(text):
        found.append(run[0])
        for part in run[1:]:
            last = found[-1]
            width = last.end - text.rfind("\n", 0, last.end)
            goes_on = width > _WRAPPED / 2 and text[part.start].islower()
            if width > _WRAPPED or goes_on or text[last.end - 1] == ",":
                found[-1] = _joined([last, part])
            else:
                found.append(part)
    return found


def possible_pieces(text: str) -> Iterator[Piece]:
    """All that could be a piece if the text were wrapped otherwise, in order."""
    for run in _runs(text):
        for first in range(len(run)):
            for last in range(first, len(run)):
                if last - first < _MOST_LINES or first == 0:
                    yield _joined(run[first : last + 1])


def _runs(text: str) -> list[list[Piece]]:
    """The sentences of each line. Those between which there is only a line break, and no stop, share a run."""
    runs: list[list[Piece]] = []
    for line in _LINE.finditer(text):
        before = runs[-1][-1] if runs else None
        is_next = before and text.count("\n", before.end, line.start()) == 1
        goes_on = before and is_next and not line["mark"] and not _STOP.search(text, before.start, before.end)
        for start, end in words.sentences(line["text"], any_case=True):
            if key := words.key(line["text"][start:end]):
                part = Piece(line.start("text") + start, line.start("text") + end, key)
                if goes_on:
                    runs[-1].append(part)
                else:
                    runs.append([part])
                goes_on = False
    return runs


def _joined(parts: list[Piece]) -> Piece:
    return Piece(parts[0].start, parts[-1].end, " ".join(part.key for part in parts))


def without(text: str, gone: list[Piece]) -> str:
    """The text without these pieces. Its lines keep their numbers, and one that has lost all its words is empty."""
    characters = list(text)
    for piece in gone:
        end = piece.end + text.startswith(" ", piece.end)
        characters[piece.start : end] = ["\n" if one == "\n" else "" for one in text[piece.start : end]]
    lines = []
    for before, line in zip(text.split("\n"), "".join(characters).split("\n"), strict=True):
        lines.append(line if line == before else line.rstrip() if _runs(f"{line} ") else "")
    return "\n".join(lines)
