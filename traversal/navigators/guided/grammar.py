"""Takes a question apart by its grammar: a description to resolve first, or several things to look up."""

import re
from collections.abc import Iterator, Sequence

from traversal.navigators.guided.parts import GAP, Chain, Choice, Comparison, Plan
from traversal.retrieval import names
from traversal.retrieval.corpus import Corpus
from traversal.retrieval.names import CAPITALISED, NameSpan
from traversal.retrieval.walk.candidates import Candidates
from traversal.text import words
from traversal.text.questions import is_yes_no, wants_explanation

SINGULAR = {"are": "is", "were": "was", "do": "does", "did": "did", "will": "will"}
"""The auxiliary that asks about one thing, by the one that asks about two."""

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

# While a question is parsed, each name in it is one private character, so that no pattern looks inside one.
_NAME = "[\ue000-\ue0ff]"

_OPTIONS = re.compile(r"[,:] (?P<a>[^,:]+?),? (?P<joint>or) (?P<b>[^,:]+)$", re.I)
_QUOTED = re.compile(r'["“`][^"“”`]{2,80}["”`]')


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


EARLIER = _words("first earlier earliest older oldest elder before sooner")
LATER = _words("later latest last younger youngest newer newest recent recently")

QUANTIFIERS = _words("more most less least fewer fewest")
MORE = _words("more most").union(*(sides.split("/")[0].split() for sides in _SCALES.values()))
LESS = (QUANTIFIERS | MEASURED_BY.keys()) - MORE


def _either(options: frozenset[str] | Sequence[str]) -> str:
    return f"(?:{'|'.join(sorted(options, key=lambda option: (-len(option), option)))})\\b"


_AUX, _PREPOSITION = _either(AUXILIARIES), _either(PREPOSITIONS)
_WORD = rf"(?!{_either(words.STOP | PREPOSITIONS)}(?!-))[^\W_][\w-]*"
_PARTICIPLE = rf"(?:[a-z]{{2,}}(?:ed|ing)\b|{_either(IRREGULAR_PARTICIPLES)})"
_THING = rf"(?:the )?(?:{_WORD} ){{0,3}}{_NAME}"
_KIN = _either(list(KINSHIP))

_POSSESSED = re.compile(
    rf"{_NAME}['’]s? (?P<head>(?:(?:\w+(?:al|est|er)|first|second|third) (?={_either(PEOPLE)}|{_KIN}))?{_WORD}"
    # More nouns belong to it ("record label"); a verb does not ("father die").
    rf"(?: (?!{_PARTICIPLE}){_WORD}(?= (?:{_AUX}|and\b|{_PARTICIPLE}|{_WORD}$)))?)"
    rf"(?: of {_WORD}(?! {_NAME}))?(?! ?{_NAME})",
    re.I,
)
_OF = re.compile(rf"\bthe (?P<head>(?:{_WORD} ){{0,2}}{_WORD}) of {_THING}(?!['’]s)", re.I)
_CLAUSE = re.compile(
    rf"\b(?:the|an?|this) (?P<head>(?:{_WORD} |{_NAME} ){{0,4}}?{_WORD}),? "
    rf"(?P<joint>(?:who|that|which|where|whose|whom|{_PREPOSITION} (?:which|whom))\b|(?={_PARTICIPLE} ))"
    r"(?P<clause>[^,?;]+)",
    re.I,
)
_OPENING = re.compile(
    rf"(?:{_PREPOSITION} )?(?:who|whom|what|which|where|when|how|why)\b(?: {_WORD}){{0,4}} ({_AUX}) $", re.I
)
_PAIR = re.compile(rf"(?P<a>{_NAME}),? (?P<joint>or|and) (?P<b>{_THING})", re.I)
_THAN = re.compile(rf"(?:is|was|are|were) (?P<a>.+?) (?P<word>{_either(list(MEASURED_BY))}) than (?P<b>.+)", re.I)


class GrammarPlanner:
    """A `Planner` on English grammar."""

    def __init__(self, corpus: Corpus, candidates: Candidates) -> None:
        self._corpus = corpus.narrowed(module for module in corpus.scope.modules if module.id in candidates.modules)
        self._loaded = candidates.loaded

    def plan(self, question: str) -> Plan | None:
        """Takes the titles that the question mentions as names."""
        [best] = self._corpus.passages(self._loaded[:1])
        return parse(question, names.titles(self._corpus, question), best.body)


def parse(question: str, titles: Sequence[NameSpan], best_passage: str) -> Plan | None:
    """A comparison, a relation of two steps that the best passage does not state, or a chain; else None."""
    parsed = _ParsedQuestion(question, titles)
    if not wants_explanation(question) and (comparison := parsed.comparison()):
        return comparison
    if kinship := parsed.kinship():
        relation, chain = kinship
        if relation.split()[-1] not in best_passage.lower():
            return chain
    return parsed.chain()


