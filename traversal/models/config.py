"""Which chat models a call uses, and how they are reached. It is apart from any question."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from traversal.errors import UsageError
from traversal.models.metered import MeteredChat
from traversal.models.objects import ObjectAdapter
from traversal.models.prices import Price, known_price
from traversal.models.provider import provider_of
from traversal.models.served import ServedChat


@dataclass(frozen=True)
class ModelConfig:
    """A model is a litellm name or a LangChain object. With no `model` there is no chat model at all."""

    model: object = None
    sub_model: object = None
    api_base: str | None = None
    price: tuple[float, float] | None = None
    """Of `model`, in dollars for a million input and output tokens."""
    api_key: str | None = field(default=None, repr=False)
    model_kwargs: Mapping[str, Any] = field(default_factory=dict, repr=False)

    def saved(self) -> dict[str, Any]:
        """What a run keeps of it for `resume`. Objects are kept by name; keys and parameters, not at all."""
        names = {"model": name_of(self.model), "sub_model": name_of(self.sub_model)}
        return names | {"api_base": self.api_base, "price": self.price}

    def unsaved(self) -> list[str]:
        """The options that `saved` leaves out, and that `resume` must be given again."""
        objects = [name for name in ("model", "sub_model") if not isinstance(getattr(self, name), str | None)]
        return objects + [name for name in ("api_key", "model_kwargs") if getattr(self, name)]

    def open(self, model: object, window: int, prices: Mapping[str, tuple[float, float]]) -> MeteredChat:
        """One of the call's models, ready to be called. `prices` are the user's, by name."""
        is_main = model is self.model or (isinstance(model, str) and model == self.model)
        given = self.price if is_main and self.price else prices.get(name_of(model) or "")
        price = Price.per_million(given) if given else None
        if not isinstance(model, str):
            from traversal.models.langchain_chat import LangChainChat

            return MeteredChat(LangChainChat(model, self.model_kwargs if is_main else {}), price, window)
        if is_main or self._shares_provider(model):
            chat = ServedChat(model, self.api_base, self.api_key, self.model_kwargs, window)
        else:
            chat = ServedChat(model, None, None, {}, window)
        price = price or known_price(chat.endpoint)
        listed_window = price.rates.get("max_input_tokens") if price else None
        return MeteredChat(chat, price, min(window, listed_window or window))

    def _shares_provider(self, model: str) -> bool:
        """The main model's address, key and parameters are for its own provider's models alone."""
        return isinstance(self.model, str) and provider_of(model, self.api_base) == provider_of(
            self.model, self.api_base
        )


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
