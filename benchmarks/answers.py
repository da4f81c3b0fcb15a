"""Answers of the local navigator.

`python benchmarks/answers.py fit` fits traversal/agent/navigators/local/confidence.json on `fit` questions;
`python benchmarks/answers.py test` reports F1 and how far each status can be trusted.
"""

import argparse
import contextlib
import pickle
from unittest import mock

import numpy as np
import sets
from learn import learn

from traversal import Budget, Memory
from traversal.agent.navigators.local import confidence
from traversal.agent.navigators.local.answering import Answering
from traversal.evaluation.report import RIGHT
from traversal.text.overlap import f1

KINDS = ("chain", "several", "verdict", "in page")
FAULTS = (
    "read silence",
    "unresolved",
    "lacks name",
    "lacks number",
    "repeats question",
    "answer length",
    "question length",
)


@contextlib.contextmanager
def without_last_support(name, questions):
    with sets.scratch(name) as folder, Memory(folder / "store") as memory:
        store = memory._services.store
        store.writer.drop_documents([id for q in questions for id, *_ in store.catalog.find(q.support[-1])])
        yield memory


def ask(memory, questions, **options):
    """Each question with its result, and what each agent's answer rested on."""
    real, findings, asked = Answering._answer, {}, []

    def noting(self, finding, probability=None):
        findings[self._agent.id] = finding.answer, finding.signals
        return real(self, finding, probability)

    with sets.remembering(), mock.patch.object(Answering, "_answer", noting):
        for question in questions:
            findings.clear()
            asked.append((question, memory.ask(question.question, learn=False, sync=False, **options), dict(findings)))
    return asked


def gather(part, count, removed, folders):
    asked = {}
    for name in sets.WIKI:
        with sets.memory(name) as memory:
            asked[name] = ask(memory, sets.questions(name, part)[:count])
        show(name, asked[name])
    for split in ["fit"] if part == "fit" else ["test", "held-out"]:
        for name in sets.FOLDERS:
            with sets.memory(name) as memory:
                asked.setdefault(f"folders, {split}", []).extend(ask(memory, sets.questions(name, split)[:folders]))
        show(f"folders, {split}", asked[f"folders, {split}"])
    for name in sets.WIKI:
        questions = sets.questions(name, part)[:removed]
        with without_last_support(name, questions) as memory:
            asked.setdefault("last support removed", []).extend(ask(memory, questions))
    show("last support removed", asked["last support removed"])
    show("wiki, pooled", [one for name in sets.WIKI for one in asked[name]])
    (sets.CACHE / f"answers-{part}.pickle").write_bytes(pickle.dumps(asked))
    return asked


def show(name, asked):
    scores = [f1(result.answer, question.answers) for question, result, _ in asked if question.answers]
    sure = [f1(r.answer, q.answers) >= RIGHT for q, r, _ in asked if r.status == "answered"]
    silent = np.mean([result.status == "not_found" for _, result, _ in asked])
    print(
        f"{name}: F1 {sets.percent(scores)} of {len(scores)}; answered "
        f"{len(sure) / len(asked):.0%}, of which right {sum(sure) / max(1, len(sure)):.0%}; not found {silent:.0%}",
        flush=True,
    )


def examples(asked):
    """The root's answer, and that of the last sub-agent where the root took it over."""
    for name, runs in asked.items():
        for question, _, findings in runs:
            for id, (answer, signals) in findings.items():
                if answer and (id == "0" or (id == "0.2" and findings["0"][1].get("chain"))):
                    yield signals, name != "last support removed" and f1(answer, question.answers) >= RIGHT


def fit(asked):
    signals, labels = zip(*examples(asked), strict=True)
    names = sorted({name for row in signals for name in row} - {"doubt", "settled"})
    rows = np.array([[row.get(name, 0) for name in names] for row in signals], float)
    # A few hundred questions are too few to trust a weight that points against common sense.
    signs = np.array([0 if name in KINDS else -1 if name in FAULTS else 1 for name in names])
    return learn(names, rows, np.array(labels, float), np.ones(len(rows)), 0, steps=2000, decay=1e-3, signs=signs)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["fit", "test"])
    parser.add_argument("--count", type=int, default=100, help="questions of each Wikipedia set")
    args = parser.parse_args()
    asked = gather(args.part, args.count, args.count // 4, args.count // 4 if args.part == "fit" else None)
    if args.part == "fit":
        fit(asked).save(confidence.WEIGHTS)
    else:
        with sets.memory("2wiki") as memory:
            alone = ask(memory, sets.questions("2wiki", "test")[: args.count], budget=Budget(depth=0))
        show("2wiki, no sub-agents", alone)
