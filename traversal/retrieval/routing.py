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
from traversal.retrieval.names import NameSpan
from traversal.text import words

_WEIGHTS = {"terms": 2.23, "term pairs": 0.78, "titles": 1.66, "similarity": 24.54}
"""For `features`; `benchmarks/routing.py --fit` prints them."""
_MARGIN = 5.0
"""A module is searched if it is at least e^-margin times as likely as the best."""
_FOLLOW_UP_LEAD = 2.0
_RARE = 0.6
_MOST_TERMS = 40


def features(corpus: Corpus, module: Module, query: str) -> dict[str, float]:
    """How well a module suits a query, in named numbers."""
    keywords, terms = corpus.store.keywords, words.terms(query)[:_MOST_TERMS]
    size = keywords.count(module, "")
    counts = keywords.counts(module, terms)
    pairs = [f"{first} {second}" for first, second in itertools.pairwise(terms) if counts[first] and counts[second]]
    titles = names.titles(corpus.narrowed([module], record=False), query)
    sample = corpus.store.vectors.sample(module)
    return {
        # Beyond one passage in a hundred, a word is simply common there.
        "terms": sum(math.log1p(min(count / size, 0.01) * 2000) for count in counts.values() if count) / 3,
        "term pairs": sum(keywords.has(module, pair) for pair in pairs),
        "titles": sum(name.rarity * min(3, len(name.text.split())) for name in titles if name.rarity > 0.4),
        "similarity": float(np.sort(sample @ corpus.embed(query))[-2:].mean()) if size else -1,
    }


def _score(corpus: Corpus, module: Module, query: str) -> float:
    return sum(_WEIGHTS[name] * value for name, value in features(corpus, module, query).items())


def _scores(corpus: Corpus, query: str) -> dict[Module, float]:
    return {module: _score(corpus, module, query) for module in corpus.scope.modules}


def route(corpus: Corpus, query: str) -> list[Module]:
    """The modules to search first. When none stands out, the margin takes in many: that is the broad fallback."""
    if len(corpus.scope.modules) < 2 or not corpus.routes:
        return list(corpus.scope.modules)
    scores = _scores(corpus, query)
    bar = max(scores.values()) - _MARGIN
    chosen = [module for module, score in scores.items() if score >= bar]
    return chosen + having_titles(corpus.narrowed(chosen, record=False), query)


def having_titles(corpus: Corpus, text: str) -> list[Module]:
    """The modules not yet searched with a page for a rare name in the text, where no searched one has such a page."""
    others = [module for module in corpus.scope.modules if module not in corpus.view.modules]
    covered = names.titles(corpus, text) if others else []

    def is_wanted(name: NameSpan) -> bool:
        is_name = name.capitalised or len(name.text.split()) > 2
        is_covered = any(title.start <= name.start and name.end <= title.end for title in covered)
        return is_name and name.rarity >= _RARE and not is_covered

    def has_wanted_title(module: Module) -> bool:
        return any(map(is_wanted, names.titles(corpus.narrowed([module], record=False), text)))

    return list(filter(has_wanted_title, others))


def route_on(corpus: Corpus, query: str) -> list[Module]:
    """For a follow-up: the modules not yet searched that suit it clearly better than any that is."""
    if len(corpus.view.modules) == len(corpus.scope.modules):
        return []
    scores = _scores(corpus, query)
    best_searched = max(scores[module] for module in corpus.view.modules)
    bar = max(best_searched + _FOLLOW_UP_LEAD, max(scores.values()) - _MARGIN)
    return [module for module, score in scores.items() if score >= bar]
