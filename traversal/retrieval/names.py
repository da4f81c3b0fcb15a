"""Names in a text: the titles and aliases of documents, and rare phrases that other passages share."""

import functools
import re

from traversal.documents import Passage
from traversal.plans import NameSpan
from traversal.retrieval.corpus import Corpus
from traversal.text import symbols, words

_LONGEST_TITLE = 14
_MOST_DEFINITIONS = 4
_CAPITAL = r"[A-ZÀ-ÖØ-ÞĀ-ſΑ-ΩА-Я][\w’'-]*"
CAPITALISED = re.compile(rf"{_CAPITAL}(?:(?:(?<=\b[A-Z])\.)? (?:(?:of|the|de|la|von|van|der|del|da) )*{_CAPITAL})*")
_IDENTIFIER = re.compile(r"(?<!\w)\w+(?:(?:[_./-]|::)\w+)+")


def phrase(text: str) -> str:
    """A name as the keyword index has it."""
    return " ".join(words.terms(text))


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


def titles(corpus: Corpus, text: str) -> list[NameSpan]:
    """Titles and aliases that the text mentions, in any case. One inside a longer one is left out."""
    spans = _spans(text)
    found: dict[tuple[int, int], NameSpan] = {}
    for module in corpus.view.modules:
        for key, documents in corpus.store.catalog.called(module, spans).items():
            indexed = phrase(key)
            if not indexed and " " not in key:
                continue
            rarity = corpus.store.keywords.rarity(module, indexed) if indexed else 0.5
            for start, end in spans[key]:
                earlier = found[start, end].documents if (start, end) in found else ()
                name = text[start:end]
                found[start, end] = NameSpan(name, start, end, rarity, (*earlier, *documents), name != name.lower())

    def is_inside_another(name: NameSpan) -> bool:
        return any(start <= name.start and name.end <= end and end - start > len(name.text) for start, end in found)

    return [name for _, name in sorted(found.items()) if not is_inside_another(name)]


def definitions(corpus: Corpus, text: str, *, is_code: bool = False) -> dict[str, list[int]]:
    """The passages that define each symbol that a text mentions, unless many define it, as they do `run`."""
    mentioned = symbols.mentioned(text, is_code=is_code)
    found = corpus.store.catalog.anchored(corpus.scope, mentioned) if mentioned else {}
    return {
        name: found[anchor] for anchor, name in mentioned.items() if 0 < len(found.get(anchor, ())) <= _MOST_DEFINITIONS
    }


def shared(corpus: Corpus, passage: Passage, skip: frozenset[str]) -> list[NameSpan]:
    """Rare phrases of a passage that others hold too, rarest first. `skip` are terms that tell nothing new.

    Capitals and punctuation show where a name of several words ends; a single rare word needs neither.
    """
    text = passage.searchable
    module, keywords = corpus.module(passage), corpus.store.keywords
    # With several modules in view, a phrase that is alone in its own may still be shared with another.
    unshared = 1 if len(corpus.view.modules) == 1 else 0
    found: dict[str, NameSpan] = {}
    taken: set[str] = set()
    candidates = []
    for pattern in (CAPITALISED, _IDENTIFIER, words.WORD):
        for match in pattern.finditer(text):
            terms = words.terms(match[0])
            if terms and len(terms) <= 8 and not skip.issuperset(terms):
                candidates.append((match, terms, " ".join(terms)))
    # Counted together, since each count alone would be a query.
    counts = keywords.counts(module, [indexed for _, _, indexed in candidates])
    for match, terms, indexed in candidates:
        is_plain_word = match.re is words.WORD
        if indexed in found or indexed.isdigit() or counts[indexed] <= unshared:
            continue
        if is_plain_word and (indexed in taken or len(indexed) < 3):
            continue
        rarity = keywords.rarity(module, indexed)
        opens_sentence = len(terms) == 1 and text[: match.start()].rstrip("“\"' ")[-1:] in ".:!?\n"
        marked = not is_plain_word and not opens_sentence
        if rarity >= (0.3 if marked else 0.62):
            found[indexed] = NameSpan(match[0], *match.span(), rarity, capitalised=marked)
            taken.update(terms)
    return sorted(found.values(), key=lambda name: -name.rarity - 0.25 * name.capitalised)
