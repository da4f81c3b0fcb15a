"""Checks that a claim names nobody and nothing that its grounds do not, in any script that has capitals."""

import itertools
import re
from collections.abc import Iterator

from traversal.answers.checks.claim_sources import FRAMING, MUTUAL, TITLES, ClaimSources, is_ordinary
from traversal.text import words
from traversal.text.dates import MONTHS, WEEKDAYS
from traversal.text.values import spell_dates, unit_named, values

_TOKEN = re.compile(r"(?<![\w-])--?[A-Za-z][\w-]+|[A-Za-z]{1,6}-\d[\w-]*|(?<!°)\b\w+")
_PLACEHOLDER = re.compile(r"(?:([A-Z])\1+-?)+")
_PRONOUN = re.compile(r"\b(he|she|it|they|his|her|its|their|him|them|this|these|I|we|my|our)\b", re.I)
_ASKS_HOW = re.compile(r"\b(how|why|should|do if)\b", re.I)
_ASKS_FOR_NAME = re.compile(r"\b(who|whom|whose|where|called|named?)\b", re.I)


def _tokens(text: str) -> Iterator[tuple[str, bool]]:
    """Each name or identifier, and whether it may have its capital only because it opens a sentence or a cell."""
    text = words.CJK.sub(" · ", text)
    for match in _TOKEN.finditer(text):
        token = match[0]
        is_code = token[0] == "-" or "_" in token.strip("_") or bool(re.match(r"[A-Za-z]+-?\d", token))
        if is_code or (token.lower() != token and not token[0].isdigit()):
            before = text[: match.start()].rstrip(" *_-(\"“‘'`#>¿¡«")
            yield token, not is_code and token.istitle() and before[-1:] in ".!?:;|\n—"


def _is_among(token: str, terms: frozenset[str], text: str) -> bool:
    if terms.issuperset(words.terms(token)) and not re.search(r"\d", token):
        return True
    if re.search(r"\d", token):
        # An identifier's parts must stand together, whatever is between them.
        parts = re.findall(
            r"[^\W\d_]+|\d+", words.fold(token).removeprefix("v") if token[0] == "v" else words.fold(token)
        )
        return bool(re.search(r"(?<![0-9])" + r"[\W_]?".join(parts) + r"(?![0-9])", words.fold(text)))
    folded = words.fold(token)
    if len(folded) > 5 and any(word.endswith(folded) for word in words.words(text)):
        # It is the head of a compound, in a language that gives every noun a capital.
        return True
    if not folded.isascii():
        # Many languages decline names.
        return any(folded[: (kept := max(3, len(folded) - 2, len(term) - 2))] == term[:kept] for term in terms)
    if token.isupper():
        return token in "".join(re.findall(r"\b[A-Z]", text))
    calendar = next((name for name in (*MONTHS, *WEEKDAYS) if len(folded) > 2 and f"{name}s".startswith(folded)), None)
    if calendar in MONTHS and re.search(
        rf"(?<![\d.])\d+[/.-]0?{MONTHS.index(calendar) + 1}\b|\b0?{MONTHS.index(calendar) + 1}/\d", text
    ):
        return True
    return bool(calendar) and any(len(word) >= 3 and str(calendar).startswith(word) for word in words.words(text))


def fault(claim: str, grounds: ClaimSources, adds_to_question: bool) -> str | None:
    """A name of the claim that its grounds lack, or two that it has the wrong way round."""
    claim = spell_dates(claim)
    given = f"{grounds.question}\n{grounds.said}" if adds_to_question else ""
    known, known_terms = f"{grounds.stated}\n{given}", grounds.stated_terms.union(words.terms(given))
    claimed = grounds.asked_terms.union(words.terms(claim))
    # A name in the source that the claim leaves out may be the one that it should have had.
    passed_over = {
        token: opens
        for token, opens in _tokens("\n".join(grounds.sentences))
        if not claimed.issuperset(words.terms(token)) and not (opens and is_ordinary(token))
    }
    could_be_swapped = bool(passed_over) and (not all(passed_over.values()) or not _ASKS_HOW.search(grounds.question))
    refers_back = grounds.is_long or not passed_over or any(map(_PRONOUN.search, grounds.sentences))
    for token, opens in _tokens(claim):
        if _is_among(token, known_terms, known) or _PLACEHOLDER.fullmatch(token) or unit_named(token):
            continue
        if grounds.is_foreign and len(token) > 3 and words.fold(token) in words.fold(known):
            # It is a part of a longer word, in a language that gives every noun a capital.
            continue
        is_around = _is_among(token, grounds.around_terms, grounds.around)
        if (is_around and refers_back and len(claimed - grounds.asked_terms) > 2) or token.lower() in TITLES:
            continue
        if not opens or _is_opening_name(token, claim, grounds, could_be_swapped):
            return f"lacks the name {token!r}"
    # An explanation gathers from many clauses, so there the company that a name keeps says little.
    misplaced = None if grounds.is_long else _misplaced(claim, grounds)
    return _reversal(claim, grounds) or misplaced or _of_another_row(claim, grounds)


