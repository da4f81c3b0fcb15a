"""Chooses the embedder and the ranker that a setting or an object stands for."""

from collections.abc import Callable

from traversal.documents import OBJECT_PREFIX
from traversal.errors import UsageError
from traversal.models import local, served
from traversal.models.cache import ModelCache
from traversal.models.calibration import CalibratedRanker
from traversal.models.objects import ObjectEmbedder, ObjectRanker
from traversal.models.protocols import Embedder, Ranker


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
