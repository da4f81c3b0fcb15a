"""Signs in an English sentence of how it stands to what the speaker said before."""

import functools
import re

from traversal.text import words

_CHANGE = re.compile(
    r"\b(now|these days|no longer|no more|not|any ?more|instead|new|for good|moved?|switch|swap|chang|replac|trad|quit"
    r"|stop|start|join|settl|sold|left|end|finish|died|passed away|last|g[ia]ven? up|cancel|drop|split|broke up"
    r"|doubl|halv|rais|lower|increas|(put|went|gone)( it)? (up|down))"
    r"(\w?ed)?d?\b",
    re.I,
)
_ADDITION = re.compile(r"\b(also|as well|another|a second)\b|\btoo\W*$", re.I)
_NAME = re.compile(r"(?<=[\w,] )[A-Z][a-z]{2,}(?<!day)(?<!days)\b")
_ACQUAINTANCE = re.compile(r"(my|a|our) (?P<person>friend|mate|colleague|neighbou?r|cousin|brother|sister)\b", re.I)
_FRAME_WORDS = words.term_set("called named name number favourite favorite like love really got get")
"""Two statements that share only these are alike in form, and not in what they are about."""


@functools.lru_cache(maxsize=5000)
def tells_of_change(text: str) -> bool:
    """Whether it says that something has ended, begun or become otherwise."""
    return bool(_CHANGE.search(text)) and not adds(text)


def adds(text: str) -> bool:
    """Whether it says that it holds beside something else."""
    return bool(_ADDITION.search(text))


def share_a_name(earlier: str, later: str) -> bool:
    """Whether the later one has a word that the earlier writes as a name."""
    return bool(names(earlier) & words.term_set(later))


def names(text: str) -> frozenset[str]:
    """The terms that it writes with a capital, other than at its start."""
    return words.term_set(" ".join(_NAME.findall(text)))


def without_names(text: str) -> str:
    """The text less the words that `names` gives."""
    return words.squeeze(_NAME.sub("", text))


def names_its_own_topic(text: str) -> bool:
    """Whether it opens with what it is about, as "My locker is…" and "I collect…" do, and "It went up" does not."""
    return bool(re.match(r"(my|our|i|we)\b", text, re.I)) and not re.search(r"\b(it|him|her|them|one)\b", text, re.I)


def person_told_of(text: str, known_names: frozenset[str]) -> frozenset[str]:
    """If it opens with a known name or an acquaintance, and leaves the speaker out, the term for that person."""
    opening = _ACQUAINTANCE.match(text)
    person = words.term_set(opening["person"]) if opening else frozenset(words.terms(text)[:1]) & known_names
    return frozenset() if re.search(r"\b(i|me|we|us)\b", text, re.I) else person


def share_a_topic(one: str, other: str) -> bool:
    """Whether they have a telling word in common."""
    return bool((words.term_set(one) & words.term_set(other)) - _FRAME_WORDS)
