"""Gives a model one small task as a plain-text prompt, and makes sense of its reply. What does not fit is dropped."""

import hashlib
import json
import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Literal, NamedTuple

from traversal.agent.roles import Prompts, Role
from traversal.agent.run import Run
from traversal.agent.state import Agent
from traversal.answers import checks
from traversal.models import Message, Reply
from traversal.models.metered import Attempt, ChatRequest
from traversal.models.retry import CallFailed
from traversal.navigators import AgentModel
from traversal.navigators.guided.parts import GAP, Chain, Comparison
from traversal.text import words

Task = Literal["plan", "read", "name", "order", "list"]
_SHARE_OF_CAP: dict[Task, float] = {"plan": 0.25, "read": 0.5, "name": 0.15, "order": 0.1, "list": 1}
"""Of the role's `output_tokens`. A small model that runs on writes for minutes."""

_BULLET = re.compile(r"^\s*(?:[-*+•]|\(?\d{1,3}[.)]) +")
_PLACEHOLDER = re.compile(r"\bX\b")
_NOTHING = re.compile(r"\W*(unknown|none|n/a)\W*$|\W*(unknown|none)\s*[.:(\n]", re.I)
_MARK = re.compile(r" ?\[p?\d{1,6}(?:, ?p?\d{1,6})*\]")
_MOST_NEW_TERMS = 2


class Written(NamedTuple):
    """A model's reply."""

    text: str
    is_cut_off: bool


def messages(prompts: Prompts, task: Task, question: str, text: str = "", identity: str = "") -> list[Message]:
    """A task's instructions and examples, which a server can keep in its cache, and then the case at hand."""
    instructions, *turns = re.split(r"^(User|Assistant): *", prompts.render(f"guided-{task}"), flags=re.M)
    examples = zip(turns[::2], turns[1::2], strict=True)
    case = prompts.render("guided-case", question=question, text=text, identity=identity)
    said = [("system", instructions), *examples, ("user", case)]
    return [{"role": role.lower(), "content": content.strip()} for role, content in said]


class TaskRunner:
    """Asks one agent's model. Each turn takes its steps from the start, so a reply is kept and never paid for twice."""

    def __init__(self, prompts: Prompts, role: Role, agent_model: AgentModel, run: Run, agent: Agent) -> None:
        self._prompts, self._role, self._agent_model, self._run, self._agent = prompts, role, agent_model, run, agent
        self._replies: dict[str, Message] = {}
        """A run that has been erased records nothing, and must still not pay twice."""
        self._asked: set[Task] = set()

    def ask(self, task: Task, question: str, text: str = "") -> Written:
        """The reply that the run has recorded. It reads the store, and raises `Unasked` if there is none yet."""
        sent = messages(self._prompts, task, question, text, self._run.identity if task == "read" else "")
        key = f"{self._agent.id} {task} {hashlib.sha256(json.dumps(sent).encode()).hexdigest()[:12]}"
        if exchange := self._run.record.conversation(key) or self._replies.get(key):
            return Written(exchange["text"], exchange["is_cut_off"])
        raise Unasked(task, sent, key)

    def has_asked(self, task: Task) -> bool:
        """Whether this turn has paid for such a task already."""
        return task in self._asked

    async def send(self, task: Task, sent: list[Message], key: str) -> None:
        """Raises `Refused` if the budget has no room for the call, and `CallFailed` if it fails for good."""
        attempt, reply = await self._reply(sent, max(1, int(self._role.output_tokens * _SHARE_OF_CAP[task])), key)
        self._replies[key] = {"messages": [*sent, reply.message], "text": reply.text, "is_cut_off": reply.cut_off}
        self._asked.add(task)
        await self._agent_model.record(self._run, self._agent, attempt, key, self._replies[key], task)

    async def _reply(self, sent: list[Message], cap: int, key: str) -> tuple[Attempt, Reply]:
        """A model that has spent its whole cap on thinking is asked once more, with room for that."""
        chat = self._agent_model.chat
        had_room = chat.room.thinks
        attempt, reply = await self._attempt(sent, cap, key)
        if reply.cut_off and not reply.text and not had_room:
            self._run.emit(
                self._agent, attempt.key, self._agent_model.called(attempt, failure="it needs room to think")
            )
            attempt, reply = await self._attempt(sent, cap, key)
        if reply.refusal or (reply.cut_off and not reply.text):
            cause = (
                f"refused to reply ({words.shorten(reply.refusal, 200)})" if reply.refusal else "wrote only thoughts"
            )
            self._run.emit(self._agent, attempt.key, self._agent_model.called(attempt, failure=f"it {cause}"))
            raise Declined(f"{chat.name} {cause}.")
        return attempt, reply

    async def _attempt(self, sent: list[Message], cap: int, key: str) -> tuple[Attempt, Reply]:
        model = replace(self._agent_model, role=self._role)
        try:
            return await model.ask(self._run, self._agent, lambda: self._request(sent, cap), key)
        except CallFailed as failure:
            if failure.kind == "overflow":
                raise Declined(f"The request was too long for {model.chat.name}.") from None
            raise

    def _request(self, sent: list[Message], cap: int) -> ChatRequest:
        """With as much room to think as the budget allows, if the model needs any."""
        chat = self._agent_model.chat
        size, caps = chat.size(sent, []), chat.room.caps(cap, chat.least_output) if chat.room.thinks else [cap]
        requests = [ChatRequest(sent, [], size, one, chat.worst(size, one), may_be_cut=True) for one in caps]
        return self._agent_model.affordable(self._run, self._agent, requests)


