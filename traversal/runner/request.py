"""A question with all its options, as it is saved for `resume`, and the view that it gets."""

from dataclasses import replace
from datetime import date
from pathlib import Path
from typing import Literal

from pydantic import BaseModel

from traversal.budget.limits import Budget
from traversal.documents import Module, View
from traversal.errors import UsageError
from traversal.runner.services import Services
from traversal.store.sources import Root


class Request(BaseModel):
    kind: Literal["ask", "walk", "flat", "vectors"]
    question: str
    k: int = 5
    within: Path | None = None
    modules: list[str] = []
    model: str | None = None
    sub_model: str | None = None
    api_base: str | None = None
    price: tuple[float, float] | None = None
    budget: Budget
    """As the user gave it. The preset fills the rest when the run starts."""
    sync: bool = True
    learn: bool = False
    remember: bool = False
    batch: str | None = None
    """The id of its batch, and its place there."""
    frame: str | None = None
    as_of: date | None = None
    chapter: float | None = None


def _named(services: Services, names: list[str]) -> list[Module]:
    modules = services.store.sources.modules()
    known = [module.name for module in modules]
    if unknown := [name for name in names if name not in known]:
        raise UsageError(f"There is no module {unknown[0]!r}; choose from {', '.join(known)}.")
    chosen = [module for module in modules if module.name in names]
    return [module for module in modules if any(other.includes(module) for other in chosen) or not names]


def view(services: Services, request: Request, may_be_empty: bool = False) -> tuple[View, list[str]]:
    """Syncs what the question may see, and returns that with any warnings."""
    folders, within = services.folders, request.within
    known = services.store.sources.roots()
    if within and not any(within.is_relative_to(root.path) for root in known):
        added = folders.enrol([within], None, None, None)
    elif within and not within.exists() and within not in {root.path for root in known}:
        raise UsageError(f"{within} does not exist; check the path.")
    else:
        added = []
    if not may_be_empty and not services.view().modules:
        raise UsageError(
            f"The store in {services.store.folder} is empty; run `traversal add PATH`, or ask with --in PATH."
        )
    every = services.roots(_named(services, request.modules))
    roots = [root for root in every if not within or _overlaps(root, within)]
    report = folders.sync(roots if request.sync else added, wait=bool(added))
    warnings = report.warnings + report.news()
    ids = {root.module for root in roots}
    whole = not within or all(root.path.is_relative_to(within) for root in every if root.module in ids)
    modules = tuple(module for module in _named(services, request.modules) if not within or module.family in ids)
    seen = View(modules, None if whole else str(within), services.owner, request.frame, request.as_of, request.chapter)
    services.store.vectors.refresh(modules)
    if request.frame and request.frame != services.settings.frame:
        _check_frame(request.frame, services.store.catalog.frames(seen))
    if not may_be_empty and services.store.catalog.is_empty(replace(seen, any_frame=True)):
        cause = f"There are no documents in {within or 'the store'}"
        # A question whose last document has just been deleted was no wrong call.
        if not report.removed and not any(module.revision for module in modules):
            raise UsageError(f"{cause}; `traversal add PATH` reads them and says what it skips.")
        warnings.append(f"{cause}.")
    return seen, warnings


def _check_frame(name: str, known: list[str]) -> None:
    """An inner frame or a point of view needs no passages of its own."""
    outer = name.partition("/")[0]
    if not outer.startswith("@") and outer not in {frame.partition("/")[0] for frame in known}:
        raise UsageError(f"There is no frame {name!r} here; the frames are: {', '.join(known) or 'none'}.")


def _overlaps(root: Root, path: Path) -> bool:
    return root.path.is_relative_to(path) or path.is_relative_to(root.path)
