"""The English words that the local navigator knows the meaning of."""


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


AUXILIARIES = _words("is are was were do does did has have had can could will would should")
SINGULAR = {"are": "is", "were": "was", "do": "does", "did": "did", "will": "will"}
"""The auxiliary that asks about one thing, by the one that asks about two."""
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

_SCALES = {
    "How large is {}?": "larger largest bigger biggest/smaller smallest",
    "How high is {}?": "higher highest/lower lowest",
    "How tall is {}?": "taller tallest/",
    "How long is {}?": "longer longest/shorter shortest",
    "How heavy is {}?": "heavier heaviest/lighter lightest",
    "How wide is {}?": "wider widest/narrower narrowest",
    "How deep is {}?": "deeper deepest/shallower shallowest",
    "How fast is {}?": "faster fastest/slower slowest",
    "How much does {} cost?": "dearer dearest costlier pricier/cheaper cheapest",
}
MEASURED_BY = {word: asked for asked, sides in _SCALES.items() for word in sides.replace("/", " ").split()}
"""For each comparative, the question that gets a value to compare."""
QUANTIFIERS = _words("more most less least fewer fewest")
MORE = _words("more most").union(*(sides.split("/")[0].split() for sides in _SCALES.values()))
LESS = (QUANTIFIERS | MEASURED_BY.keys()) - MORE
