"""Hands each turn to the fixed steps, and says what they cost."""

from traversal.actions import Action, Answer, LastTurn, Stop
from traversal.agent.navigators.guided import replies, tasks
from traversal.agent.navigators.guided.material import Material
from traversal.agent.navigators.guided.steps import Steps
from traversal.agent.navigators.guided.tasks import Declined, TaskRunner
from traversal.agent.navigators.local.segments import segments
from traversal.agent.navigators.seats import Seats
from traversal.agent.roles import Prompts, Role
from traversal.agent.run import Run
from traversal.agent.state import Agent
from traversal.agent.view import AgentView
from traversal.budget.ledger import Refused
from traversal.budget.limits import Amount
from traversal.errors import TraversalError, UsageError
from traversal.models.retry import CallFailed
from traversal.protocols import Planner

_TOKENS_A_WORD = 3
"""As a request is estimated, which is high."""
_READINGS_IN_A_SLICE = 2


class GuidedNavigator:
    """A `Navigator` that needs only plain text from its models. It also tells their `Costs`."""

    def __init__(self, prompts: Prompts, role: Role, seats: Seats, planner: Planner) -> None:
        """`role` sizes the prompts and replies. `planner` takes over where the model's own plan is of no use."""
        self._prompts, self._role, self._seats, self._planner = prompts, role, seats, planner

    def of_answer(self, run: Run, agent: Agent) -> Amount:
        """One reading."""
        chat = self._seats.of(agent).chat
        prompt = tasks.messages(self._prompts, "read", agent.question)
        size = chat.size(prompt, [], self._role.workspace_words * _TOKENS_A_WORD)
        return chat.worst(size, self._cap(chat.room.thinks, chat.room.held_for_answer(chat.least_output)))

    def of_slice(self, parent: Agent, question: str, tokens: int) -> Amount | None:
        """One call on a slice, or None if that would not fit the window."""
        chat = self._seats.slice.chat
        # A row of a table is shown with the names of its columns, and so is longer than its source.
        size = chat.size(tasks.messages(self._prompts, "list", question), [], 2 * tokens)
        cap = self._cap(chat.room.thinks, chat.room.held_for_answer(chat.least_output))
        fits = size + self._role.output_tokens <= self._role.context_tokens and chat.room.likely_fits(size, cap)
        return chat.worst(size, cap) if fits else None

    def _cap(self, thinks: bool, to_think: int) -> int:
        return to_think if thinks else self._role.output_tokens

    def slice_words(self, parent: Agent) -> int:
        """A small model misses items in a long text."""
        return _READINGS_IN_A_SLICE * self._role.workspace_words

    async def decide(self, state: AgentView) -> list[Action]:
        """The actions of the first step that has not been taken. If the model fails, the source is shown instead."""
        run, agent = state.run, state.agent
        model = TaskRunner(self._prompts, self._role, self._seats.of(agent), run, agent)
        steps = Steps(run, agent, model, self._planner, self._role.workspace_words, self.slice_words(agent))
        try:
            return await (_read_slice(run, agent, model) if agent.sweep else steps.actions())
        except Refused as refused:
            if agent.parent:
                return [Stop(limit=refused.limit)]
            cause = f"The limit on {refused.limit} was reached, so the model has not read this."
            return [LastTurn(limit=refused.limit), *await run.workers.run(steps.without_model, cause)]
        except Declined as declined:
            if agent.parent:
                return [Stop(reason=str(declined))]
            return await run.workers.run(steps.without_model, str(declined))
        except CallFailed as failure:
            if failure.kind == "wrong call":
                raise UsageError(str(failure)) from None
            remedy = "" if agent.parent else f"; when that is mended, `traversal resume {run.record.id}` goes on"
            if failure.kind == "overloaded" and not agent.parent:
                return [Stop(reason=f"{failure}{remedy}.", limit="overload")]
            raise TraversalError(f"{failure}{remedy}.") from failure.__cause__


async def _read_slice(run: Run, agent: Agent, model: TaskRunner) -> list[Action]:
    """The model lists the items, and code finds the passage of each."""
    passages = await run.workers.run(run.corpus.passages, agent.workspace)
    material = Material([segment for passage in passages for segment in segments(passage)])
    written = await model.ask("list", agent.question, material.text)
    items = [] if replies.says_nothing(written.text) else replies.lines(replies.answer(written.text))
    lines = []
    for item in dict.fromkeys(items[:-1] if written.is_cut_off else items):
        if not item.endswith(":") and (sources := material.tied(item, agent.question)):
            lines.append(f"- {item} [p{sources[0].passage.id}]")
    return [Answer(answer="\n".join(lines), sure=not written.is_cut_off)]
