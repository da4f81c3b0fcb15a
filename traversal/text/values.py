"""The numbers in a text as values, with their sign, scale and unit, however they are written."""

import re
import unicodedata
from dataclasses import dataclass
from decimal import Decimal
from typing import NamedTuple

from traversal.text.dates import parse_date, spelled
from traversal.text.number_words import to_digits

# A name may also end in "s". Symbols that are everyday words too, such as "in", are left out.
_NAMES = {
    "length": {
        "0.001": "mm millimetre millimeter мм",
        "0.01": "cm centimetre centimeter см",
        "1": "m metre meter м",
        "1000": "km kilometre kilometer км",
        "0.0254": "inch inches",
        "0.3048": "ft foot feet",
        "0.9144": "yd yard",
        "1609.344": "mi mile",
    },
    "mass": {
        "0.000001": "µg μg ug mcg microgram",
        "0.001": "mg milligram мг",
        "1": "g gram gramme г",
        "1000": "kg kilo kilogram кг",
        "1000000": "tonne ton",
        "28.349523": "oz ounce",
        "453.59237": "lb",
    },
    "volume": {
        "0.001": "ml millilitre milliliter мл",
        "0.005": "tsp teaspoon",
        "0.015": "tbsp tablespoon",
        "1": "l litre liter л",
        "3.785412": "gallon",
    },
    "duration": {
        "0.001": "ms millisecond",
        "1": "sec second",
        "60": "min minute",
        "3600": "h hr hour",
        "86400": "day",
        "604800": "week",
        "1209600": "fortnight",
        "2628000": "month",
        "31536000": "year yr",
        "315360000": "decade",
        "3153600000": "century centuries",
    },
    "data": {
        "1": "byte",
        "1e3": "kb kib kilobyte",
        "1e6": "mb mib megabyte",
        "1e9": "gb gib gigabyte",
        "1e12": "tb tib terabyte",
    },
    "power": {"1": "w watt", "1e3": "kw kilowatt", "1e6": "mw megawatt", "1e9": "gw gigawatt"},
    "energy": {"1": "wh", "1e3": "kwh", "1e6": "mwh"},
    "voltage": {"0.001": "mv millivolt", "1": "v volt", "1e3": "kv kilovolt"},
    "frequency": {"1": "hz hertz", "1e3": "khz", "1e6": "mhz", "1e9": "ghz"},
    "pressure": {"1": "pa", "1e3": "kpa", "1e6": "mpa", "1e5": "bar", "6894.757": "psi"},
    "speed": {"1": "km/h kph", "1.609344": "mph", "1.852": "knot"},
    "share": {"1": "% percent"},
    "celsius": {"1": "°c ℃ celsius"},
    "fahrenheit": {"1": "°f ℉ fahrenheit"},
    "euro": {"1": "€ eur euro"},
    "dollar": {"1": "$ usd dollar"},
    "sterling": {"1": "£ gbp"},
    "yen": {"1": "¥ jpy yen 円"},
    "rupee": {"1": "₹ inr rupee"},
    "franc": {"1": "chf franc"},
}

_SCALES = {
    10**2: "hundred",
    10**3: "thousand k 1000 тыс тысяч тысячи tsd हज़ार हजार ألف آلاف",
    10**4: "万 萬 만",
    10**5: "lakh लाख",
    10**6: "million millions mn mio millionen millones milhões milioni млн миллион миллиона миллионов "
    "مليون ملايين 1000000",
    10**7: "crore करोड़",
    10**8: "億 亿 억",
    10**9: "billion bn mrd milliarde milliarden milliard milliards млрд миллиард миллиарда миллиардов مليار 1000000000",
    10**12: "trillion tn",
}
_SCALE_OF = {word: scale for scale, names in _SCALES.items() for word in names.split()}
_IDIOMS = {
    r"\b(\d+) and a half\b": r"\1.5",
    r"\ban? ([a-z]+) and a half\b": r"1.5 \1",
    r"(?<![\d/])1/2(?![\d/])": "0.5",
    r"(?<![\d/])1/4(?![\d/])": "0.25",
    r"(?<![\d/])3/4(?![\d/])": "0.75",
    r"\bhalf a dozen\b": "6",
    r"\bhalf an? (?=1000|hour|day|year|mil|kilo)": "0.5 ",
    r"\ba dozen\b": "12",
    r"\bper cent\b": "percent",
    r"\bdegrees? (?=[CF]\b|celsius|fahrenheit)": "",
}
_NUMBER = re.compile(
    r"(?P<minus>(?<![\w%)-])[-−–](?=[$€£]?\d)|\bminus +|\bnegative +)?"
    r"(?P<before>(?:[$€£¥₹]|\b(?:USD|EUR|GBP|CHF|JPY|INR))\s{0,2})?"
    r"(?P<digits>\d{1,3}(?:[ \u00a0\u202f'’]\d{3})+(?![\d:])(?:[.,]\d+)?|\d+(?:[.,]\d+)*|(?<![\w.])\.\d+)"
    r"(?::(?P<minutes>\d\d)(?!\d)(?::\d\d)?)?(?: ?(?P<half_day>[ap])\.?m\b)?",
    re.I,
)
_SUFFIX = re.compile(
    r"[ \u00a0\u202f-]?(° ?[CF]\b|km/h|[%$€£¥℃℉万萬億亿円만억]|10{3,9}\b|(?:[^\W\d_]|[\u0900-\u0963])+)"
)
_LABEL = re.compile(r"(?:\b[A-Z]\w+ +|\b[vV]|(?:version|release|section|clause) +|§ ?)$")
_HEDGE = re.compile(
    r"(?:\b(?:about|around|roughly|approx\w*|nearly|almost|some|over|under|than|circa)\.? +|[~≈] ?)$", re.I
)
_HAN_DIGITS = re.compile("[〇零一二三四五六七八九十百千两]+(?:[万億亿][〇零一二三四五六七八九十百千两]*)*")
_ROUGHLY = Decimal("0.06")


