"""The benchmark sets, how they are split, and a cached store for each.

TRAVERSAL_DATA names the folder of public data (see docs/benchmarks.md); TRAVERSAL_BENCH is where stores
and model outputs are cached.
"""

import hashlib
import os
import pickle
import tempfile
from pathlib import Path

from traversal.evaluation.sets import read_set

HERE = Path(__file__).parent
DATA = Path(os.environ.get("TRAVERSAL_DATA", "data")).resolve()
CACHE = Path(os.environ.get("TRAVERSAL_BENCH", Path(tempfile.gettempdir()) / "traversal-bench"))

WIKI = ("2wiki", "hotpotqa", "musique")
FOLDERS = ("rustc-dev-guide", "obsidian-tasks", "logseq-docs", "hound", "pride")


def documents(name):
    if name == "pride":
        return DATA / "files/gutenberg/pride-and-prejudice.txt"
    return DATA / (f"qa/{name}/corpus.jsonl" if name in WIKI else f"folders/{name}/documents")


def questions(name, part):
    """`fit` is all that weights and rules may be tuned on. `test` and `held-out` are only reported."""
    if name in WIKI:
        every = read_set(DATA / "qa" / name).questions
        return {"fit": every[::2], "test": every[1::2], "held-out": []}[part]
    if part == "test":
        return [] if name == "pride" else read_set(DATA / "folders" / name).questions
    return read_set(HERE / "questions" / part / f"{name}.jsonl", documents(name)).questions


class Remembered:
    """A model's outputs on disk, so that a rerun pays only for inputs that it has not seen."""

    def __init__(self, name, compute):
        self._path, self._compute = CACHE / f"{name}.pickle", compute
        self._known = pickle.loads(self._path.read_bytes()) if self._path.exists() else {}

    def __call__(self, inputs):
        keys = [hashlib.md5(repr(item).encode()).digest() for item in inputs]
        if new := {key: item for key, item in zip(keys, inputs, strict=True) if key not in self._known}:
            self._known.update(zip(new, self._compute(list(new.values())), strict=True))
        return [self._known[key] for key in keys]

    def save(self):
        saved = pickle.loads(self._path.read_bytes()) if self._path.exists() else {}
        draft = self._path.with_suffix(f".{os.getpid()}")
        draft.write_bytes(pickle.dumps(saved | self._known))
        draft.replace(self._path)
