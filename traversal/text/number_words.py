"""Turns numbers that are spelled out into digits. The words of each language come from ICU."""

import functools
import itertools
import re

from icu4py.messageformat import MessageFormat

_WORD = re.compile(r"[^\W\d_]+")
_SCALES = (100, 1000, 10**6, 10**9)
_LONGEST = 4
"""Words of one number below a thousand."""
_ENDINGS = {1: "st", 2: "nd", 3: "rd"}


@functools.cache
def _table(language: str, rules: str = "") -> dict[tuple[str, ...], int]:
    """The numbers below a thousand, the round ones above, and the names of the scales, by their words."""
    form = MessageFormat(f"{{n,spellout{rules}}}", language)
    numbers = range(1, 100) if rules else [*range(1000), *range(1000, 10_000, 100), *range(10_000, 100_000, 1000)]

    def spelled(number: int) -> tuple[str, ...]:
        return tuple(_WORD.findall(form.format({"n": number}).replace("\xad", "").casefold()))

    table = {name: number for number in numbers if len(name := spelled(number)) == 1 or number < 100}
    for scale, factor in itertools.product(() if rules else _SCALES, (1, 2)):
        if len(name := spelled(factor * scale)) > 1:
            table[name[-1:]] = scale
    return table


def _number_at(names: list[str], start: int, table: dict[tuple[str, ...], int]) -> tuple[int, int] | None:
    """The longest number of a table that starts at a word, and where it ends."""
    ends = range(min(len(names), start + _LONGEST), start, -1)
    return next(((table[key], end) for end in ends if (key := tuple(names[start:end])) in table), None)


def _cardinal_at(names: list[str], start: int, language: str) -> tuple[int, int]:
    """As "two thousand and five". It ends where it starts if there is none."""
    total, group, last, end = 0, 0, 0, start
    while found := _number_at(names, end + (last >= 100 and names[end : end + 1] == ["and"]), _table(language)):
        number = found[0]
        if number in _SCALES and (end == start or 0 < group < number):
            group = max(1, group) * number
            total, group = (total + group, 0) if number >= 1000 else (total, group)
        elif end == start or (last >= 100 and 0 < number < last):
            group += number
        else:
            break
        last, end = found
    return total + group, end


def to_digits(text: str, language: str, least: int) -> str:
    """The text with digits for its number words. A word that stands alone for less than `least` stays."""
    # Only a space or a hyphen joins the words of one number.
    return re.sub(r"(?<!\w)[^\W\d_]+(?:[ -]+[^\W\d_]+)*", lambda run: _in_run(run[0], language, least), text)


def _in_run(text: str, language: str, least: int) -> str:
    found = list(_WORD.finditer(text))
    names, parts, copied_to, start = [word[0].casefold() for word in found], [], 0, 0
    while start < len(names):
        number, end = _cardinal_at(names, start, language)
        written = str(number)
        if language == "en" and (ordinal := _number_at(names, start, _table("en", ",%spellout-ordinal"))):
            number, end = ordinal
            written = f"{number}{'th' if 10 < number < 14 else _ENDINGS.get(number % 10, 'th')}"
        elif end > start and names[end : end + 1] == ["point"]:
            while (digit := _table(language).get(tuple(names[end + ("." not in written) :][:1]), 10)) < 10:
                written, end = (f"{written}{digit}", end + 1) if "." in written else (f"{written}.{digit}", end + 2)
        if end > start + 1 or (end > start and number >= least):
            parts += [text[copied_to : found[start].start()], written]
            copied_to = found[end - 1].end()
        start = max(end, start + 1)
    return "".join(parts) + text[copied_to:]
