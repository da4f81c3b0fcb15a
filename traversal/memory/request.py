"""A question with all its options, as it is saved for `resume`, and the view that it gets."""

from pathlib import Path
from typing import Literal

from pydantic import BaseModel

from traversal import words
from traversal.budget.limits import Budget
from traversal.documents import Module, View
from traversal.errors import UsageError
from traversal.ingest.source import tidy
from traversal.memory.parts import Parts
from traversal.store.sources import Root

MAX_QUESTION = 4000
MAX_HITS = 1000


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


def clean_question(question: str) -> str:
    if not isinstance(question, str) or not question.strip():
        raise UsageError("The question is empty; ask something.")
    if len(question) > MAX_QUESTION:
        raise UsageError(f"The question has {len(question)} characters; shorten it to {MAX_QUESTION}.")
    return words.squeeze(tidy(question))


def _named(parts: Parts, names: list[str]) -> list[Module]:
    modules = parts.store.sources.modules()
    known = [module.name for module in modules]
    if not modules:
        raise UsageError(
            f"The store in {parts.store.folder} is empty; run `traversal add PATH`, or ask with --in PATH."
        )
    if unknown := [name for name in names if name not in known]:
        raise UsageError(f"There is no module {unknown[0]!r}; choose from {', '.join(known)}.")
    return [module for module in modules if module.name in names or not names]


def view(parts: Parts, request: Request) -> tuple[View, list[str]]:
    """Syncs what the question may see, and returns that with any warnings."""
    folders, within = parts.folders, request.within
    known = parts.store.sources.roots()
    if within and not any(within.is_relative_to(root.path) for root in known):
        added = folders.enrol([within], None, None, None)
    elif within and not within.exists() and within not in {root.path for root in known}:
        raise UsageError(f"{within} does not exist; check the path.")
    else:
        added = []
    ids = {module.id for module in _named(parts, request.modules)}
    every = parts.store.sources.roots()
    roots = [root for root in every if root.module in ids and (not within or _overlaps(root, within))]
    report = folders.sync(roots if request.sync else added, wait=bool(added))
    warnings = report.warnings + report.news()
    ids = {root.module for root in roots}
    whole = not within or all(root.path.is_relative_to(within) for root in every if root.module in ids)
    modules = tuple(module for module in parts.store.sources.modules() if module.id in ids)
    seen = View(modules, None if whole else str(within), parts.owner)
    if parts.store.catalog.is_empty(seen):
        cause = f"There are no documents in {within or 'the store'}"
        # A question whose last document has just been deleted was no wrong call.
        if not report.removed and not any(module.version for module in modules):
            raise UsageError(f"{cause}; `traversal add PATH` reads them and says what it skips.")
        warnings.append(f"{cause}.")
    return seen, warnings


def _overlaps(root: Root, path: Path) -> bool:
    return root.path.is_relative_to(path) or path.is_relative_to(root.path)
