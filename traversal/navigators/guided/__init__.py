"""The guided navigator: code fixes the steps, and a planner, a ranker and a reader do one small task each.

`steps.py` has the steps, and `parts.py` says what each part does. This page only gives the steps their parts.
"""

from traversal.agent.moves import Conclude, LastTurn, ReadOn, Stop
from traversal.agent.roles import Prompts, Role
from traversal.agent.run import Run
from traversal.agent.state import Agent
from traversal.agent.turn import Action
from traversal.answers import Finding
from traversal.answers.excerpts import Excerpter, laid_out
from traversal.answers.sweeps import SweepState
from traversal.budget import Amount
from traversal.budget.ledger import Refused
from traversal.errors import UsageError
from traversal.models import Message
from traversal.models.local import LocalReader
from traversal.models.retry import CallFailed
from traversal.navigators import AgentModels, after_failure
from traversal.navigators.guided import tasks
from traversal.navigators.guided.grammar import GrammarPlanner
from traversal.navigators.guided.local_reader import SpanReader, WalkOrder
from traversal.navigators.guided.prompted import (
    READINGS_IN_A_SLICE,
    PromptPlanner,
    PromptRanker,
    PromptReader,
    read_slice,
)
from traversal.navigators.guided.span_finder import SpanFinder
from traversal.navigators.guided.steps import Steps
from traversal.navigators.guided.tasks import Declined, TaskRunner, Unasked

_TOKENS_A_WORD = 3
"""As a request is estimated, which is high."""
_NO_ANSWER = Conclude(draft=Finding(status="not_found"))


def _walk(run: Run, agent: Agent) -> list[Action]:
    """The first step of every guided agent. Nothing, once it has something to read."""
    if agent.may_walk and not run.walk(agent).is_over():
        return [ReadOn()]
    return [] if agent.candidates.loaded else [_NO_ANSWER]


class LocalParts:
    """Guides with the small local models. Without a reader it only walks, as `search` does."""

    def __init__(self, prompts: Prompts, model: LocalReader | None) -> None:
        self._prompts, self._model = prompts, model

    async def decide(self, run: Run, agent: Agent) -> list[Action]:
        """The actions of the first step that has not been taken."""
        async with run.slots:
            return await run.workers.run(lambda: _walk(run, agent) or self._steps(run, agent))

    def _steps(self, run: Run, agent: Agent) -> list[Action]:
        if not self._model:
            return [_NO_ANSWER]
        corpus, candidates = run.corpus_of(agent), agent.candidates
        excerpter = Excerpter(corpus, candidates, agent.queue.ids)
        finder = SpanFinder(self._model, self._prompts, corpus, candidates, excerpter)
        reader = SpanReader(run, agent, excerpter, finder)
        return Steps(run, agent, excerpter, GrammarPlanner(corpus, candidates), WalkOrder(), reader).actions()


class PromptedParts:
    """Guides with a chat model, of which it needs only plain text. It also tells their `Costs`."""

    def __init__(self, prompts: Prompts, role: Role, agent_models: AgentModels) -> None:
        """`role` sizes the prompts and replies."""
        self._prompts, self._role, self._models = prompts, role, agent_models

    async def decide(self, run: Run, agent: Agent) -> list[Action]:
        """Takes the steps from the start after each reply. If the model fails, the source is shown instead."""
        model = TaskRunner(self._prompts, self._role, self._models.of(agent), run, agent)
        try:
            while True:
                try:
                    return await run.workers.run(self._steps, run, agent, model)
                except Unasked as unasked:
                    request = unasked.args
                await model.send(*request)
        except Refused as refused:
            if agent.parent:
                return [Stop(limit=refused.limit)]
            cause = f"The limit on {refused.limit} was reached, so the model has not read this."
            return [LastTurn(limit=refused.limit), await run.workers.run(_without_model, run, agent, cause)]
        except Declined as declined:
            cause = str(declined)
            return [Stop(reason=cause) if agent.parent else await run.workers.run(_without_model, run, agent, cause)]
        except CallFailed as failure:
            return after_failure(run, agent, failure)

    def _steps(self, run: Run, agent: Agent, model: TaskRunner) -> list[Action]:
        if agent.sweep:
            return read_slice(model, run.corpus, agent)
        if walk := _walk(run, agent):
            return walk
        corpus, may_ask = run.corpus_of(agent), not agent.parent and run.can_delegate(agent)
        excerpter = Excerpter(corpus, agent.candidates)
        planner = PromptPlanner(model, GrammarPlanner(corpus, agent.candidates), may_ask)
        reader = PromptReader(model, corpus, agent, excerpter, self._role.workspace_words)
        return Steps(run, agent, excerpter, planner, PromptRanker(model, run, agent), reader).actions()

    def of_answer(self, run: Run, agent: Agent) -> Amount:
        """One reading."""
        chat = self._models.of(agent).chat
        prompt = tasks.messages(self._prompts, "read", agent.question)
        size = chat.size(prompt, [], self._role.workspace_words * _TOKENS_A_WORD)
        return chat.worst(size, self._cap(chat.room.thinks, chat.room.held_for_answer(chat.least_output)))

    def of_slice(self, sweep: SweepState, tokens: int) -> Amount | None:
        """One call on a slice, or None if that would not fit the window."""
        chat = self._models.slice.chat
        # A row of a table is shown with the names of its columns, and so is longer than its source.
        size = chat.size(self.slice_prompt(sweep), [], 2 * tokens)
        cap = self._cap(chat.room.thinks, chat.room.held_for_answer(chat.least_output))
        fits = size + self._role.output_tokens <= self._role.context_tokens and chat.room.likely_fits(size, cap)
        return chat.worst(size, cap) if fits else None

    def _cap(self, thinks: bool, to_think: int) -> int:
        return to_think if thinks else self._role.output_tokens

    def slice_prompt(self, sweep: SweepState) -> list[Message]:
        """The task of listing items. It cannot fill columns."""
        if sweep.form.columns:
            raise UsageError("Columns take a model that calls tools, and not a guided one; leave them out.")
        return tasks.messages(self._prompts, "list", sweep.question)

    def slice_words(self) -> int:
        """A few readings."""
        return READINGS_IN_A_SLICE * self._role.workspace_words


def _without_model(run: Run, agent: Agent, cause: str) -> Conclude:
    """What fits the question best, for when the model cannot be asked."""
    excerpter = Excerpter(run.corpus_of(agent), agent.candidates, agent.queue.ids)
    return Conclude(draft=Finding(reason=cause, excerpts=laid_out(excerpter.best())))
