"""How a call to a model fails, and the one loop that tries it again."""

import asyncio
import math
from collections.abc import Awaitable, Callable
from typing import Literal, TypeVar

T = TypeVar("T")

ATTEMPTS = 4
_LONGEST_PAUSE_SECONDS = 60
"""For calls that have no deadline."""

FailureKind = Literal["transient", "overflow", "wrong call", "permanent"]


class CallFailed(Exception):
    """One attempt at a model failed. Only a `transient` failure is worth another; a `wrong call` is the user's."""

    def __init__(self, kind: FailureKind, cause: str, wait: float | None = None, unbilled: bool = False) -> None:
        super().__init__(cause)
        self.kind = kind
        self.wait = wait
        """Seconds that the server asked for before the next attempt."""
        self.unbilled = unbilled
        """The server turned the request down, so it cannot have cost tokens."""


async def with_retries(attempt: Callable[[], Awaitable[T]], may_wait: Callable[[float], None] | None = None) -> T:
    """Makes attempts until one succeeds or fails for good. Libraries' own retries are off, so each one is counted.

    `may_wait` hears how long the pause before the next attempt would be, and raises to give up instead.
    """
    failures = 0
    while True:
        try:
            return await attempt()
        except CallFailed as failure:
            failures += 1
            if failure.kind != "transient" or failures == ATTEMPTS:
                raise
            pause = 0.25 * 2.0**failures if failure.wait is None else failure.wait
        if may_wait:
            may_wait(pause)
        await asyncio.sleep(min(pause, math.inf if may_wait else _LONGEST_PAUSE_SECONDS))
