"""The words whose meaning the checks know. Apart from the negators, they are English."""

from traversal.text import words


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


def _stems(text: str) -> frozenset[str]:
    return frozenset(map(words.stem, text.split()))


NEGATORS = _words(
    "not never no none nobody nothing nowhere neither nor cannot t false untrue myth denied denies "
    "nicht kein keine keinen nie pas jamais aucun aucune nunca ningun ninguna nao non niet geen ikke inte "
    "не нет нельзя δεν degil لا ليس لم לא नहीं"
)
UNSPACED_NEGATORS = ("不", "没有", "未", "ない", "ません", "않", "없")
"""Of scripts in which a negator is no word of its own."""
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
OPPOSITES = [tuple(map(_stems, line.split("/"))) for line in _OPPOSITES.strip().split("\n")]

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
