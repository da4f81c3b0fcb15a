"""A chat model under a budget: every attempt is reserved at its worst cost, sent, and then settled."""

import asyncio
import itertools
import math
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace

from traversal.background import Workers
from traversal.budget import NANOS, Amount
from traversal.budget.ledger import Ledger, Refused
from traversal.models import ChatModel, Message, Reply
from traversal.models.builtin import BuiltinChat
from traversal.models.gate import Clearance
from traversal.models.limits import CAUTIOUS_DOLLARS, ModelLimits, Price, estimate
from traversal.models.retry import CallFailed
from traversal.text import secrets
from traversal.trace import TraceSpan

_HIDDEN_TOKENS = 400
"""Providers add instructions of their own to a request with tools."""


@dataclass(frozen=True)
class ChatRequest:
    """One request, with what it can cost at worst."""

    messages: list[Message]
    tools: list[Message]
    size: int
    """Its input tokens, estimated high."""
    max_tokens: int
    worst: Amount
    may_be_cut: bool = False
    """Its cap is short on purpose. Only a reply with no text at all then shows that the model needs room to think."""


@dataclass(frozen=True)
class Attempt:
    """How one attempt ended, and what it was charged. It has a reply or a failure."""

    key: str
    tokens: int
    output_tokens: int
    result: Reply | CallFailed


@dataclass(frozen=True)
class Payer:
    """Who pays for a call, where its text came from, and who hears of it."""

    ledger: Ledger
    agent: str
    clearance: Clearance
    workers: Workers
    span: TraceSpan
    """The parent of the call's own span."""
    save: Callable[[], Awaitable[None]] | None = None
    """Writes the ledger down. A reservation must outlive a crash, since the provider may bill the call."""

    def may_wait(self, pause: float) -> None:
        """Raises `Refused` if the budget leaves no room for another attempt after this pause."""
        if limit := self.ledger.lacks(self.agent, Amount(calls=1)):
            raise Refused(limit)
        if pause >= self.ledger.seconds_left:
            raise Refused("seconds")


def _masked(message: Message) -> Message:
    """A question, an identity, or text that an earlier release stored, may still hold a secret."""
    is_ours = message["role"] != "assistant" and isinstance(message.get("content"), str)
    return message | {"content": secrets.mask(message["content"])} if is_ours else message


class MeteredChat:
    """The only caller of a `ChatModel`, so that no kind of model can pass the gate or a limit."""

    def __init__(self, model: ChatModel, price: Price | None, room: ModelLimits, least_output: int = 0) -> None:
        """`least_output` is a cap below which the provider would turn a request down."""
        self.model, self.name, self.price, self.room, self.least_output = model, model.name, price, room, least_output
        self._undercount = 1.0
        """By how much our estimates have proved too low for this model."""
        self._billed_nanos_a_token: float | None = None
        """For a model with no known price: the dearest rate that its provider has reported so far."""

    def prepare(self) -> None:
        """Downloads and loads a model that runs in this process, before any clock starts."""
        if isinstance(self.model, BuiltinChat):
            self.model.prepare()

    def size(self, messages: list[Message], tools: list[Message], more: int = 0) -> int:
        """The most input tokens that a request is expected to have, if text with an estimate of `more` is added."""
        return int((estimate([messages, tools]) + more + _HIDDEN_TOKENS) * self._undercount)

    def worst(self, input_tokens: int, output_tokens: int) -> Amount:
        """The most that a call with so many tokens can cost."""
        tokens = input_tokens + output_tokens
        is_assumed = self.model.hosted and self._billed_nanos_a_token is None
        price = self.price or (Price.per_million(CAUTIOUS_DOLLARS) if is_assumed else None)
        nanos = price.worst(input_tokens, output_tokens) if price else (self._billed_nanos_a_token or 0) * tokens
        return Amount(calls=1, tokens=tokens, nanos=math.ceil(nanos))

    def requests(self, messages: list[Message], tools: list[Message], cap: int, window: int) -> list[ChatRequest]:
        """These messages with each cap on the reply that a role's `cap` and `window` allow, the highest first."""
        size = self.size(messages, tools)
        caps = [one for one in self.room.caps(cap, self.least_output) if self.room.allows(size, one, window, cap)]
        return [ChatRequest(messages, tools, size, one, self.worst(size, one)) for one in caps]

    def likely_fits(self, request: ChatRequest) -> bool:
        """Whether a request should fit the window that the server has turned out to have."""
        return self.room.likely_fits(request.size, request.max_tokens)

    async def attempt(self, request: ChatRequest, seconds: float, payer: Payer, name: str) -> Attempt:
        """Clears, reserves, sends and settles one attempt at the call `name`. Raises `Refused` if it does not fit."""
        ledger = payer.ledger
        await payer.workers.run(payer.clearance.check, self.model)
        # An attempt that a crash cut off keeps its key and its reservation.
        keys = (f"{name} call {number}" for number in itertools.count())
        key = next(key for key in keys if not ledger.has(key))
        ledger.reserve(payer.agent, key, request.worst, request.max_tokens)
        if payer.save:
            await payer.save()
        with payer.span.child("model call", self.name, request.messages, max_tokens=request.max_tokens) as span:
            result = await self._send(request, seconds)
            cost, output_tokens = self._cost(request, result)
            is_billed = isinstance(result, Reply) and result.billed_usd is not None
            ledger.settle(key, cost, output_tokens, usd_was_guessed=not self.price, usd_is_billed=is_billed)
            span.attributes |= {"input_tokens": cost.tokens - output_tokens, "output_tokens": output_tokens}
            if self.price or is_billed:
                span.attributes["usd"] = cost.nanos / NANOS
            if isinstance(result, CallFailed):
                span.fail(result)
            else:
                span.set_output(result.message)
        self._learn(request, result, cost)
        return Attempt(key, cost.tokens, output_tokens, result)

    async def _send(self, request: ChatRequest, seconds: float) -> Reply | CallFailed:
        messages = list(map(_masked, request.messages)) if self.model.hosted else request.messages
        try:
            # A client's own timeout is for each read, which a trickling reply never reaches.
            async with asyncio.timeout(seconds):
                return await self.model.complete(messages, request.tools, request.max_tokens, seconds)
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
            input_tokens, output_tokens = request.size, request.max_tokens
        elif self.price and self.price.listed and result.listed_usd and result.billed_usd is None:
            return Amount(0, 1, input_tokens + output_tokens, round(result.listed_usd * NANOS)), output_tokens
        cost = self.worst(input_tokens, output_tokens)
        if result.billed_usd is not None:
            cost = replace(cost, nanos=round(result.billed_usd * NANOS))
        return cost, output_tokens

    def _learn(self, request: ChatRequest, result: Reply | CallFailed, cost: Amount) -> None:
        """Corrects what the next request is sized by."""
        if isinstance(result, CallFailed):
            if result.kind == "overflow":
                self.room.learn_overflow(request.size, request.max_tokens, result.window)
            return
        if (result.input_tokens or 0) > request.size:
            self._undercount *= 1.1 * (result.input_tokens or 0) / request.size
        if result.billed_usd is not None:
            self._billed_nanos_a_token = max(self._billed_nanos_a_token or 0, cost.nanos / cost.tokens)
        self.room.thinks |= result.cut_off and not (request.may_be_cut and result.text)
