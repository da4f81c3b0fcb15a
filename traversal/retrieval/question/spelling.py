"""Corrects a question's typos against the words of the modules that it searches.

There is no list of a module's words to keep up and to erase from. All that one slip could have made of a word is
looked up in the keyword index, and the correction is copied from a passage that the question may see.
"""

import functools
import re
import string
from collections import Counter
from typing import TYPE_CHECKING

from traversal.retrieval.corpus import Corpus
from traversal.text import words

if TYPE_CHECKING:
    from spellchecker import SpellChecker

# Letters alone, and not a part of a code, a path, a flag or a contraction.
_PLAIN_WORD = re.compile(r"(?<![\w`@/.:'’-])[^\W\d_]{3,24}(?![\w@/]|[.:-]\w|['’](?!s\b)\w)")
_SHORTEST_CONTENT_WORD = 4
_MOST_TYPOS = 5
_MOST_WORDS = 60
_PASSAGES_READ = 12
_SCRIPT_BLOCK = 128


def corrections(corpus: Corpus, question: str) -> dict[str, str]:
    """Maps each misspelt word of a question to what the documents have in its place."""
    written = [word for word in dict.fromkeys(_PLAIN_WORD.findall(question)) if _is_spelt_out(word)][:_MOST_WORDS]
    counts = corpus.counts(term for word in written for term in corpus.search_terms(word))
    lacking = [word for word in written if _is_lacking(corpus, word, counts)]
    # "Sued" is no slip for "used", though no document has it.
    typos = [word for word in lacking if not is_english(word)]
    is_another_language = len(typos) > 2 and len(typos) > len(question.split()) / 2
    if is_another_language or len(typos) > _MOST_TYPOS:
        return {}
    found = {typo: _correction(corpus, typo, question) for typo in typos}
    return {typo: correction for typo, correction in found.items() if correction}


def corrected(question: str, corrections: dict[str, str]) -> str:
    """The question with its corrections in place."""
    return _PLAIN_WORD.sub(lambda word: corrections.get(word[0], word[0]), question)


def _is_spelt_out(word: str) -> bool:
    """Not an acronym, a name in camel case, a "whos" without its apostrophe, or in a script that has no case."""
    return word[1:].islower() and word.lower().removesuffix("s") not in words.STOP


def _is_lacking(corpus: Corpus, word: str, counts: dict[str, int]) -> bool:
    terms = corpus.search_terms(word)
    return bool(terms) and not any(counts[term] for term in terms)


def is_english(word: str) -> bool:
    """Whether the dictionary has a word. It is American, so the regular British endings are tried in its spelling."""
    american = re.sub(r"(?<=\w\w[iy])s(?=e[sdr]?$|ing$|ation)", "z", word.lower())
    return word.lower() in _english() or re.sub(r"(?<=\w{3})our", "or", american) in _english()


@functools.cache
def _english() -> "SpellChecker":
    # It takes a quarter of a second to load, which a question without unknown words is spared.
    from spellchecker import SpellChecker

    return SpellChecker(language="en")


def one_slip_from(word: str) -> set[str]:
    """All that comes of dropping, adding or changing one letter, or of swapping two."""
    block = ord(word[0]) // _SCRIPT_BLOCK * _SCRIPT_BLOCK
    script = {words.fold(chr(block + offset)) for offset in range(_SCRIPT_BLOCK)}
    letters = string.ascii_lowercase if word[0].isascii() else [letter for letter in script if letter.isalpha()]
    variants = set()
    for at in range(len(word) + 1):
        head, tail = word[:at], word[at:]
        variants |= {head + tail[1:], head + tail[1:2] + tail[:1] + tail[2:]}
        for letter in letters:
            variants |= {head + letter + tail, head + letter + tail[1:]}
    return variants - {word}


def _correction(corpus: Corpus, typo: str, question: str) -> str | None:
    folded = words.fold(typo)
    variants = one_slip_from(folded)
    small_words = sorted(word for word in variants & words.STOP if len(word) >= len(folded))
    # Swapped letters are the likeliest slip of all: "waht", "teh".
    swapped = [word for word in small_words if sorted(word) == sorted(folded)]
    is_short = len(folded) < _SHORTEST_CONTENT_WORD
    found = swapped or ([] if is_short else _split(corpus, folded) or _as_written(corpus, variants, question))
    if not found and not is_short:
        found = [word for word in small_words if len(word) > len(folded)]
    if not found:
        return None
    return found[0][0].upper() + found[0][1:] if typo[0].isupper() else found[0]


def _split(corpus: Corpus, word: str) -> list[str]:
    """The ways to make two words of one that the documents have side by side: "x ray" for "xray"."""
    halves = [f"{word[:at]} {word[at:]}" for at in range(1, len(word) - 1)]
    phrases = {pair: " ".join(terms) for pair in halves if len(terms := words.terms(pair)) == 2}
    counts = corpus.counts(phrases.values())
    return [pair for pair, phrase in phrases.items() if counts[phrase]]


def _as_written(corpus: Corpus, variants: set[str], question: str) -> list[str]:
    """Those variants that stand in passages on the question's subject, the best attested first."""
    counts = corpus.counts(words.stem_all(sorted(variants - words.STOP)))
    stems = sorted(filter(counts.get, counts), key=lambda stem: -counts[stem])[:_PASSAGES_READ]
    hits = corpus.by_keyword_each(words.terms(question), _PASSAGES_READ // max(1, len(stems)) + 2, stems)
    asked, votes = words.term_set(question), Counter[str]()
    for known in corpus.know(id for ids in hits for id in ids).values():
        present = {word.lower() for word in words.WORD.findall(known.passage.searchable)}
        for word in sorted(word for word in present if words.fold(word) in variants and word not in words.STOP):
            votes[word] += (1 + len(asked & known.terms)) ** 2
    return [word for word, _ in votes.most_common()]
