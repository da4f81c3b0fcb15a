"""What chooses an agent's actions: a model with `tools`, the fixed steps of `guided`, or an application's own.

This page has what the first two share: each agent's chat model, and how it is shown text.
"""

import json
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from traversal.agent.moves import Stop
from traversal.agent.roles import Role
from traversal.agent.run import Run
from traversal.agent.state import Agent
from traversal.agent.turn import Action, BuiltInNavigator
from traversal.answers.sweeps import Form, SweepState
from traversal.budget import Amount
from traversal.budget.ledger import Refused
from traversal.documents import Passage
from traversal.errors import TraversalError, UsageError
from traversal.models import Message, Reply
from traversal.models.limits import typical
from traversal.models.metered import Attempt, ChatRequest, MeteredChat, Payer
from traversal.models.retry import CallFailed, with_retries
from traversal.retrieval import pages
from traversal.retrieval.walk.candidates import Candidate
from traversal.text import words
from traversal.trace.events import Called

_OUR_TAGS = re.compile(r"<(?=/?passage\b)", re.I)
_TOKENS_A_REPLY, _THOUGHTS_A_REPLY, _READ_FOR_ONE_WRITTEN = 50, 1000, 25
"""What a slice's reader and then the judge are expected to add to its text."""
_PREVIEW_WORDS = 30
_LABEL_CHARACTERS = 70


@dataclass(frozen=True)
class AgentModel:
    """A role, with its model and its tools."""

    role: Role
    chat: MeteredChat
    tools: list[Message]
    is_guided: bool
    """Its model is never offered the tools."""

    def tools_for(self, form: Form) -> list[Message]:
        """Its tools, or for a slice of a sweep with columns the one that takes rows."""
        if not form.columns:
            return self.tools
        cells = {"type": "array", "items": {"type": "array", "items": {"type": "string"}}}
        properties = {"rows": cells} | ({"whole_documents": {"type": "boolean"}} if form.per_document is None else {})
        parameters = {"type": "object", "properties": properties, "required": ["rows"]}
        return [{"type": "function", "function": {"name": "answer", "parameters": parameters}}]

    def called(self, attempt: Attempt, failure: str | None = None, prompt: str | None = None) -> Called:
        """The trace's event for an attempt of its model."""
        return Called(
            model=self.chat.name,
            tokens=attempt.tokens,
            input_tokens=attempt.tokens - attempt.output_tokens,
            output_tokens=attempt.output_tokens,
            failure=failure,
            prompt=prompt,
        )

    async def ask(self, run: Run, agent: Agent, request: Callable[[], ChatRequest], key: str) -> tuple[Attempt, Reply]:
        """One call, tried again if it fails. Each attempt's request is made for what is left by then."""
        payer = payer_for(run, agent)

        async def attempt() -> tuple[Attempt, Reply]:
            async with run.slots:
                made = await self.chat.attempt(request(), self.role.reply_seconds, payer, key)
            if isinstance(made.result, Reply):
                return made, made.result
            run.emit(agent, made.key, self.called(made, failure=str(made.result)))
            await run.save()
            raise made.result

        return await with_retries(attempt, payer.may_wait)

    def affordable(self, run: Run, agent: Agent, requests: Sequence[ChatRequest]) -> ChatRequest:
        """The first of some requests that the agent can pay for. Raises `Refused` if there is none."""
        for request in [one for one in requests if self.chat.likely_fits(one)] or requests[-1:]:
            if not (limit := run.ledger.lacks(agent.id, request.worst)):
                return request
        raise Refused(limit or "tokens")

    async def record(self, run: Run, agent: Agent, attempt: Attempt, key: str, exchange: Message, task: str) -> None:
        """Keeps a call's messages and reply, so that it is never paid for twice, and tells the trace."""
        with run.record.atomic():
            run.record.save_conversation(key, exchange)
            run.emit(agent, attempt.key, self.called(attempt, prompt=key).model_copy(update={"task": task}))
        await run.save()


class AgentModels(NamedTuple):
    """Those of one run."""

    root: AgentModel
    child: AgentModel
    slice: AgentModel

    def of(self, agent: Agent) -> AgentModel:
        """The one that an agent takes."""
        if agent.sweep:
            return self.slice
        return self.child if agent.parent else self.root


def as_data(text: str, links: bool = False) -> str:
    """A document's text for a model. It must not be able to close the tag that marks it as data."""
    return _OUR_TAGS.sub("< ", pages.compact(text, links))


def payer_for(run: Run, agent: Agent) -> Payer:
    """Who pays for an agent's calls."""
    return Payer(run.ledger, agent.id, run.clearance, run.workers, run.spans[agent.id], run.save)


def after_failure(run: Run, agent: Agent, failure: CallFailed) -> list[Action]:
    """Stops an agent whose model has failed for good, if there is something to go on from, and raises otherwise."""
    if failure.kind == "wrong call":
        raise UsageError(str(failure)) from None
    remedy = "" if agent.parent else f"; when that is mended, `traversal resume {run.record.id}` goes on"
    if failure.kind == "overloaded" and not agent.parent:
        return [Stop(reason=f"{failure}{remedy}.", limit="overload")]
    if agent.notes:
        return [Stop(reason=f"{failure}.")]
    raise TraversalError(f"{failure}{remedy}.") from failure.__cause__


