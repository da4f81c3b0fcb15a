"""litellm behind one door, loaded quietly and offline, and the address and key with which it reaches a model."""

import functools
import importlib.util
import logging
import os
import re
import time
import warnings
from typing import Any

from traversal.errors import UsageError
from traversal.models import gate
from traversal.models.retry import CallFailed, classify, redact

# With no address, litellm would send these providers' requests to OpenAI, or nowhere.
_NEED_AN_ADDRESS = "hosted_vllm lm_studio litellm_proxy openai_like custom_openai xinference infinity"
_PROXIES = ("litellm_proxy", "openrouter")
_CLOSED_WEIGHTS = ("openai", "anthropic", "gemini", "xai", "vertex_ai-language-models")
"""A model that litellm lists under one of these runs nowhere else, so a local server can only be a proxy for it."""
_RELAY_CHECK_SECONDS = 60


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


def provider_of(model: str, api_base: str | None = None) -> tuple[str, str | None]:
    """litellm's name for the provider that serves a model, and the address that litellm knows for it, if any."""
    try:
        # Ollama's other route pastes the tools into the prompt instead of sending them as tools.
        _, provider, _, address = library().get_llm_provider(
            re.sub("^ollama/", "ollama_chat/", model), api_base=api_base
        )
    except Exception:
        raise UsageError(
            f"The model {model!r} is unknown; name it as provider/model, such as openai/gpt-5.5 or ollama_chat/qwen3."
        ) from None
    return str(provider), address


def _ollama_address() -> str:
    """OLLAMA_HOST is Ollama's own setting. It may lack the scheme or the port, and 0.0.0.0 means this machine."""
    if address := os.environ.get("OLLAMA_API_BASE"):
        return address
    host = os.environ.get("OLLAMA_HOST", "").strip().rstrip("/")
    host = re.sub(r"(^|(?<=//))(0\.0\.0\.0|\[::\]|(?=:\d)|$)", "localhost", host, count=1)
    if "://" in host:
        return host
    return f"http://{host}" if re.search(r":\d+", host) else f"http://{host}:11434"


class Endpoint:
    """A model that litellm reaches, with its address and key. Without them, the provider's usual ones apply."""

    def __init__(self, model: str, api_base: str | None = None, api_key: str | None = None) -> None:
        if api_base and not re.fullmatch(r"https?://[^\s/?#@]+(/[^\s?#]*)?", api_base):
            raise UsageError(
                f"The API base {redact(api_base)!r} is not a plain http(s) address; "
                "write it like http://localhost:11434, and keep any key in the environment."
            )
        self.model, self.api_base, self.api_key = model, api_base, api_key
        self.provider, known_address = provider_of(model, api_base)
        self.bare_name = model.partition("/")[2].removeprefix("responses/") or model
        self.is_ollama = self.provider == "ollama_chat"
        if self.is_ollama:
            self.api_base = api_base or _ollama_address()
        elif self.provider in _NEED_AN_ADDRESS.split() or gate.is_loopback(known_address):
            self.api_base = api_base or known_address or os.environ.get(f"{self.provider.upper()}_API_BASE")
            if not self.api_base:
                raise UsageError(
                    f"{model} needs the address of its server; give it with --api-base or in the settings."
                )
        self._relay_check: tuple[float, bool] | None = None

    @property
    def listing(self) -> dict[str, Any]:
        """What litellm's list says of the model: its rates, its window and what it supports. Empty if nothing."""
        for name in (f"{self.provider}/{self.bare_name}", self.bare_name):
            entry: dict[str, Any] = library().model_cost.get(name, {})
            if str(entry.get("litellm_provider")).startswith(self.provider):
                return entry
        return {}

    @functools.cached_property
    def hosted(self) -> bool:
        """Whether it is known to be anything but a model that runs on this machine."""
        if not self.api_base or not gate.is_loopback(self.api_base):
            return True
        maker = library().model_cost.get(self.bare_name.rpartition("/")[2], {}).get("litellm_provider")
        is_proxied = self.provider in _PROXIES or maker in _CLOSED_WEIGHTS
        is_ollama_cloud = bool(re.search(r"[:-]cloud$", self.bare_name))
        return is_proxied or is_ollama_cloud or gate.has_system_proxy(self.api_base)

    def is_relayed(self) -> bool:
        """Whether the local server says that it passes this model on. A copy of a cloud model can have any name."""
        if self._relay_check and time.monotonic() - self._relay_check[0] < _RELAY_CHECK_SECONDS:
            return self._relay_check[1]
        relays = gate.ollama_relays(self.api_base or "", self.bare_name)
        if relays is not None:
            self._relay_check = time.monotonic(), relays
        return bool(relays)

    @functools.cached_property
    def _missing_keys(self) -> list[str]:
        if self.provider in _NEED_AN_ADDRESS.split():
            # litellm does not list their keys, and would send them OpenAI's in place of a missing one.
            name = f"{self.provider.upper()}_API_KEY"
            return [] if self.api_key or os.environ.get(name) else [name]
        found = library().validate_environment(self.model, api_base=self.api_base)
        if self.api_key or found["keys_in_environment"]:
            return []
        return [name for name in found["missing_keys"] if "KEY" in name]

    @property
    def _signs_in(self) -> bool:
        """Cloud platforms also sign in through profiles and roles, which only a request can test."""
        return self.provider.startswith(("bedrock", "vertex", "sagemaker", "azure"))

    def check(self) -> None:
        """Refuses now a model whose every call would fail for want of a key or a library."""
        if not self.api_base and not self._signs_in and self._missing_keys:
            raise UsageError(f"{self.model} needs a key; set {' or '.join(self._missing_keys)} in the environment.")
        if self.provider.startswith("vertex") and not _is_installed("google.auth"):
            raise UsageError(f"{self.model} signs in through google-auth; install it with `pip install google-auth`.")

    def arguments(self) -> dict[str, Any]:
        """What a litellm call to it takes. Retries are ours, so that each is counted."""
        arguments: dict[str, Any] = {"model": self.model, "num_retries": 0, "max_retries": 0}
        is_near = gate.is_loopback(self.api_base)
        if self.api_base:
            arguments["api_base"] = self.api_base
            if is_near and gate.bypass_proxy(self.api_base):
                # A client reads the proxy settings when it is made.
                library().in_memory_llm_clients_cache.flush_cache()
        if self.api_key:
            arguments["api_key"] = self.api_key
        elif self.api_base and self._missing_keys and (is_near or not self._signs_in):
            # A server of one's own may want no key, but the client refuses to send a request without one.
            arguments["api_key"] = "none"
        return arguments

    def explain(self, error: Exception) -> CallFailed:
        """What an error of litellm's means for the caller."""
        overflow = isinstance(error, library().ContextWindowExceededError)
        return classify(error, self.model, self.api_key, overflow)


def _is_installed(module: str) -> bool:
    try:
        return importlib.util.find_spec(module) is not None
    except ModuleNotFoundError:
        return False
