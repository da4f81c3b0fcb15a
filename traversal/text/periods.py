"""The days, weeks and months that a question names."""

import calendar
import re
from datetime import date
from typing import NamedTuple

from traversal.text import relative_dates, sources
from traversal.text.dates import IN_DIGITS, MONTHS, SUPPORTED_YEARS, readings

_SHORT_MONTHS = [name[:3] for name in MONTHS]
_MONTH = "(?P<month>" + "|".join(f"{name[:3]}(?:{name[3:]})?" for name in MONTHS) + "|sept)"
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th)?"
_YEAR = r"(?P<year>\d{4})"
_FORMS = [
    re.compile(rf"\b{form}\b", re.I)
    for form in (
        rf"{_YEAR}-(?P<month>\d\d)(?:-(?P<day>\d\d))?",
        rf"{_DAY} (?:of )?{_MONTH}(?:\.?,? {_YEAR})?",
        rf"{_MONTH}\.? (?:the )?{_DAY}(?:,? {_YEAR})?",
        rf"{_MONTH}\.?,? (?:of )?{_YEAR}",
        # A month alone may be a person's name, or the verb "may".
        rf"(?:in|during|last|this|the) {_MONTH}",
    )
]
_LIKE_A_VERSION = re.compile(r"\d\d\.\d\d\.\d\d")
_LEAP_YEAR = 2000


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
    found = {match.span(): [Period(match[0], *days)] for match, days in relative_dates.spans(text, today)}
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
    month = int(parts["month"]) if parts["month"].isdigit() else _SHORT_MONTHS.index(parts["month"].lower()[:3]) + 1
    year = int(parts.get("year") or _LEAP_YEAR)
    if year not in SUPPORTED_YEARS:
        return None
    try:
        first = date(year, month, int(parts.get("day") or 1))
    except ValueError:
        return None
    last = first if parts.get("day") else first.replace(day=calendar.monthrange(year, month)[1])
    return Period(re.sub(r"(?i)^(in|during|the) ", "", match[0]), first, last, has_year=bool(parts.get("year")))
