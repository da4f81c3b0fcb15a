"""Gives the columns of a data file their types, so that they can be added up and sorted.

A cell alone may be ambiguous, as "1,500" and "03/04/2026" are. The other cells of its table settle that.
"""

import re
from collections.abc import Sequence
from itertools import zip_longest
from typing import NamedTuple

from traversal.text import dates, words
from traversal.text.values import unit_named

Cell = str | int | float | None

_NUMBER = re.compile(
    r"(?P<bracket>\()?(?P<sign>[-−+])?(?P<before>[$€£¥₹]|[A-Z]{3} )? ?(?P<late_sign>[-−(])?"
    r"(?P<digits>[.,]?\d(?:[\d.,'’ ]*\d)?)(?P<power>[eE][-+]?\d{1,2})?(?P<last_sign>-)? ?(?P<after>[^\d\s()]{0,9})\)?"
)
_GROUPED = r"(?:\d*|[1-9]\d{{0,2}}(?:[{group}'’ ]\d\d\d?)*[{group}'’ ]\d{{3}})(?:[{point}]\d+)?"
_WITH_POINT = {
    ".": re.compile(_GROUPED.format(group=",", point=".")),
    ",": re.compile(_GROUPED.format(group=".", point=",")),
}
_CURRENCY = re.compile(r"[$€£¥₹]|[A-Z]{3}|(?i:euro|dollar|franc)s?")
_TIME = re.compile(r",? +(?P<hour>\d\d?)(?P<rest>:\d\d(?::\d\d)?)(?: ?(?P<half_day>[ap])\.?m\.?)?$", re.I)
_WITH_SLASHES = re.compile(r"\d\d?/\d\d?/\d\d\b")
_WITH_SHORT_YEAR = re.compile(r"\d\d?-[A-Za-z]{3}-\d\d")
_MOST_DIGITS = 15
"""A longer number is a code, and a float would change it."""
_LEAST_PHONE_DIGITS = 8


class Column(NamedTuple):
    """A column's values. An empty cell is None."""

    values: Sequence[Cell]
    is_numeric: bool = False
    remark: str = ""
    """What someone who counts with it must know."""
    measure: str = ""
    """The unit or scale that its numbers have lost, as it was written, unless that is a currency."""


def typed(rows: Sequence[Sequence[Cell]]) -> list[Column]:
    """The columns of some rows. Numbers become numbers, with 15% as 0.15, and dates become ISO text."""
    columns = [[None if cell == "" else cell for cell in column] for column in zip_longest(*rows)]
    numbers = {cell: match for column in columns for cell in set(column) if (match := _number_in(cell))}
    fitting = {
        point: sum(bool(form.fullmatch(one["digits"])) for one in numbers.values())
        for point, form in _WITH_POINT.items()
    }
    point = max(fitting, key=fitting.__getitem__)
    return [_as_dates(column) or _as_numbers(column, numbers, point) or Column(column) for column in columns]


def _number_in(cell: Cell) -> re.Match[str] | None:
    match = _NUMBER.fullmatch(cell) if isinstance(cell, str) else None
    if not match or not any(form.fullmatch(match["digits"]) for form in _WITH_POINT.values()):
        return None
    is_currency_code = len(match["after"]) == len("EUR") and match["after"].isupper()
    return match if not match["after"] or is_currency_code or unit_named(match["after"]) else None


def _is_code(number: re.Match[str]) -> bool:
    """As a postcode with a leading zero, a card's number or a telephone's."""
    digits = number["digits"]
    is_phone = number["sign"] == "+" and len(digits) >= _LEAST_PHONE_DIGITS
    return digits.isdecimal() and (is_phone or len(digits) > _MOST_DIGITS or (digits[0] == "0" and len(digits) > 1))


def _amount(number: re.Match[str], point: str) -> int | float:
    if not _WITH_POINT[point].fullmatch(number["digits"]):
        point = ".,".replace(point, "")
    digits = "".join(one for one in number["digits"] if one.isdecimal() or one == point).replace(",", ".")
    power = int(number["power"][1:] if number["power"] else 0) - 2 * (number["after"] == "%")
    is_negative = number["bracket"] or number["late_sign"] or number["last_sign"] or number["sign"] in ("-", "−")
    amount = float(f"{digits}e{power}") * (-1 if is_negative else 1)
    return int(amount) if amount.is_integer() and abs(amount) < 10**_MOST_DIGITS else amount


