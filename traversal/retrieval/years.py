"""How the years in a passage fit the years in a question."""

import math
from collections.abc import Iterable

SIGNALS = ("asks year", "first year", "last year", "year before", "year after", "years around", "years within")


def years(terms: Iterable[str]) -> list[int]:
    return sorted(int(t) for t in terms if len(t) == 4 and t.isascii() and t.isdigit() and "1000" <= t < "2100")


def fit(asked: list[int], told: list[int]) -> list[float]:
    """In the order of `SIGNALS`. A state is mostly told where it begins, which may be before the year asked."""
    if not asked or not told:
        return [float(bool(asked)), *[0.0] * (len(SIGNALS) - 1)]
    first, last = asked[0], asked[-1]
    return [
        1,
        first in told,
        last in told,
        max((math.exp((year - first) / 5) for year in told if year <= first), default=0),
        max((math.exp((last - year) / 5) for year in told if year >= last), default=0),
        told[0] <= first and last <= told[-1],
        sum(first <= year <= last for year in told) / len(told),
    ]
