"""Checks a quote against its source, and an answer against its quotes."""

import itertools
import re
import unicodedata
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from traversal.text import words
from traversal.text.dates import MONTHS
from traversal.text.numbers import NUMBER_WORDS

_STYLES = str.maketrans(dict.fromkeys("'‘’‚‛′\"“”„‟″«»‹›", "'"))
_NUMBER = re.compile(r"\d+(?:[.,]\d+)*")
_NAME = re.compile(r"(?<![\w’'-])(?:--?[A-Za-z][\w-]+|[A-ZÀ-Þ][\w-]*|\w+_\w+)")
_PLACEHOLDER = re.compile(r"(?:([A-Z])\1+-?)+")
_SHORT = 12
_NEGATIONS = frozenset({"not", "never", "cannot", "no", "t", "without", "none", "nor", "neither"})


class TextSpan(NamedTuple):
    """A stretch of a text, by the offsets of its characters."""

    start: int
    end: int


def locate(quote: str, text: str) -> TextSpan | None:
    """Where the quote stands in the text. White space and the style of quote marks may differ; nothing else."""
    wanted = "".join(unicodedata.normalize("NFC", quote).split()).translate(_STYLES)
    places = [at for at, character in enumerate(text) if not character.isspace()]
    packed = "".join(text[at] for at in places).translate(_STYLES)
    if not words.WORD.search(wanted):
        return None
    for match in re.finditer(f"(?={re.escape(wanted)})", packed):
        start, end = places[match.start()], places[match.start() + len(wanted) - 1] + 1
        if not _splits(text, start) and not _splits(text, end):
            return TextSpan(start, end)
    return None


def loosely(quote: str, text: str) -> str | None:
    """The span that has the quote's words with other markup or punctuation, to tell a model what it missed."""
    parts = re.findall(r"[^\W_]+", quote)[:100]
    match = re.search(r"[\W_]{1,12}".join(map(re.escape, parts)), text, re.I) if parts else None
    return words.squeeze(match[0]) if match else None


def _splits(text: str, at: int) -> bool:
    """A quote may not start or end inside a word or number: "code is 441" is not in "code is 4417"."""
    if at == 0 or at == len(text):
        return False
    pair = text[at - 1 : at + 1]
    in_number = re.fullmatch(r"\d[.,]\d", text[at - 1 : at + 2]) or re.fullmatch(
        r"\d[.,]\d", text[max(0, at - 2) : at + 1]
    )
    return bool(in_number) or (pair.isalnum() and not words.CJK.search(pair))


def _numbers(text: str) -> set[str]:
    digits = {number.replace(",", "").lstrip("0") or "0" for number in _NUMBER.findall(text)}
    return digits | {str(NUMBER_WORDS[word]) for word in words.words(text) if word in NUMBER_WORDS and word != "one"}


def _derived(numbers: set[str]) -> Iterator[str]:
    """Counts, sums and differences: what a conclusion may hold that no quote does."""
    yield from map(str, range(21))
    for a, b in itertools.combinations([int(n) for n in numbers if n.isdecimal() and len(n) < 20][:40], 2):
        yield from (str(a + b), str(abs(a - b)), str(abs(a - b) - 1))


def is_verdict(answer: str) -> bool:
    """Whether the answer opens with a bare yes or no."""
    return bool(re.match(r"(yes|no)\b(?! \w)", answer.strip(), re.I))


def unsupported(answer: str, question: str, sources: Sequence[str], inferred: bool, around: str = "") -> str | None:
    """What the answer says that its quotes do not. `sources` are the quotes with their titles and headings.

    An explanation may also name what is `around` its quotes, in the same passages. A short answer may not.
    """
    quoted = "\n".join(sources)
    answer = re.sub(r"(?m)(?:^|(?<=[.:;] ))\(?\d\d?[.)] |\bp\d+\b", "", answer)
    found, asked = set(words.terms(quoted)), set(words.terms(question))
    numbers = _numbers(quoted) | _numbers(question)
    numbers |= {part for number in numbers for part in number.split(".")}
    if stray := _numbers(answer) - numbers - set(_derived(numbers) if inferred else ()):
        return f"the number {min(stray)}"
    found |= {words.stem(month) for month in MONTHS if month[:3] in found}
    named = found | asked | NUMBER_WORDS.keys()
    named |= set(words.terms(around)) if len(answer.split()) > _SHORT else set()
    for name in _NAME.finditer(answer):
        # A capital that only opens a sentence marks no name, unless it is nearly all of the answer.
        opens = name[0].istitle() and answer[: name.start()].rstrip(' *-("“')[-1:] in ".!?:;\n"
        if opens and (len(answer.split()) > 3 or is_verdict(answer)):
            continue
        if not named.issuperset(words.terms(name[0])) and not _PLACEHOLDER.fullmatch(name[0]):
            return f"the name {name[0]!r}"
    if inferred:
        return None
    said = {term for term in words.terms(answer) if not term.isdigit() and term not in NUMBER_WORDS}
    new = said - asked or said
    if len(new - found) > len(new) / 2:
        return "most of its words"
    if {"not", "never", "cannot"} & set(words.words(answer)) and not _NEGATIONS & set(words.words(quoted)):
        return "its denial"
    return None
