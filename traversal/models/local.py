"""The embedder, ranker and reader that run on the CPU through CTranslate2."""

import functools
import math
import os
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from traversal.background import process_lock
from traversal.errors import TraversalError, UsageError, brief
from traversal.models import Reading, Vectors, calibration
from traversal.models.cache import ModelCache, require_memory
from traversal.models.calibration import unit

EMBEDDER = "sentence-transformers/all-MiniLM-L6-v2"
RANKER = "cross-encoder/ms-marco-MiniLM-L6-v2"
READER = "google/flan-t5-base"
MULTILINGUAL_EMBEDDER = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
MULTILINGUAL_RANKER = "cross-encoder/mmarco-mMiniLMv2-L12-H384-v1"


def default_embedder(multilingual: bool) -> str:
    """The embedder of a store for which the user names none."""
    return MULTILINGUAL_EMBEDDER if multilingual else EMBEDDER


def default_ranker(multilingual: bool) -> str:
    """The ranker of a store for which the user names none."""
    return MULTILINGUAL_RANKER if multilingual else RANKER


class _Loaded(NamedTuple):
    tokenizer: Any
    engine: Any


# An application may open a Memory for each of its users, and they all share one copy of each model. An engine's
# threads do not survive a fork, so a child loads its own, and never frees its parent's, which would wait for them.
_loaded: dict[tuple[int, type, str, Path], _Loaded] = {}


@functools.cache
def _pool(_process: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(cores())


def cores() -> int:
    """How many threads the local models use."""
    usable = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(8, usable or 1)


class LocalModel:
    """Loads on first use, so that a command pays only for the models it needs."""

    hosted = False
    max_tokens: int

    def __init__(self, name: str, model_cache: ModelCache) -> None:
        self.name, self._cache = name, model_cache

    def prepare(self) -> None:
        """Downloads the model if need be, before any clock starts."""
        self._cache.get(self.name)

    def is_relayed(self) -> bool:
        """Never, since it runs in this process."""
        return False

    @property
    def _key(self) -> tuple[int, type, str, Path]:
        return os.getpid(), type(self), self.name, self._cache.folder

    @property
    def is_loaded(self) -> bool:
        """Whether this process has the model in memory."""
        return self._key in _loaded

    def _load(self) -> _Loaded:
        if self.is_loaded:
            return _loaded[self._key]
        from tokenizers import Tokenizer

        # On Intel processors CTranslate2 would repack the weights, which doubles the memory that loading a large model
        # takes. It reads this once, with the first model of the process.
        os.environ.setdefault("CT2_PACKED_GEMM", "0")
        folder = self._cache.get(self.name)
        with process_lock("local models"):
            if not self.is_loaded:
                require_memory(self.name, sum(path.stat().st_size for path in folder.glob("model.bin")))
                try:
                    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
                    tokenizer.no_padding()
                    tokenizer.enable_truncation(self.max_tokens)
                    _loaded[self._key] = _Loaded(tokenizer, self._start(folder))
                except Exception as error:
                    raise TraversalError(
                        f"The model in {folder} is damaged ({brief(error)}); delete that folder and retry."
                    ) from error
        return _loaded[self._key]

    def _start(self, folder: Path) -> Any:
        raise NotImplementedError


class _Encoder(LocalModel):
    max_tokens = 256

    def _start(self, folder: Path) -> Any:
        import ctranslate2

        # Models this small gain more from one input on each core than from all cores on one input.
        return ctranslate2.Encoder(str(folder), inter_threads=cores(), intra_threads=1)

    def _encode(self, inputs: Sequence[tuple[str, ...]]) -> Iterator[Any]:
        """Each input is a text or a pair of texts.

        It gets a batch to itself: there is no padding to pay for, and no result depends on its company.
        """
        tokenizer, engine = self._load()

        def run(texts: tuple[str, ...]) -> Any:
            tokens = tokenizer.encode(*texts)
            return engine.forward_batch([tokens.ids], token_type_ids=[tokens.type_ids])

        # The longest first, so that no core is left with a long one at the end.
        order = sorted(range(len(inputs)), key=lambda index: -len(inputs[index][-1]))
        jobs = {index: _pool(os.getpid()).submit(run, inputs[index]) for index in order}
        return (jobs[index].result() for index in range(len(inputs)))


class LocalEmbedder(_Encoder):
    """An `Embedder` on a BERT model."""

    def __init__(self, name: str, model_cache: ModelCache, is_plain: bool = False) -> None:
        """`is_plain` takes the mean of any model's tokens and marks only E5's, for a store that was filled so."""
        super().__init__(name, model_cache)
        self._is_plain = is_plain

    def embed(self, texts: Sequence[str], asked: bool = False) -> Vectors:
        """A row of length 1 for each text."""
        if calibration.is_e5(self.name):
            return unit(self._pooled(calibration.marked(self.name, texts, asked)) - self._e5_centre)
        return self._pooled(texts if self._is_plain else calibration.marked(self.name, texts, asked))

    def _pooled(self, texts: Sequence[str]) -> Vectors:
        states = [np.array(output.last_hidden_state)[0] for output in self._encode([(text,) for text in texts])]
        return unit(np.stack([tokens[0] if self._pools_first_token else tokens.mean(0) for tokens in states]))

    @functools.cached_property
    def _pools_first_token(self) -> bool:
        return not self._is_plain and self._cache.pooling(self.name) == "cls"

    @functools.cached_property
    def _e5_centre(self) -> Vectors:
        texts = [calibration.marked(self.name, [text], text.endswith("?"))[0] for text in calibration.ORDINARY_TEXTS]
        return calibration.cached_centre(self._cache.get(self.name), lambda: self._pooled(texts))


class CrossEncoder(_Encoder):
    """A `Ranker` on a BERT cross-encoder. Unless it is the default one, its scores need `CalibratedRanker`."""

    @functools.cached_property
    def _head(self) -> tuple[Vectors, float]:
        path = self._cache.get(self.name) / "head.npz"
        if not path.exists():
            raise UsageError(f"The model {self.name} is no cross-encoder, so it cannot rank; name one like {RANKER}.")
        with np.load(path) as head:
            weight, bias = head["weight"], head["bias"]
        if len(weight) == 2:
            # A model with two labels says "irrelevant" and "relevant".
            return weight[1] - weight[0], float(bias[1] - bias[0])
        return weight[0], float(bias[0])

    def score(self, pairs: Sequence[tuple[str, str]]) -> list[float]:
        """The model's logit for each question and passage."""
        weight, bias = self._head
        return [float(np.array(output.pooler_output)[0] @ weight) + bias for output in self._encode(pairs)]


class LocalReader(LocalModel):
    """A `Reader` on a T5 model."""

    max_tokens = 640

    def _start(self, folder: Path) -> Any:
        import ctranslate2

        return ctranslate2.Translator(str(folder), intra_threads=cores())

    def read(self, prompt: str) -> list[Reading]:
        """Its best few replies, each with another first word, likeliest first."""
        tokenizer, engine = self._load()
        [result] = engine.translate_batch(
            [tokenizer.encode(prompt).tokens],
            beam_size=1,
            num_hypotheses=3,
            return_alternatives=True,
            min_alternative_expansion_prob=0.02,
            max_decoding_length=24,
            return_scores=True,
            length_penalty=0,
        )
        readings = []
        for tokens, log_probability in zip(result.hypotheses, result.scores, strict=True):
            ids = [tokenizer.token_to_id(token) or 0 for token in tokens]
            readings.append(Reading(tokenizer.decode(ids).strip(), math.exp(log_probability)))
        return readings or [Reading("", 0)]
