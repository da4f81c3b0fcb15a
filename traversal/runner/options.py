"""The keyword arguments that calls share, and how they and the settings become a `Request` and a `Session`.

The text beside each argument is what `help()` shows.
"""

import asyncio
import math
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date
from pathlib import Path
from typing import Annotated, Any, Literal, TypedDict

from pydantic import BaseModel

from traversal import filters
from traversal.answers.sweeps import Form
from traversal.budget import Budget
from traversal.errors import UsageError, brief
from traversal.ingest.folders import absolute
from traversal.models.builtin import is_builtin
from traversal.models.config import EFFORTS, ModelConfig
from traversal.models.limits import reserved_among
from traversal.navigators.custom import Navigator
from traversal.runner.services import Services
from traversal.text import frames, words
from traversal.text.dates import When, last_day, moment
from traversal.trace import TraceSpan
from traversal.trace.events import Event

Kind = Literal["ask", "walk", "flat", "vectors"]
FILTERS = ("where", "since", "until")

AnyPath = str | os.PathLike[str]
MAX_QUESTION = 4000
MAX_HITS = 1000
_HISTORY_CHARACTERS = 6000
_ROLES = {"human": "user", "ai": "assistant", "system": "system"}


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
    places: list[str] = []
    """Only these folders, documents or sections."""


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
    form: Form | None = None
    """If its whole task is a sweep: the shape of the table."""
    stop_early: bool = False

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
    if session.navigator is not None:
        needs = ["sub_model" if name == "model" else name for name in needs]
    return saved | {"needs": needs}


class SessionOptions(TypedDict, total=False):
    """What a run does not save. `resume` takes these again."""

    model: Annotated[object, "A litellm name or a LangChain chat model. None is no model, whatever the settings say."]
    sub_model: Annotated[object, "The model of sub-agents, and the judge of reworded claims."]
    api_key: Annotated[str | None, "The model's key, for this call alone. It is never stored."]
    sub_api_key: Annotated[str | None, "The sub-model's own key."]
    model_kwargs: Annotated[Mapping[str, Any] | None, "Parameters for each request, such as a temperature."]
    callbacks: Annotated[object, "LangChain callback handlers, or a callback manager, in place of the Memory's."]


class ResumeOptions(SessionOptions, total=False):
    """For `resume`."""

    navigator: Annotated[Navigator | None, "The run's own navigator, if it had one."]
    schema: Annotated[type[BaseModel] | None, "The run's schema, if it had one."]


class ModelOptions(SessionOptions, total=False):
    """For every call that can use a chat model. One that is left out comes from the settings."""

    api_base: Annotated[str | None, "The address of the model's server."]
    sub_api_base: Annotated[str | None, "The address of the sub-model's own server."]
    effort: Annotated[str | None, "How hard the model thinks: none, minimal, low, medium, high, xhigh or max."]
    price: Annotated[tuple[float, float] | None, "The model's dollars for a million input and output tokens."]
    budget: Annotated[Budget | str | None, "A Budget, or the name of a preset."]


class ScopeOptions(TypedDict, total=False):
    """For every call that looks at the documents."""

    within: Annotated[AnyPath | None, "Only this file or folder. It is added first if need be."]
    modules: Annotated[str | Sequence[str] | None, "Only these modules. An empty list finds nothing."]
    frame: Annotated[str | None, "The world or point of view that the question is about."]
    as_of: Annotated[When | None, 'The date that the question is about, or in a story "chapter 3".']
    where: Annotated[
        Mapping[str, Any] | None, 'Only documents whose metadata meets this, such as {"year": {"$gt": 2020}}.'
    ]
    since: Annotated[When | None, "Only what was written on or after this day, or in or after this month or year."]
    until: Annotated[When | None, "Only what was written up to and on this day, or the end of this month or year."]
    sync: Annotated[bool, "False leaves changed files unread."]


class Options(ModelOptions, ScopeOptions, total=False):
    """For every call that looks something up."""

    navigator: Annotated[Navigator | str | None, "`tools`, `guided`, or an object whose `decide` chooses actions."]


class SweepOptions(Options, total=False):
    """For `sweep`."""

    learn: Annotated[bool, "False keeps nothing of what is read."]


class AskOptions(Options, total=False):
    """For every call that answers."""

    learn: Annotated[bool, "False leaves the graph untouched."]
    remember: Annotated[bool, "True keeps the question as an episode, marked as derived."]
    history: Annotated[Sequence[Any] | None, "Earlier messages, each with a role and content, for a follow-up."]
    schema: Annotated[type[BaseModel] | None, "A pydantic model. The answer's `data` is an instance of it."]


_FOR_A_CHAT_MODEL = [name for name in ModelOptions.__annotations__ if name not in ("budget", "callbacks")]


def check_known(options: Mapping[str, Any], known: type) -> None:
    """Refuses a keyword argument that is not in a `TypedDict`, as Python would for a named parameter."""
    if unknown := options.keys() - known.__annotations__.keys():
        raise TypeError(f"unexpected keyword argument {min(unknown)!r}")


