"""Units of measure, by their English names and their symbols."""

from decimal import Decimal
from typing import NamedTuple


class Unit(NamedTuple):
    """A unit, as so many of its dimension's base unit. Each currency is a dimension of its own."""

    dimension: str
    factor: Decimal


CLOCK = Unit("time of day", Decimal(1))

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


def _by_name() -> dict[str, tuple[Unit, ...]]:
    units: dict[str, tuple[Unit, ...]] = {}
    for dimension, factors in _NAMES.items():
        for factor, names in factors.items():
            units |= dict.fromkeys(names.split(), (Unit(dimension, Decimal(factor)),))
    return units | {"pound": units["£"] + units["lb"]}


_UNITS = _by_name()


def named(name: str) -> tuple[Unit, ...]:
    """The units that a name or symbol can stand for; none if it is no unit."""
    name = name.lower().replace(" ", "")
    return _UNITS.get(name) or _UNITS.get(name.removesuffix("s"), ())
