"""What can happen in a run. Events name passages by id and hold no more text than they must."""

from typing import Annotated, Literal

from pydantic import BaseModel, Field, TypeAdapter

from traversal.budget.limits import NANOS, Amount, Limit

Status = Literal["answered", "unsure", "not_found"]


class Spend(BaseModel):
    steps: int
    calls: int
    tokens: int
    usd: float | None
    """None when the model's price is unknown."""

    @classmethod
    def of(cls, amount: Amount, priced: bool) -> "Spend":
        usd = amount.nanos / NANOS if priced else None
        return cls(steps=amount.steps, calls=amount.calls, tokens=amount.tokens, usd=usd)


class _Event(BaseModel):
    agent: str = ""
    """`0` is the root, `0.2` its second child."""
    seconds: float = 0
    left: Spend | None = None
    """What the agent still has."""


class Started(_Event):
    kind: Literal["started"] = "started"
    parent: str | None
    question: str
    granted: Spend


class Searched(_Event):
    kind: Literal["searched"] = "searched"
    query: str
    found: list[int]
    queue: list[int]


class Consulted(_Event):
    kind: Literal["consulted"] = "consulted"
    modules: dict[str, str]
    """Each with the reason: routed, fallback, follow-up, mention, search or link."""
    of: int
    """Modules in scope."""


class Loaded(_Event):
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
    kind: Literal["queried"] = "queried"
    passage: int
    query: str
    rows: int


class Ranked(_Event):
    kind: Literal["ranked"] = "ranked"
    queue: list[int]
    promoted: list[int]
    """Now ahead of a passage that the ranker had put first."""
    dropped: list[int]


class Noted(_Event):
    kind: Literal["noted"] = "noted"
    passage: int
    quote: str
    why: str


class Unloaded(_Event):
    kind: Literal["unloaded"] = "unloaded"
    passages: list[int]


class Refusal(_Event):
    kind: Literal["refused"] = "refused"
    action: str
    cause: str


class Called(_Event):
    kind: Literal["called"] = "called"
    model: str
    tokens: int
    failure: str | None = None
    prompt: str | None = None
    """Its key in the trace's prompts."""


class Finished(_Event):
    kind: Literal["finished"] = "finished"
    status: Status | Literal["failed"]
    answer: str | None
    reason: str
    cited: list[int]
    stopped_by: Limit | None
    used: Spend


Event = Annotated[
    Started | Searched | Consulted | Loaded | Queried | Ranked | Noted | Unloaded | Refusal | Called | Finished,
    Field(discriminator="kind"),
]

parse = TypeAdapter[Event](Event).validate_json
