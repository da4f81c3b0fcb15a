"""What a chat model's requests take: their tokens, the room in its window, and their price.

Tokens are counted with no tokenizer, since every provider has its own. An unknown price is never taken as zero.
"""

import json
import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from traversal.budget import NANOS
from traversal.models.provider import Endpoint

_WORD = re.compile(r"[A-Za-z][a-z]*")

LEAST_OUTPUT = 600
"""With less room a reply is cut off, and the call is wasted."""
THINKING_TOKENS = 21_000
"""Added to a role's cap for a model that thinks before it replies. Its thoughts count as output."""
_LEAST_TO_THINK = 2000
_TYPICAL_SHARE = 0.65
"""Of our high estimate of a request's tokens, what a tokenizer usually counts."""

_TIER = re.compile(r"_above_(\d+)k_tokens$")
_INPUT = re.compile(r"(input_cost_per_token|cache_creation_input_token_cost)(_above_\d+k_tokens)?")
_OUTPUT = re.compile(r"output_cost_per_(reasoning_)?token(_above_\d+k_tokens)?")

CAUTIOUS_DOLLARS = (5, 25)
"""For a million input and output tokens of a hosted model whose price is unknown. Few models cost more."""

# Each of these would get round the budget, the choice of endpoint, or the tools.
_RESERVED = """model messages tools functions stream n timeout max_tokens max_completion_tokens max_output_tokens
num_predict num_retries max_retries retry_policy fallbacks context_window_fallback_dict model_list api_key api_base
base_url custom_llm_provider deployment_id azure client aws_bedrock_runtime_endpoint"""


def estimate(value: object) -> int:
    """Tokens, counted high: one for every four letters of a word or fewer, and one for each other byte."""
    text = json.dumps(value, ensure_ascii=False)
    word_lengths = [len(word) for word in _WORD.findall(text)]
    other_bytes = len(text.encode(errors="replace")) - sum(word_lengths) - text.count(" ")
    return sum((length + 3) // 4 for length in word_lengths) + other_bytes


def typical(characters: int) -> int:
    """About how many tokens English prose of this length has. It is for showing sizes, never for a reservation."""
    return (characters + 3) // 4


@dataclass
class ModelLimits:
    """What is known of one model's limits. It lasts as long as the `Memory`, so that a lesson is paid for once."""

    thinks: bool = False
    listed_window: int | None = None
    listed_output: int | None = None
    learned_window: int | None = None
    """From an overflow. Since our counts are estimates, a request that seems to pass it may still be tried."""

    def caps(self, role_cap: int, least: int) -> list[int]:
        """The caps on a reply that are worth trying, the highest first. None is below `least`."""
        least = max(least, min(LEAST_OUTPUT, role_cap))
        most = role_cap + THINKING_TOKENS if self.thinks else role_cap
        most = min(most, self.listed_output or most)
        steps = (most, most // 2, most // 4, role_cap, role_cap // 2, role_cap // 4, least)
        return sorted({min(most, max(cap, least)) for cap in steps}, reverse=True)

    def held_for_answer(self, least: int) -> int:
        """The output tokens to hold back for a last reply."""
        return max(least, _LEAST_TO_THINK if self.thinks else LEAST_OUTPUT)

    def allows(self, size: int, cap: int, role_window: int, role_cap: int) -> bool:
        """Whether a request fits its role and the listed window. ModelLimits to think is on top of the role's."""
        return size + min(cap, role_cap) <= role_window and size + cap <= (self.listed_window or size + cap)

    def likely_fits(self, size: int, cap: int) -> bool:
        """Whether a request should fit the window that the server has turned out to have."""
        return self.learned_window is None or size * _TYPICAL_SHARE + cap <= self.learned_window

    def learn_overflow(self, size: int, cap: int, stated: int | None) -> None:
        """Takes the window to be what the server says, and in any case too small for this request."""
        tried = int(size * _TYPICAL_SHARE) + cap
        guessed = int(size * _TYPICAL_SHARE) + min(cap // 2, LEAST_OUTPUT + 1)
        self.learned_window = stated if stated and stated < tried else guessed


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


def known_price(endpoint: Endpoint) -> Price | None:
    """The price in litellm's list. Ollama on this machine is free."""
    if endpoint.is_ollama and not endpoint.hosted:
        return Price.per_million((0, 0))
    rates = endpoint.listing
    return Price(rates, True) if rates.get("input_cost_per_token") and rates.get("output_cost_per_token") else None


def reserved_among(parameters: Mapping[str, Any]) -> set[str]:
    """Those of these parameters, and of their `extra_body`, that are not the user's to set."""
    return {*parameters, *(parameters.get("extra_body") or ())}.intersection(_RESERVED.split())
