"""Days, weeks, months and years, and how their summaries hang together."""

from dataclasses import dataclass
from datetime import date, timedelta
from typing import Literal

from traversal.store import Store
from traversal.store.records.derived import Derived

PeriodUnit = Literal["day", "week", "month", "year"]
SPANS: tuple[PeriodUnit, ...] = ("day", "week", "month", "year")
"""In the order of writing: each summary is made from those of a shorter span."""


@dataclass(frozen=True)
class Period:
    """A day, week, month or year of one module's episodes in one frame, which gets one summary."""

    module: int
    frame: str
    kind: PeriodUnit
    first: date

    @property
    def last(self) -> date:
        """The last day that the period covers."""
        if self.kind == "day":
            return self.first
        if self.kind == "week":
            return self.first + timedelta(days=6)
        if self.kind == "month":
            next_month = (self.first + timedelta(days=31)).replace(day=1)
            return next_month - timedelta(days=1)
        return date(self.first.year, 12, 31)

    @property
    def name(self) -> str:
        """The label that readers see: `2024-03-04`, `week of 2024-03-04`, `2024-03` or `2024`."""
        if self.kind == "day":
            return str(self.first)
        if self.kind == "week":
            return f"week of {self.first}"
        if self.kind == "month":
            return f"{self.first.year:04}-{self.first.month:02}"
        return f"{self.first.year:04}"

    def key(self, day: date | None = None) -> str:
        """Makes the key that the summary is stored under, or that of another day in the same frame.

        Keys of one frame sort by date.
        """
        return f"{self.frame}|{day or self.first}"

    @property
    def parents(self) -> list["Period"]:
        """The longer periods whose summaries are written from this one's.

        A week has none, since it can straddle two months.
        """
        day = self.first
        if self.kind == "day":
            week = Period(self.module, self.frame, "week", day - timedelta(days=day.weekday()))
            month = Period(self.module, self.frame, "month", day.replace(day=1))
            return [week, month]
        if self.kind == "month":
            return [Period(self.module, self.frame, "year", date(day.year, 1, 1))]
        return []

    def within(self, store: Store, kind: str) -> list[Derived]:
        """Fetches the summaries or themes of one kind that start in this period, the earliest first."""
        # A theme's key has a number after its date, and "~" sorts after any such ending.
        return store.derived.keyed(self.module, kind, self.key(), f"{self.key(self.last)}~")[::-1]

    def parts(self, store: Store) -> list[Derived]:
        """Fetches the summaries that this one is written from: months for a year, and days for a week or month."""
        if self.kind == "day":
            return []
        return self.within(store, "month" if self.kind == "year" else "day")

    def previous(self, store: Store) -> list[Derived]:
        """Fetches the latest earlier summary of the same kind, as a list of one or none."""
        day_before = self.first - timedelta(days=1)
        return store.derived.keyed(self.module, self.kind, f"{self.frame}|", self.key(day_before), 1)


def of(summary: Derived) -> Period | None:
    """Finds the period that a summary covers. Any other derived item, a theme included, has none."""
    if summary.kind not in SPANS:
        return None
    frame, _, first = summary.key.rpartition("|")
    return Period(summary.module, frame, summary.kind, date.fromisoformat(first))
