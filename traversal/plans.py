"""The ways in which a question is split into sub-questions."""

from dataclasses import dataclass
from typing import Literal

GAP = "\ue100"
"""Stands in a question for the answer that will be put there. It is a private character, which no one types."""


@dataclass(frozen=True)
class NameSpan:
    """A name as it stands in a text: a document's title or alias, or a rare phrase."""

    text: str
    start: int
    end: int
    rarity: float
    """From 0 for a phrase in every passage to 1 for a phrase in at most one."""
    documents: tuple[int, ...] = ()
    """Those that it is the title or an alias of."""
    capitalised: bool = False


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
    how: Literal["earlier", "later", "more", "less", "same", "each"]


@dataclass(frozen=True)
class Choice:
    """The question offers two answers, and nothing to measure them by. It is read whole."""

    options: tuple[str, str]


Plan = Chain | Comparison | Choice
