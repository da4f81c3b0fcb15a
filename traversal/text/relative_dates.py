"""Expressions like "yesterday", read against the day on which they were said."""

import re
from collections.abc import Iterator
from datetime import date, timedelta

from traversal.text.dates import MONTHS, SUPPORTED_YEARS, spelled
from traversal.text.numbers import NUMBER_WORDS

_WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_SHORT_WEEKDAYS = [name[:3] for name in _WEEKDAYS]
_SATURDAY = _WEEKDAYS.index("saturday")
_COUNTS = NUMBER_WORDS | {"a": 1, "an": 1, "a couple of": 2}
_DIRECTIONS = {"next": 1, "this": 0}
"""Any other word, such as "last", points to the past."""
_DAY_OFFSETS = {
    "the day before yesterday": -2,
    "the day after tomorrow": 2,
    "yesterday": -1,
    "last night": -1,
    "tomorrow": 1,
    "today": 0,
    "tonight": 0,
    "this morning": 0,
    "this afternoon": 0,
    "this evening": 0,
}
_COUNT_WORDS = "|".join(sorted(_COUNTS, key=len, reverse=True))
_PERIODS = "|".join(_WEEKDAYS) + "|fri|tues?|thurs?|weekend|week|month|year"
_EXPRESSION = re.compile(
    rf"\b(?:(?P<nearby_day>{'|'.join(_DAY_OFFSETS)})"  # "yesterday"
    rf"|(?P<direction>last|this past|next|this) (?P<period>{_PERIODS})"  # "next Friday"
    rf"|(?P<count>\d{{1,3}}|{_COUNT_WORDS}) (?P<unit>day|week|month|year)s? ago)\b",  # "two weeks ago"
    re.I,
)


def resolved(text: str, day: date) -> Iterator[tuple[str, str]]:
    """Finds the relative dates in a text said on `day`, and pairs each with its meaning.

    For example, ("yesterday", "1 March 2024").
    """
    if day.year not in SUPPORTED_YEARS:
        return
    for match in _EXPRESSION.finditer(text):
        yield match[0], _meaning(match, day)


def _meaning(match: re.Match[str], day: date) -> str:
    """Spells out the day or period that one expression refers to."""
    if match["nearby_day"]:
        return _shifted(day, "day", _DAY_OFFSETS[match["nearby_day"].lower()])
    if match["count"]:
        written = match["count"].lower()
        count = int(written) if written.isdigit() else _COUNTS[written]
        return _shifted(day, match["unit"].lower(), -count)
    direction = _DIRECTIONS.get(match["direction"].lower(), -1)
    period = match["period"].lower()
    if period in ("week", "month", "year"):
        return _shifted(day, period, direction)
    if period == "weekend":
        saturday = _shifted(day, "day", _SATURDAY - day.weekday() + 7 * direction)
        return f"the weekend of {saturday}"
    return _shifted(day, "day", _days_to_weekday(day, _SHORT_WEEKDAYS.index(period[:3]), direction))


def _days_to_weekday(day: date, weekday: int, direction: int) -> int:
    """The offset to a weekday in the same week, or to its nearest occurrence strictly before or after `day`."""
    within_week = weekday - day.weekday()
    if direction == 0:
        return within_week
    distance = (direction * within_week) % 7 or 7
    return direction * distance


def _shifted(day: date, unit: str, count: int) -> str:
    """Spells out the time `count` units from `day`, as exactly as the unit and no more."""
    if unit == "year":
        return str(day.year + count)
    if unit == "month":
        year, month = divmod(day.year * 12 + day.month - 1 + count, 12)
        return f"{MONTHS[month].title()} {year}"
    if unit == "week":
        monday = day + timedelta(7 * count - day.weekday())
        return f"the week of {spelled(monday)}"
    return spelled(day + timedelta(count))
