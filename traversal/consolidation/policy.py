"""What `sleep` may do to a module."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

from traversal.documents import Module
from traversal.store import Store

SplitBy = Literal["subfolder", "topic", "period"]


class Policy(BaseModel):
    """The settings that decide when `sleep` compresses or splits a module, and how far it may go."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    mode: Literal["retain", "merge", "forget"] = "retain"
    """`retain` never compresses; `merge` leaves a lead to everything that it masks; `forget` may also evict."""
    words: int | None = Field(default=None, ge=1)
    """The size budget, in searchable words. None is unlimited."""
    every: float = Field(default=0, ge=0, allow_inf_nan=False)
    """Days between one upkeep of the module and the next. With 0, every `sleep` takes it in."""
    max_regression: float = Field(default=0.5, ge=0, le=1)
    """A compression is refused if more than this share of the module's own queries lose evidence."""
    split_at: int | None = Field(default=None, ge=2)
    """The module is split once it has more passages than this. None is never."""
    split_by: SplitBy = "topic"


def policy_of(store: Store, module: Module) -> Policy:
    """Reads the policy that was set for a module, with defaults for the rest."""
    return Policy(**store.modules.policy(module))
