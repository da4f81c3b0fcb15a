"""What the calls of an agent's long-term memory return."""

import datetime
from typing import Literal

from pydantic import BaseModel

from traversal.results.passages import Citation


class Remembered(BaseModel):
    """Where an episode was stored."""

    id: str | None
    """None if there was nothing new to store."""
    module: str | None
    at: datetime.datetime
    warnings: list[str]


class Context(BaseModel):
    """An agent's working memory, as text for its prompt."""

    text: str
    tokens: int
    """Counted high, so that no tokenizer makes it more than was allowed."""
    left_out: int
    """Lines that did not fit."""
    warnings: list[str]

    def __str__(self) -> str:
        return self.text


class Fact(BaseModel):
    """Something that holds about a person or a thing, with the quote that it rests on."""

    id: str
    text: str
    """The quote itself, unless a chat model has worded it."""
    subject: str
    speaker: str | None
    """None for the memory's owner. In a store that is opened whole, a tenant goes by its module's name."""
    status: Literal["current", "maybe_overtaken", "ended"]
    since: datetime.date | None
    until: datetime.date | None
    """The days on which it was said, and on which what ended it was."""
    later: list[str]
    """The fact that ended it, or those that may have overtaken it."""
    author: str | None
    """The chat model that worded it, or `user` for a correction."""
    source: Citation


class Facts(BaseModel):
    """The standing facts in a scope."""

    facts: list[Fact]
    warnings: list[str]


class Forgotten(BaseModel):
    """What `forget` has found on a topic."""

    topic: str
    erased: bool = False
    episodes: list[Citation]
    """Each sentence or line on the topic, and each reply that goes with one."""
    facts: list[str]
    questions: list[str]
    notes: list[str]
    """From scratchpads."""
    metadata: list[str] = []
    """The names and values in episodes' metadata."""
    histories: list[str] = []
    """The earlier messages that were given with a question, as its `history`."""
    warnings: list[str]

    @property
    def is_empty(self) -> bool:
        """Whether nothing was found."""
        return not (self.episodes or self.questions or self.notes or self.metadata or self.histories)


class ScratchNote(BaseModel):
    """A note on the scratchpad."""

    text: str
    failed: bool


class Scratchpad(BaseModel):
    """The notes that an agent keeps between turns."""

    notes: list[ScratchNote]
