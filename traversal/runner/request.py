"""What belongs to one call: the `Request`, which a run saves, and the `Session`, which it does not."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import date
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel

from traversal.budget.limits import Budget
from traversal.models.config import ModelConfig
from traversal.trace.events import Event
from traversal.trace.spans import TraceSpan

Kind = Literal["ask", "walk", "flat", "vectors"]
FILTERS = ("where", "since", "until")


class Scope(BaseModel):
    """The part of the store that a call asks for. `scope.py` turns it into a `View`."""

    within: Path | None = None
    modules: list[str] = []
    """All of them if empty, unless `no_modules` says that the caller gave an empty list."""
    no_modules: bool = False
    frame: str | None = None
    as_of: date | None = None
    chapter: float | None = None
    sync: bool = True
    where: dict[str, Any] | None = None
    since: date | None = None
    until: date | None = None


class Request(Scope):
    """A question, with its scope and its budget."""

    kind: Kind
    question: str
    k: int = 5
    budget: Budget
    """As the user gave it. The preset fills the rest when the run starts."""
    learn: bool = False
    remember: bool = False
    history: list[dict[str, str]] = []
    """The latest messages before the question, each with a `role` and `content`."""
    warnings: list[str] = []
    batch: str | None = None
    """The id of its batch, and its place there."""

    @property
    def has_agents(self) -> bool:
        """Whether it walks, as against one plain search."""
        return self.kind in ("ask", "walk")


@dataclass(frozen=True)
class Session:
    """The models, credentials and listeners of one call."""

    models: ModelConfig = field(default_factory=ModelConfig)
    navigator: object = None
    """An application's own."""
    schema: type[BaseModel] | None = field(default=None, kw_only=True)
    span: TraceSpan = field(default_factory=TraceSpan)
    """What the call's spans hang from."""
    listen: Callable[[Event], object] | None = None
    app_loop: asyncio.AbstractEventLoop | None = None
    """The application's own event loop, if the call came from one. Its async tools and navigator run there."""


def saved_form(request: Request, session: Session) -> dict[str, Any]:
    """What a run keeps for `resume`. `needs` names the options that cannot be kept, and must be given again."""
    saved = request.model_dump(mode="json") | session.models.saved()
    needs = session.models.unsaved() + [name for name in ("navigator", "schema") if getattr(session, name) is not None]
    return saved | {"needs": needs}