def _ask_for(description: str, head: str) -> str:
    noun = head.split()[-1].lower()
    person = noun in PEOPLE or noun in KINSHIP or noun.endswith(PEOPLE_ENDINGS)
    return f"{'Who' if person else 'What'} is {description}?"


def _is_name_or_verb(match: re.Match[str], with_of: bool) -> bool:
    """ "The village of Ash" is Ash, and "Ash's played" is a slip of the pen: neither describes something else."""
    head = match["head"].split()[-1].lower()
    return head in PLACES if with_of else head.endswith("ed") or (not head.isalpha() and "-" not in head)


class _ParsedQuestion:
    """A question with each of its names folded into one character."""

    def __init__(self, question: str, titles: Sequence[NameSpan]) -> None:
        self._names: list[str] = []
        parts, done = [], 0
        for start, end in _name_spans(question, titles)[:200]:
            parts += [question[done:start], chr(0xE000 + len(self._names))]
            self._names.append(question[start:end])
            done = end
        self._text = words.squeeze("".join(parts) + question[done:]).rstrip("?. ")

    def _plain(self, text: str) -> str:
        def name(mark: re.Match[str]) -> str:
            return "".join(self._names[ord(mark[0]) - 0xE000 :][:1])

        return re.sub(_NAME, name, words.squeeze(text))

    def chain(self) -> Chain | None:
        """For the innermost description that the question asks something about."""
        for start, end, inner in sorted(self._descriptions(), key=lambda found: (found[1] - found[0], -found[0])):
            rest = f"{self._text[:start]}{GAP}{self._text[end:]}"
            if re.fullmatch(rf"(?:what|who) (?:is|was) {GAP} (?!{_PARTICIPLE}){_WORD}", rest, re.I):
                continue
            if set(words.terms(self._plain(rest))) - {"name", "call"} or re.match(r"(where|when)\b", rest, re.I):
                return Chain(self._plain(inner), f"{self._plain(rest)}?")
        return None

    def kinship(self) -> tuple[str, Chain] | None:
        """A relation such as "grandmother", and the two steps that it stands for."""
        match = re.search(rf"(?P<a>{_NAME})['’]s? (?P<r>{_KIN})|the (?P<s>{_KIN}) of (?P<b>{_THING})", self._text, re.I)
        if not match:
            return None
        relation = (match["r"] or match["s"]).lower()
        first, second = KINSHIP[relation]
        rest = f"{self._text[: match.start()]}the {second} of {GAP}{self._text[match.end() :]}?"
        return relation, Chain(self._plain(f"Who is the {first} of {match['a'] or match['b']}?"), self._plain(rest))

    def _descriptions(self) -> Iterator[tuple[int, int, str]]:
        text = self._text
        for pattern in (_POSSESSED, _OF):
            for at in range(len(text)):
                match = pattern.match(text, at)
                if match and not _is_name_or_verb(match, pattern is _OF):
                    yield *match.span(), _ask_for(match[0], match["head"])
        for at in range(len(text)):
            if (match := _CLAUSE.match(text, at)) and (clause := self._own_part(match)):
                end, joint = match.start("clause") + len(clause), match["joint"].lower()
                subject = joint in ("who", "that", "which") and not re.match(rf" (the |{_NAME})", clause)
                if joint == "who" and subject:
                    yield at, end, f"Who{clause}?"
                else:
                    yield (
                        at,
                        end,
                        f"Which {match['head']}{clause}?" if subject else _ask_for(text[at:end], match["head"]),
                    )

    def _own_part(self, match: re.Match[str]) -> str:
        """A clause without the end of the sentence around it: "where was [the man who won] born"."""
        clause, before = match["clause"].rstrip(), self._text[: match.start()]
        opening = _OPENING.match(before)
        if opening or (re.match(rf"{_AUX} $", before, re.I)):
            main = rf"(?:{_WORD})" if before.split()[-1].lower() in ("do", "does", "did") else _PARTICIPLE
            # The main verb follows the clause's last name, or else is the sentence's last word.
            ends = rf"(?<={_NAME}) {main}(?: {_PREPOSITION}[^\ue000-\ue0ff]*)?$| (?:{main}(?: {_PREPOSITION})?|from)$"
            kept = re.sub(ends, "", clause)
            unfinished = re.search(rf"(?:\b(?:{_AUX}|be|been)|ly)$", kept) or not re.search(rf"\b{_WORD}", kept)
            clause = clause if unfinished else kept
        elif not re.search(r"\b(who|whom|what|which|where|when|how)\b", before, re.I):
            cut = re.search(
                rf"(?<={_NAME}) (?:{_AUX}|{_PARTICIPLE}|{_WORD}s\b)|(?<=\S) (?:is|was|has|had)\b", clause[1:]
            )
            if not cut:
                return ""
            clause = clause[: cut.start() + 1]
        return clause if len(clause.split()) > 1 else ""

    def comparison(self) -> Comparison | Choice | None:
        """For a question about two named things: a sub-question about each."""
        text = self._text
        if than := _THAN.fullmatch(text):
            return _measured(("yes", "no"), (self._plain(than["a"]), self._plain(than["b"])), than["word"].lower())
        if not (pair := _OPTIONS.search(text) or _PAIR.search(text)):
            return None
        options = self._plain(pair["a"]), self._plain(pair["b"])
        rest = f"{text[: pair.start()]} {text[pair.end() :]}".lower()
        said = set(words.words(rest))
        role = re.search(rf"\b(?:whose|ha(?:s|ve) the) ({_WORD})(?: (?:who|that|which))?(?= \w)", rest)
        named = role and role[1] not in EARLIER | LATER | MORE | LESS | {"same"}
        a, b = (f"the {role[1]} of {option}" if role and named else option for option in options)

        def each(question: str) -> tuple[str, str]:
            return question.replace(GAP, a), question.replace(GAP, b)

        if same := re.search(rf"\bsame ((?:{_WORD} )?{_WORD})", rest):
            if not is_yes_no(text):
                return None
            owner = re.search(rf"({_WORD}) of (?:both )?(?:the )?(?:{_WORD} )?$", text[: pair.start()], re.I)
            subject = f"the {owner[1].removesuffix('s')} of {GAP}" if owner else GAP
            asked = self._about_one(subject, same[1], text[pair.end() :])
            return Comparison(options, each(asked), "same")
        if said & (EARLIER | LATER) and (pair["joint"].lower() == "or" or "between" in said):
            verbs = re.findall(rf"\b(?:{_PARTICIPLE}|die\b)", rest)
            verb = verbs[-1] if verbs else "born" if re.match(r"who\b", rest) or named else ""
            asked = f"When did {GAP} die?" if verb.startswith("die") else f"When was {GAP} {verb or 'made'}?"
            return Comparison(options, each(asked), "earlier" if said & EARLIER else "later")
        if pair["joint"].lower() == "or":
            return _choice(options, rest)
        is_alone = _OPENING.match(text[: pair.start()]) and len(text[pair.end() :].split()) <= 3
        if not is_alone or said & {"both", "common", "share", "between"}:
            return None
        return Comparison(options, each(self._plain(f"{text[: pair.start()]}{GAP}{text[pair.end() :]}?")), "each")

    def _about_one(self, subject: str, noun: str, predicate: str) -> str:
        """Asks of one thing what two may have in common. The verb stays: "born in the same town" is not any town."""
        verb = re.match(rf"(?: both)? (?P<phrase>{_WORD}(?: {_WORD})?(?: {_PREPOSITION})?) the same\b", predicate, re.I)
        auxiliary = SINGULAR.get(self._text.split()[0].lower())
        # One thing alone shares nothing.
        if not verb or not auxiliary or verb["phrase"].lower() == "share":
            return f"What is the {noun} of {subject}?"
        return self._plain(f"What {noun} {auxiliary} {subject} {verb['phrase']}?")


