"""What chooses an agent's actions: a model with `tools`, the fixed steps of `guided`, or an application's own.

This page has what the first two share: each agent's chat model, and the glimpse that it is given of a queued passage.
"""

from dataclasses import dataclass
from typing import NamedTuple, Protocol

from traversal.agent.moves import Stop
from traversal.agent.roles import Role
from traversal.agent.run import Costs, Run
from traversal.agent.state import Agent
from traversal.agent.turn import Action, BuiltInNavigator
from traversal.budget import Amount
from traversal.documents import Passage
from traversal.errors import TraversalError, UsageError
from traversal.models import Message
from traversal.models.metered import Attempt, MeteredChat, Payer
from traversal.models.retry import CallFailed
from traversal.retrieval.walk.candidates import Candidate
from traversal.text import words
from traversal.trace.events import Called

_PREVIEW_WORDS = 22
_LABEL_CHARACTERS = 70


@dataclass(frozen=True)
class AgentModel:
    """A role, with its model and its tools."""

    role: Role
    chat: MeteredChat
    tools: list[Message]
    is_guided: bool
    """Its model is never offered the tools."""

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


class PaidNavigator(BuiltInNavigator, Costs, Protocol):
    """A navigator that calls a chat model."""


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

    def of_slice(self, parent: Agent, question: str, tokens: int) -> Amount | None:
        """See `Costs`."""
        return self._for(parent, self._models.slice).of_slice(parent, question, tokens)

    def slice_words(self, parent: Agent) -> int:
        """See `Costs`."""
        return self._for(parent, self._models.slice).slice_words(parent)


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
    label = (
        passage.label
        if len(passage.label) <= _LABEL_CHARACTERS
        else f"{passage.title} > {passage.heading.rpartition(' > ')[2]}"
    )
    return f"{words.shorten(label, _LABEL_CHARACTERS)}{via}: {_best_stretch(' '.join(lines) or passage.body, weights)}"


def _best_stretch(text: str, weights: dict[str, float]) -> str:
    """It starts where a sentence does, if that loses nothing."""
    parts = text.split()
    terms = [words.term_set(part) for part in parts]

    def merit(start: int) -> tuple[float, bool, int]:
        held = set[str]().union(*terms[start : start + _PREVIEW_WORDS])
        opens = not start or parts[start - 1][-1] in '.!?:”"'
        is_centred = any(term in weights for term in set[str]().union(*terms[start + 3 : start + 6]))
        return round(sum(weights.get(term, 0) for term in sorted(held)), 6), opens, is_centred

    start = max(range(max(1, len(parts) - _PREVIEW_WORDS // 2)), key=merit)
    stretch = " ".join(parts[start : start + _PREVIEW_WORDS])
    ending = "…" if start + _PREVIEW_WORDS < len(parts) else ""
    return words.shorten(f"{'' if merit(start)[1] else '…'}{stretch}{ending}", 8 * _PREVIEW_WORDS)
