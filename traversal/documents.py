"""The shared vocabulary: documents, passages, links and the view that every read takes."""

from dataclasses import dataclass, field
from datetime import date
from typing import Literal

from traversal.filters import Where

OBJECT_PREFIX = "object/"
"""Opens the name of a model that was passed in as a Python object, and so cannot be loaded by that name."""

NameKind = Literal["path", "title", "alias"]
"""`path` names only serve written links; titles and aliases are also looked for in prose."""


@dataclass(frozen=True)
class Link:
    """A link as its author wrote it. It is resolved during a walk, so one edit touches one document."""

    target: str
    """A page's path or name; empty for the page that holds the link."""
    fragment: str = ""
    """The anchor of a heading or block within that page."""
    label: str = ""
    """The text that a reader sees."""


@dataclass(frozen=True, kw_only=True)
class Frame:
    """When a passage was written, and the world and span of time in which it holds."""

    frame: str | None = None
    """The name of the world, such as `novel` or `novel/@anna`. None is the real one."""
    common: bool = False
    """Known to every point of view within its frame."""
    valid_from: date | None = None
    valid_to: date | None = None
    """The first day on which it no longer holds."""
    chapter: float | None = None
    """Its place in a story's own time."""
    written: date | None = None
    moment: str | None = None
    """Orders episodes: the time in UTC, or empty for "after what came before". None outside episodes."""
    speaker: str = ""

    @property
    def recency(self) -> tuple[date, str]:
        """Which of two sources is newer: the day from which it holds or was written, then its time of day.

        It is least for one with no date, which is neither older nor newer than another.
        """
        return self.valid_from or self.written or date.min, self.moment or ""

    @property
    def is_told_by_a_person(self) -> bool:
        """Whether it is an episode, and not an assistant's turn, which is no evidence of what holds or was done."""
        return self.moment is not None and self.speaker != "assistant"


@dataclass(frozen=True)
class Chunk(Frame):
    """A passage as it leaves its file, before the store has numbered it."""

    text: str
    """Verbatim. Quotes are checked against this."""
    body: str
    """The text without markup."""
    heading: str = ""
    """The headings above it, joined by ` > `."""
    context: str = ""
    """Parent bullets or the table's header."""
    line: int | None = None
    last_line: int | None = None
    """Equal to `line` when the text's own line breaks are not the file's, as in a JSONL record."""
    page: int | None = None
    location: str = ""
    """Where it stands, in a format that lines and pages do not cover: "slide 3", "sheet Costs, row 7"."""
    links: tuple[Link, ...] = ()
    anchors: tuple[str, ...] = ()
    """The fragments by which links can point at it."""
    header: str = ""
    cells: str = ""
    """Of a data file's rows, for `query`, as JSON: the columns' names, and a list of values for each row."""


@dataclass
class Document:
    """A page, record or episode, split into chunks and ready to be stored.

    Sync hashes its `repr` to detect changes, so a change to these fields or to `Chunk`'s stores every document again.
    """

    id: str
    title: str
    chunks: list[Chunk]
    names: list[tuple[NameKind, str]] = field(default_factory=list)
    """The names by which links and mentions find it."""
    kind: str = "source"
    """Or `episode`, `table` or `tool`."""
    metadata: dict[str, object] = field(default_factory=dict)
    """A record's other fields, or a page's front matter. They come back with its hits, and `where` filters by them."""
    byline: str = ""
    """What it is known by besides its title: its file's name, and its date.

    The keyword index and the ranker see it. The embedder does not, so that a renamed file keeps its vectors.
    """


@dataclass(frozen=True)
class Passage(Frame):
    """A stored passage, with what a citation needs to know about its document."""

    id: int
    module_id: int
    document_id: int
    position: int
    """Its place among its document's passages."""
    text: str
    body: str
    heading: str
    context: str
    line: int | None
    last_line: int | None
    page: int | None
    module: str
    """The module's name."""
    document: str
    """The document's own id, as in `Document.id`."""
    title: str
    path: str | None
    kind: str
    family: int
    """Its module's `Module.family`."""
    metadata: str
    """Its document's metadata, as JSON."""
    location: str = ""
    byline: str = ""
    header: str = ""
    cells: str = ""

    @property
    def searchable(self) -> str:
        """The text by which this passage is indexed and ranked."""
        return searchable(self.title, self.heading, self.context, self.body, self.byline)

    def line_of(self, offset: int) -> int | None:
        """The file's line number for an offset into `text`, or None if the format has no lines."""
        return line_of(self.text, offset, self.line, self.last_line)

    @property
    def label(self) -> str:
        """Names the passage for a reader by its title and headings, or else by its document's id."""
        return " > ".join(part for part in (self.title, self.heading) if part) or self.document


def line_of(text: str, offset: int, first: int | None, last: int | None) -> int | None:
    """The line of an offset into a text that runs from one line of its file to another."""
    return None if first is None or last is None else min(first + text.count("\n", 0, offset), last)


def searchable(title: str, heading: str, context: str, body: str, byline: str = "") -> str:
    """What the keyword index and the ranker see of a passage, and, without the byline, the embedder."""
    if byline:
        title = f"{title} ({byline})".lstrip()
    place = " > ".join(part for part in (title, heading, context) if part)
    return f"{place}: {body}" if place else body


@dataclass(frozen=True)
class Module:
    """A named collection of documents that is searched, compressed and split as a unit."""

    id: int
    name: str
    revision: int
    """Rises with every change to the module's documents."""
    local_only: bool
    """Its text must not be sent to a hosted model."""
    version: int = 0
    """Which compression of it is offered to retrieval; 0 is all of it."""
    parent: int | None = None
    """For a part of a split module, the module that was first split."""

    @property
    def family(self) -> int:
        """The id that a module shares with the parts it was split into. Written links resolve within a family."""
        return self.parent or self.id

    def includes(self, other: "Module") -> bool:
        """Whether the other module is this one, or a part that this one was split into."""
        return other.id == self.id or (other.parent == self.family and other.name.startswith(f"{self.name}/"))


@dataclass(frozen=True)
class View:
    """What one question may see. Every read takes one, so scope holds by construction."""

    modules: tuple[Module, ...]
    within: str | None = None
    """Only this file, or the files under this folder."""
    owner: str = ""
    """Whose saved answers and learned links."""
    frame: str | None = None
    as_of: date | None = None
    chapter: float | None = None
    only: frozenset[int] | None = None
    """Only these passages, for a search or a sub-agent that was given a scope."""
    any_frame: bool = False
    """For looking into the store rather than answering: every frame and time, and replaced memories too."""
    where: Where | None = None
    """Only documents whose metadata meets this."""
    since: date | None = None
    until: date | None = None
    """Only passages that were written from the one day up to and on the other."""

    @property
    def is_filtered(self) -> bool:
        """Whether it goes by metadata or by the day of writing."""
        return bool(self.where or self.since or self.until)

    @property
    def is_narrowed(self) -> bool:
        """Whether it may leave out most of a module, so that a search must filter before it cuts its list."""
        return bool(self.within) or self.only is not None

    @property
    def scope(self) -> str:
        """A key for the view's limits. An answer that was saved under one key is no use under others."""
        filters = (self.where, self.since, self.until) if self.is_filtered else ()
        return "|".join(str(part) for part in (self.within, self.frame, self.as_of, self.chapter, *filters))
