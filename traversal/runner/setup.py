"""Makes ready what a request needs, and refuses what cannot work, before anything is spent."""

from dataclasses import dataclass, replace

from traversal.agent.roles import Prompts, Role, role
from traversal.agent.run import Navigator
from traversal.budget.limits import Budget
from traversal.consolidation.curator import Curator
from traversal.documents import View
from traversal.errors import UsageError
from traversal.models.chat import Chat
from traversal.runner import options
from traversal.runner.background import wait
from traversal.runner.request import Request
from traversal.runner.services import Services


@dataclass
class Setup:
    budget: Budget
    roles: tuple[Role, Role]
    navigator: Navigator
    chats: list[Chat]

    @property
    def priced(self) -> bool:
        return all(chat.price for chat in self.chats)


def chat_for(services: Services, request: Request, model: str, context: int) -> Chat:
    price = request.price if model == request.model and request.price else services.settings.prices.get(model)
    chat = Chat(model, request.api_base, price, context)
    if request.budget.usd is not None and not chat.price:
        raise UsageError(
            f"The price of {model} is unknown, so a dollar limit cannot be kept; give it with --price IN,OUT "
            "(dollars a million tokens; 0,0 if free) or under [prices] in the config file."
        )
    return chat


def setup(services: Services, request: Request) -> Setup:
    budget = request.budget.filled(services.bundle, services.settings.budget)
    root, child = role(services.bundle, "root").for_hits(request.k), role(services.bundle, "sub-agent")
    prompts = Prompts(services.bundle)
    if not request.model or request.kind in ("flat", "vectors"):
        from traversal.agent.navigators.local.navigator import LocalNavigator

        reader = services.reader if request.kind == "ask" else None
        return Setup(budget, (root, child), LocalNavigator(prompts, reader), [])
    from traversal.agent.navigators.chat.navigator import ChatNavigator

    first = chat_for(services, request, root.model or request.model, root.context_tokens)
    second = chat_for(services, request, request.sub_model or child.model or request.model, child.context_tokens)
    return Setup(budget, (root, child), ChatNavigator(prompts, (first, root), (second, child)), [first, second])


def curator(services: Services, given: options.ModelOptions) -> Curator | None:
    request = options.new_request(services, "walk", "upkeep", 1, given)
    if not request.model:
        return None
    seat = role(services.bundle, "curator")
    chat = chat_for(services, request, seat.model or request.model, seat.context_tokens)
    return Curator(
        chat, seat, Prompts(services.bundle), request.budget.filled(services.bundle, services.settings.budget), wait
    )


def guard(services: Services, view: View, chats: list[Chat]) -> tuple[View, list[str]]:
    """Keeps local-only modules from hosted models, and says whose text will be sent."""
    hosted = sorted({chat.name for chat in chats if chat.endpoint.hosted})
    if not hosted or not view.modules:
        return view, []
    kept = tuple(module for module in view.modules if not module.local_only)
    private = ", ".join(module.name for module in view.modules if module.local_only)
    if not kept:
        raise UsageError(f"{private} is local-only and {hosted[0]} is hosted; use a model on this machine, or none.")
    sent = f"Text from {', '.join(module.name for module in kept)} is sent to {' and '.join(hosted)}."
    services.watcher.notice(sent)
    return replace(view, modules=kept), [sent, *([f"Left out because it is local-only: {private}."] if private else [])]
