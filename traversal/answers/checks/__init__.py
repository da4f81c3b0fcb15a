"""Whether the evidence bears a claim out. Code compares values, names, negation and wording, and cannot reason."""

import itertools
import re
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from traversal.answers.checks import figures, names, negation
from traversal.answers.checks.claim_sources import FRAMING, KINDS, LIGHT, LIMITING, NEGATORS, OPPOSITES, ClaimSources
from traversal.text import words
from traversal.text.dates import WEEKDAYS
from traversal.text.values import unit_named, values

_VERDICT = re.compile(r"\W*(?:(?P<yes>yes|ja|oui|sí|да)|no|nein|non|нет)\b[*_]*(?:\s*$|\s*[^\w\s]+\s*)", re.I)
_GREETING = re.compile(
    r"\W*(hi|hello|hey|dear|thanks|thank you|good \w+|sure|of course)\b[^,!.:]{0,30}([,!.:]\s*|$)", re.I
)
_COURTESY = re.compile(
    r"\W*(let me know|(I )?hope (this|that)|feel free|(I'm |I am )?(happy|glad) to|here( is| are|'s))\b", re.I
)
_SOURCES = r"\b(?:documents?|documentation|notes|sources?|text|passages?|minutes|context|material)\b"
_NOT = r"(?:\b(?:not?|never|nothing|cannot|unable)\b|n['’]t)"
_TELL = r"\b(?:say|state|mention|specif|tell|explain|describ|indicat|address|answer|determin|information|details)"
_ABSENCE = re.compile(
    # Something does not tell it, or the sources lack it.
    rf"\b(?:do|does) ?{_NOT} (?:\w+ly )?(?:say|state|mention|specify|tell us)\b|\bsays? nothing\b|\bno mention\b"
    rf"|{_SOURCES}[^.]{{0,30}}(?:{_NOT}[^.]{{0,20}}(?:{_TELL}|\b(?:give|name|list|record|contain|include|provide))|silent)"
    rf"|\b(?:none of|nothing in|neither of|nowhere in) [^.]{{0,20}}{_SOURCES}"
    rf"|{_NOT}[^.]*\b(?:in|from) [^.]{{0,20}}{_SOURCES}"
    # The same, with the sources understood.
    rf"|{_NOT} (?:\w+ ){{0,3}}(?:stated|mentioned|specified|given in)\b|{_NOT} (?:\w+ ){{0,2}}information\b"
    rf"|\bI\b[^.]{{0,12}}{_NOT}[^.]{{0,12}}\b(?:find|tell|say|know|determine|answer)\b|\bI found no"
    r"|^\W*(?:not found|unknown|no answer)\W*$",
    re.I,
)
_HAN_OR_KATAKANA = re.compile("[\u4e00-\u9fff]{2,}|[\u30a1-\u30fc]{3,}")
_FRAGMENT_WORDS = 4


class Fault(NamedTuple):
    """Why a claim is not borne out, as words that follow "the source"."""

    cause: str
    is_wording: bool = False
    """Only its words are unlike the source's, as those of a free paraphrase are too."""


def is_verdict(answer: str) -> bool:
    """Whether the answer opens with a bare yes or no."""
    return bool(_VERDICT.match(answer))


def is_aside(claim: str) -> bool:
    """Whether a sentence claims nothing of the documents: it is a greeting or a courtesy."""
    rest = _without_greeting(claim)
    return not words.WORD.search(rest) or bool(_COURTESY.match(rest) and not values(rest, least_word=2))


def says_not_found(sentences: Sequence[str], question: str) -> bool:
    """Whether an answer says that the documents do not tell what was asked. A mere reservation does not."""
    clause, *rest = words.clauses("".join(sentences[:1]), at_commas=False) or [""]
    absence = _ABSENCE.search(clause)
    if not absence or (is_verdict(clause) and not re.search(_SOURCES, clause)):
        return False
    lacking = words.term_set(clause[absence.end() :].partition(" ")[2]) - words.term_set("information mention anything")
    is_what_was_asked = not lacking or 2 * len(lacking & words.term_set(question)) >= len(lacking)
    return is_what_was_asked or all(map(is_about_absence, [*rest, *sentences[1:]]))


