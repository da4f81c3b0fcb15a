"""What a look at the documents returns."""

import datetime
from typing import Any, Literal

from pydantic import BaseModel

from traversal.results.passages import Citation, Hit


class DocumentMatches(BaseModel):
    """How often a pattern occurs in one document."""

    module: str
    document: str
    title: str
    path: str | None
    count: int
    """Of passages."""


class Matches(BaseModel):
    """What `find` found."""

    total: int
    """Matching passages, whether or not they are all in `matches`."""
    documents: list[DocumentMatches]
    """All that have a match, from the one with most."""
    matches: list[Citation]
    """For each passage, the sentence with its first match."""
    warnings: list[str]


class OutlineEntry(BaseModel):
    """A folder, a document or a section."""

    kind: Literal["folder", "document", "section"]
    name: str
    place: str
    """Its full name, which `outline` takes."""
    title: str = ""
    depth: int = 0
    documents: int = 1
    passages: int
    tokens: int
    """Roughly."""
    first_passage: str
    date: datetime.date | None = None
    last_date: datetime.date | None = None
    """Of the earliest and the latest document: when it was written, or else when its file was changed."""
    is_dated_itself: bool = False
    """A date comes from a document's own name or text."""
    left_out: int = 0
    """Entries right under it that are not shown."""


class Outline(BaseModel):
    """What the store, a folder or a document holds."""

    entries: list[OutlineEntry]
    documents: int
    tokens: int
    warnings: list[str]


class DocumentSummary(BaseModel):
    """One line of the list of documents."""

    module: str
    document: str
    """Its id, which `show` and `remove` take."""
    title: str
    kind: str
    """`source`, `episode`, `table` or `tool`."""
    path: str | None
    date: datetime.date | None
    passages: int
    metadata: dict[str, Any]


class ShownLink(BaseModel):
    """A link to or from the passages that are shown."""

    direction: Literal["out", "in", "both"]
    label: str
    document: str | None
    """None for a link to a page that does not exist."""
    passage: str | None
    origin: Literal["author", "use", "model", "user", "chain", "correction"] = "author"
    strength: float = 1
    """A learned link fades from 1, and is forgotten below 0.1."""


class ShownDerived(BaseModel):
    """A piece of derived memory, such as a saved answer or a summary."""

    id: str
    kind: str
    text: str
    """For a saved answer, its question."""
    answer: str | None
    reasoning: list[str]
    sources: list[str]
    runs: list[str]
    """That gave this answer."""
    used: str | None
    related: list[str]
    """For a summary or theme: its parts, the previous period, and earlier themes like it."""


class Shown(BaseModel):
    """A passage or document, with its links and what was derived from it."""

    passages: list[Hit]
    links: list[ShownLink]
    derived: list[ShownDerived]
    warnings: list[str]
