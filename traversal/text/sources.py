"""Whether a question uses a name to say where to look ("in the lease, …"), or asks about it ("who signed the lease?").

A colon, a dash or brackets set a source apart in any language. The other signs are English.
"""

import re
from dataclasses import dataclass

from traversal.text import words
from traversal.text.words import Span

_BOUNDARY = re.compile(r"(?:[,;.?!]+|(?<!:):)(?=[\s\"”’]|$)|\s[-–]\s|[：()（）\[\]—\n，。？]")
_QUOTES = "\"'“”‘’«»„「」《》*_`"
_LOOKS_IN = r"in|from|according to|per|under|within|inside|based on|at|during"
_OPENS_CLAUSE = re.compile(rf"\W*(?:as |looking |only )?(?:{_LOOKS_IN}|on|for|about|regarding|re)\b", re.I)
_LEADS_TO_NAME = re.compile(
    rf"(?<![\w-])(?:{_LOOKS_IN}|(?<=\d )of) (?:(?:the|my|our|this|that) )?(?P<nouns>(?:[\w-]+ ){{0,2}})[{_QUOTES}]*$",
    re.I,
)
_DOES = re.compile(r"\b(?:does|do|did) (?:(?:the|my|our|this|that) )?(?:\w+ )?\W*$", re.I)
_REPORTS = re.compile(
    r"\W*(?:\w+ |of (?:\w+ ){1,5})?(?:say|state|mention|report|recommend|conclude|tell|specify|describe)\b", re.I
)
_ASKS = re.compile(r"\b(?:who|whom|whose|what|which|when|where|why|how|is|are|was|were|do|does|did|can)\b", re.I)
_QUESTION_WORD = re.compile(r" +(?:who|what|which|when|where|why|how)\b", re.I)
_EXCEPT = r"(?:other than|apart from|except(?: for| in)?|besides|excluding|outside(?: of)?)"
_EXCLUDES = re.compile(rf"\b{_EXCEPT} (?:(?:the|my|our) )?[{_QUOTES}]*$", re.I)
_SHIFTS = re.compile(
    rf"\b(?:{_EXCEPT}|not(?: in| at| on| from)?|before|after|since|until|till|by|as of|prior to|between"
    r"|(?:second|third|next)(?: to)?)[ -](?:(?:in|the|my|our) )*$",
    re.I,
)
_MOST_BEFORE, _MOST_AFTER = 4, 2
"""Words beside a name in a clause that only says where to look."""


@dataclass(frozen=True)
class Source(Span):
    """The words that give a name as the place to look, the name among them."""

    is_apart: bool
    """They are a clause of their own."""
    is_described: bool
    """The name has quotes or a noun with it, as in "the Acme contract"."""
    is_bare: bool = False
    """Only its place at the start marks it."""


def is_shifted(question: str, start: int) -> bool:
    """Whether what is named at this offset only bounds what is asked: "before 3 May", "not in the March meeting"."""
    return bool(_SHIFTS.search(question, 0, start))


def exclusion(question: str, start: int) -> int | None:
    """Where the words begin that rule out the name at this offset, as "other than" does, if any do."""
    match = _EXCLUDES.search(question, 0, start)
    return match.start() if match else None


def as_source(question: str, start: int, end: int) -> Source | None:
    """How the name between these offsets is given as a source, or None if it is not."""
    if is_shifted(question, start):
        return None
    opening = next(reversed(list(_BOUNDARY.finditer(question, 0, start))), None)
    closing = _BOUNDARY.search(question, end)
    clause_start, clause_end = opening.end() if opening else 0, closing.start() if closing else len(question)
    before, after = question[clause_start:start], question[end:clause_end]
    if _is_apart(before, after, opening[0] if opening else "", closing[0] if closing else ""):
        is_first = not words.WORD.search(question, 0, clause_start)
        # The mark that parts the clause from the question goes with it.
        if is_first and closing and words.WORD.search(question, closing.end()):
            return Source(0, closing.end(), is_apart=True, is_described=True)
        if opening and not is_first:
            is_bracketed = closing and closing[0] in ")]）"
            first = opening.end() if opening[0][0] in ".?!。？" else opening.start()
            return Source(first, clause_end + bool(is_bracketed), is_apart=True, is_described=True)
    # Typed as into a search box: "acme lease how many parking spaces", "acme lease notice period".
    opens = not words.WORD.search(question, 0, start) and re.match(r" +\w", after)
    if opens and (_QUESTION_WORD.match(after) or words.terms(after.split()[0])):
        return Source(0, end, is_apart=bool(_QUESTION_WORD.match(after)), is_described=True, is_bare=True)
    is_quoted = before[-1:] != "" and before[-1] in _QUOTES
    last = end + len(after) - len(after.lstrip(_QUOTES + "/"))
    leading = _LEADS_TO_NAME.search(before)
    if leading and words.STOP.isdisjoint(words.words(leading["nouns"])):
        next_word = re.match(r"\W*(\w*)", after)
        has_noun = bool(words.terms(leading["nouns"]) or (next_word and words.terms(next_word[1])))
        return Source(clause_start + leading.start(), last, is_apart=False, is_described=is_quoted or has_noun)
    if _DOES.search(before) and _REPORTS.match(after):
        return Source(start - is_quoted, last, is_apart=False, is_described=False)
    return None


def _is_apart(before: str, after: str, opening: str, closing: str) -> bool:
    if len(words.terms(before)) > _MOST_BEFORE or len(words.words(after)) > _MOST_AFTER or _ASKS.search(before + after):
        return False
    # Between commas, a name alone may well be the subject: "Ada Holm, who built the mill, was born where?"
    is_labelled = closing.strip() in (*":：-–—)]）",) and (closing not in ")]）" or opening in (*"([（",))
    return is_labelled or bool(_OPENS_CLAUSE.match(before))
