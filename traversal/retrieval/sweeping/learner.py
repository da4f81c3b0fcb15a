"""Learns from what a sweep's readers accept and pass over which texts to read next, with no model call.

This is continuous active learning (Cormack and Grossman, 2014): a logistic regression on the texts' words and vectors.
"""

from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np

from traversal.models.calibration import unit
from traversal.store.indexes.vectors import Vector

_UNREAD_AS_MISSES = 100
"""Most of what is unread holds nothing, and shows what the collection at large looks like."""
_MOST_OF_A_LABEL = 600
_VECTOR_WEIGHT = 0.5
"""Against the terms, whose weights have a length of 1."""
_PENALTY, _STEPS, _STEP_SIZE, _MOMENTUM = 0.03, 15, 4, 0.8


class Learner:
    """Rates some texts for one question."""

    def __init__(self, texts: Sequence[Sequence[str]], vectors: Vector) -> None:
        """Takes the terms and the vector of each text. The last is the question, which counts as a find."""
        columns, counts, lengths = list[int](), list[int](), list[int]()
        vocabulary: dict[str, int] = {}
        for text in texts:
            terms = Counter(text or [""])
            columns += [vocabulary.setdefault(term, len(vocabulary)) for term in terms]
            counts += terms.values()
            lengths.append(len(terms))
        self._columns, self._lengths = np.array(columns, np.int32), np.array(lengths)
        self._starts = np.cumsum(self._lengths) - self._lengths
        rarity = 1 + np.log((1 + len(lengths)) / (1 + np.bincount(self._columns)))
        values = (1 + np.log(counts)) * rarity[self._columns]
        norms = np.sqrt(np.add.reduceat(values**2, self._starts))
        self._values = (values / np.repeat(norms, self._lengths)).astype(np.float32)
        self._vectors = _VECTOR_WEIGHT * unit(vectors).astype(np.float32)
        self._terms, self._dice = len(vocabulary), np.random.default_rng(0)

    def scores(self, verdicts: Mapping[int, bool]) -> Vector:
        """A score for each text, given whether each that has been read held a find. Higher is likelier."""
        count = len(self._lengths) - 1
        finds = [row for row, has_find in verdicts.items() if has_find]
        misses = [row for row, has_find in verdicts.items() if not has_find]
        others = [row for row in self._dice.permutation(count)[: 3 * _UNREAD_AS_MISSES] if row not in verdicts]
        finds, misses = [*self._sample(finds), count], [*self._sample(misses), *others[:_UNREAD_AS_MISSES]]
        of_terms, of_vector = self._fit(finds, misses)
        scores: Vector = np.add.reduceat(self._values * of_terms[self._columns], self._starts)
        return (scores + self._vectors @ of_vector)[:count]

    def _sample(self, rows: list[int]) -> list[int]:
        return rows if len(rows) <= _MOST_OF_A_LABEL else list(self._dice.choice(rows, _MOST_OF_A_LABEL, False))

    def _fit(self, finds: list[int], misses: list[int]) -> tuple[Vector, Vector]:
        """The weights of terms and of the vector's numbers, by gradient descent with momentum.

        Finds and misses count alike, however few the finds are.
        """
        rows = np.array([*finds, *misses])
        labels = np.arange(len(rows)) < len(finds)
        shares = np.where(labels, 0.5 / len(finds), 0.5 / max(1, len(misses)))
        lengths, vectors = self._lengths[rows], self._vectors[rows]
        starts = np.cumsum(lengths) - lengths
        entries = np.arange(lengths.sum()) + np.repeat(self._starts[rows] - starts, lengths)
        terms, columns = np.unique(self._columns[entries], return_inverse=True)
        values = self._values[entries]
        # The terms' weights, then the vector's, and last the bias.
        weights = np.zeros(len(terms) + vectors.shape[1] + 1, np.float32)
        momentum = np.zeros_like(weights)
        for _ in range(_STEPS):
            logits = np.add.reduceat(values * weights[columns], starts) + vectors @ weights[len(terms) : -1]
            errors = (shares * (1 / (1 + np.exp(-logits - weights[-1])) - labels)).astype(np.float32)
            by_term = np.bincount(columns, values * np.repeat(errors, lengths), len(terms))
            gradient = np.concatenate([by_term, errors @ vectors, [errors.sum()]]) + _PENALTY * weights
            momentum = (_MOMENTUM * momentum - _STEP_SIZE * gradient).astype(np.float32)
            weights += momentum
        of_terms = np.zeros(self._terms, np.float32)
        of_terms[terms] = weights[: len(terms)]
        return of_terms, weights[len(terms) : -1]
