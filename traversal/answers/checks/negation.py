"""Checks that a claim affirms what its source affirms, and denies what it denies."""

import re
from dataclasses import dataclass

from traversal.answers.checks.claim_sources import (
    HEDGES,
    LIGHT,
    LIMITING,
    MODALS,
    NEGATIVE,
    NEGATORS,
    OPPOSITES,
    UNSPACED_NEGATORS,
    ClaimSources,
)
from traversal.text import words

_NO_NEGATION = re.compile(
    r"\bnot (only|just)\b|\bwhether or not\b|\bNo\. ?\d|\bno (more|less|fewer|later|earlier) than", re.I
)
_PREFIX = re.compile(r"^(?:un|non|in|im|il|dis)(?=\w{3})")
_REACH = 2
"""How many terms after a negator it is taken to deny."""


@dataclass(frozen=True)
class _Clause:
    text: str
    terms: frozenset[str]
    denied: frozenset[str]
    negators: int
    is_negative: bool
    """It has a negator, or a word that denies by itself."""
    words: frozenset[str]


def _parse(text: str) -> _Clause:
    said, terms = words.words(_NO_NEGATION.sub(" ", text)), frozenset(words.terms(text))
    denied: set[str] = set()
    places = [at for at, word in enumerate(said) if word in NEGATORS and (word != "t" or said[at - 1][-1] == "n")]
    for at in places:
        after = [term for term in words.terms(" ".join(said[at + 1 :])) if term not in LIGHT]
        # With nothing after it, as in "Windows: no" or in German, it denies what went before.
        denied.update((after if said[at] == "nor" else after[:_REACH]) or words.terms(" ".join(said[:at]))[-_REACH:])
    if any(negator in text for negator in UNSPACED_NEGATORS):
        places, denied = [0], {term for term in terms if len(term) > 1}
    negators = len(places) - ("neither" in said and "nor" in said)
    is_negative = bool(places or terms & NEGATIVE)
    return _Clause(text, terms - NEGATORS, frozenset(denied), negators, is_negative, frozenset(said))


def _sources(grounds: ClaimSources) -> list[_Clause]:
    return [_parse(clause) for clause in words.clauses(grounds.stated)]


def unprefixed(term: str) -> str:
    """A term without what may be a denying prefix: "safe" for "unsafe"."""
    # A longer word loses its last e to the stemmer, where a shorter one keeps it.
    return words.stem(f"{_PREFIX.sub('', term)}e") if _PREFIX.match(term) else term


def is_negative(text: str) -> bool:
    """Whether a text denies anything."""
    return any(_parse(clause).is_negative for clause in words.clauses(text))


def fault(claim: str, grounds: ClaimSources, is_fragment: bool, follows_no: bool = False) -> str | None:
    """How the claim turns its source round. A fragment, such as a bare name, is read together with the question."""
    sources, parts = _sources(grounds), words.clauses(claim)
    if is_fragment and len(parts) == 1:
        parts = [f"{clause} {parts[0]}" for clause in words.clauses(grounds.question)[-1:]] or parts
    parsed = list(map(_parse, parts))
    for part in parsed:
        alike = [source for source in sources if not grounds.is_long or _is_restated(source, part, parsed)]
        if follows_no and part.terms - grounds.stated_terms:
            # It may put the denial in a word of its own, as "off limits" does for "not permitted".
            alike = [source for source in alike if not source.negators or source.denied <= part.terms]
        found = _denies_wrongly(part, alike, grounds) if part.negators else _affirms_wrongly(part, alike)
        if found := found or _opposite(part, alike):
            return found
        is_definite = not (is_fragment or grounds.is_long) and not MODALS.intersection(words.words(claim))
        holding = [source for term in part.terms for source in _nearest(part, term, alike)]
        hedged = [source for source in holding if source.words & HEDGES and len(source.terms & part.terms) > 1]
        if is_definite and hedged:
            return _shown("only says that it might be so", hedged[0])
    return _exception_included(claim, sources)


