"""Rebuilds traversal/retrieval/walk/weights.json from nothing: `python benchmarks/fit.py`.

It walks the `fit` questions, labels every candidate met on the way as needed or not, and fits a scorer to those rows.
The first walks go by `START`, and each later round by the weights of the round before. It also fits one scorer without
each collection, which `recall.py` reports on. Nothing in it is random but by a fixed seed.
"""

import functools
import itertools
from typing import NamedTuple
from unittest import mock

import numpy as np
import sets
from learn import learn

from traversal.agent.roles import role
from traversal.bundled import Bundle
from traversal.retrieval import walk as walks
from traversal.retrieval.walk import frontier
from traversal.retrieval.walk.candidates import Candidates
from traversal.retrieval.walk.features import Scorer
from traversal.retrieval.walk.queue import Queue

START = Scorer(
    {"vector place": 1.5, "keyword place": 1.5, "clause place": 1, "rerank place": 2, "rerank gap": 2}
    | {"newly named": 2, "adds to first": 2, "sources": 1, "mention": 2, "follow-up": 1.5, "hop rerank": 1},
    bias=-5,
)
"""A guess that needs no data: high hits and strong edges are likelier."""
ROUNDS = (0.25, 1, 1)
"""The share of the questions that each round walks."""
COLLECTIONS = {
    **{name: {name: 100} for name in ("fairytales", "covid-papers", "meetings", "locomo", *sets.WIKI)},
    "xquad-mixed": {"xquad-mixed": 50},
    "timeqa": {"timeqa": 80},
    "folders": dict.fromkeys(sets.FOLDERS, 70),
    "everyday": dict.fromkeys(sets.EVERYDAY["fit"], 25),
}
"""What is left out together, with the most questions to take from each of its sets."""
COUNTS = {name: count for counts in COLLECTIONS.values() for name, count in counts.items()}
_UNLIKELY, _THINNING = 0.003, 8
"""Of the rows that are this unlikely and not needed, one in so many stands for all."""


class Examples(NamedTuple):
    """The labelled rows of one question's walk."""

    recall: float
    names: list
    rows: np.ndarray
    labels: np.ndarray
    weights: np.ndarray


class Watched(frontier.Frontier):
    """Keeps every table that the walk scores."""

    def __init__(self, *args):
        super().__init__(*args)
        self.tables = []

    def features(self):
        table = super().features()
        self.tables.append((table, list(self.candidates.loaded)))
        return table


def left_out(collection):
    """Where the weights lie that were fitted without a collection."""
    return sets.CACHE / f"without-{collection}.json"


def walk(corpus, question, weights=None, loads=None, kind=Watched, k=5):
    """The hits that `retrieve` would give, and the frontier that found them."""
    root = role(Bundle(), "root").for_hits(k)
    watched = kind(corpus, Candidates(question=question), weights)
    effort = walks.Effort(root.seed_pairs, root.load_pairs[:loads])
    return corpus.passages(walks.Walk(watched, Queue(), effort).run()[:k]), watched


def examples(corpus, question, text, fitted):
    """A candidate is needed if it holds evidence that no loaded passage does."""
    hits, watched = walk(corpus, text, fitted, k=question.top)
    query, dice = watched.candidates.searched, np.random.default_rng(0)

    @functools.cache
    def holds(id):
        [passage] = corpus.passages([id])
        places = {n for n, place in enumerate(question.evidence) if place.is_in(passage, passage.text)}
        return places | ({passage.document} & set(question.support))

    tables = [(table, loaded) for table, loaded in watched.tables if table.rows]
    # The table of seeds lacks the features of routes, so the fullest one names them all.
    names, parts = max((list(table.features) for table, _ in tables), key=len), []
    for table, loaded in tables:
        have = set().union(*map(holds, loaded))
        labels = np.array([bool(holds(id) - have) for id, _ in table.rows])
        rows = np.column_stack([table.features.get(name, np.zeros(len(labels))) for name in names]).astype(np.float32)
        weights = np.where(labels | (fitted.probabilities(table.features) > _UNLIKELY), 1, _THINNING)
        # What lies outside a focus is judged by a rule.
        is_judged = [not query.is_outside(*corpus.passages([id])) for id, _ in table.rows]
        kept = (dice.random(len(labels)) < 1 / weights) & is_judged
        parts.append((rows[kept], labels[kept], weights[kept] / len(tables)))
    return Examples(question.recall(hits), names, *map(np.concatenate, zip(*parts, strict=True)))


def gather(name, count, fitted):
    """The examples of a set's first questions. A third of them are asked in lower case."""
    found = []
    with sets.corpora(name) as new_corpus:
        for number, question in enumerate(sets.sample(name, "fit", COUNTS[name])[:count]):
            text = question.question.lower() if number % 3 == 2 else question.question
            # Half of the walks go on to the end, so that the weights also learn what a finished one looks like.
            with mock.patch.object(walks, "_WORTH_LOADING", walks._WORTH_LOADING * (number % 2)):
                found.append(examples(new_corpus(question), question, text, fitted))
    print(f"  {name}: recall {100 * np.mean([one.recall for one in found]):.1f} of {len(found)}", flush=True)
    return found


def table_of(gathered):
    found = list(itertools.chain(*gathered.values()))
    names = max((one.names for one in found), key=len)
    rows = np.concatenate([np.pad(one.rows, ((0, 0), (0, len(names) - len(one.names)))) for one in found])
    return names, rows, np.concatenate([one.labels for one in found]), np.concatenate([one.weights for one in found])


def fit(gathered):
    return learn(*table_of(gathered), {name: len(found) for name, found in gathered.items()})


def main():
    fitted = START
    for number, share in enumerate(ROUNDS, 1):
        print(f"round {number}", flush=True)
        counts = [int(share * count) for count in COUNTS.values()]
        gathered = dict(zip(COUNTS, sets.in_parallel(gather, COUNTS, counts, itertools.repeat(fitted)), strict=True))
        fitted = fit(gathered)
    fitted.save(frontier.WEIGHTS)
    for collection, names in COLLECTIONS.items():
        fit({name: found for name, found in gathered.items() if name not in names}).save(left_out(collection))


if __name__ == "__main__":
    main()
