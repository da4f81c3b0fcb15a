"""Whom or what an English sentence is about, by the words before its verb."""

import re

from traversal.text import verbs, words

_MYSELF = re.compile(r"\b(i|im|my|mine|myself|(?<!tell )(?<!show )(?<!give )(?<!remind )me)\b(?!\.e\.)", re.I)
_YOURS = re.compile(r"\byour?\b((?: [\w'’-]+){1,3})", re.I)
_SELF = re.compile(r"\b(i|we)\b", re.I)
_MINE = re.compile(r"\b(?:my|our) ((?:[\w'’-]+ ?){1,3})", re.I)
_SETTING = re.compile(r"\b(?:after|before|while|since|until|because) (?:i|we|my|our)\b[^,]*", re.I)
"""A clause that only sets the scene, as in "Who rang while I was out?". It does not say whom the question is about."""
_OWNER = re.compile(r"(\w+)['’]s\b")
_WORD = re.compile(r"\w[\w'’-]*")
_OTHERS = ("he", "she", "they", "his", "her", "their")
_AUXILIARIES = ("is", "are", "was", "were", "has", "have", "had", "does", "did")
_ADVERB = re.compile(r"[a-z]{4,}ly|just|also|still|already|now|then|today|yesterday|tonight", re.I)
"""What a diary puts before a verb whose subject, "I", it leaves out."""
_NAMING = words.term_set("called named name")
_LONGEST_SUBJECT = 5


def subject_of(sentence: str) -> str:
    """The few words before the verb. It is empty if the speaker takes part, or if no verb is recognised."""
    found = list(_WORD.finditer(sentence))[: _LONGEST_SUBJECT + 1]
    if not found or _SELF.search(sentence) or _ADVERB.fullmatch(found[0][0]):
        return ""
    for match in found:
        word, rest = match[0], sentence[match.end() :]
        if word.lower() in _AUXILIARIES or verbs.is_past(word) or _is_present(word, rest):
            return sentence[found[0].start() : match.start()].strip()
    return ""


def _is_present(word: str, rest: str) -> bool:
    """As "lives" is before "in". A plural noun would be followed by a verb."""
    following = words.words(rest)[:1]
    is_like_one = word.islower() and word.isalpha() and word.endswith("s") and word not in words.STOP
    return is_like_one and bool(following) and following[0] not in _AUXILIARIES


def is_a_person(subject: str, names: frozenset[str]) -> bool:
    """Whether a subject is "she", "my sister" or one of some names, which are given as terms."""
    opening = words.words(subject)[:1]
    return bool(opening) and (opening[0] in (*_OTHERS, "my") or bool(words.term_set(subject) & names))


def follows_a_pronoun(answer: str, sentence: str, name: frozenset[str]) -> bool:
    """Whether an answer is said of a "he" or "she" who cannot be the one named, since the name only comes after it.

    "She was born in Graz and married Tom Weir" does not say where Tom Weir was born. The name is given as terms.
    """
    before, _, after = sentence.partition(answer)
    opens_with_one = any(word in _OTHERS for word in words.words(before)[:1])
    return opens_with_one and not name & words.term_set(before) and name <= words.term_set(after)


def _asks_of_oneself(question: str) -> bool:
    main_clause = _SETTING.sub("", question)
    return bool(_SELF.search(main_clause) or _MINE.search(main_clause))


def asks_of_myself(question: str) -> bool:
    """Whether a question is about the one who asks, and about nobody with them."""
    return bool(_MYSELF.search(_SETTING.sub("", question)))


def of_the_speaker(sentence: str, asked: frozenset[str]) -> re.Match[str] | None:
    """The "I" of a sentence, unless what is asked about is its hearer's, as in "I have booked your flight"."""
    return None if words.term_set(" ".join(_YOURS.findall(sentence))) & asked else _MYSELF.search(sentence)


def is_of_another(question: str, sentence: str) -> bool:
    """Whether a question about oneself gets a sentence about someone or something else.

    "Where do I live?" is not answered by "My sister lives in Toronto", nor "my bike lock code" by "my locker code".
    """
    subject = subject_of(sentence)
    if not subject or not _asks_of_oneself(question):
        return False
    asked, about = words.term_set(question), words.term_set(subject)
    if words.term_set(" ".join(_OWNER.findall(subject))) - asked:
        return True
    if about & asked:
        thing = words.term_set(" ".join(_MINE.findall(question))) - _NAMING
        return bool(thing - words.term_set(sentence) and about - asked - _NAMING)
    # "Dr Okafor is my dentist" has it the other way round.
    is_told_after = words.term_set(" ".join(_MINE.findall(sentence.partition(subject)[2]))) & asked
    return not is_told_after and (bool(about) or is_a_person(subject, frozenset()))
