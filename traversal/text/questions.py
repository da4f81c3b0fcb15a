"""What kind of answer an English question asks for, and what a follow-up refers to."""

import re
from collections.abc import Mapping, Sequence

from traversal.text import words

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
_COURTESY = re.compile(
    r"\W*(?:(?:hi|hello|hey|please)\W+)*"
    r"(?:(?:can|could|would|do|does|did) (?:you|anyone|we) (?:please )?|I (?:\w+ ){0,3})?"
    r"(?:(?:tell|show|remind) me|know|remember|recall|check|say|wonder|find out),? "
    rf"(?={_QUESTION_WORD}|if\b|whether\b)",
    re.I,
)
_EXPLANATION = re.compile(rf"(^|[.,;:!] )\W*(why\b|how (to\b|come\b|{_AUXILIARY})|explain\b|describe\b)", re.I)
_SEVERAL = re.compile(r"(^|[.,;:!] )\W*(what|which|who) (?:\w+ )?(are|were) the \w+(?<!s)s\b|\ball the\b", re.I)
_MOST_KEYWORDS = 5

_PRONOUN = re.compile(r"\b(?:he|she|him|they|them|(?P<possessive>his|her|their|its)|it|there)\b", re.I)
# The "it" of "Is it OK to…" and the "there" of "Is there a…" stand for nothing.
_EMPTY_SUBJECT = re.compile(
    r"\bit\b.*\b(to \w|that|if|whether|when)|\b(is|are|was|were) there\b|\bthere (is|are|was|were)\b", re.I
)
_ELLIPSIS = re.compile(
    r"\W*(and|but|so|what about|how about)\b|.*\b(that|those|these|this|one|else|instead|too)\W*$", re.I
)
_NAME = re.compile(r"(?<=\s)[A-Z]\w+(?: [A-Z]\w+)*")
_MOST_NAME_WORDS = 5
_FEW_TERMS = 3


def direct(question: str) -> str:
    """The question without the courtesy before it: "who signed?" for "Can you tell me who signed?"."""
    courtesy = _COURTESY.match(question)
    return question[courtesy.end() :] if courtesy else question


def is_yes_no(question: str) -> bool:
    """Whether a sentence of it opens with an auxiliary verb, and it offers no choice and asks nothing else."""
    question = direct(question)
    opens = re.search(rf"(^|[.;:!] |^if\b.*, )\W*({_AUXILIARY}|whether\b)|^if\b[^,]*$", question, re.I)
    asks_more = re.search(
        rf"(^|[.,;:!] )\W*(\w+ )?{_QUESTION_WORD}|\b(what|how)\b|{_QUESTION_WORD}\W*$", question, re.I
    )
    return bool(opens) and not (asks_more or re.search(r"\bor\b(?! not)", question, re.I))


def wants_explanation(question: str) -> bool:
    """Whether it asks how or why, which no short span answers."""
    return bool(_EXPLANATION.search(direct(question)))


def is_keywords(question: str) -> bool:
    """Whether it is only a few words to search for."""
    asks = "?" in question or re.search(rf"\b({_QUESTION_WORD}|{_AUXILIARY})", question, re.I)
    return not asks and len(question.split()) <= _MOST_KEYWORDS


def asks_for_several(question: str) -> bool:
    """Whether one item would be only a part of the answer."""
    return asks_for_all(question) or bool(_SEVERAL.search(direct(question)))


def asks_for_all(question: str) -> bool:
    """Whether it asks in so many words for every item."""
    return bool(_ALL.match(question))


def asks_for_list(question: str) -> bool:
    """Whether several things in its answer would be the items of a list."""
    return bool(_LIST.match(question)) and not _COMPARES.search(question)


def asks_for_account(question: str) -> bool:
    """Whether it asks for a comparison or an explanation, whose bullets are points and not the items of a list."""
    return bool(_COMPARES.search(question) or _ACCOUNT.match(question))


def standalone(question: str, history: Sequence[Mapping[str, str]]) -> str:
    """A follow-up in words that need no history: with a name for its pronoun, or else after the question before it."""
    asked = next((message["content"] for message in reversed(history) if message["role"] == "user"), "")
    answered = history[-1]["content"] if history and history[-1]["role"] == "assistant" else ""
    pronoun = _PRONOUN.search(question)
    if pronoun and (_NAME.search(question[: pronoun.start()]) or _stands_for_nothing(pronoun)):
        pronoun = None
    if pronoun and (name := _referent(asked, answered)):
        before, after = question[: pronoun.start()], question[pronoun.end() :]
        # "Her" is possessive in "Who was her husband?", but not in "Who married her?".
        if pronoun["possessive"] and re.match(r" \w", after):
            return f"{before}{name}'s{after}"
        return f"{before}{'in ' if pronoun[0].lower() == 'there' else ''}{name}{after}"
    if asked and (pronoun or _ELLIPSIS.match(question) or not words.terms(question)):
        return f"{words.shorten(asked, 300)} {question}"
    return question


def _stands_for_nothing(pronoun: re.Match[str]) -> bool:
    """A question with a subject of its own is left alone too, since its "it" most likely means that."""
    has_own_subject = len(words.terms(pronoun.string)) > _FEW_TERMS
    return pronoun[0].lower() in ("it", "its", "there") and (
        has_own_subject or bool(_EMPTY_SUBJECT.search(pronoun.string))
    )


def _referent(asked: str, answered: str) -> str | None:
    """The last answer if it is a name, or else the last name in the question before."""
    answered = re.sub(r" ?\[\d+\]", "", answered).strip(" .*")
    if (
        re.match(r"(the )?[A-Z]", answered)
        and len(answered.split()) <= _MOST_NAME_WORDS
        and words.terms(answered) != ["yes"]
    ):
        return answered if words.terms(answered) and not re.search(r"\d", answered) else _referent(asked, "")
    return next(reversed(_NAME.findall(asked)), None)
