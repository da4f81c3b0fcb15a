"""Chooses who navigates a run, and refuses what cannot work, before anything is spent."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from traversal.agent.roles import Prompts, Role, role
from traversal.agent.run import Run
from traversal.agent.state import Agent
from traversal.budget.limits import Amount, Budget
from traversal.errors import UsageError
from traversal.models.config import ModelConfig, require_price
from traversal.models.metered import MeteredChat
from traversal.protocols import Navigator
from traversal.runner.request import Request, Session
from traversal.runner.services import Services


@dataclass(frozen=True)
class Navigation:
    """A run's navigator, with the roles and the chat models that go with it."""

    navigator: Navigator
    root_role: Role
    child_role: Role
    chats: Sequence[MeteredChat] = ()
    cost_of_answer: Callable[[Run, Agent], Amount] | None = None

    @property
    def priced(self) -> bool:
        """Whether the run's cost in dollars can be known."""
        return all(chat.price for chat in self.chats)


def choose(services: Services, request: Request, session: Session) -> Navigation:
    """An application's own navigator, or else the chat navigator if there is a model, or else the local one."""
    root, child = role(services.bundle, "root").for_hits(request.k), role(services.bundle, "sub-agent")
    prompts = Prompts(services.bundle)
    if session.navigator is not None:
        from traversal.agent.navigators.custom import CustomNavigator

        if not request.has_agents:
            raise UsageError("A flat search has no navigator; leave out one or the other.")
        return Navigation(CustomNavigator(session.navigator), root, child)
    if session.models.model is not None and request.has_agents:
        from traversal.agent.navigators.chat.navigator import ChatNavigator

        root_chat, child_chat = open_chats(services, session.models, request.budget)
        navigator = ChatNavigator(prompts, (root_chat, root), (child_chat, child))
        return Navigation(navigator, root, child, (root_chat, child_chat), navigator.cost_of_answer)
    from traversal.agent.navigators.local.grammar import QuestionPlanner
    from traversal.agent.navigators.local.navigator import LocalNavigator

    reader = services.reader if request.kind == "ask" else None
    return Navigation(LocalNavigator(prompts, QuestionPlanner(), reader), root, child)


def open_chats(services: Services, models: ModelConfig, budget: Budget) -> list[MeteredChat]:
    """The root's model and the sub-agents', if there are any. A wrong name or a missing key is refused here."""
    if models.model is None:
        return []
    root, child = role(services.bundle, "root"), role(services.bundle, "sub-agent")
    return [
        open_chat(services, models, root, budget),
        open_chat(services, models, child, budget, models.sub_model),
    ]


def open_chat(services: Services, models: ModelConfig, seat: Role, budget: Budget, model: object = None) -> MeteredChat:
    """The model for a role: the one given, or else the role's own, or else the call's."""
    chosen = next(choice for choice in (model, seat.model, models.model) if choice is not None)
    chat = models.open(chosen, model is not None, seat.context_tokens, services.settings.prices, services.rooms)
    if budget.usd is not None:
        require_price(chat)
    return chat
