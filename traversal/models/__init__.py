"""Local, served and applications' own models. This page says what Traversal needs of each kind."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

Vectors = NDArray[np.float32]
Message = dict[str, Any]
"""A chat message or a tool's schema, in OpenAI's form."""


class Model(Protocol):
    """What every model says about itself, so that local-only text can be kept from it."""

    @property
    def name(self) -> str:
        """How it shows in messages and traces."""

    @property
    def hosted(self) -> bool:
        """Whether text that it is given leaves this machine."""

    def is_relayed(self) -> bool:
        """Whether a server on this machine passes its requests on to another. Finding out may take a request."""


class Embedder(Model, Protocol):
    """Turns texts into vectors. A store keeps the `name` of the one that filled it, and refuses any other."""

    def prepare(self) -> None:
        """Downloads and checks what it needs, before any clock starts."""

    def embed(self, texts: Sequence[str], asked: bool = False) -> Vectors:
        """A row of length 1 for each text. Some models read a question (`asked`) otherwise than a passage."""


class Ranker(Model, Protocol):
    """Scores how well passages answer questions. Its scores are features of the queue's order."""

    def prepare(self) -> None:
        """Downloads and calibrates what it needs, before any clock starts."""

    def score(self, pairs: Sequence[tuple[str, str]]) -> list[float]:
        """For each question and passage, a rerank score on the common scale of `models/calibration.py`."""


@dataclass(frozen=True)
class Reading:
    """One answer that a `Reader` offers."""

    text: str
    probability: float


@dataclass(frozen=True)
class Reply:
    """What a `ChatModel` sent back, and what it was billed. A figure is None when the server did not give it."""

    message: Message
    """Whole, as it must be sent back: thinking blocks and signatures ride on it."""
    input_tokens: int | None
    output_tokens: int | None
    cut_off: bool = False
    """It reached the cap on its length."""
    refusal: str | None = None
    """Why the model or its provider declined to reply, if it did."""
    listed_usd: float | None = None
    """Its cost by litellm's price list."""
    billed_usd: float | None = None
    """Its cost as the provider reports it."""

    @property
    def text(self) -> str:
        """What it says, without the thoughts that some servers leave in."""
        return re.sub(r"(?s)^.*</think>|<think>.*", "", str(self.message.get("content") or "")).strip()


class ChatModel(Model, Protocol):
    """One attempt at a chat request. Reserving, settling and retrying are the caller's: see `models/metered.py`."""

    async def complete(self, messages: list[Message], tools: list[Message], max_tokens: int, seconds: float) -> Reply:
        """Raises `CallFailed`, which says whether another attempt is worth making."""
