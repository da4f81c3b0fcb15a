"""What an agent knows of the passages it could load. All of it is plain data, saved with the agent."""

from typing import Literal

from pydantic import BaseModel

Way = Literal["link", "backlink", "mention", "mentioned in", "shared name", "next", "follow-up"]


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
    clause_place: int | None = None
    """Its best place in the searches for each clause alone."""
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
    hint: float = 0
    """The chance that derived memory gives it, whatever the signals say."""
    hinted_by: str = ""
    hinted_from: int | None = None
    overruled_by: int | None = None
    """A passage that says much the same for a time or frame that fits the question better."""

    @property
    def seeded(self) -> bool:
        return bool(self.named) or (self.vector_place, self.keyword_place, self.clause_place) != (None,) * 3

    def is_within(self, places: int) -> bool:
        """Of the top of the vector or the keyword hits."""
        return any(place is not None and place < places for place in (self.vector_place, self.keyword_place))

    @property
    def judged(self) -> bool:
        return self.fit is not None or bool(self.fits)


class Hop(BaseModel):
    """What is left to find after a passage is loaded."""

    open_part: str
    """The question without the words that the passage and its sources cover."""
    query: str
    """The clause that the passage does not answer, or else the open part."""
    told: str
    """What the passage's best sentence says beyond the question. The next hop's subject is often in it."""


class Recalled(BaseModel):
    """A piece of derived memory that is near the question."""

    id: int
    kind: str
    near: float
    sources: list[int]
    close: bool = False
    """It is a saved answer to this question, perhaps in other words, and nothing has outdated it."""
    newest: int = 0
    """For an answer to this question, the newest passage that there was when it was saved."""


class Leads(BaseModel):
    question: str
    all: dict[int, Lead] = {}
    loaded: list[int] = []
    """In order, unloaded ones too."""
    hops: dict[int, Hop] = {}
    recalled: list[Recalled] = []
    modules: dict[int, str] = {}
    """Those that it searches, each with the reason."""

    def of(self, id: int) -> Lead:
        """A new one if there is none."""
        return self.all.setdefault(id, Lead())

    def hint(self, id: int, chance: float, by: str, source: int | None = None) -> None:
        if chance > (lead := self.of(id)).hint and id not in self.loaded:
            lead.hint, lead.hinted_by, lead.hinted_from = chance, by, source

    def take_as_new(self) -> None:
        for recalled in self.recalled:
            recalled.close = False
