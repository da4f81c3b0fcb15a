"""What the calls of `Memory` return. `--json` prints the same fields."""

import datetime
import json
from typing import Any, Literal

from pydantic import BaseModel

from traversal.budget.limits import Limit
from traversal.documents import Passage
from traversal.trace.events import Event, Spend, Status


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


def _place(passage: Passage, offset: int) -> dict[str, object]:
    fields = {name: getattr(passage, name) for name in ("module", "document", "path", "title", "heading", "page")}
    fields |= {"date": passage.written, "frame": passage.frame, "speaker": passage.speaker or None}
    fields["metadata"] = json.loads(passage.metadata)
    return fields | {"line": passage.line_of(offset), "passage": f"p{passage.id}"}


class Citation(_Place):
    quote: str

    @classmethod
    def of(cls, passage: Passage, start: int, quote: str) -> "Citation":
        return cls.model_validate(_place(passage, start) | {"quote": quote})


class Hit(_Place):
    text: str
    context: str
    """The parent bullets or table header that the text stands under."""
    score: float
    """Higher is better. Comparable within one list only."""
    via: str

    @classmethod
    def of(cls, passage: Passage, score: float, via: str) -> "Hit":
        found = {"text": passage.text, "context": passage.context, "score": round(score, 4), "via": via}
        return cls.model_validate(_place(passage, 0) | found)


class Usage(Spend):
    seconds: float


class AgentResult(BaseModel):
    id: str
    parent: str | None
    question: str
    status: Status | Literal["failed", "stopped"]
    answer: str | None
    granted: Spend
    used: Spend
    """Descendants included."""


class Retrieval(BaseModel):
    run: str
    hits: list[Hit]
    modules: list[str]
    """Those that the run consulted."""
    warnings: list[str]
    stopped_by: Limit | None
    usage: Usage


class Answer(Retrieval):
    status: Status
    answer: str | None
    inferred: bool
    citations: list[Citation]
    reason: str
    agents: list[AgentResult]


class Trace(BaseModel):
    run: str
    started: str
    question: str
    erased: bool
    """A passage that the run saw has been removed or changed, so its events and result are gone."""
    events: list[Event]
    result: Answer | Retrieval | None
    passages: dict[int, Hit]
    """Those that the events name, unless their file has changed since."""
    prompts: dict[str, list[dict[str, object]]]
    """For each call of a chat model: the messages that it was sent, then its reply."""


class RunSummary(BaseModel):
    run: str
    started: str
    question: str
    status: Status | Literal["searched", "unfinished", "wrong", "erased"]
    answer: str | None


class Fate(BaseModel):
    run: str
    document: str
    fate: Literal["cited", "read", "queued", "never found"]
    steps: list[str]


class BatchItem(BaseModel):
    question: str
    result: Answer | None
    """None if it failed, or the budget ended before it began."""
    error: str | None


class Batch(BaseModel):
    items: list[BatchItem]
    usage: Usage
    stopped_by: Limit | None
    warnings: list[str]


class ShownLink(BaseModel):
    direction: Literal["out", "in", "both"]
    label: str
    document: str | None
    """None for a link to a page that does not exist."""
    passage: str | None
    origin: Literal["author", "use", "model", "user", "chain", "correction"] = "author"
    strength: float = 1
    """A learned link fades from 1, and is forgotten below 0.1."""


class ShownDerived(BaseModel):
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
    passages: list[Hit]
    links: list[ShownLink]
    derived: list[ShownDerived]
    warnings: list[str]


class VersionStatus(BaseModel):
    number: int
    parent: int
    made: str
    share: float
    """Of the module's searchable words when it was made, leads included."""


class ModuleStatus(BaseModel):
    name: str
    revision: int
    """Rises with every change to its documents."""
    version: int
    """The compression in force; 0 is none."""
    versions: list[VersionStatus]
    policy: dict[str, object]
    local_only: bool
    paths: list[str]
    documents: int
    passages: int


class StoreStatus(BaseModel):
    store: str
    format: int
    bytes: int
    embedder: str | None
    model: str | None
    local_models: dict[str, bool]
    """Whether each has been downloaded."""
    settings: dict[str, object]
    modules: list[ModuleStatus]
    runs: int
    saved_answers: int
    learned_links: int
    warnings: list[str]


class Done(BaseModel):
    message: str


class Change(BaseModel):
    question: str
    logged: bool
    """Someone asked it; the others are probes."""
    change: str


class Interference(BaseModel):
    """docs/modules.md defines each figure."""

    module: str
    before: int
    after: int
    applied: bool = False
    refused: str | None = None
    share: float | None = None
    changes: list[Change]
    queries: int
    rho: float
    delta: float
    epsilon: float
    bound: float
    regression: float
    action_drift: float
    spanning_before: float | None
    spanning_after: float | None
    rerouted: list[str]
    rerouted_delta: float | None
    warnings: list[str] = []


class Slept(BaseModel):
    dry_run: bool
    """Nothing was changed; the lists say what would go."""
    summarised: list[str] = []
    split: list[str] = []
    compressed: list[Interference] = []
    linked: int = 0
    forgotten_links: list[str] = []
    forgotten_answers: list[str] = []
    forgotten_runs: list[str] = []
    usage: Usage | None = None
    """None without a chat model."""
    stopped_by: Limit | None = None
    warnings: list[str] = []


class Remembered(BaseModel):
    id: str | None
    """None if there was nothing new to store."""
    module: str | None
    at: datetime.datetime
    warnings: list[str]


class Context(BaseModel):
    text: str
    tokens: int
    """Counted high, so that no tokenizer makes it more than was allowed."""
    left_out: int
    """Lines that did not fit."""
    warnings: list[str]

    def __str__(self) -> str:
        return self.text


class ScratchNote(BaseModel):
    text: str
    failed: bool


class Scratchpad(BaseModel):
    notes: list[ScratchNote]
