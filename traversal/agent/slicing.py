"""Cuts a sweep's scope into slices, the likeliest first, and gives each its share of the budget."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from traversal.agent.run import Run
from traversal.agent.state import Agent
from traversal.answers.notebook import SweepState
from traversal.budget.ledger import Refused
from traversal.budget.limits import Amount
from traversal.documents import Passage
from traversal.models.tokens import estimate
from traversal.store.records.contents import PassageSize

_CHARACTERS_A_WORD = 6
_BLOCK_CHARACTERS = 8000
"""Neighbouring passages stay together up to so much, so that a slice can be read as prose."""
_SLACK = 0.25
"""A slice may be so much longer or shorter, in order to end where a document does."""
_VECTORS_AT_ONCE = 5000
_LEAST_WORTH_A_CALL = 300
"""Tokens. With less room, a call would be nearly all instructions."""


class Slice(NamedTuple):
    """The passages of one sub-agent, in reading order, and what it may spend."""

    passages: list[int]
    grant: Amount


def likeliest_first(run: Run, question: str, sizes: Sequence[PassageSize]) -> list[int]:
    """A scope's passages in blocks, from the block that has the passage nearest to the question."""
    vector, similarity = run.corpus.embed(question), dict[int, float]()
    for start in range(0, len(sizes), _VECTORS_AT_ONCE):
        vectors = run.corpus.store.vectors.of(size.id for size in sizes[start : start + _VECTORS_AT_ONCE])
        similarity |= {id: float(other @ vector) for id, other in vectors.items()}
    blocks: list[list[int]] = []
    for _, of_document in itertools.groupby(sizes, key=lambda size: size.document):
        held = _BLOCK_CHARACTERS
        for size in of_document:
            if held >= _BLOCK_CHARACTERS:
                blocks.append([])
                held = 0
            blocks[-1].append(size.id)
            held += size.characters
    blocks.sort(key=lambda block: -max(similarity.get(id, 0) for id in block))
    return [id for block in blocks for id in block]


def heading_of(passage: Passage) -> str:
    """What a slice says of where a passage stands. It is as short as can be, since a sweep pays for it each time."""
    opening = passage.text[:200]
    labels = [
        part for part in (passage.title or passage.document, passage.heading) if part and f"# {part}\n" not in opening
    ]
    day = str(passage.written) if passage.written and str(passage.written) not in passage.label else ""
    return " > ".join(filter(None, [*labels, passage.context, day, passage.speaker]))


class Slicer:
    """Cuts one slice at a time, since each that ends returns what it did not spend. It reads the store."""

    def __init__(self, run: Run, agent: Agent, sweep: SweepState) -> None:
        self._run, self._agent, self._sweep = run, agent, sweep
        sizes = run.corpus.store.contents.passages(run.corpus.restricted(sweep.left).scope)
        self._characters = {size.id: size.characters for size in sizes}
        self._document = {size.id: size.document for size in sizes}
        self.place = {size.id: place for place, size in enumerate(sizes)}
        """Of each passage that is left, in reading order."""
        self._most_characters = math.inf
        self.holds_back = True
        """Whether enough is kept for the parent's last turn."""

    def halve(self, failed: Sequence[int]) -> None:
        """Makes later slices half the size of one that failed, in case it was too long for its model."""
        self._most_characters = min(self._most_characters, sum(self._characters.get(id, 0) for id in failed) / 2)

    def cut(self, waiting: list[int], running: Sequence[Slice]) -> Slice | None:
        """The next slice of those `waiting`. None if it must wait for a running one; `Refused` if none can be paid."""
        run = self._run
        pool = run.ledger.left(self._agent.id) - (run.cost_of_answer(self._agent) if self.holds_back else Amount())
        count = self._slices_left(waiting, pool, running)
        ids, tokens = self._take(waiting, count)
        while (need := self._need(sum(tokens))) is None or need.exceeds(pool):
            if need and running:
                return None
            if len(ids) == 1 or (need and sum(tokens) < _LEAST_WORTH_A_CALL):
                raise Refused((need and need.exceeds(pool)) or "tokens")
            kept = len(ids) * 7 // 8
            ids, tokens = ids[:kept], tokens[:kept]
        share = pool.part(1 / min(count, run.concurrency - len(running)))
        grant = replace(Amount(*map(max, need.parts, share.parts)), steps=1)
        return Slice(sorted(ids, key=lambda id: self.place.get(id, 0)), grant)

    def _slices_left(self, waiting: list[int], pool: Amount, running: Sequence[Slice]) -> int:
        """Slices are of the role's size, or larger if calls or steps are short."""
        characters = sum(self._characters.get(id, 0) for id in waiting)
        costs = self._run.costs
        slice_words = costs.slice_words(self._agent) if costs else self._run.slice_role.workspace_words
        wanted = math.ceil(characters / (slice_words * _CHARACTERS_A_WORD))
        calls = pool.calls + sum(one.grant.calls - 1 for one in running) if costs else wanted
        return max(1, min(wanted, calls, pool.steps))

    def _take(self, waiting: list[int], count: int) -> tuple[list[int], list[int]]:
        """An even share of what is waiting, and the tokens of each of its passages."""
        share = sum(self._characters.get(id, 0) for id in waiting) / count
        # No request holds more characters than this, and the rest need not be looked up.
        room = min(share, self._most_characters, self._run.slice_role.context_tokens * 4)
        ids = waiting[: self._end(waiting, room)]
        passages = {passage.id: passage for passage in self._run.corpus.passages(ids)}
        shown = [f"[p{id}] {heading_of(passages[id])}\n{passages[id].text}\n" if id in passages else "" for id in ids]
        return ids, list(map(estimate, shown))

    def _end(self, waiting: list[int], room: float) -> int:
        """How many passages fill the room. A document is not split if its start or end is near."""
        sizes = itertools.accumulate(self._characters.get(id, 0) for id in waiting)
        reached = list(itertools.takewhile(lambda size: size <= room * (1 + _SLACK), sizes))
        documents = [self._document.get(id) for id in waiting[: len(reached) + 1]] + [None]
        borders = [
            count
            for count, size in enumerate(reached, 1)
            if size >= room * (1 - _SLACK) and documents[count - 1] != documents[count]
        ]
        full = sum(size < room for size in reached) + 1
        return min(borders, key=lambda count: abs(count - full), default=full)

    def _need(self, tokens: int) -> Amount | None:
        costs = self._run.costs
        cost = costs.of_slice(self._agent, self._sweep.question, tokens) if costs else Amount()
        return None if cost is None else cost + Amount(steps=1)
