"""Answers, and whether their sources bear them out. This page has the one form that an answer takes.

A `Finding` goes from a navigator's draft through the checks to a parent, a checkpoint or a result. It holds passage ids
and offsets.
"""

from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from pydantic import BaseModel, Field, JsonValue

from traversal.budget import Limit
from traversal.documents import Passage
from traversal.results import Coverage
from traversal.text.words import Span
from traversal.trace.events import Status

TRAIL_LINES = 10


class Trail(NamedTuple):
    """What leads from a row back to the documents."""

    statement: str
    total: int
    """The lines that met its conditions."""
    lines: tuple[tuple[int, int, int], ...]
    """The passage, start and end of the first few."""


@dataclass(frozen=True, kw_only=True)
class Quote(Span):
    """A span that code has found in its source."""

    passage: int
    why: str = ""
    row: str | None = None
    """For a quote from a query or from a find's totals: the row, of which it is a span."""
    trail: Trail | None = None
    """Of such a row. Its passage is then that of the first line behind it."""

    @classmethod
    def of_row(cls, row: str, passage: int, trail: Trail | None = None) -> "Quote":
        """All of a row."""
        return cls(0, len(row), passage=passage, row=row, trail=trail)

    def text(self, passage: Passage) -> str:
        """The quote, as its source has it."""
        return self.of(self.row or passage.text)

    def contains(self, other: "Quote") -> bool:
        """Whether the other quote is a part of this one."""
        is_within = self.passage == other.passage and self.start <= other.start and other.end <= self.end
        return is_within and (self.row, self.trail) == (other.row, other.trail)


class QuotedClaim(BaseModel):
    """A sentence, item, row or block of an answer, with the quotes that it rests on."""

    text: str
    """Without its marks."""
    evidence: list[Quote] = []
    doubt: str | None = None
    is_judged: bool = False
    """It is an item of a sweep that a judge has read, or that is its source's own words and needs none."""
    # The rest is how it was written, which only the checks need.
    references: tuple[str, ...] = Field(default=(), exclude=True)
    marks: tuple[Span, ...] = Field(default=(), exclude=True)
    """Where its own marks stand in the answer. With none, its references are those of a claim beside it."""
    is_item: bool = Field(default=False, exclude=True)
    is_heading: bool = Field(default=False, exclude=True)
    """It only leads into what follows."""
    is_checked: bool = Field(default=False, exclude=True)
    """It is an item of a sweep, which was checked in its slice."""


class Item(QuotedClaim):
    """What a sweep has found at one place: a line, or a row."""

    cells: list[QuotedClaim] = []
    """One for each column, if there are any. It has no text where the source does not tell."""
    of_document: bool = False
    """It is a part of the one row for its document."""


class Finding(BaseModel):
    """What an agent has found out. In a draft, `answered` is only the navigator's belief."""

    status: Status | Literal["failed"] = "unsure"
    answer: str | None = None
    inferred: bool = False
    evidence: list[Quote] = []
    claims: list[QuotedClaim] = []
    data: JsonValue = None
    reason: str = ""
    probability: float = 0
    signals: dict[str, float] = {}
    """What the local reader's probability rests on."""
    excerpts: list[QuotedClaim] = []
    """In a draft: the source's own text, to be shown if the answer is not trusted."""
    is_excerpt: bool = False
    """The answer is that text."""
    guess: str | None = None
    """The answer that it replaced, if there was any."""
    is_unjudged: bool = False
    """It has words of its own that no judge has read, as any sub-agent's may."""
    stopped_by: Limit | None = None
    coverage: Coverage | None = None
    items: list[Item] | None = None
    """Of an agent that has read a slice. None if it has not."""
    unsettled: list[int] = []
    """The copies of its passages where those items do not hold, and which must be read for themselves."""
    summary: str = ""
    """What such an agent wrote beside its items."""

    @property
    def short_answer(self) -> str | None:
        """What a parent can put into its next question."""
        return self.guess if self.is_excerpt else self.answer

    @property
    def cited(self) -> list[int]:
        """The passages of its evidence, each once."""
        return list(dict.fromkeys(quote.passage for quote in self.evidence))

    def but(self, **changes: object) -> "Finding":
        """A copy with some fields changed."""
        return self.model_copy(update=changes)

    def doubted(self, reason: str) -> "Finding":
        """A copy that is `unsure`, with this reason before its own."""
        return self.but(status="unsure", reason=f"{reason} {self.reason.replace(reason, '')}".strip())

    def number(self, quote: Quote) -> int:
        """A quote's place in the evidence, from 1. It is added if it is new."""
        for number, known in enumerate(self.evidence, 1):
            if known.contains(quote) and quote.contains(known):
                return number
        self.evidence.append(quote)
        return len(self.evidence)

    def to_saved(self) -> dict[str, Any]:
        """What a saved answer keeps of it. The keys are part of the store's format."""
        body = self.model_dump(include={"answer", "inferred", "evidence", "signals"})
        return body | {"chance": self.probability}

    @classmethod
    def from_saved(cls, body: dict[str, Any]) -> "Finding":
        """The finding that a saved answer was made from."""
        # An earlier release saved the newer of two sources that differ, and said so in a reason.
        status = "unsure" if body.get("reason") else "answered"
        return cls.model_validate(body | {"status": status, "probability": body["chance"]})
