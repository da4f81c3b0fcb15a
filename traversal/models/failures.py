"""What a provider's error means for the caller, in words that hold no key."""

import contextlib
import os
import re
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime

from traversal.errors import brief
from traversal.models.retry import CallFailed, FailureKind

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
