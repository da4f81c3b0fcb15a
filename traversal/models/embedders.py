"""Chooses the embedder that a name stands for."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np

from traversal.models.cache import ModelCache
from traversal.models.local import LocalEmbedder, Vectors, unit

_LITELLM = "litellm/"


class Embedder(Protocol):
    name: str
    hosted: bool
    """Text leaves this machine."""

    def prepare(self) -> None: ...

    def embed(self, texts: Sequence[str], asked: bool = False) -> Vectors:
        """A row of length 1 for each text. Some models read a question (`asked`) otherwise than a passage."""
        ...


class ServedEmbedder:
    def __init__(self, name: str, api_base: str | None) -> None:
        from traversal.models.provider import Endpoint

        self.name = name
        self._endpoint = Endpoint(name.removeprefix(_LITELLM), api_base)
        self.hosted = self._endpoint.hosted

    def prepare(self) -> None:
        self._endpoint.check()

    def embed(self, texts: Sequence[str], asked: bool = False) -> Vectors:
        return unit(np.array(self._endpoint.embed(list(texts))))


def embedder(name: str, model_cache: ModelCache, api_base: str | None) -> Embedder:
    return ServedEmbedder(name, api_base) if name.startswith(_LITELLM) else LocalEmbedder(name, model_cache)
