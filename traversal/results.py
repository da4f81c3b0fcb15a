"""What the calls of `Memory` return. `--json` prints the same fields."""

import datetime
import json
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal, Self

from pydantic import BaseModel

from traversal.budget import Amount, Limit
from traversal.budget.ledger import ROOT, Ledger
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
    derivation: "Derivation | None" = None
    """For a row that a query returned, or the totals of a `find`. The place is then that of its first line."""

    @classmethod
    def of(cls, passage: Passage, start: int, quote: str) -> Self:
        """For a quote that begins at `start` in the passage's text."""
        return cls.model_validate(_place(passage, start) | {"quote": quote})


class Derivation(BaseModel):
    """How a figure was worked out from the documents."""

    statement: str
    total: int
    """The lines or rows that met its conditions."""
    lines: list[Citation]
    """The first of them."""

    @classmethod
    def of(
        cls, statement: str, total: int, spans: Iterable[tuple[int, int, int]], passages: Mapping[int, Passage]
    ) -> Self:
        """From the passage, start and end of each line. An empty span stands for a whole document or table."""
        found = [(passages[id], start, end) for id, start, end in spans if id in passages]
        lines = [Citation.of(passage, start, passage.text[start:end] or passage.label) for passage, start, end in found]
        return cls(statement=statement, total=total, lines=lines)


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


class DocumentMatches(BaseModel):
    """How often a pattern occurs in one document."""

    module: str
    document: str
    title: str
    path: str | None
    count: int
    """Of passages."""
    lines: int
    date: datetime.date | None


class Occurrence(BaseModel):
    """Another place with the same text."""

    document: str
    line: int | None
    passage: str


class MatchedLine(Citation):
    """A line that matches. Text that recurs is given once, where it first stands."""

    also: list[Occurrence] = []
    is_in_address: bool = False
    """The match lies within a link's address."""


class Matches(BaseModel):
    """What `find` found."""

    total: int
    """Matching passages, whether or not they are all in `matches`."""
    total_lines: int
    groups: dict[str, int]
    """The documents with a match in each month or year, or if they have no dates in each folder."""
    documents: list[DocumentMatches] = []
    """All that have a match, from the one with most."""
    lines: list[MatchedLine] = []
    """By date, and then in reading order."""
    matches: list[Citation] = []
    """For each passage, its first match."""
    has_more: bool = False
    """More lines follow."""
    warnings: list[str] = []


class Reading(BaseModel):
    """The text of a place."""

    passages: list[Citation]
    """Each quotes as much of a passage as lies in the place."""
    warnings: list[str]


class Table(BaseModel):
    """Rows of values, under the names of their columns."""

    columns: list[str]
    rows: list[tuple[Any, ...]]


class QueryResult(Table):
    """What a statement returned."""

    has_more: bool
    """It has more rows than the limit allowed."""
    derivation: Derivation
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
    """Of the earliest and the latest document that says when it was written."""
    left_out: int = 0
    """Entries right under it that are not shown."""


class RecurringHeading(BaseModel):
    """A heading that several documents have."""

    heading: str
    documents: int
    tokens: int
    """Under it, in all of them."""
    first_passage: str


class Outline(BaseModel):
    """What the store, a folder or a document holds."""

    entries: list[OutlineEntry]
    documents: int
    tokens: int
    years: dict[int, int]
    """The documents of each."""
    headings: list[RecurringHeading]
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


class Usage(Spend):
    """What a call has spent."""

    seconds: float
    input_tokens: int | None = None
    output_tokens: int | None = None
    """With `input_tokens` they add up to `tokens`. Both are None for a run from before they were kept."""

    @classmethod
    def of_ledgers(cls, ledgers: Sequence[Ledger], priced: bool, seconds: float) -> "Usage":
        """The total of some runs. Their cost is known if their models are `priced`, or their provider reported it."""
        amount = sum((ledger.used(ROOT) for ledger in ledgers), Amount())
        paying = [ledger for ledger in ledgers if ledger.used(ROOT).tokens]
        is_billed = bool(paying) and all(ledger.is_all_billed for ledger in paying)
        usage = cls(**Spend.of(amount, priced or is_billed).model_dump(), seconds=round(seconds, 3))
        outputs = [ledger.output_tokens for ledger in ledgers]
        if None not in outputs:
            usage.output_tokens = sum(filter(None, outputs))
            usage.input_tokens = amount.tokens - usage.output_tokens
        return usage


class AgentResult(BaseModel):
    """What one agent of a run was asked, found and spent."""

    id: str
    parent: str | None
    question: str
    status: Status | Literal["failed", "stopped"]
    answer: str | None
    granted: Spend
    used: Spend
    """Descendants included."""


