"""How a call to a model fails, what a provider's error means, and the one loop that tries again."""

import asyncio
import contextlib
import os
import random
import re
from collections.abc import Awaitable, Callable
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from typing import Literal, TypeVar

from traversal.errors import brief

T = TypeVar("T")

FailureKind = Literal["transient", "overloaded", "overflow", "wrong call", "permanent"]

PAUSES: dict[FailureKind, tuple[float, ...]] = {"transient": (0.5, 1, 2), "overloaded": (2, 4, 8, 16, 32)}
"""Seconds before each further attempt. An overload lasts a while; a server that is down should be reported soon."""
_TIMES_TOLD_TO_WAIT = 3
_LONGEST_PAUSE_SECONDS = 120
"""For calls that have no deadline."""

_SECRET_NAME = re.compile(r"KEY|TOKEN|SECRET|PASSWORD", re.I)
_SECRET_SHAPE = re.compile(r"\b(?:sk-|AIza|gsk_|xai-)[\w*.-]{6,}|(?<=key=)[^\s&'\"]+|(?<=://)[^/\s@]+(?=@)")
_OVERFLOW = re.compile(r"context.{0,12}(length|window|size|limit)|prompt is too long|input token count", re.I)
# "maximum context length is 4096", "context size (4096 tokens)", "210000 tokens > 200000 maximum", "must be <= 4096"
_WINDOW = re.compile(
    r"(?:context.{0,12}(?:length|window|size)(?: is| of| only|\W){0,4}|> |<= |allowed \()(\d{3,})", re.I
)
# Gemini's `"retryDelay": "37s"`, and OpenAI's or Groq's "try again in 1m2.5s" or "in 250ms"
_WAIT = re.compile(r"(?:retryDelay\W+|(?:try again|retry) (?:in|after) )((?:[\d.]+ ?(?:ms|h|m|s))+)", re.I)
# Ollama and litellm, OpenRouter, vLLM, llama.cpp, and OpenAI's own wording
_NO_TOOLS = re.compile(
    r"not support.{0,40}\b(tools?|function.call)|support tool use|tool.choice.{0,10}requires|tools param requires"
    r"|\b(tools?|function.calling)\b.{0,20}not (supported|enabled)",
    re.I,
)
_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600}
_OVERLOADED = (429, 503, 529)


class CallFailed(Exception):
    """One attempt at a model failed. Its kind says whether another is worth making; a `wrong call` is the user's."""

    def __init__(self, kind: FailureKind, cause: str, wait: float | None = None, unbilled: bool = False) -> None:
        super().__init__(cause)
        self.kind = kind
        self.wait = wait
        """Seconds that the server asked for before the next attempt."""
        self.unbilled = unbilled
        """The server turned the request down, so it cannot have cost tokens."""
        self.lacks_tools = False
        """The request was turned down because the model or its server takes no tools."""
        self.window: int | None = None
        """After an overflow, the tokens that the server says it takes."""


async def with_retries(attempt: Callable[[], Awaitable[T]], may_wait: Callable[[float], None] | None = None) -> T:
    """Makes attempts until one succeeds or fails for good. Libraries' own retries are off, so each one is counted.

    `may_wait` hears how long the pause before the next attempt would be, and raises to give up instead.
    """
    failures = 0
    while True:
        try:
            return await attempt()
        except CallFailed as failure:
            pause = _pause(failure, failures)
            if pause is None or (not may_wait and pause > _LONGEST_PAUSE_SECONDS):
                raise
        failures += 1
        if may_wait:
            may_wait(pause)
        await asyncio.sleep(pause)


def _pause(failure: CallFailed, earlier_failures: int) -> float | None:
    """None if there should be no further attempt."""
    pauses = PAUSES.get(failure.kind, ())
    if failure.wait is not None and pauses:
        return failure.wait if earlier_failures < _TIMES_TOLD_TO_WAIT else None
    if earlier_failures >= len(pauses):
        return None
    # Sub-agents that failed together should not all come back together.
    return pauses[earlier_failures] * random.uniform(1, 1.25)


def redact(text: str, api_key: str | None = None) -> str:
    """The text without keys. Providers repeat a key in their errors, and those end up in traces."""
    if api_key:
        text = text.replace(api_key, "[key]")
    for name, value in os.environ.items():
        if len(value) >= 6 and _SECRET_NAME.search(name):
            text = text.replace(value, "[key]")
    return _SECRET_SHAPE.sub("[key]", text)


def classify(error: Exception, model: str, api_key: str | None = None, overflow: bool = False) -> CallFailed:
    """Sorts a client library's error by its HTTP status and its body."""
    status, body = getattr(error, "status_code", None) or 0, f"{error} {getattr(error, 'body', None) or ''}"
    text = brief(Exception(redact(re.sub(r"litellm\.\w+: ", "", str(error)), api_key) or type(error).__name__), 160)
    turned_down = 400 <= status < 500 and status != 408
    if overflow or (_OVERFLOW.search(body) and status != 429):
        stated = _WINDOW.search(body)
        failure = CallFailed("overflow", f"the request was too long for {model}", unbilled=True)
        failure.window = int(stated[1]) if stated else None
        return failure
    if _NO_TOOLS.search(body):
        failure = CallFailed("wrong call", f"{model} takes no tools ({text}); use --navigator guided.", unbilled=True)
        failure.lacks_tools = True
        return failure
    if status in (401, 403):
        return CallFailed("wrong call", f"{model} refused the key ({text}); set a valid one.", unbilled=True)
    if status == 404 or re.search(r"model '.*' not found", text):
        return CallFailed("wrong call", f"{model} was not found ({text}); check the model and address.", unbilled=True)
    if "tool_use_failed" in body:
        # The model wrote a call that its server could not parse, and may well do better the next time.
        return CallFailed("transient", f"{model} wrote a broken tool call ({text})", wait=0)
    if "insufficient_quota" in body:
        return CallFailed("permanent", f"the account for {model} has no credit left ({text})", unbilled=True)
    # Each client library has classes of its own for a connection that failed.
    is_unreachable = not status and any(re.search("Connect|Timeout", kind.__name__) for kind in type(error).__mro__)
    if status in (408, 409, 429) or status >= 500 or is_unreachable:
        is_overloaded = status in _OVERLOADED or "overloaded" in body.lower()
        wait = _wait_in_header(error)
        kind: FailureKind = "overloaded" if is_overloaded else "transient"
        return CallFailed(kind, f"{model} failed ({text})", _wait_in_body(body) if wait is None else wait, turned_down)
    cause = "turned the request down" if status else "failed"
    return CallFailed("permanent", f"{model} {cause} ({text})", unbilled=turned_down)


def _wait_in_header(error: Exception) -> float | None:
    """Retry-After is given in seconds or as a date."""
    response = getattr(error, "response", None)
    headers = getattr(error, "litellm_response_headers", None) or getattr(response, "headers", {})
    value = headers.get("retry-after")
    if not value:
        return None
    with contextlib.suppress(ValueError):
        return max(0.0, float(value))
    with contextlib.suppress(ValueError, TypeError):
        return max(0.0, (parsedate_to_datetime(value) - datetime.now(UTC)).total_seconds())
    return None


def _wait_in_body(body: str) -> float | None:
    stated = _WAIT.search(body)
    if not stated:
        return None
    parts = re.findall(r"(\d+(?:\.\d+)?) ?(ms|h|m|s)", stated[1].lower())
    return sum(float(number) * _SECONDS[unit] for number, unit in parts)
