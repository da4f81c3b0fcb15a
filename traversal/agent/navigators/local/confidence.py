"""How likely a local answer is to be right. `benchmarks/answers.py` fits the weights."""

from collections.abc import Iterable, Mapping
from pathlib import Path

import numpy as np

from traversal.retrieval import scorer

WEIGHTS = Path(__file__).with_name("confidence.json")
SURE = 0.8
_HOPELESS = 0.07
_SILENT = 0.85
_UNRELATED, _UNRELATED_IF_SILENT = 0.05, 0.15
_HIGHER_IS_BETTER = ("read", "lead", "fit", "quote fit", "quote covers", "named")


def probability(signals: Mapping[str, float]) -> float:
    """That an answer with these signals is right. A signal that is not given is 0."""
    columns = {name: np.array([value]) for name, value in signals.items()}
    return float(scorer.load(WEIGHTS).probabilities(columns)[0])


def weakest(parts: Iterable[Mapping[str, float]]) -> dict[str, float]:
    """The signals of an answer from several parts, which is as good as the worst of them."""
    parts = list(parts)
    worst = {name: min(part.get(name, 0) for part in parts) for name in _HIGHER_IS_BETTER}
    faults = ("read silence", "verdict", "unresolved")
    return worst | {name: max(part.get(name, 0) for part in parts) for name in faults}


def is_silence(signals: Mapping[str, float], probability: float) -> bool:
    """Whether a span is not even worth passing to a parent."""
    return probability < _HOPELESS or (signals.get("read silence", 0) > _SILENT and probability < SURE)


def nothing_fits(best_segment: float, signals: Mapping[str, float], probability: float) -> bool:
    """Whether "not found" is a better reply than an excerpt whose likeliest segment has this probability."""
    bar = _UNRELATED_IF_SILENT if signals.get("read silence", 0) > _SILENT else _UNRELATED
    return best_segment < bar and probability < SURE
