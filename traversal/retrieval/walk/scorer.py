"""A fitted logistic model, from named features to a probability. The scripts in `benchmarks/` write its weights."""

import functools
import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]


@dataclass(frozen=True)
class Scorer:
    """The log-odds are the bias, and the sum of each feature times its weight."""

    weights: Mapping[str, float]
    bias: float
    fitted_on: Mapping[str, int] = field(default_factory=dict)
    """How many questions of each set."""

    def probabilities(self, features: Mapping[str, Array]) -> Array:
        """The probability for each row of these columns. A feature that is not given is 0."""
        logits = np.full(max(map(len, features.values()), default=1), self.bias, float)
        for name, weight in self.weights.items():
            if name in features:
                logits += weight * features[name]
        return np.asarray(1 / (1 + np.exp(-logits.clip(-30, 30))))

    def save(self, path: Path) -> None:
        """Writes it as JSON."""
        weights = {name: round(weight, 3) for name, weight in self.weights.items()}
        saved = {"fitted_on": self.fitted_on, "bias": round(self.bias, 3), "weights": weights}
        path.write_text(json.dumps(saved, indent=1) + "\n", encoding="utf-8")


@functools.cache
def load(path: Path) -> Scorer:
    """The scorer that `save` wrote."""
    return Scorer(**json.loads(path.read_text(encoding="utf-8")))
