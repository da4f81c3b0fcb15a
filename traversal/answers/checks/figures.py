"""Checks a claim's numbers, by value."""

import itertools
import re
from collections.abc import Iterator
from dataclasses import replace
from decimal import Decimal

from traversal.answers.checks.claim_sources import FALLS, ClaimSources
from traversal.text import words
from traversal.text.values import CLOCK, Unit, Value, unit_named, values

_OTHER_LANGUAGES = ("de", "es", "fr", "it", "nl", "pt")
# What a source can say in place of a number. A claim that says these is checked by its wording.
_IMPLIED = {
    r"\b(an?|per|each|every|single|once|only)\b": "1",
    r"\b(both|twice|doubled?|pair|couple)\b": "2",
    r"\b(tripled?|thrice)\b": "3",
    r"\b(half|halved)\b": "0.5; 50%",
    r"\bquarter\b": "0.25; 25%",
    r"\b(no|none|free)\b": "0",
}
_MOST_OPERANDS = 30


def claimed(text: str) -> list[Value]:
    """The numbers that a claim asserts. A lone "one" is one only if it is nearly all that is said."""
    return values(text, least_word=0 if len(text.split()) <= 2 else 2)


def fault(claim: str, grounds: ClaimSources, adds_to_question: bool) -> str | None:
    """A number of the claim that the grounds do not give, or that they give for something else."""
    wanted = claimed(claim)
    if not wanted:
        return None
    stated = _stated(grounds.stated)
    if FALLS.intersection(words.terms(f"{claim} {grounds.stated}")):
        # "Lost 3%" says what "-3%" does.
        stated += [replace(one, amounts=frozenset(-amount for amount in one.amounts)) for one in stated]
    # A claim that only repeats the question, as a "yes" does, cannot take its numbers from there.
    given = values(f"{grounds.question}\n{grounds.said}") if adds_to_question else []
    for value in wanted:
        if any(map(value.is_stated_by, given)):
            continue
        if any(map(value.is_stated_by, stated)):
            if rival := _belongs_elsewhere(value, claim, wanted, grounds):
                return f"gives {rival.text} for that, not {value.text}"
        elif not _is_worked_out(value, grounds):
            return f"lacks the number {value.text}"
    return None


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
    return found


def _is_worked_out(value: Value, grounds: ClaimSources) -> bool:
    """Whether it is a count, or for an inferred answer a step of arithmetic on what is stated."""
    if not value.units and any(value.equals(Decimal(count)) for count in {*grounds.counts, *_enumerated(grounds)}):
        return True
    if not grounds.inferred:
        return False
    operands = values("\n".join([*grounds.sentences, grounds.question]), least_word=2)[:_MOST_OPERANDS]
    return any(value.equals(result, rounded=result % 1 != 0) for result in _results(operands, value))


def _enumerated(grounds: ClaimSources) -> Iterator[int]:
    """How many things the sentences list, one by one and together."""
    lengths = []
    for sentence in grounds.sentences:
        listing = sentence.rpartition(": ")[2]
        if re.search(r"\b(and|or)\b|,.*,", listing):
            lengths.append(len(re.split(r",? (?:and|or) |[,;] ", listing)))
    yield from (*lengths, sum(lengths), len(grounds.sentences))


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


def _belongs_elsewhere(value: Value, claim: str, wanted: list[Value], grounds: ClaimSources) -> Value | None:
    """Another value of its kind, if the source gives that one for what the claim is about, and this one apart."""
    parts = [part for part in words.clauses(claim) if any(map(value.is_stated_by, claimed(part)))]
    # An explanation gathers from many clauses, so there only a table tells what a number belongs to.
    is_loose = grounds.is_long and not any(sentence.startswith("|") for sentence in grounds.sentences)
    stated = next((one for fact in grounds.facts for one in values(fact) if value.is_stated_by(one)), None)
    if len(parts) != 1 or grounds.inferred or is_loose or not stated:
        return None
    subject = _plain_terms(parts[0])
    # With several sentences, one of them may be an earlier hop, which is like the question too.
    if len(wanted) == 1 and (len(grounds.sentences) == 1 or grounds.sentences[0].startswith("|")):
        subject |= _plain_terms(grounds.question)
    own: set[str] = set()
    rivals: list[tuple[set[str], Value]] = []
    for clause in grounds.facts:
        found, shared = values(clause), subject & _plain_terms(clause)
        if any(map(value.is_stated_by, found)):
            if not _plain_terms(clause):
                return None
            own = max(own, shared, key=len)
        else:
            rivals += [(shared, other) for other in found if _is_alike(stated, other)]
    others = claimed(parts[0]) + values(grounds.question)
    for shared, rival in rivals:
        if shared > own and not any(other.is_stated_by(rival) for other in others):
            return rival
    return None


def _plain_terms(text: str) -> set[str]:
    return {term for term in words.terms(text) if not term[0].isdigit() and not unit_named(term)}


def _is_alike(one: Value, other: Value) -> bool:
    def is_year(value: Value) -> bool:
        return not value.units and bool(re.fullmatch(r"[12]\d{3}", value.digits))

    dimensions = [{unit.dimension for unit in value.units} for value in (one, other)]
    return dimensions[0] == dimensions[1] and is_year(one) == is_year(other) and not other.is_label
