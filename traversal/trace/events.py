"""What can happen in a run. Events name passages by id and hold no more text than they must."""

from typing import Annotated, Literal

from pydantic import BaseModel, Field, TypeAdapter

from traversal.budget import NANOS, Amount, Limit

Status = Literal["answered", "unsure", "not_found"]


class Spend(BaseModel):
    """So much of each limit that agents share."""

    steps: int
    calls: int
    tokens: int
    usd: float | None
    """None when the model's price is unknown."""

    @classmethod
    def of(cls, amount: Amount, priced: bool) -> "Spend":
        """An amount of the ledger's, as users see it."""
        usd = amount.nanos / NANOS if priced else None
        return cls(steps=amount.steps, calls=amount.calls, tokens=amount.tokens, usd=usd)

    @property
    def in_words(self) -> str:
        """Its tokens and any dollars, rounded as befits an estimate."""
        tokens = f"{int(float(f'{self.tokens:.3g}')):,} tokens"
        return f"{tokens} (${max(self.usd, 0.01):,.2f})" if self.usd else tokens


class _Event(BaseModel):
    agent: str = ""
    """`0` is the root, `0.2` its second child."""
    seconds: float = 0
    left: Spend | None = None
    """What the agent still has."""


class Started(_Event):
    """An agent has taken a question and a grant."""

    kind: Literal["started"] = "started"
    parent: str | None
    question: str
    granted: Spend
    sweep: str | None = None
    """For an agent that reads a slice: the id of its sweep."""


class Searched(_Event):
    """A search has put hits in the queue."""

    kind: Literal["searched"] = "searched"
    query: str
    found: list[int]
    queue: list[int]
    within: str = ""
    """The document, section, folder or time to which the search was narrowed."""


class Found(_Event):
    """A `find` has gone through its scope."""

    kind: Literal["found"] = "found"
    pattern: str
    total: int
    documents: int
    shown: list[int]


class Outlined(_Event):
    """The navigator has seen what a place holds."""

    kind: Literal["outlined"] = "outlined"
    place: str
    entries: int


class Read(_Event):
    """A section, a document or a slice has entered the workspace."""

    kind: Literal["read"] = "read"
    label: str
    passages: list[int]
    unread: int = 0
    """Its passages that did not fit."""


class Swept(_Event):
    """A sweep has begun, or has got further."""

    kind: Literal["swept"] = "swept"
    sweep: str
    question: str
    scope: list[str]
    read: int
    total: int
    items: int
    remembered: int = 0
    """Those of the passages read that an earlier sweep had read."""
    price: Spend | None = None
    """What the unread passages were expected to take, when it began or was resumed."""
    is_covered: bool = True
    """Whether the budget should last for that."""
    finds: list[int] = []
    """In each twentieth of the reading so far."""


class AnswerText(_Event):
    """The root's answer so far. It replaces any earlier text."""

    kind: Literal["text"] = "text"
    text: str
    provisional: bool
    """It has not been checked, and may yet be mended or withheld."""


class Consulted(_Event):
    """An agent has begun to search more modules."""

    kind: Literal["consulted"] = "consulted"
    modules: dict[str, str]
    """Each with the reason: routed, fallback, follow-up, mention, search or link."""
    of: int
    """Modules in scope."""


class Loaded(_Event):
    """A passage has entered the workspace."""

    kind: Literal["loaded"] = "loaded"
    passage: int
    label: str
    via: str
    source: int | None
    """The passage that led here."""
    found: list[int]
    """Its neighbours that joined the queue."""
    queue: list[int]
    timing: str = ""
    """Whether it holds at the time that the question is about."""


class Queried(_Event):
    """A statement or a tool has returned rows."""

    kind: Literal["queried"] = "queried"
    passage: int | None
    """The memory of the table or tool, if one was named."""
    query: str
    rows: int


class Ranked(_Event):
    """The navigator has changed the order of the queue."""

    kind: Literal["ranked"] = "ranked"
    queue: list[int]
    promoted: list[int]
    """Now ahead of a passage that the ranker had put first."""
    dropped: list[int]
    placed: list[int] = []
    """Those that the navigator named, in its order."""


class Noted(_Event):
    """A quote has been checked and kept."""

    kind: Literal["noted"] = "noted"
    passage: int
    quote: str
    why: str


class Unloaded(_Event):
    """Passages have left the workspace."""

    kind: Literal["unloaded"] = "unloaded"
    passages: list[int]


class Refusal(_Event):
    """The engine has refused an action or a quote."""

    kind: Literal["refused"] = "refused"
    action: str
    cause: str


class Called(_Event):
    """An attempt at a chat model has ended, with a reply or a failure."""

    kind: Literal["called"] = "called"
    task: str = ""
    """What a guided model was asked to do: `plan`, `read`, `name`, `order` or `list`. Or else `judge`."""
    model: str
    tokens: int
    input_tokens: int | None = None
    output_tokens: int | None = None
    failure: str | None = None
    prompt: str | None = None
    """Its key in the trace's prompts."""


class Finished(_Event):
    """An agent has ended."""

    kind: Literal["finished"] = "finished"
    status: Status | Literal["failed"]
    answer: str | None
    is_excerpt: bool = False
    reason: str
    cited: list[int]
    stopped_by: Limit | None
    used: Spend


Event = Annotated[
    Started
    | Searched
    | Found
    | Outlined
    | Read
    | Swept
    | AnswerText
    | Consulted
    | Loaded
    | Queried
    | Ranked
    | Noted
    | Unloaded
    | Refusal
    | Called
    | Finished,
    Field(discriminator="kind"),
]

parse = TypeAdapter[Event](Event).validate_json
