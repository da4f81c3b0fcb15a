"""A small fitted network from named signals to a probability. `benchmarks/fit.py` writes its weights."""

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
    names: list[str]
    hidden: Array
    """A column for each unit; the last row is its bias."""
    output: Array
    """The weights of the units, then of the signals themselves, then the bias."""

    def logits(self, signals: Array) -> Array:
        units = np.maximum(0, signals @ self.hidden[:-1] + self.hidden[-1])
        return np.asarray(np.hstack([units, signals]) @ self.output[:-1] + self.output[-1])

    def chances(self, signals: Mapping[str, Array]) -> Array:
        table = np.column_stack([signals[name] for name in self.names])
        return np.asarray(1 / (1 + np.exp(-self.logits(table).clip(-30, 30))))

    def save(self, path: Path) -> None:
        hidden = dict(zip([*self.names, "bias"], self.hidden.round(3).tolist(), strict=True))
        rows = ",\n".join(f"{json.dumps(name)}: {json.dumps(row)}" for name, row in hidden.items())
        path.write_text(f'{{"output": {self.output.round(3).tolist()},\n"hidden": {{\n{rows}\n}}}}\n')


@functools.cache
def load(path: Path) -> Network:
    saved = json.loads(path.read_text(encoding="utf-8"))
    return Network(list(saved["hidden"])[:-1], np.array(list(saved["hidden"].values())), np.array(saved["output"]))
