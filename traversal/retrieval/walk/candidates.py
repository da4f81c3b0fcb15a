"""What an agent knows of the passages that it could load. All of it is plain data, saved with the agent."""

from typing import Literal, NamedTuple, get_args

from pydantic import BaseModel

from traversal.retrieval.question.query import SearchQuery

Way = Literal["link", "backlink", "mention", "mentioned in", "shared name", "next", "follow-up"]
WAYS: tuple[Way, ...] = get_args(Way)
"""The kinds of edge, the most trusted first."""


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


class Route(NamedTuple):
    """How a passage was reached. As a string, it is the `via` of hits and events."""

    way: str
    name: str = ""
    source: int | None = None
    """The loaded passage that led here."""

    def __str__(self) -> str:
        return f"{self.way}: {self.name}" if self.name else self.way


class Candidate(BaseModel):
    """A passage that a search or a loaded passage has led to."""

    vector_place: int | None = None
    keyword_place: int | None = None
    clause_place: int | None = None
    """Its best place in the searches for each clause alone."""
    named: str = ""
    """Its title, as the question has it."""
    named_rarity: float = 0
    edges: list[Edge] = []
    rerank_score: float | None = None
    """The ranker's score for the question."""
    hop_scores: dict[int, float] = {}
    """The ranker's score for what each source leaves open."""
    probability: float = 0
    """That the question needs it, given what is loaded. Fixed once it is loaded itself."""
    route: Route = Route("search")
    prior: float = 0
    """The probability that derived memory gives it, whatever its features say."""
    prior_route: Route = Route("search")
    overruled_by: int | None = None
    """A passage that says much the same for a time or frame that fits the question better."""

    @property
    def is_seed(self) -> bool:
        """Whether the question itself found it."""
        places = (self.vector_place, self.keyword_place, self.clause_place)
        return bool(self.named) or any(place is not None for place in places)

    def is_within(self, places: int) -> bool:
        """Whether it is among the first so many vector hits or keyword hits."""
        return any(place is not None and place < places for place in (self.vector_place, self.keyword_place))

    @property
    def is_reranked(self) -> bool:
        """Whether the ranker has read it."""
        return self.rerank_score is not None or bool(self.hop_scores)

    def edges_from(self, source: int | None) -> list[Edge]:
        """The ways in which one loaded passage leads to it."""
        return [edge for edge in self.edges if edge.source == source]

    def strongest_edge(self, source: int) -> Edge:
        """An author's link before a mention, and so on down `WAYS`."""
        return max(
            self.edges_from(source),
            key=lambda edge: (-WAYS.index(edge.way), edge.cue + edge.strength + edge.marked / 4),
        )


class Hop(BaseModel):
    """What is left to find after a passage is loaded."""

    open_part: str
    """The question without the words that the passage and its sources cover."""
    query: str
    """The clause that the passage does not answer, or else the open part."""
    new_words: str
    """What the passage's best sentence says beyond the question. The next hop's subject is often in it."""


class Recalled(BaseModel):
    """A piece of derived memory that is near the question."""

    id: int
    kind: str
    similarity: float
    sources: list[int]
    reusable: bool = False
    """It is a saved answer to this question, perhaps in other words, and nothing has outdated it."""
    newest: int = 0
    """For an answer to this question, the newest passage that there was when it was saved."""


class Candidates(BaseModel):
    """All that a walk has found for one question."""

    question: str
    """As it was asked."""
    query: SearchQuery | None = None
    """What was made of it, once it has been searched for."""
    by_id: dict[int, Candidate] = {}
    loaded: list[int] = []
    """In order, unloaded ones too."""
    hops: dict[int, Hop] = {}
    recalled: list[Recalled] = []
    modules: dict[int, str] = {}
    """Those that it searches, each with the reason."""

    @property
    def searched(self) -> SearchQuery:
        """The query, or the question as it stands if there is none yet."""
        return self.query or SearchQuery(whole=self.question, text=self.question)

    def add(self, id: int) -> Candidate:
        """The candidate for a passage, which is made if there is none."""
        if id not in self.by_id:
            self.by_id[id] = Candidate()
        return self.by_id[id]

    def raise_prior(self, id: int, prior: float, route: Route) -> None:
        """Makes a passage a candidate with at least this probability."""
        candidate = self.add(id)
        if prior > candidate.prior and id not in self.loaded:
            candidate.prior, candidate.prior_route = prior, route

    @property
    def recalled_answers(self) -> list[int]:
        """The saved answers that are near this question, which a navigator may be shown."""
        return [recalled.id for recalled in self.recalled if recalled.kind == "answer"]

    @property
    def reusable_answers(self) -> list[int]:
        """The saved answers that may stand for an answer to this question."""
        return [recalled.id for recalled in self.recalled if recalled.reusable]
