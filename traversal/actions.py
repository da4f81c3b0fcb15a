"""What a navigator can ask the engine to do. The fields are flat, since they are also a model's tools."""

from typing import Annotated, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from traversal.budget.limits import Limit


class Denied(Exception):
    """An action that cannot be carried out. The navigator is told why, and goes on."""


def _number(id: object) -> object:
    """Models see `p12`."""
    return id.strip().lower().removeprefix("p") if isinstance(id, str) else id


def _listed(value: object) -> object:
    return [] if value is None else [value] if isinstance(value, str | int) else value


Id = Annotated[int, BeforeValidator(_number), Field(ge=0, lt=2**62)]
Ids = Annotated[list[Id], BeforeValidator(_listed), Field(max_length=100)]
Texts = Annotated[list[str], BeforeValidator(_listed), Field(max_length=100)]


class _Action(BaseModel):
    model_config = ConfigDict(extra="forbid", str_strip_whitespace=True, coerce_numbers_to_str=True)


class Search(_Action):
    kind: Literal["search"] = "search"
    query: str = Field(min_length=1, max_length=1000)
    load: int = Field(default=2, ge=0, le=8)


class Load(_Action):
    kind: Literal["load"] = "load"
    ids: Ids = []
    """The head of the queue when empty."""


class Rank(_Action):
    kind: Literal["rank"] = "rank"
    ids: Ids = []
    at: int = 1
    """The insert point of the first id; the others follow it."""
    drop: Ids = []


class Note(_Action):
    kind: Literal["note"] = "note"
    id: Id | None = None
    quote: str
    why: str = Field(default="", max_length=1000)


class Unload(_Action):
    kind: Literal["unload"] = "unload"
    ids: Ids = Field(min_length=1)


class Delegate(_Action):
    kind: Literal["delegate"] = "delegate"
    questions: Texts = Field(min_length=1)
    shares: Annotated[list[float | None], BeforeValidator(_listed)] = []


class Query(_Action):
    kind: Literal["query"] = "query"
    id: Id
    """The loaded memory of a table or tool."""
    query: str = Field(min_length=1, max_length=20_000)


class Answer(_Action):
    kind: Literal["answer"] = "answer"
    answer: str | None = ""
    """Empty when the documents do not tell."""
    quotes: Texts = []
    inferred: bool = False
    sure: bool = True
    why: str = ""
    chance: float = 1
    """That it is right, as the local navigator reckons."""
    signals: dict[str, float] = {}
    """What that reckoning rests on."""


class Stop(_Action):
    """Ends the agent with what its notes hold. Not a tool."""

    kind: Literal["stop"] = "stop"
    reason: str
    limit: Limit | None = None


class Invalid(_Action):
    """A model's call that was none of the above. It still gets a result."""

    kind: Literal["invalid"] = "invalid"
    name: str
    cause: str


Action = Annotated[
    Search | Load | Rank | Note | Unload | Delegate | Query | Answer | Stop | Invalid, Field(discriminator="kind")
]
TOOLS: dict[str, type[Search | Load | Rank | Note | Unload | Delegate | Query | Answer]] = {
    tool.__name__.lower(): tool for tool in (Search, Load, Rank, Note, Unload, Delegate, Query, Answer)
}
