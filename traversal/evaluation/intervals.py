"""The uncertainty of a mean of scores."""

from collections.abc import Sequence

import numpy as np

_RESAMPLINGS = 2000


def interval(values: Sequence[float]) -> tuple[float, float]:
    """The bootstrap interval that holds 95% of the resampled means."""
    draws, scores = np.random.default_rng(0), np.array(values)
    means = [draws.choice(scores, len(scores)).mean() for _ in range(_RESAMPLINGS)]
    low, high = np.percentile(means, [2.5, 97.5])
    return float(low), float(high)
