"""Cuts a text into pieces, its sentences and lines, by which it is known again however it is laid out.

Stores keep hashes of the pieces' keys, so a change to how keys are made is a change of format.
"""

import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass

from traversal.text import words
from traversal.text.words import Span

# A line's text, after any indent, quotation mark, bullet, number, check box or heading mark.
_LINE = re.compile(r"^[ \t>]*(?P<mark>(?:[-*+•|]|#+|\d{1,3}[.)]) +(?:\[.\] +)?)?(?P<text>\S.*)", re.M)
_STOP = re.compile(r"[.!?。！？।؟]\W*$")
_WRAPPED = 30
"""Characters. No shorter line has been wrapped."""
_OPEN_ENDS = ("a", "an", "the", "of", "to", "and", "or", "with", "my", "that")
_MOST_LINES, _MOST_MARKS = 8, 6
_INNER_MARK = re.compile(r'[:,;|"“”()\t—]+ *')


@dataclass(frozen=True, slots=True)
class Piece(Span):
    """A sentence or a line, with where it stands in its text."""

    key: str
    """Its words, without case or punctuation."""


def pieces(text: str) -> list[Piece]:
    """The pieces of a text. A sentence that is wrapped over several lines is one."""
    found: list[Piece] = []
    for run in _runs(text):
        is_prose = bool(_STOP.search(text, run[-1].start, run[-1].end))
        found.append(run[0])
        for before, part in itertools.pairwise(run):
            if _is_wrapped(text, before, part, is_prose):
                found[-1] = _joined([found[-1], part])
            else:
                found.append(part)
    return found


def _is_wrapped(text: str, before: Piece, after: Piece, is_prose: bool) -> bool:
    """Whether a line goes on with the one before. Notes that are jotted a line at a time end with no stop."""
    line = text[text.rfind("\n", 0, before.end) + 1 : before.end]
    is_under_a_bullet = text[after.start - 1] in " \t" and (line[0] in " \t" or not line[0].isalpha())
    breaks_off = line.endswith(",") or before.key.rpartition(" ")[2] in _OPEN_ENDS
    return is_under_a_bullet or breaks_off or (is_prose and len(line) > _WRAPPED and not text[after.start].isupper())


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


def with_parts(text: str, piece: Piece) -> Iterator[Piece]:
    """A piece, and each stretch of it between punctuation, which is a piece where it stands alone."""
    marks = list(_INNER_MARK.finditer(text, piece.start, piece.end))[:_MOST_MARKS]
    for start in (piece.start, *(mark.end() for mark in marks)):
        for end in (piece.end, *(mark.start() for mark in reversed(marks) if mark[0].strip() != ",")):
            if (start, end) == tuple(piece):
                yield piece
            elif start < end and (key := words.key(text[start:end])):
                yield Piece(start, end, key)
