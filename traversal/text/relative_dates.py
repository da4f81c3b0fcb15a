"""Expressions like "yesterday", read against the day on which they were said."""

import re
from collections.abc import Iterator
from datetime import date, timedelta

from traversal.text.dates import MONTHS, spelled
from traversal.text.numbers import NUMBER_WORDS

_DAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_COUNTS = NUMBER_WORDS | {"a": 1, "an": 1, "a couple of": 2}
_NEAR = {"the day before yesterday": -2, "the day after tomorrow": 2, "yesterday": -1, "last night": -1, "tomorrow": 1}
_NEAR |= dict.fromkeys(("today", "tonight", "this morning", "this afternoon", "this evening"), 0)
_UNIT = "day|week|month|year"
_EXPRESSION = re.compile(
    rf"\b(?:(?P<near>{'|'.join(_NEAR)})"
    rf"|(?P<way>last|this past|next|this) (?P<named>{'|'.join(_DAYS)}|fri|tues?|thurs?|weekend|week|month|year)"
    rf"|(?P<count>\d{{1,3}}|{'|'.join(sorted(_COUNTS, key=len, reverse=True))}) (?P<unit>{_UNIT})s? ago)\b",
    re.I,
)


def _shifted(day: date, unit: str, count: int) -> str:
    """As exact as the unit, and no more."""
    if unit == "year":
        return str(day.year + count)
    if unit == "month":
        year, month = divmod(day.year * 12 + day.month - 1 + count, 12)
        return f"{MONTHS[month].title()} {year}"
    if unit == "week":
        return f"the week of {spelled(day + timedelta(7 * count - day.weekday()))}"
    return spelled(day + timedelta(count))


def _meaning(match: re.Match[str], day: date) -> str:
    if match["near"]:
        return _shifted(day, "day", _NEAR[match["near"].lower()])
    if count := match["count"]:
        return _shifted(day, match["unit"].lower(), -(int(count) if count.isdigit() else _COUNTS[count.lower()]))
    step, named = {"next": 1, "this": 0}.get(match["way"].lower(), -1), match["named"].lower()
    if named in ("week", "month", "year"):
        return _shifted(day, named, step)
    if named == "weekend":
        return f"the weekend of {_shifted(day, 'day', 5 - day.weekday() + 7 * step)}"
    ahead = [name[:3] for name in _DAYS].index(named[:3]) - day.weekday()
    return _shifted(day, "day", step * ((step * ahead) % 7 or 7) if step else ahead)


def resolved(text: str, day: date) -> Iterator[tuple[str, str]]:
    """Each expression with what it means."""
    for match in _EXPRESSION.finditer(text) if 1000 <= day.year <= 9000 else ():
        yield match[0], _meaning(match, day)