class Unit(NamedTuple):
    """A unit, as so many of its dimension's base unit. Each currency is a dimension of its own."""

    dimension: str
    factor: Decimal


CLOCK = Unit("time of day", Decimal(1))


def _by_name() -> dict[str, tuple[Unit, ...]]:
    units: dict[str, tuple[Unit, ...]] = {}
    for dimension, factors in _NAMES.items():
        for factor, names in factors.items():
            units |= dict.fromkeys(names.split(), (Unit(dimension, Decimal(factor)),))
    return units | {"pound": units["£"] + units["lb"]}


_UNITS = _by_name()


def unit_named(name: str) -> tuple[Unit, ...]:
    """The units that a name or symbol can stand for; none if it is no unit."""
    name = name.lower().replace(" ", "")
    return _UNITS.get(name) or _UNITS.get(name.removesuffix("s"), ())


@dataclass(frozen=True)
class Value:
    """One number of a text."""

    text: str
    amounts: frozenset[Decimal]
    """What it can mean: "1,500" is 1500 in some countries and 1.5 in others. A version such as 3.2.1 has none."""
    units: tuple[Unit, ...] = ()
    digits: str = ""
    is_label: bool = False
    """It names something, as in "Python 3.10", so its digits count and not its amount."""
    is_rough: bool = False

    def is_stated_by(self, source: "Value") -> bool:
        """Whether a source's value says the same. A unit on one side only makes no difference."""
        if not (self.amounts and source.amounts):
            return f"{source.digits}.".startswith(f"{self.digits}.") or self.digits == f"{source.digits}.0"
        if (self.is_label or source.is_label) and "." in self.digits and "." in source.digits:
            return self.digits == source.digits
        if CLOCK in self.units + source.units and not (self.units and source.units):
            return bool({amount % 12 for amount in self.amounts} & {amount % 12 for amount in source.amounts})
        if not (self.units and source.units):
            return any(map(self.equals, source.amounts))
        for own in self.units:
            for other in source.units:
                # A conversion is rounded, as when 5 km is given as 3.1 miles.
                converted = [amount * other.factor / own.factor for amount in source.amounts]
                if own.dimension == other.dimension and any(self.equals(one, own != other) for one in converted):
                    return True
        return False

    def equals(self, amount: Decimal, rounded: bool = False) -> bool:
        """Whether it is this amount, as far as a hedge such as "about", or its own rounding, allows."""
        margin = abs(amount) * _ROUGHLY if self.is_rough else Decimal(0)
        if rounded:
            decimals = len(self.digits.partition(".")[2])
            margin = max(margin, min(Decimal("0.5").scaleb(-decimals), abs(amount) / 40))
        return any(abs(own - amount) <= margin for own in self.amounts)


def values(text: str, language: str = "en", least_word: int = 0) -> list[Value]:
    """Every number in a text. One that is spelled out counts from `least_word`, since "one" is often no number."""
    text = in_digits(text, language, least_word)
    found, end = [], 0
    while match := _NUMBER.search(text, end):
        end = match.end()
        if re.fullmatch(r"\d+(,\d+){2,}", match["digits"]) and not _amounts(match["digits"]):
            found += values(match["digits"].replace(",", "; "))
            continue
        value, end = _value(match)
        found.append(value)
    return found


