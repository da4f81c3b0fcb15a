"""The three parts of the guided navigator, each of which does one small task, and the plans that pass between them.

With no chat model they are the grammar, the walk's own order and the small reader. With one, they are short prompts.
"""

from dataclasses import dataclass
from typing import Literal, Protocol

from traversal.answers import Finding, Quote
from traversal.answers.segments import Segment

GAP = "\ue100"
"""Stands in a question for the answer that will be put there. It is a private character, which no one types."""


@dataclass(frozen=True)
class Chain:
    """Answer `inner`, then ask the rest with that answer in its place."""

    inner: str
    rest: str

    def outer(self, answer: str) -> str:
        """The second sub-question, once the first has this answer."""
        return self.rest.replace(GAP, answer)


@dataclass(frozen=True)
class Comparison:
    """Ask a sub-question about each of two things, then put the answers together in the way that `how` names."""

    options: tuple[str, str]
    """The answers if the first thing wins and if the second does: their names, or yes and no."""
    questions: tuple[str, str]
    how: Literal["earlier", "later", "more", "less", "same", "each", "read"]
    """`read` leaves it to the reader, which is given the quotes of both."""


@dataclass(frozen=True)
class Choice:
    """The question offers two answers, and nothing to measure them by. It is read whole."""

    options: tuple[str, str]


Plan = Chain | Comparison | Choice


class Planner(Protocol):
    """Decides whether a question should be split into sub-questions, and how."""

    def plan(self, question: str) -> Plan | None:
        """None reads the question whole."""


class QueueRanker(Protocol):
    """Chooses what to read next, when what has been read does not tell."""

    def choose(self, ids: list[int]) -> list[int]:
        """Those of the queue's head that are worth reading, the best first."""


class Reader(Protocol):
    """Answers one agent's question. Each draft says whether it is trusted, and a root's has excerpts for if not."""

    @property
    def is_fluent(self) -> bool:
        """Whether it knows the language of what has been loaded."""

    @property
    def slice_words(self) -> int:
        """How much of a sweep it reads at once; 0 if it cannot list items."""

    def read(self, options: tuple[str, ...] = (), is_unresolved: bool = False) -> Finding:
        """Reads the loaded passages. `options` are answers that the question offers, and a plan may be unresolved."""

    def read_rows(self, rows: list[Segment]) -> Finding | None:
        """Reads what queries have returned. None if that does not tell."""

    def read_quotes(self, quotes: list[Quote]) -> str:
        """What it answers from these quotes alone; empty if they do not tell."""

    def rate(self, joined: Finding, parts: list[Finding], is_chain: bool) -> Finding:
        """Says how far an answer that was put together from sub-answers is trusted."""
