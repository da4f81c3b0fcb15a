"""The days, weeks and months that a text names, outright or with words like "yesterday"."""

import calendar
import re
from collections.abc import Iterator
from datetime import date, timedelta
from typing import NamedTuple

from traversal.text import sources
from traversal.text.dates import (
    DAY,
    IN_DIGITS,
    MONTH_NAME,
    MONTHS,
    SUPPORTED_YEARS,
    WEEKDAYS,
    YEAR,
    month_number,
    readings,
    spelled,
)
from traversal.text.words import NUMBER_WORDS

_FORMS = [
    re.compile(rf"\b{form}\b", re.I)
    for form in (
        rf"{YEAR}-(?P<month>\d\d)(?:-(?P<day>\d\d))?",
        rf"{DAY} (?:of )?{MONTH_NAME}(?:\.?,? {YEAR})?",
        rf"{MONTH_NAME}\.? (?:the )?{DAY}(?:,? {YEAR})?",
        rf"{MONTH_NAME}\.?,? (?:of )?{YEAR}",
        # A month alone may be a person's name, or the verb "may".
        rf"(?:in|during|last|this|the) {MONTH_NAME}",
    )
]
_LIKE_A_VERSION = re.compile(r"\d\d\.\d\d\.\d\d")
_LEAP_YEAR = 2000

_SHORT_WEEKDAYS = [name[:3] for name in WEEKDAYS]
_SATURDAY = WEEKDAYS.index("saturday")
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
_PERIODS = "|".join(WEEKDAYS) + "|fri|tues?|thurs?|weekend|week|month|year"
_EXPRESSION = re.compile(
    rf"\b(?:(?P<nearby_day>{'|'.join(_DAY_OFFSETS)})"  # "yesterday"
    rf"|(?P<direction>last|this past|next|this) (?P<period>{_PERIODS})"  # "next Friday"
    rf"|(?P<count>\d{{1,3}}|{_COUNT_WORDS}) (?P<unit>day|week|month|year)s? ago)\b",  # "two weeks ago"
    re.I,
)


class Period(NamedTuple):
    """A span of days, as a text names it."""

    text: str
    first: date
    last: date
    has_year: bool = True
    """If not, it stands for these days of some year."""

    def includes(self, day: date) -> bool:
        """Whether a day lies within it."""
        first, last = (self.first, self.last) if self.has_year else self.in_year(day.year)
        return first <= day <= last

    def latest(self, today: date) -> tuple[date, date]:
        """Its first and last day. If it has no year, they are of the last time that it began."""
        if self.has_year:
            return self.first, self.last
        this_year = self.in_year(today.year)
        return this_year if this_year[0] <= today else self.in_year(today.year - 1)

    def in_year(self, year: int) -> tuple[date, date]:
        """The first and last day that it has in a year."""
        month = self.first.month
        length = calendar.monthrange(year, month)[1]
        return date(year, month, min(self.first.day, length)), date(year, month, min(self.last.day, length))


def named_in(text: str, today: date) -> list[Period]:
    """The periods within which a text asks. A date that only bounds a time, as in "before 3 May", is none.

    A date such as 11/3/2025 gives each of its readings.
    """
    found = {match.span(): [Period(match[0], *days)] for match, days in _relative_spans(text, today)}
    for match in IN_DIGITS.finditer(text):
        if not _LIKE_A_VERSION.fullmatch(match[0]):
            found[match.span()] = [Period(match[0], day, day) for day in readings(match[0])]
    for form in _FORMS:
        for match in form.finditer(text):
            is_taken = any(start < match.end() and match.start() < end for start, end in found)
            if not is_taken and (period := _period(match)):
                found[match.span()] = [period]
    if any(sources.is_shifted(text, start) for start, _ in found):
        return []
    return [period for possible in found.values() for period in possible]


def _period(match: re.Match[str]) -> Period | None:
    parts = match.groupdict()
    month = month_number(parts["month"])
    year = int(parts.get("year") or _LEAP_YEAR)
    if year not in SUPPORTED_YEARS:
        return None
    try:
        first = date(year, month, int(parts.get("day") or 1))
    except ValueError:
        return None
    last = first if parts.get("day") else first.replace(day=calendar.monthrange(year, month)[1])
    return Period(re.sub(r"(?i)^(in|during|the) ", "", match[0]), first, last, has_year=bool(parts.get("year")))


def resolved(text: str, day: date) -> Iterator[tuple[str, str]]:
    """Finds the relative dates in a text said on `day`, and pairs each with its meaning.

    For example, ("yesterday", "1 March 2024").
    """
    for match, (first, last) in _relative_spans(text, day):
        yield match[0], _spelled_span(first, last)


def _relative_spans(text: str, day: date) -> Iterator[tuple[re.Match[str], tuple[date, date]]]:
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