def unused(options: Mapping[str, Any], names: Iterable[str], cause: str) -> list[str]:
    """A warning of those of the named options that were given."""
    given = [name for name in names if options.get(name) not in (None, "", "local", Budget())]
    return [f"Not used, since {cause}: {', '.join(given)}."] if given else []


def listed(value: Any) -> list[Any]:
    """One name or path, several, or None, as a list."""
    if value and not isinstance(value, Iterable | os.PathLike):
        raise UsageError(f"{value!r} is no name or path; give one, or a list of them.")
    return [value] if isinstance(value, str | os.PathLike) else list(value or ())


def as_budget(budget: Budget | str | None) -> Budget:
    """A budget, a preset's name or None, as a `Budget`."""
    if not isinstance(budget, Budget | str | None):
        raise UsageError(f"The budget is {budget!r}; give a Budget(...) or a preset's name.")
    return budget if isinstance(budget, Budget) else Budget(preset=budget)


def new_scope(services: Services, options: Mapping[str, Any]) -> Scope:
    """The scope that these options and the settings ask for."""
    within, frame, as_of = options.get("within"), options.get("frame"), options.get("as_of")
    modules = options.get("modules")
    modules = modules if modules is None else listed(modules)
    scope = Scope(
        within=None if within is None else absolute(within),
        modules=modules or [],
        no_modules=modules == [],
        frame=frames.normalize_frame((services.settings.frame if frame is None else frame) or ""),
        sync=options.get("sync", services.settings.sync),
    )
    scope.chapter = frames.chapter(as_of) if isinstance(as_of, str) else None
    if as_of and scope.chapter is None:
        scope.as_of = _day(services, str(as_of))
    where, since, until = filters.parse(options.get("where")), options.get("since"), options.get("until")
    scope.where = filters.written(where) if where else None
    scope.since = None if since is None else _day(services, since)
    scope.until = None if until is None else last_day(str(until)) or _day(services, until)
    if scope.since and scope.until and scope.since > scope.until:
        raise UsageError(f"since ({scope.since}) is after until ({scope.until}); swap them.")
    return scope


def _day(services: Services, when: When) -> date:
    # A year is often given as a number.
    return moment(str(when) if isinstance(when, int) else when, services.zone).astimezone(services.zone).date()


def new_request(services: Services, kind: Kind, question: str, k: int, options: Mapping[str, Any]) -> Request:
    """Checks a question and its options."""
    check_known(options, AskOptions if kind == "ask" else Options)
    if not isinstance(k, int) or not 1 <= k <= MAX_HITS:
        raise UsageError(f"k is {k!r}; ask for 1 to {MAX_HITS} hits.")
    if not isinstance(question, str) or not question.strip():
        raise UsageError("The question is empty; ask something.")
    if len(question) > MAX_QUESTION:
        raise UsageError(f"The question has {len(question)} characters; shorten it to {MAX_QUESTION}.")
    if kind not in ("ask", "walk") and isinstance(options.get("navigator"), str):
        raise UsageError("A flat search has no navigator; leave out one or the other.")
    history, warnings = recent(options.get("history"))
    if kind == "flat":
        warnings += unused(options, _FOR_A_CHAT_MODEL, "a flat search calls no chat model")
    elif options.get("model", services.settings.model) in (None, "", "local"):
        warnings += unused(options, ("api_base", "price"), "there is no chat model")
    return Request(
        **dict(new_scope(services, options)),
        kind=kind,
        question=words.squeeze(words.normalize_text(question)),
        k=k,
        budget=as_budget(options.get("budget")),
        learn=options.get("learn", kind == "ask") and not services.store.is_read_only,
        remember=options.get("remember", False),
        history=history,
        warnings=warnings,
    )


def new_session(services: Services, options: Mapping[str, Any]) -> Session:
    """The models and listeners that these options and the settings ask for."""
    navigator = None if isinstance(options.get("navigator"), str) else options.get("navigator")
    if navigator is not None:
        if options.get("model") not in (None, "local"):
            raise UsageError("A navigator of your own takes the place of a chat model; give one or the other.")
        # The sub-model is then the run's only chat model, and judges the answer.
        judge = {"model": options.get("sub_model"), "sub_model": None, "sub_api_base": None, "sub_api_key": None}
        own = {name: options.get(f"sub_{name}") or options.get(name) for name in ("api_base", "api_key")}
        options = {**options, **judge, **own}
    schema = options.get("schema")
    if schema is not None and not (isinstance(schema, type) and issubclass(schema, BaseModel)):
        raise UsageError(f"The schema is {words.shorten(repr(schema), 60)}; give a subclass of pydantic's BaseModel.")
    span = services.root_span(options.get("callbacks"))
    return Session(model_config(services, options), navigator, span, schema=schema)


