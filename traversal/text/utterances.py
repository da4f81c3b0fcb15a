"""What an English message says of its speaker: whether it says anything, and whom it is about."""

import re

from traversal.text import words

_PLEASANTRIES = words.term_set(
    """hi hello hey hiya morning afternoon evening night goodnight good bye goodbye see later soon talk chat thanks
    thank thx ta cheers welcome please sorry ok okay yes yeah yep yup nope sure right alright fine great nice cool
    perfect lovely brilliant awesome amazing wonderful excellent well oh ah ha haha lol hmm wow ugh got get sounds makes
    sense fair enough much lot really glad happy hear help helps helpful appreciate anytime problem worries anything
    else need let know try like love go going things today day weekend weather isn hope enjoy take care luck totally
    agree exactly indeed course one now again too way think guess idea"""
)
_ABOUT_TALK = re.compile(r"\b(you|your|assistant|say|said|tell|told|suggest\w*|recommend\w*|advi\w+)\b", re.I)
_COURTESY = re.compile(r"\b(can|could|would|will) you( tell me)?\b|(^|[.?!] )(tell me|suggest|recommend)\b", re.I)

_IRREGULAR = """go went gone going/see saw seen/eat ate eaten/swim swam swum/run ran/ride rode ridden/drive drove driven
fly flew flown/buy bought/sell sold/meet met/speak spoke spoken/ring rang rung/write wrote written/take took taken
get got/make made/come came/drink drank drunk/sleep slept/pay paid/lose lost/win won/sing sang sung/teach taught
leave left/send sent/give gave given/fall fell fallen/break broke broken/forget forgot forgotten/feed fed/bring brought
catch caught/wake woke woken/wear wore worn/build built/find found/throw threw thrown/fight fought/spend spent"""
_VERBS = [verb.split() for verb in _IRREGULAR.replace("\n", "/").split("/")]
_GROUPS = [frozenset(map(words.stem, verb)) for verb in _VERBS]
_PAST = {verb[1] for verb in _VERBS}
_FORMS = {form: group for group in _GROUPS for form in group}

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

_NAME = re.compile(r"(?<=[\w,] )[A-Z][a-z]{2,}(?<!day)(?<!days)\b")


def telling_terms(text: str) -> list[str]:
    """Its terms, less the pleasantries."""
    return [term for term in words.terms(text) if term not in _PLEASANTRIES]


def is_small_talk(text: str) -> bool:
    """Whether it is all pleasantries, or but for one word. A figure always says something."""
    telling = telling_terms(text)
    return not telling or (len(telling) == 1 and len(words.terms(text)) > 2 and not re.search(r"\d", text))


def is_about_talk(question: str) -> bool:
    """Whether a question may be about what an assistant has said."""
    return bool(_ABOUT_TALK.search(_COURTESY.sub("", question)))


def forms(word: str) -> frozenset[str]:
    """The terms under which a word is indexed in any of its forms: those of "swim" and "swam" for "swimming"."""
    return _FORMS.get(words.stem(word)) or words.term_set(word)


def is_past(word: str) -> bool:
    """Whether a word looks like a verb in the past tense."""
    return word.lower() in _PAST or (len(word) > len("feed") and word.lower().endswith("ed"))


def subject_of(sentence: str) -> str:
    """The few words before the verb. It is empty if the speaker takes part, or if no verb is recognised."""
    found = list(_WORD.finditer(sentence))[: _LONGEST_SUBJECT + 1]
    if not found or _SELF.search(sentence) or _ADVERB.fullmatch(found[0][0]):
        return ""
    for match in found:
        word, rest = match[0], sentence[match.end() :]
        if word.lower() in _AUXILIARIES or is_past(word) or _is_present(word, rest):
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


def names(text: str) -> frozenset[str]:
    """The terms that it writes with a capital, other than at its start."""
    return words.term_set(" ".join(_NAME.findall(text)))


def without_names(text: str) -> str:
    """The text less the words that `names` gives."""
    return words.squeeze(_NAME.sub("", text))
