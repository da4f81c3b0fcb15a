"""The `sweep` tool. `agent/sweeping/` does its work."""

from pydantic import Field

from traversal.agent import sweeping
from traversal.agent.run import resolve
from traversal.agent.state import ActionResult
from traversal.agent.turn import PlaceNames, Texts, Tool, Turn
from traversal.answers.sweeps import SweepState, form_of
from traversal.errors import Denied, denying
from traversal.text import words
from traversal.text.words import counted


class Sweep(Tool):
    """Has sub-agents read a whole scope in slices, and merges the items that they find."""

    kind = "sweep"
    description = "Sub-agents read all of scope and list cited items that words cannot find."
    # It needs no further turn, since code can list its items.
    is_allowed_last = True

    question: str = Field(min_length=1, max_length=4000)
    scope: PlaceNames = []
    columns: Texts = []

    async def arun(self, turn: Turn) -> ActionResult:
        """Starts a sweep, or goes on with the same one if it was begun before."""
        run, agent = turn.run, turn.agent
        if not run.can_delegate(agent):
            raise Denied("the limit on depth allows no sub-agents here; find, read or answer")
        state = await run.workers.run(self._state, turn)
        is_known = state in agent.sweeps
        sweeper = await run.workers.run(sweeping.Sweeper, turn, state)
        price = f"{counted(len(state.left), 'passage')} to read, for about {run.spend(sweeper.price).in_words}"
        price += ", which the budget covers" if sweeper.is_covered else ", which is more than the budget has left"
        warning = f"sweep not started: {price}. Narrow it, or call it again to read the likeliest part."
        # A model's first request has the price of everything, but not that of a part.
        is_untold = state.scope and run.costs and run.costs.chooses_tools(agent) and warning not in agent.log
        if is_untold and not (sweeper.is_covered or is_known or turn.last_because):
            turn.made_progress = True
            return ActionResult(text=warning)
        agent.sweeps += [] if is_known else [state]
        await sweeper.run()
        return ActionResult(text=f"{sweeping.summary(state)} (it had {price})", sweep=state.id)

    def _state(self, turn: Turn) -> SweepState:
        agent, scope = turn.agent, list(filter(None, self.scope))
        with denying():
            form = form_of(self.columns)
        for earlier in agent.sweeps:
            if (words.key(earlier.question), earlier.scope, earlier.form) == (words.key(self.question), scope, form):
                earlier.may_stop = False
                return earlier
        ids = [passage.id for passage in resolve(turn.run, agent, scope)]
        state = SweepState(id=f"s{len(agent.sweeps) + 1}", question=self.question, scope=scope, form=form)
        state.left, state.total, state.newest = ids, len(ids), max(ids, default=0)
        return state
