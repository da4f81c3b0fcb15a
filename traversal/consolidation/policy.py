"""What `sleep` may do to a module."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

from traversal.documents import Module
from traversal.store import Store

SplitBy = Literal["subfolder", "topic", "period"]


class Policy(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    mode: Literal["retain", "merge", "forget"] = "retain"
    """`merge` leaves a lead to everything that it masks; `forget` may also evict."""
    words: int | None = Field(default=None, ge=1)
    """The size budget, in searchable words."""
    every: float = Field(default=0, ge=0, allow_inf_nan=False)
    """Days between the times that `sleep` tends it."""
    max_regression: float = Field(default=0.5, ge=0, le=1)
    split_at: int | None = Field(default=None, ge=2)
    """Passages."""
    split_by: SplitBy = "topic"


def policy_of(store: Store, module: Module) -> Policy:
    """The policy that was set for a module, with defaults for the rest."""
    return Policy(**store.modules.policy(module))
