"""Opens the embedder and the ranker that a setting names, or adapts an application's own objects."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from traversal.documents import OBJECT_PREFIX
from traversal.errors import TraversalError, UsageError, brief
from traversal.model_object import ModelObject
from traversal.models import Embedder, Ranker, Vectors, calibration, local, served
from traversal.models.cache import ModelCache
from traversal.models.calibration import CalibratedRanker
from traversal.models.retry import redact

_BATCH = 64


class ObjectAdapter:
    """What all adapters of objects share: the object, its name, and whether it is hosted."""

    def __init__(self, given: object) -> None:
        described = given if isinstance(given, ModelObject) else ModelObject(given)
        self._object: Any = described.model
        self.name = OBJECT_PREFIX + (described.name or _name_of(described.model))
        # Only a plain False counts, so that a slip such as hosted=None errs on the safe side.
        self.hosted = described.hosted is not False

    def is_relayed(self) -> bool:
        """Never, since `hosted` is all that is known of an object."""
        return False

    def _method(self, role: str, *names: str) -> Callable[..., Any]:
        """The first of these methods that the object has."""
        for name in names:
            method: Callable[..., Any] | None = getattr(self._object, name, None)
            if callable(method):
                return method
        raise UsageError(
            f"The {role} is a {type(self._object).__name__}, which has no `{names[0]}` method; see docs/extending.md."
        )

    def _numbers(self, call: Callable[[], Any], count: int, dimensions: int) -> NDArray[np.float64]:
        """What a call of the object returns, checked to be `count` numbers (1 dimension) or vectors (2)."""
        try:
            returned = call()
        except Exception as error:
            raise TraversalError(f"{self.name} failed ({type(error).__name__}: {redact(brief(error))}).") from error
        try:
            numbers = np.array(list(returned), dtype=float)
        except (TypeError, ValueError):
            numbers = np.array(np.nan)
        if numbers.ndim != dimensions or len(numbers) != count or not numbers.size or not np.isfinite(numbers).all():
            each = "one finite number" if dimensions == 1 else "one vector of finite numbers"
            raise UsageError(f"{self.name} must return {each} for each of its {count} inputs, and did not.")
        return numbers


def _name_of(model: object) -> str:
    for attribute in ("model", "model_name", "model_id"):
        value = getattr(model, attribute, None)
        if isinstance(value, str) and value:
            return f"{type(model).__name__}/{value}"
    return type(model).__name__


class ObjectEmbedder(ObjectAdapter):
    """An `Embedder` on a LangChain `Embeddings`, or anything with its two methods."""

    def __init__(self, given: object, check_dimensions: Callable[[str, int], None]) -> None:
        """`check_dimensions` refuses vectors that the store cannot take."""
        super().__init__(given)
        self._embed_documents = self._method("embedder", "embed_documents")
        self._embed_query = self._method("embedder", "embed_query")
        self._check_dimensions = check_dimensions

    def prepare(self) -> None:
        """Measures the model's vectors, and checks that they can be the store's."""
        self._check_dimensions(self.name, len(self._centre))

    @functools.cached_property
    def _centre(self) -> Vectors:
        return calibration.centre_if_crowded(self._embed_batch(calibration.ORDINARY_TEXTS, False))

    def _embed_batch(self, texts: Sequence[str], asked: bool) -> Vectors:
        def call() -> Any:
            return [self._embed_query(text) for text in texts] if asked else self._embed_documents(list(texts))

        return calibration.unit(self._numbers(call, len(texts), 2))

    def embed(self, texts: Sequence[str], asked: bool = False) -> Vectors:
        """A row of length 1 for each text."""
        batches = [self._embed_batch(texts[start : start + _BATCH], asked) for start in range(0, len(texts), _BATCH)]
        return calibration.unit(np.concatenate(batches) - self._centre)


class ObjectRanker(ObjectAdapter):
    """A `Ranker` on an object with `score(pairs)` or `predict(pairs)`. Its scores need `CalibratedRanker`."""

    def __init__(self, given: object) -> None:
        super().__init__(given)
        self._score = self._method("ranker", "score", "predict")

    def prepare(self) -> None:
        """An object is ready as it comes."""

    def score(self, pairs: Sequence[tuple[str, str]]) -> list[float]:
        """The object's own score for each question and passage."""
        return [float(score) for score in self._numbers(lambda: self._score(list(pairs)), len(pairs), 1)]


def is_local(name: str) -> bool:
    """Whether the name is that of a model which Traversal downloads and runs itself."""
    return not name.startswith((served.PREFIX, OBJECT_PREFIX))


def open_embedder(
    given: object,
    cache: ModelCache,
    api_base: str | None,
    check_dimensions: Callable[[str, int], None],
    is_plain: bool,
) -> Embedder:
    """The embedder for a name or an object. `is_plain` is for a store that has plain vectors."""
    if not isinstance(given, str):
        return ObjectEmbedder(given, check_dimensions)
    if given.startswith(OBJECT_PREFIX):
        raise UsageError(
            f"The embedder {given} is a Python object; open this store with Memory(embedder=…), "
            "or switch to another with `traversal reindex --embedder NAME`."
        )
    if is_local(given):
        return local.LocalEmbedder(given, cache, is_plain)
    return served.ServedEmbedder(given, api_base, is_plain)


def open_ranker(given: object, cache: ModelCache, api_base: str | None) -> Ranker:
    """The ranker for a name or an object, with its scores on the common scale."""
    if not isinstance(given, str):
        return CalibratedRanker(ObjectRanker(given))
    if given == local.RANKER:
        return local.CrossEncoder(given, cache)
    return CalibratedRanker(
        local.CrossEncoder(given, cache) if is_local(given) else served.ServedRanker(given, api_base)
    )
