"""Puts two sub-answers together, by their parsed values and units. What cannot be parsed is not compared."""

import re
from decimal import Decimal
from typing import NamedTuple

from traversal.plans import Comparison
from traversal.text import words
from traversal.text.dates import MONTHS
from traversal.text.values import spell_dates, values

_MONTHS = {name[:length]: number for number, name in enumerate(MONTHS, 1) for length in (3, 4, len(name))}


class Combined(NamedTuple):
    """The answer to a comparison."""

    answer: str
    is_certain: bool = True
    """False if it rests on words that differ, since one thing can have two names."""


def _date(text: str) -> list[int]:
    """The year, and the month and the day as far as they are given."""
    text = spell_dates(text)
    year = re.search(r"(?<![\d,.])\d{3,4}(?![\d,.]?\d)", text)
    if not year:
        return []
    before = text[: year.start()]
    month = [_MONTHS[word] for word in words.words(before) if word in _MONTHS][:1]
    day = [int(number) for number in re.findall(r"\d\d?", before)][:1] if month else []
    return [-int(year[0]) if re.search(r"\bBCE?\b", text) else int(year[0]), *month, *day]


def _date_order(a: str, b: str) -> int | None:
    first, second = _date(a), _date(b)
    if not (first and second):
        return None
    for one, other in zip(first, second, strict=False):
        if one != other:
            return one - other
    return 0 if len(first) == len(second) else None


def _amount_order(a: str, b: str) -> Decimal | None:
    firsts = [found[0] for found in (values(a), values(b)) if found and found[0].amounts]
    if len(firsts) < 2 or len({value.units[0].dimension if value.units else "" for value in firsts}) > 1:
        return None
    sizes = []
    for value in firsts:
        # "1,500" and "1.500" are both read as English has them.
        amount = max(value.amounts, key=abs) if "," in value.digits else min(value.amounts, key=abs)
        sizes.append(amount * (value.units[0].factor if value.units else 1))
    return sizes[0] - sizes[1]


def _same(a: str, b: str) -> Combined:
    first, second = words.term_set(a), words.term_set(b)
    if first == second:
        return Combined("yes")
    if all(len(text.split()) <= 2 for text in (a, b)) and (order := _amount_order(a, b)) is not None:
        return Combined("no" if order else "yes", is_certain=not (_date(a) and _date(b)) or bool(order))
    return Combined("yes" if first <= second or second <= first else "no", is_certain=False)


def combine(plan: Comparison, a: str, b: str) -> Combined | None:
    """The answer to a comparison from those to its two sub-questions, or None if they do not settle it."""
    if plan.how == "same":
        return _same(a, b)
    if plan.how == "each":
        return Combined(a if words.key(a) == words.key(b) else f"{plan.options[0]}: {a}; {plan.options[1]}: {b}")
    order = _date_order(a, b) if plan.how in ("earlier", "later") else _amount_order(a, b)
    if not order:
        return None
    return Combined(plan.options[(order < 0) != (plan.how in ("earlier", "less"))])
