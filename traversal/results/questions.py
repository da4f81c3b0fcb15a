"""What a question returns, and what is kept of its run."""

from collections.abc import Sequence
from typing import Any, Literal

from pydantic import BaseModel

from traversal.budget.ledger import ROOT, Ledger
from traversal.budget.limits import Amount, Limit
from traversal.results.passages import Citation, Hit
from traversal.trace.events import Event, Spend, Status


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
    """About what reading them would take."""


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
