"""litellm behind one door: loaded quietly and offline, its errors sorted, and keys kept out of them."""

import functools
import ipaddress
import logging
import os
import re
import time
import warnings
from dataclasses import dataclass
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from typing import Any, Literal
from urllib.parse import urlsplit

from traversal.errors import TraversalError, UsageError, brief

_SECRET_NAME = re.compile(r"KEY|TOKEN|SECRET|PASSWORD", re.I)
_SECRET_SHAPE = re.compile(r"\b(?:sk-|AIza|gsk_|xai-)[\w*.-]{6,}|(?<=key=)[^\s&'\"]+|(?<=://)[^/\s@]+(?=@)")
_OVERFLOW = re.compile(r"context.{0,12}(length|window|size)|prompt is too long|input token count", re.I)
_LOCAL_PROVIDERS = ("ollama", "ollama_chat")
ATTEMPTS = 4


@functools.cache
def library() -> Any:
    # Importing would otherwise fetch a price list and read any `.env` above the install folder.
    os.environ.setdefault("LITELLM_OFFLINE_MODE", "true")
    os.environ.setdefault("LITELLM_LOCAL_MODEL_COST_MAP", "True")
    os.environ.setdefault("LITELLM_MODE", "PRODUCTION")
    import litellm

    litellm.suppress_debug_info = True
    # pydantic remarks on litellm's own type annotations, which a user can do nothing about.
    warnings.filterwarnings("ignore", ".*ReadOnly", UserWarning, "pydantic")
    logging.getLogger("LiteLLM").setLevel(logging.CRITICAL)
    return litellm


def redact(text: str) -> str:
    """Providers repeat a key in their errors, and those end up in traces."""
    for name, value in os.environ.items():
        if len(value) >= 6 and _SECRET_NAME.search(name):
            text = text.replace(value, "[key]")
    return _SECRET_SHAPE.sub("[key]", text)


class CallFailed(Exception):
    def __init__(
        self, kind: Literal["passing", "overflow", "wrong call", "lasting"], cause: str, wait: float | None = None
    ) -> None:
        super().__init__(cause)
        self.kind, self.wait = kind, wait
        self.unbilled = False
        """The server turned the request down, so it cannot have cost tokens."""


def _retry_after(error: Exception) -> float | None:
    headers = getattr(error, "litellm_response_headers", None) or getattr(getattr(error, "response", 0), "headers", {})
    if not (value := headers.get("retry-after")):
        return None
    try:
        return max(0.0, float(value))
    except ValueError:
        try:
            return max(0.0, (parsedate_to_datetime(value) - datetime.now(UTC)).total_seconds())
        except (ValueError, TypeError):
            return None


@dataclass
class Endpoint:
    model: str
    api_base: str | None = None

    def __post_init__(self) -> None:
        if self.api_base and not re.fullmatch(r"https?://[^\s/?#@]+(/[^\s?#]*)?", self.api_base):
            raise UsageError(
                f"The API base {redact(self.api_base)!r} is not a plain http(s) address; "
                "write it like http://localhost:11434, and keep any key in the environment."
            )
        try:
            # Ollama's other route pastes the tools into the prompt instead of sending them as tools.
            name = re.sub("^ollama/", "ollama_chat/", self.model)
            _, self.provider, _, _ = library().get_llm_provider(name, api_base=self.api_base)
        except Exception:
            raise UsageError(
                f"The model {self.model!r} is unknown; name it as provider/model, such as "
                "anthropic/claude-sonnet-4-5 or ollama_chat/qwen3."
            ) from None
        self.is_ollama = self.provider in _LOCAL_PROVIDERS
        if self.is_ollama and not self.api_base:
            self.api_base = os.environ.get("OLLAMA_API_BASE") or "http://localhost:11434"

    @property
    def hosted(self) -> bool:
        """Anything but a server on this machine. Ollama passes its `cloud` models on to a host."""
        host = urlsplit(self.api_base or "").hostname or ""
        try:
            near = host == "localhost" or ipaddress.ip_address(host).is_loopback
        except ValueError:
            near = False
        return not near or (self.is_ollama and self.model.endswith("cloud"))

    def _missing_keys(self) -> list[str]:
        found = library().validate_environment(self.model, api_base=self.api_base)
        return [] if found["keys_in_environment"] else [k for k in found["missing_keys"] if "KEY" in k]

    def check(self) -> None:
        # Cloud platforms also sign in through profiles and roles, which only a request can test.
        signs_in = self.provider.startswith(("bedrock", "vertex", "sagemaker", "azure"))
        if not self.api_base and not signs_in and (missing := self._missing_keys()):
            raise UsageError(f"{self.model} needs a key; set {' or '.join(missing)} in the environment.")

    @functools.cached_property
    def arguments(self) -> dict[str, Any]:
        """Retries are ours, so that each is counted."""
        arguments: dict[str, Any] = {"num_retries": 0, "max_retries": 0}
        if self.api_base:
            arguments["api_base"] = self.api_base
            if self._missing_keys() and not self.hosted:
                # Local servers want no key, but the client refuses to send a request without one.
                arguments["api_key"] = "none"
        return arguments

    def sort(self, error: Exception) -> CallFailed:
        status = getattr(error, "status_code", 0)
        text = brief(Exception(redact(re.sub(r"litellm\.\w+: ", "", str(error)))), 160)
        if isinstance(error, library().ContextWindowExceededError) or _OVERFLOW.search(str(error)):
            failure = CallFailed("overflow", f"the request was too long for {self.model}")
        elif status in (401, 403):
            failure = CallFailed("wrong call", f"{self.model} refused the key ({text}); set a valid one.")
        elif status == 404 or re.search(r"model '.*' not found", text):
            failure = CallFailed("wrong call", f"{self.model} was not found ({text}); check the model and address.")
        elif status in (408, 409, 429) or status >= 500:
            failure = CallFailed("passing", f"{self.model} failed ({text})", _retry_after(error))
        else:
            failure = CallFailed("lasting", f"{self.model} turned the request down ({text})")
        failure.unbilled = failure.kind in ("overflow", "wrong call") or (400 <= status < 500 and status != 408)
        return failure

    def embed(self, texts: list[str]) -> list[list[float]]:
        return [vector for start in range(0, len(texts), 64) for vector in self._embed(texts[start : start + 64])]

    def _embed(self, texts: list[str]) -> list[list[float]]:
        attempt = 0
        while True:
            try:
                reply = library().embedding(model=self.model, input=texts, timeout=60, **self.arguments)
            except Exception as error:
                failure, attempt = self.sort(error), attempt + 1
                if failure.kind == "wrong call":
                    raise UsageError(str(failure)) from None
                if failure.kind != "passing" or attempt == ATTEMPTS:
                    raise TraversalError(f"Embedding stopped: {failure}; run the command again.") from None
                time.sleep(min(60, pause(failure, attempt)))
            else:
                return [row["embedding"] for row in sorted(reply.data, key=lambda row: row["index"])]


def pause(failure: CallFailed, attempt: int) -> float:
    return failure.wait if failure.wait is not None else 0.25 * 2.0**attempt
