"""The privacy gate. Every request to a model passes it, with the modules that its text came from.

An embedder or a ranker is only ever handed out inside a `Clearance`, and `MeteredChat` asks one before each attempt.
The check reads the store each time, so a module that becomes local-only is protected even from a run under way.
"""

import ipaddress
import json
import os
import urllib.error
import urllib.request
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from urllib.parse import urlsplit

from traversal.documents import Module, View
from traversal.errors import UsageError
from traversal.models import Embedder, Model, Ranker, Vectors
from traversal.text import secrets

_PROBE_SECONDS = 10


class Withheld(UsageError):
    """A request would have taken local-only text off this machine. Nothing was sent."""


def may_leave(model: Model) -> bool:
    """Whether text given to a model may leave this machine. This can take a request to a local server."""
    return model.hosted or model.is_relayed()


class Gate:
    """Decides which text each model may be sent."""

    def __init__(self, local_only_among: Callable[[Iterable[int]], list[str]]) -> None:
        """`local_only_among` names those of some modules that are local-only now."""
        self.local_only_among = local_only_among

    def clearance(self, modules: Iterable[int]) -> "Clearance":
        """For requests whose text comes from these modules."""
        return Clearance(self, frozenset(modules))

    def allows(self, model: Model, module: Module) -> bool:
        """Whether a model may read a module, so that work which would be refused is not begun."""
        return not (module.local_only and may_leave(model))

    def narrow(self, view: View, models: Sequence[Model]) -> tuple[View, list[Module]]:
        """The view without the modules that any of these models may not read, and those modules."""
        left_out = [module for module in view.modules if not all(self.allows(model, module) for model in models)]
        return replace(view, modules=tuple(module for module in view.modules if module not in left_out)), left_out


@dataclass(frozen=True)
class Clearance:
    """Says where the text of some requests came from."""

    gate: Gate
    modules: frozenset[int]

    def is_private(self) -> bool:
        """Whether any of that text is local-only."""
        return bool(self.gate.local_only_among(self.modules))

    def check(self, model: Model) -> None:
        """Raises `Withheld` if that text may not go to this model. It blocks."""
        private = self.gate.local_only_among(self.modules)
        if private and may_leave(model):
            raise Withheld(
                f"The module {private[0]!r} is local-only, and {model.name} is hosted; use a model on this machine."
            )


class _Gated:
    def __init__(self, model: Embedder | Ranker, clearance: Clearance) -> None:
        self.name, self.hosted = model.name, model.hosted
        self.is_relayed, self.prepare = model.is_relayed, model.prepare
        self._clearance = clearance

    def _masked(self, text: str) -> str:
        """A question, or text that an earlier release stored, may still hold a secret."""
        return secrets.mask(text) if self.hosted else text


class GatedEmbedder(_Gated):
    """An `Embedder` that checks its clearance before each request."""

    def __init__(self, embedder: Embedder, clearance: Clearance) -> None:
        super().__init__(embedder, clearance)
        self._embedder = embedder

    def embed(self, texts: Sequence[str], asked: bool = False) -> Vectors:
        """The embedder's vectors, if it may be sent these texts."""
        self._clearance.check(self._embedder)
        return self._embedder.embed(list(map(self._masked, texts)), asked)


class GatedRanker(_Gated):
    """A `Ranker` that checks its clearance before each request."""

    def __init__(self, ranker: Ranker, clearance: Clearance) -> None:
        super().__init__(ranker, clearance)
        self._ranker = ranker

    def score(self, pairs: Sequence[tuple[str, str]]) -> list[float]:
        """The ranker's scores, if it may be sent these pairs."""
        self._clearance.check(self._ranker)
        return self._ranker.score([(self._masked(question), self._masked(text)) for question, text in pairs])


def is_loopback(address: str | None) -> bool:
    """Whether an address names this machine."""
    host = urlsplit(address or "").hostname or ""
    try:
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


def bypass_proxy(address: str) -> bool:
    """Adds an address's host to NO_PROXY, if the environment names a proxy. Returns whether that changed anything.

    HTTP clients send even loopback requests to HTTP_PROXY, and each provider has a client of its own.
    """
    proxies, host = urllib.request.getproxies_environment(), urlsplit(address).hostname or ""
    exempt = [name.strip() for name in proxies.pop("no", "").split(",") if name.strip()]
    if not proxies or host in exempt or exempt == ["*"]:
        return False
    os.environ["NO_PROXY"] = os.environ["no_proxy"] = ",".join([*exempt, host])
    return True


def has_system_proxy(address: str) -> bool:
    """Whether the system's own settings, on Windows or macOS, send this address to a proxy."""
    if urllib.request.getproxies_environment():
        return False
    return bool(urllib.request.getproxies()) and not urllib.request.proxy_bypass(urlsplit(address).hostname or "")


def ollama_relays(address: str, model: str) -> bool | None:
    """Asks a server on this machine whether it is an Ollama that passes this model on to its cloud.

    It is None if the server is down. If the server is up and does not say, the answer is the cautious one.
    """
    base = address.rstrip("/").removesuffix("/v1")
    body = json.dumps({"model": model}).encode()
    request = urllib.request.Request(f"{base}/api/show", body, {"Content-Type": "application/json"})
    try:
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(
            request, timeout=_PROBE_SECONDS
        ) as reply:
            shown = json.load(reply)
    except urllib.error.HTTPError as error:
        # Any other server has no such route.
        return error.code >= 500 and error.code != 501
    except ValueError:
        return False
    except OSError as error:
        return None if isinstance(getattr(error, "reason", None), ConnectionRefusedError) else True
    return isinstance(shown, dict) and bool(shown.get("remote_host") or shown.get("remote_model"))
