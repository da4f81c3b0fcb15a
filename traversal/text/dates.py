"""Dates as people write them, in the forms that need no guess."""

import calendar
import re
from collections.abc import Iterable
from datetime import UTC, date, datetime, time, tzinfo

from traversal.errors import UsageError

When = str | date | datetime
"""A day or a time in any form that callers may give it."""

SUPPORTED_YEARS = range(1000, 9001)
"""These leave room to shift a date by centuries without overflow."""

MONTHS = "january february march april may june july august september october november december".split()  # noqa: SIM905
WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_SHORT_MONTHS = [name[:3] for name in MONTHS]
_MONTH_NAMES = "|".join(f"{name[:3]}(?:{name[3:]})?" for name in MONTHS)
MONTH_NAME = rf"(?P<month>{_MONTH_NAMES}|sept)"
_MONTH = rf"{MONTH_NAME}\.?"
DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th)?"
YEAR = r"(?P<year>\d{4})"
_FORMS = [
    # 2024, 2024-03, 2024_03_02, 2024-03-02T18:30
    re.compile(rf"{YEAR}(?:[-/._](?P<month>\d\d?)(?:[-/._](?P<day>\d\d?))?)?(?:[T ].*)?", re.I),
    # March 2024; Saturday, 2nd Mar 2024; 1:56 pm on 2 March, 2024
    re.compile(rf"(?:[\d:]+ ?[ap]m on |[a-z]+day,? )?(?:{DAY}[ -])?{_MONTH},?[ -]{YEAR}", re.I),
    # Saturday, March 2nd, 2024
    re.compile(rf"(?:[a-z]+day,? )?{_MONTH} {DAY},? {YEAR}", re.I),
]
_GAP = r"[-_., ]{0,2}"
_NAMED_YEAR = r"(?P<year>(?:19|20)\d\d)"
_IN_A_NAME = [
    re.compile(rf"(?<!\d){form}(?!\d)", re.I)
    for form in (
        rf"{_NAMED_YEAR}[-_. ](?P<month>\d\d?)[-_. ](?P<day>\d\d?)",
        rf"{_NAMED_YEAR}(?P<month>\d\d)(?P<day>\d\d)",
        rf"(?<![a-z]){DAY}{_GAP}(?:of )?{_MONTH}{_GAP}{_NAMED_YEAR}",
        rf"(?<![a-z]){_MONTH}{_GAP}{DAY}[-_., ]{{1,2}}{_NAMED_YEAR}",
        rf"{_NAMED_YEAR}{_GAP}{_MONTH}{_GAP}{DAY}",
        rf"(?<![a-z]){DAY}-?{_MONTH}-?(?P<year>\d\d)",  # 22-Aug-26
    )
]
_MONTH_IN_A_NAME = [
    re.compile(rf"(?<!\d){form}(?!\d)", re.I)
    for form in (rf"{_NAMED_YEAR}[-_](?P<month>\d\d)", rf"(?<![a-z]){_MONTH}{_GAP}{_NAMED_YEAR}")
]
# "25/3/2025" or "19.05.26", but no part of a longer version or address.
IN_DIGITS = re.compile(
    r"(?<![^\W_])(?<!\d[./-])(?:\d\d?([./_-])\d\d?\1(?:19|20)\d\d|\d\d([./_-])\d\d\2\d\d)(?![./-]?\d)(?![^\W_])"
)
_NOON = time(12)


def parse_date(text: str, whole: bool = False) -> date | None:
    """Reads a text that consists of one date, or returns None.

    A year or month stands for its first day, unless `whole` rules those out. 01/02/2024 is ambiguous and gives None.
    """
    for form in _FORMS:
        match = form.fullmatch(text.strip())
        if not match or (whole and not match["day"]):
            continue
        month = month_number(match["month"] or "1")
        try:
            return date(int(match["year"]), month, int(match["day"] or 1))
        except ValueError:
            return None
    return None


def last_day(text: str) -> date | None:
    """The last day of a month or year that is written without a day. None for anything else."""
    first = parse_date(text)
    if not first or parse_date(text, whole=True):
        return None
    month = 12 if text.strip().isdecimal() else first.month
    return date(first.year, month, calendar.monthrange(first.year, month)[1])


def readings(text: str) -> list[date]:
    """The days that a text's first date in digits may be: with the day, the month or a short year first."""
    match = IN_DIGITS.search(text)
    if not match:
        return []
    first, second, third = re.findall(r"\d+", match[0])
    orders = [(third, second, first), (third, first, second)]
    if len(third) == 2:
        orders = [(f"20{year}", month, day) for year, month, day in (*orders, (first, second, third))]
    days = [parse_date("-".join(order)) for order in orders]
    return list(dict.fromkeys(filter(None, days)))


def _first_date(name: str, forms: list[re.Pattern[str]]) -> date | None:
    for form in forms:
        for match in form.finditer(name):
            year, day = f"20{match['year']}"[-4:], match.groupdict().get("day") or 1
            if found := parse_date(f"{year}-{month_number(match['month'])}-{day}"):
                return found
    return None


def find_day(name: str) -> date | None:
    """The day that a file's name holds, if it can be only one."""
    possible = readings(name)
    return _first_date(name, _IN_A_NAME) or (possible[0] if len(possible) == 1 else None)


def find_date(name: str) -> date | None:
    """As `find_day`, with a month standing for its first day."""
    return find_day(name) or _first_date(name, _MONTH_IN_A_NAME)


def spelled_in(name: str) -> str:
    """The day or month that a file's name holds, as people would ask for it; or else ""."""
    if day := find_day(name):
        return spelled(day)
    month = find_date(name)
    return spelled(month).partition(" ")[2] if month else ""


def month_number(month: str) -> int:
    """The number of a month that is given in digits or by its English name, perhaps shortened."""
    return int(month) if month.isdigit() else _SHORT_MONTHS.index(month.lower()[:3]) + 1


def moment(when: When, zone: tzinfo | None = None) -> datetime:
    """Converts a day or time to an instant in UTC, or raises a `UsageError`.

    A time with no offset is read in the zone, and a day stands for its noon.
    """
    if isinstance(when, str):
        when = _parse_day_or_time(when) or when
    if not isinstance(when, date) or when.year not in SUPPORTED_YEARS:
        raise UsageError(f"{str(when)[:40]!r} is not a date; write it like 2024-03-02 or 2024-03-02T18:30.")
    instant = when if isinstance(when, datetime) else datetime.combine(when, _NOON)
    if not instant.tzinfo:
        instant = instant.replace(tzinfo=zone)
    return instant.astimezone(UTC)


def _parse_day_or_time(text: str) -> date | datetime | None:
    # `fromisoformat` would read a bare day as its midnight.
    if len(text.strip()) <= len("2024-03-02"):
        return parse_date(text)
    try:
        return datetime.fromisoformat(text.strip())
    except ValueError:
        return parse_date(text)


def spelled(day: date) -> str:
    """Writes a day the way answers show it, as in "2 March 2024"."""
    return f"{day.day} {MONTHS[day.month - 1].title()} {day.year}"


def years(terms: Iterable[str]) -> list[int]:
    """The terms that look like years, in order."""
    four_digits = [term for term in terms if len(term) == 4 and term.isascii() and term.isdigit()]
    return sorted(int(term) for term in four_digits if "1000" <= term < "2100")
