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
from traversal.trace.spans import Span

Kind = Literal["ask", "walk", "flat", "vectors"]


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


class Request(Scope):
    """A question, with its scope and its budget."""

    kind: Kind
    question: str
    k: int = 5
    budget: Budget
    """As the user gave it. The preset fills the rest when the run starts."""
    learn: bool = False
    remember: bool = False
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
    span: Span = field(default_factory=Span)
    """What the call's spans hang from."""
    listen: Callable[[Event], object] | None = None
    app_loop: asyncio.AbstractEventLoop | None = None
    """The application's own event loop, if the call came from one. Its async tools and navigator run there."""


def saved_form(request: Request, session: Session) -> dict[str, Any]:
    """What a run keeps for `resume`. `needs` names the options that cannot be kept, and must be given again."""
    saved = request.model_dump(mode="json") | session.models.saved()
    needs = session.models.unsaved() + (["navigator"] if session.navigator is not None else [])
    return saved | ({"needs": needs} if needs else {})
