"""One ledger for a tree of agents: reserve, call, settle; grant, return.

It lives in memory, and hands each entry to a `Write` before the entry counts. Every entry has a key, so a step that
runs again after a crash meets its own entries and is not charged twice.
"""

import math
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from typing import Any

from traversal.budget import Amount, Limit

ROOT = "0"
"""The id of the agent that takes the user's question."""

Write = Callable[[str, dict[str, Any]], None]
_LARGEST_SHARE = 1e9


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


@dataclass(frozen=True)
class _Charge:
    agent: str
    amount: Amount
    output_tokens: int | None
    """How many of its tokens are a model's output. Entries of format 1 do not say."""
    usd_is_billed: bool


def normalize_shares(shares: Sequence[float | None]) -> list[float]:
    """Fractions that sum to at most 1. A missing, zero, negative or NaN share becomes an average one."""
    valid = [min(share, _LARGEST_SHARE) if share and 0 < share < math.inf else None for share in shares]
    given = [share for share in valid if share is not None]
    average = sum(given) / len(given) if given else 1.0
    filled = [average if share is None else share for share in valid]
    # The margin keeps rounding from pushing the sum above 1.
    margin = 1 + 1e-12 if len(filled) > 1 else 1
    total = max(1.0, math.fsum(filled) * margin)
    return [share / total for share in filled]


class Ledger:
    """What each agent of a run was granted and has spent. It is safe to share between threads."""

    def __init__(
        self,
        limit: Amount,
        seconds: float,
        write: Write = lambda key, entry: None,
        entries: Mapping[str, dict[str, Any]] | None = None,
        lock: AbstractContextManager[object] | None = None,
    ) -> None:
        """`entries` are those of an earlier attempt. `lock` is the one that `write` takes, if it takes one."""
        self._accounts = {ROOT: _Account(limit)}
        self._charges: dict[str, _Charge] = {}
        self._seconds, self._write, self._lock = seconds, write, lock or threading.RLock()
        self.halted: Limit | None = None
        """Set when a provider bills more than was reserved. Nothing more is then spent."""
        self.ended = False
        earlier = max((entry["at"] for entry in (entries or {}).values()), default=0.0)
        self._started: float = time.monotonic() - earlier
        for key, entry in (entries or {}).items():
            self._apply(key, entry)

    @property
    def elapsed(self) -> float:
        """Seconds that the run has taken, earlier attempts included."""
        return time.monotonic() - self._started

    @property
    def seconds_left(self) -> float:
        """Seconds until the deadline, which is the same for every agent."""
        return self._seconds - self.elapsed

    @property
    def output_tokens(self) -> int | None:
        """How many of all the tokens used were a model's output; None if a charge does not say."""
        with self._lock:
            counts = [charge.output_tokens for charge in self._charges.values() if charge.amount.tokens]
        return None if None in counts else sum(filter(None, counts))

    @property
    def is_all_billed(self) -> bool:
        """Whether there were calls, and the provider reported the cost of each. It is then known even with no price."""
        with self._lock:
            billed = [charge.usd_is_billed for charge in self._charges.values() if charge.amount.tokens]
        return bool(billed) and all(billed)

    def granted(self, agent: str) -> Amount:
        """All that an agent and its descendants may spend."""
        return self._accounts[agent].granted

    def used(self, agent: str) -> Amount:
        """What an agent and its descendants have spent."""
        with self._lock:
            account = self._accounts[agent]
            return sum(map(self.used, account.children), account.spent)

    def left(self, agent: str) -> Amount:
        """What an agent can still spend or grant."""
        with self._lock:
            account = self._accounts[agent]
            return account.granted - account.spent - sum(map(self._held, account.children), Amount())

    def _held(self, agent: str) -> Amount:
        """What a child ties up of its parent's grant: all of its own until it closes."""
        account = self._accounts[agent]
        if account.closed:
            return sum(map(self._held, account.children), account.spent)
        return account.granted

    def has(self, key: str) -> bool:
        """Whether there is a charge, or an agent, of this name."""
        return key in self._charges or key in self._accounts

    def lacks(self, agent: str, amount: Amount) -> Limit | None:
        """The limit that would refuse this amount now."""
        if self.ended or self.seconds_left <= 0 or self._accounts[agent].closed:
            return "seconds"
        # A run that is resumed under lower limits has agents whose grants no longer fit them.
        left_of_run = self.granted(ROOT) - self.used(ROOT)
        return self.halted or amount.exceeds(self.left(agent)) or amount.exceeds(left_of_run)

    def reserve(self, agent: str, key: str, amount: Amount, output_tokens: int = 0) -> None:
        """Charges the most that a step or call can cost, or raises `Refused`. It stays charged unless it is settled."""
        with self._lock:
            if key in self._charges:
                return
            if limit := self.lacks(agent, amount):
                raise Refused(limit)
            self._enter(key, charged=agent, amount=amount.parts, output=output_tokens)

    def settle(
        self,
        key: str,
        amount: Amount,
        output_tokens: int = 0,
        *,
        usd_was_guessed: bool = False,
        usd_is_billed: bool = False,
    ) -> None:
        """Replaces a reservation with what the call really cost.

        Dollars that were only guessed may be passed without halting the run. `usd_is_billed` says that the provider
        reported them.
        """
        with self._lock:
            reserved = self._charges[key]
            promised = replace(amount, nanos=0) if usd_was_guessed else amount
            self.halted = self.halted or promised.exceeds(reserved.amount)
            self._enter(key, charged=reserved.agent, amount=amount.parts, output=output_tokens, billed=usd_is_billed)

    def grant(self, parent: str, child: str, amount: Amount) -> None:
        """Opens a child's account with a part of its parent's, or raises `Refused`."""
        with self._lock:
            if child in self._accounts:
                return
            if limit := self.lacks(parent, amount):
                raise Refused(limit)
            self._enter(child, parent=parent, amount=amount.parts)

    def close(self, child: str) -> None:
        """Returns to its parent what the child and its descendants have not spent."""
        with self._lock:
            for descendant in self._accounts[child].children:
                self.close(descendant)
            self._enter(f"{child} closed", closed=child)

    def end(self) -> None:
        """Keeps the time for a later resume, and lets no straggler spend."""
        with self._lock:
            self.ended = True
            self._enter("end")

    def _enter(self, key: str, **entry: Any) -> None:
        self._write(key, {**entry, "at": self.elapsed})
        self._apply(key, entry)

    def _apply(self, key: str, entry: Mapping[str, Any]) -> None:
        if "charged" in entry:
            charge = _Charge(
                entry["charged"], Amount(*entry["amount"]), entry.get("output"), entry.get("billed", False)
            )
            replaced = self._charges[key].amount if key in self._charges else Amount()
            self._accounts[charge.agent].spent += charge.amount - replaced
            self._charges[key] = charge
        elif "parent" in entry:
            self._accounts[key] = _Account(Amount(*entry["amount"]))
            self._accounts[entry["parent"]].children.append(key)
        elif "closed" in entry:
            self._accounts[entry["closed"]].closed = True
