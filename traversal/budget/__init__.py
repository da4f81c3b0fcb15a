"""What a run may spend, and amounts of it. `ledger.py` holds a whole tree of agents to that."""

import math
from dataclasses import asdict, dataclass, fields, replace
from typing import Literal

from traversal.bundled import Bundle
from traversal.errors import UsageError

Limit = Literal["steps", "calls", "tokens", "usd", "seconds", "depth", "overload", "dry"]
"""What can stop a run: one of its own limits, a model's server that stays overloaded, or a sweep's finds drying up."""

NANOS = 10**9
"""Dollars are counted in billionths, so that splitting and returning grants loses nothing to rounding."""


@dataclass(frozen=True, kw_only=True)
class Budget:
    """Limits for a whole tree of agents. One that is None comes from the preset."""

    steps: int | None = None
    """Searches and loaded passages."""
    calls: int | None = None
    """Requests to a chat model, retries included."""
    tokens: int | None = None
    """A chat model's input and output together."""
    usd: float | None = None
    seconds: float | None = None
    """Counted from after downloads and sync."""
    depth: int | None = None
    """Levels of sub-agents; 0 allows none."""
    preset: str | None = None

    def __post_init__(self) -> None:
        for name, value in asdict(self).items():
            if value is None or name == "preset":
                continue
            kinds, kind = ((int, float), "number") if name in ("usd", "seconds") else ((int,), "whole number")
            if isinstance(value, bool) or not isinstance(value, kinds) or not 0 <= value < math.inf:
                raise UsageError(f"The limit on {name} is {value!r}; give a {kind}, 0 or more.")

    def over(self, other: "Budget") -> "Budget":
        """These limits, with the other's where these are None."""
        given = {name: value for name, value in asdict(self).items() if value is not None}
        return replace(other, **given)

    def filled(self, bundle: Bundle, default: str) -> "Budget":
        """These limits, with the preset's where these are None. `default` is the preset if none is named."""
        name = self.preset or default
        preset = bundle.table("budgets", name)
        if wrong := preset.keys() ^ {field.name for field in fields(self)} - {"preset"}:
            raise UsageError(f"The preset {name} must set the six limits and no more; see {min(wrong)!r}.")
        return self.over(Budget(**preset))

    @property
    def amount(self) -> "Amount":
        """The limits that can be split between agents."""
        return Amount(self.steps or 0, self.calls or 0, self.tokens or 0, round((self.usd or 0) * NANOS))


@dataclass(frozen=True)
class Amount:
    """So much of each limit that can be split."""

    steps: int = 0
    calls: int = 0
    tokens: int = 0
    nanos: int = 0

    @property
    def parts(self) -> tuple[int, int, int, int]:
        """Its four numbers, in the order of its fields."""
        return self.steps, self.calls, self.tokens, self.nanos

    def __add__(self, other: "Amount") -> "Amount":
        return Amount(*(a + b for a, b in zip(self.parts, other.parts, strict=True)))

    def __sub__(self, other: "Amount") -> "Amount":
        return Amount(*(a - b for a, b in zip(self.parts, other.parts, strict=True)))

    def part(self, share: float) -> "Amount":
        """A share of it, rounded down, and never below zero."""
        top, bottom = share.as_integer_ratio()
        return Amount(*(max(0, value) * top // bottom for value in self.parts))

    def exceeds(self, other: "Amount") -> Limit | None:
        """The first limit on which this needs more than the other has."""
        names: tuple[Limit, ...] = ("steps", "calls", "tokens", "usd")
        for name, needed, held in zip(names, self.parts, other.parts, strict=True):
            if needed > max(held, 0):
                return name
        return None