def is_about_absence(claim: str) -> bool:
    """Whether a sentence says that the documents do not tell something."""
    return bool(_ABSENCE.search(claim))


def _without_greeting(claim: str) -> str:
    greeting = _GREETING.match(claim)
    return claim[greeting.end() :] if greeting else claim


def fault(claim: str, grounds: ClaimSources) -> Fault | None:
    """What is wrong with one sentence or item of an answer, if anything."""
    claim = _without_greeting(claim)
    if verdict := _VERDICT.match(claim):
        claim = claim[verdict.end() :]
        # In a long answer it may be to any part of the question, and its own sentence says to which.
        is_explained = grounds.is_long and len(claim.split()) > 2
        if not is_explained and (found := _verdict_fault(bool(verdict["yes"]), grounds)):
            return found
    follows_no = bool(verdict and not verdict["yes"])
    return _statement_fault(claim, grounds, follows_no) if words.WORD.search(claim) else None


def stray(text: str, grounds: ClaimSources) -> str | None:
    """A number or a name in a heading, a sub-question or a field that the grounds lack."""
    grounds = replace(grounds, question="", said=f"{grounds.question}\n{grounds.said}")
    return figures.fault(text, grounds, True) or names.fault(text, grounds, True)


def _statement_fault(claim: str, grounds: ClaimSources, follows_no: bool) -> Fault | None:
    adds = bool(set(words.terms(claim)) - grounds.asked_terms) or grounds.inferred or negation.is_negative(claim)
    if cause := figures.fault(claim, grounds, adds) or names.fault(claim, grounds, adds):
        return Fault(cause)
    if is_about_absence(claim):
        return None
    is_fragment = len(claim.split()) <= _FRAGMENT_WORDS and not grounds.is_long
    if cause := negation.fault(claim, grounds, is_fragment, follows_no):
        return Fault(cause)
    if grounds.is_foreign and figures.claimed(claim):
        return _swapped_measure(claim, grounds) or _swapped_word(claim, grounds)
    return _swapped_word(claim, grounds) or _wording_fault(claim, grounds)


def _swapped_measure(claim: str, grounds: ClaimSources) -> Fault | None:
    """In a language whose units and months are unknown: the source has another word after the same number."""

    def measures(text: str) -> dict[str, str]:
        said = [word for word in words.words(text) if word.isdigit() or len(word) > 2 or not word.isascii()]
        return {number: word for number, word in itertools.pairwise(said) if number.isdigit() and not word.isdigit()}

    stated, source = measures(grounds.stated), words.fold(f"{grounds.stated} {grounds.question}")
    for number, word in measures(claim).items():
        other = stated.get(number, word)
        is_known = unit_named(word) or unit_named(other) or words.CJK.search(word)
        if not is_known and word[:3] not in source and other[:3] not in words.fold(claim):
            return Fault(f"has {other!r} for {word!r}")
    return None


def _swapped_word(claim: str, grounds: ClaimSources) -> Fault | None:
    """The source has another word of the same kind in the same place: "red glove" for "green glove"."""
    own, theirs = words.words(claim), words.words(grounds.stated)
    unknown = set(own) - set(theirs) - set(words.words(grounds.question))

    def beside(said: list[str], word: str) -> set[tuple[int, str]]:
        places = [at for at, other in enumerate(said) if other == word]
        return {(step, said[at + step]) for at in places for step in (-1, 1) if 0 <= at + step < len(said)}

    for kind in KINDS if not grounds.inferred else ():
        for word, other in itertools.product(sorted(unknown & kind), sorted(kind.intersection(theirs) - set(own))):
            if beside(own, word) & beside(theirs, other) - {(-1, "a"), (-1, "the"), (-1, "one")}:
                return Fault(f"has {other!r} for {word!r}")
    for run in _HAN_OR_KATAKANA.findall(claim) if not (grounds.inferred or grounds.is_long) else ():
        # These scripts have no capitals to tell a name by.
        unseen = "".join("x" if character not in grounds.stated + grounds.question else " " for character in run)
        if "xxx" in unseen or (" " not in unseen and len(claim) <= 4 * len(run)):
            return Fault(f"lacks {run!r}", is_wording=True)
    return None


