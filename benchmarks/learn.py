"""Fits a `Scorer` to labelled rows by Newton's method. There is one best fit, so the same rows give the same one."""

import numpy as np

from traversal.retrieval.walk.features import Scorer

_LONGEST_STEP = 2


def learn(names, rows, labels, weights, fitted_on, penalty=1.0, signs=0):
    """`signs` holds the weight of each feature above (1) or below (-1) zero. `penalty` is on the squared weights."""
    table, signs = np.column_stack([rows, np.ones(len(rows))]), np.append(np.broadcast_to(signs, len(names)), 0)
    free = np.ones(len(names) + 1, bool)
    while True:
        fitted = np.zeros(len(free))
        fitted[free] = _newton(table[:, free], labels, weights, penalty)
        worst = np.argmin(fitted * signs)
        if fitted[worst] * signs[worst] >= 0:
            return Scorer(dict(zip(names, fitted.tolist(), strict=False)), float(fitted[-1]), fitted_on)
        free[worst] = False


def _newton(table, labels, weights, penalty):
    """The last column is the bias's, which has no penalty."""
    fitted, penalties = np.zeros(table.shape[1]), np.append(np.full(table.shape[1] - 1, penalty), 0)
    for _ in range(50):
        probabilities = 1 / (1 + np.exp(-(table @ fitted).clip(-30, 30)))
        slope = table.T @ (weights * (probabilities - labels)) + penalties * fitted
        curvature = (table.T * (weights * probabilities * (1 - probabilities))) @ table + np.diag(penalties)
        step = np.linalg.solve(curvature, slope)
        fitted -= step * min(1, _LONGEST_STEP / max(abs(step).max(), 1e-12))
        if abs(step).max() < 1e-5:
            break
    return fitted
