"""Text as words: the one definition of a search term, a name's key and a sentence."""

import hashlib
import itertools
import re
import threading
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

import Stemmer
from icu4py.breakers import WordBreaker

CHARACTERS_A_WORD = 6
"""On average, with the space after it. For sizing text that has not been read."""

_CJK = "\u3040-\u30ff\u3400-\u4dbf\u4e00-\u9fff\uac00-\ud7af\uf900-\ufaff"
_EMOJI = "\U0001f300-\U0001faff\u2600-\u27bf\u23e9-\u23fa\u2b50"
# Python's \w leaves out the vowel signs of Indic and Thai scripts, which would cut their words apart.
_LETTER = f"(?:[^\\W_{_CJK}]|[\u0900-\u0963\u0966-\u0eff])"
WORD = re.compile(f"[{_CJK}]+|{_LETTER}+|[{_EMOJI}]")
CJK = re.compile(f"[{_CJK}]")
_HAN = re.compile("[\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff]")
_HANGUL = re.compile("[\uac00-\ud7af]")
# The scripts of India and South-East Asia, kana and Han: only a dictionary or a script's own rules find their words.
_TO_SEGMENT = re.compile(
    "([\u0900-\u0963\u0966-\u0eff\u1000-\u109f\u1780-\u17ff\u3005\u3040-\u30ff\u3400-\u4dbf\u4e00-\u9fff"
    "\uf900-\ufaff\uff66-\uff9f]+)"
)
_THAI_AND_ITS_KIN = re.compile("[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff]")
_VOWEL_POINT = re.compile("[\u0591-\u05bd\u05bf\u05c1\u05c2\u05c7\u0640\u064b-\u065f\u0670]")
"""Hebrew and Arabic are mostly written without these."""
SOFT_HYPHEN = "\u00ad"
_ACCENT = re.compile("[\u0300-\u036f]")

_STOP_WORDS = """a about after all also am an and any are as at be because been before being both but by can
could d did do does doing don each for from had has have having he her hers him his how i if in into is it its
just ll m me my no nor not of on or other our out over re s shall she should so some such t than that the
their them then there these they this those to up us ve very was we were what when where whether which while
who whom whose why will with would you your"""
STOP = frozenset(_STOP_WORDS.split())

_stemmer = Stemmer.Stemmer("english", 0)
_stemmer_lock = threading.Lock()

_CHARACTERS_PER_WORD = 10
_LONGEST_KEY = 500
"""Characters. An entry of a PostgreSQL index holds about 2,700 bytes."""
_BETWEEN_PARTS = re.compile(r"_+|(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])")

# Closing punctuation with any quotes after it, a blank line, or a line break before a bullet, row or heading.
_SENTENCE_END = re.compile(r"""[.!?]["'”’)\]*_]*\s+|[。！？।؟]\s*|\n[ \t>]*\n\s*|\n(?=[ \t>]*(?:[-*+|#]|\d+\.) )""")
# What stands before a full stop that ends no sentence: "Dr", or an initial such as "J".
_ABBREVIATION = re.compile(r"(?:\b(?:Mrs?|Ms|Dr|St|Jr|Sr|Prof|Gen|Lt|Col|Rev|No|Inc|Co|vs|ca)|\b[^\W\d])$")
_CLAUSE_END = re.compile(
    r"[,;:!?](?!\d)|[()|\n，；、。]| [-–—>] |—|\.(?:\s|$)|(?<!hundred)(?<!thousand) and | (?:e|y|en|och|og|и) |"
    r"\b(?:but|while|whereas|although|though|because|so|"
    r"however|instead of|rather than|against|versus|compared|und|aber|et|mais|pero)\b",
    re.I,
)
_PARAGRAPH = re.compile(r"\S.*(?:\n[^\S\n]*\S.*)*")
_LINE = re.compile(r"\S.*")
_LAST_STOP = re.compile(r"[.!?:;。！？।؟]\W*$")
_LEAST_WRAP, _RAGGED = 60, 10
"""Characters: the narrowest width at which text is wrapped, and how far short of the width a wrapped line may stop."""
_ABBREVIATION_WINDOW = 6
"""How many characters before a full stop are searched for an abbreviation."""

