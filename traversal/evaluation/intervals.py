"""The uncertainty of a mean of scores."""

from collections.abc import Sequence

import numpy as np

_RESAMPLINGS = 2000


def interval(values: Sequence[float]) -> tuple[float, float]:
    """Return the low and high ends of the 95% bootstrap confidence interval for the mean of the values."""
    # The seed is fixed so that the same scores always give the same report.
    generator = np.random.default_rng(0)
    scores = np.array(values)
    means = [generator.choice(scores, len(scores)).mean() for _ in range(_RESAMPLINGS)]
    low, high = np.percentile(means, [2.5, 97.5])
    return float(low), float(high)
