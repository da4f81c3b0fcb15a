"""What an agent knows of the passages it could load. All of it is plain data, saved with the agent."""

from typing import Literal

from pydantic import BaseModel

Way = Literal["link", "backlink", "mention", "mentioned in", "shared name", "next", "open part"]


class Edge(BaseModel):
    """One way from a loaded passage to another."""

    source: int
    way: Way
    name: str = ""
    """The link's text, the title or the shared name."""
    strength: float = 1
    """Near 0 through a hub, 1 through something rare."""
    marked: bool = False
    """The name is written as a name: with capitals, or as an identifier."""
    cue: float = 0
    """How much of the question stands beside the name in the source."""
    place: int = 0
    """Among the passages found in this way."""


class Lead(BaseModel):
    vector_place: int | None = None
    keyword_place: int | None = None
    named: str = ""
    """Its title, as the question has it."""
    named_rarity: float = 0
    edges: list[Edge] = []
    fit: float | None = None
    """The ranker's score for the question."""
    fits: dict[int, float] = {}
    """The ranker's score for what each source leaves open."""
    chance: float = 0
    """That the question needs it, given what is loaded. Fixed once it is loaded itself."""
    source: int | None = None
    via: str = "search"

    @property
    def judged(self) -> bool:
        return self.fit is not None or bool(self.fits)


class Leads(BaseModel):
    question: str
    all: dict[int, Lead] = {}
    loaded: list[int] = []
    """In order, unloaded ones too."""
    open_parts: dict[int, str] = {}
    """For each loaded passage, the question without what it and its sources cover."""
