"""How a call to a model fails, and the one loop that tries it again."""

import asyncio
import random
from collections.abc import Awaitable, Callable
from typing import Literal, TypeVar

T = TypeVar("T")

FailureKind = Literal["transient", "overloaded", "overflow", "wrong call", "permanent"]

PAUSES: dict[FailureKind, tuple[float, ...]] = {"transient": (0.5, 1, 2), "overloaded": (2, 4, 8, 16, 32)}
"""Seconds before each further attempt. An overload lasts a while; a server that is down should be reported soon."""
_TIMES_TOLD_TO_WAIT = 3
_LONGEST_PAUSE_SECONDS = 120
"""For calls that have no deadline."""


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
