"""Measures how far apart two rankings are."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

TEMPERATURE = 0.1
"""Scores are probabilities, so a passage 0.1 behind another gets 1/e of its weight."""

_Distribution = NDArray[np.float64]


def divergence(before: Mapping[int, float], after: Mapping[int, float]) -> float:
    """Computes the Jensen–Shannon divergence, in bits, between two sets of softmaxed passage scores.

    It is 0 if they are equal, and 1 if they have no passage in common.
    """
    if not before and not after:
        return 0.0
    if not before or not after:
        return 1.0
    ids = sorted({*before, *after})
    p = _softmax(before, ids)
    q = _softmax(after, ids)
    mixture = (p + q) / 2
    return (_kl_divergence(p, mixture) + _kl_divergence(q, mixture)) / 2


def _softmax(scores: Mapping[int, float], ids: list[int]) -> _Distribution:
    """A passage with no score gets no weight."""
    weights: _Distribution = np.exp([scores.get(id, -np.inf) / TEMPERATURE for id in ids])
    return weights / float(weights.sum())


def _kl_divergence(p: _Distribution, q: _Distribution) -> float:
    support = p > 0
    return float((p[support] * np.log2(p[support] / q[support])).sum())
