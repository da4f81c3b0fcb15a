"""Answers multi-hop questions over your documents, with checked quotes and one hard budget."""

from typing import TYPE_CHECKING

from traversal.budget import Budget
from traversal.errors import TraversalError, UsageError
from traversal.model_object import ModelObject

if TYPE_CHECKING:
    from traversal.memory import Memory

__all__ = ["Budget", "Memory", "ModelObject", "TraversalError", "UsageError"]


def __getattr__(name: str) -> object:
    # Loaded on first use, so that `import traversal` and `traversal --help` stay quick.
    if name == "Memory":
        from traversal.memory import Memory

        return Memory
    raise AttributeError(f"module 'traversal' has no attribute {name!r}")
