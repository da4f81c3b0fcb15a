"""The numbered queue of passages that an agent may load next."""

from collections.abc import Mapping, Sequence

from pydantic import BaseModel

_LENGTH = 40


class Queue(BaseModel):
    ids: list[int] = []
    placed: int = 0
    """The navigator chose the order of so many at the head. New candidates never jump ahead of them."""
    dropped: list[int] = []

    def offer(self, chances: Mapping[int, float], fresh: Sequence[int]) -> list[int]:
        """Puts each fresh candidate before the first one with a lower chance. Returns those that joined."""
        before = set(self.ids)
        head = self.ids[: self.placed]
        fresh = [id for id in fresh if id not in self.dropped and id not in head]
        tail = [id for id in self.ids[self.placed :] if id not in fresh and id in chances]
        for id in fresh:
            lower = (at for at, other in enumerate(tail) if chances[other] < chances[id])
            tail.insert(next(lower, len(tail)), id)
        self.ids = head + tail[:_LENGTH]
        return [id for id in self.ids if id not in before]

    def insert(self, ids: Sequence[int], at: int) -> list[int]:
        """`at` counts from 1. Returns the ids that overtook another."""
        ids, before = list(dict.fromkeys(ids)), list(self.ids)
        self.remove(ids)
        at = min(max(at, 1) - 1, len(self.ids))
        self.ids[at:at] = ids
        self.placed = max(self.placed, at) + len(ids) if ids else self.placed
        self.dropped = [id for id in self.dropped if id not in ids]
        return [id for id in ids if id in before and self.ids.index(id) < before.index(id)]

    def remove(self, ids: Sequence[int]) -> None:
        self.placed -= sum(id in ids for id in self.ids[: self.placed])
        self.ids = [id for id in self.ids if id not in ids]

    def drop(self, ids: Sequence[int]) -> None:
        self.remove(ids)
        self.dropped += ids
