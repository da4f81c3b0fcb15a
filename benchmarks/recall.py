"""Recall on the questions that nothing was fitted on: `python benchmarks/recall.py --help`.

The walk goes by weights that were fitted without the whole collection, which `fit.py` must have written first.
"""

import argparse
import itertools
import random
import re
import string
from typing import NamedTuple
from unittest import mock

import fit
import numpy as np
import sets

from traversal.retrieval.search import flat as search_flat
from traversal.retrieval.walk import neighbours
from traversal.retrieval.walk.features import Scorer
from traversal.text import words


class Group(NamedTuple):
    """Questions that are reported together."""

    names: tuple
    collection: str | None
    """What to leave out of the fit. None for a set that is never in it."""
    part: str = "test"
    count: int | None = None


GROUPS = {
    **{name: Group((name,), name if name in fit.COLLECTIONS else None) for name in sets.PEOPLE},
    "xquad-mixed": Group(("xquad-mixed",), "xquad-mixed", count=100),
    "locomo": Group(("locomo",), "locomo"),
    "folders, test": Group(sets.FOLDERS, "folders"),
    "folders, held-out": Group(sets.FOLDERS, "folders", "held-out"),
    **{name: Group((name,), name, count=120) for name in sets.WIKI},
    "timeqa": Group(("timeqa",), "timeqa", count=100),
}


class InArrivalOrder(fit.Watched):
    """Breadth first: the first hit, then its neighbours as they were found."""

    def fill(self, queue):
        super().fill(queue)
        by_id = self.candidates.by_id
        arrival = {id: place for place, id in enumerate(by_id)}
        if self.candidates.loaded:
            queue.refill(sorted(queue.ids, key=lambda id: (not by_id[id].edges, arrival[id])))
        return []


def measure(group, count, ways):
    """The recall of each question, by each way of finding. The ways share a `Corpus`, and so its look-ups."""
    found, chosen = {way: [] for way in ways}, GROUPS[group]
    for name in chosen.names:
        with sets.corpora(name) as new_corpus:
            for question in sets.sample(name, chosen.part, count or chosen.count):
                corpus = new_corpus(question)
                for way, find in ways.items():
                    found[way].append(question.recall(find(corpus, question)))
    return found


def bm25(corpus, question):
    return corpus.passages(corpus.by_keyword(corpus.search_terms(question.question)))


def vectors(corpus, question):
    return corpus.passages(corpus.by_vector(corpus.embed(question.question)))


def flat(corpus, question):
    return corpus.passages(id for id, _ in search_flat(corpus, question.question, question.top))


def walk(group=None, change=str, **options):
    """With no group, by the shipped weights."""
    collection = group and GROUPS[group].collection
    weights = Scorer.load(fit.left_out(collection)) if collection else None
    return lambda corpus, q: fit.walk(corpus, change(q.question), weights, k=q.top, **options)[0]


def with_typos(question):
    """Two of its longer words each get a letter dropped, added, changed, or swapped with the next."""
    dice = random.Random(question)
    long = [word for word in re.finditer(r"\b[A-Za-z]{5,}\b", question) if words.terms(word[0])]
    for word in sorted(dice.sample(long, min(2, len(long))), key=lambda word: -word.start()):
        at, letter = dice.randrange(word.start() + 1, word.end() - 1), dice.choice(string.ascii_lowercase)
        first, second = question[at : at + 2]
        slip = dice.choice([second, first + letter + second, letter + second, second + first])
        question = question[:at] + slip + question[at + 2 :]
    return question


def table(group, count):
    ways = {"vectors": vectors, "BM25": bm25, "flat": flat, "shipped": walk(), "walk": walk(group)}
    found = measure(group, count, ways)
    means = ", ".join(f"{way} {100 * np.mean(found[way]):.1f}" for way in ways if way != "walk")
    print(f"{group} ({len(found['walk'])}): {means}, left out {sets.percent(found['walk'])}", flush=True)


def wording(group, count):
    found = measure(group, count, {"as written": walk(group), "two typos": walk(group, with_typos)})
    print(f"{group} ({len(found['two typos'])}):", {way: sets.percent(one) for way, one in found.items()}, flush=True)


def ablate(group, count):
    def without(*ways):
        def find(corpus, question):
            with mock.patch.multiple(neighbours.Neighbours, **dict.fromkeys(ways, lambda _: iter(()))):
                return walk(group)(corpus, question)

        return find

    ways = {f"{loads + 1} steps": walk(group, loads=loads) for loads in (4, 2, 1, 0)}
    ways["queue in order of arrival"] = walk(group, kind=InArrivalOrder)
    ways["no links, mentions or names"] = without("_links", "_backlinks", "_mentions", "_mentioned_in", "_shared")
    ways["no follow-up search"] = without("_follow_up")
    found = measure(group, count, ways)
    print(f"{group}:", {way: f"{100 * np.mean(recalls):.1f}" for way, recalls in found.items()}, flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, help="questions of each set")
    parser.add_argument("--typos", action="store_const", const=wording, dest="report", help="what two typos cost")
    parser.add_argument("--ablate", action="store_const", const=ablate, dest="report", help="what each part adds")
    parser.add_argument("--sets", nargs="+", choices=GROUPS, default=list(GROUPS))
    args = parser.parse_args()
    list(sets.in_parallel(args.report or table, args.sets, itertools.repeat(args.count)))
