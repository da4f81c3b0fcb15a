"""Text as words: the one definition of a search term, a name's key and a sentence."""

import re
import threading
import unicodedata
from collections.abc import Iterator
from functools import lru_cache

import Stemmer

_CJK = "\u3040-\u30ff\u3400-\u4dbf\u4e00-\u9fff\uac00-\ud7af\uf900-\ufaff"
_EMOJI = "\U0001f300-\U0001faff\u2600-\u27bf\u23e9-\u23fa\u2b50"
# Python's \w leaves out the vowel signs of Indic and Thai scripts, which would cut their words apart.
_LETTER = f"(?:[^\\W_{_CJK}]|[\u0900-\u0963\u0966-\u0eff])"
WORD = re.compile(f"[{_CJK}]+|{_LETTER}+|[{_EMOJI}]")
CJK = re.compile(f"[{_CJK}]")
_ACCENT = re.compile("[\u0300-\u036f]")

_STOP_WORDS = """a about after all also am an and any are as at be because been before being both but by can
could d did do does doing don each for from had has have having he her hers him his how i if in into is it its
just ll m me my no nor not of on or other our out over re s shall she should so some such t than that the
their them then there these they this those to up us ve very was we were what when where whether which while
who whom whose why will with would you your"""
STOP = frozenset(_STOP_WORDS.split())

_stemmer = Stemmer.Stemmer("english", 0)
_stemmer_lock = threading.Lock()

_SENTENCE_END = re.compile(r"""[.!?]["'”’)\]*_]*\s+|[。！？]\s*|\n[ \t>]*\n\s*|\n(?=[ \t>]*(?:[-*+|#]|\d+\.) )""")
_ABBREVIATION = re.compile(r"(?:\b(?:Mrs?|Ms|Dr|St|Jr|Sr|Prof|Gen|Lt|Col|Rev|No|Inc|Co|vs|ca)|\b[^\W\d])$")


def fold(text: str) -> str:
    """Without case and accents."""
    if text.isascii():
        return text.lower()
    return unicodedata.normalize("NFC", _ACCENT.sub("", unicodedata.normalize("NFKD", text))).casefold()


def words(text: str) -> list[str]:
    return WORD.findall(fold(text))


def key(name: str) -> str:
    """A name without case, accents or punctuation, for comparing."""
    return " ".join(words(name))


@lru_cache(maxsize=200_000)
def stem(word: str) -> str:
    with _stemmer_lock:
        return str(_stemmer.stemWord(word))


def terms(text: str) -> list[str]:
    """The stems that the keyword index holds. CJK has no spaces, so it yields characters and pairs."""
    found: list[str] = []
    for word in words(text):
        if not word.isascii() and CJK.match(word):
            found.extend(word[i : i + n] for i in range(len(word)) for n in (1, 2) if i + n <= len(word))
        elif word not in STOP:
            found.append(stem(word))
    return found


@lru_cache(maxsize=20_000)
def term_set(name: str) -> frozenset[str]:
    """For short texts that come up again and again, such as titles."""
    return frozenset(terms(name))


def size(text: str) -> int:
    """Length in words. Ten characters count as one, so that text without spaces is measured too."""
    parts = text.split()
    return max(len(parts), sum(map(len, parts)) // 10, len(CJK.findall(text)) * 2 // 3)


def sentences(text: str) -> Iterator[tuple[int, int]]:
    """The start and end of each sentence, list item or table row."""
    start = 0
    for end in _SENTENCE_END.finditer(text):
        if end[0][0] == "." and "\n\n" not in end[0]:
            abbreviated = _ABBREVIATION.search(text, max(0, end.start() - 6), end.start())
            if abbreviated or text[end.end() : end.end() + 1].islower():
                continue
        if sentence := text[start : end.end()].rstrip():
            yield start, start + len(sentence)
        start = end.end()
    if rest := text[start:].rstrip():
        yield start, start + len(rest)


def squeeze(text: str) -> str:
    return " ".join(text.split())


def shorten(text: str, limit: int) -> str:
    text = squeeze(text)
    return text if len(text) <= limit else text[: limit - 1].rstrip() + "…"


def normalize_text(text: str) -> str:
    """One kind of line end, composed accents, and nothing that SQLite or UTF-8 cannot hold."""
    text = text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")
    text = text.replace("\0", "").replace("\ufeff", "").rstrip("\x1a")
    return unicodedata.normalize("NFC", text.encode("utf-8", "replace").decode())
