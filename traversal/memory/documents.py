"""Lists and removes documents, and deletes runs."""

import json
from collections.abc import Sequence

from traversal.documents import Module
from traversal.errors import UsageError
from traversal.ingest.removal import Remover
from traversal.ingest.report import Report
from traversal.results import DocumentSummary, Done
from traversal.runner.services import Services
from traversal.store.database import Busy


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
