"""Starts sub-agents on shares of their parent's budget, and waits for them all."""

import asyncio
import contextvars
from collections.abc import Callable, Coroutine

from traversal.actions import Action, Delegate, Denied
from traversal.agent.run import Run
from traversal.agent.state import Agent, Child, Outcome
from traversal.budget.ledger import Refused, mend
from traversal.budget.limits import Amount
from traversal.text import words

Live = Callable[[Agent], Coroutine[None, None, Outcome]]
"""Runs an agent to its end."""

MAX_CHILDREN = 8
"""In one turn."""


def merged(actions: list[Action]) -> list[Action | None]:
    """A turn's delegations as one, so that their sub-agents run at once. None stands for the later calls."""
    calls = [action for action in actions if isinstance(action, Delegate)]
    if len(calls) < 2:
        return list(actions)
    shares = [share for call in calls for share in _shares(call)]
    one = calls[0].model_copy(update={"questions": [q for call in calls for q in call.questions], "shares": shares})
    return [one if action is calls[0] else None if isinstance(action, Delegate) else action for action in actions]


def _shares(action: Delegate) -> list[float | None]:
    return [*action.shares, *[None] * len(action.questions)][: len(action.questions)]


def summary(child: Child) -> str:
    outcome = child.outcome
    found = f"{words.shorten(outcome.answer, 600)} ({outcome.status})" if outcome.answer else outcome.reason
    return f'asked "{child.question}": {found}'


def _check(run: Run, agent: Agent, questions: list[str]) -> None:
    if len(agent.above) >= run.max_depth:
        raise Denied("the limit on depth allows no sub-agents here; search or answer")
    if len(questions) > MAX_CHILDREN:
        raise Denied(f"at most {MAX_CHILDREN} sub-questions at a time")
    finished = [child.question for child in agent.children if not child.outcome.stopped_by]
    asked = {words.key(question) for question in (*agent.above, agent.question, *finished)}
    for question in questions:
        if not words.key(question) or len(question) > 1000:
            raise Denied("a sub-question must be a short question")
        if words.key(question) in asked:
            raise Denied(f'"{words.shorten(question, 80)}" has been asked already; ask a smaller question')
        asked.add(words.key(question))


def _grant(run: Run, agent: Agent, children: list[Agent], shares: list[float | None]) -> None:
    """The parent first sets aside what it needs to use the results."""
    pool = run.ledger.left(agent.id) - run.navigator.least(run, agent)
    grants = [pool.part(share) for share in mend(shares)]
    needs = [run.navigator.least(run, child) + Amount(steps=2) for child in children]
    if any(need.exceeds(grant) for need, grant in zip(needs, grants, strict=True)):
        grants = [pool.part(share) for share in mend([None] * len(children))]
    for need, grant in zip(needs, grants, strict=True):
        if limit := need.exceeds(grant) or run.ledger.lacks(agent.id, grant):
            raise Denied(f"too few {limit} are left for {len(children)} sub-agents; search or answer")
    with run.record.atomic():
        for child, grant in zip(children, grants, strict=True):
            run.ledger.grant(agent.id, child.id, grant)


async def delegate(run: Run, agent: Agent, action: Delegate, live: Live) -> list[Child]:
    _check(run, agent, action.questions)
    first = len(agent.children) + 1
    children = [Agent.new(f"{agent.id}.{n}", question, agent) for n, question in enumerate(action.questions, first)]
    if not run.ledger.has(children[0].id):
        try:
            _grant(run, agent, children, _shares(action))
        except Refused as refused:
            raise Denied(f"no {refused.limit} left") from None
    async with asyncio.TaskGroup() as group:
        # An empty context keeps langgraph from filing a child's checkpoints under its parent's.
        tasks = [group.create_task(live(child), context=contextvars.Context()) for child in children]
    return [Child(id=c.id, question=c.question, outcome=t.result()) for c, t in zip(children, tasks, strict=True)]