class Retrieval(BaseModel):
    """The passages that together best serve a question."""

    kind: Literal["retrieval", "answer"] = "retrieval"
    """Tells the last item of a stream from the events before it."""
    run: str
    hits: list[Hit]
    modules: list[str]
    """Those that the run consulted."""
    warnings: list[str]
    stopped_by: Limit | None
    usage: Usage


class Claim(BaseModel):
    """One sentence or item of an answer."""

    text: str
    citations: list[int]
    """Its places in the answer's citations, from 1."""
    doubt: str | None = None
    """Why they do not bear it out."""


class Coverage(BaseModel):
    """How much of what was swept has been read."""

    read: int
    total: int
    """In passages."""
    unread: list[str] = []
    """The documents that are left, whole or in part. The likeliest come first, and there are at most 50."""
    unread_documents: int = 0
    tokens_to_finish: int = 0
    usd_to_finish: float | None = None
    """About what reading them would take."""
    items_left: int | None = None
    """About how many items they may hold. None if too little was read to tell."""
    in_view: int = 0
    """The passages that the call could see, of which a sweep's scope may be a part."""
    remembered: int = 0
    """The passages read that an earlier sweep had read, and that cost nothing."""
    expected_tokens: int = 0
    expected_usd: float | None = None
    """The price that was stated before it read."""


class SweepTable(Table):
    """What a sweep found. A cell is None where the text does not tell."""

    name: str
    """What `query` calls it."""
    documents: list[str]
    """Each row's."""
    citations: list[list[list[int]]]
    """For each cell of each row: places in the answer's citations, from 1."""
    doubts: list[str | None]
    """For each row: what its source does not bear out, or on which columns its document's parts differ."""


class Answer(Retrieval):
    """An answer, the quotes that it rests on, and how far it can be trusted."""

    kind: Literal["answer"] = "answer"
    status: Status
    answer: str | None
    inferred: bool
    citations: list[Citation]
    reason: str
    agents: list[AgentResult]
    claims: list[Claim] = []
    is_excerpt: bool = False
    """The answer is the source's own text, shown because no shorter one could be trusted."""
    guess: str | None = None
    """With an excerpt, the short answer that was not trusted, if there was one."""
    coverage: Coverage | None = None
    """None if nothing was swept."""
    table: SweepTable | None = None
    """The result of `sweep`."""
    data: Any = None
    """The answer as an instance of the `schema`, if one was given."""


def saved_result(saved: dict[str, Any] | None) -> Answer | Retrieval | None:
    """A result as the store keeps it, parsed again."""
    if not saved:
        return None
    return Answer.model_validate(saved) if "status" in saved else Retrieval.model_validate(saved)


class BatchItem(BaseModel):
    """One question of a batch, with its answer or its error."""

    question: str
    result: Answer | None
    """None if it failed, or the budget ended before it began."""
    error: str | None


class Batch(BaseModel):
    """The answers to many questions, in their order, and what they cost together."""

    items: list[BatchItem]
    usage: Usage
    stopped_by: Limit | None
    warnings: list[str]


class Trace(BaseModel):
    """All that a run did."""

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
    """One line of the list of runs."""

    run: str
    started: str
    question: str
    status: Status | Literal["searched", "unfinished", "wrong", "erased"]
    answer: str | None


class Fate(BaseModel):
    """What became of a document in a run."""

    run: str
    document: str
    fate: Literal["cited", "read", "queued", "never found"]
    steps: list[str]


def as_marks(numbers: Sequence[int]) -> str:
    """Citations as a reader sees them: `[1]`, `[1][4]`, or for many in a row `[1-60]`."""
    runs: list[list[int]] = []
    for number in sorted(set(numbers)):
        if runs and runs[-1][-1] == number - 1:
            runs[-1].append(number)
        else:
            runs.append([number])
    return "".join(f"[{run[0]}-{run[-1]}]" if len(run) > 4 else "".join(f"[{one}]" for one in run) for run in runs)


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
    status: Literal["stated", "current", "maybe_overtaken", "ended"]
    """Only what a chat model or the user has reviewed is `current` or `ended`."""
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


class VersionStatus(BaseModel):
    """One compression of a module."""

    number: int
    parent: int
    made: str
    share: float
    """Of the module's searchable words when it was made, leads included."""


class ModuleStatus(BaseModel):
    """What a module holds, and its policy."""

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
    """What a store holds, the settings in force, and anything that is amiss."""

    store: str
    format: int
    bytes: int
    embedder: str | None
    multilingual: bool = False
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
    """Says what a command has changed."""

    message: str


class Change(BaseModel):
    """A question whose results differ between two versions of a module."""

    question: str
    logged: bool
    """Someone asked it; the others are probes."""
    change: str


class Interference(BaseModel):
    """What a change of one module does to the store's queries. docs/modules.md defines each figure."""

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
    """What `sleep` did."""

    dry_run: bool
    """Nothing was changed; the lists say what would go."""
    facts_written: int = 0
    facts_ended: int = 0
    """Both by a chat model."""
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
