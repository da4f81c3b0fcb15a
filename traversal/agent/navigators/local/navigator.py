"""Walks in the queue's order, then hands over to `Answering`."""

from traversal.actions import Action, Answer, DismissSaved, ReadOn
from traversal.agent import counting
from traversal.agent.navigators.local import absence, lookup
from traversal.agent.navigators.local.answering import Answering
from traversal.agent.roles import Prompts
from traversal.agent.run import Run
from traversal.agent.state import Agent
from traversal.agent.view import AgentView
from traversal.protocols import Planner, Reader


class LocalNavigator:
    """A `Navigator` with fixed steps: walk, query any table, reuse a saved answer, or else delegate or read."""

    def __init__(self, prompts: Prompts, planner: Planner, reader: Reader | None) -> None:
        """Without a reader it only walks, as `search` does."""
        self._prompts, self._planner, self._reader = prompts, planner, reader

    async def decide(self, state: AgentView) -> list[Action]:
        """The actions of the first step that has not been taken."""
        async with state.run.slots:
            return await state.run.workers.run(self._decide, state.run, state.agent)

    def _decide(self, run: Run, agent: Agent) -> list[Action]:
        can_walk = not (agent.short_of or agent.idle_turns or agent.children)
        if can_walk and not run.walk(agent).is_over():
            return [ReadOn()]
        if not self._reader or not agent.candidates.loaded:
            return [Answer()]
        if queries := lookup.queries(run, agent):
            return queries
        if count := counting.wanted(run, agent) or counting.of_a_period(run, agent):
            return count
        if refusal := absence.not_found(run, agent):
            return refusal
        answering = Answering(run, agent, self._prompts, self._planner, self._reader)
        if reused := answering.from_saved():
            return reused
        if can_walk and agent.candidates.reusable_answers:
            return [DismissSaved()]
        return answering.actions()
