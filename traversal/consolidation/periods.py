"""Days, weeks, months and years, and how their summaries hang together."""

from dataclasses import dataclass
from datetime import date, timedelta
from typing import Literal

from traversal.store import Store
from traversal.store.derived import Derived

Span = Literal["day", "week", "month", "year"]
SPANS: tuple[Span, ...] = ("day", "week", "month", "year")
_WHOLES: dict[Span, tuple[Span, ...]] = {"day": ("week", "month"), "week": (), "month": ("year",), "year": ()}


@dataclass(frozen=True)
class Period:
    module: int
    frame: str
    kind: Span
    first: date

    @property
    def last(self) -> date:
        if self.kind == "month":
            return (self.first + timedelta(31)).replace(day=1) - timedelta(1)
        return (
            date(self.first.year, 12, 31) if self.kind == "year" else self.first + timedelta(6 * (self.kind == "week"))
        )

    @property
    def name(self) -> str:
        return (
            f"week of {self.first}"
            if self.kind == "week"
            else str(self.first)[: {"month": 7, "year": 4}.get(self.kind, 10)]
        )

    def key(self, day: date | None = None) -> str:
        """Keys of one frame sort by date."""
        return f"{self.frame}|{day or self.first}"

    @property
    def wholes(self) -> list["Period"]:
        """Those whose summaries are written from this one's."""
        day = self.first
        firsts = {"week": day - timedelta(day.weekday()), "month": day.replace(day=1), "year": date(day.year, 1, 1)}
        return [Period(self.module, self.frame, kind, firsts[kind]) for kind in _WHOLES[self.kind]]

    def within(self, store: Store, kind: str) -> list[Derived]:
        return store.derived.keyed(self.module, kind, self.key(), f"{self.key(self.last)}~")[::-1]

    def parts(self, store: Store) -> list[Derived]:
        return [] if self.kind == "day" else self.within(store, "month" if self.kind == "year" else "day")

    def previous(self, store: Store) -> list[Derived]:
        return store.derived.keyed(self.module, self.kind, f"{self.frame}|", self.key(self.first - timedelta(1)), 1)


def of(summary: Derived) -> Period | None:
    frame, _, first = summary.key.rpartition("|")
    return Period(summary.module, frame, summary.kind, date.fromisoformat(first)) if summary.kind in SPANS else None
