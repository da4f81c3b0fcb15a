"""Names in a text: the titles and aliases of documents, and rare names that other passages share."""

import functools
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

from traversal.documents import Passage
from traversal.retrieval.corpus import Corpus, Known
from traversal.store.indexes.keywords import language_mark
from traversal.text import identifiers, words
from traversal.text.words import Span

_LONGEST_TITLE = 14
_MOST_DEFINITIONS = 4
_CAPITAL = r"[A-ZÀ-ÖØ-ÞĀ-ſΑ-ΩА-Я][\w’'-]*"
CAPITALISED = re.compile(rf"{_CAPITAL}(?:(?:(?<=\b[A-Z])\.)? (?:(?:of|the|de|la|von|van|der|del|da) )*{_CAPITAL})*")
# "max_retries", "std::io", "config.toml", "INV-204" or "parseReply", but not "follow-up"
_IDENTIFIER = re.compile(r"(?<![\w-])(?:(?=[\w/-]*?(?:[\d_]|::|\w\.\w\w))\w+(?:(?:[_./-]|::)\w+)+|[a-z]+[A-Z]\w*)")
_SET_AS_CODE = re.compile(r"`[\w-]{3,40}`")
_LONGEST_NAME = 8
_RARE_NAME, _RARE_OPENER = 0.3, 0.55


@dataclass(frozen=True)
class NameSpan(Span):
    """A name as it stands in a text: a document's title or alias, or a rare phrase."""

    text: str
    rarity: float
    """From 0 for a phrase in every passage to 1 for a phrase in at most one."""
    documents: tuple[int, ...] = ()
    """Those that it is the title or an alias of."""
    capitalised: bool = False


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
    return corpus.once(("titles", text, corpus.view.modules), lambda: _titles(corpus, text))


def _titles(corpus: Corpus, text: str) -> list[NameSpan]:
    spans = _spans(text)
    found: dict[tuple[int, int], NameSpan] = {}
    for module in corpus.view.modules:
        called = corpus.store.catalog.called(module, spans)
        # Counted together, since each count alone would be a query.
        corpus.store.keywords.counts(module, map(phrase, called))
        for key, documents in called.items():
            indexed = phrase(key)
            if not indexed and " " not in key:
                continue
            rarity = corpus.store.keywords.rarity(module, indexed) if indexed else 0.5
            for start, end in spans[key]:
                earlier = found[start, end].documents if (start, end) in found else ()
                name = text[start:end]
                found[start, end] = NameSpan(start, end, name, rarity, (*earlier, *documents), name != name.lower())

    def is_inside_another(name: NameSpan) -> bool:
        return any(start <= name.start and name.end <= end and end - start > len(name.text) for start, end in found)

    return [name for _, name in sorted(found.items()) if not is_inside_another(name)]


def definitions(corpus: Corpus, text: str, *, is_code: bool = False) -> dict[str, list[int]]:
    """The passages that define each symbol that a text mentions, unless many define it, as they do `run`."""
    mentioned = identifiers.mentioned(text, is_code=is_code)
    found = corpus.store.catalog.anchored(corpus.scope, mentioned) if mentioned else {}
    return {
        name: found[anchor] for anchor, name in mentioned.items() if 0 < len(found.get(anchor, ())) <= _MOST_DEFINITIONS
    }


def shared(corpus: Corpus, known: Known, skip: frozenset[str]) -> list[NameSpan]:
    """The rare names in a passage that others hold too, rarest first. `skip` are terms that tell nothing new.

    A word that only opens a sentence is not `capitalised`, and is a name only if `is_name_in` another passage.
    """
    module, keywords = corpus.module(known.passage), corpus.store.keywords
    written: dict[str, NameSpan] = {}
    for name in _written_as_names(known):
        terms = words.terms(name.text)
        is_telling = 0 < len(terms) <= _LONGEST_NAME and not skip.issuperset(terms) and not "".join(terms).isdigit()
        if is_telling and (name.capitalised or " ".join(terms) not in written):
            written[" ".join(terms)] = name
    # With several modules in view, a phrase that is alone in its own may still be shared with another.
    unshared = 1 if len(corpus.view.modules) == 1 else 0
    found = []
    for indexed, count in keywords.counts(module, written).items():
        name = replace(written[indexed], rarity=keywords.rarity(module, indexed))
        if count > unshared and name.rarity >= (_RARE_NAME if name.capitalised else _RARE_OPENER):
            found.append(name)
    return sorted(found, key=lambda name: -name.rarity - 0.25 * name.capitalised)


def _written_as_names(known: Known) -> Iterator[NameSpan]:
    """What has capitals, has parts as an identifier does, or is set as code."""
    body = known.passage.body
    capitalises_nouns = language_mark("de") in known.terms
    for match in CAPITALISED.finditer(body):
        is_one_word = " " not in match[0]
        if not words.is_abbreviation(match[0]) and not (is_one_word and capitalises_nouns):
            is_marked = len(words.terms(match[0])) > 1 or not _opens_sentence(body, match.start())
            yield NameSpan(*match.span(), match[0], 0, capitalised=is_marked)
    for match in (*_IDENTIFIER.finditer(body), *_SET_AS_CODE.finditer(known.passage.text)):
        yield NameSpan(*match.span(), match[0].strip("`"), 0, capitalised=True)


def _opens_sentence(text: str, start: int) -> bool:
    before = text[max(0, start - 12) : start].rstrip("“‘\"'( ")
    follows_a_title = before.endswith(".") and words.is_abbreviation(before[:-1].rpartition(" ")[2])
    return before[-1:] in ".:!?\n" and not follows_a_title


def is_name_in(name: NameSpan, passage: Passage) -> bool:
    """Whether another passage that has a name's words has them as a name too, and not as "bill" for "Bill"."""
    if name.capitalised and not name.text.istitle():
        return True
    text, word = passage.searchable, re.escape(re.sub(r"['’]s$", "", name.text).split()[-1])
    starts = [match.start() for match in re.finditer(rf"\b(?:{word}|{word.upper()})\b", text)]
    return any(name.capitalised or not _opens_sentence(text, start) for start in starts)