def model_config(services: Services, options: Mapping[str, Any]) -> ModelConfig:
    """The chat models that these options and the settings ask for."""
    settings = services.settings
    model = options.get("model", settings.model)
    # A configured address and sub-model go with the configured model, not with another one.
    is_configured = isinstance(model, str) and (model == settings.model or not settings.model)
    if isinstance(model, str) and model in ("local", ""):
        model = None
    _check_model_options(model, options)
    navigator = _named_navigator(model, options)
    if model is None:
        return ModelConfig()
    price, effort = options.get("price"), options.get("effort") or (settings.effort if is_configured else None)
    if effort and effort not in EFFORTS:
        raise UsageError(f"The effort is {effort!r}; choose from {', '.join(EFFORTS)}.")
    sub_model = options.get("sub_model") or (settings.sub_model if is_configured else None)
    has_configured_sub_model = isinstance(sub_model, str) and sub_model == settings.sub_model
    if not isinstance(sub_model, str) and (options.get("sub_api_base") or options.get("sub_api_key")):
        raise UsageError("That address or key is for a sub-model with a litellm name; give --sub-model too.")
    return ModelConfig(
        model=model,
        sub_model=sub_model,
        api_base=options.get("api_base") or (settings.api_base if is_configured else None),
        sub_api_base=options.get("sub_api_base") or (settings.sub_api_base if has_configured_sub_model else None),
        effort=effort,
        navigator=navigator or (settings.navigator if is_configured else None),
        sub_api_key=options.get("sub_api_key"),
        price=(float(price[0]), float(price[1])) if price else None,
        api_key=options.get("api_key"),
        model_kwargs=options.get("model_kwargs") or {},
    )


def _named_navigator(model: object, options: Mapping[str, Any]) -> str | None:
    name = options.get("navigator")
    if not isinstance(name, str):
        return None
    if name not in ("tools", "guided"):
        raise UsageError(f"There is no navigator {name!r}; choose from tools, guided.")
    if model is None:
        raise UsageError(f"The navigator `{name}` is for a chat model; give a model too.")
    return name


def _check_model_options(model: object, options: Mapping[str, Any]) -> None:
    price, key, parameters = options.get("price"), options.get("api_key"), options.get("model_kwargs")
    is_pair = isinstance(price, Sequence) and len(price) == 2 and all(isinstance(rate, int | float) for rate in price)
    if price is not None and not (is_pair and all(0 <= rate < math.inf for rate in price)):
        raise UsageError(f"The price is {price!r}; give dollars for a million input and output tokens, 0 or more.")
    for given in (key, options.get("sub_api_key")):
        if given is not None and not (isinstance(given, str) and given.isascii() and given.split() == [given]):
            raise UsageError("A key is not a string of ASCII characters with no white space; check how it was read.")
    if not isinstance(parameters, Mapping | None):
        raise UsageError(f"model_kwargs is a {type(parameters).__name__}; give a dict of parameters.")
    if parameters and (reserved := reserved_among(parameters)):
        raise UsageError(f"model_kwargs may not set {min(reserved)!r}, which Traversal sets; see docs/models.md.")
    if model is None:
        if options.get("sub_model"):
            raise UsageError("A model for sub-agents needs a chat model for the root too; give --model.")
        for name in ("api_key", "sub_api_key", "sub_api_base", "model_kwargs", "effort"):
            if options.get(name):
                raise UsageError(f"The option {name} is for a chat model; give a model too.")
    elif is_builtin(model):
        for name in ("api_base", "api_key", "model_kwargs", "effort"):
            if options.get(name):
                raise UsageError(f"The model {model} runs in this process, and takes no {name}; leave that out.")
    elif not isinstance(model, str) and (key or options.get("api_base") or options.get("effort")):
        raise UsageError("A model object has its own address, key and effort; set those on the object.")


def recent(history: Sequence[Any] | None) -> tuple[list[dict[str, str]], list[str]]:
    """The latest messages that fit, and a warning if some did not. It takes dicts, pairs and LangChain's messages."""
    if not history:
        return [], []
    from langchain_core.messages import convert_to_messages

    try:
        if isinstance(history, str | dict):
            raise ValueError("it is no list")
        messages = convert_to_messages(history)
    except (ValueError, TypeError, NotImplementedError) as error:
        remedy = 'give a list like [{"role": "user", "content": "…"}]'
        raise UsageError(f"The history is wrong ({brief(error, 100)}); {remedy}.") from None
    said = [(_ROLES[one.type], words.normalize_text(one.text).strip()) for one in messages if one.type in _ROLES]
    kept: list[dict[str, str]] = []
    room = _HISTORY_CHARACTERS
    for role, content in reversed(said):
        if room > 0 and content:
            kept.insert(0, {"role": role, "content": content[: min(room, _HISTORY_CHARACTERS // 2)]})
            room -= len(kept[0]["content"])
    is_whole = _HISTORY_CHARACTERS - room == sum(len(content) for _, content in said)
    return kept, [] if is_whole else [
        f"Only the latest {_HISTORY_CHARACTERS - room:,} characters of the history were used."
    ]
