"""Turns the results of a set's questions into figures."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import fmean

import numpy as np
from pydantic import BaseModel

from traversal.answers import quotes
from traversal.evaluation.questions import Question
from traversal.results import Answer, Retrieval

_RESAMPLINGS = 2000

RIGHT = 0.5
"""An answer with at least this F1 counts as right."""

COSTS = ("steps", "tokens", "usd", "seconds")
"""The metrics that are amounts spent. All the others are shares."""


def interval(values: Sequence[float]) -> tuple[float, float]:
    """Return the low and high ends of the 95% bootstrap confidence interval for the mean of the values."""
    # The seed is fixed so that the same scores always give the same report.
    generator = np.random.default_rng(0)
    scores = np.array(values)
    means = [generator.choice(scores, len(scores)).mean() for _ in range(_RESAMPLINGS)]
    low, high = np.percentile(means, [2.5, 97.5])
    return float(low), float(high)


@dataclass(frozen=True)
class Trial:
    """One question with the results of every method that was tried on it."""

    question: Question
    vectors: Retrieval
    """The baseline of the embedder alone."""
    flat: Retrieval
    """The baseline of vector and keyword hits, reranked, with no walk."""
    walk: Retrieval
    answer: Answer | None
    """None if only recall is measured."""

    @property
    def recall(self) -> float | None:
        """The share of the evidence that the walk found, or None if the question names no evidence."""
        return self.question.recall(self.walk.hits)

    def score(self, metric: Callable[[str | None, Sequence[str]], float]) -> float | None:
        """Score the answer, or an excerpt's guess. None if no answer was asked for, or none is accepted."""
        if self.answer is None or not self.question.answers:
            return None
        return metric(self.answer.guess if self.answer.is_excerpt else self.answer.answer, self.question.answers)

    @property
    def holds_truth(self) -> bool | None:
        """Whether the answer as it is shown, a span or an excerpt, holds the truth."""
        return self.question.is_held_by(self.answer.answer) if self.answer and self.question.answers else None

    def has_status(self, status: str) -> bool | None:
        """Say whether the answer has this status. None if no answer was asked for."""
        return self.answer.status == status if self.answer else None

    @property
    def is_right(self) -> bool:
        """Whether the answer is close to an accepted one, or holds it. If there is none, "not found" is right."""
        if not self.question.answers:
            return bool(self.has_status("not_found"))
        f1 = self.score(quotes.f1)
        return (f1 is not None and f1 >= RIGHT) or bool(self.holds_truth)

    @property
    def is_failure(self) -> bool:
        """Whether the walk missed some evidence, or the answer is wrong."""
        missed_evidence = self.recall is not None and self.recall < 1
        answered_wrongly = self.answer is not None and not self.is_right
        return missed_evidence or answered_wrongly

    @property
    def main_run(self) -> Retrieval:
        """The run whose cost and id are reported: the one that answered, or else the walk."""
        return self.answer or self.walk


# A metric gives None for a trial that it does not apply to, and that trial is left out of its mean.
_METRICS: dict[str, Callable[[Trial], float | None]] = {
    "recall": lambda trial: trial.recall,
    "recall_flat": lambda trial: trial.question.recall(trial.flat.hits),
    "recall_vectors": lambda trial: trial.question.recall(trial.vectors.hits),
    "all_evidence": lambda trial: None if trial.recall is None else trial.recall == 1,
    "em": lambda trial: trial.score(quotes.exact_match),
    "f1": lambda trial: trial.score(quotes.f1),
    "holds_truth": lambda trial: trial.holds_truth,
    "answered": lambda trial: trial.has_status("answered"),
    "answered_right": lambda trial: trial.is_right if trial.has_status("answered") else None,
    "abstained_rightly": lambda trial: None if trial.question.answers else trial.has_status("not_found"),
    "abstained_wrongly": lambda trial: trial.has_status("not_found") if trial.question.answers else None,
    "steps": lambda trial: trial.main_run.usage.steps,
    "tokens": lambda trial: trial.main_run.usage.tokens,
    "usd": lambda trial: trial.main_run.usage.usd,
    "seconds": lambda trial: trial.main_run.usage.seconds,
}


class Figure(BaseModel):
    """A mean over `count` questions, with its 95% interval. Shares run from 0 to 1."""

    mean: float
    low: float
    high: float
    count: int


class Failure(BaseModel):
    """A question whose evidence was missed or whose answer was wrong, with the run that shows why."""

    id: str
    question: str
    expected: list[str]
    answer: str | None
    recall: float | None
    run: str


class Evaluation(BaseModel):
    """The outcome of `traversal eval`: figures for all questions and for each type, and the failures."""

    questions: int
    navigator: str
    """The chat model that steered the walks, or `local`."""
    store: str
    """The store that holds the runs, for `trace`."""
    overall: dict[str, Figure]
    """The figures by metric. A metric that applies to none of the questions is left out."""
    types: dict[str, dict[str, Figure]]
    """The same figures for each type of question."""
    failures: list[Failure]
    warnings: list[str]


def report(trials: Sequence[Trial], navigator: str, store: str, warnings: list[str]) -> Evaluation:
    """Summarise the trials of a question set as an `Evaluation`."""
    figures_by_type = {}
    for question_type in sorted({trial.question.type for trial in trials}):
        trials_of_type = [trial for trial in trials if trial.question.type == question_type]
        figures_by_type[question_type] = _figures(trials_of_type)
    return Evaluation(
        questions=len(trials),
        navigator=navigator,
        store=store,
        overall=_figures(trials),
        types=figures_by_type,
        failures=[_failure(trial) for trial in trials if trial.is_failure],
        warnings=warnings,
    )


def _figures(trials: Sequence[Trial]) -> dict[str, Figure]:
    """Average each metric over the trials that it applies to."""
    figures = {}
    for name, metric in _METRICS.items():
        scores = [metric(trial) for trial in trials]
        values = [float(score) for score in scores if score is not None]
        if values:
            low, high = interval(values)
            figures[name] = Figure(mean=fmean(values), low=low, high=high, count=len(values))
    return figures


def _failure(trial: Trial) -> Failure:
    return Failure(
        id=trial.question.id,
        question=trial.question.question,
        expected=trial.question.answers,
        answer=trial.answer.answer if trial.answer else None,
        recall=trial.recall,
        run=trial.main_run.run,
    )
