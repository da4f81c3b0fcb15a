"""What code can tell of a claim: whether its figures and names are its sources', and whether it rewords them.

Whether a rewording is faithful takes understanding, and is left to the judge in `navigators/judge.py`.
"""

import functools
import re
from collections.abc import Sequence
from dataclasses import dataclass

from traversal.answers.checks import figures, names
from traversal.text import lines, words
from traversal.text.values import in_digits, spell_dates, values

_VERDICT = re.compile(r"\W*(?:(?P<yes>yes|ja|oui|sí|да)|no|nein|non|нет)\b[*_]*(?:\s*$|\s*[^\w\s]+\s*)", re.I)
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
_JOINERS = frozenset({"the", "a", "an", "of", "in", "on", "at", "and"})
"""What may stand within a name, a date or a list of them."""
_BETWEEN_ITEMS = re.compile(r";|\b(?:and|at|on)\b|,(?! ?\d)")


@dataclass(frozen=True)
class ClaimSources:
    """The texts against which one claim is checked."""

    question: str
    sentences: tuple[str, ...]
    """The whole sentences of its quotes."""
    headings: str = ""
    """The titles, headings, table headers and dates above them."""
    around: str = ""
    """The whole of every passage that the answer cites."""
    said: str = ""
    """What the user has said before, and the standing instructions."""
    counts: frozenset[int] = frozenset()
    """Numbers that code has counted, such as the items of a sweep."""
    inferred: bool = False
    """The answer is a conclusion, which may work out a number."""

    @functools.cached_property
    def stated(self) -> str:
        """The sentences with their headings."""
        return spell_dates("\n".join([*self.sentences, self.headings]))


def fault(claim: str, sources: ClaimSources) -> str | None:
    """A figure or a name that the sources lack, as words that follow "the source"."""
    # A claim that only repeats the question cannot take its figures and names from there.
    adds = sources.inferred or not words.term_set(sources.question).issuperset(words.terms(claim))
    given = f"{sources.question}\n{sources.said}" if adds or is_verdict(claim) else sources.said
    operands = "\n".join([*sources.sentences, sources.question]) if sources.inferred else ""
    counts = {*sources.counts, *figures.enumerated(sources.sentences)}
    if value := figures.lacking(claim, f"{sources.stated}\n{given}", counts, operands):
        return f"lacks the number {value.text}"
    is_asked_by_name = names.is_asked_for(sources.question) and not is_verdict(claim)
    if name := names.lacking(claim, f"{sources.stated}\n{given}", sources.around, is_asked_by_name):
        return f"lacks the name {name!r}"
    return None


def is_reworded(claim: str, sources: ClaimSources) -> bool:
    """Whether a claim with no `fault` is more than a whole sentence of its sources, or a bare name or figure."""
    written = {_wording(text) for text in (*sources.sentences, *sources.headings.split("\n"))}
    if _wording(claim) in written and not is_verdict(claim):
        return False
    return not _is_bare(claim, sources) or is_contested(claim, sources)


def _wording(text: str) -> tuple[str, ...]:
    """A sentence without its bullet, its markup and its last stop."""
    plain = re.sub(r"^[\s>]*(?:[-*+•#]+|\d{1,4}[.)]) |[*_`\[\]]", "", lines.without_addresses(text))
    return tuple(plain.casefold().replace("’", "'").rstrip(". ").split())


def _is_bare(claim: str, sources: ClaimSources) -> bool:
    if is_verdict(claim) or not figures.are_exact(claim, sources.stated, sources.counts):
        return False
    written = words.WORD.findall(figures.left_out(spell_dates(claim)))
    named = set(words.WORD.findall(sources.stated))
    others = [word for word in written if word.lower() not in _JOINERS and (word == word.lower() or word not in named)]
    if values(claim):
        # One word may say what the figure counts, as in "five keys".
        counted = words.term_set(sources.question)
        others = (
            others[:-1] if others == written[-1:] and counted.intersection(words.terms("".join(others))) else others
        )
    if others or not (values(claim) or set(map(str.lower, written)) - words.STOP):
        return False
    return all(_stands_together(item, sources.stated) for item in _BETWEEN_ITEMS.split(claim))


def _stands_together(item: str, stated: str) -> bool:
    """Whether the parts of a name or a date are side by side in a source, in any order, and not spliced from two."""
    capitalised = [word for word in words.WORD.findall(figures.left_out(item)) if word != word.lower()]
    if len(capitalised) + len(values(item)) < 2:
        return True
    wanted = sorted(_name_parts(item))
    for parts in map(_name_parts, stated.split("\n")):
        if any(sorted(parts[start : start + len(wanted)]) == wanted for start in range(len(parts))):
            return True
    return False


def _name_parts(text: str) -> list[str]:
    without_ordinals = re.sub(r"(?<=\d)(?:st|nd|rd|th)\b", "", in_digits(text, "en", 0))
    return [part for part in re.findall(r"[^\W_]+", without_ordinals.lower()) if part not in _JOINERS]


def is_contested(claim: str, sources: ClaimSources) -> bool:
    """Whether a short claim's sentence has another figure or name, in a part that fits the question better."""
    own, asked = words.term_set(claim), words.term_set(sources.question)
    wanted = values(claim)
    for sentence in sources.sentences:
        fits: dict[bool, list[frozenset[str]]] = {True: [], False: []}
        for part in _parts(sentence, sources.headings):
            terms = words.term_set(part)
            is_own = any(one.is_stated_by(other) for one in wanted for other in values(part)) if wanted else own & terms
            if is_own or (
                figures.has_alike(part, wanted, sources.question) if wanted else names.has_other(part, asked)
            ):
                fits[bool(is_own)].append(asked & terms)
        if fits[True] and any(all(rival > fit for fit in fits[True]) for rival in fits[False]):
            return True
    return False


def _parts(sentence: str, headings: str) -> list[str]:
    """Its clauses, or each cell of a table's row with its column's name."""
    header = next((line.strip("| ").split("|") for line in headings.split("\n") if line.count("|") > 1), [])
    cells = sentence.strip("| ").split("|")
    if len(cells) == len(header):
        return [f"{name}: {cell}" for name, cell in zip(header, cells, strict=True)]
    return sentence.split("; ") if sentence.count(": ") > 1 else words.clauses(sentence)


def is_verdict(answer: str) -> bool:
    """Whether the answer opens with a bare yes or no."""
    return bool(_VERDICT.match(answer))


def is_aside(claim: str) -> bool:
    """Whether a sentence claims nothing: it has no word, or is a short greeting."""
    is_greeting = claim.endswith("!") and len(claim.split()) <= 2 and not (is_verdict(claim) or values(claim))
    return is_greeting or not words.WORD.search(claim)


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
