"""How far apart two rankings are."""

from collections.abc import Mapping

import numpy as np

TEMPERATURE = 0.1
"""Scores are chances from 0 to 1, so a passage 0.1 behind another gets 1/e of its weight."""


def divergence(before: Mapping[int, float], after: Mapping[int, float]) -> float:
    """Jensen–Shannon, in bits, between the softmaxed scores: 0 if equal, 1 with no passage in common."""
    if not before or not after:
        return float(bool(before or after))
    ids = sorted({*before, *after})
    p, q = (np.exp([scores.get(id, -np.inf) / TEMPERATURE for id in ids]) for scores in (before, after))
    p, q = p / p.sum(), q / q.sum()
    return float(sum((x[x > 0] * np.log2(2 * x[x > 0] / (p + q)[x > 0])).sum() for x in (p, q)) / 2)
