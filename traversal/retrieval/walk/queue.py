"""The queue: the one order in which an agent's candidates are shown, loaded and returned."""

from collections.abc import Sequence

from pydantic import BaseModel

_FRONT = 40


class Queue(BaseModel):
    """First what the navigator placed, then the hits of its latest search, then the rest by probability."""

    ids: list[int] = []
    placed: int = 0
    """The navigator chose the order of so many at the head. Nothing else ever moves them."""
    hits: list[int] = []
    dropped: list[int] = []

    @property
    def front(self) -> list[int]:
        """The part that events and navigators are shown."""
        return self.ids[:_FRONT]

    def refill(self, by_probability: Sequence[int]) -> list[int]:
        """Takes the candidates in their new order. Returns those that joined the front."""
        before = set(self.front)
        head = self.ids[: self.placed]
        excluded = {*head, *self.dropped}
        tail = [id for id in dict.fromkeys([*self.hits, *by_probability]) if id not in excluded]
        self.ids = head + tail
        return [id for id in self.front if id not in before]

    def show_hits(self, hits: Sequence[int]) -> None:
        """Puts a search's hits right behind what the navigator placed, even those that it had dropped."""
        self.hits = list(hits)
        self.dropped = [id for id in self.dropped if id not in hits]
        self.refill(self.ids)

    def insert(self, ids: Sequence[int], at: int) -> list[int]:
        """Places passages from `at` on, which counts from 1. Returns those that overtook another."""
        ids, before = list(dict.fromkeys(ids)), list(self.ids)
        if not ids:
            return []
        self.remove(ids)
        index = min(max(at, 1) - 1, len(self.ids))
        self.ids[index:index] = ids
        self.placed = max(self.placed, index) + len(ids)
        self.dropped = [id for id in self.dropped if id not in ids]
        return [id for id in ids if id in before and self.ids.index(id) < before.index(id)]

    def remove(self, ids: Sequence[int]) -> None:
        """Takes passages out, as when they are loaded."""
        gone = set(ids)
        self.placed -= sum(id in gone for id in self.ids[: self.placed])
        self.ids = [id for id in self.ids if id not in gone]
        self.hits = [id for id in self.hits if id not in gone]

    def drop(self, ids: Sequence[int]) -> None:
        """Takes passages out, and keeps neighbours from bringing them back."""
        self.remove(ids)
        self.dropped += ids