_IN_ORDER = """zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen
seventeen eighteen nineteen twenty"""
NUMBER_WORDS = {word: value for value, word in enumerate(_IN_ORDER.split())}
NUMBER_WORD_PATTERN = "|".join(sorted(NUMBER_WORDS, key=len, reverse=True))
"""For a regular expression. The longest come first, so that "seventeen" is not read as "seven"."""


@dataclass(frozen=True, order=True, slots=True)
class Span:
    """A stretch of a text, by the offsets of its characters. Whatever stands somewhere in a text is one."""

    start: int
    end: int

    def __iter__(self) -> Iterator[int]:
        return iter((self.start, self.end))

    def of(self, text: str) -> str:
        """What it holds of the text."""
        return text[self.start : self.end]

    def overlaps(self, other: "Span") -> bool:
        """Whether the two have a character in common."""
        return self.start < other.end and other.start < self.end


def fold(text: str) -> str:
    """Removes case and accents, so that "Café" compares equal to "cafe"."""
    if text.isascii():
        return text.lower()
    return unicodedata.normalize("NFC", _ACCENT.sub("", unicodedata.normalize("NFKD", text))).casefold()


def words(text: str) -> list[str]:
    """Splits a text into folded words. An emoji is a word, and so is a run of CJK characters."""
    return WORD.findall(fold(text))


def key(name: str) -> str:
    """A name without case, accents or punctuation, for comparing."""
    return " ".join(words(name))


def bounded(text: str) -> str:
    """A text as a database's index can hold it. One that is too long is cut, and ends with a hash of all of it."""
    if len(text) <= _LONGEST_KEY:
        return text
    digest = hashlib.sha256(text.encode(errors="replace")).hexdigest()[:16]
    return text[: _LONGEST_KEY - len(digest)] + digest


def split_identifiers(text: str) -> str:
    """Puts spaces between the parts of names such as `max_retries` and `parseHTTPReply`."""
    return _BETWEEN_PARTS.sub(" ", text)


def natural(name: str) -> list[tuple[int, str]]:
    """A sort key that puts "chapter 2" before "chapter 10"."""
    return [(int(part[:18]), "") if part.isdecimal() else (-1, part) for part in re.split(r"(\d+)", fold(name))]


@lru_cache(maxsize=200_000)
def stem(word: str) -> str:
    """Reduces an English word to its Snowball stem. It is safe to call from any thread."""
    with _stemmer_lock:
        return str(_stemmer.stemWord(word))


def stem_all(folded: list[str]) -> list[str]:
    """As `stem`, for made-up words that should not crowd its cache."""
    with _stemmer_lock:
        return list(_stemmer.stemWords(folded))


def is_unspaced(text: str) -> bool:
    """Whether a text has Chinese, Japanese, Korean, Thai or a script like them."""
    return bool(CJK.search(text) or _THAI_AND_ITS_KIN.search(text))


def is_abbreviation(word: str) -> bool:
    """Whether a word is a title such as "Mr", or an initial."""
    return bool(_ABBREVIATION.fullmatch(word))


def terms(text: str) -> list[str]:
    """What the keyword index holds of a text: its words as English stems, without English stop words."""
    if text.isascii():
        return [stem(word) for word in words(text) if word not in STOP]
    found: list[str] = []
    for index, part in enumerate(_TO_SEGMENT.split(_VOWEL_POINT.sub("", text))):
        found += _segmented(part) if index % 2 else _spaced(part)
    return found


def _spaced(text: str) -> Iterator[str]:
    for word in words(text):
        if _HANGUL.match(word):
            # Korean joins its particles to its nouns.
            yield from _unigrams_and_bigrams(word)
        elif word not in STOP:
            yield stem(word)


def _segmented(run: str) -> Iterator[str]:
    """A Han word comes with its characters, since a name that the dictionary lacks is cut differently each time."""
    for word in map(fold, WordBreaker(run, "en")):
        if any(map(str.isalnum, word)):
            yield word
            yield from _HAN.findall(word) if len(word) > 1 else ()


