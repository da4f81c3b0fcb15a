"""Finding, outlining, listing and removing documents. None of it takes a model or leaves a run."""

import json
import os
from collections.abc import Mapping, Sequence
from typing import Any

from traversal.documents import Module, View
from traversal.errors import UsageError
from traversal.ingest import Report, scan
from traversal.ingest.folders import absolute
from traversal.ingest.removal import Remover
from traversal.results import Citation, DocumentMatches, DocumentSummary, Done, Matches, Outline
from traversal.retrieval.finding import Pattern
from traversal.retrieval.places import Places, outline_of
from traversal.runner.options import ScopeOptions, check_known, new_scope
from traversal.runner.scope import sync_and_resolve
from traversal.runner.services import Services
from traversal.store.database import Busy


def _view(services: Services, limit: int, options: Mapping[str, Any]) -> tuple[View, list[str]]:
    check_known(options, ScopeOptions)
    if not isinstance(limit, int) or limit < 0:
        raise UsageError(f"The limit is {limit!r}; give a whole number, 0 or more.")
    return sync_and_resolve(services, new_scope(services, options))


def find(services: Services, text: str, is_regex: bool, limit: int, options: Mapping[str, Any]) -> Matches:
    """Counts all the matches, and quotes the first `limit`."""
    pattern, store = Pattern(text, is_regex), services.store
    view, warnings = _view(services, limit, options)
    matched = pattern.find(store, view)
    passages = store.catalog.passages(view, matched.passages[:limit]).values()
    stale = services.folders.stale(passages)
    warnings += map(scan.withheld, sorted(stale))
    matches = []
    for passage in passages:
        if passage.path not in stale:
            start, end = pattern.spans(passage)[0]
            matches.append(Citation.of(passage, start, passage.text[start:end]))
    if len(matched.passages) > limit:
        warnings.append(
            f"Only {limit:,} of the {len(matched.passages):,} matches are listed; raise the limit for more."
        )
    names, documents = store.contents.names(matched.documents), []
    for id, count in matched.documents.items():
        if name := names.get(id):
            documents.append(
                DocumentMatches(module=name.module, document=name.name, title=name.title, path=name.path, count=count)
            )
    return Matches(total=len(matched.passages), documents=documents, matches=matches, warnings=warnings)


def outline(
    services: Services, place: str | os.PathLike[str] | None, limit: int, options: Mapping[str, Any]
) -> Outline:
    """What a place holds. It may also be named by its path on disk."""
    view, warnings = _view(services, limit, options)
    places, name = Places(services.store, view), os.fspath(place or "")
    on_disk = absolute(name) if name.strip() else None
    if (
        on_disk
        and any(on_disk.is_relative_to(root.path) for root in services.roots(view.modules))
        and os.path.lexists(on_disk)
    ):
        name = str(on_disk)
    found = outline_of(places, name, limit)
    found.warnings[:0] = warnings
    return found


def _modules(services: Services, name: str | None) -> list[Module]:
    return services.store.sources.modules() if name is None else services.with_parts(services.module_named(name))


def listed(services: Services, module: str | None) -> list[DocumentSummary]:
    """Describes the documents of a module and its parts, or of all modules."""
    return [
        DocumentSummary.model_validate(
            row._asdict() | {"document": row.name, "date": row.written, "metadata": json.loads(row.metadata)}
        )
        for row in services.store.catalog.documents(one.id for one in _modules(services, module))
    ]


def remove(services: Services, targets: Sequence[str] | None, module: str | None) -> Report:
    """Removes the targets, all or none. With no targets it removes all that `module` holds."""
    if targets is None and module is None:
        raise UsageError("Nothing was named; give a path or an id, or a module to empty.")
    modules, writer = _modules(services, module), services.store.writer
    with writer.transaction():
        remover = Remover(services.store, modules)
        removed = remover.remove_all() if targets is None else remover.remove_targets(targets)
        services.store.vectors.request_erasure()
    report = services.folders.purge_and_refresh()
    report.removed = removed
    return services.folders.count(report)


def delete_runs(services: Services, runs: Sequence[str], every: bool) -> Done:
    """Deletes runs with their questions, and the answers and links that were learned from them."""
    if bool(runs) == every:
        raise UsageError("Name the runs to delete, or ask for all of them, but not both.")
    if not all(isinstance(run, str) and run for run in runs):
        raise UsageError("A run's id is empty; `traversal trace --list` gives them.")
    store, owner = services.store, services.owner
    ids = (
        [id for id, *_ in store.journal.summaries(owner)]
        if every
        else [store.journal.find(run, owner).id for run in runs]
    )
    ids = list(dict.fromkeys(ids))
    for record in map(store.journal.record, ids):
        try:
            with record.hold():
                pass
        except Busy:
            raise UsageError(f"Run {record.id} is still going; stop it, or wait for it.") from None
    with store.writer.transaction():
        store.journal.delete_with_questions(ids)
        store.writer.request_purge()
    waits = "" if store.writer.purge() else " Their text stays in the store's log while another process reads."
    return Done(message=f"Deleted {len(ids)} {'run' if len(ids) == 1 else 'runs'}, questions included.{waits}")
