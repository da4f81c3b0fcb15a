"""What an application can say about a model that it passes in as an object."""

from dataclasses import KW_ONLY, dataclass


@dataclass(frozen=True)
class ModelObject:
    """An embedder, ranker or chat model of your own, with what Traversal cannot find out by itself.

    A bare object counts as hosted, and is named after its class and its `model` or `model_name`.
    """

    model: object
    _: KW_ONLY
    hosted: bool = True
    """False promises that no text leaves this machine, so that the model may read local-only modules."""
    name: str | None = None
    """Tells it from other models of its class. A store keeps its embedder's name, and refuses any other."""