class Declined(Exception):
    """The model gave no reply to a task, and asking again would not help. The message says why."""


class Unasked(Exception):
    """The steps need a reply that the model has not given yet. Its arguments are those of `TaskRunner.send`."""


def lines(reply: str) -> list[str]:
    """Its lines, without bullets or numbers."""
    return [line for raw in reply.split("\n") if (line := _BULLET.sub("", raw).strip())]


def says_nothing(reply: str) -> bool:
    """Whether it says that the text does not tell."""
    first = next((reply[start:end] for start, end in words.sentences(reply)), "")
    return not words.WORD.search(reply) or bool(_NOTHING.match(reply)) or checks.is_about_absence(first)


def answer(reply: str) -> str:
    """An answer without a label before it, and without marks: a small model cites what its examples did."""
    return _MARK.sub("", re.sub(r"^\W*answer\W*:\W*", "", reply, flags=re.I)).strip()


def sub_questions(reply: str, question: str) -> Chain | Comparison | None:
    """Two that follow each other, or two that stand side by side. Both must be parts of the question."""
    asked = [line for line in lines(reply) if line.endswith("?")]
    if len(asked) != 2 or _PLACEHOLDER.search(question):
        return None
    wanted = words.term_set(question)
    first, second = (words.term_set(_PLACEHOLDER.sub("", line)) for line in asked)
    are_smaller = first and not (first >= wanted or second >= wanted)
    if not are_smaller or len((first | second) - wanted) > _MOST_NEW_TERMS or len(wanted - first - second) > 1:
        return None
    if _PLACEHOLDER.search(asked[0]):
        return None
    if _PLACEHOLDER.search(asked[1]):
        return Chain(asked[0], _PLACEHOLDER.sub(GAP, asked[1]))
    both = asked[0], asked[1]
    return Comparison(both, both, "read") if first - second and second - first else None


def fused_order(reply: str, ids: Sequence[int]) -> list[int]:
    """The passages that it numbers, merged with their present order by reciprocal rank. Neither is better alone."""
    chosen = dict.fromkeys(int(number) - 1 for number in re.findall(r"\d{1,3}", reply))
    votes = {ids[index]: 1.5 / (rank + 2) for rank, index in enumerate(chosen) if 0 <= index < len(ids)}
    return sorted(ids, key=lambda id: -votes.get(id, 0) - 1 / (ids.index(id) + 2)) if votes else []
