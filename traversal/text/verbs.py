"""The forms of English verbs that a stemmer cannot join."""

from traversal.text import words

_IRREGULAR = """go went gone going/see saw seen/eat ate eaten/swim swam swum/run ran/ride rode ridden/drive drove driven
fly flew flown/buy bought/sell sold/meet met/speak spoke spoken/ring rang rung/write wrote written/take took taken
get got/make made/come came/drink drank drunk/sleep slept/pay paid/lose lost/win won/sing sang sung/teach taught
leave left/send sent/give gave given/fall fell fallen/break broke broken/forget forgot forgotten/feed fed/bring brought
catch caught/wake woke woken/wear wore worn/build built/find found/throw threw thrown/fight fought/spend spent"""
_VERBS = [verb.split() for verb in _IRREGULAR.replace("\n", "/").split("/")]
_GROUPS = [frozenset(map(words.stem, verb)) for verb in _VERBS]
_PAST = {verb[1] for verb in _VERBS}
_FORMS = {form: group for group in _GROUPS for form in group}


def forms(word: str) -> frozenset[str]:
    """The terms under which a word is indexed in any of its forms: those of "swim" and "swam" for "swimming"."""
    return _FORMS.get(words.stem(word)) or words.term_set(word)


def is_past(word: str) -> bool:
    """Whether a word looks like a verb in the past tense."""
    return word.lower() in _PAST or (len(word) > len("feed") and word.lower().endswith("ed"))