def _choice(options: tuple[str, str], rest: str) -> Comparison | Choice:
    amount = re.search(rf"\b({_either(MORE | LESS)})(?: ({_WORD}))?", rest)
    if not amount or (amount[1] in QUANTIFIERS and not amount[2]):
        return Choice(options)
    return _measured(options, options, amount[1], amount[2])


def _measured(options: tuple[str, str], things: tuple[str, str], word: str, noun: str | None = None) -> Comparison:
    """For a comparative such as "longer", perhaps with a noun, as in "more rooms" or "higher salary"."""
    if noun and word in QUANTIFIERS:
        asked = "How much does {} cost?" if noun == "expensive" else f"How many {noun} does {{}} have?"
    else:
        asked = f"What is the {noun} of {{}}?" if noun else MEASURED_BY[word]
    a, b = (asked.replace("{}", thing) for thing in things)
    return Comparison(options, (a, b), "more" if word in MORE else "less")


def _name_spans(question: str, titles: Sequence[NameSpan]) -> list[tuple[int, int]]:
    """Quoted text, rare titles in any case, and runs of capitalised words; joined where they touch."""
    spans = [match.span() for match in _QUOTED.finditer(question)]
    for title in titles:
        if title.rarity >= 0.5 and (title.capitalised or " " in title.text or question.islower()):
            closed = question[title.end : title.end + 1] == ")" and "(" in title.text
            spans.append((title.start, title.end + closed))
    opening = len(question) - len(question.lstrip())
    first = re.match(rf"\s*(?:{_either(words.STOP | PREPOSITIONS | {'name'})})", question, re.I)
    for match in CAPITALISED.finditer(question, first.end() if first else opening):
        if match[0] != "I":
            spans.append((match.start(), match.start() + len(re.sub(r"['’]s\b.*", "", match[0]))))
    spans += [match.span() for match in re.finditer(r"(?<=\w )\([^()]{1,40}\)", question)]
    joined: list[tuple[int, int]] = []
    for start, end in sorted(spans):
        if joined and not question[joined[-1][1] : start].strip(" :"):
            joined[-1] = joined[-1][0], max(end, joined[-1][1])
        else:
            joined.append((start, end))
    return joined
