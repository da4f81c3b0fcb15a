"""Prices a sweep, and cuts the head of its queue into slices that the budget can pay for."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from traversal.agent.run import Run
from traversal.agent.state import Agent
from traversal.agent.sweeping.material import shown
from traversal.agent.sweeping.progress import Progress
from traversal.answers.sweeps import SweepState
from traversal.budget import Amount
from traversal.budget.ledger import Refused
from traversal.models.limits import estimate, typical
from traversal.text import words

_SLACK = 0.25
"""A slice may be so much longer or shorter, in order to end where a block does."""
_LEAST_WORTH_A_CALL = 300
"""Tokens. With less room, a call would be nearly all instructions."""
_FIRST_SLICES, _FIRST_SHARE = 2, 0.25
"""A long sweep starts with so many slices of this share of a full one. Later ones are as long as all that was read."""
_SMALL_SLICES = 3
"""About how many more slices the small ones make."""
_LARGEST = 2
"""When calls are short, a slice can be about so many times its usual size."""
_MARGIN = 1500
"""Tokens that even the smallest last slice must be able to reserve."""
_PLACES_CHARACTERS = 80
"""For naming where else a text stands."""


class Slice(NamedTuple):
    """The passages of one sub-agent, the likeliest first, and what it may spend."""

    passages: list[int]
    grant: Amount


class Slicer:
    """Cuts one slice at a time, since each that ends returns what it did not spend. It reads the store."""

    def __init__(self, run: Run, agent: Agent, sweep: SweepState, progress: Progress) -> None:
        self._run, self._agent, self._sweep, self._progress = run, agent, sweep, progress
        self._material, self._copies = progress.material, progress.copies
        slice_words = run.costs.slice_words(agent) if run.costs else run.slice_role.workspace_words
        self._full = slice_words * words.CHARACTERS_A_WORD
        self._most_characters, self._first_slices = math.inf, float(_FIRST_SLICES)
        self.holds_back = True
        """Whether enough is kept for the parent's last turn."""

    def _pool(self) -> Amount:
        held = self._run.cost_of_answer(self._agent) if self.holds_back else Amount()
        return self._run.ledger.left(self._agent.id) - held

    def _slices_allowed(self, pool: Amount) -> int:
        return min(pool.steps, pool.calls) if self._run.costs else pool.steps

    def price(self, running: Sequence[Slice] = ()) -> Amount:
        """About what it takes to read what is waiting and `running`, in slices of the usual size."""
        size = self._progress.size_waiting + sum(self._material.size_of(one.passages) for one in running)
        size += _PLACES_CHARACTERS * len(self._copies)
        slices = math.ceil(size / self._full) + _SMALL_SLICES * self._starts_small(size, self._pool())
        costs = self._run.costs
        spent = costs.of_reading(self._agent, self._sweep, typical(size), slices) if costs and size else Amount()
        return replace(spent, steps=slices)

    def covers(self) -> bool:
        """Whether the budget should last for what is waiting, in larger slices if need be."""
        pool, price = self._pool(), self.price()
        if self._slices_allowed(pool) * min(_LARGEST * self._full, self._most_characters) < self._progress.size_waiting:
            return False
        with_margin = 1 + _MARGIN / price.tokens if price.tokens else 1
        return not Amount(tokens=price.tokens, nanos=price.nanos).part(with_margin).exceeds(pool)

    def _starts_small(self, size: int, pool: Amount) -> bool:
        """A scope of a wave or two is read at once, unless it may stop early. Small slices also take spare calls."""
        is_long = size > self._full * (1 if self._sweep.may_stop else 2 * self._run.concurrency)
        return is_long and self._slices_allowed(pool) > self._affordable(size, pool) / self._full / 1.5 + 1

    def _affordable(self, size: int, pool: Amount) -> float:
        return min(size, 4 * pool.tokens) if self._run.costs else size

    def serve_on_demand(self, most_bytes: float) -> None:
        """For readers that ask when they are ready, and so cannot be kept waiting."""
        self._most_characters, self._first_slices = most_bytes, math.inf
        self._full = min(self._full, int(most_bytes))

    def halve(self, failed: Sequence[int]) -> None:
        """Makes later slices half the size of one that failed, in case it was too long for its model."""
        self._most_characters = min(self._most_characters, self._material.size_of(failed) / 2)

    def cut(self, running: Sequence[Slice]) -> Slice | None:
        """The next slice from the head of the queue. None if it must wait for a running one; `Refused` if unpaid."""
        pool, size, read = self._pool(), self._progress.size_waiting, self._progress.size_read
        # What a running slice holds beyond its one call will most likely come back.
        spare = sum((replace(one.grant, steps=0) - Amount(calls=1) for one in running), pool)
        wanted = self._affordable(size, spare)
        count = max(1, min(math.ceil(wanted / self._full), self._slices_allowed(spare)))
        room = wanted / count
        if read < self._full and self._starts_small(size + read, spare):
            if not read and len(running) >= self._first_slices:
                return None
            room = max(self._full * _FIRST_SHARE, read)
        ids, tokens = self._take(self._progress.queue.ids, room)
        while (need := self._need(sum(tokens))) is None or need.exceeds(pool):
            if need and running:
                return None
            if len(ids) == 1 or (need and sum(tokens) < _LEAST_WORTH_A_CALL):
                raise Refused((need and need.exceeds(pool)) or "tokens")
            kept = len(ids) * 7 // 8
            ids, tokens = ids[:kept], tokens[:kept]
        # Beyond its one call, a slice gets room to try again. No more than this, or others would wait for it.
        share = pool.part(1 / min(count, self._run.concurrency))
        return Slice(ids, replace(Amount(*map(max, need.parts, share.parts)), steps=1))

    def _take(self, waiting: list[int], room: float) -> tuple[list[int], list[int]]:
        """The passages that fill the room, and the tokens of each, counted high."""
        corpus = self._run.corpus
        # No request holds more characters than this, and the rest need not be looked up.
        ids = waiting[: self._end(waiting, min(room, self._most_characters, self._run.slice_role.context_tokens * 4))]
        passages = corpus.passages(ids)
        copies = {id: corpus.passages(self._copies[id]) for id in ids if id in self._copies}
        texts = dict(
            zip((passage.id for passage in passages), shown(passages, copies, self._material.links), strict=True)
        )
        return ids, [estimate(texts.get(id, "")) for id in ids]

    def _end(self, waiting: list[int], room: float) -> int:
        """How many passages fill the room. A block is not split if its start or end is near."""
        sizes = itertools.accumulate(self._material.size.get(id, 0) for id in waiting)
        reached = list(itertools.takewhile(lambda size: size <= room * (1 + _SLACK), sizes))
        blocks = [self._material.block_of.get(id) for id in waiting[: len(reached) + 1]] + [None]
        borders = [
            count
            for count, size in enumerate(reached, 1)
            if size >= room * (1 - _SLACK) and blocks[count - 1] != blocks[count]
        ]
        full = sum(size < room for size in reached) + 1
        return min(borders, key=lambda count: abs(count - full), default=full)

    def _need(self, tokens: int) -> Amount | None:
        costs = self._run.costs
        cost = costs.of_slice(self._agent, self._sweep, tokens) if costs else Amount()
        return None if cost is None else cost + Amount(steps=1)
