"""Turns the results of a set's questions into figures."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import fmean

from pydantic import BaseModel

from traversal.evaluation.intervals import interval
from traversal.evaluation.sets import Question
from traversal.results import Answer, Retrieval
from traversal.text import overlap

RIGHT = 0.5
"""An answer with this F1 counts as right."""


@dataclass(frozen=True)
class Trial:
    question: Question
    vectors: Retrieval
    flat: Retrieval
    walk: Retrieval
    answer: Answer | None

    @property
    def recall(self) -> float | None:
        return self.question.recall(self.walk.hits)

    def score(self, measure: Callable[[str | None, Sequence[str]], float]) -> float | None:
        return measure(self.answer.answer, self.question.answers) if self.answer and self.question.answers else None

    def has(self, status: str) -> bool | None:
        return self.answer.status == status if self.answer else None

    @property
    def is_right(self) -> bool:
        return (self.score(overlap.f1) or 0) >= RIGHT if self.question.answers else bool(self.has("not_found"))

    @property
    def cost(self) -> Retrieval:
        return self.answer or self.walk


_MEASURES: dict[str, Callable[[Trial], float | None]] = {
    "recall": lambda t: t.recall,
    "recall_flat": lambda t: t.question.recall(t.flat.hits),
    "recall_vectors": lambda t: t.question.recall(t.vectors.hits),
    "all_evidence": lambda t: None if t.recall is None else t.recall == 1,
    "em": lambda t: t.score(overlap.exact_match),
    "f1": lambda t: t.score(overlap.f1),
    "answered": lambda t: t.has("answered"),
    "answered_right": lambda t: t.is_right if t.has("answered") else None,
    "abstained_rightly": lambda t: None if t.question.answers else t.has("not_found"),
    "abstained_wrongly": lambda t: t.has("not_found") if t.question.answers else None,
    "steps": lambda t: t.cost.usage.steps,
    "tokens": lambda t: t.cost.usage.tokens,
    "usd": lambda t: t.cost.usage.usd,
    "seconds": lambda t: t.cost.usage.seconds,
}
COSTS = ("steps", "tokens", "usd", "seconds")


class Figure(BaseModel):
    """A mean over `count` questions, with its 95% interval. Shares run from 0 to 1."""

    mean: float
    low: float
    high: float
    count: int


class Failure(BaseModel):
    id: str
    question: str
    expected: list[str]
    answer: str | None
    recall: float | None
    run: str


class Evaluation(BaseModel):
    questions: int
    navigator: str
    store: str
    """Where its runs are, for `trace`."""
    overall: dict[str, Figure]
    """A measure that applies to none of the questions is left out."""
    types: dict[str, dict[str, Figure]]
    failures: list[Failure]
    warnings: list[str]


def _figures(trials: Sequence[Trial]) -> dict[str, Figure]:
    figures = {}
    for name, measure in _MEASURES.items():
        if values := [float(value) for trial in trials if (value := measure(trial)) is not None]:
            low, high = interval(values)
            figures[name] = Figure(mean=fmean(values), low=low, high=high, count=len(values))
    return figures


def report(trials: Sequence[Trial], navigator: str, store: str, warnings: list[str]) -> Evaluation:
    types = sorted({trial.question.type for trial in trials})
    return Evaluation(
        questions=len(trials),
        navigator=navigator,
        store=store,
        overall=_figures(trials),
        types={name: _figures([trial for trial in trials if trial.question.type == name]) for name in types},
        failures=[
            Failure(
                id=trial.question.id,
                question=trial.question.question,
                expected=trial.question.answers,
                answer=trial.answer.answer if trial.answer else None,
                recall=trial.recall,
                run=trial.cost.run,
            )
            for trial in trials
            if trial.recall not in (None, 1) or (trial.answer and not trial.is_right)
        ],
        warnings=warnings,
    )
