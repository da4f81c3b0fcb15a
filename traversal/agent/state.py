"""Everything one agent knows. It is saved after each step, and holds passage ids rather than their text."""

from typing import Any

from pydantic import BaseModel

from traversal.answers import Finding
from traversal.answers.notebook import Notebook
from traversal.budget import Limit
from traversal.retrieval.walk.candidates import Candidates, Route

LARGE_CHARACTERS = 1600


class Child(BaseModel):
    """A sub-agent that has ended, as its parent keeps it."""

    id: str
    question: str
    outcome: Finding
    sweep: str | None = None
    """The id of the sweep of which it read a slice."""

    @property
    def is_unfinished(self) -> bool:
        """Whether it failed or ran out before it had an answer to a sub-question."""
        return not (self.sweep or self.outcome.answer) and (
            self.outcome.status == "failed" or bool(self.outcome.stopped_by)
        )


class ActionResult(BaseModel):
    """What an action did, for the navigator's next turn."""

    text: str
    logged: str = ""
    """What the log has in place of the text, since a conversation that is rebuilt lacks the call."""
    refused: bool = False
    loaded: list[int] = []
    children: list[Child] = []
    details: list[str] = []
    """Its page: the lines of a find, a query or an outline."""
    rows: list[str] = []
    """A query's rows as they can be quoted, for a navigator that is no model."""
    sweep: str | None = None
    """The id of a sweep whose items are to be shown."""

    @property
    def is_large(self) -> bool:
        """Whether its page costs too much to be kept when a conversation is rebuilt."""
        return sum(map(len, self.details)) > LARGE_CHARACTERS


class Agent(Notebook):
    """One agent's state. Only the engine changes it."""

    id: str
    parent: str | None = None
    scope: list[int] | None = None
    """The only passages that it can reach, if its parent gave it a scope."""
    guided_because: str = ""
    """Why the guided navigator has taken it over from a model that was to call tools."""
    turn: int = 0
    workspace: list[int] = []
    with_links: list[int] = []
    """The passages that it has asked to see with their links' addresses."""
    draft: Finding | None = None
    """An answer that was sent back for repair. It stands if no better one comes."""
    log: list[str] = []
    kept: list[ActionResult] = []
    """The latest small pages of its earlier turns."""
    has_seen_large: bool = False
    """Its conversation holds a large page."""
    children: list[Child] = []
    searches: list[str] = []
    consulted: list[int] = []
    """The modules that the trace has been told of."""
    actions: list[dict[str, Any]] = []
    results: list[ActionResult] = []
    """Both of the latest turn. The actions are in their `saved` form."""
    refused_kinds: list[str] = []
    """The kinds of action that it has been refused so far."""
    new_conversation: bool = True
    """A chat model's next request must start from the task, notes and log, and not from its history."""
    idle_turns: int = 0
    """Turns in a row that found out nothing."""
    short_of: Limit | None = None
    """The limit that makes this the agent's last turn."""
    outcome: Finding | None = None

    @property
    def may_walk(self) -> bool:
        """Whether it has steps left, and has done nothing yet but walk."""
        return not (self.short_of or self.idle_turns or self.children)

    def has_just(self, kind: str) -> bool:
        """Whether its latest turn had an action of this kind."""
        return any(action["kind"] == kind for action in self.actions)

    @classmethod
    def new(cls, id: str, question: str, parent: "Agent | None" = None) -> "Agent":
        """An agent that has done nothing yet."""
        agent = cls(id=id, question=question, candidates=Candidates(question=question))
        if parent:
            agent.parent, agent.ancestors, agent.scope = parent.id, [*parent.ancestors, parent.question], parent.scope
            agent.guided_because = parent.guided_because
            # Its workspace starts clean, but what the parent found worth loading is worth a look.
            for passage in parent.candidates.loaded:
                agent.candidates.raise_prior(passage, 0.02, Route("the parent"))
        return agent