def _unigrams_and_bigrams(word: str) -> Iterator[str]:
    for index, character in enumerate(word):
        yield character
        if index + 1 < len(word):
            yield word[index : index + 2]


@lru_cache(maxsize=20_000)
def term_set(name: str) -> frozenset[str]:
    """The distinct terms of a short text. They are cached, since texts such as titles come up again and again."""
    return frozenset(terms(name))


def size(text: str) -> int:
    """Measures a text in words. Ten characters count as one, so that text without spaces is measured too."""
    parts = text.split()
    by_characters = sum(map(len, parts)) // _CHARACTERS_PER_WORD
    # A CJK word is about one and a half characters long, and a Thai word four.
    by_cjk_characters = len(CJK.findall(text)) * 2 // 3
    by_thai_characters = 0 if text.isascii() else len(_THAI_AND_ITS_KIN.findall(text)) // 4
    return max(len(parts), by_characters, by_cjk_characters, by_thai_characters)


def sentences(text: str, any_case: bool = False) -> Iterator[Span]:
    """The start and end of each sentence, list item or table row. With `any_case`, one need not open with a capital."""
    start = 0
    for end in _SENTENCE_END.finditer(text):
        if end[0][0] == "." and "\n\n" not in end[0]:
            abbreviated = _ABBREVIATION.search(text, max(0, end.start() - _ABBREVIATION_WINDOW), end.start())
            if abbreviated or (not any_case and text[end.end() : end.end() + 1].islower()):
                continue
        sentence = text[start : end.end()].rstrip()
        if sentence:
            yield Span(start, start + len(sentence))
        start = end.end()
    rest = text[start:].rstrip()
    if rest:
        yield Span(start, start + len(rest))


def sentences_or_lines(text: str) -> Iterator[Span]:
    """As `sentences`, but in notes that are jotted a line at a time, each line counts as one."""
    for paragraph in _PARAGRAPH.finditer(text):
        lines = list(_LINE.finditer(text, *paragraph.span()))
        for part in lines if are_jotted([line[0] for line in lines]) else [paragraph]:
            yield from (Span(part.start() + start, part.start() + end) for start, end in sentences(part[0]))


def are_jotted(lines: list[str]) -> bool:
    """Prose ends with a stop, and where it is wrapped, its lines are filled or break off at a comma."""
    if _LAST_STOP.search(lines[-1][-_ABBREVIATION_WINDOW:]) or any(line.rstrip().endswith(",") for line in lines[:-1]):
        return False
    width = max(_LEAST_WRAP, *map(len, lines))
    return any(len(line) + len(following.split()[0]) + _RAGGED < width for line, following in itertools.pairwise(lines))


def clauses(text: str, at_commas: bool = True) -> list[str]:
    """A text's clauses, roughly: what stands between its conjunctions and its punctuation."""
    ends = [end for end in _CLAUSE_END.finditer(text) if at_commas or end[0] not in ",:"]
    starts = [0, *(end.end() for end in ends)]
    parts = (text[start:end] for start, end in zip(starts, [*(end.start() for end in ends), None], strict=True))
    return [part.strip() for part in parts if WORD.search(part)]


def squeeze(text: str) -> str:
    """Puts a text on one line, with single spaces between its words."""
    return " ".join(text.split())


def shorten(text: str, limit: int) -> str:
    """Fits a text on one line of at most `limit` characters, ending with an ellipsis if some is left out."""
    text = squeeze(text)
    return text if len(text) <= limit else text[: limit - 1].rstrip() + "…"


def normalize_text(text: str) -> str:
    """Prepares text for storing: one kind of line end, composed accents, and no soft hyphens.

    Nor is anything left that SQLite or UTF-8 cannot hold.
    """
    text = text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")
    text = text.replace("\0", "").replace("\ufeff", "").replace(SOFT_HYPHEN, "").rstrip("\x1a")
    return unicodedata.normalize("NFC", text.encode("utf-8", "replace").decode())


def counted(number: int, noun: str) -> str:
    """Writes a number with its noun, as in "1 step" or "1,200 tokens"."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
