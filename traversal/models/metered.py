"""A chat model under a budget: every attempt is reserved at its worst cost, sent, and then settled."""

import asyncio
import itertools
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from traversal.budget.ledger import Ledger, Refused
from traversal.budget.limits import NANOS, Amount
from traversal.models.prices import Price
from traversal.models.retry import CallFailed
from traversal.models.tokens import estimate
from traversal.protocols import ChatModel, Message, Reply
from traversal.trace.spans import Span

_HIDDEN_TOKENS = 400
"""Providers add instructions of their own to a request with tools."""


@dataclass(frozen=True)
class ChatRequest:
    """One request, with what it can cost at worst."""

    messages: list[Message]
    tools: list[Message]
    max_tokens: int
    worst: Amount


@dataclass(frozen=True)
class Attempt:
    """How one attempt ended, and what it was charged. It has a reply or a failure."""

    key: str
    tokens: int
    output_tokens: int
    result: Reply | CallFailed


@dataclass(frozen=True)
class Payer:
    """Who pays for a call, and who hears of it."""

    ledger: Ledger
    agent: str
    span: Span
    """The parent of the call's own span."""
    save: Callable[[], Awaitable[None]] | None = None
    """Writes the ledger down. A reservation must outlive a crash, since the provider may bill the call."""

    def may_wait(self, pause: float) -> None:
        """Raises `Refused` if the budget leaves no room for another attempt after this pause."""
        if limit := self.ledger.lacks(self.agent, Amount(calls=1)):
            raise Refused(limit)
        if pause >= self.ledger.seconds_left:
            raise Refused("seconds")


class MeteredChat:
    """The only caller of a `ChatModel`, so that no kind of model can spend past a limit."""

    def __init__(self, model: ChatModel, price: Price | None, window: int) -> None:
        self.model, self.name, self.price = model, model.name, price
        self.window = window
        """The most tokens that a request and its reply may hold."""
        self._undercount = 1.0
        """By how much our estimates have proved too low for this model."""

    def size(self, messages: list[Message], tools: list[Message]) -> int:
        """The most input tokens that a request is expected to have."""
        return int((estimate([messages, tools]) + _HIDDEN_TOKENS) * self._undercount)

    def worst(self, input_tokens: int, output_tokens: int) -> Amount:
        """The most that a call with so many tokens can cost."""
        nanos = self.price.worst(input_tokens, output_tokens) if self.price else 0
        return Amount(calls=1, tokens=input_tokens + output_tokens, nanos=nanos)

    async def attempt(self, request: ChatRequest, seconds: float, payer: Payer, name: str) -> Attempt:
        """Reserves, sends and settles one attempt at the call `name`. Raises `Refused` if it does not fit."""
        ledger = payer.ledger
        # An attempt that a crash cut off keeps its key and its reservation.
        keys = (f"{name} call {number}" for number in itertools.count())
        key = next(key for key in keys if not ledger.has(key))
        ledger.reserve(payer.agent, key, request.worst, request.max_tokens)
        if payer.save:
            await payer.save()
        with payer.span.child("model call", self.name, request.messages, max_tokens=request.max_tokens) as span:
            result = await self._send(request, seconds)
            cost, output_tokens = self._cost(request, result)
            ledger.settle(key, cost, output_tokens)
            span.attributes |= {"input_tokens": cost.tokens - output_tokens, "output_tokens": output_tokens}
            if self.price:
                span.attributes["usd"] = cost.nanos / NANOS
            if isinstance(result, CallFailed):
                span.fail(result)
            else:
                span.set_output(result.message)
        return Attempt(key, cost.tokens, output_tokens, result)

    async def _send(self, request: ChatRequest, seconds: float) -> Reply | CallFailed:
        try:
            # A client's own timeout is for each read, which a trickling reply never reaches.
            async with asyncio.timeout(seconds):
                return await self.model.complete(request.messages, request.tools, request.max_tokens, seconds)
        except TimeoutError:
            return CallFailed("transient", f"{self.name} did not reply within {seconds:g} seconds")
        except CallFailed as failure:
            return failure

    def _cost(self, request: ChatRequest, result: Reply | CallFailed) -> tuple[Amount, int]:
        """What to charge, and how many of its tokens are output. Where the bill is unknown, it is the worst."""
        if isinstance(result, CallFailed):
            return (Amount(calls=1), 0) if result.unbilled else (request.worst, request.max_tokens)
        input_tokens, output_tokens = result.input_tokens or 0, result.output_tokens or 0
        if input_tokens <= 0 or output_tokens < 0:
            return request.worst, request.max_tokens
        expected = request.worst.tokens - request.max_tokens
        if input_tokens > expected:
            self._undercount *= 1.1 * input_tokens / expected
        cost = self.worst(input_tokens, output_tokens)
        if self.price and self.price.listed and result.usd:
            cost = Amount(calls=1, tokens=cost.tokens, nanos=round(result.usd * NANOS))
        return cost, output_tokens
