"""What a claim may rest on, and the words whose meaning the checks know. Apart from the negators, they are English."""

import functools
from dataclasses import dataclass

from traversal.text import words
from traversal.text.values import spell_dates

_ENGLISH = frozenset({"the", "of", "and", "what", "which", "who", "how", "when", "where", "why", "does", "are", "is"})

UNSPACED_NEGATORS = ("不", "没有", "未", "ない", "ません", "않", "없")
"""Of scripts in which a negator is no word of its own."""

_OPPOSITES = """
increase rise rose risen grew grow raise up gain higher/decrease fall fell fallen drop decline reduce shrank down lower
more over above exceed minimum least/less fewer under below maximum most
before earlier prior/after later
open/close shut off
allow permit/prohibit forbid forbidden ban
approve accept pass/reject decline fail
enable/disable off
required mandatory compulsory/optional
won win/lost lose
buy bought/sell sold
profit/loss
include/exclude
north/south
east/west
left/right
older oldest elder/younger youngest
larger largest bigger/smaller smallest
faster/slower
longer/shorter
clockwise/anticlockwise counterclockwise
positive/negative
true/false
inside/outside
import/export
improve better/worsen worse
add/remove
acquit innocent/convict guilty
hire/fire dismiss
arrive/depart
hot warm/cold cool
lend lent/borrow
always/sometimes
public/private
upstairs/downstairs
early/late
"""

_KINDS = """
red green blue yellow black white brown grey orange purple pink silver gold
father mother son daughter brother sister uncle aunt nephew niece cousin husband wife grandson grandfather grandmother
first second third fourth fifth last
second minute hour day week month quarter year
hourly daily weekly monthly quarterly annually
morning afternoon evening night
spring summer autumn winter
breakfast lunch dinner
"""


@dataclass(frozen=True)
class ClaimSources:
    """The texts against which one claim is checked."""

    question: str
    sentences: tuple[str, ...]
    """The whole sentences of its quotes."""
    headings: str = ""
    """The titles, headings, table headers and dates above them."""
    around: str = ""
    """The whole of every passage that the answer cites."""
    said: str = ""
    """What the user has said before, and the standing instructions."""
    counts: frozenset[int] = frozenset()
    """Numbers that code has counted, such as the items of a sweep."""
    inferred: bool = False
    """The answer is a conclusion, which may work out a number and use words of its own."""
    is_long: bool = False
    """The answer is an explanation, which has more freedom than a bare fact."""

    @functools.cached_property
    def stated(self) -> str:
        """The sentences with their headings."""
        return spell_dates("\n".join([*self.sentences, self.headings]))

    @functools.cached_property
    def facts(self) -> list[str]:
        """The sentences in parts that each say one thing: a clause, or a cell with its row's and its column's label."""
        header = next((_cells(line) for line in self.headings.split("\n") if line.count("|") > 1), [])
        facts = []
        for sentence in self.sentences:
            cells = _cells(sentence) if sentence.startswith("|") else []
            if cells and len(cells) == len(header):
                facts += [f"{cells[0]} {label}: {cell}" for label, cell in zip(header[1:], cells[1:], strict=True)]
            else:
                facts += words.clauses(sentence)
        return facts

    @functools.cached_property
    def stated_terms(self) -> frozenset[str]:
        """Their terms."""
        return frozenset(words.terms(self.stated))

    @functools.cached_property
    def is_foreign(self) -> bool:
        """Whether question and sentences are surely not in English, whose words alone the checks know."""
        return not _ENGLISH.intersection(words.words(" ".join([self.question, *self.sentences])))

    @functools.cached_property
    def asked_terms(self) -> frozenset[str]:
        """The question's terms."""
        return words.term_set(self.question)

    @functools.cached_property
    def around_terms(self) -> frozenset[str]:
        """The terms of all that stands around the sentences."""
        return _terms(self.around)


@functools.lru_cache(maxsize=4)
def _terms(text: str) -> frozenset[str]:
    """All the claims of an answer share one long text."""
    return frozenset(words.terms(spell_dates(text)))


def _cells(row: str) -> list[str]:
    return [cell.strip() for cell in row.strip().strip("|").split("|")]


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


def _stems(text: str) -> frozenset[str]:
    return frozenset(map(words.stem, text.split()))


NEGATORS = _words(
    "not never no none nobody nothing nowhere neither nor cannot t false untrue myth denied denies "
    "nicht kein keine keinen nie pas jamais aucun aucune nunca ningun ninguna nao non niet geen ikke inte "
    "не нет нельзя δεν degil لا ليس لم לא नहीं"
)
NEGATIVE = _stems(
    "prohibit forbid forbidden ban banned barred disallow refuse reject decline fail lack exclude exempt optional "
    "avoid prevent impossible absent missing free cancel cancelled postpone deprecated removed without unchanged "
    "rarely hardly stop discontinued contraindicated waive skip ignore disable"
)
"""Words that deny with no negator: "banned" says "not allowed"."""
LIGHT = _stems(
    "yet still longer ever even always currently actually really fully generally considered deemed known thought "
    "found shown appear seem able must may might going get got true case fact"
)
"""Words that can stand between a negator and what it denies."""
LIMITING = _words("except unless until only than exceed exceeds exceeding above below beyond after before if apart")
"""With one of these a negation sets a limit: "not after 30 days" allows the first thirty."""

OPPOSITES = [tuple(map(_stems, line.split("/"))) for line in _OPPOSITES.strip().split("\n")]

KINDS = [_words(line) for line in _KINDS.strip().split("\n")]
"""Words of one kind, of which one rules out the others."""
HEDGES = _words("might possibly perhaps allegedly rumoured rumored supposedly")
MODALS = HEDGES | _words("may could would possible likely said says reportedly unconfirmed if")
FALLS = _stems("lost lose loss fell fall drop down decline decrease deficit below")
"""These say what a minus sign does."""

TITLES = _words("mr mrs ms dr prof am pm ok")
MUTUAL = _stems("marry met meet joined beside near borders")
"""What holds both ways round."""
FRAMING = _stems(
    "according answer source document note text passage state say said mention show list describe report yes "
    "total number approximately roughly around currently now also including call named known take need must may "
    "get got use make made one per cost come go give given happen occur locate base consider set thing way time "
    "once every possibly approx however whenever like long stay keep want help bring put provide unfortunately sorry "
    "available through"
)
"""Words with which an answer is put, and which claim nothing."""

_OPENERS = _words(
    "yes no only every most many several few none nobody nothing everyone anyone people staff however therefore thus "
    "also again although though since until unless once first second third next last later earlier today tomorrow "
    "yesterday now here overall instead otherwise meanwhile either neither never always often sometimes together "
    "around between within without under through across against along among despite per via sure please note see use "
    "run set add take keep make check open click go give put call ask let must may might cannot one another much more "
    "less half nearly almost total yeah well correct right wrong true false "
    "jede jeder jedes alle "
    "der die das ein eine er sie es im ja nein le la les un une il elle oui non el los las en si он она оно они да нет "
    "это в на"
)


def is_ordinary(word: str) -> bool:
    """Whether a word that opens a sentence is surely no name."""
    lower = word.lower()
    has_ending = len(lower) > 5 and lower.endswith(("ly", "ing", "ed", "tion", "ment", "ness", "ers", "ees", "ts"))
    return lower in words.STOP or lower in _OPENERS or has_ending