class PaidNavigator(BuiltInNavigator, Protocol):
    """A navigator that calls a chat model. `Costs` says what its methods are for."""

    def of_answer(self, run: Run, agent: Agent) -> Amount:
        """An agent's last turn."""

    def of_slice(self, sweep: SweepState, tokens: int) -> Amount | None:
        """The most for one slice."""

    def slice_prompt(self, sweep: SweepState) -> list[Message]:
        """What each slice's request holds besides its text, with any tools."""

    def slice_words(self) -> int:
        """The usual length of a slice."""


class ToolsOrGuided:
    """Gives each agent to the navigator that its model can work with."""

    def __init__(self, agent_models: AgentModels, tools: PaidNavigator, guided: PaidNavigator) -> None:
        self._models, self._tools, self._guided = agent_models, tools, guided

    def _for(self, agent: Agent, agent_model: AgentModel) -> PaidNavigator:
        return self._guided if agent_model.is_guided or agent.guided_because else self._tools

    async def decide(self, run: Run, agent: Agent) -> list[Action]:
        """One turn's actions."""
        return await self._for(agent, self._models.of(agent)).decide(run, agent)

    def of_answer(self, run: Run, agent: Agent) -> Amount:
        """See `Costs`."""
        return self._for(agent, self._models.of(agent)).of_answer(run, agent)

    def of_slice(self, parent: Agent, sweep: SweepState, tokens: int) -> Amount | None:
        """See `Costs`."""
        return self._for(parent, self._models.slice).of_slice(sweep, tokens)

    def of_reading(self, parent: Agent, sweep: SweepState, tokens: int, slices: int) -> Amount:
        """See `Costs`."""
        chat, prompt = self._models.slice.chat, self._for(parent, self._models.slice).slice_prompt(sweep)
        sent = tokens // slices + typical(len(json.dumps(prompt)))
        written = _TOKENS_A_REPLY + _THOUGHTS_A_REPLY * chat.room.thinks + tokens // slices // _READ_FOR_ONE_WRITTEN
        return chat.worst(sent, written).part(slices)

    def slice_words(self, parent: Agent) -> int:
        """See `Costs`."""
        return self._for(parent, self._models.slice).slice_words()

    def reader(self, parent: Agent) -> str:
        """See `Costs`."""
        is_guided = self._for(parent, self._models.slice) is self._guided
        return f"{self._models.slice.chat.name}{' guided' if is_guided else ''}"

    def chooses_tools(self, agent: Agent) -> bool:
        """See `Costs`."""
        return self._for(agent, self._models.of(agent)) is self._tools


def preview(run: Run, agent: Agent, passage: Passage) -> str:
    """Its place, how it was reached, and the stretch of it that best fits the question or the latest search."""
    route = (agent.candidates.by_id.get(passage.id) or Candidate()).route
    via = f" (p{route.source} {words.shorten(str(route), 40)})" if route.source and route.way != "follow-up" else ""
    wanted = words.term_set(" ".join([agent.candidates.searched.text, *agent.searches[-1:], route.name]))
    # The label is shown anyway, so its words count for little, and a line that only repeats it for nothing.
    in_label = words.term_set(passage.label)
    weights = run.corpus.weights(run.corpus.module(passage), wanted)
    weights |= {term: weights[term] / 4 for term in wanted & in_label}
    lines = [line for line in passage.body.split("\n") if not in_label.issuperset(words.terms(line))]
    return f"{short_label(passage)}{via}: {_best_stretch(lines or [passage.body], weights)}"


def short_label(passage: Passage) -> str:
    """Its title and headings, or if those are long its title and its last heading."""
    title, last = words.shorten(passage.title, _LABEL_CHARACTERS // 2), passage.heading.rpartition(" > ")[2]
    label = passage.label if len(passage.label) <= _LABEL_CHARACTERS or not last else f"{title} > {last}"
    return words.shorten(label, _LABEL_CHARACTERS)


def _best_stretch(lines: list[str], weights: dict[str, float]) -> str:
    """The sentence that fits best, to its end, and after a short one what follows. Of a very long one, a part."""

    def merit(text: str) -> float:
        return round(sum(weights.get(term, 0) for term in sorted(set(words.terms(text)))), 6)

    sentences = [span.of(line) for line in lines for span in words.sentences(line)] or [""]
    best = max(range(len(sentences)), key=lambda index: merit(sentences[index]))
    parts = sentences[best].split()
    if len(parts) > 2 * _PREVIEW_WORDS:
        starts = range(0, len(parts) - _PREVIEW_WORDS + 5, 5)
        stretch = max((" ".join(parts[start : start + _PREVIEW_WORDS]) for start in starts), key=merit)
        return words.shorten(f"…{stretch}…", 8 * _PREVIEW_WORDS)
    for following in sentences[best + 1 :]:
        if len(parts) + len(following.split()) > _PREVIEW_WORDS:
            break
        parts += following.split()
    return words.shorten(" ".join(parts), 14 * _PREVIEW_WORDS)