def _exception_included(claim: str, sources: list[_Clause]) -> str | None:
    """The claim gives a rule for the very thing that the source excepts from it."""
    if is_negative(claim) or (LIMITING | {"but", "excluding"}).intersection(words.words(claim)):
        return None
    terms = set(words.terms(claim))
    for source in sources:
        rule, *excepted = map(words.term_set, re.split(r"\b(?:except|excluding)\b", source.text, maxsplit=1))
        if excepted and excepted[0] and excepted[0] <= terms and 2 * len(rule & terms) > len(rule):
            return _shown("makes an exception", source)
    return None


def _is_restated(source: _Clause, part: _Clause, claim: list[_Clause]) -> bool:
    """Whether a clause of an explanation says the source's clause again, and does not merely share a word with it."""
    shared = source.terms & part.terms
    is_denied_beside = any(other.is_negative and other.terms & source.terms for other in claim if other is not part)
    is_much = len(shared) >= min(2, len(part.terms)) and 2 * len(shared) >= min(len(source.terms), len(part.terms))
    return is_much and not (source.negators and is_denied_beside)


def _shown(cause: str, source: _Clause) -> str:
    return f'{cause} ("{words.shorten(source.text, 100)}")'


def _nearest(part: _Clause, term: str, sources: list[_Clause]) -> list[_Clause]:
    """Of the source's clauses with this term, those that have most in common with the claim's."""
    holding = [source for source in sources if term in source.terms]
    most = max((len(source.terms & part.terms) for source in holding), default=0)
    return [source for source in holding if len(source.terms & part.terms) == most]


def _sets_limit(source: _Clause, part: _Clause) -> bool:
    return source.negators > 1 or bool(source.words & (LIMITING | {"without"}) - part.words)


def _affirms_wrongly(part: _Clause, sources: list[_Clause]) -> str | None:
    stated = frozenset[str]().union(*(source.terms for source in sources))
    if part.is_negative and not part.terms & NEGATIVE & stated:
        return None
    if any(unprefixed(term) in source.denied for source in sources for term in part.terms - stated):
        return None
    for term in sorted(part.terms):
        nearest = _nearest(part, term, sources)
        if nearest and all(term in source.denied and not _sets_limit(source, part) for source in nearest):
            return _shown("denies it", nearest[0])
    return None


def _denies_wrongly(part: _Clause, sources: list[_Clause], grounds: ClaimSources) -> str | None:
    limiting = (LIMITING | {"without"}) - set(words.words(grounds.question))
    if part.negators > 1 or part.words & limiting:
        return None
    prefixed = {unprefixed(term) for term in grounds.stated_terms if _PREFIX.match(term)}
    if part.denied & prefixed:
        return None
    nearest = [source for term in part.denied for source in _nearest(part, term, sources)]
    if any(source.is_negative or source.words & LIMITING for source in nearest):
        return None
    if part.denied and part.denied <= grounds.stated_terms and nearest:
        # "Dogs are not allowed" for "no dogs, cats or birds are allowed": the negator stands in an earlier clause.
        is_denied_before = any(
            source.negators and source.terms & part.terms - part.denied for source in _sources(grounds)
        )
        return None if is_denied_before else _shown("does not deny it", nearest[0])
    return None


def _opposite(part: _Clause, sources: list[_Clause]) -> str | None:
    """As "rose" for "fell", or "unsafe" for "safe"."""
    most = max((len(source.terms & part.terms) for source in sources), default=0)
    stated = {words.stem(word) for source in sources for word in source.words}
    own = set(map(words.stem, part.words))
    for source in sources:
        if not source.terms & part.terms or bool(source.negators) != bool(part.negators):
            continue
        theirs = set(map(words.stem, source.words)) - own
        for one, other in OPPOSITES if len(source.terms & part.terms) == most else ():
            for mine, opposite in (one, other), (other, one):
                if own & mine and not stated & mine and theirs & opposite and not own & opposite:
                    return _shown("says the opposite", source)
        bare_own, bare_theirs = ({unprefixed(term) for term in side} - side for side in (own - stated, theirs))
        if bare_own & theirs or bare_theirs & own - stated:
            return _shown("says the opposite", source)
    return None
