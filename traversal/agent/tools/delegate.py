"""The `delegate` tool."""

import asyncio
import contextvars
from collections.abc import Sequence
from typing import Annotated

from pydantic import BeforeValidator, Field

from traversal.agent.run import Run, resolve
from traversal.agent.state import ActionResult, Agent, Child
from traversal.agent.turn import Action, Texts, Tool, Turn, as_list
from traversal.budget import Amount
from traversal.budget.ledger import Refused, normalize_shares
from traversal.errors import Denied
from traversal.text import words

MAX_CHILDREN = 8
"""In one turn."""
_LEAST_STEPS = Amount(steps=2)
"""A search and a load."""


class Delegate(Tool):
    """Starts a sub-agent for each question, all at once, on shares of the budget."""

    kind = "delegate"
    description = "Up to 8 sub-questions, to sub-agents."

    questions: Texts = Field(min_length=1)
    shares: Annotated[list[float | None], BeforeValidator(as_list)] = []
    scopes: Texts = []
    """A place for each question, or one for all. An empty one is everything."""

    async def arun(self, turn: Turn) -> ActionResult:
        """Runs a sub-agent for each question. Their quotes join the parent's notes."""
        run, agent = turn.run, turn.agent
        _check(run, agent, self.questions)
        first = len(agent.children) + 1
        agents = [Agent.new(f"{agent.id}.{n}", question, agent) for n, question in enumerate(self.questions, first)]
        if len(_scopes(self)) != len(agents):
            raise Denied("give one scope for each question, or one for all")
        for child, place in zip(agents, _scopes(self), strict=True):
            if place:
                child.scope = [passage.id for passage in await run.workers.run(resolve, run, agent, [place])]
        if not run.ledger.has(agents[0].id):
            await run.workers.run(_grant, run, agent, agents, _shares(self))
        async with asyncio.TaskGroup() as group:
            # An empty context keeps langgraph from filing a child's checkpoints under its parent's.
            tasks = [group.create_task(turn.run_child(child), context=contextvars.Context()) for child in agents]
        children = []
        for child, task in zip(agents, tasks, strict=True):
            children.append(Child(id=child.id, question=child.question, outcome=task.result()))
            for evidence in task.result().evidence:
                turn.made_progress |= agent.keep(evidence)
        agent.children += children
        return ActionResult(text="; ".join(map(_summary, children)), children=children)


def merged(actions: Sequence[Action]) -> list[Action | None]:
    """A turn's delegations as one, so that their sub-agents run at once. None stands for the later calls."""
    calls = [action for action in actions if isinstance(action, Delegate)]
    if len(calls) < 2:
        return list(actions)
    questions, shares, scopes = [], [], []
    for call in calls:
        questions += call.questions
        shares += _shares(call)
        scopes += _scopes(call)
    kept: list[Action | None] = [None if isinstance(action, Delegate) else action for action in actions]
    kept[kept.index(None)] = calls[0].model_copy(update={"questions": questions, "shares": shares, "scopes": scopes})
    return kept


def _shares(action: Delegate) -> list[float | None]:
    """One for each question, with None where none was given."""
    count = len(action.questions)
    return [*action.shares, *[None] * count][:count]


def _scopes(action: Delegate) -> list[str]:
    """One for each question, unless the action has given a wrong number of them."""
    return action.scopes if len(action.scopes) > 1 else (action.scopes or [""]) * len(action.questions)


def _summary(child: Child) -> str:
    outcome = child.outcome
    said = " ".join(claim.text for claim in outcome.claims) or outcome.answer
    status = f"{outcome.status}: {outcome.reason}" if outcome.status != "answered" else outcome.status
    found = f"{said} ({status})" if said else outcome.reason
    return f'asked "{child.question}": {found}'


def _check(run: Run, agent: Agent, questions: list[str]) -> None:
    if not run.can_delegate(agent):
        raise Denied("the limit on depth allows no sub-agents here; search or answer")
    if len(questions) > MAX_CHILDREN:
        raise Denied(f"at most {MAX_CHILDREN} sub-questions at a time")
    finished = [child.question for child in agent.children if not (child.outcome.stopped_by or child.sweep)]
    asked = {words.key(question) for question in (*agent.ancestors, agent.question, *finished)}
    for question in questions:
        if not words.key(question) or len(question) > 1000:
            raise Denied("a sub-question must be a short question")
        if words.key(question) in asked:
            raise Denied(f'"{words.shorten(question, 80)}" has been asked already; ask a smaller question')
        asked.add(words.key(question))


def _grant(run: Run, parent: Agent, children: list[Agent], shares: list[float | None]) -> None:
    """Splits what the parent has left, after setting aside what it needs to use the results."""
    pool = run.ledger.left(parent.id) - run.cost_of_answer(parent)
    grants = [pool.part(share) for share in normalize_shares(shares)]
    needs = [run.cost_of_answer(child) + _LEAST_STEPS for child in children]
    if any(need.exceeds(grant) for need, grant in zip(needs, grants, strict=True)):
        grants = [pool.part(share) for share in normalize_shares([None] * len(children))]
    for need, grant in zip(needs, grants, strict=True):
        if limit := need.exceeds(grant) or run.ledger.lacks(parent.id, grant):
            raise Denied(f"too few {limit} are left for {len(children)} sub-agents; search or answer")
    try:
        with run.record.atomic():
            for child, grant in zip(children, grants, strict=True):
                run.ledger.grant(parent.id, child.id, grant)
    except Refused as refused:
        raise Denied(f"no {refused.limit} left") from None