def _of_another_row(claim: str, grounds: ClaimSources) -> str | None:
    """The question names a row of the table, and another row is cited."""
    if grounds.inferred or not grounds.sentences or not all(row.startswith("|") for row in grounds.sentences):
        return None
    for name, opens in _tokens(grounds.question):
        terms = words.term_set(name)
        if not opens and terms and terms <= grounds.around_terms and not terms <= grounds.stated_terms:
            return f"is not the row of {name!r}"
    return None


def _is_opening_name(token: str, claim: str, grounds: ClaimSources, could_be_swapped: bool) -> bool:
    """Whether a word that the grounds lack has its capital as a name, and not just as the first of its sentence."""
    is_lower_case_elsewhere = re.search(rf"\b{re.escape(token.lower())}\b", f"{claim} {grounds.around}")
    if is_ordinary(token) or is_lower_case_elsewhere or values(token):
        return False
    is_name_elsewhere = (token, False) in _tokens(f"{claim}\n{grounds.around}")
    # What is followed by an article or a colon is a verb or a label.
    leads_on = re.search(rf"\b{re.escape(token)}(\W*:| (the|an?|your|it|them)\b)", claim)
    wants_name = could_be_swapped and (not grounds.is_long or _ASKS_FOR_NAME.search(grounds.question))
    return is_name_elsewhere or bool(wants_name and not leads_on)


def _misplaced(claim: str, grounds: ClaimSources) -> str | None:
    """A name that the source has in one clause, while the rest of the claim is another clause, with another name."""
    parts = words.clauses(claim)
    is_bare = len(parts) == 1 and len(claim.split()) <= 3 and len(grounds.sentences) == 1
    for part in parts:
        named = _name_terms(part) - grounds.asked_terms
        rest = set(words.terms(f"{part} {grounds.question}" if is_bare else part)) - named - FRAMING
        facts = [(set(words.terms(fact)), _name_terms(fact)) for fact in grounds.facts]
        own = [terms for terms, _ in facts if terms & named]
        # A name that stands alone, as in a list, takes its sense from the clauses around it.
        if not own or any(terms <= names for terms, names in facts if terms & named):
            continue
        rest &= grounds.stated_terms
        is_apart = all(len(rest & terms) <= len(rest) / 2 for terms in own)
        for terms, names in facts:
            is_rival = bool(names - set(words.terms(claim)) - grounds.asked_terms) or len(parts) > 1
            if rest and rest <= terms and names - rest and is_rival and not terms & named and is_apart:
                return "says that of another name"
    return None


def _name_terms(text: str) -> set[str]:
    names = [token for token, opens in _tokens(text) if not (opens and is_ordinary(token))]
    return set(words.terms(" ".join(names)))


def _reversal(claim: str, grounds: ClaimSources) -> str | None:
    """As in "Ana hired Bo" for "Bo hired Ana", or for "Ana was hired by Bo"."""
    stated = set(_relations("\n".join(grounds.sentences)))
    for first, verb, second in _relations(claim):
        said = [(a, b) for a, other, b in stated if other == verb]
        if any(a & second and b & first for a, b in said) and not any(a & first and b & second for a, b in said):
            return "has the two the other way round"
    return None


def _relations(text: str) -> Iterator[tuple[frozenset[str], str, frozenset[str]]]:
    """Two names in a row with a word or two between them, as doer, first word and object."""
    names = re.finditer(r"\b(?:[A-ZÀ-ÞА-Я][\w.]* )*[A-ZÀ-ÞА-Я]\w*", text)
    for one, other in itertools.pairwise(name for name in names if words.terms(name[0])):
        between = text[one.end() : other.start()]
        terms = [term for term in words.terms(between) if not term.isdigit()]
        if 1 <= len(terms) <= 3 and not re.search(r"[.,;\n]|\b(and|or|with)\b", between) and terms[0] not in MUTUAL:
            first, second = words.term_set(one[0]), words.term_set(other[0])
            yield (second, terms[0], first) if re.search(r"\bby\b", between) else (first, terms[0], second)
