"""The server's tools. Those that a navigator has take their arguments from its own definitions, and add the filters."""

import asyncio
from dataclasses import replace
from typing import Any, ClassVar, cast

from mcp.server.mcpserver import Context
from pydantic import AliasChoices, BaseModel, Field

from traversal import results
from traversal.agent import tools
from traversal.agent.turn import Action, PlaceNames, Texts
from traversal.answers.sweeps import form_of
from traversal.background import in_thread
from traversal.errors import UsageError
from traversal.integrations.mcp import replies
from traversal.integrations.mcp.caller import Caller
from traversal.memory import browsing, checking
from traversal.memory.handing_out import HandedSweep
from traversal.retrieval import pages
from traversal.retrieval.places import passages_named
from traversal.runner.options import Request, new_request, new_session
from traversal.trace import events

Reply = tuple[BaseModel, str]
"""A result, and its text."""
Progress = Context[Any, Any] | None

_MOST_HITS, _MOST_CONTEXT_TOKENS = 50, 100_000
_ENTRIES, _LINES, _ROWS = 200, 20, 200
"""What a program gets by default."""


def _ids(places: Any) -> list[int]:
    return [int(place.passage[1:]) for place in places]


class Call(Action):
    """A tool with its arguments."""

    description: ClassVar[str]
    learns: ClassVar[bool] = False

    async def reply(self, caller: Caller, context: Progress, as_json: bool) -> Reply:
        """Carries the call out."""
        await caller.downloads.wait("search")
        return await in_thread(lambda: self.look(caller, as_json))

    def look(self, caller: Caller, as_json: bool) -> Reply:
        """The same, for a tool that calls no model. It blocks."""
        raise NotImplementedError

    @property
    def given(self) -> dict[str, Any]:
        """The arguments that the client gave."""
        return self.model_dump(exclude_defaults=True)


class _Filters(Call):
    frame: str | None = None
    where: dict[str, Any] | None = None
    since: str | None = None
    until: str | None = None

    @property
    def filters(self) -> dict[str, Any]:
        """As options of `Memory`."""
        names = {"module": "modules", **{name: name for name in ("frame", "as_of", "where", "since", "until")}}
        return {names[name]: value for name, value in self.given.items() if name in names}


class _InModule(_Filters):
    module: str | None = None


class Search(_InModule):
    """The passages that together serve a question. The navigator's `search` fills its queue instead."""

    kind = "search"
    description = "The k passages that best serve a question, by meaning and by following links."

    question: str = Field(validation_alias=AliasChoices("question", "query"))
    k: int = 5
    scope: PlaceNames = []
    links: bool = False
    as_of: str | None = None

    async def reply(self, caller: Caller, context: Progress, as_json: bool) -> Reply:
        """Its walk becomes one step of the client's run."""
        services, options = caller.services, {**self.filters, "model": None, "budget": caller.budget()}
        request = new_request(services, "walk", self.question, min(self.k, _MOST_HITS), options)
        request.places = self.scope
        await caller.downloads.wait("search")
        found = await caller.watched(request, new_session(services, options), context)
        ids, walk = _ids(found.hits), found.run
        step = events.Searched(query=self.question, found=ids, queue=ids)
        found.run = await in_thread(lambda: caller.trace.add(self.given, ids, step))
        await in_thread(lambda: services.store.journal.delete([walk]))
        return found, pages.text(found, links=self.links)


class Find(_InModule, tools.Find):
    """As the navigator's."""

    description = tools.Find.description

    limit: int | None = Field(default=None, ge=0)

    def look(self, caller: Caller, as_json: bool) -> Reply:
        """A program gets the first `limit` matches, and a model a page."""
        default, most = (_LINES, _MOST_HITS) if as_json else (pages.MOST_LINES, pages.MOST_LINES)
        limit = min(most, default if self.limit is None else self.limit)
        shape = {"regex": self.regex, "whole": self.whole, "start": self.start, "limit": limit}
        found = caller.memory.find(self.pattern, scope=self.scope, **shape, **self.filters)  # type: ignore[arg-type]
        shown = list(dict.fromkeys(_ids(found.lines)))
        step = events.Found(pattern=self.pattern, total=found.total, documents=len(found.documents), shown=shown)
        caller.trace.add(self.given, shown, step)
        return found, pages.text(found, start=self.start, links=self.links)


