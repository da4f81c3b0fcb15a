"""Which language a text is in, and the stems that its words have in that language."""

import functools
import re
import threading
from collections import Counter
from collections.abc import Iterable
from typing import Any

import Stemmer

from traversal.text import words

ENGLISH = "en"
_STEMMED = "ar ca cs da de el es et eu fa fi fr ga hi hu hy id it lt ne nl no pl pt ro ru sr sv ta tr"
STEMMED = tuple(_STEMMED.split())
"""The other languages that Snowball stems, by their ISO 639-1 codes."""
_UNSTEMMED = ("bg", "bn", "he", "hr", "ja", "km", "ko", "lo", "lv", "my", "sk", "sl", "th", "uk", "ur", "vi", "zh")
_JUDGED_CHARACTERS = 400
_ENGLISH_SHARE = 0.2
"""English prose has about twice this share of English stop words, and no other language comes near it."""
_COMMONEST = frozenset({"the", "of", "and", "what", "which", "who", "how", "when", "where", "why", "does", "are", "is"})
_SURE = 0.5
_PROSE_WORDS = 6
_CODE_SIGN = re.compile(r"[={}\[\]_|<>]")
_WORDS_PER_SIGN = 10
_NOT_PROSE = re.compile(r"(?<!\S)(?:[A-Z\d]\S*|[\w-]{1,40}:)", re.ASCII)
"""Names, numbers and the keys of records."""

_lock = threading.Lock()


@functools.cache
def _identifier() -> Any:
    # It takes most of a second to load, which English prose is spared.
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    identifier = LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)
    identifier.set_languages([ENGLISH, *STEMMED, *_UNSTEMMED])
    return identifier


def language(text: str) -> str:
    """The code of a text's language. A text that is too short or too mixed to tell counts as English."""
    text = text[:_JUDGED_CHARACTERS]
    written = words.words(text)
    stop_words = sum(word in words.STOP and len(word) > 2 for word in written)
    if stop_words > 1 and stop_words >= _ENGLISH_SHARE * len(written):
        return ENGLISH
    code, probability = _identifier().classify(text)
    return str(code) if probability >= _SURE else ENGLISH


def may_be_english(text: str) -> bool:
    """Whether a text has one of the commonest English words. This serves for a text too short to identify."""
    return not _COMMONEST.isdisjoint(words.words(text))


def foreign_share(texts: Iterable[str]) -> float:
    """The share of some texts' words that stand in prose of another language than English."""
    sizes: Counter[bool] = Counter()
    for text in texts:
        # Names, numbers and code are in no language, and are not worth loading the identifier for.
        is_prose = words.size(_NOT_PROSE.sub(" ", text)) >= _PROSE_WORDS
        is_prose &= len(_CODE_SIGN.findall(text)) < words.size(text) / _WORDS_PER_SIGN
        sizes[is_prose and language(text) != ENGLISH] += words.size(text)
    return sizes[True] / max(1, sizes.total())


@functools.cache
def _stemmer(code: str) -> Any:
    return Stemmer.Stemmer(code)


def stems(text: str, code: str) -> list[str]:
    """The stems of a text's words in one of the `STEMMED` languages, where they differ from its `words.terms`."""
    # A stemmer goes by the accents, so they are folded away after it.
    written = [word for word in words.WORD.findall(text.lower()) if word not in words.STOP]
    with _lock:
        stemmed = _stemmer(code).stemWords(written)
    folded = (words.fold(stem) for stem in stemmed)
    return [stem for word, stem in zip(written, folded, strict=True) if stem and [stem] != words.terms(word)]
