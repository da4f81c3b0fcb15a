"""The benchmark sets, how they are split, and a cached store for each.

TRAVERSAL_DATA names the folder of public data (see docs/benchmarks.md); TRAVERSAL_BENCH is where stores
and model outputs are cached.
"""

import contextlib
import functools
import hashlib
import multiprocessing
import os
import pickle
import shutil
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from unittest import mock

import numpy as np
from filelock import FileLock

from traversal import Memory
from traversal.documents import View
from traversal.evaluation import add
from traversal.evaluation.questions import Evidence, QuestionSet
from traversal.evaluation.report import interval
from traversal.evaluation.sets import read_set
from traversal.models import local
from traversal.models.calibration import unit

HERE = Path(__file__).parent
DATA = Path(os.environ.get("TRAVERSAL_DATA", "data")).resolve()
CACHE = Path(os.environ.get("TRAVERSAL_BENCH", Path(tempfile.gettempdir()) / "traversal-bench"))
CACHE /= Path(os.environ.get("TRAVERSAL_EMBEDDER", "")).name
LOCOMO = DATA / "locomo/first-five.json"

WIKI = ("2wiki", "hotpotqa", "musique")
QA = (*WIKI, "timeqa")
FOLDERS = ("rustc-dev-guide", "obsidian-tasks", "logseq-docs", "hound", "pride")
PEOPLE = ("aws-docs", "covid-papers", "fairytales", "meetings", "xquad-mixed")
"""Folders whose questions people wrote."""
MULTILINGUAL = ("xquad-mixed",)
EVERYDAY = {"fit": ("allotments", "clinic", "ledgerly"), "test": ("handbook", "home", "minutes", "project")}


def everyday(name):
    """The folder of an everyday set, or None for any other."""
    return next((HERE / "questions/everyday" / part / name for part in EVERYDAY if name in EVERYDAY[part]), None)


def documents(name):
    if everyday(name):
        return everyday(name) / "documents"
    if name == "pride":
        return DATA / "files/gutenberg/pride-and-prejudice.txt"
    return DATA / (f"qa/{name}/corpus.jsonl" if name in QA else f"folders/{name}/documents")


def questions(name, part):
    """`fit` is all that weights and rules may be tuned on. `test` and `held-out` are only reported."""
    if name == "locomo":
        every = read_set(LOCOMO).questions
        first = [q for q in every if q.module in list(read_set(LOCOMO).conversations)[:2] and q.evidence]
        return {"fit": first[::2], "test": [q for q in every if q.evidence and q not in first], "held-out": []}[part]
    if everyday(name):
        return read_set(everyday(name)).questions if name in EVERYDAY.get(part, ()) else []
    if name in QA + PEOPLE:
        every = read_set(DATA / ("qa" if name in QA else "folders") / name).questions
        for question in every if name in PEOPLE else ():
            question.evidence = [ChosenQuote(**dict(evidence)) for evidence in question.evidence]
        return {"fit": every[::2], "test": every[1::2], "held-out": []}[part]
    if part == "test":
        return [] if name == "pride" else read_set(DATA / "folders" / name).questions
    return read_set(HERE / "questions" / part / f"{name}.jsonl", documents(name)).questions


