"""What kind of answer an English question asks for."""

import re
from datetime import date

from traversal.text import periods, words

_PLEASE = r"\W*(?:please |(?:can|could) you )*"
_ORDER = r"(?:list|enumerate|name|give|show|find|tell)\b"
_ALL = re.compile(
    rf"{_PLEASE}(?:(list|enumerate)\b|(?:{_ORDER}|what|which|who)(?: \w+){{0,3}} (?<!at )(all|every)\b(?!-))", re.I
)
_LIST = re.compile(rf"{_PLEASE}(?:{_ORDER}|(?:\w+ )?which\b|who\b|what (?!is\b|was\b|does\b|did\b|do\b|happen))", re.I)
_COMPARES = re.compile(r"\b(differ\w*|compar\w+|versus|vs)\b", re.I)
_ACCOUNT = re.compile(rf"{_PLEASE}(why|how (?!many)|explain|describe|summari[sz]e)", re.I)
_AUXILIARY = r"(?:am|is|are|was|were|do|does|did|has|have|had|can|could|will|would|should|must|may)(?:n['’]?t)?\b"
_QUESTION_WORD = r"(?:who|whom|whose|what|which|when|where|why|how)(?:['’]?s)?\b"
_EXPLANATION = re.compile(rf"(^|[.,;:!] )\W*(why\b|how (to\b|come\b|{_AUXILIARY})|explain\b|describe\b)", re.I)
_SEVERAL = re.compile(r"(^|[.,;:!] )\W*(what|which|who) (?:\w+ )?(are|were) the \w+(?<!s)s\b|\ball the\b", re.I)
_MOST_KEYWORDS = 5
_NOW = re.compile(r"\b(now|still|currently|these days|at the moment|nowadays)\b", re.I)
_PAST = re.compile(r"\b(did|was|were|had|used to|ever|happened|previous\w*|former\w*|before)\b", re.I)
_REPORTED = re.compile(r"\bdid (I|we) (say|tell you|mention)\b", re.I)


def is_yes_no(question: str) -> bool:
    """Whether a sentence of it opens with an auxiliary verb, and it offers no choice and asks nothing else."""
    opens = re.search(rf"(^|[.;:!] |^if\b.*, )\W*({_AUXILIARY}|whether\b)|^if\b[^,]*$", question, re.I)
    asks_more = re.search(
        rf"(^|[.,;:!] )\W*(\w+ )?{_QUESTION_WORD}|\b(what|how)\b|{_QUESTION_WORD}\W*$", question, re.I
    )
    return bool(opens) and not (asks_more or re.search(r"\bor\b(?! not)", question, re.I))


def wants_explanation(question: str) -> bool:
    """Whether it asks how or why, which no short span answers."""
    return bool(_EXPLANATION.search(question))


def is_keywords(question: str) -> bool:
    """Whether it is only a few words to search for, which do not say what is asked about them."""
    asks = "?" in question or re.search(rf"\b({_QUESTION_WORD}|{_AUXILIARY})", question, re.I)
    return not asks and len(question.split()) <= _MOST_KEYWORDS


def wants_span(question: str) -> bool:
    """Whether a few words of the source can answer it."""
    return not (is_yes_no(question) or wants_explanation(question) or asks_for_all(question))


def asks_for_several(question: str) -> bool:
    """Whether one item would be only a part of the answer."""
    return asks_for_all(question) or bool(_SEVERAL.search(question))


def asks_for_all(question: str) -> bool:
    """Whether it asks in so many words for every item."""
    return bool(_ALL.match(question))


def asks_for_list(question: str) -> bool:
    """Whether several things in its answer would be the items of a list."""
    return bool(_LIST.match(question)) and not _COMPARES.search(question)


def asks_for_account(question: str) -> bool:
    """Whether it asks for a comparison or an explanation, whose bullets are points and not the items of a list."""
    return bool(_COMPARES.search(question) or _ACCOUNT.match(question))


def is_about_now(question: str, today: date) -> bool:
    """Whether it asks how things stand, and not how they stood or what happened."""
    is_about_then = _PAST.search(question) and not _REPORTED.search(question)
    names_the_past = any(period.latest(today)[1] < today for period in periods.named_in(question, today))
    names_the_past |= any(int(year) < today.year for year in re.findall(r"\b(?:1\d|20)\d\d\b", question))
    return bool(_NOW.search(question)) or not (is_about_then or names_the_past)


def is_two_questions(question: str) -> bool:
    """Whether a second question follows its first, so that one span could answer either."""
    return bool(re.search(r"\? +\w.*\?\W*$", re.sub(r'["“].*?["”]', "", question)))


def open_part(question: str, covered: frozenset[str]) -> str:
    """The question without the words that are covered. Its small words stay, since the ranker reads them."""

    def keep(word: re.Match[str]) -> str:
        terms = words.terms(word[0])
        return "" if terms and covered.issuperset(terms) else word[0]

    return words.squeeze(words.WORD.sub(keep, question))


def step_asked(question: str) -> str | None:
    """`after` or `before`, if the question asks for the episode next to one that it describes."""
    match = re.match(r"\W*what (?:happened|came|did \w+ do) (?:\w+ )?(after|next|before)\b", question, re.I)
    return match[1].lower().replace("next", "after") if match else None


def halves(question: str) -> list[str]:
    """The question's two fullest clauses, each of which may be answered by another passage; or else none."""
    telling = [clause for clause in words.clauses(question) if len(words.terms(clause)) > 1]
    return sorted(telling, key=len)[-2:] if len(telling) > 1 else []
