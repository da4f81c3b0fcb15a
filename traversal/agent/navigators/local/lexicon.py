"""The English words that the local navigator knows the meaning of."""


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


AUXILIARIES = _words("is are was were do does did has have had can could will would should")
PREPOSITIONS = _words(
    "in on at for from to with by of about as into over under after before during near between through"
)
IRREGULAR_PARTICIPLES = _words(
    "born built made held known written given taken sold found won lost sent kept led run set sung shot taught "
    "drawn bought brought chosen driven fought left paid put read told worn"
)

PEOPLE = _words(
    "man woman person boy girl lady king queen prince princess wife husband spouse child son daughter mother "
    "father parent brother sister sibling uncle aunt nephew niece cousin heir friend partner pupil student "
    "apprentice head chief captain president boss colleague"
)
PLACES = _words("village town city state province county island kingdom region district municipality suburb")
"""Followed by "of" and a name, these are the thing named."""
COUNTRIES = {
    "america": "united states",
    **dict.fromkeys(("american", "usa", "us"), "united states"),
    **dict.fromkeys(("british", "english", "scottish", "welsh", "england", "scotland", "uk"), "united kingdom"),
    **{"french": "france", "dutch": "netherlands", "danish": "denmark", "spanish": "spain", "polish": "poland"},
    **{"irish": "ireland", "swiss": "switzerland", "greek": "greece", "finnish": "finland", "soviet": "russia"},
}
"""Names of a country and its people that do not start alike."""
PEOPLE_ENDINGS = ("er", "or", "ist", "ian", "man", "ess")

KINSHIP = {
    "paternal grandfather": ("father", "father"),
    "paternal grandmother": ("father", "mother"),
    "maternal grandfather": ("mother", "father"),
    "maternal grandmother": ("mother", "mother"),
    "grandfather": ("father", "father"),
    "grandmother": ("father", "mother"),
    "grandchild": ("child", "child"),
    "grandson": ("child", "son"),
    "granddaughter": ("child", "daughter"),
    "father-in-law": ("spouse", "father"),
    "mother-in-law": ("spouse", "mother"),
    "brother-in-law": ("spouse", "brother"),
    "sister-in-law": ("spouse", "sister"),
    "sibling-in-law": ("spouse", "sibling"),
    "child-in-law": ("child", "spouse"),
    "son-in-law": ("daughter", "husband"),
    "daughter-in-law": ("son", "wife"),
    "stepfather": ("mother", "husband"),
    "stepmother": ("father", "wife"),
    "uncle": ("father", "brother"),
    "aunt": ("father", "sister"),
    "nephew": ("sibling", "son"),
    "niece": ("sibling", "daughter"),
}
"""Relations that are two steps, for when no passage states them in one."""

EARLIER = _words("first earlier earliest older oldest elder before sooner")
LATER = _words("later latest last younger youngest newer newest recent recently")
MORE = _words("more most larger largest bigger biggest higher highest taller tallest longer longest heavier wider")
LESS = _words("less least fewer fewest smaller smallest lower lowest shorter shortest lighter cheaper narrower")
