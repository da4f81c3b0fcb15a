"""The names of frames, and the numbers of chapters."""

import re

from traversal.text.numbers import NUMBER_WORD_PATTERN, NUMBER_WORDS

_ROMAN = {"i": 1, "v": 5, "x": 10, "l": 50, "c": 100}
_CHAPTER = re.compile(
    rf"(?<![a-z])(?:chapter|ch\.?)[ _:-]*(-?\d{{1,4}}(?:\.\d+)?|(?<![a-z])(?:[ivxlc]+|{NUMBER_WORD_PATTERN})\b)", re.I
)


def normalize_frame(name: str) -> str | None:
    return "/".join(filter(None, (" ".join(part.split()).casefold() for part in name.split("/")))) or None


def inherited(name: str | None) -> tuple[list[str], list[str]]:
    """The frames that this one sees whole, and those of which it sees only common knowledge.

    A part that starts with `@` is a point of view: it knows nothing of what is outside it unless that is common.
    """
    parts = (name or "").split("/")
    above = ["/".join(parts[: n + 1]) for n in range(len(parts))]
    last = max((n for n, part in enumerate(parts) if part.startswith("@")), default=0)
    return above[last:], above[:last] or ([""] if parts[0].startswith("@") else [])


def chapter(text: str) -> float | None:
    if not (match := _CHAPTER.search(text)):
        return None
    number = match[1].lower()
    if number in NUMBER_WORDS:
        return NUMBER_WORDS[number]
    if number[0] in _ROMAN:
        values = [_ROMAN[letter] for letter in number]
        return sum(-value if value < after else value for value, after in zip(values, [*values[1:], 0], strict=True))
    return float(number)
