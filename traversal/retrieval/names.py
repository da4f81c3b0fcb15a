"""Names in a text: the titles and aliases of documents, and rare phrases that other passages share."""

import functools
import re
from dataclasses import dataclass

from traversal.documents import Passage
from traversal.retrieval.corpus import Corpus
from traversal.text import words

_LONGEST_TITLE = 14
_CAPITAL = r"[A-ZÀ-ÖØ-ÞĀ-ſΑ-ΩА-Я][\w’'-]*"
CAPITALISED = re.compile(rf"{_CAPITAL}(?:(?:(?<=\b[A-Z])\.)? (?:(?:of|the|de|la|von|van|der|del|da) )*{_CAPITAL})*")
_IDENTIFIER = re.compile(r"(?<!\w)\w+(?:(?:[_./-]|::)\w+)+")


@dataclass(frozen=True)
class Name:
    text: str
    start: int
    end: int
    rarity: float
    documents: tuple[int, ...] = ()
    """Those that it is the title or an alias of."""
    capitalised: bool = False

    @property
    def phrase(self) -> str:
        return " ".join(words.terms(self.text))


def _tokens(text: str) -> list[tuple[int, int, str]]:
    """Each CJK character is a token, joined to the next by nothing."""
    tokens = []
    for match in words.WORD.finditer(text):
        if words.CJK.match(match[0]):
            tokens += [(at, at + 1, text[at]) for at in range(*match.span())]
        else:
            tokens.append((match.start(), match.end(), words.fold(match[0])))
    return tokens


@functools.lru_cache(maxsize=16)
def _spans(text: str) -> dict[str, list[tuple[int, int]]]:
    """Every run of words that could be a title, by its key."""
    tokens = _tokens(text)
    spans: dict[str, list[tuple[int, int]]] = {}
    for first, (start, _, _) in enumerate(tokens):
        key, reached = "", start
        for at, end, word in tokens[first : first + _LONGEST_TITLE]:
            key, reached = key + word if at == reached else f"{key} {word}", end
            spans.setdefault(key, []).append((start, end))
    return spans


def titles(corpus: Corpus, text: str) -> list[Name]:
    """Titles and aliases that the text mentions, in any case. One inside a longer one is left out."""
    spans = _spans(text)
    found: dict[tuple[int, int], Name] = {}
    for module in corpus.view.modules:
        for key, documents in corpus.store.catalog.called(module, spans).items():
            phrase = " ".join(words.terms(key))
            if not phrase and " " not in key:
                continue
            rarity = corpus.store.keywords.rarity(module, phrase) if phrase else 0.5
            for start, end in spans[key]:
                known = found[start, end].documents if (start, end) in found else ()
                name = text[start:end]
                found[start, end] = Name(name, start, end, rarity, (*known, *documents), name != name.lower())
    return [
        name
        for (start, end), name in sorted(found.items())
        if not any(a <= start and end <= b and b - a > end - start for a, b in found)
    ]


def shared(corpus: Corpus, passage: Passage, skip: frozenset[str]) -> list[Name]:
    """Rare phrases of a passage that others hold too, rarest first. `skip` are terms that tell nothing new.

    Capitals and punctuation show where a name of several words ends; a single rare word needs neither.
    """
    text = passage.searchable
    module, keywords = corpus.module(passage), corpus.store.keywords
    alone = 1 if len(corpus.view.modules) == 1 else 0
    found: dict[str, Name] = {}
    taken: set[str] = set()
    for pattern in (CAPITALISED, _IDENTIFIER, words.WORD):
        for match in pattern.finditer(text):
            terms = words.terms(match[0])
            phrase = " ".join(terms)
            plain = pattern is words.WORD
            if not terms or len(terms) > 8 or phrase in found or skip.issuperset(terms):
                continue
            if (plain and (phrase in taken or len(phrase) < 3)) or phrase.isdigit():
                continue
            if keywords.count(module, phrase) <= alone:
                continue
            rarity = keywords.rarity(module, phrase)
            opens_sentence = len(terms) == 1 and text[: match.start()].rstrip("“\"' ")[-1:] in ".:!?\n"
            marked = not plain and not opens_sentence
            if rarity >= (0.3 if marked else 0.62):
                found[phrase] = Name(match[0], *match.span(), rarity, capitalised=marked)
                taken.update(terms)
    return sorted(found.values(), key=lambda name: -name.rarity - 0.25 * name.capitalised)
