"""The bookkeeping of one turn, which the handlers of all its actions share."""

import functools
import itertools
from collections.abc import Callable, Coroutine

from traversal.actions import Denied
from traversal.agent.run import Run
from traversal.agent.state import Agent, Outcome
from traversal.budget.ledger import Refused
from traversal.budget.limits import Amount
from traversal.retrieval.walk import Walk
from traversal.trace import events

RunChild = Callable[[Agent], Coroutine[None, None, Outcome]]
"""Runs a sub-agent to its end."""

MOST_IDLE_TURNS = 3


class Turn:
    """Charges and events are numbered within the turn, so running it again after a crash repeats neither."""

    def __init__(self, run: Run, agent: Agent, run_child: RunChild) -> None:
        self.run, self.agent, self.role, self.run_child = run, agent, run.role(agent), run_child
        self.last_because = agent.short_of
        """The limit that makes this turn the last. One that is met during the turn leaves one more."""
        self.made_progress = False
        self._step_numbers, self._event_numbers = itertools.count(), itertools.count()

    @functools.cached_property
    def walk(self) -> Walk:
        """The agent's walk."""
        return self.run.walk(self.agent)

    def emit(self, event: events.Event) -> None:
        """Adds an event to the trace, unless the run has ended while this turn was still at work."""
        if not self.run.ledger.ended:
            self.run.emit(self.agent, f"{self.agent.turn} {next(self._event_numbers)}", event)

    def charge_step(self) -> None:
        """Pays for a search, load or query. If there is no step left, it raises `Denied`."""
        agent = self.agent
        try:
            self.run.ledger.reserve(
                agent.id, f"{agent.id} {agent.turn} step {next(self._step_numbers)}", Amount(steps=1)
            )
        except Refused as refused:
            agent.short_of = refused.limit
            raise Denied(f"no {refused.limit} left") from None
