"""The names of frames, and the numbers of chapters."""

import re

from traversal.text import words
from traversal.text.words import NUMBER_WORD_PATTERN, NUMBER_WORDS

_ROMAN = {"i": 1, "v": 5, "x": 10, "l": 50, "c": 100}
# "Chapter 12", "ch. IV", "chapter_three", "chapter -0.5"
_CHAPTER = re.compile(
    rf"(?<![a-z])(?:chapter|ch\.?)[ _:-]*(-?\d{{1,4}}(?:\.\d+)?|(?<![a-z])(?:[ivxlc]+|{NUMBER_WORD_PATTERN})\b)", re.I
)


def normalize_frame(name: str) -> str | None:
    """Gives a frame's name its stored form, so that "Novel / Part  One" is "novel/part one". None if it is empty."""
    parts = [" ".join(part.split()).casefold() for part in name.split("/")]
    return words.bounded("/".join(part for part in parts if part)) or None


def inherited(name: str | None) -> tuple[list[str], list[str]]:
    """The frames that this one sees whole, and those of which it sees only common knowledge.

    A part that starts with `@` is a point of view: it knows nothing of what is outside it unless that is common.
    """
    parts = (name or "").split("/")
    lineage = ["/".join(parts[: depth + 1]) for depth in range(len(parts))]
    viewpoints = [depth for depth, part in enumerate(parts) if part.startswith("@")]
    if not viewpoints:
        return lineage, []
    innermost = viewpoints[-1]
    # What lies outside a top-level point of view is the unnamed frame.
    return lineage[innermost:], lineage[:innermost] or [""]


def chapter(text: str) -> float | None:
    """The number of the first chapter that the text names, in digits, words or Roman numerals."""
    match = _CHAPTER.search(text)
    if not match:
        return None
    number = match[1].lower()
    if number in NUMBER_WORDS:
        return NUMBER_WORDS[number]
    if number[0] in _ROMAN:
        return _roman_value(number)
    return float(number)


def _roman_value(numeral: str) -> int:
    values = [_ROMAN[letter] for letter in numeral]
    total = 0
    for value, following in zip(values, [*values[1:], 0], strict=True):
        total += -value if value < following else value
    return total
