"""What a navigator can ask the engine to do. The fields are flat, since most are also a model's tools.

docs/architecture.md lists the steps of adding one.
"""

from typing import Annotated, Literal, get_args

from pydantic import AliasChoices, BaseModel, BeforeValidator, ConfigDict, Field, JsonValue

from traversal.budget.limits import Limit


class Denied(Exception):
    """An action that cannot be carried out. The navigator is told why, and goes on."""


def _number(id: object) -> object:
    """A passage's number. Models see it as `p12`."""
    return id.strip().lower().removeprefix("p") if isinstance(id, str) else id


def _listed(value: object) -> object:
    if value is None:
        return []
    return [value] if isinstance(value, str | int) else value


Id = Annotated[int, BeforeValidator(_number), Field(ge=0, lt=2**62)]
Ids = Annotated[list[Id], BeforeValidator(_listed), Field(max_length=100)]
Texts = Annotated[list[str], BeforeValidator(_listed), Field(max_length=100)]
Scope = Texts
"""Folders, documents, sections, ranges, the id of a find or `queue`. Empty is all that the agent can see."""


class _Action(BaseModel):
    model_config = ConfigDict(extra="forbid", str_strip_whitespace=True, coerce_numbers_to_str=True)


class Search(_Action):
    """Searches by vector and keyword. The hits join the queue, and the best `load` of them are loaded."""

    kind: Literal["search"] = "search"
    query: str = Field(min_length=1, max_length=1000)
    load: int = Field(default=2, ge=0, le=8)
    scope: Scope = []


class Find(_Action):
    """Counts the passages that hold exact words or match a regular expression, and shows the first matches."""

    kind: Literal["find"] = "find"
    pattern: str = Field(min_length=1, max_length=1000)
    regex: bool = False
    scope: Scope = []


class Outline(_Action):
    """Lists the folders and documents of a place, or the headings of a document."""

    kind: Literal["outline"] = "outline"
    place: str = Field(default="", max_length=1000)


class Read(_Action):
    """Brings a section, a document or a range into the workspace, as far as it fits, for one step."""

    kind: Literal["read"] = "read"
    place: str = Field(min_length=1, max_length=1000)


class Sweep(_Action):
    """Has sub-agents read a whole scope in slices, and merges the items that they find."""

    kind: Literal["sweep"] = "sweep"
    question: str = Field(min_length=1, max_length=4000)
    scope: Scope = []


class Load(_Action):
    """Brings passages into the workspace, and their neighbours into the queue."""

    kind: Literal["load"] = "load"
    ids: Ids = []
    """The head of the queue when empty."""


class Rank(_Action):
    """Gives passages a place in the queue, or drops them from it. Then it reads down the queue."""

    kind: Literal["rank"] = "rank"
    ids: Ids = []
    at: int = 1
    """The insert point of the first id; the others follow it."""
    drop: Ids = []
    load: int = Field(default=0, ge=0, le=20)
    """How many passages to read from the head."""


class Note(_Action):
    """Keeps a quote from a loaded passage, if it is really there, or free text, or both."""

    kind: Literal["note"] = "note"
    id: Id | None = None
    quote: str = ""
    why: str = Field(default="", max_length=4000, validation_alias=AliasChoices("why", "text"))
    """With an `id` and no quote, it is tied to that passage's likest sentences."""


class Unload(_Action):
    """Takes passages out of the workspace. Notes from them stay."""

    kind: Literal["unload"] = "unload"
    ids: Ids = Field(min_length=1)


class Delegate(_Action):
    """Starts a sub-agent for each question, all at once, on shares of the budget."""

    kind: Literal["delegate"] = "delegate"
    questions: Texts = Field(min_length=1)
    shares: Annotated[list[float | None], BeforeValidator(_listed)] = []
    scopes: Texts = Field(default=[], validation_alias=AliasChoices("scopes", "scope"))
    """A place for each question, or one for all. An empty one is everything."""


class Query(_Action):
    """Runs a SELECT on a table, or passes text to an application's tool."""

    kind: Literal["query"] = "query"
    id: Id
    """The loaded memory of the table or tool."""
    query: str = Field(min_length=1, max_length=20_000)


class Answer(_Action):
    """Ends the agent. The engine checks the quotes and sets the status."""

    kind: Literal["answer"] = "answer"
    answer: str | None = ""
    """Empty when the documents do not tell. `agent/claims.py` has the marks by which it cites."""
    quotes: Annotated[list[str], BeforeValidator(_listed), Field(max_length=1000)] = []
    data: JsonValue = None
    """The answer in the form of the run's schema, if it has one."""
    inferred: bool = False
    sure: bool = True
    why: str = ""
    probability: float = Field(default=1, allow_inf_nan=False)
    """That it is right, as the local navigator reckons."""
    signals: dict[str, float] = {}
    """What that reckoning rests on."""


# The rest are no model's tools.


class Excerpt(BaseModel):
    """A part of a passage, laid out for reading."""

    passage: int
    spans: list[tuple[int, int]]
    """Where it stands in the passage's text. The rows of a table have one each."""
    text: str


class Conclude(_Action):
    """Ends the agent with `answer` if that earns `answered`. If not, the excerpts are shown, and it is only a guess."""

    kind: Literal["conclude"] = "conclude"
    answer: Answer
    excerpts: list[Excerpt]


class Guide(_Action):
    """Hands the agent, and the sub-agents that it starts, to the guided navigator."""

    kind: Literal["guide"] = "guide"
    because: str


class ReadOn(_Action):
    """Loads the head of the queue again and again, until the walk finds nothing likely left."""

    kind: Literal["read on"] = "read on"


class LoadSources(_Action):
    """Loads the passages that a saved answer rests on, which need not be in the queue."""

    kind: Literal["load sources"] = "load sources"
    ids: Ids


class DismissSaved(_Action):
    """Gives up a saved answer that did not hold, so that the walk which it cut short can go on."""

    kind: Literal["dismiss saved"] = "dismiss saved"


class Count(_Action):
    """Ends the agent with the number of days on which episodes tell of what its question asks about."""

    kind: Literal["count"] = "count"


class LastTurn(_Action):
    """Says that a limit allows no turn after this one. It has no result."""

    kind: Literal["last turn"] = "last turn"
    limit: Limit


class Stop(_Action):
    """Ends the agent with what its notes hold."""

    kind: Literal["stop"] = "stop"
    reason: str = ""
    limit: Limit | None = None


class Invalid(_Action):
    """A model's call that was none of the above. It still gets a result."""

    kind: Literal["invalid"] = "invalid"
    name: str
    cause: str


Tool = Search | Find | Outline | Read | Load | Rank | Note | Unload | Delegate | Sweep | Query | Answer
AnyAction = Tool | Conclude | Guide | ReadOn | LoadSources | DismissSaved | Count | LastTurn | Stop | Invalid
Action = Annotated[AnyAction, Field(discriminator="kind")]
TOOLS: dict[str, type[Tool]] = {tool.model_fields["kind"].default: tool for tool in get_args(Tool)}
"""The actions that a role may grant, and that a chat model can call, by name."""
