"""Checks that a claim names nobody and nothing that its sources do not, in any script that has capitals."""

import functools
import re
from collections.abc import Iterator

from traversal.retrieval.question.spelling import is_english
from traversal.text import languages, words
from traversal.text.dates import MONTHS, WEEKDAYS
from traversal.text.values import spell_dates, unit_named, values

_TOKEN = re.compile(r"(?<![\w-])--?[A-Za-z][\w-]+|[A-Za-z]{1,6}-\d[\w-]*|(?<!°)\b\w+")
_PLACEHOLDER = re.compile(r"(?:([A-Z])\1+-?)+")
_SHORTEST = 3
_ASKS_FOR_NAME = re.compile(r"\b(who|whom|whose|where|called|named?)\b", re.I)


def is_asked_for(question: str) -> bool:
    """Whether a question's answer is a name."""
    return bool(_ASKS_FOR_NAME.search(question))


def lacking(claim: str, source: str, around: str, is_asked_by_name: bool) -> str | None:
    """A name or identifier of the claim that neither the source has, nor the text around it."""
    claim = spell_dates(claim)
    for token, opens in _tokens(claim):
        if any(_is_among(token, _terms(text), text) for text in (source, around)):
            continue
        is_no_name = token.isalpha() and (len(token) < _SHORTEST or values(token) or words.is_abbreviation(token))
        if is_no_name or _PLACEHOLDER.fullmatch(token) or unit_named(token):
            continue
        # German gives every noun a capital.
        if (
            token.istitle()
            and token.isalpha()
            and languages.language(f"{claim} {source}") == "de"
            and len(claim.split()) > 2
        ):
            continue
        if not opens or _is_opening_name(token, claim, source, is_asked_by_name):
            return token
    return None


def has_other(text: str, asked: frozenset[str]) -> bool:
    """Whether a text has what may be a name, and is none of the question's terms."""
    return any(not asked.issuperset(words.terms(token)) for token, _ in _tokens(text))


def _is_opening_name(token: str, claim: str, source: str, is_asked_by_name: bool) -> bool:
    """Whether a word has its capital as a name, and not just as the first of its sentence."""
    others = [word for word in words.WORD.findall(claim) if word != token]
    if not others:
        return is_asked_by_name or not is_english(token)
    are_known = all(is_english(word) or _terms(source).issuperset(words.terms(word)) for word in others)
    return are_known and not is_english(token)


@functools.lru_cache(maxsize=8)
def _terms(text: str) -> frozenset[str]:
    """All the claims of an answer share one long text."""
    return frozenset(words.terms(spell_dates(text)))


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
        rf"(?<![\d.-])\d\d?[/.-]0?{MONTHS.index(calendar) + 1}\b|\b0?{MONTHS.index(calendar) + 1}/\d", text
    ):
        return True
    return bool(calendar) and any(len(word) >= 3 and str(calendar).startswith(word) for word in words.words(text))
