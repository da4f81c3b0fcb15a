"""The chat model, embedder and ranker that a server runs, reached through litellm."""

import asyncio
import copy
import functools
import json
import math
import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from traversal.background import wait
from traversal.errors import TraversalError, UsageError, brief
from traversal.models import Message, Reply, Vectors, calibration
from traversal.models.calibration import unit
from traversal.models.limits import THINKING_TOKENS, estimate
from traversal.models.provider import Endpoint, library
from traversal.models.retry import CallFailed, with_retries

PREFIX = "litellm/"
"""Opens the name of a served embedder or ranker, to tell it from a model on Hugging Face."""

_CACHE_MARKERS = [{"location": "message", "role": "system"}, {"location": "message", "index": -1}]
_STRICT_ABOUT_HISTORY = ("cerebras", "groq", "mistral")
"""These providers turn down a message with a field that they do not know, even one from their own reply."""
_BATCH = 32
"""Texts in one request: as many as Text Embeddings Inference takes by default."""
_REPLY_SECONDS = 60


class ServedChat:
    """A `ChatModel` on any provider that litellm knows."""

    def __init__(self, name: str, endpoint: Endpoint, parameters: Mapping[str, Any], window: int) -> None:
        """`parameters` go with every request. `window` is the most tokens that a request usually holds."""
        self.name, self._endpoint, self._parameters, self._window = name, endpoint, parameters, window
        self.hosted, self.is_relayed = endpoint.hosted, endpoint.is_relayed

    async def complete(self, messages: list[Message], tools: list[Message], max_tokens: int, seconds: float) -> Reply:
        """Sends one request."""
        # litellm edits what it is given, and the history must stay as it was first sent.
        messages, tools = copy.deepcopy((messages, tools))
        try:
            response = await library().acompletion(
                messages=[self._replayed(message) for message in messages],
                tools=[self._offered(tool) for tool in tools] or None,
                timeout=seconds,
                **self._arguments(estimate([messages, tools]), max_tokens, bool(tools)),
            )
        except library().UnsupportedParamsError as error:
            if "reasoning_effort" in str(error):
                effort = self._parameters.get("reasoning_effort")
                cause = f"{self.name} does not take the effort {effort!r}; leave --effort out, or give another."
                raise CallFailed("wrong call", cause, unbilled=True) from None
            if re.search(r"parameters: \[[^]]*'tools'", str(error)):
                raise self._endpoint.explain(error) from None
            cause = brief(Exception(re.sub(r"^litellm\.\w+: |\. To drop these.*", "", str(error), flags=re.S)), 160)
            raise CallFailed("wrong call", f"{cause}; leave that option out.", unbilled=True) from None
        except Exception as error:
            raise self._endpoint.explain(error) from None
        if not response.choices:
            raise CallFailed("transient", f"{self.name} sent a reply with no message")
        return _reply(response)

    def _arguments(self, size: int, max_tokens: int, has_tools: bool) -> dict[str, Any]:
        endpoint = self._endpoint
        arguments = copy.deepcopy(dict(self._parameters)) | endpoint.arguments()
        # An Azure deployment's name need not tell that it is a reasoning model, which takes only the newer field.
        arguments["max_completion_tokens" if endpoint.provider == "azure" else "max_tokens"] = max_tokens
        if "reasoning_effort" in arguments and not endpoint.listing and not endpoint.is_ollama:
            # litellm passes it on only for models that it knows to take it.
            arguments.setdefault("allowed_openai_params", ["reasoning_effort"])
        if endpoint.is_ollama:
            # Ollama would otherwise use a small window and silently drop the start of the conversation.
            needs_more = size + max_tokens > self._window
            arguments.setdefault("num_ctx", self._window + THINKING_TOKENS if needs_more else self._window)
            if not has_tools:
                # At Ollama's default of 0.8, a small model strays from the text that it is to copy.
                arguments.setdefault("temperature", 0)
            arguments["extra_body"] = {"truncate": False, "shift": False} | arguments.get("extra_body", {})
        elif "claude" in self.name and endpoint.provider != "openai":
            arguments.setdefault("cache_control_injection_points", _CACHE_MARKERS)
        return arguments

    def _replayed(self, message: Message) -> Message:
        """A message of the history, with its reasoning where this provider wants it."""
        if self._endpoint.provider in _STRICT_ABOUT_HISTORY:
            return {key: message[key] for key in ("role", "content", "tool_calls", "tool_call_id") if key in message}
        details = (message.get("provider_specific_fields") or {}).get("reasoning_details")
        if details:
            del message["provider_specific_fields"]
            message["reasoning_details"] = details
        return message

    def _offered(self, tool: Message) -> Message:
        # On the Responses API tools are strict by default, which makes a model fill in every optional argument.
        endpoint = self._endpoint
        is_other_server = endpoint.api_base and not (endpoint.listing or "/responses/" in self.name)
        if endpoint.provider == "azure" or (endpoint.provider == "openai" and not is_other_server):
            tool["function"]["strict"] = False
        return tool


