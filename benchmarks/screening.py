"""How well a sweep orders its reading, and when it stops, on the papers that three systematic reviews screened.

The reader knows the reviews' labels, so this measures the order and not a model.
"""

import json
import random
import statistics
from unittest import mock

import sets

from traversal import Budget, Memory, actions
from traversal.retrieval.sweeping import stopping
from traversal.retrieval.sweeping.learner import Learner

BUDGET = Budget(steps=1000, seconds=3600)


class Oracle:
    """Reads slices by the labels, and errs on so many of the papers."""

    def __init__(self, included, error_rate):
        self.included, self.error_rate, self.order = included, error_rate, {}

    def decide(self, state):
        lines = []
        for passage in state.workspace:
            paper = passage.document.rpartition("#")[2]
            errs = random.Random(paper).random() < self.error_rate
            if paper not in self.order and (paper in self.included) != errs:
                lines.append(f"Included [p{passage.id}]")
            self.order[paper] = None
        return [actions.Answer(answer="\n".join(lines))]


def sweep(memory, asked, error_rate=0, **options):
    reader = Oracle(set(asked["support"]), error_rate)
    result = memory.sweep(asked["question"], navigator=reader, budget=BUDGET, sync=False, **options)
    return [paper in reader.included for paper in reader.order], result


def first_third(memory, asked, error_rate=0):
    finds, _ = sweep(memory, asked, error_rate)
    return 100 * sum(finds[: len(finds) // 3]) / sum(finds)


def by_vector_alone(learner, verdicts):
    return learner._vectors[:-1] @ learner._vectors[-1]


thirds = []
for folder in sorted((sets.DATA / "reviews").iterdir()):
    asked = json.loads((folder / "questions.jsonl").read_text())
    with Memory(sets.CACHE / folder.name) as memory:
        memory.add(folder / "corpus.jsonl")
        with mock.patch.object(Learner, "scores", by_vector_alone):
            fixed = first_third(memory, asked)
        thirds.append([fixed, first_third(memory, asked), first_third(memory, asked, 0.1)])
        print(folder.name, "first third: fixed {:.1f}, learning {:.1f}, with errors {:.1f}".format(*thirds[-1]))
        papers, included = len(memory.documents()), len(asked["support"])
        finds, result = sweep(memory, asked, stop_early=True)
        print(
            f"  stopping early: read {len(finds) / papers:.0%}, recall {sum(finds) / included:.1%}, "
            f"{included - sum(finds)} left, estimated {result.coverage.items_left}"
        )
        for share in 0.1, 0.25:
            read = int(share * papers)
            estimate = stopping.finds_left(finds[:read], papers - read)
            print(f"  after {share:.0%}: {included - sum(finds[:read])} left, estimated {estimate:.0f}")
print(
    "mean: fixed {:.1f}, learning {:.1f}, with errors {:.1f}".format(*map(statistics.mean, zip(*thirds, strict=True)))
)
