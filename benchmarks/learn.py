"""Fits a `Network` to labelled rows with Adam. Seeded, so the same rows give the same weights."""

import numpy as np

from traversal.retrieval.scorer import Network


def learn(names, signals, labels, weights, units, steps=6000, decay=1e-4, signs=0):
    """`signs` holds the direct weight of each signal above (1) or below (-1) zero."""
    random = np.random.default_rng(0)
    hidden = random.normal(0, 0.2, (len(names) + 1, units))
    output = np.concatenate([random.normal(0, 0.2, units), np.zeros(len(names) + 1)])
    moments = [[np.zeros_like(p), np.zeros_like(p)] for p in (hidden, output)]
    batches = random.choice(len(labels), (steps, 512), p=weights / weights.sum())
    for step, rows in enumerate(batches, 1):
        x = np.hstack([signals[rows], np.ones((len(rows), 1))])
        active = np.maximum(0, x @ hidden)
        both = np.hstack([active, x])
        error = (1 / (1 + np.exp(-(both @ output).clip(-30, 30))) - labels[rows]) / len(rows)
        slopes = x.T @ (np.outer(error, output[:units]) * (active > 0)), both.T @ error
        for values, slope, moment in zip((hidden, output), slopes, moments, strict=True):
            slope = slope + decay * values
            moment[0] = 0.9 * moment[0] + 0.1 * slope
            moment[1] = 0.999 * moment[1] + 0.001 * slope**2
            size = 0.02 * (1 - step / steps) * (1 - 0.999**step) ** 0.5 / (1 - 0.9**step)
            values -= size * moment[0] / (np.sqrt(moment[1]) + 1e-8)
        output[units:-1] *= output[units:-1] * signs >= 0
    return Network(list(names), hidden, output)
