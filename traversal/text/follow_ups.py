"""Puts an English follow-up question into words that need no history."""

import re
from collections.abc import Mapping, Sequence

from traversal.text import words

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
_FRAGMENT = re.compile(r"\W*(?:(?:and |so |but )?(?:what|how) about|and) (?P<part>(?:\S+ ){0,4}\S+?)\W*$", re.I)
_PREPOSITIONS = ("at", "by", "for", "from", "in", "on", "to", "with")
_MESSAGES_FOLLOWED = 6


def standalone(question: str, history: Sequence[Mapping[str, str]]) -> str:
    """With a name for its pronoun, or in the frame of the question before it, or else after that question."""
    history = history[-_MESSAGES_FOLLOWED:]
    turns = [at for at, message in enumerate(history) if message["role"] == "user"]
    asked = standalone(history[turns[-1]]["content"], history[: turns[-1]]) if turns else ""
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
    fragment = None if pronoun else _FRAGMENT.match(question)
    if fragment and (changed := _with_part(asked, fragment["part"].split())):
        return changed
    if asked and (pronoun or _ELLIPSIS.match(question) or not words.terms(question)):
        return f"{words.shorten(asked, 300).rstrip('?. ')}? {question.rstrip('?. ')}?"
    return question


def _with_part(asked: str, part: list[str]) -> str | None:
    """The question with `part` in place of the one stretch that is parallel to it, as "in May" is to "in June"."""
    old = asked.rstrip("?. ").split()
    opens, ends = part[0].lower(), part[-1].lower()
    if opens in _PREPOSITIONS:
        starts = [at for at, word in enumerate(old) if word.lower() == opens]
        stretches = [(at, _end_of_phrase(old, at)) for at in starts]
    elif len(part) > 1 and ends in (word.lower() for word in old):
        stretches = [(at + 1 - len(part), at + 1) for at, word in enumerate(old) if word.lower() == ends]
    else:
        stretches = _of_the_same_shape(old, part)
    if len(stretches) != 1 or stretches[0][0] < 1:
        return None
    [(start, end)] = stretches
    return " ".join([*old[:start], *part, *old[end:]]) + "?"


def _of_the_same_shape(said: list[str], part: list[str]) -> list[tuple[int, int]]:
    """The runs of names if the part is a name, and those of codes if it is a code. The first word is no name."""
    shapes = set(map(_shape, part))
    if shapes not in ({"n"}, {"c"}):
        return []
    pattern = "w" + "".join(map(_shape, said[1:]))
    return [run.span() for run in re.finditer(f"{shapes.pop()}+", pattern)]


def _end_of_phrase(said: list[str], preposition: int) -> int:
    """It runs to the next word that carries no meaning, past any article."""
    later = range(preposition + 2, len(said))
    return next((at for at in later if said[at].lower() in words.STOP), len(said))


def _shape(word: str) -> str:
    """A letter for a code or number, a name, or any other word."""
    if re.search(r"\d", word):
        return "c"
    return "n" if word[0].isupper() and word != "I" and not re.search(r"['’]s$", word) else "w"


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