class Outline(_InModule, tools.Outline):
    """As the navigator's."""

    description = "How everything, a folder or a document is laid out: totals, years, recurring headings, entries."

    def look(self, caller: Caller, as_json: bool) -> Reply:
        """Lists a page of entries."""
        found = caller.memory.outline(self.place, limit=_ENTRIES if as_json else pages.MOST_ENTRIES, **self.filters)
        caller.trace.add(
            self.given, passages_named(found), events.Outlined(place=self.place, entries=len(found.entries))
        )
        return found, pages.text(found)


class Read(_InModule, tools.Read):
    """As the navigator's."""

    description = tools.Read.description

    def look(self, caller: Caller, as_json: bool) -> Reply:
        """Gives a page of the place's text."""
        found = caller.memory.read(self.place, **self.filters)
        ids = _ids(found.passages)
        caller.trace.add(self.given, ids, events.Read(label=self.place, passages=ids))
        return found, pages.text(found, links=self.links)


class Query(_InModule, tools.Query):
    """As the navigator's, though it reaches no tool of an application's."""

    description = tools.Query.SQL

    id: ClassVar[None] = None  # type: ignore[misc]
    scope: PlaceNames = []

    def look(self, caller: Caller, as_json: bool) -> Reply:
        """It can also read the tables of the client's own sweeps."""
        made = {sweep.id: sweep.table for sweep in caller.sweeps}
        found = browsing.query(caller.services, self.query, _ROWS, self.scope, self.filters, made)
        step = events.Queried(passage=None, query=self.query, rows=len(found.rows))
        caller.trace.add(self.given, _ids(found.derivation.lines), step)
        return found, pages.text(found, links=self.links)


class Sweep(_InModule, tools.Sweep):
    """As the navigator's. If the server has no chat model, the client reads the slices."""

    description = (
        "Has everything in scope read, for items that no words would find; columns (name=description) make a table. "
        "If a slice comes back, you are the reader: do as it says. Several readers may ask the same question at once."
    )
    learns = True

    question: str = Field(default="", max_length=4000)
    stop_early: bool = False
    slice: str = ""
    items: Texts = Field(default=[], max_length=1000)
    quotes: Texts = Field(default=[], max_length=1000)
    rows: list[list[str | None]] = []
    whole_documents: bool = False
    stop: bool = False

    async def reply(self, caller: Caller, context: Progress, as_json: bool) -> Reply:
        """Takes back a slice if it is given one, and hands out the next."""
        await caller.downloads.wait("search")
        if not self.slice and (self.items or self.quotes or self.rows):
            raise UsageError("Items belong to a slice; give its id as `slice`.")
        if caller.has_model and not self.slice:
            options = self.filters | caller.with_model()
            answer = await caller.watched(
                self._request(caller, options), new_session(caller.services, options), context
            )
            return answer, replies.swept(cast(results.Answer, answer), "sweep")
        loop = asyncio.get_running_loop()
        sweep = await in_thread(lambda: self._sweep(caller, loop))
        returned = tools.Answer(answer="\n".join(self.items), quotes=self.quotes, rows=self.rows)
        returned.whole_documents = self.whole_documents
        # To stop without a word on a slice is not to have found nothing in it.
        is_unread = self.stop and self.model_fields_set.isdisjoint({"items", "quotes", "rows"})
        read = "" if is_unread else self.slice
        state = await in_thread(lambda: sweep.exchange(read, returned, wants_more=not self.stop))
        return state, replies.handed(state)

    def _request(self, caller: Caller, options: dict[str, Any]) -> Request:
        request = new_request(caller.services, "ask", self.question, 5, options)
        request.form, request.stop_early, request.places = form_of(self.columns), self.stop_early, self.scope
        return request

    def _sweep(self, caller: Caller, loop: asyncio.AbstractEventLoop) -> HandedSweep:
        """The sweep of the slice; or else the open one with the same task; or else a new one."""
        if self.slice:
            named = [sweep for sweep in caller.sweeps if sweep.id == self.slice.partition(".")[0]]
            if not named:
                raise UsageError(f"No slice {self.slice[:40]!r} was handed out; give a question to begin a sweep.")
            return named[0]
        # The client reads at its own pace.
        request = self._request(caller, self.filters | {"budget": replace(caller.budget(), seconds=10**7)})
        with caller.lock:
            same = [sweep for sweep in caller.sweeps if sweep.serves(request)]
            if not same:
                same = [HandedSweep(caller.services, f"s{len(caller.sweeps) + 1}", request, loop)]
                caller.sweeps += same
            return same[-1]


