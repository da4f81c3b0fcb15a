"""What an English question asks for, and a follow-up question in words that need no history."""

import re
from collections.abc import Mapping, Sequence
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


def asks_for_count(question: str) -> bool:
    """Whether it asks how many there are of something."""
    return "how many" in words.key(question)


def asks_for_tally(question: str) -> bool:
    """Whether it asks for a count or for every item, which the best few passages seldom settle."""
    return asks_for_all(question) or asks_for_count(question)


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
