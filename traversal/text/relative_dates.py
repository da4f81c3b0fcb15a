"""Expressions like "yesterday", read against the day on which they were said."""

import calendar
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
    for match, (first, last) in spans(text, day):
        yield match[0], _spelled_span(first, last)


def spans(text: str, day: date) -> Iterator[tuple[re.Match[str], tuple[date, date]]]:
    """As `resolved`, with the first and last day that each expression stands for."""
    if day.year not in SUPPORTED_YEARS:
        return
    for match in _EXPRESSION.finditer(text):
        yield match, _meaning(match, day)


def _meaning(match: re.Match[str], day: date) -> tuple[date, date]:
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
        saturday = day + timedelta(_SATURDAY - day.weekday() + 7 * direction)
        return saturday, saturday + timedelta(1)
    return _shifted(day, "day", _days_to_weekday(day, _SHORT_WEEKDAYS.index(period[:3]), direction))


def _days_to_weekday(day: date, weekday: int, direction: int) -> int:
    """The offset to a weekday in the same week, or to its nearest occurrence strictly before or after `day`."""
    within_week = weekday - day.weekday()
    if direction == 0:
        return within_week
    distance = (direction * within_week) % 7 or 7
    return direction * distance


def _shifted(day: date, unit: str, count: int) -> tuple[date, date]:
    """The first and last day of the year, month, week or day that lies `count` units from `day`."""
    if unit == "year":
        return date(day.year + count, 1, 1), date(day.year + count, 12, 31)
    if unit == "month":
        year, month = divmod(day.year * 12 + day.month - 1 + count, 12)
        return date(year, month + 1, 1), date(year, month + 1, calendar.monthrange(year, month + 1)[1])
    if unit == "week":
        monday = day + timedelta(7 * count - day.weekday())
        return monday, monday + timedelta(6)
    return day + timedelta(count), day + timedelta(count)


def _spelled_span(first: date, last: date) -> str:
    """Spells out a day or a period, as exactly as its length and no more."""
    days = (last - first).days + 1
    if days > 31:
        return str(first.year)
    if days > 7:
        return f"{MONTHS[first.month - 1].title()} {first.year}"
    return {1: "", 2: "the weekend of ", 7: "the week of "}[days] + spelled(first)
