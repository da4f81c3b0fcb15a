"""Passages and quotes, with where they stand."""

import datetime
import json
from typing import Any

from pydantic import BaseModel

from traversal.documents import Passage


class _Place(BaseModel):
    module: str
    document: str
    path: str | None
    title: str
    heading: str
    line: int | None
    page: int | None
    passage: str
    """Its id, for `show`."""
    date: datetime.date | None
    """When it was written or said."""
    frame: str | None
    speaker: str | None
    metadata: dict[str, Any] = {}
    """A record's other fields."""
    location: str | None = None
    """Where it stands besides its line or page: "slide 3", "sheet Costs, row 7", "cell 5", "at 00:12:40"."""


def _place(passage: Passage, offset: int) -> dict[str, object]:
    fields = {name: getattr(passage, name) for name in ("module", "document", "path", "title", "heading", "page")}
    fields |= {"date": passage.written, "frame": passage.frame, "speaker": passage.speaker or None}
    fields |= {"metadata": json.loads(passage.metadata), "location": passage.location or None}
    return fields | {"line": passage.line_of(offset), "passage": f"p{passage.id}"}


class Citation(_Place):
    """A checked quote, and where it stands."""

    quote: str

    @classmethod
    def of(cls, passage: Passage, start: int, quote: str) -> "Citation":
        """For a quote that begins at `start` in the passage's text."""
        return cls.model_validate(_place(passage, start) | {"quote": quote})


class Hit(_Place):
    """A passage, with its score and how it was reached."""

    text: str
    context: str
    """The parent bullets or table header that the text stands under."""
    score: float
    """Higher is better. Comparable within one list only."""
    via: str

    @classmethod
    def of(cls, passage: Passage, score: float, via: str) -> "Hit":
        """For a stored passage."""
        found = {"text": passage.text, "context": passage.context, "score": round(score, 4), "via": via}
        return cls.model_validate(_place(passage, 0) | found)
