"""The chat model, embedder and ranker that a server runs, reached through litellm."""

import asyncio
import copy
import json
import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from traversal.background import wait
from traversal.errors import TraversalError, UsageError
from traversal.models.centring import unit
from traversal.models.provider import Endpoint, library
from traversal.models.retry import CallFailed, with_retries
from traversal.protocols import Message, Reply, Vectors

PREFIX = "litellm/"
"""Opens the name of a served embedder or ranker, to tell it from a model on Hugging Face."""

_CACHE_MARKERS = [{"location": "message", "role": "system"}, {"location": "message", "index": -1}]
_BATCH = 64
_REPLY_SECONDS = 60


class ServedChat:
    """A `ChatModel` on any provider that litellm knows."""

    def __init__(
        self, name: str, api_base: str | None, api_key: str | None, parameters: Mapping[str, Any], window: int
    ) -> None:
        """`parameters` go with every request. `window` is the most tokens that a request and its reply will hold."""
        self.name, self._parameters, self._window = name, parameters, window
        self.endpoint = Endpoint(re.sub("^ollama/", "ollama_chat/", name), api_base, api_key)
        self.endpoint.check()
        self.hosted = self.endpoint.hosted

    def _arguments(self) -> dict[str, Any]:
        arguments = copy.deepcopy(dict(self._parameters)) | self.endpoint.arguments
        if self.endpoint.is_ollama:
            # Ollama would otherwise use a small window and silently drop the start of the conversation.
            arguments.setdefault("num_ctx", self._window)
            arguments["extra_body"] = {"truncate": False, "shift": False} | arguments.get("extra_body", {})
        elif "claude" in self.name and self.endpoint.provider != "openai":
            arguments.setdefault("cache_control_injection_points", _CACHE_MARKERS)
        return arguments

    async def complete(self, messages: list[Message], tools: list[Message], max_tokens: int, seconds: float) -> Reply:
        """Sends one request."""
        try:
            response = await library().acompletion(
                # litellm edits what it is given, and the history must stay as it was first sent.
                messages=copy.deepcopy(messages),
                tools=copy.deepcopy(tools) or None,
                max_tokens=max_tokens,
                timeout=seconds,
                **self._arguments(),
            )
        except Exception as error:
            raise self.endpoint.explain(error) from None
        if not response.choices:
            raise CallFailed("transient", f"{self.name} sent a reply with no message")
        choice, usage = response.choices[0], response.usage
        return Reply(
            message=storable(choice.message.model_dump(exclude_none=True)),
            input_tokens=usage.prompt_tokens,
            output_tokens=usage.completion_tokens,
            cut_off=choice.finish_reason == "length",
            usd=response._hidden_params.get("response_cost"),
        )


def storable(message: Message) -> Message:
    """The message as plain JSON. An escape in a reply can make half a surrogate pair, which no store takes."""
    dumped = json.dumps(message, ensure_ascii=False, default=str)
    return dict(json.loads(dumped.encode(errors="replace")))


class _ServedEncoder:
    """What a served embedder and a served ranker share: an endpoint, and blocking calls that are tried again."""

    def __init__(self, name: str, api_base: str | None) -> None:
        self.name = name
        self._endpoint = Endpoint(name.removeprefix(PREFIX), api_base)
        self.hosted = self._endpoint.hosted

    def prepare(self) -> None:
        """Checks that it has a key."""
        self._endpoint.check()

    def _call(self, job: str, function: Any, **arguments: object) -> Any:
        async def attempt() -> Any:
            try:
                async with asyncio.timeout(_REPLY_SECONDS):
                    return await function(timeout=_REPLY_SECONDS, **arguments, **self._endpoint.arguments)
            except TimeoutError:
                raise CallFailed("transient", f"{self.name} did not reply within {_REPLY_SECONDS} seconds") from None
            except Exception as error:
                raise self._endpoint.explain(error) from None

        try:
            return wait(with_retries(attempt))
        except CallFailed as failure:
            if failure.kind == "wrong call":
                raise UsageError(str(failure)) from None
            raise TraversalError(f"{job} stopped: {failure}; run the command again.") from None


class ServedEmbedder(_ServedEncoder):
    """An `Embedder` on a provider's embedding route."""

    def embed(self, texts: Sequence[str], asked: bool = False) -> Vectors:
        """A row of length 1 for each text."""
        rows = []
        for start in range(0, len(texts), _BATCH):
            reply = self._call("Embedding", library().aembedding, input=list(texts[start : start + _BATCH]))
            rows += [row["embedding"] for row in sorted(reply.data, key=lambda row: row["index"])]
        return unit(np.array(rows))


class ServedRanker(_ServedEncoder):
    """A `Ranker` on a provider's rerank route. Its scores need `CalibratedRanker`."""

    def score(self, pairs: Sequence[tuple[str, str]]) -> list[float]:
        """The provider's relevance score for each pair. It takes a request for each distinct question."""
        passages_of: dict[str, list[str]] = {}
        for question, passage in dict.fromkeys(pairs):
            passages_of.setdefault(question, []).append(passage)
        scores = {}
        for question, passages in passages_of.items():
            reply = self._call("Ranking", library().arerank, query=question, documents=passages, top_n=len(passages))
            by_index = {row["index"]: row["relevance_score"] for row in reply.results or ()}
            if by_index.keys() != set(range(len(passages))):
                raise TraversalError(f"{self.name} scored {len(by_index)} of {len(passages)} passages; use another.")
            for index, score in by_index.items():
                scores[question, passages[index]] = float(score)
        return [scores[pair] for pair in pairs]