def _reply(response: Any) -> Reply:
    # The Responses API can come back as one choice for the text and another for the tool calls.
    choice = next((choice for choice in response.choices if choice.message.tool_calls), response.choices[0])
    message, usage = storable(choice.message.model_dump(exclude_none=True)), response.usage
    refusal = message.get("refusal") or (message.get("provider_specific_fields") or {}).get("refusal")
    if choice.finish_reason in ("content_filter", "refusal"):
        refusal = refusal or "its provider's safety filter stopped the reply"
    billed = getattr(usage, "cost", None)
    return Reply(
        message=message,
        input_tokens=usage.prompt_tokens,
        output_tokens=usage.completion_tokens,
        cut_off=choice.finish_reason == "length",
        refusal=refusal,
        listed_usd=response._hidden_params.get("response_cost"),
        billed_usd=billed if isinstance(billed, int | float) and 0 <= billed < math.inf else None,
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
        self.hosted, self.is_relayed = self._endpoint.hosted, self._endpoint.is_relayed

    def prepare(self) -> None:
        """Checks that it has a key."""
        self._endpoint.check()

    def _call(self, job: str, function: Any, **arguments: object) -> Any:
        async def attempt() -> Any:
            try:
                async with asyncio.timeout(_REPLY_SECONDS):
                    return await function(timeout=_REPLY_SECONDS, **arguments, **self._endpoint.arguments())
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

    def __init__(self, name: str, api_base: str | None, is_plain: bool) -> None:
        """`is_plain` sends questions and passages alike, for a store that was filled so."""
        super().__init__(name, api_base)
        self._is_plain = is_plain

    def embed(self, texts: Sequence[str], asked: bool = False) -> Vectors:
        """A row of length 1 for each text."""
        if self._is_plain:
            return self._embed(texts)
        marked = calibration.marked(self.name, texts, asked)
        vectors = self._embed(marked, **calibration.input_type(self._endpoint.provider, self.name, asked))
        return unit(vectors - self._e5_centre) if calibration.is_e5(self.name) else vectors

    @functools.cached_property
    def _e5_centre(self) -> Vectors:
        return np.asarray(self._embed(calibration.marked(self.name, calibration.ORDINARY_TEXTS, False)).mean(0))

    def _embed(self, texts: Sequence[str], **arguments: str) -> Vectors:
        rows = []
        for start in range(0, len(texts), _BATCH):
            reply = self._call(
                "Embedding", library().aembedding, input=list(texts[start : start + _BATCH]), **arguments
            )
            rows += [row["embedding"] for row in sorted(reply.data, key=lambda row: row["index"])]
        return unit(np.array(rows))


class ServedRanker(_ServedEncoder):
    """A `Ranker` on a provider's rerank route. Its scores need `CalibratedRanker`."""

    def score(self, pairs: Sequence[tuple[str, str]]) -> list[float]:
        """The provider's relevance score for each pair. Each distinct question takes its own requests."""
        passages_of: dict[str, list[str]] = {}
        for question, passage in dict.fromkeys(pairs):
            passages_of.setdefault(question, []).append(passage)
        scores: dict[tuple[str, str], float] = {}
        for question, passages in passages_of.items():
            for start in range(0, len(passages), _BATCH):
                batch = passages[start : start + _BATCH]
                scores |= {(question, passage): score for passage, score in self._scored(question, batch).items()}
        return [scores[pair] for pair in pairs]

    def _scored(self, question: str, passages: list[str]) -> dict[str, float]:
        reply = self._call("Ranking", library().arerank, query=question, documents=passages, top_n=len(passages))
        by_index = {row["index"]: row["relevance_score"] for row in reply.results or ()}
        if by_index.keys() != set(range(len(passages))):
            raise TraversalError(f"{self.name} scored {len(by_index)} of {len(passages)} passages; use another.")
        return {passages[index]: float(score) for index, score in by_index.items()}
