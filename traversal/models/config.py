"""Which chat models a call uses, and how they are reached. It is apart from any question."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from traversal.errors import UsageError
from traversal.models.builtin import BuiltinChat, is_builtin
from traversal.models.cache import ModelCache
from traversal.models.encoders import ObjectAdapter
from traversal.models.limits import CAUTIOUS_DOLLARS, LEAST_OUTPUT, ModelLimits, Price, known_price
from traversal.models.metered import MeteredChat
from traversal.models.provider import Endpoint, provider_of
from traversal.models.served import ServedChat

EFFORTS = {"none": 0, "minimal": 1024, "low": 1024, "medium": 2048, "high": 4096, "xhigh": 8192, "max": 16384}
"""The levels of reasoning, each with the thinking tokens that Claude is given for it. Its cap must be above those."""

Rooms = dict[tuple[str | None, ...], ModelLimits]
"""What has been learned of models' limits, by name, address and effort."""


@dataclass(frozen=True)
class ModelConfig:
    """A model is a litellm name or a LangChain object. With no `model` there is no chat model at all."""

    model: object = None
    sub_model: object = None
    api_base: str | None = None
    sub_api_base: str | None = None
    price: tuple[float, float] | None = None
    """Of `model`, in dollars for a million input and output tokens."""
    effort: str | None = None
    navigator: str | None = None
    """`tools` or `guided`. With neither, a model is offered tools and is guided if it does not call them."""
    api_key: str | None = field(default=None, repr=False)
    sub_api_key: str | None = field(default=None, repr=False)
    model_kwargs: Mapping[str, Any] = field(default_factory=dict, repr=False)

    def saved(self) -> dict[str, Any]:
        """What a run keeps of it for `resume`. Objects are kept by name; keys and parameters, not at all."""
        names = {"model": name_of(self.model), "sub_model": name_of(self.sub_model)}
        saved = names | {name: getattr(self, name) for name in ("api_base", "sub_api_base", "price", "effort")}
        return saved | ({"navigator": self.navigator} if self.navigator else {})

    def unsaved(self) -> list[str]:
        """The options that `saved` leaves out, and that `resume` must be given again."""
        objects = [name for name in ("model", "sub_model") if not isinstance(getattr(self, name), str | None)]
        return objects + [name for name in ("api_key", "sub_api_key", "model_kwargs") if getattr(self, name)]

    def open(
        self,
        model: object,
        is_sub: bool,
        window: int,
        prices: Mapping[str, tuple[float, float]],
        rooms: Rooms,
        model_cache: ModelCache,
    ) -> MeteredChat:
        """One of the call's models, ready to be called. `is_sub` is for the one named as `sub_model`."""
        is_main = model is self.model or (isinstance(model, str) and model == self.model)
        given = self.price if is_main and self.price else prices.get(name_of(model) or "")
        price = Price.per_million(given) if given else None
        if not isinstance(model, str):
            from traversal.models.langchain_chat import LangChainChat

            chat = LangChainChat(model, self.model_kwargs if is_main else {})
            return MeteredChat(chat, price, rooms.setdefault((chat.name,), ModelLimits()))
        if is_builtin(model):
            return MeteredChat(BuiltinChat(model, model_cache), price or Price.per_million((0, 0)), ModelLimits())
        endpoint, parameters = self._reach(model, is_sub)
        endpoint.check()
        effort = self.effort if is_main else None
        if effort:
            parameters["reasoning_effort"] = effort
        room = rooms.setdefault((model, endpoint.api_base, effort), _listed_room(endpoint, effort))
        least_output = EFFORTS[effort] + LEAST_OUTPUT if effort and "claude" in model else 0
        served = ServedChat(model, endpoint, parameters, window)
        return MeteredChat(served, price or known_price(endpoint), room, least_output)

    def _reach(self, model: str, is_sub: bool) -> tuple[Endpoint, dict[str, Any]]:
        """A model's endpoint and parameters. Those of the main model are for its own provider and server alone."""
        routed = re.sub("^ollama/", "ollama_chat/", model)
        own_address, own_key = (self.sub_api_base, self.sub_api_key) if is_sub else (None, None)
        if own_address in (None, self.api_base) and self._shares_provider(model):
            return Endpoint(routed, self.api_base, own_key or self.api_key), dict(self.model_kwargs)
        return Endpoint(routed, own_address, own_key), {}

    def _shares_provider(self, model: str) -> bool:
        if not isinstance(self.model, str) or is_builtin(self.model):
            return False
        (provider, _), (main_provider, _) = provider_of(model, self.api_base), provider_of(self.model, self.api_base)
        return provider == main_provider


def _listed_room(endpoint: Endpoint, effort: str | None) -> ModelLimits:
    listing = endpoint.listing
    # An older Claude can think, but does so only when it is asked to.
    is_by_default = "claude" not in endpoint.model or listing.get("supports_adaptive_thinking")
    thinks = effort != "none" if effort else bool(listing.get("supports_reasoning") and is_by_default)
    # Ollama's entries are for a model's name, which says little about the copy on this machine.
    limits = {} if endpoint.is_ollama else listing
    return ModelLimits(thinks, limits.get("max_input_tokens"), limits.get("max_output_tokens"))


def name_of(model: object) -> str | None:
    """The name under which a model shows in traces and is looked up in the user's prices."""
    return model if isinstance(model, str | None) else ObjectAdapter(model).name


def require_price(chat: MeteredChat) -> None:
    """Refuses a model on which a dollar limit could not be kept."""
    if not chat.price:
        raise UsageError(
            f"The price of {chat.name} is unknown, so a dollar limit cannot be kept; give it with --price IN,OUT "
            "(dollars a million tokens; 0,0 if free) or under [prices] in the config file."
        )


def unpriced_warning(chat: MeteredChat, usd: float | None) -> str:
    """Says how a preset's dollar limit is kept for a model with no price."""
    kept = "holds only as far as its server reports costs"
    if chat.model.hosted:
        rates = "${} and ${}".format(*CAUTIOUS_DOLLARS)
        kept = f"is kept as if a million tokens in and out cost {rates}, unless its provider reports costs"
    remedy = "give --price IN,OUT (0,0 if free)"
    return f"The price of {chat.name} is unknown, so the preset's limit of ${usd:g} {kept}; {remedy}."
