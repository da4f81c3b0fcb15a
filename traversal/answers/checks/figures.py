"""Checks a claim's numbers, by value."""

import itertools
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from decimal import Decimal

from traversal.text import words
from traversal.text.values import CLOCK, Unit, Value, in_digits, unit_named, values

_OTHER_LANGUAGES = ("de", "es", "fr", "it", "nl", "pt")
# What a source can say in place of a number.
_IMPLIED = {
    r"\b(an?|per|each|every|single|once|only)\b": "1",
    r"\b(both|twice|doubled?|pair|couple)\b": "2",
    r"\b(tripled?|thrice)\b": "3",
    r"\b(half|halved)\b": "0.5; 50%",
    r"\bquarter\b": "0.25; 25%",
    r"\b(no|none|free)\b": "0",
}
_MOST_OPERANDS = 30


def _claimed(text: str) -> list[Value]:
    """The numbers that a claim asserts. A lone "one" is one only if it is nearly all that is said."""
    return values(text, least_word=0 if len(text.split()) <= 2 else 2)


def lacking(claim: str, source: str, counts: Collection[int], operands: str) -> Value | None:
    """A number of the claim that the source does not give, that was not counted, and that no `operands` make."""
    wanted = _claimed(claim)
    stated = _stated(source) if wanted else []
    # "Lost 3%" says what "-3%" does, which only the judge can tell.
    stated += [replace(one, amounts=frozenset(-amount for amount in one.amounts)) for one in stated if _is_change(one)]
    for value in wanted:
        if _is_among(value, stated, counts) or _is_worked_out(value, operands):
            continue
        if not (_listed(value) and all(_is_among(part, stated, counts) for part in _listed(value))):
            return value
    return None


def are_exact(claim: str, source: str, counts: Collection[int]) -> bool:
    """Whether each number of a claim is one that the source has or that was counted, and none is worked out."""
    stated = values(source)
    return all(_is_among(value, stated, counts) for value in values(claim))


def left_out(text: str) -> str:
    """A text without its numbers and their units."""
    text = in_digits(text, "en", 0)
    for value in values(text):
        text = text.replace(value.text, " ", 1)
    return text


def has_alike(text: str, wanted: list[Value], question: str) -> bool:
    """Whether a text has a number of the same kind as one of those wanted, which the question does not give."""

    def kind(value: Value) -> tuple[frozenset[str], bool]:
        is_year = not value.units and bool(re.fullmatch(r"[12]\d{3}", value.digits))
        return frozenset(unit.dimension for unit in value.units), is_year

    given = values(question)
    others = [one for one in values(text) if not one.is_label and not any(map(one.is_stated_by, given))]
    return not set(map(kind, wanted)).isdisjoint(map(kind, others))


def _is_among(value: Value, stated: list[Value], counts: Collection[int]) -> bool:
    if any(map(value.is_stated_by, stated)):
        return True
    plain = [
        *map(Decimal, counts),
        *(amount for one in stated if not (one.units or one.is_label) for amount in one.amounts),
    ]
    return not value.units and any(
        value.equals(amount, rounded=amount % 1 != 0) for amount in plain if not value.is_label
    )


def _is_change(value: Value) -> bool:
    return any(unit.dimension not in ("celsius", "fahrenheit") for unit in value.units)


def _listed(value: Value) -> list[Value]:
    """The two numbers that "22,20" can also be."""
    is_pair = not value.units and re.fullmatch(r"\d+,\d+", value.digits) and len(value.amounts) == 1
    return values(value.digits.replace(",", "; ")) if is_pair and not re.search(r",\d{3}$", value.digits) else []


def _stated(text: str) -> list[Value]:
    found = values(text)
    if not text.isascii() or not words.STOP.intersection(("the", "is", "of", "to")).intersection(words.words(text)):
        for language in _OTHER_LANGUAGES:
            found += values(text, language)
    for name in re.findall(r"\b(?:an?|one|per|each|every) (\w+)", text, re.I):
        found += values(f"1 {name}") if unit_named(name) else []
    for pattern, numbers in _IMPLIED.items():
        if re.search(pattern, text, re.I):
            # With a unit of its own, an implied number stands for no measure.
            found += [Value(one.text, one.amounts, one.units or (Unit("", Decimal(1)),)) for one in values(numbers)]
    return found + [part for value in found for part in _listed(value)]


def _is_worked_out(value: Value, operands: str) -> bool:
    """Whether it is one step of arithmetic on the numbers in a text."""
    results = _results(values(operands, least_word=2)[:_MOST_OPERANDS], value)
    return any(value.equals(result, rounded=result % 1 != 0) for result in results)


def enumerated(sentences: Sequence[str]) -> list[int]:
    """How many things some sentences list, one by one and together."""
    lengths = []
    for sentence in sentences:
        listing = sentence.rpartition(": ")[2]
        if re.search(r"\b(and|or)\b|,.*,", listing):
            lengths.append(len(re.split(r",? (?:and|or) |[,;] ", listing)))
    return [count for count in (*lengths, sum(lengths), len(sentences)) if count > 1]


def _results(operands: list[Value], wanted: Value) -> Iterator[Decimal]:
    amounts: list[Decimal] = []
    for operand in operands:
        amounts += operand.amounts
        for own, target in itertools.product(operand.units, wanted.units):
            if own.dimension == target.dimension and own != target:
                amounts += [amount * own.factor / target.factor for amount in operand.amounts]
    by_unit = {
        operand.units: [max(one.amounts, default=0) for one in operands if one.units == operand.units]
        for operand in operands
    }
    for alike in by_unit.values():
        yield from (Decimal(sum(alike)), Decimal(sum(alike)) / len(alike))
    if any(unit.dimension == "duration" for unit in wanted.units):
        times = [amount for operand in operands if CLOCK in operand.units for amount in operand.amounts]
        yield from (round(abs(a - b) * 3600 / wanted.units[0].factor, 1) for a, b in itertools.combinations(times, 2))
    for a, b in itertools.permutations(amounts, 2):
        yield from (a + b, a - b, a * b, a * b / 100, a * (100 + b) / 100, a * (100 - b) / 100)
        if b:
            yield from (a / b, 100 * a / b, abs(100 * (a - b) / b))
        if 1000 < b < a < 3000:
            # An age, when the birthday had not yet come.
            yield a - b - 1