class Check(Call):
    """Checks the client's claims as a navigator's answer is checked."""

    kind = "check"
    description = (
        "Before you answer: checks each claim's quotes, figures and names, and returns citations to show. "
        "Give a claim its quotes, its places (p12, doc:10-12) or the query that counted it."
    )

    claims: list[checking.Claim] = Field(min_length=1, max_length=50)
    question: str = ""

    async def reply(self, caller: Caller, context: Progress, as_json: bool) -> Reply:
        """The server's chat model, if it has one, judges the claims that are reworded."""
        await caller.downloads.wait("search")
        made = {sweep.id: sweep.table for sweep in caller.sweeps}
        options = caller.with_model() | {"learn": False} if caller.has_model else None
        found = await checking.check(caller.services, self.claims, self.question, made, options)
        cited = [citation for claim in found.claims for citation in claim.citations]
        steps: list[events.Event] = [events.Noted(passage=_ids([one])[0], quote=one.quote, why="") for one in cited]
        steps += [
            events.Refusal(action="claim", cause=claim.reason) for claim in found.claims if claim.status == "failed"
        ]
        await in_thread(lambda: caller.trace.add(self.given, _ids(cited), *steps))
        return found, replies.checked(found)


class Ask(_InModule):
    """A whole question, as a run of its own."""

    kind = "ask"
    description = "Traversal answers a question itself, with checked quotes."
    learns = True

    question: str
    as_of: str | None = None
    max_steps: int | None = None

    async def reply(self, caller: Caller, context: Progress, as_json: bool) -> Reply:
        """With the server's chat model, or else with the local reader."""
        options = self.filters | caller.with_model(self.max_steps)
        request = new_request(caller.services, "ask", self.question, 5, options)
        await caller.downloads.wait("search", "reader")
        answer = cast(results.Answer, await caller.watched(request, new_session(caller.services, options), context))
        return answer, pages.of_answer(answer)


class Show(Call):
    """A passage or a document with its links."""

    kind = "show"
    description = "A passage (p12) or a document, with its links."

    id: str

    def look(self, caller: Caller, as_json: bool) -> Reply:
        """As `Memory.show`."""
        shown = caller.memory.show(self.id)
        return shown, replies.shown(shown)


class WorkingMemory(_Filters):
    """What an assistant should know before its turn."""

    kind = "context"
    description = "Memory of the user: the date, facts, recent episodes, and quotes that bear on the question."

    question: str | None = None
    tokens: int = 2000

    def look(self, caller: Caller, as_json: bool) -> Reply:
        """As `Memory.context`."""
        tokens = min(self.tokens, _MOST_CONTEXT_TOKENS if as_json else replies.MOST_TOKENS)
        found = caller.memory.context(self.question, tokens, **self.filters, model=None, budget=caller.budget())
        return found, "\n".join([found.text, *found.warnings])


class Facts(Call):
    """The standing facts."""

    kind = "facts"
    description = "What holds about the user, such as their home or allergies, with dates."

    module: str | None = None
    frame: str | None = None
    as_of: str | None = None

    def look(self, caller: Caller, as_json: bool) -> Reply:
        """As `Memory.facts`."""
        found = caller.memory.facts(modules=self.module, frame=self.frame, as_of=self.as_of)
        return found, replies.facts(found)


class Remember(Call):
    """Stores an episode."""

    kind = "remember"
    description = 'Store an episode. speaker: "assistant" for your own words. replaces: the id that it corrects.'
    learns = True

    text: str
    at: str | None = None
    speaker: str = ""
    replaces: str | None = None
    frame: str | None = None

    def look(self, caller: Caller, as_json: bool) -> Reply:
        """As `Memory.remember`."""
        stored = caller.memory.remember(**self.model_dump())
        said = f"Stored as {stored.id} in {stored.module}." if stored.id else "Nothing new was stored."
        return stored, "\n".join([said, *stored.warnings])


TOOLS: list[type[Call]] = [Search, Find, Outline, Read, Query, Sweep, Check, Ask, Show, WorkingMemory, Facts, Remember]
