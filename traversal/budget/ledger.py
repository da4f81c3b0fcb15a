"""One ledger for a tree of agents: reserve, call, settle; grant, return.

No method awaits, so on one event loop each is atomic. Every entry has a key and is written down before
it counts. A step that runs again after a crash meets its own entries and is not charged twice.
"""

import math
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from traversal.budget.limits import Amount, Limit

ROOT = "0"

Write = Callable[[str, dict[str, Any]], None]


class Refused(Exception):
    """The amount does not fit. Nothing was charged."""

    def __init__(self, limit: Limit) -> None:
        super().__init__(limit)
        self.limit = limit


@dataclass
class _Account:
    granted: Amount
    spent: Amount = field(default_factory=Amount)
    """By this agent itself, with reservations at their full size."""
    closed: bool = False
    children: list[str] = field(default_factory=list)


def mend(shares: Sequence[float | None]) -> list[float]:
    """Fractions that sum to at most 1. A missing, zero, negative or NaN share becomes an average one."""
    valid = [share if share is not None and 0 < share < math.inf else None for share in shares]
    given = [min(share, 1e9) for share in valid if share is not None]
    usual = sum(given) / len(given) if given else 1.0
    filled = [usual if share is None else min(share, 1e9) for share in valid]
    # The margin keeps rounding from pushing the sum above 1.
    total = max(1.0, math.fsum(filled) * (1 + 1e-12)) if len(filled) > 1 else max([1.0, *filled])
    return [share / total for share in filled]


class Ledger:
    def __init__(
        self, limit: Amount, seconds: float, write: Write, entries: Mapping[str, dict[str, Any]] | None = None
    ) -> None:
        self._accounts = {ROOT: _Account(limit)}
        self._charges: dict[str, tuple[str, Amount]] = {}
        self._seconds, self._write = seconds, write
        self.halted: Limit | None = None
        """Set when a provider bills more than was reserved. Nothing more is then spent."""
        self._ended = False
        earlier = max((entry["at"] for entry in (entries or {}).values()), default=0.0)
        self._started: float = time.monotonic() - earlier
        for key, entry in (entries or {}).items():
            self._apply(key, entry)

    @property
    def elapsed(self) -> float:
        return time.monotonic() - self._started

    @property
    def seconds_left(self) -> float:
        return self._seconds - self.elapsed

    def granted(self, agent: str) -> Amount:
        return self._accounts[agent].granted

    def used(self, agent: str) -> Amount:
        """Descendants included."""
        account = self._accounts[agent]
        return sum(map(self.used, account.children), account.spent)

    def left(self, agent: str) -> Amount:
        account = self._accounts[agent]
        return account.granted - account.spent - sum(map(self._held, account.children), Amount())

    def _held(self, agent: str) -> Amount:
        account = self._accounts[agent]
        if account.closed:
            return sum(map(self._held, account.children), account.spent)
        return account.granted

    def has(self, key: str) -> bool:
        """Whether there is a charge, or an agent, of this name."""
        return key in self._charges or key in self._accounts

    def lacks(self, agent: str, amount: Amount) -> Limit | None:
        """The limit that would refuse this amount now."""
        if self._ended or self.seconds_left <= 0 or self._accounts[agent].closed:
            return "seconds"
        return self.halted or amount.exceeds(self.left(agent))

    def reserve(self, agent: str, key: str, amount: Amount) -> None:
        """Counts as spent unless it is settled."""
        if key not in self._charges:
            if limit := self.lacks(agent, amount):
                raise Refused(limit)
            self._enter(key, charged=agent, amount=amount.parts)

    def settle(self, key: str, amount: Amount) -> None:
        agent, reserved = self._charges[key]
        self.halted = self.halted or amount.exceeds(reserved)
        self._enter(key, charged=agent, amount=amount.parts)

    def grant(self, parent: str, child: str, amount: Amount) -> None:
        if child not in self._accounts:
            if limit := self.lacks(parent, amount):
                raise Refused(limit)
            self._enter(child, parent=parent, amount=amount.parts)

    def close(self, child: str) -> None:
        """What the child and its descendants have not spent returns to its parent."""
        for descendant in self._accounts[child].children:
            self.close(descendant)
        self._enter(f"{child} closed", closed=child)

    def end(self) -> None:
        """Keeps the time for a later resume, and lets no straggler spend."""
        self._ended = True
        self._enter("end")

    def _enter(self, key: str, **entry: Any) -> None:
        self._write(key, {**entry, "at": self.elapsed})
        self._apply(key, entry)

    def _apply(self, key: str, entry: Mapping[str, Any]) -> None:
        if "charged" in entry:
            account, amount = self._accounts[entry["charged"]], Amount(*entry["amount"])
            account.spent += amount - self._charges.get(key, ("", Amount()))[1]
            self._charges[key] = entry["charged"], amount
        elif "parent" in entry:
            self._accounts[key] = _Account(Amount(*entry["amount"]))
            self._accounts[entry["parent"]].children.append(key)
        elif "closed" in entry:
            self._accounts[entry["closed"]].closed = True
