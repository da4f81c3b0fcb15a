"""The keyword arguments that calls share, and how they and the settings become a `Request`."""

import math
import os
from collections.abc import Sequence
from typing import Any, TypedDict

from traversal.budget.limits import Budget
from traversal.errors import UsageError
from traversal.ingest.folders import absolute
from traversal.runner.request import Request
from traversal.runner.services import Services
from traversal.text import frames, words
from traversal.text.dates import When, moment
from traversal.text.words import normalize_text

AnyPath = str | os.PathLike[str]
MAX_QUESTION = 4000
MAX_HITS = 1000


class ModelOptions(TypedDict, total=False):
    """For every call that can use a chat model. One that is left out comes from the settings."""

    model: str | None
    """None is no chat model, whatever the settings say."""
    sub_model: str | None
    api_base: str | None
    price: tuple[float, float] | None
    budget: Budget | str | None


class Options(ModelOptions, total=False):
    """For every call that looks something up."""

    within: AnyPath | None
    modules: str | Sequence[str] | None
    frame: str | None
    as_of: When | None
    """A date, or in a story "chapter 3"."""
    sync: bool


class AskOptions(Options, total=False):
    learn: bool
    """False leaves the graph untouched."""
    remember: bool
    """True keeps the question as an episode, marked as derived."""


def listed(value: Any) -> list[Any]:
    return [value] if isinstance(value, str | os.PathLike) else list(value or ())


def as_budget(budget: Budget | str | None) -> Budget:
    if not isinstance(budget, Budget | str | None):
        raise UsageError(f"The budget is {budget!r}; give a Budget(...) or a preset's name.")
    return budget if isinstance(budget, Budget) else Budget(preset=budget)


def _question(question: str) -> str:
    if not isinstance(question, str) or not question.strip():
        raise UsageError("The question is empty; ask something.")
    if len(question) > MAX_QUESTION:
        raise UsageError(f"The question has {len(question)} characters; shorten it to {MAX_QUESTION}.")
    return words.squeeze(normalize_text(question))


def _as_of(services: Services, when: When | None) -> dict[str, object]:
    if isinstance(when, str) and (chapter := frames.chapter(when)) is not None:
        return {"chapter": chapter}
    return {"as_of": moment(str(when), services.zone).astimezone(services.zone).date()} if when else {}


def _model(services: Services, options: dict[str, Any]) -> dict[str, object]:
    given = services.settings
    if (price := options.get("price")) and (len(price) != 2 or not all(0 <= rate < math.inf for rate in price)):
        raise UsageError(f"The price is {price!r}; give dollars for a million input and output tokens, 0 or more.")
    model = options.get("model", given.model)
    if options.get("sub_model") and model in (None, "local"):
        raise UsageError("A model for sub-agents needs a chat model for the root too; give --model.")
    # A configured address and sub-model go with the configured model, not with another one.
    usual = model == given.model or not given.model
    return {
        "model": None if model == "local" else model,
        "sub_model": options.get("sub_model") or (given.sub_model if usual else None),
        "api_base": options.get("api_base") or (given.api_base if usual else None),
        "price": price,
        "budget": as_budget(options.get("budget")),
    }


def new_request(services: Services, kind: str, question: str, k: int, given: ModelOptions) -> Request:
    options: dict[str, Any] = dict(given)
    if unknown := options.keys() - (AskOptions if kind == "ask" else Options).__annotations__.keys():
        raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
    if not isinstance(k, int) or not 1 <= k <= MAX_HITS:
        raise UsageError(f"k is {k!r}; ask for 1 to {MAX_HITS} hits.")
    within, frame = options.get("within"), options.get("frame")
    scope = {
        "within": None if within is None else absolute(within),
        "modules": listed(options.get("modules")),
        "frame": frames.normalize_frame((services.settings.frame if frame is None else frame) or ""),
        "sync": options.get("sync", services.settings.sync),
    }
    effects = {"learn": options.get("learn", kind == "ask"), "remember": options.get("remember", False)}
    asked = {"kind": kind, "question": _question(question), "k": k}
    return Request.model_validate(
        asked | scope | effects | _model(services, options) | _as_of(services, options.get("as_of"))
    )
