"""What a chat model's tokens cost. An unknown price is None, never zero."""

import math
import re
from dataclasses import dataclass
from typing import Any

from traversal.budget.limits import NANOS
from traversal.models.provider import Endpoint

_TIER = re.compile(r"_above_(\d+)k_tokens$")
_INPUT = re.compile(r"(input_cost_per_token|cache_creation_input_token_cost)(_above_\d+k_tokens)?")
_OUTPUT = re.compile(r"output_cost_per_(reasoning_)?token(_above_\d+k_tokens)?")


@dataclass(frozen=True)
class Price:
    """A model's rates."""

    rates: dict[str, Any]
    """Dollars a token, under litellm's names."""
    listed: bool
    """From litellm's list, which can then also work out a reply's exact cost."""

    @classmethod
    def per_million(cls, dollars: tuple[float, float]) -> "Price":
        """From the dollars for a million input tokens and for a million output tokens."""
        return cls({"input_cost_per_token": dollars[0] / 1e6, "output_cost_per_token": dollars[1] / 1e6}, False)

    def worst(self, input_tokens: int, output_tokens: int) -> int:
        """Billionths of a dollar at the dearest rates that can apply: cache writes and long-prompt tiers."""

        def dearest(kind: re.Pattern[str]) -> float:
            rates = []
            for name in filter(kind.fullmatch, self.rates):
                tier = _TIER.search(name)
                if not tier or input_tokens > int(tier[1]) * 1000:
                    rates.append(float(self.rates[name] or 0))
            return max(rates)

        dollars = input_tokens * dearest(_INPUT) + output_tokens * dearest(_OUTPUT)
        return math.ceil(round(dollars * NANOS, 3))


CAUTIOUS_DOLLARS = (5, 25)
"""For a million input and output tokens of a hosted model whose price is unknown. Few models cost more."""


def known_price(endpoint: Endpoint) -> Price | None:
    """The price in litellm's list. Ollama on this machine is free."""
    if endpoint.is_ollama and not endpoint.hosted:
        return Price.per_million((0, 0))
    rates = endpoint.listing
    return Price(rates, True) if rates.get("input_cost_per_token") and rates.get("output_cost_per_token") else None