def _value(match: re.Match[str]) -> tuple[Value, int]:
    """The value whose digits these are, and where its scale and unit end."""
    text, end, digits = match.string, match.end(), match["digits"]
    if match["minutes"] or match["half_day"]:
        return Value(match[0], frozenset(_hours(match)), (CLOCK,), digits), end
    scale, own_units = 1, unit_named(match["before"] or "")
    suffix = _SUFFIX.match(text, end)
    if suffix and (found := _scale(suffix[1], is_money=bool(own_units))):
        scale, end = found, suffix.end()
        suffix = _SUFFIX.match(text, end)
    if suffix and not own_units and (own_units := _units(suffix[1])):
        end = suffix.end()
    is_negative = bool(match["minus"]) or bool(re.match(r" (degrees )?below (0|zero|freezing)", text[end:]))
    before = text[max(0, match.start() - 30) : match.start()]
    value = Value(
        text=text[match.start() : end],
        amounts=frozenset(amount * scale * (-1 if is_negative else 1) for amount in _amounts(digits)),
        units=own_units,
        digits=digits,
        is_label=not own_units and scale == 1 and bool(_LABEL.search(before)),
        is_rough=bool(_HEDGE.search(before)),
    )
    return value, end


def _scale(word: str, is_money: bool) -> int | None:
    """After a bare number, "m" is a metre."""
    if word == "M" or (is_money and word == "m"):
        return 10**6
    return 10**9 if word == "B" or (is_money and word == "b") else _SCALE_OF.get(word.lower())


def _units(word: str) -> tuple[Unit, ...]:
    return unit_named(f"°{word}" if word in ("C", "F") else word)


def _amounts(digits: str) -> list[Decimal]:
    """The readings of some digits, with a decimal point and with a decimal comma."""
    digits, amounts = re.sub(r"[^\d.,]", "", digits), []
    for group, point in (",", "."), (".", ","):
        whole = rf"\d*|[1-9]\d{{0,2}}(?:[{group}]\d{{2,3}})*[{group}]\d{{3}}"
        if re.fullmatch(rf"(?:{whole})(?:[{point}]\d+)?", digits):
            amounts.append(Decimal(digits.replace(group, "").replace(point, ".")))
    return amounts


def _hours(match: re.Match[str]) -> list[Decimal]:
    """A time of day in hours. With no am or pm, "3:30" can be either."""
    hour, _, minutes = match["digits"].replace(",", ".").partition(".")
    whole, part = int(re.sub(r"\D", "", hour) or 0), Decimal(re.sub(r"\D", "", match["minutes"] or minutes) or 0) / 60
    if match["half_day"]:
        return [whole % 12 + (12 if match["half_day"].lower() == "p" else 0) + round(part, 3)]
    is_ambiguous = 0 < whole < 12 and not hour.startswith("0")
    return [one + round(part, 3) for one in ([whole, whole + 12] if is_ambiguous else [whole])]


def in_digits(text: str, language: str, least_word: int) -> str:
    """The text with every number in ASCII digits."""
    text = re.sub(r"[^\x00-\x7f]", lambda match: _digit(match[0]), text)
    text = re.sub(r"(?<=\d) ?\u0001", "", text).replace("\u0001", "0")
    text = _HAN_DIGITS.sub(lambda match: _han_number(match[0], least_word), text)
    text = spell_dates(re.sub(r"\b(noon|midday)\b", "12 pm", re.sub(r"\bmidnight\b", "12 am", text)))
    # Joined to what stands before them, a scale and the unit of time are not taken for numbers of their own.
    text = re.sub(r"(?<=\d) (?=(hundred|thousand|[mb]illion|trillion)\b)", "", text)
    # Or "one 250 mg tablet" would become the single number "1 250".
    text = re.sub(r"(?<=[A-Za-z]) (?=\d{3}\b)", "  ", text)
    text = to_digits(re.sub(r"\b(per|a|one|\d+)([ -])second\b|\bseconds\b", r"\1\2sec", text), language, least_word)
    for idiom, number in _IDIOMS.items():
        text = re.sub(idiom, number, text, flags=re.I)
    return re.sub(r"\b(\d+) dozen\b", lambda match: str(12 * int(match[1][:9])), text)


def _digit(character: str) -> str:
    """A digit of any script as an ASCII one. A fraction is marked, so that it joins the digits before it."""
    if character.isdecimal():
        return str(unicodedata.decimal(character))
    return {"٫": ".", "٬": ",", "，": ", ", "％": "%", "½": "\u0001.5", "¼": "\u0001.25", "¾": "\u0001.75"}.get(
        character, character
    )


def _han_number(numeral: str, least_word: int) -> str:
    total = section = digit = 0
    for character in numeral[:20]:
        value = 2 if character == "两" else int(unicodedata.numeric(character))
        if value < 10:
            digit = digit * 10 + value
        elif value < 10_000:
            section, digit = section + (digit or 1) * value, 0
        else:
            total, section, digit = total + (section + digit) * value, 0, 0
    total += section + digit
    return str(total) if total >= least_word else numeral


def spell_dates(text: str) -> str:
    """The text with each date like 2024-03-02 as "2 March 2024", so that its month is a name and not a number."""

    def spell(match: re.Match[str]) -> str:
        day = parse_date(match[1])
        return f"{spelled(day)} " if day else match[0]

    return re.sub(r"(?<![\d.-])(\d{4}-\d\d-\d\d)(?:T(?=\d)|(?![\d-]))", spell, text)