def _content(text: str) -> set[str]:
    """The terms that claim something and that no other check covers."""
    terms = set()
    for word in words.words(text):
        is_covered = word in NEGATORS or word in WEEKDAYS
        if not (is_covered or word[0].isdigit() or unit_named(word) or values(word)):
            terms.update(words.terms(word))
    return terms - FRAMING - LIGHT


def _found(terms: set[str], grounds: ClaimSources) -> set[str]:
    """Those that the grounds have, perhaps with another ending, or as a word of the same sense."""
    known = grounds.stated_terms | (grounds.around_terms if grounds.is_long else frozenset())
    for sides in OPPOSITES:
        known = known.union(*(side for side in sides if side & known))
    starts = {term[:4] for term in known if len(term) >= 4}
    return {term for term in terms if term in known or term[:4] in starts or negation.unprefixed(term) in known}


def _wording_fault(claim: str, grounds: ClaimSources) -> Fault | None:
    said = _content(claim)
    new = said - grounds.asked_terms or said
    found, has_figure = _found(said, grounds), bool(figures.claimed(claim))
    if grounds.inferred:
        is_unrelated = len(new) > 1 and not found and not has_figure and not said & grounds.asked_terms
        return Fault("says nothing like it") if is_unrelated else None
    missing = new - found
    # A number that has passed its own check is most of what a short claim says.
    if len(missing) > (2 if has_figure else bool(new & found)) + (2 if grounds.is_long else 1) * len(
        new & found
    ) and not (negation.is_negative(claim) and negation.is_negative(grounds.stated) and found):
        return Fault("lacks most of its words", is_wording=True)
    parts = words.clauses(claim)
    for clause in parts[1:] if not grounds.is_long else ():
        own = _content(clause)
        # One word is enough for an item of a list whose others are all there.
        if (
            (len(own) > 1 or (len(parts) > 2 and own and own == missing))
            and own <= missing
            and not figures.claimed(clause)
            and not negation.is_negative(clause)
        ):
            return Fault(f'says nothing like "{words.shorten(clause, 60)}"', is_wording=True)
    return None


def _verdict_fault(is_yes: bool, grounds: ClaimSources) -> Fault | None:
    """A "yes" claims what the question asks. A "no" is wrong if the source plainly says just that."""
    asked = next(
        (part for part in reversed(re.split(r"(?<=[.!?])\s", grounds.question)) if "?" in part), grounds.question
    )
    terms = _content(asked)
    if terms and not _found(terms, replace(grounds, is_long=True)):
        return Fault("is not about the question")
    turned = negation.fault(asked, grounds, False)
    if is_yes:
        # A limit in the source can settle a question about another number, but that is a conclusion.
        is_bounded = grounds.inferred or LIMITING.intersection(words.words(f"{asked} {grounds.stated}"))
        cause = turned or (None if is_bounded or " up to " in grounds.stated else figures.fault(asked, grounds, False))
        return Fault(cause) if cause else None
    is_stated = not (turned or figures.fault(asked, grounds, False)) and _found(terms, grounds) == terms
    has_catch = negation.is_negative(grounds.stated) or LIMITING.intersection(words.words(grounds.stated))
    is_plain = len(grounds.sentences) == 1 and not has_catch and not names.fault(asked, grounds, False)
    return Fault("says that it is so") if is_stated and is_plain and not grounds.inferred else None
