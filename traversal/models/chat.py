"""A tool-calling chat model: what a request can cost at worst, and one attempt at it."""

import asyncio
import copy
import json
import re
from dataclasses import dataclass
from typing import Any

from traversal.budget.limits import NANOS, Amount
from traversal.models import prices
from traversal.models.provider import CallFailed, Endpoint, library

Message = dict[str, Any]

_CACHE_MARKERS = [{"location": "message", "role": "system"}, {"location": "message", "index": -1}]
_HIDDEN_TOKENS = 400
"""Providers add instructions of their own to a request with tools."""
_WORD = re.compile(r"[A-Za-z][a-z]*")


def estimate(value: object) -> int:
    """Tokens, counted high: one for every four letters of a word or fewer, and one for each other byte."""
    text = json.dumps(value, ensure_ascii=False)
    letters = list(map(len, _WORD.findall(text)))
    others = len(text.encode(errors="replace")) - sum(letters) - text.count(" ")
    return sum((length + 3) // 4 for length in letters) + others


@dataclass(frozen=True)
class Reply:
    message: Message
    """Whole, as it must be sent back: thinking blocks and signatures ride on it."""
    cost: Amount | None
    """None when the server did not say."""
    cut_off: bool


class Chat:
    def __init__(self, model: str, api_base: str | None, price: tuple[float, float] | None, context: int) -> None:
        self.name = model
        self.endpoint = Endpoint(re.sub("^ollama/", "ollama_chat/", model), api_base)
        self.endpoint.check()
        self.price = prices.price(self.endpoint, price)
        window = (self.price.rates.get("max_input_tokens") if self.price else None) or context
        self.context = min(context, window)
        self._scale = 1.0

    def size(self, messages: list[Message], tools: list[Message]) -> int:
        return int((estimate([messages, tools]) + _HIDDEN_TOKENS) * self._scale)

    def worst(self, sent: int, output: int) -> Amount:
        return Amount(0, 1, sent + output, self.price.worst(sent, output) if self.price else 0)

    async def send(self, messages: list[Message], tools: list[Message], output: int, seconds: float) -> Reply:
        arguments = dict(self.endpoint.arguments)
        if self.endpoint.is_ollama:
            # Ollama would otherwise use a small window and silently drop the start of the conversation.
            arguments |= {"num_ctx": self.context, "extra_body": {"truncate": False, "shift": False}}
        elif "claude" in self.name and self.endpoint.provider != "openai":
            arguments["cache_control_injection_points"] = _CACHE_MARKERS
        try:
            # litellm's own timeout is for each read, which a trickling reply never reaches.
            async with asyncio.timeout(seconds):
                response = await library().acompletion(
                    model=self.endpoint.model,
                    # litellm edits what it is given, and the history must stay as it was first sent.
                    messages=copy.deepcopy(messages),
                    tools=copy.deepcopy(tools) or None,
                    max_tokens=output,
                    timeout=seconds,
                    **arguments,
                )
        except TimeoutError:
            raise CallFailed("passing", f"{self.name} did not reply within {seconds:g} seconds") from None
        except Exception as error:
            raise self.endpoint.sort(error) from None
        if not response.choices:
            raise CallFailed("passing", f"{self.name} sent a reply with no message")
        # A JSON escape can make half a surrogate pair, which no store or terminal takes.
        dumped = json.dumps(response.choices[0].message.model_dump(exclude_none=True), ensure_ascii=False)
        cost = self._cost(response, self.size(messages, tools))
        return Reply(json.loads(dumped.encode(errors="replace")), cost, response.choices[0].finish_reason == "length")

    def _cost(self, response: Any, expected: int) -> Amount | None:
        sent, received = response.usage.prompt_tokens or 0, response.usage.completion_tokens or 0
        if sent <= 0 or received < 0:
            return None
        if sent > expected:
            self._scale *= 1.1 * sent / expected
        nanos = self.price.worst(sent, received) if self.price else 0
        if self.price and self.price.listed and (exact := response._hidden_params.get("response_cost")):
            nanos = round(exact * NANOS)
        return Amount(0, 1, sent + received, nanos)
