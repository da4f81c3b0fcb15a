"""Fits traversal/retrieval/weights.json: `python benchmarks/fit.py [--check]`.

Walks the `fit` questions with the current weights, labels every candidate met on the way as needed or not, and
fits a new network to those rows from a random start. A third of the questions are asked in lower case.
`--check` instead fits without one kind of set at a time, and reports the recall on it.
"""

import argparse
import functools
import pickle
from unittest import mock

import numpy as np
import sets
from learn import learn

from traversal.agent.roles import role
from traversal.bundled import Bundle
from traversal.retrieval import frontier, scorer
from traversal.retrieval import walk as walks
from traversal.retrieval.candidates import Candidates
from traversal.retrieval.queue import Queue

UNITS = 24


class Watched(frontier.Frontier):
    """Keeps every table that the walk scores."""

    def __init__(self, *args):
        super().__init__(*args)
        self.tables = []

    def features(self):
        table = super().features()
        self.tables.append((table, list(self.candidates.loaded)))
        return table


def walk(corpus, question, weights=None, loads=None, kind=Watched, k=5):
    """The hits that `retrieve` would give, and the tables that were scored on the way."""
    root = role(Bundle(), "root").for_hits(k)
    watched = kind(corpus, Candidates(question=question), weights)
    effort = walks.Effort(root.seed_pairs, root.load_pairs[:loads])
    return corpus.passages(walks.Walk(watched, Queue(), effort).run()[:k]), watched.tables


def examples(corpus, question, tables, names):
    """A candidate is needed if it holds evidence that no loaded passage does."""

    @functools.cache
    def holds(id):
        [passage] = corpus.passages([id])
        places = {n for n, place in enumerate(question.evidence) if place.is_in(passage, passage.text)}
        return places | ({passage.document} & set(question.support))

    for table, loaded in tables:
        if table.rows:
            have = set().union(*map(holds, loaded))
            labels = np.array([bool(holds(id) - have) for id, _ in table.rows], np.float32)
            columns = [table.features.get(name, np.zeros(len(labels))) for name in names]
            yield np.column_stack(columns).astype(np.float32), labels


def gather(name, weights):
    """The features' names, and each question's recall, rows and labels."""
    found, names = [], None
    with sets.corpora(name) as new_corpus:
        for number, question in enumerate([q for q in sets.questions(name, "fit") if q.answers][:120]):
            corpus = new_corpus(question)
            text = question.question.lower() if number % 3 == 2 else question.question
            # Half of the walks go on to the end, so that the weights also learn what a finished one looks like.
            with mock.patch.object(walks, "_WORTH_LOADING", walks._WORTH_LOADING * (number % 2)):
                hits, tables = walk(corpus, text, weights, k=question.top)
            # The table of seeds lacks the features of routes, so the fullest one names them all.
            names = names or max((list(table.features) for table, _ in tables), key=len)
            rows, labels = zip(*examples(corpus, question, tables, names), strict=True)
            found.append((question.recall(hits), np.concatenate(rows), np.concatenate(labels)))
    print(f"{name}: recall {100 * np.mean([recall for recall, *_ in found]):.1f} of {len(found)} before", flush=True)
    return names, found


def fit(names, gathered, **options):
    """Every question counts the same, however many rows it has."""
    found = [one for questions in gathered.values() for one in questions]
    rows, labels = (np.concatenate([one[n] for one in found]) for n in (1, 2))
    shares = np.concatenate([np.full(len(one[2]), 1 / len(one[2])) for one in found])
    return learn(names, rows, labels, shares, **{"units": UNITS} | options)


def recall(name, part, weights=None, limit=None, change=str, **options):
    with sets.corpora(name) as new_corpus:
        questions = [question for question in sets.questions(name, part) if question.answers][:limit]
        return [q.recall(walk(new_corpus(q), change(q.question), weights, k=q.top, **options)[0]) for q in questions]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true", help="needs the rows of an earlier run")
    saved = sets.CACHE / "rows.pickle"
    if parser.parse_args().check:
        names, gathered = pickle.loads(saved.read_bytes())
        for group in (["2wiki"], ["musique"], sets.FOLDERS):
            weights = fit(names, {name: found for name, found in gathered.items() if name not in group})
            scores = [score for name in group for score in recall(name, "test", weights, 60)]
            print(f"fitted without {', '.join(group)}: {100 * np.mean(scores):.1f} of {len(scores)}", flush=True)
        return
    gathered = {}
    for name in (*sets.FOLDERS, *sets.QA, "locomo"):
        names, gathered[name] = gather(name, scorer.load(frontier.WEIGHTS))
    saved.write_bytes(pickle.dumps((names, gathered)))
    fit(names, gathered).save(frontier.WEIGHTS)


if __name__ == "__main__":
    main()
