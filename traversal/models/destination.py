"""Where a request really goes. An address on this machine can still lead off it, through a proxy or a relay."""

import ipaddress
import json
import os
import urllib.error
import urllib.request
from urllib.parse import urlsplit

_PROBE_SECONDS = 10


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
