"""Walks by the ranker's order, then hands over to `Answering`."""

import asyncio

from traversal.actions import Action, Answer, Load, Rank, Unload
from traversal.agent.navigators.local import lookup
from traversal.agent.navigators.local.answering import Answering
from traversal.agent.roles import Prompts
from traversal.agent.run import Run
from traversal.agent.state import Agent
from traversal.budget.limits import Amount
from traversal.models.local import Reader
from traversal.retrieval.frontier import Frontier
from traversal.text import words


class LocalNavigator:
    preloads = False

    def __init__(self, prompts: Prompts, reader: Reader | None) -> None:
        """Without a reader it only walks, as `search` does."""
        self._prompts, self._reader = prompts, reader

    def least(self, run: Run, agent: Agent) -> Amount:
        return Amount()

    async def decide(self, run: Run, agent: Agent) -> list[Action]:
        if walk := self._walk(run, agent) or (self._reader and lookup.queries(run, agent)):
            return walk
        if not self._reader or not agent.leads.loaded:
            return [Answer()]
        async with run.slots:
            answering = Answering(run, agent, self._prompts, self._reader)
            # A saved answer that does not hold up is dropped, and the walk that it cut short goes on.
            return (
                await asyncio.to_thread(answering.from_saved)
                or self._walk(run, agent)
                or await asyncio.to_thread(answering.actions)
            )

    def _walk(self, run: Run, agent: Agent) -> list[Action]:
        role, frontier = run.role(agent), Frontier(run.corpus, agent.leads)
        if frontier.is_spent(len(role.load_pairs)) or agent.idle or agent.children:
            return []
        if limit := agent.short_of or run.ledger.lacks(agent.id, Amount(steps=1)):
            agent.short_of = limit
            return []
        actions: list[Action] = []
        best = frontier.best()[:3]
        held = run.corpus.passages([*agent.workspace, best[0]])
        if agent.workspace and sum(words.size(passage.text) for passage in held) > role.workspace_words:
            actions.append(Unload(ids=agent.workspace))
        # What is loaded changes what the rest is worth, so the queue's order goes out of date.
        if agent.queue.ids[:1] != best[:1] and "rank" in role.tools:
            actions.append(Rank(ids=best))
        return [*actions, Load()]
