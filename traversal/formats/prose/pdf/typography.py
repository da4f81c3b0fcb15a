"""What a PDF says only by how its words are drawn: that they are struck out, or that digits are raised."""

import bisect
import functools
import itertools
import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import pypdf
from liteparse.types import AnnotationRect, ParsedPage, TextItem, WordBox

from traversal.formats import blocks
from traversal.formats.source import STRUCK_TEXT, Source

_THIN = 2
"""In points. A box that is thinner is a line."""
_STRIKE_ZONE = 0.35, 0.66
"""Between these shares of a word's height, from its top, a line runs through it and not over or under it."""
_NARROW = ".,:;'!ijltfrI()-"
_SMALL_TYPE = 0.85
_RISE = 0.02
"""The share of its height by which a word must stand out above its line to be looked at letter by letter."""
# The end of "4,2007" or "2019.12"
_GLUED_DIGITS = re.compile(r"\d[.,]?[-−]?\d")
# A power or a footnote's mark. TeX's primes are read as "0".
_MARK = re.compile(r"[-−]?[1-9][\d,–]*")


class Rule(NamedTuple):
    """A straight line on a page: its distance from the top and its ends, or from the left if it is upright."""

    at: float
    start: float
    end: float


class Correction(NamedTuple):
    """A line of text as liteparse gives it, where it stands, and how it should read."""

    x: float
    y: float
    found: str
    meant: str


def rules(page: ParsedPage, *, upright: bool = False) -> list[Rule]:
    """The page's level lines, or its upright ones, in order, whether they are drawn as lines or as thin boxes."""
    if not page.vector_graphics:
        return []
    boxes = [shape.bbox for shape in page.vector_graphics.shapes]
    for line in page.vector_graphics.lines:
        boxes.append((min(line.x1, line.x2), min(line.y1, line.y2), abs(line.x2 - line.x1), abs(line.y2 - line.y1)))
    if upright:
        boxes = [(y, x, height, width) for x, y, width, height in boxes]
    return sorted(Rule(y + height / 2, x, x + width) for x, y, width, height in boxes if height < _THIN < width)


def corrections(source: Source, page: ParsedPage, reader: pypdf.PdfReader) -> list[Correction]:
    """The lines of a page that have struck-out words or raised digits."""
    lines = sorted([*rules(page), *_strike_annotations(page)])
    raised_digits = functools.cache(lambda: _raised_digits(reader.pages[page.page_num - 1]))
    found = []
    for item in page.text_items:
        raised = raised_digits() if _may_have_raised_digits(item) else {}
        meant, position = "", 0
        for previous, word in zip([None, *item.words], item.words, strict=False):
            start = max(position, item.text.find(word.text, position))
            meant += item.text[position:start]
            if (kept := _not_struck(word, item, lines)) != word.text:
                source.omissions.add(STRUCK_TEXT)
                meant += kept
            elif previous and meant and item.text.startswith(word.text, position) and _is_superscript(word, previous):
                meant += blocks.written(meant, word.text)
            else:
                meant += _with_superscript(word.text, raised)
            position = start + len(word.text)
        meant += item.text[position:]
        if meant != item.text:
            found.append(
                Correction(item.x + item.width / 2, item.y + item.height / 2, item.text.strip(), meant.strip())
            )
    return found


def corrected(text: str, box: AnnotationRect | None, corrections: Sequence[Correction]) -> str:
    """Applies the corrections that lie in a box to its text."""
    for correction in corrections if box else ():
        if box and box.x <= correction.x <= box.x + box.width and box.y <= correction.y <= box.y + box.height:
            # The hyphen at a line's end may be gone from the joined text.
            text = text.replace(correction.found.removesuffix("-"), correction.meant.removesuffix("-"), 1)
    return text


def _strike_annotations(page: ParsedPage) -> Iterator[Rule]:
    for note in page.annotations or []:
        if note.subtype.lower() == "strikeout":
            for box in note.quadpoint_rects or filter(None, [note.rect]):
                yield Rule(box.y + box.height / 2, box.x, box.x + box.width)


def _not_struck(word: WordBox, line: TextItem, rules: list[Rule]) -> str:
    """The letters of a word that no rule runs through. One that runs on past the line is a drawing's or a table's."""
    top, bottom = (word.y + share * word.height for share in _STRIKE_ZONE)
    slack = word.height / 4
    crossing = rules[bisect.bisect_left(rules, (top,)) : bisect.bisect_left(rules, (bottom,))]
    strikes = [rule for rule in crossing if line.x - slack < rule.start and rule.end < line.x + line.width + 2 * slack]
    if not strikes or len(line.text) <= 2 or line.rotation:
        return word.text
    # A tracked change sets the new text right against the old. Only the word's width is known, so it is shared out.
    widths = [0.5 if letter in _NARROW else 1 for letter in word.text]
    scale = word.width / sum(widths)
    middles = [
        word.x + scale * (end - width / 2) for width, end in zip(widths, itertools.accumulate(widths), strict=True)
    ]
    kept = [not any(rule.start < middle < rule.end for rule in strikes) for middle in middles]
    return "".join(itertools.compress(word.text, kept))


def is_inside(line: TextItem, box: AnnotationRect | None) -> bool:
    """Whether the middle of a line of text lies in a box."""
    x, y = line.x + line.width / 2, line.y + line.height / 2
    return box is not None and box.x <= x < box.x + box.width and box.y <= y < box.y + box.height


def _is_superscript(word: WordBox, previous: WordBox) -> bool:
    """For type that liteparse has told apart from the word that it touches."""
    is_small = word.height < _SMALL_TYPE * previous.height
    is_high = word.y + word.height < previous.y + 0.7 * previous.height
    return is_small and is_high and bool(_MARK.fullmatch(word.text))


def _may_have_raised_digits(line: TextItem) -> bool:
    """Whether a number reaches higher than the words beside it, or its line is taller than its type."""
    numbers = [word for word in line.words if _GLUED_DIGITS.search(word.text)]
    others = [word.y for word in line.words if not _GLUED_DIGITS.search(word.text)]
    if not numbers or not others:
        return bool(numbers) and line.height > 1.25 * (line.font_size or line.height)
    return min(word.y for word in numbers) < sorted(others)[len(others) // 4] - _RISE * line.height


def _raised_digits(page: pypdf.PageObject) -> dict[str, str]:
    """Maps each number that runs into smaller digits, as in "4,2007", to how it should read."""
    runs: list[tuple[str, float, float]] = []

    def note(text: str, matrix: Any, text_matrix: Any, _font: Any, size: float) -> None:
        if text.strip("\n"):
            runs.append(
                (text.strip("\n"), abs(size * text_matrix[3] * matrix[3]), text_matrix[5] * matrix[3] + matrix[5])
            )

    page.extract_text(visitor_text=note)
    raised = {}
    for (text, size, height), (next_text, next_size, next_height) in itertools.pairwise(runs):
        base, mark = text.rpartition(" ")[2].strip(), next_text.strip()
        # pypdf does not tell the height of type that is raised by the `Ts` operator.
        is_raised = next_size < _SMALL_TYPE * size and next_height >= height
        if is_raised and re.search(r"\d[.,]?$", base) and _MARK.fullmatch(mark):
            raised[base + mark] = base + blocks.written(base, mark)
    return raised


def _with_superscript(word: str, raised: dict[str, str]) -> str:
    bare = word.rstrip(".,;:)")
    return raised[bare] + word[len(bare) :] if bare in raised else word
