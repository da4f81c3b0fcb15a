"""The embedder, ranker and reader that run on the CPU through CTranslate2."""

import functools
import math
import os
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from traversal.errors import TraversalError, brief
from traversal.models import e5
from traversal.models.cache import ModelCache

EMBEDDER = "sentence-transformers/all-MiniLM-L6-v2"
RANKER = "cross-encoder/ms-marco-MiniLM-L6-v2"
READER = "google/flan-t5-base"

Vectors = NDArray[np.float32]

# An application may open a Memory for each of its users, and they all share one copy of each model.
_loaded: dict[object, tuple[Any, Any]] = {}
_loading = threading.Lock()


@functools.cache
def _pool(_process: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(_cores())


def _cores() -> int:
    return min(8, len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1)


class _Model:
    """Loads on first use, so that a command pays only for the models it needs."""

    max_tokens: int

    def __init__(self, name: str, model_cache: ModelCache) -> None:
        self.name, self._cache = name, model_cache
        self._engine: Any = None
        self._tokenizer: Any = None

    def prepare(self) -> None:
        """Download now if need be, before any clock starts."""
        self._cache.get(self.name)

    def _load(self) -> None:
        if self._engine is not None:
            return
        from tokenizers import Tokenizer

        self._folder = self._cache.get(self.name)
        with _loading:
            if (key := (os.getpid(), type(self), self._folder)) not in _loaded:
                try:
                    tokenizer = Tokenizer.from_file(str(self._folder / "tokenizer.json"))
                    tokenizer.no_padding()
                    tokenizer.enable_truncation(self.max_tokens)
                    _loaded[key] = tokenizer, self._start()
                except Exception as error:
                    raise TraversalError(
                        f"The model in {self._folder} is damaged ({brief(error)}); delete that folder and retry."
                    ) from error
            self._tokenizer, self._engine = _loaded[key]

    def _start(self) -> Any:
        raise NotImplementedError


class _Encoder(_Model):
    max_tokens = 256

    def _start(self) -> Any:
        import ctranslate2

        # Models this small gain more from one input on each core than from all cores on one input.
        return ctranslate2.Encoder(str(self._folder), inter_threads=_cores(), intra_threads=1)

    def _encode(self, inputs: Sequence[str | tuple[str, str]]) -> Iterator[Any]:
        """One input a batch: there is no padding to pay for, and no result depends on its company."""
        self._load()

        def run(item: str | tuple[str, str]) -> Any:
            tokens = self._tokenizer.encode(*([item] if isinstance(item, str) else item))
            return self._engine.forward_batch([tokens.ids], token_type_ids=[tokens.type_ids])

        # The longest first, so that no core is left with a long one at the end.
        order = sorted(
            range(len(inputs)), key=lambda at: -len(inputs[at] if isinstance(inputs[at], str) else inputs[at][1])
        )
        jobs = {at: _pool(os.getpid()).submit(run, inputs[at]) for at in order}
        return (jobs[at].result() for at in range(len(inputs)))


class LocalEmbedder(_Encoder):
    hosted = False

    def embed(self, texts: Sequence[str], asked: bool = False) -> Vectors:
        if not e5.is_one(self.name):
            return self._pooled(texts)
        return unit(self._pooled([e5.marked(text, asked) for text in texts]) - self._centre)

    def _pooled(self, texts: Sequence[str]) -> Vectors:
        return unit(np.stack([np.array(out.last_hidden_state)[0].mean(0) for out in self._encode(texts)]))

    @functools.cached_property
    def _centre(self) -> Vectors:
        return e5.centre(self._cache.get(self.name), self._pooled)


class Ranker(_Encoder):
    @functools.cached_property
    def _head(self) -> tuple[Vectors, float]:
        with np.load(self._cache.get(self.name) / "head.npz") as head:
            return head["weight"][0], float(head["bias"][0])

    def score(self, pairs: Sequence[tuple[str, str]]) -> list[float]:
        """How well each text answers its question, from about -11 to 11."""
        weight, bias = self._head
        return [float(np.array(o.pooler_output)[0] @ weight) + bias for o in self._encode(pairs)]


@dataclass(frozen=True)
class Reading:
    text: str
    chance: float
    """The reader's own probability for this text."""


class Reader(_Model):
    max_tokens = 640

    def _start(self) -> Any:
        import ctranslate2

        return ctranslate2.Translator(str(self._folder), intra_threads=_cores())

    def read(self, prompt: str) -> list[Reading]:
        """Its best few replies, each with another first word, likeliest first."""
        self._load()
        [result] = self._engine.translate_batch(
            [self._tokenizer.encode(prompt).tokens],
            beam_size=1,
            num_hypotheses=3,
            return_alternatives=True,
            min_alternative_expansion_prob=0.02,
            max_decoding_length=24,
            return_scores=True,
            length_penalty=0,
        )
        return [
            Reading(
                self._tokenizer.decode([self._tokenizer.token_to_id(t) or 0 for t in tokens]).strip(), math.exp(score)
            )
            for tokens, score in zip(result.hypotheses, result.scores, strict=True)
        ] or [Reading("", 0)]


def unit(vectors: NDArray[Any]) -> Vectors:
    lengths = np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-9)
    return np.asarray(vectors / lengths, dtype=np.float32)
