"""What derived memory offers a question. All of it is a lead to passages, and none of it is evidence."""

import re

from traversal.retrieval.corpus import Corpus
from traversal.retrieval.walk.candidates import Recalled
from traversal.store.records.derived import Derived
from traversal.text import periods, words

_DIGEST = 0.3
_RELATED = 0.55
_REWORDED = 0.78
"""Similarities to the question."""
_RARE = 0.45
_INNER_CAPITAL = re.compile(r"(?<=\s)[A-Z]\w+")
# Embeddings put opposites close together, so a question that swaps one of these is another question.
_CONTRASTS = """not never no without before after first last earlier later older younger oldest youngest more less most
least fewer larger smaller longer shorter higher lower father mother son daughter brother sister uncle aunt nephew
niece grandfather grandmother grandson granddaughter paternal maternal start end north south east west buy sell"""
_SAME = {"die": "death", "died": "death", "death": "death", "born": "birth", "birth": "birth", "birthplace": "birth"}
_TELLING = {word: word for word in _CONTRASTS.split()} | _SAME
_KINDS = {"time": r"when\b|(what|which) (year|date|day)", "number": r"how (many|much)", "reason": r"why\b"}


def _numbers(question: str) -> set[str]:
    return set(re.findall(r"\d+", question))


def _marks(question: str) -> set[str]:
    """What two wordings of one question must share: numbers, opposites, and the kind of thing asked for."""
    kinds = {kind for kind, pattern in _KINDS.items() if re.search(rf"\b({pattern})", question, re.I)}
    return _numbers(question) | kinds | {_TELLING[word] for word in words.words(question) if word in _TELLING}


def _is_rewording(corpus: Corpus, question: str, saved: Derived) -> bool:
    """Whether the two have the same marks, and neither names something that the other lacks."""
    sources = list(corpus.know(saved.sources).values())
    module, keywords = corpus.module(sources[0].passage), corpus.store.keywords
    capitalised = [*_INNER_CAPITAL.findall(question), *_INNER_CAPITAL.findall(saved.text)]
    names = set(words.terms(" ".join(capitalised)))
    title_terms = frozenset[str]().union(*(known.title_terms for known in sources))
    names |= {term for term in words.term_set(saved.text) & title_terms if keywords.rarity(module, term) >= _RARE}
    shared = words.term_set(question) & words.term_set(saved.text)
    return _marks(question) == _marks(saved.text) and names <= shared


def _is_current(corpus: Corpus, question: str, saved: Derived) -> bool:
    """Not if more modules are searched now, or if it turns on what day it is and that has changed."""
    timed = any(passage.valid_from or passage.valid_to for passage in corpus.passages(saved.sources))
    if saved.body["day"] != str(corpus.today) and (timed or any(periods.resolved(question, corpus.today))):
        return False
    return all(module.id in saved.body["modules"] for module in corpus.view.modules)


def _exact_words(question: str) -> list[str]:
    without_possessive = re.sub(r"(?i)^(wh\w+ is) ([^'’]+)['’]s (\w+)\?$", r"\1 \3 of \2", question)
    return [word for word in words.words(without_possessive) if word not in ("the", "a", "an")]


def is_same(question: str, saved: str) -> bool:
    """Whether two questions match word for word, bar articles, and "Ada's father" for "the father of Ada"."""
    return _exact_words(question) == _exact_words(saved)


def recall(corpus: Corpus, question: str) -> list[Recalled]:
    """The derived memory near a question, nearest first. At most one saved answer is taken for a rewording of it."""
    recalled: list[Recalled] = []
    nearest = corpus.store.derived.nearest(corpus.view, corpus.embed(question), 10, _DIGEST)
    allowed = {item.id for item in corpus.store.derived.in_view(corpus.scope, [item for item, _ in nearest])}
    for item, similarity in nearest:
        sources = list(item.sources)
        # A digest is the only way to its passage, so it need not be as near as the others.
        if similarity < _RELATED and item.kind != "digest":
            continue
        is_routed_to = sources and len(corpus.store.catalog.passages(corpus.view, sources)) == len(sources)
        if item.id not in allowed or not is_routed_to:
            continue
        entry = Recalled(id=item.id, kind=item.kind, similarity=similarity, sources=sources)
        if item.kind == "answer":
            asked, saved = _numbers(question), _numbers(item.text)
            if item.body["scope"] != corpus.view.scope or (asked - saved and saved - asked):
                continue
            is_first = not any(other.newest for other in recalled)
            if is_first and similarity >= _REWORDED and _is_rewording(corpus, question, item):
                entry.reusable, entry.newest = _is_current(corpus, question, item), item.body["newest"]
        recalled.append(entry)
    return recalled
