"""What derived memory offers a question. All of it is a lead to passages, and none of it is evidence."""

import re

from traversal.retrieval.candidates import Recalled
from traversal.retrieval.corpus import Corpus
from traversal.store.derived import Derived
from traversal.text import relative_dates, words

_DIGEST = 0.3
_RELATED = 0.55
_REWORDED = 0.78
_RARE = 0.45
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


def _is_rewording(corpus: Corpus, question: str, saved: str, sources: list[int]) -> bool:
    """Also, neither may name something that the other lacks."""
    module = corpus.module(corpus.passages(sources)[0])
    keywords, both = corpus.store.keywords, words.term_set(question) & words.term_set(saved)
    named = {
        term
        for text in (question, saved)
        for name in re.findall(r"(?<=\s)[A-Z]\w+", text)
        for term in words.terms(name)
    }
    titled = frozenset[str]().union(*(known.title_terms for known in corpus.know(sources).values()))
    rare = {term for term in words.term_set(saved) & titled if keywords.rarity(module, term) >= _RARE}
    return _marks(question) == _marks(saved) and named | rare <= both


def _is_current(corpus: Corpus, question: str, saved: Derived) -> bool:
    """Not if more modules are searched now, or if it turns on what day it is and that has changed."""
    timed = any(p.valid_from or p.valid_to for p in corpus.passages(saved.sources))
    if saved.body["day"] != str(corpus.today) and (timed or any(relative_dates.resolved(question, corpus.today))):
        return False
    return all(module.id in saved.body["modules"] for module in corpus.view.modules)


def is_same(question: str, saved: str) -> bool:
    """Word for word, bar articles, punctuation, and "Ada's father" for "the father of Ada"."""
    texts = (re.sub(r"(?i)^(wh\w+ is) ([^'’]+)['’]s (\w+)\?$", r"\1 \3 of \2", text) for text in (question, saved))
    first, second = ([word for word in words.words(text) if word not in ("the", "a", "an")] for text in texts)
    return first == second


def recall(corpus: Corpus, question: str) -> list[Recalled]:
    """The nearest first. At most one saved answer is taken for a rewording of the question."""
    found: list[Recalled] = []
    for item, near in corpus.store.derived.nearest(corpus.view, corpus.embed(question), 10, _DIGEST):
        sources = list(item.sources)
        # A digest is the only way to its passage, so it need not be as near as the others.
        if near < _RELATED and item.kind != "digest":
            continue
        if not sources or len(corpus.store.catalog.passages(corpus.view, sources)) < len(sources):
            continue
        close, newest = False, 0
        if item.kind == "answer":
            asked, saved = _numbers(question), _numbers(item.text)
            if item.body["scope"] != corpus.view.scope or (asked - saved and saved - asked):
                continue
            first = not any(other.newest for other in found)
            if first and near >= _REWORDED and _is_rewording(corpus, question, item.text, sources):
                close, newest = _is_current(corpus, question, item), item.body["newest"]
        found.append(Recalled(id=item.id, kind=item.kind, near=near, sources=sources, close=close, newest=newest))
    return found
