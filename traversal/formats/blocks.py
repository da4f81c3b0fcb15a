"""Blocks: the paragraphs, headings, rows and code that a reader finds, and how their superscripts are written."""

import bisect
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from traversal.documents import Link
from traversal.text import words

CONTEXT_CHARACTERS = 200
"""The longest that a heading or a chunk's context may be."""
BULLET_CHARACTERS = 80
"""How much of a bullet's text goes into the context of the bullets under it."""

_PLAIN, _RAISED = "0123456789+-−", "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻⁻"
_TO_RAISED = str.maketrans(_PLAIN, _RAISED)
_TO_PLAIN = str.maketrans(_RAISED[:-1], _PLAIN[:-1])
_RAISED_RUN = re.compile(f"[{_RAISED}]+")
_POWER = re.compile(r"[-−+]?(?:\d+(?:\.\d+)?|[a-z])")
# What takes a power: "10", "2" or a bracket, but not "4,200".
_NUMBER_BASE = re.compile(r"(?:(?<![\d.,])(?:10|\d)|\))$")
# "m", "km" or "x", but not the end of a word
_UNIT_BASE = re.compile(r"(?<![^\W\d])[^\W\d]{1,2}$")
# Shops raise the cents of "$19.99".
_PRICE = re.compile(r"[$€£]\d{1,3}$")
CONTEXT = 8
"""How many of the characters before a superscript decide how it is written."""


class Place(NamedTuple):
    """Where a person finds something in its file. Each format gives what it has."""

    line: int | None = None
    page: int | None = None
    location: str = ""
    """As in `Chunk.location`."""


NOWHERE = Place()


@dataclass
class PlainText:
    """Text without its markup, and the links and anchors that the markup held."""

    text: str
    links: list[Link] = field(default_factory=list)
    anchors: list[str] = field(default_factory=list)


Render = Callable[[str], PlainText]
"""Strips the markup from a block's text, or from any part of it."""


def render_plain(text: str) -> PlainText:
    """Renders text that has no markup, by evening out its white space."""
    return PlainText(words.squeeze(text))


@dataclass
class Block:
    """One paragraph, heading, table row or code sample, as a range of its file's text."""

    start: int
    end: int
    render: Render = render_plain
    headings: tuple[str, ...] = ()
    """The headings above it, outermost first. A heading's own text comes last."""
    level: int = 0
    """Above 0 if the block is itself a heading."""
    context: str = ""
    """Its parent bullets, or its table's header."""
    anchors: tuple[str, ...] = ()
    links: tuple[Link, ...] = ()
    page: int | None = None
    location: str = ""
    starts_chunk: bool = False
    """It is never packed together with the text before it."""
    header: tuple[str, ...] = ()
    cells: Sequence[object] = ()
    """Both of a data file's row."""


def anchor(fragment: str) -> str:
    """Normalises a heading or a link's fragment, so that they match however each program spells them."""
    block_mark = "^" if fragment.startswith("^") else ""
    return block_mark + "".join(words.words(fragment))


def bullet_context(parents: Iterable[str]) -> str:
    """Writes the bullets above a list item, outermost first, as its context."""
    return " > ".join(text for text in parents if text)


class Headings:
    """Tracks the headings above the place that a reader has reached."""

    def __init__(self) -> None:
        self._open: list[tuple[int, str]] = []
        """The level and text of each, outermost first."""
        self._anchor_counts: dict[str, int] = {}
        self.title = ""
        """The file's first heading, if it is of the top level."""

    @property
    def path(self) -> tuple[str, ...]:
        """The texts of the headings in force, outermost first."""
        return tuple(text for _, text in self._open if text)

    def leave(self, level: int) -> None:
        """Ends the headings of this level and deeper."""
        self._open = [(outer, text) for outer, text in self._open if outer < level]

    def enter(self, start: int, end: int, level: int, heading: PlainText) -> Block:
        """Starts a section, and returns the block for its heading."""
        text = words.shorten(heading.text, CONTEXT_CHARACTERS)
        is_first = not self._anchor_counts
        if level == 1 and is_first:
            self.title = text
        self.leave(level)
        self._open.append((level, text))
        return Block(
            start,
            end,
            # The text is in `headings`, so the body need not repeat it.
            render=lambda _: PlainText(""),
            headings=self.path,
            level=level,
            anchors=(self._unique_anchor(heading.text), *heading.anchors),
            links=tuple(heading.links),
        )

    def _unique_anchor(self, heading: str) -> str:
        """Numbers repeated headings as site generators do: `usage`, `usage-1`, `usage-2`."""
        name = anchor(heading)
        repeats = self._anchor_counts.get(name, 0)
        self._anchor_counts[name] = repeats + 1
        return f"{name}{repeats}" if repeats else name


class Line(NamedTuple):
    """One line of a text and its offsets, without its line feed."""

    start: int
    end: int
    text: str


def split_lines(text: str, start: int = 0) -> Iterator[Line]:
    """Yields the lines from an offset on. Only a line feed ends a line, as in an editor."""
    for line in text[start:].split("\n"):
        yield Line(start, start + len(line), line)
        start += len(line) + 1


class LineIndex:
    """Tells the line on which an offset of a text lies."""

    def __init__(self, text: str) -> None:
        self.line_feeds = [match.start() for match in re.finditer("\n", text)]

    def line(self, offset: int) -> int:
        """Counted from 1."""
        return bisect.bisect_left(self.line_feeds, offset) + 1


def written(before: str, raised: str, *, is_link: bool = False) -> str:
    """Writes a superscript after the text `before`: `10^6`, `m²`, `1st`, or `4,200 [7]` for a footnote's mark."""
    before, raised = before[-CONTEXT:], raised.strip()
    if not raised:
        return ""
    if not is_link and re.fullmatch(r"\d\d", raised) and _PRICE.search(before):
        return f".{raised}"
    if not is_link and _POWER.fullmatch(raised):
        if _NUMBER_BASE.search(before):
            return f"^{raised}"
        if _UNIT_BASE.search(before):
            return f"^{raised}" if raised.strip(_PLAIN) else raised.translate(_TO_RAISED)
    is_mark = is_link or len(raised) == 1 or re.search(r"\d", raised)
    if not is_mark or raised in "®™*†°ºª+-":
        return raised
    space = " " if before[-1:].strip() else ""
    return f"{space}[{raised.strip('[]')}]"


def spell_out(text: str) -> str:
    """Rewrites the superscript characters of a text, which search and the models would take for ordinary digits."""

    def rewrite(run: re.Match[str]) -> str:
        return written(text[max(0, run.start() - CONTEXT) : run.start()], run[0].translate(_TO_PLAIN))

    return text if text.isascii() else _RAISED_RUN.sub(rewrite, text)
