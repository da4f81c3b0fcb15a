"""Recall on the questions that nothing was fitted on: `python benchmarks/recall.py --help`."""

import argparse
from unittest import mock

import fit
import numpy as np
import sets

from traversal.retrieval import neighbours
from traversal.retrieval.flat import flat as search_flat

GROUPS = {name: [(name, "test")] for name in (*sets.QA, "locomo")}
GROUPS |= {f"folders, {part}": [(name, part) for name in sets.FOLDERS] for part in ("test", "held-out")}


class InArrivalOrder(fit.Watched):
    """Breadth first: the first hit, then its neighbours as they were found."""

    def fill(self, queue):
        super().fill(queue)
        by_id = self.candidates.by_id
        arrival = {id: place for place, id in enumerate(by_id)}
        if self.candidates.loaded:
            queue.refill(sorted(queue.ids, key=lambda id: (not by_id[id].edges, arrival[id])))
        return []


def measure(group, count, find):
    """Each question with its recall."""
    found = []
    for name, part in GROUPS[group]:
        questions = [question for question in sets.questions(name, part) if question.answers]
        with sets.corpora(name) as corpus:
            # These two are in the order of their conversations and subjects, so the sample is spread out.
            step = max(1, len(questions) // count) if name in ("locomo", "timeqa") else 1
            found += [(q, q.recall(find(corpus(q), q))) for q in questions[::step][:count]]
    return found


def flat(corpus, question):
    return corpus.passages(id for id, _ in search_flat(corpus, question.question, question.top))


def vectors(corpus, question):
    return corpus.passages(corpus.by_vector(corpus.embed(question.question), question.top))


def walk(change=str, **options):
    return lambda corpus, question: fit.walk(corpus, change(question.question), k=question.top, **options)[0]


def mean(found, type=None):
    return f"{100 * np.mean([recall for question, recall in found if type in (None, question.type)]):.1f}"


def table(count, groups):
    singles = {"flat": [], "walk": []}
    for group in groups:
        # With one piece of evidence a question, these need more questions for the same interval.
        size = 2 * count if group in ("timeqa", "locomo") else count
        found = {
            way: measure(group, size, find) for way, find in (("vectors", vectors), ("flat", flat), ("walk", walk()))
        }
        for way in singles if group.startswith("folders") else ():
            singles[way] += found[way]
        walked = sets.percent([recall for _, recall in found["walk"]])
        print(
            f"{group} ({len(found['walk'])}): vectors {mean(found['vectors'])}, flat {mean(found['flat'])}, walk "
            f"{walked}",
            flush=True,
        )
    if singles["walk"]:
        print("single-hop folder questions:", {way: mean(found, "single") for way, found in singles.items()})
    for group in (group for group in (*sets.WIKI, "folders, test") if group in groups):
        print(
            f"{group}: as written {mean(measure(group, 50, walk()))}, lower case "
            f"{mean(measure(group, 50, walk(str.lower)))}",
            flush=True,
        )


def without(*ways):
    return mock.patch.multiple(neighbours.Neighbours, **dict.fromkeys(ways, lambda _: iter(())))


def ablate(count, groups):
    def row(name, find):
        print(f"{name}:", {group: mean(measure(group, count, find)) for group in groups}, flush=True)

    for loads in (4, 2, 1, 0):
        row(f"{loads + 1} steps", walk(loads=loads))
    row("queue in order of arrival", walk(kind=InArrivalOrder))
    removed = {
        "links, mentions and shared names": ("_links", "_backlinks", "_mentions", "_mentioned_in", "_shared"),
        "follow-up search": ("_follow_up",),
        "next passage": ("_next",),
    }
    for name, ways in removed.items():
        with without(*ways):
            row(f"without {name}", walk())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=120, help="questions of each set; twice that of two")
    parser.add_argument("--ablate", action="store_true")
    parser.add_argument("--sets", nargs="+", choices=GROUPS)
    args = parser.parse_args()
    if args.ablate:
        ablate(args.count, args.sets or ("2wiki", "musique", "folders, held-out"))
    else:
        table(args.count, args.sets or GROUPS)
