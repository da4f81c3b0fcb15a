"""Refuses any connection that is not to this machine, apart from model downloads.

conftest.py imports it, and puts its folder on PYTHONPATH so that every Python process that a test starts does too.
"""

import ipaddress
import sys
import traceback

refused = []


def _is_here(host):
    host = host.decode() if isinstance(host, bytes) else host
    try:
        return host in (None, "", "localhost") or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


def _is_downloading():
    return any(
        frame.f_globals.get("__name__", "").startswith("huggingface_hub") for frame, _ in traceback.walk_stack(None)
    )


def _guard(event, arguments):
    if event == "socket.getaddrinfo":
        host = arguments[0]
    elif event in ("socket.connect", "socket.sendto") and isinstance(arguments[1], tuple):
        host = arguments[1][0]
    else:
        return
    if not _is_here(host) and not _is_downloading():
        refused.append(host)
        raise ConnectionRefusedError(f"tests may not reach {host}")


sys.addaudithook(_guard)