def _as_numbers(column: list[Cell], numbers: dict[Cell, re.Match[str]], point: str) -> Column | None:
    """None if most cells are no numbers. The few that are none, such as "n/a", would spoil a mean or a maximum."""
    others = [cell for cell in column if isinstance(cell, str) and cell not in numbers]
    written = [numbers[cell] for cell in set(column) if cell in numbers]
    if 2 * len(others) >= len(column) - column.count(None) or any(map(_is_code, written)):
        return None
    units = {(one["before"] or one["after"]).strip() for one in written} - {""}
    if len({unit_named(unit) or unit for unit in units}) > 1:
        return Column(column, remark=f"is text, since it mixes {' and '.join(sorted(units)[:3])}")
    measures = sorted({_measure(one) for one in written} - {""})
    bare = [_amount(one, point) for one in written if not _measure(one)]
    bare += [cell for cell in column if isinstance(cell, int | float)]
    # Zero is the same in every unit.
    if measures and (any(bare) or len(set(map(unit_named, measures))) > 1):
        return Column(column, remark=f"is text, since it mixes numbers with and without {measures[0]}")
    values = [
        _amount(numbers[cell], point) if cell in numbers else None if isinstance(cell, str) else cell for cell in column
    ]
    return Column(values, True, _left_out(others, "number"), "".join(measures[:1]))


def _measure(number: re.Match[str]) -> str:
    return "" if _CURRENCY.fullmatch(number["after"]) else number["after"]


def _left_out(cells: list[str], kind: str) -> str:
    if not cells:
        return ""
    return f"has NULL for {words.counted(len(cells), 'cell')} with no {kind}, such as {words.shorten(cells[0], 40)!r}"


def _as_dates(column: list[Cell]) -> Column | None:
    """None if most cells are no dates. The order of day and month is the one that fits them all."""
    texts = [cell for cell in column if isinstance(cell, str)]
    readings = {text: found for text in set(texts) if (found := _readings(text))}
    others = [text for text in texts if text not in readings]
    if 2 * (len(texts) - len(others)) <= len(column) - column.count(None):
        return None
    orders = [order for order in zip(*readings.values(), strict=True) if all(order)]
    if len(set(orders)) != 1:
        return Column(column, remark="is text, since its dates do not show whether the day or the month comes first")
    meant: dict[Cell, Cell] = dict(zip(readings, orders[0], strict=True))
    return Column([meant.get(cell) for cell in column], remark=_left_out(others, "date"))


def _readings(text: str) -> tuple[str | None, str | None] | None:
    """A date in ISO form, with any time of day: if its day comes first, and if its month does."""
    text, time = _apart_from_time(text)
    if text[:1].isdigit() and (written := dates.IN_DIGITS.match(text) or _WITH_SLASHES.match(text)):
        first, second, year = re.split(r"\D", written[0])
        year = year if len(year) > 2 else f"{19 if int(year) > 68 else 20}{year}"
        one, other = (dates.parse_date(f"{year}-{month}-{day}") for day, month in ((first, second), (second, first)))
        time = text[written.end() :] + time
        return (f"{one}{time}" if one else None, f"{other}{time}" if other else None) if one or other else None
    day = dates.find_day(text) if _WITH_SHORT_YEAR.fullmatch(text) else dates.parse_date(text, whole=True)
    if not day:
        return None
    iso = (text if text.startswith(str(day)) else str(day)) + time
    return iso, iso


def _apart_from_time(text: str) -> tuple[str, str]:
    """A text without the time of day at its end, and that time as it sorts, such as " 13:05"."""
    if not (time := _TIME.search(text)):
        return text, ""
    hour = int(time["hour"])
    if time["half_day"]:
        hour = hour % 12 + (12 if time["half_day"].lower() == "p" else 0)
    return text[: time.start()], f" {hour:02}{time['rest']}"