def sample(name, part, count=None):
    """At most so many answerable questions, spread over the set, which may be in the order of its subjects."""
    answerable = [question for question in questions(name, part) if question.answers]
    if count is None or count >= len(answerable):
        return answerable
    is_in_order = name in ("locomo", "timeqa")
    return answerable[:: len(answerable) // count if is_in_order else 1][:count]


class ChosenQuote(Evidence):
    """A quote that a script chose within what people labelled. By those sets' rule, half of a long one is enough."""

    def is_in(self, hit, text):
        parts = (self.quote or "").split()
        halves = [parts[: len(parts) // 2], parts[len(parts) // 2 :]] if len(parts) >= 10 else []
        return any(Evidence(path=self.path, quote=" ".join(half)).is_in(hit, text) for half in [parts, *halves])


class Remembered:
    """A model's outputs on disk, so that a rerun pays only for inputs that it has not seen."""

    def __init__(self, name):
        self._path = CACHE / f"{name}.pickle"
        self._known = pickle.loads(self._path.read_bytes()) if self._path.exists() else {}

    def __call__(self, inputs, compute):
        keys = [hashlib.md5(repr(item).encode()).digest() for item in inputs]
        if new := {key: item for key, item in zip(keys, inputs, strict=True) if key not in self._known}:
            self._known.update(zip(new, compute(list(new.values())), strict=True))
        return [self._known[key] for key in keys]

    def save(self):
        with FileLock(f"{self._path}.lock"):
            saved = pickle.loads(self._path.read_bytes()) if self._path.exists() else {}
            if not saved.keys() >= self._known.keys():
                draft = self._path.with_suffix(f".{os.getpid()}")
                draft.write_bytes(pickle.dumps(saved | self._known))
                draft.replace(self._path)


def memory(name):
    opened = Memory(CACHE / name, multilingual=name in MULTILINGUAL)
    if not opened.status().modules:
        with remembering():
            add(opened, read_set(LOCOMO) if name == "locomo" else QuestionSet(documents(name), []))
    return opened


@functools.cache
def _remembered(kind):
    model, method = {
        "embedder": (local.LocalEmbedder, "_pooled"),
        "ranker": (local.CrossEncoder, "score"),
        "reader": (local.LocalReader, "read"),
    }[kind]
    real, caches = getattr(model, method), {}

    def answer(self, inputs):
        if self.name not in caches:
            caches[self.name] = Remembered(Path(self.name).name)
        cache = caches[self.name]
        if kind == "reader":
            return cache([inputs], lambda prompts: [real(self, *prompts)])[0]
        outputs = cache(inputs, functools.partial(real, self))
        return np.array(outputs) if kind == "embedder" else outputs

    def save():
        for cache in caches.values():
            cache.save()

    return model, method, answer, save


@contextlib.contextmanager
def remembering():
    """Local models answer from disk where they can. Never use this while timing."""
    with contextlib.ExitStack() as stack:
        for model, method, answer, save in map(_remembered, ("embedder", "ranker", "reader")):
            stack.enter_context(mock.patch.object(model, method, answer))
            stack.callback(save)
        yield


@contextlib.contextmanager
def corpora(name):
    """Yields a function that makes a fresh `Corpus` for a question of the set."""
    with memory(name) as opened, remembering():
        services = opened._services
        modules = services.store.sources.modules()

        def corpus(question):
            view = View(tuple(module for module in modules if question.module in (None, module.name)))
            return services.corpus(view)

        yield corpus


@contextlib.contextmanager
def scratch(copy_of=None):
    """A folder for a store that is thrown away."""
    with tempfile.TemporaryDirectory() as folder:
        if copy_of:
            memory(copy_of).close()
            shutil.copytree(CACHE / copy_of, Path(folder) / "store")
        yield Path(folder)


def random_vectors():
    """For benchmarks of size. Like real embeddings, they have far fewer dimensions than numbers."""
    basis = np.random.default_rng(0).normal(size=(24, 384))

    def embed(_, texts, asked=False):
        # Seeded by the texts, or every new process would deal the same vectors to other passages.
        dice = np.random.default_rng(list(hashlib.md5(repr(texts).encode()).digest()))
        return unit(dice.normal(size=(len(texts), 24)) @ basis)

    return mock.patch.object(local.LocalEmbedder, "embed", embed)


def in_parallel(work, *arguments):
    """As `map`, with a process for each core, since a walk on remembered outputs is all Python."""
    with ProcessPoolExecutor(local.cores(), multiprocessing.get_context("spawn")) as pool:
        yield from pool.map(work, *arguments)


def seconds(work, *args, **options):
    start = time.perf_counter()
    work(*args, **options)
    return time.perf_counter() - start


def percent(values):
    low, high = interval(values)
    return f"{100 * np.mean(values):.1f} ({100 * low:.0f}–{100 * high:.0f})"
