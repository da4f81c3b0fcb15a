"""A small fitted network from named features to a probability. `benchmarks/fit.py` writes its weights."""

import functools
import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]


@dataclass(frozen=True)
class Network:
    """One hidden layer of rectified units, beside a linear path from the features. With no units it is logistic."""

    names: list[str]
    hidden: Array
    """A column for each unit; the last row is its bias."""
    output: Array
    """The weights of the units, then of the features themselves, then the bias."""

    def logits(self, table: Array) -> Array:
        """The log-odds for each row of a table whose columns are in the order of `names`."""
        units = np.maximum(0, table @ self.hidden[:-1] + self.hidden[-1])
        return np.asarray(np.hstack([units, table]) @ self.output[:-1] + self.output[-1])

    def probabilities(self, features: Mapping[str, Array]) -> Array:
        """The probability for each row of these columns. A feature that is not given is 0."""
        zeros = np.zeros(max(map(len, features.values()), default=1))
        table = np.column_stack([features.get(name, zeros) for name in self.names])
        return np.asarray(1 / (1 + np.exp(-self.logits(table).clip(-30, 30))))

    def save(self, path: Path) -> None:
        """Writes it as JSON, with a line for each feature."""
        hidden = dict(zip([*self.names, "bias"], self.hidden.round(3).tolist(), strict=True))
        rows = ",\n".join(f"{json.dumps(name)}: {json.dumps(row)}" for name, row in hidden.items())
        path.write_text(f'{{"output": {self.output.round(3).tolist()},\n"hidden": {{\n{rows}\n}}}}\n')


@functools.cache
def load(path: Path) -> Network:
    """The network that `save` wrote."""
    saved = json.loads(path.read_text(encoding="utf-8"))
    *names, _bias = saved["hidden"]
    return Network(names, np.array(list(saved["hidden"].values())), np.array(saved["output"]))
