"""Dates as people write them, in the forms that need no guess."""

import re
from datetime import UTC, date, datetime, time, tzinfo

from traversal.errors import UsageError

When = str | date | datetime

MONTHS = "january february march april may june july august september october november december".split()  # noqa: SIM905
_MONTH = rf"(?P<month>{'|'.join(f'{name[:3]}(?:{name[3:]})?' for name in MONTHS)}|sept)\.?"
_DAY, _YEAR = r"(?P<day>\d\d?)(?:st|nd|rd|th)?", r"(?P<year>\d{4})"
_FORMS = [
    re.compile(form, re.I)
    for form in (
        rf"{_YEAR}(?:[-/._](?P<month>\d\d?)(?:[-/._](?P<day>\d\d?))?)?(?:[T ].*)?",
        rf"(?:[\d:]+ ?[ap]m on |[a-z]+day,? )?(?:{_DAY}[ -])?{_MONTH},?[ -]{_YEAR}",
        rf"(?:[a-z]+day,? )?{_MONTH} {_DAY},? {_YEAR}",
    )
]


def parse_date(text: str, whole: bool = False) -> date | None:
    """A year or month stands for its first day, unless `whole` rules those out. 01/02/2024 is ambiguous."""
    for form in _FORMS:
        if (match := form.fullmatch(text.strip())) and (match["day"] or not whole):
            month = (match["month"] or "1").lower()
            number = int(month) if month.isdigit() else [name[:3] for name in MONTHS].index(month[:3]) + 1
            try:
                return date(int(match["year"]), number, int(match["day"] or 1))
            except ValueError:
                return None
    return None


def moment(when: When, zone: tzinfo | None = None) -> datetime:
    """In UTC. A time with no offset is read in the zone, and a day stands for its noon."""
    if isinstance(when, str):
        try:
            when = parse_date(when) or when if len(when.strip()) <= 10 else datetime.fromisoformat(when.strip())
        except ValueError:
            when = parse_date(str(when)) or when
    if not isinstance(when, date) or not 1000 <= when.year <= 9000:
        raise UsageError(f"{str(when)[:40]!r} is not a date; write it like 2024-03-02 or 2024-03-02T18:30.")
    exact = when if isinstance(when, datetime) else datetime.combine(when, time(12))
    return (exact if exact.tzinfo else exact.replace(tzinfo=zone)).astimezone(UTC)


def spelled(day: date) -> str:
    return f"{day.day} {MONTHS[day.month - 1].title()} {day.year}"
