"""How many tokens a chat model's requests and replies may hold, as listed and as it turns out."""

from dataclasses import dataclass

LEAST_OUTPUT = 600
"""With less room a reply is cut off, and the call is wasted."""
THINKING_TOKENS = 21_000
"""Added to a role's cap for a model that thinks before it replies. Its thoughts count as output."""
_LEAST_TO_THINK = 2000
_TYPICAL_SHARE = 0.65
"""Of our high estimate of a request's tokens, what a tokenizer usually counts."""


@dataclass
class Room:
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
        """Whether a request fits its role and the listed window. Room to think is on top of the role's."""
        return size + min(cap, role_cap) <= role_window and size + cap <= (self.listed_window or size + cap)

    def likely_fits(self, size: int, cap: int) -> bool:
        """Whether a request should fit the window that the server has turned out to have."""
        return self.learned_window is None or size * _TYPICAL_SHARE + cap <= self.learned_window

    def learn_overflow(self, size: int, cap: int, stated: int | None) -> None:
        """Takes the window to be what the server says, and in any case too small for this request."""
        tried = int(size * _TYPICAL_SHARE) + cap
        guessed = int(size * _TYPICAL_SHARE) + min(cap // 2, LEAST_OUTPUT + 1)
        self.learned_window = stated if stated and stated < tried else guessed
