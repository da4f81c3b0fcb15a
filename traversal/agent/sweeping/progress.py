"""Keeps a sweep's state true as its slices come back: what is read, what was found, and what is next in its queue."""

import itertools
from collections import Counter
from collections.abc import Iterable, Sequence

from traversal.agent.run import Run
from traversal.agent.state import Agent
from traversal.agent.sweeping.material import Material
from traversal.answers import Finding, Item, readings
from traversal.answers.sweeps import Reading, SweepState, fingerprint
from traversal.retrieval.sweeping import stopping
from traversal.retrieval.walk.queue import Queue
from traversal.text import words

_STRETCHES = 20


class Progress:
    """One sweep's queue, at the full size of its scope. It reads the store."""

    def __init__(self, run: Run, agent: Agent, sweep: SweepState) -> None:
        self._run, self._agent, self._sweep = run, agent, sweep
        self.material = Material(run.corpus_of(agent), sweep)
        self._unread = self.material.size.keys() & set(sweep.left)
        sweep.total -= len(sweep.left) - len(self._unread)
        self._recall()
        with_items = {quote.passage for quote in sweep.evidence}
        self.material.note((id for reading in sweep.readings for id in reading.passages), with_items)
        self._known_before = len(self.material.verdicts)
        self.copies = self.material.copies(self._unread)
        """The passages that are read by reading another."""
        self._waiting = self._unread.difference(*self.copies.values())
        self._issued = Counter[int]()
        """After a crash, a slice that failed and those that took its passages over are under way together."""
        self.size_read = 0
        placed = [id for id in agent.queue.ids[: agent.queue.placed] if id in self._waiting]
        self.queue = Queue(ids=placed, placed=len(placed))
        self.reorder()

    def _recall(self) -> None:
        """Takes over what an earlier sweep has read. A block with anything new in it is read again as a whole."""
        corpus, sweep, material = self._run.corpus_of(self._agent), self._sweep, self.material
        recalled = readings.recalled(corpus.store, corpus.view, sweep.name) if sweep.reader else []
        recalled = [one for one in recalled if self._unread.issuperset(one[0].passages)]
        new = self._unread.difference(*(reading.passages for reading, _ in recalled))
        changed = {material.block_of[id] for id in new}
        for reading, items in recalled:
            if changed.isdisjoint(map(material.block_of.get, reading.passages)):
                sweep.remembered += len(reading.passages)
                self._keep(reading, items)
                self._run.record.saw([*reading.passages, *reading.reads])

    def _keep(self, reading: Reading, items: list[Item]) -> None:
        self._unread.difference_update(reading.passages)
        self._sweep.readings.append(reading)
        self._sweep.items += items
        for quote in (quote for item in items for quote in item.evidence):
            self._agent.keep(quote)

    def reorder(self) -> None:
        """Puts what is waiting in the order that the finds so far suggest."""
        self.queue.refill(self.material.likeliest_first(self._waiting))
        self.size_waiting = self.material.size_of(self._waiting)
        left = set(map(self.material.block_of.get, self._unread & self._waiting.union(self._issued)))
        self._blocks_left = len(left)
        self._sweep.left = [*self.queue.ids, *sorted(self._unread - self._waiting)]

    def issue(self, passages: Sequence[int]) -> dict[int, list[int]]:
        """Takes a slice off the queue. Returns the copies that are read with it."""
        self._waiting.difference_update(passages)
        self._issued.update(passages)
        self.queue.remove(passages)
        self.size_waiting -= self.material.size_of(passages)
        return {id: self.copies[id] for id in passages if id in self.copies}

    def give_back(self, passages: Sequence[int]) -> None:
        """Puts a slice that was not read at the head of the queue."""
        self._issued -= Counter(passages)
        free = [id for id in passages if id in self._unread and id not in self._issued]
        self._waiting.update(free)
        self.queue.insert(free, 1)

    def take_in(self, passages: Sequence[int], outcome: Finding) -> None:
        """Takes in a slice that has been read, with the copies of its passages as far as its items hold there too."""
        copies = [copy for id in passages for copy in self.copies.pop(id, ())]
        alone = set(outcome.unsettled)
        self._waiting |= (alone & self._unread) - self._issued.keys()
        read = [id for id in (*passages, *copies) if id in self._unread and id not in alone]
        items = outcome.items or []
        for _, group in itertools.groupby(
            sorted(read, key=self.material.place.__getitem__), self.material.block_of.get
        ):
            ids = list(group)
            own = [item for item in items if item.evidence[0].passage in ids]
            reading = Reading(passages=ids, fingerprint=fingerprint(self._run.corpus.passages(ids)))
            reading.fingerprint = "" if outcome.status == "unsure" else reading.fingerprint
            reading.reads = [*passages, *copies] if self._adds_words(own) else []
            self._keep(reading, own)
        self.material.note(passages, {quote.passage for item in items for quote in item.evidence})
        self.size_read += self.material.size_of(passages)

    def _adds_words(self, items: Iterable[Item]) -> bool:
        """Whether items have any word that their own passages and the question lack, and so may be another's."""
        for item in items:
            passages = self._run.corpus.passages(quote.passage for quote in item.evidence)
            own = [f"{one.text} {one.searchable} {one.written}" for one in passages]
            known = words.terms(" ".join([self._sweep.question, *self._sweep.form.names, *own]))
            if not set(known).issuperset(words.terms(f"{item.text} {item.doubt or ''}")):
                return True
        return False

    def _verdicts(self) -> tuple[list[bool], int, int]:
        """Whether each block of this reading held a find; the blocks that are left; and those found before it."""
        every = list(self.material.verdicts.values())
        return every[self._known_before :], self._blocks_left, sum(every[: self._known_before])

    def is_dry(self) -> bool:
        """Whether finds have dried up."""
        return stopping.is_dry(*self._verdicts())

    def items_left(self) -> int | None:
        """About how many items the unread passages hold. None before anything has been read."""
        verdicts, left, found_before = self._verdicts()
        items_a_find = max(1.0, len(self._sweep.items) / max(1, found_before + sum(verdicts)))
        return round(stopping.finds_left(verdicts, left) * items_a_find) if verdicts else None

    def finds(self) -> list[int]:
        """The blocks with a find in each twentieth of the reading, as far as that has got."""
        verdicts, counts = list(self.material.verdicts.values()), list[int]()
        for place, has_find in enumerate(verdicts):
            stretch = _STRETCHES * place // len(self.material.blocks)
            counts += [0] * (stretch + 1 - len(counts))
            counts[stretch] += has_find
        return counts
