"""Chooses who navigates a run, and refuses what cannot work, before anything is spent."""

from collections.abc import Sequence
from dataclasses import dataclass

from traversal.agent.roles import Prompts, Role, role
from traversal.agent.run import Costs
from traversal.agent.tools import TOOLS
from traversal.agent.turn import BuiltInNavigator
from traversal.budget.limits import Budget
from traversal.errors import UsageError
from traversal.models.builtin import is_builtin
from traversal.models.config import ModelConfig, require_price
from traversal.models.metered import MeteredChat
from traversal.navigators.custom import CustomNavigator
from traversal.navigators.guided import LocalParts, PromptedParts
from traversal.navigators.seats import Seat, Seats, ToolsOrGuided
from traversal.navigators.tools import ToolsNavigator
from traversal.navigators.tools.calls import schemas
from traversal.runner.request import Request, Session
from traversal.runner.services import Services


@dataclass(frozen=True)
class Navigation:
    """A run's navigator, with the roles and the chat models that go with it."""

    navigator: BuiltInNavigator
    root_role: Role
    child_role: Role
    slice_role: Role
    chats: Sequence[MeteredChat] = ()
    costs: Costs | None = None

    @property
    def priced(self) -> bool:
        """Whether the run's cost in dollars can be known."""
        return all(chat.price for chat in self.chats)


def choose(services: Services, request: Request, session: Session) -> Navigation:
    """An application's own navigator, or else one for the chat model if there is any, or else the local one."""
    root, child = role(services.bundle, "root").for_hits(request.k), role(services.bundle, "sub-agent")
    roles, prompts = (root, child, role(services.bundle, "slice")), Prompts(services.bundle)
    if unknown := {tool for one in roles for tool in one.tools} - TOOLS.keys():
        raise UsageError(f"A role in agents/ names the tool {min(unknown)!r}; choose from {', '.join(TOOLS)}.")
    if session.navigator is not None:
        if not request.has_agents:
            raise UsageError("A flat search has no navigator; leave out one or the other.")
        return Navigation(CustomNavigator(session.navigator), *roles)
    if session.models.model is not None and request.has_agents:
        return _with_chat_model(services, request, session, roles)
    if session.schema:
        raise UsageError("An answer in the form of a schema takes a chat model; give a model too.")

    reader = services.reader if request.kind == "ask" else None
    return Navigation(LocalParts(prompts, reader), *roles)


def _with_chat_model(
    services: Services, request: Request, session: Session, roles: tuple[Role, Role, Role]
) -> Navigation:

    prompts, chosen = Prompts(services.bundle), session.models.navigator
    chats, each = open_chats(services, session.models, request.budget), []
    for own_role, chat, schema in zip(roles, chats, (session.schema, None, None), strict=True):
        if chosen == "tools" and is_builtin(chat.name):
            raise UsageError(f"The model {chat.name} calls no tools; leave out --navigator tools.")
        is_guided = chosen == "guided" or is_builtin(chat.name)
        each.append(Seat(own_role, chat, schemas(prompts, own_role.tools, schema), is_guided))
    seats = Seats(*each)
    if session.schema and seats.root.is_guided:
        raise UsageError("An answer in the form of a schema takes a model that calls tools, and not a guided one.")
    tools = ToolsNavigator(prompts, seats, may_guide=chosen != "tools" and not session.schema)
    guided = PromptedParts(prompts, role(services.bundle, "guided"), seats)
    navigator = ToolsOrGuided(seats, tools, guided)
    return Navigation(navigator, *roles, chats, navigator)


def open_chats(services: Services, models: ModelConfig, budget: Budget) -> list[MeteredChat]:
    """The models of the root, of sub-agents and of slices, if any. A wrong name or a missing key is refused here."""
    if models.model is None:
        return []
    root, child, slice = (role(services.bundle, name) for name in ("root", "sub-agent", "slice"))
    slice = slice.model_copy(update={"model": slice.model or child.model})
    if models.navigator == "guided":
        # A server such as Ollama sets memory aside for the whole window.
        window = {"context_tokens": role(services.bundle, "guided").context_tokens}
        root, child, slice = (one.model_copy(update=window) for one in (root, child, slice))
    sub_chats = [open_chat(services, models, seat, budget, models.sub_model) for seat in (child, slice)]
    return [open_chat(services, models, root, budget), *sub_chats]


def open_chat(services: Services, models: ModelConfig, seat: Role, budget: Budget, model: object = None) -> MeteredChat:
    """The model for a role: the one given, or else the role's own, or else the call's."""
    chosen = next(choice for choice in (model, seat.model, models.model) if choice is not None)
    prices = services.settings.prices
    chat = models.open(chosen, model is not None, seat.context_tokens, prices, services.rooms, services.model_cache)
    if budget.usd is not None:
        require_price(chat)
    return chat
