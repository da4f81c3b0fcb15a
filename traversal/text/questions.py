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
