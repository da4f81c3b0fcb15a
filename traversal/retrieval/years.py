"""How the years in a passage fit the years in a question."""

import math
from collections.abc import Iterable


def years(terms: Iterable[str]) -> list[int]:
    """The terms that look like years, in order."""
    four_digits = [term for term in terms if len(term) == 4 and term.isascii() and term.isdigit()]
    return sorted(int(term) for term in four_digits if "1000" <= term < "2100")


def features(asked: list[int], stated: list[int]) -> dict[str, float]:
    """How a passage's years fit. A state is mostly told where it begins, which may be before the year asked."""
    first, last = (asked[0], asked[-1]) if asked else (0, 0)
    stated = stated if asked else []
    return {
        "asks year": bool(asked),
        "first year": first in stated,
        "last year": last in stated,
        "year before": max((math.exp((year - first) / 5) for year in stated if year <= first), default=0),
        "year after": max((math.exp((last - year) / 5) for year in stated if year >= last), default=0),
        "years around": bool(stated) and stated[0] <= first and last <= stated[-1],
        "years within": sum(first <= year <= last for year in stated) / max(1, len(stated)),
    }
