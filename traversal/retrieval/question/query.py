"""A question as it is searched for: its typos corrected, and narrowed to any source that it names."""

from functools import cached_property

from pydantic import BaseModel

from traversal.documents import Passage, searchable

STRONG, WEAK = 0.9, 0.6
"""How sure it is that the answer lies within a focus."""


class Focus(BaseModel):
    """The passages within which a question asks, such as those of one document or of one day."""

    name: str
    """As the question has it."""
    places: list[list[int]]
    """The passages of each place that it names. There are several if it compares documents."""
    strength: float
    is_a_time: bool = False
    """Then a passage with no date is not outside it."""
    lift: float = 1
    """How much likelier its passages are than they look, given that the answer is among them."""

    @cached_property
    def passages(self) -> frozenset[int]:
        """Those of all its places."""
        return frozenset(id for place in self.places for id in place)

    def leaves_out(self, passage: Passage) -> bool:
        """Whether a passage is from another source or time."""
        return passage.id not in self.passages and not (self.is_a_time and passage.written is None)


class SearchQuery(BaseModel):
    """What retrieval makes of a question."""

    whole: str
    """The question with its typos corrected."""
    text: str
    """What passages are ranked by: `whole`, less the words that only say where to look."""
    corrections: dict[str, str] = {}
    focus: Focus | None = None
    ruled_out: list[int] = []
    """The passages of a document that it asks to leave aside."""

    @property
    def is_confined(self) -> bool:
        """Whether what lies outside the focus is only a last resort."""
        return self.focus is not None and self.focus.strength >= STRONG

    @property
    def for_reading(self) -> str:
        """What an answer is read for. The names of several sources stay, since they are what is compared."""
        return self.whole if self.focus and len(self.focus.places) > 1 else self.text

    def is_outside(self, passage: Passage) -> bool:
        """Whether the question asks within some source, and this passage is not of it."""
        return self.focus is not None and self.focus.leaves_out(passage)

    def shown(self, passage: Passage) -> str:
        """What the ranker reads of a passage. The title that the whole of a named document has tells it nothing."""
        is_implied = self.focus and self.for_reading != self.whole and passage.id in self.focus.passages
        return searchable("", passage.heading, passage.context, passage.body) if is_implied else passage.searchable
