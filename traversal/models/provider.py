"""litellm behind one door: loaded quietly and offline, its errors sorted, and keys kept out of them."""

import contextlib
import functools
import ipaddress
import logging
import os
import re
import warnings
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from typing import Any
from urllib.parse import urlsplit

from traversal.errors import UsageError, brief
from traversal.models.retry import CallFailed

_SECRET_NAME = re.compile(r"KEY|TOKEN|SECRET|PASSWORD", re.I)
_SECRET_SHAPE = re.compile(r"\b(?:sk-|AIza|gsk_|xai-)[\w*.-]{6,}|(?<=key=)[^\s&'\"]+|(?<=://)[^/\s@]+(?=@)")
_OVERFLOW = re.compile(r"context.{0,12}(length|window|size)|prompt is too long|input token count", re.I)


@functools.cache
def library() -> Any:
    """The litellm module, which takes seconds to import."""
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


def redact(text: str, api_key: str | None = None) -> str:
    """The text without keys. Providers repeat a key in their errors, and those end up in traces."""
    if api_key:
        text = text.replace(api_key, "[key]")
    for name, value in os.environ.items():
        if len(value) >= 6 and _SECRET_NAME.search(name):
            text = text.replace(value, "[key]")
    return _SECRET_SHAPE.sub("[key]", text)


def _retry_after(error: Exception) -> float | None:
    """The wait that the reply's header asks for, which is given in seconds or as a date."""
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


def provider_of(model: str, api_base: str | None = None) -> str:
    """litellm's name for the provider that serves a model."""
    try:
        # Ollama's other route pastes the tools into the prompt instead of sending them as tools.
        _, provider, _, _ = library().get_llm_provider(re.sub("^ollama/", "ollama_chat/", model), api_base=api_base)
    except Exception:
        raise UsageError(
            f"The model {model!r} is unknown; name it as provider/model, such as "
            "anthropic/claude-sonnet-4-5 or ollama_chat/qwen3."
        ) from None
    return str(provider)


class Endpoint:
    """A model that litellm reaches, with its address and key. Without them, the provider's usual ones apply."""

    def __init__(self, model: str, api_base: str | None = None, api_key: str | None = None) -> None:
        if api_base and not re.fullmatch(r"https?://[^\s/?#@]+(/[^\s?#]*)?", api_base):
            raise UsageError(
                f"The API base {redact(api_base)!r} is not a plain http(s) address; "
                "write it like http://localhost:11434, and keep any key in the environment."
            )
        self.model, self.api_base, self.api_key = model, api_base, api_key
        self.provider = provider_of(model, api_base)
        self.is_ollama = self.provider == "ollama_chat"
        if self.is_ollama and not self.api_base:
            self.api_base = os.environ.get("OLLAMA_API_BASE") or "http://localhost:11434"

    @property
    def hosted(self) -> bool:
        """Whether it is anything but a server on this machine. Ollama passes its `cloud` models on to a host."""
        host = urlsplit(self.api_base or "").hostname or ""
        try:
            is_loopback = host == "localhost" or ipaddress.ip_address(host).is_loopback
        except ValueError:
            is_loopback = False
        return not is_loopback or (self.is_ollama and self.model.endswith("cloud"))

    def _missing_keys(self) -> list[str]:
        found = library().validate_environment(self.model, api_base=self.api_base)
        if self.api_key or found["keys_in_environment"]:
            return []
        return [name for name in found["missing_keys"] if "KEY" in name]

    def check(self) -> None:
        """Refuses now a model whose every call would fail for want of a key."""
        # Cloud platforms also sign in through profiles and roles, which only a request can test.
        signs_in = self.provider.startswith(("bedrock", "vertex", "sagemaker", "azure"))
        if not self.api_base and not signs_in and (missing := self._missing_keys()):
            raise UsageError(f"{self.model} needs a key; set {' or '.join(missing)} in the environment.")

    @functools.cached_property
    def arguments(self) -> dict[str, Any]:
        """What every litellm call to it takes. Retries are ours, so that each is counted."""
        arguments: dict[str, Any] = {"model": self.model, "num_retries": 0, "max_retries": 0}
        if self.api_base:
            arguments["api_base"] = self.api_base
        if self.api_key:
            arguments["api_key"] = self.api_key
        elif not self.hosted and self._missing_keys():
            # Local servers want no key, but the client refuses to send a request without one.
            arguments["api_key"] = "none"
        return arguments

    def explain(self, error: Exception) -> CallFailed:
        """What an error of litellm's means for the caller."""
        overflow = isinstance(error, library().ContextWindowExceededError)
        return classify(error, self.model, self.api_key, overflow)


def classify(error: Exception, model: str, api_key: str | None = None, overflow: bool = False) -> CallFailed:
    """Sorts a client library's error by its HTTP status, and words it with no key in it."""
    status = getattr(error, "status_code", None) or 0
    text = brief(Exception(redact(re.sub(r"litellm\.\w+: ", "", str(error)), api_key) or type(error).__name__), 160)
    turned_down = 400 <= status < 500 and status != 408
    if overflow or _OVERFLOW.search(str(error)):
        return CallFailed("overflow", f"the request was too long for {model}", unbilled=True)
    if status in (401, 403):
        return CallFailed("wrong call", f"{model} refused the key ({text}); set a valid one.", unbilled=True)
    if status == 404 or re.search(r"model '.*' not found", text):
        return CallFailed("wrong call", f"{model} was not found ({text}); check the model and address.", unbilled=True)
    if status in (408, 409, 429) or status >= 500:
        return CallFailed("transient", f"{model} failed ({text})", _retry_after(error), turned_down)
    cause = "turned the request down" if status else "failed"
    return CallFailed("permanent", f"{model} {cause} ({text})", unbilled=turned_down)
