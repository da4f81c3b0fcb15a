"""Shares a context's tokens among its sections."""

import functools
import itertools
from collections.abc import Iterable

from traversal.memory.context.sections import Line
from traversal.models.tokens import estimate

FACTS, QUOTES = "Standing facts", "For the question"
_LINES_PER_ROUND = {"Scratchpad": 3, "Today": 3}
"""Any other section gets one."""
_FOR_FACTS, _FOR_THE_REST = 0.4, 0.08
"""Shares of the room, when there is a question. What one part leaves goes to the others."""
_FOR_FACTS_ALONE = 0.6
_Entry = tuple[str, Line]
"""A line, with the title of its section."""


def _by_turns(first: list[_Entry], second: list[_Entry]) -> list[_Entry]:
    """Two items of the first list for each of the second, and then the rest of the longer."""
    turns = itertools.zip_longest(first[::2], first[1::2], second)
    return [item for turn in turns for item in turn if item is not None]


class Room:
    """Keeps the lines that fit a number of tokens, each once."""

    def __init__(self, candidates: dict[str, list[Line]], tokens: int) -> None:
        self._candidates, self._tokens = candidates, tokens
        self.kept: dict[str, list[Line]] = {title: [] for title in candidates}
        self.spent = 0
        self._cost = functools.cache(estimate)
        self._texts: set[str] = set()
        self._quoted: dict[int, list[tuple[int, int]]] = {}

    def fill(self, sure_quotes: int) -> None:
        """The facts, the quotes and the rest each get a share, then what is left. Small talk needs room to spare."""
        facts, quotes = ([(title, line) for line in self._candidates[title]] for title in (FACTS, QUOTES))
        rest = self._round_robin()
        self._take(facts, _FOR_FACTS if quotes else _FOR_FACTS_ALONE)
        if quotes:
            # The best quote must not lose its place to a summary.
            self._take(quotes[:1])
            self._take(rest, _FOR_THE_REST)
            # A request seldom has the words of what it turns on, so the next facts rival the search's unlikely hits.
            next_facts = [(QUOTES, line._replace(place=())) for _, line in facts if not self._is_said(line)]
            quotes = [*quotes[:sure_quotes], *_by_turns(next_facts, quotes[sure_quotes:])]
        self._take([*quotes, *rest, *facts])
        if all(line.is_small_talk or self._is_said(line) for _, line in [*quotes, *rest, *facts]):
            self._take([*quotes, *rest], with_small_talk=True)

    @property
    def left_out(self) -> int:
        """How many lines did not fit."""
        return len({line.text for line in itertools.chain(*self._candidates.values()) if not self._is_said(line)})

    def _take(self, lines: Iterable[_Entry], share: float = 1, with_small_talk: bool = False) -> None:
        limit = min(self._tokens, self.spent + share * self._tokens)
        for title, line in lines:
            if self._is_said(line) or (line.is_small_talk and not with_small_talk):
                continue
            if self.spent + self._cost(line.text) > limit:
                continue
            later = [one for one in line.later() if not self._is_said(one)]
            following = [(QUOTES, one._replace(place=())) if title == QUOTES else (FACTS, one) for one in later]
            # With no room for both, what was said later is worth more.
            if not self._keep([(title, line), *following], limit) and following:
                self._keep(following[:1], limit)

    def _keep(self, lines: list[_Entry], limit: float) -> bool:
        titles = {title for title, _ in lines if not self.kept[title]}
        cost = sum(self._cost(line.text) for _, line in lines) + sum(estimate(f"## {title}") for title in titles)
        if self.spent + cost > limit:
            return False
        self.spent += cost
        for title, line in lines:
            self.kept[title].append(line)
            self._texts.add(line.text)
            for passage, start, end in line.quotes:
                self._quoted.setdefault(passage, []).append((start, end))
        return True

    def _is_said(self, line: Line) -> bool:
        def is_quoted(passage: int, start: int, end: int) -> bool:
            return any(first <= start and end <= last for first, last in self._quoted.get(passage, ()))

        return line.text in self._texts or (bool(line.quotes) and all(itertools.starmap(is_quoted, line.quotes)))

    def _round_robin(self) -> list[_Entry]:
        """Interleaves the other sections' lines, so that a small budget still holds some of each.

        The later sections are nearer to the present, so they go first in a round, and some give several lines to it.
        """
        by_turn = {}
        for position, (title, lines) in enumerate(self._candidates.items()):
            for number, line in enumerate(lines if title not in (FACTS, QUOTES) else ()):
                by_turn[number / _LINES_PER_ROUND.get(title, 1), -position] = title, line
        return [by_turn[turn] for turn in sorted(by_turn)]
