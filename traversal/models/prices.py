"""What a chat model's tokens cost. An unknown price is None, never zero."""

import math
import re
from dataclasses import dataclass
from typing import Any

from traversal.budget.limits import NANOS
from traversal.models.provider import Endpoint, library

_TIER = re.compile(r"_above_(\d+)k_tokens$")
_INPUT = re.compile(r"(input_cost_per_token|cache_creation_input_token_cost)(_above_\d+k_tokens)?")
_OUTPUT = re.compile(r"output_cost_per_(reasoning_)?token(_above_\d+k_tokens)?")


@dataclass(frozen=True)
class Price:
    rates: dict[str, Any]
    """Dollars a token, under litellm's names."""
    listed: bool
    """From litellm's list, which can then also work out a reply's exact cost."""

    def worst(self, sent: int, received: int) -> int:
        """Billionths of a dollar at the dearest rates that can apply: cache writes and long-prompt tiers."""

        def dearest(kind: re.Pattern[str]) -> float:
            return max(
                float(rate or 0)
                for name, rate in self.rates.items()
                if kind.fullmatch(name) and (not (tier := _TIER.search(name)) or sent > int(tier[1]) * 1000)
            )

        return math.ceil(round((sent * dearest(_INPUT) + received * dearest(_OUTPUT)) * NANOS, 3))


def price(endpoint: Endpoint, given: tuple[float, float] | None) -> Price | None:
    if given is None and endpoint.is_ollama and not endpoint.hosted:
        given = (0, 0)
    if given is not None:
        return Price({"input_cost_per_token": given[0] / 1e6, "output_cost_per_token": given[1] / 1e6}, False)
    listed = library().model_cost
    bare = endpoint.model.removeprefix(f"{endpoint.provider}/")
    for name in (f"{endpoint.provider}/{bare}", bare):
        rates = listed.get(name, {})
        same_provider = str(rates.get("litellm_provider")).startswith(endpoint.provider)
        if same_provider and rates.get("input_cost_per_token") and rates.get("output_cost_per_token"):
            return Price(rates, True)
    return None
