"""Chooses the few modules that a query searches.

A module's score comes from its own word counts, titles and a sample of its vectors, and from nothing else.
So a change to a module that stays unchosen cannot alter the choice.
"""

import itertools
import math

import numpy as np

from traversal.documents import Module
from traversal.retrieval import names
from traversal.retrieval.corpus import Corpus
from traversal.text import words

_WEIGHTS = np.array([2.23, 0.78, 1.66, 24.54])
"""For `signals`; `benchmarks/routing.py --fit` prints them."""
_MARGIN = 5.0
"""A module is searched if it is at least e^-margin times as likely as the best."""
_FOLLOW_UP_LEAD = 2.0
_RARE = 0.6
_MOST_TERMS = 40


def signals(corpus: Corpus, module: Module, query: str) -> list[float]:
    keywords, terms = corpus.store.keywords, words.terms(query)[:_MOST_TERMS]
    size = keywords.count(module, "")
    counts = {term: keywords.count(module, term) for term in terms}
    pairs = [f"{a} {b}" for a, b in itertools.pairwise(terms) if counts[a] and counts[b]]
    titles = names.titles(corpus.narrowed([module], record=False), query)
    sample = corpus.store.vectors.sample(module)
    return [
        # Beyond one passage in a hundred, a word is simply common there.
        sum(math.log1p(min(count / size, 0.01) * 2000) for count in counts.values() if count) / 3,
        sum(keywords.has(module, pair) for pair in pairs),
        sum(name.rarity * min(3, len(name.text.split())) for name in titles if name.rarity > 0.4),
        float(np.sort(sample @ corpus.embed(query))[-2:].mean()) if size else -1,
    ]


def _scores(corpus: Corpus, query: str) -> dict[Module, float]:
    return {module: float(_WEIGHTS @ signals(corpus, module, query)) for module in corpus.scope.modules}


def route(corpus: Corpus, query: str) -> list[Module]:
    """When no module stands out, the margin takes in many: that is the broad fallback."""
    if len(corpus.scope.modules) < 2 or not corpus.routes:
        return list(corpus.scope.modules)
    scores = _scores(corpus, query)
    chosen = [module for module, score in scores.items() if score >= max(scores.values()) - _MARGIN]
    return chosen + having_titles(corpus.narrowed(chosen, record=False), query)


def having_titles(corpus: Corpus, text: str) -> list[Module]:
    """The modules not yet searched with a page for a rare name in the text, where no searched one has such a page."""
    others = [module for module in corpus.scope.modules if module not in corpus.view.modules]
    covered = [(name.start, name.end) for name in names.titles(corpus, text)] if others else []

    def is_wanted(name: names.Name) -> bool:
        is_name = name.capitalised or len(name.text.split()) > 2
        return is_name and name.rarity >= _RARE and not any(a <= name.start and name.end <= b for a, b in covered)

    return [m for m in others if any(map(is_wanted, names.titles(corpus.narrowed([m], record=False), text)))]


def route_on(corpus: Corpus, query: str) -> list[Module]:
    """For a follow-up: the modules not yet searched that suit it clearly better than any that is."""
    if len(corpus.view.modules) == len(corpus.scope.modules):
        return []
    scores = _scores(corpus, query)
    bar = max(scores[module] for module in corpus.view.modules) + _FOLLOW_UP_LEAD
    return [module for module, score in scores.items() if score >= max(bar, max(scores.values()) - _MARGIN)]
