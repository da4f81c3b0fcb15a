"""Tells greetings and acknowledgements, in English, from what says something."""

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
