"""What `sleep` may do to a module, and the splitting of one into parts by subfolder, topic or time."""

from collections import Counter
from pathlib import PurePosixPath
from typing import Literal, get_args

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from traversal.documents import Module, Passage, View
from traversal.errors import UsageError
from traversal.runner.services import Services
from traversal.store import Store
from traversal.store.indexes.vectors import Vector
from traversal.text import words

SplitBy = Literal["subfolder", "topic", "period"]

_PASSAGES_PER_TOPIC = 1000
_MIN_TOPICS = 2
_MAX_TOPICS = 8
_K_MEANS_ROUNDS = 15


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


def split(services: Services, name: str, by: SplitBy) -> list[str]:
    """Moves a module's documents into parts, and returns the names of the parts that gained some.

    Later additions stay in the module until it is split again.
    """
    store, module = services.store, services.writable_module(name)
    if by not in get_args(SplitBy):
        raise UsageError(f"A module cannot be split by {by!r}; choose from {', '.join(get_args(SplitBy))}.")
    if module.version:
        raise UsageError(f"{name} is compressed; `traversal rollback {name} --to 0` first.")
    groups = {f"{name}/{label}": documents for label, documents in parts(store, module, by).items()}
    with store.writer.transaction():
        for part, documents in groups.items():
            store.modules.move(documents, module, store.sources.ensure_part(module, part))
        if groups:
            store.modules.discard(module, drafts_only=False)
            store.writer.outdate_index()
    services.folders.purge_and_refresh()
    return list(groups)


def parts(store: Store, module: Module, by: SplitBy) -> dict[str, list[int]]:
    """Groups the ids of a module's documents by the label of the part that each would go to.

    A document that fits no part, such as an undated one, is left out.
    """
    view = View((module,), any_frame=True)
    documents = store.modules.documents(module)
    ids = store.catalog.passages_in_documents(view, documents, len(documents))
    first_passages = [passage for passage in store.catalog.passages(view, ids).values() if passage.position == 0]
    if by == "topic":
        labels = _topic_labels(store, module, view, first_passages)
    elif by == "subfolder":
        labels = [_subfolder_label(module, passage) for passage in first_passages]
    else:
        labels = [_period_label(module, passage) for passage in first_passages]
    groups: dict[str, list[int]] = {}
    for passage, label in zip(first_passages, labels, strict=True):
        if label:
            groups.setdefault(label, []).append(passage.document_id)
    return groups


def _subfolder_label(module: Module, passage: Passage) -> str:
    """Names a document's top folder. A part that is itself a subfolder is split by the folders within it."""
    if not passage.path:
        return ""
    folders = PurePosixPath(passage.document).parts[:-1]
    if module.parent:
        for name in module.name.split("/")[1:]:
            if folders and folders[0] == name:
                folders = folders[1:]
    return folders[0] if folders else ""


def _period_label(module: Module, passage: Passage) -> str:
    """Names a document's year, or its month if the module is already that year. A month is not split further."""
    if not passage.written:
        return ""
    year, month = f"{passage.written.year:04}", f"{passage.written.month:02}"
    if module.name.endswith(f"/{year}/{month}"):
        return ""
    if module.name.endswith(f"/{year}"):
        return month
    return year


def _topic_labels(store: Store, module: Module, view: View, first_passages: list[Passage]) -> list[str]:
    """Names each document's topic, from a clustering of the documents' mean vectors."""
    if len(first_passages) < _MIN_TOPICS:
        return [""] * len(first_passages)
    matrix = np.array([_document_vector(store, view, passage.document_id) for passage in first_passages])
    _, passage_count = store.sources.sizes(module.id)
    wanted = max(passage_count // _PASSAGES_PER_TOPIC, _MIN_TOPICS)
    clusters = _k_means(matrix, min(wanted, _MAX_TOPICS, len(first_passages)))
    names = _cluster_names(first_passages, clusters)
    return [names[cluster] for cluster in clusters]


def _document_vector(store: Store, view: View, document: int) -> Vector:
    vectors = store.vectors.of(store.catalog.passages_in_document(view, document))
    mean: Vector = np.mean(list(vectors.values()), 0)
    return mean / np.linalg.norm(mean)


def _k_means(matrix: Vector, k: int) -> list[int]:
    """Assigns each unit vector to one of at most `k` clusters, by cosine similarity and with no randomness."""
    most_central = np.argmax(matrix @ matrix.mean(0))
    centres = matrix[[most_central]]
    for _ in range(k - 1):
        farthest_first = np.argsort((matrix @ centres.T).max(1))
        # Far from the other centres, but not the very farthest, which would be an outlier.
        centres = np.vstack([centres, matrix[farthest_first[len(matrix) // 10]]])
    for _ in range(_K_MEANS_ROUNDS):
        clusters = (matrix @ centres.T).argmax(1)
        centres = np.array([matrix[clusters == cluster].sum(0) for cluster in np.unique(clusters)])
        centres /= np.linalg.norm(centres, axis=1, keepdims=True)
    return [int(cluster) for cluster in clusters]


def _cluster_names(passages: list[Passage], clusters: list[int]) -> dict[int, str]:
    """Names each cluster for a word that is common in it and rare elsewhere. No two get the same name."""
    overall: Counter[str] = Counter()
    by_cluster: dict[int, Counter[str]] = {cluster: Counter() for cluster in sorted(set(clusters))}
    for passage, cluster in zip(passages, clusters, strict=True):
        vocabulary = {word for word in words.words(passage.searchable) if word.isalpha() and word not in words.STOP}
        overall.update(vocabulary)
        by_cluster[cluster].update(vocabulary)
    names: dict[int, str] = {}
    for cluster, counts in by_cluster.items():
        unused = sorted(counts.keys() - names.values())
        names[cluster] = max(unused, key=lambda word: counts[word] ** 2 / overall[word], default=f"topic-{cluster}")
    return names
