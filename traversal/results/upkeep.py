"""The state of a store, and reports of what has changed it."""

from pydantic import BaseModel

from traversal.budget.limits import Limit
from traversal.results.questions import Usage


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
