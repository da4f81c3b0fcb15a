"""Answers with no key.

`python benchmarks/answers.py test` reports F1, how often the answer holds the truth, and how far `answered` can be
trusted. `--model builtin --sets everyday --count 10` does so for a guided model. `python benchmarks/answers.py fit`
fits `confidence.json` on the `fit` questions.
"""

import argparse
import contextlib
import random
import resource
import statistics
from typing import NamedTuple
from unittest import mock

import numpy as np
import sets
from learn import learn

from traversal import Memory
from traversal.answers.quotes import f1
from traversal.evaluation.report import RIGHT
from traversal.navigators.guided import local_reader
from traversal.navigators.guided.local_reader import SpanReader

COUNTS = {"covid-papers": 80, "fairytales": 80, "xquad-mixed": 20, "meetings": 10} | dict.fromkeys(sets.WIKI, 60)
FIT_COUNTS = COUNTS | dict.fromkeys(sets.WIKI, 50) | dict.fromkeys(("covid-papers", "fairytales"), 110)
FACTUAL = ("fact", "table")
KINDS = ("chain", "several", "child", "in list")
FAULTS = ("read silence", "unresolved", "repeats question", "question length", "open question", "narrowed")


class Asked(NamedTuple):
    question: object
    result: object
    findings: dict
    """The answer and the signals of each agent, by its id."""

    @property
    def span(self):
        return self.result.guess if self.result.is_excerpt else self.result.answer

    @property
    def holds(self):
        """An unanswerable question must be `not_found`, and a yes or no must have its deciding words."""
        if not self.question.answers:
            return self.result.status == "not_found"
        return self.question.is_held_by(self.result.answer)


def is_right(question, answer):
    """Of a short answer: an F1 of 0.5, or all of the truth within it. A list must be whole."""
    is_close = question.type != "list" and f1(answer, question.answers) >= RIGHT
    return bool(question.answers) and (is_close or question.is_held_by(answer))


def groups(part):
    everyday = {"everyday": sets.EVERYDAY[part], "people": sets.PEOPLE}
    return everyday | {name: (name,) for name in sets.WIKI}


def ask(memory, questions, **options):
    real, findings, asked = SpanReader._finish, {}, []

    def noting(self, draft, basis):
        findings[self._agent.id] = draft.answer, draft.signals
        return real(self, draft, basis)

    # Answers from disk would spoil the timing of a chat model.
    with contextlib.nullcontext() if options else sets.remembering(), mock.patch.object(SpanReader, "_finish", noting):
        for question in questions:
            findings.clear()
            result = memory.ask(question.question, learn=False, sync=False, **options)
            asked.append(Asked(question, result, dict(findings)))
    return asked


def gather(part, chosen, count=None, **options):
    asked = {}
    for group in chosen:
        asked[group] = []
        for name in groups(part)[group]:
            questions = sets.questions(name, part)[: (FIT_COUNTS if part == "fit" else COUNTS).get(name)]
            questions = random.Random(name).sample(questions, min(count, len(questions))) if count else questions
            with sets.memory(name) as memory:
                asked[group] += ask(memory, questions, **options)
        show(group, asked[group], timed=bool(options))
    return asked


def without_last_support(name, count):
    """Questions that have become unanswerable."""
    questions = sets.questions(name, "fit")[:count]
    with sets.scratch(name) as folder, Memory(folder / "store") as memory:
        store = memory._services.store
        store.writer.drop_documents([id for q in questions for id, *_ in store.catalog.find(q.support[-1])])
        return ask(memory, [question.model_copy(update={"answers": []}) for question in questions])


def show(name, asked, timed):
    scores = [f1(one.span, one.question.answers) for one in asked if one.question.answers]
    sure = [one for one in asked if one.result.status == "answered"]
    right = sum(is_right(one.question, one.result.answer) for one in sure)
    factual = [one for one in asked if name != "everyday" or one.question.type in FACTUAL]
    verdicts = [one for one in sure if one.question.answers[:1] in (["yes"], ["no"], ["Yes"], ["No"])]
    print(
        f"{name}, {len(asked)} questions: F1 {sets.percent(scores)}; "
        f"holds the truth {sets.percent([one.holds for one in asked])}; "
        f"answered {len(sure)}, of which right {right}; "
        f"answered {np.mean([one.result.status == 'answered' for one in factual]):.0%} of the factual ones, "
        f"and {len(verdicts)} yes/no ones; not found {sum(one.result.status == 'not_found' for one in asked)}",
        flush=True,
    )
    if timed:
        seconds = statistics.median(one.result.usage.seconds for one in asked if len(one.result.agents) == 1)
        tokens = statistics.median(one.result.usage.tokens for one in asked)
        gigabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
        print(f"  medians: {seconds:.1f} s without sub-agents, {tokens:.0f} tokens; at most {gigabytes:.1f} GB")


def fitted(examples, asked, signs):
    """A few hundred questions are too few to trust a weight that points against common sense."""
    features, labels, weights = zip(*examples, strict=True)
    names = sorted({name for row in features for name in row} - {"doubt", "differ"})
    rows = np.array([[row.get(name, 0) for name in names] for row in features], float)
    counts = {group: len(runs) for group, runs in asked.items()}
    return learn(
        names,
        rows,
        np.array(labels, float),
        np.array(weights, float),
        counts,
        3e-4 * sum(weights),
        [*map(signs, names)],
    )


def fit_confidence(asked):
    """On the root's answer, and on that of the last sub-agent where the root took it over."""
    examples = []
    for group, one in ((group, one) for group, runs in asked.items() for one in runs):
        for id, (answer, signals) in one.findings.items():
            is_root_answer = id == "0" or (id == "0.2" and one.findings["0"][1].get("chain"))
            if answer and is_root_answer and not signals.get("doubt"):
                examples.append((signals, is_right(one.question, answer), 2 if group == "people" else 1))
    fitted(examples, asked, lambda name: 0 if name in KINDS else -1 if name in FAULTS else 1).save(local_reader.WEIGHTS)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["fit", "test"])
    parser.add_argument("--sets", nargs="+", choices=groups("test"), default=list(groups("test")))
    parser.add_argument("--count", type=int, help="questions of each folder or corpus")
    parser.add_argument("--model")
    parser.add_argument("--api-base")
    args = parser.parse_args()
    if args.part == "test":
        guided = {"model": args.model, "api_base": args.api_base, "navigator": "guided"} if args.model else {}
        gather("test", args.sets, args.count, **guided)
    else:
        asked = gather("fit", args.sets)
        fit_confidence(asked | {f"{name}, cut": without_last_support(name, 15) for name in sets.WIKI})
