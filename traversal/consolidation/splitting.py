"""Splits a module into parts, by subfolder, topic or period."""

from collections import Counter
from pathlib import PurePosixPath
from typing import get_args

import numpy as np

from traversal.consolidation.policy import SplitBy
from traversal.documents import Module, Passage, View
from traversal.errors import UsageError
from traversal.runner.services import Services
from traversal.store import Store
from traversal.text import words

_TOPIC_SIZE = 1000
"""Passages, roughly."""


def split(services: Services, name: str, by: SplitBy) -> list[str]:
    """Returns the parts that gained documents. Later additions stay in the module until it is split again."""
    store, module = services.store, services.module_named(name)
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
    """Documents by the name of their part. One that fits no part, such as an undated one, stays."""
    view, documents = View((module,), any_frame=True), store.modules.documents(module)
    firsts = list(
        store.catalog.passages(view, store.catalog.passages_in_documents(view, documents, len(documents))).values()
    )
    firsts = [passage for passage in firsts if passage.position == 0]
    if by == "topic":
        labels = _topics(store, module, view, firsts)
    else:
        labels = [_subfolder(module, p) if by == "subfolder" else _period(module, p) for p in firsts]
    found: dict[str, list[int]] = {}
    for passage, label in zip(firsts, labels, strict=True):
        if label:
            found.setdefault(label, []).append(passage.document_id)
    return found


def _subfolder(module: Module, passage: Passage) -> str:
    """A part that is itself a subfolder is split by the folders within it."""
    folders = list(PurePosixPath(passage.document).parts[:-1]) if passage.path else []
    for name in module.name.split("/")[1:] if module.parent else ():
        folders = folders[1:] if folders[:1] == [name] else folders
    return "".join(folders[:1])


def _period(module: Module, passage: Passage) -> str:
    """By year, and a year by month."""
    if not passage.written:
        return ""
    year, month = str(passage.written)[:7].split("-")
    return "" if module.name.endswith(f"/{year}/{month}") else month if module.name.endswith(f"/{year}") else year


def _topics(store: Store, module: Module, view: View, firsts: list[Passage]) -> list[str]:
    """k-means on the documents' mean vectors. Each topic is named for the word that is most its own."""
    if len(firsts) < 2:
        return [""] * len(firsts)
    means = (
        np.mean([*store.vectors.of(store.catalog.passages_in_document(view, p.document_id)).values()], 0)
        for p in firsts
    )
    matrix = np.array([mean / np.linalg.norm(mean) for mean in means])
    centres = matrix[[np.argmax(matrix @ matrix.mean(0))]]
    for _ in range(min(max(store.sources.sizes(module.id)[1] // _TOPIC_SIZE, 2), 8, len(firsts)) - 1):
        # Far from the others, but not the very farthest, which would be an outlier.
        centres = np.vstack([centres, matrix[np.argsort((matrix @ centres.T).max(1))[len(firsts) // 10]]])
    for _ in range(15):
        labels = (matrix @ centres.T).argmax(1)
        centres = np.array([matrix[labels == label].sum(0) for label in np.unique(labels)])
        centres /= np.linalg.norm(centres, axis=1, keepdims=True)
    used = [{w for w in words.words(p.searchable) if w.isalpha() and w not in words.STOP} for p in firsts]
    overall, names = Counter(word for held in used for word in held), dict[int, str]()
    for label in np.unique(labels):
        counts = Counter(word for row in np.flatnonzero(labels == label) for word in used[row] - {*names.values()})
        names[label] = max(sorted(counts), key=lambda w: counts[w] ** 2 / overall[w], default=f"topic-{label}")
    return [names[label] for label in labels]
