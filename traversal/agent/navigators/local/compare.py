"""Puts two sub-answers together. Code compares dates and numbers far better than the reader does."""

import re

from traversal.agent.navigators.local import lexicon
from traversal.plans import Comparison
from traversal.text import words
from traversal.text.dates import MONTHS
from traversal.text.numbers import NUMBER_WORDS, SCALE_WORDS

_MONTHS = [name[:3] for name in MONTHS]


def _date(text: str) -> tuple[float, ...] | None:
    if iso := re.search(r"(\d{4})-(\d\d)-(\d\d)", text):
        return tuple(map(int, iso.groups()))
    if not (year := re.search(r"(?<!\d)\d{3,4}(?!\d)", text)):
        return None
    before = text[: year.start()]
    month = next((_MONTHS.index(word[:3]) + 1 for word in words.words(before) if word[:3] in _MONTHS), 0)
    day = re.search(r"\d\d?", before)
    return -int(year[0]) if re.search(r"\bBCE?\b", text) else int(year[0]), month, int(day[0]) if day else 0


def _amount(text: str) -> tuple[float, ...] | None:
    if match := re.search(r"(\d+(?:,\d{3})*(?:\.\d+)?)\s*(\w*)", text):
        return (float(match[1].replace(",", "")) * SCALE_WORDS.get(match[2].lower(), 1),)
    return next(((NUMBER_WORDS[word],) for word in words.words(text) if word in NUMBER_WORDS), None)


def _alike(a: str, b: str) -> bool:
    """Four letters are enough to match "Italy" with "Italian"."""
    first, second = (" ".join(lexicon.COUNTRIES.get(word, word) for word in words.words(text)) for text in (a, b))
    return bool({term[:4] for term in words.terms(first)} & {term[:4] for term in words.terms(second)} - {"unit"})


def _common(a: str, b: str) -> str | None:
    """Of each item in the first list, the words that the second has too."""
    other = words.term_set(b)
    items = ([word for word in item.split() if words.term_set(word) & other] for item in re.split(r",|;|\band\b", a))
    return ", ".join(dict.fromkeys(" ".join(item) for item in items if item)) or None


def combine(plan: Comparison, a: str, b: str) -> str | None:
    """The answer to a comparison from those to its two sub-questions, or None if they do not settle it."""
    if plan.how == "same":
        return "yes" if _alike(a, b) else "no"
    if plan.how == "both":
        return "yes" if a == b == "yes" else "no"
    if plan.how == "each":
        return a if words.key(a) == words.key(b) else f"{plan.options[0]}: {a}; {plan.options[1]}: {b}"
    if plan.how == "common":
        return _common(a, b)
    if plan.how == "choice":
        return None
    measure = _date if plan.how in ("earlier", "later") else _amount
    first, second = measure(a), measure(b)
    if first is None or second is None or first == second:
        return None
    return plan.options[(first < second) != (plan.how in ("earlier", "less"))]
