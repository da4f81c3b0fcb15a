"""Looking into a store without changing it: `show`, `trace` and `status`."""

import re

from traversal.documents import Passage, View
from traversal.errors import UsageError
from traversal.ingest import scan
from traversal.ingest.folders import absolute
from traversal.memory.parts import Parts
from traversal.results import Answer, Hit, ModuleStatus, Retrieval, Shown, ShownLink, StoreStatus, Trace
from traversal.store.journal import SavedRun
from traversal.store.schema import FORMAT
from traversal.trace import events


def show(parts: Parts, id: str) -> Shown:
    catalog, view = parts.store.catalog, View(tuple(parts.store.sources.modules()))
    path = str(absolute(id))
    ids = [part for document, *_ in catalog.find(id, path) for part in catalog.parts(view, document)]
    if not ids and re.fullmatch(r"p[0-9]{1,18}", id):
        ids = [int(id[1:])]
    if not (passages := list(catalog.passages(view, ids).values())):
        raise UsageError(f"There is no passage, document or file {id!r}; `traversal search` prints ids.")
    stale = parts.folders.stale(passages)
    passages = [passage for passage in passages if passage.path not in stale]
    links = {link.model_dump_json(): link for passage in passages[:500] for link in _links(parts, view, passage)}
    return Shown(
        passages=[Hit.of(passage, 1, "show") for passage in passages],
        links=list(links.values()),
        warnings=[scan.withheld(path) for path in sorted(stale)],
    )


def _links(parts: Parts, view: View, passage: Passage) -> list[ShownLink]:
    catalog, links = parts.store.catalog, []
    for landing in catalog.links_from(passage):
        ids = [landing.passage] if landing.passage else catalog.parts(view, landing.document or 0, 0, 0)
        target = next(iter(catalog.passages(view, ids).values()), None)
        label = landing.link.label or landing.link.target
        document, id = (target.document, f"p{target.id}") if target else (None, None)
        links.append(ShownLink(direction="out", label=label, document=document, passage=id))
    incoming = dict(catalog.links_to(view, passage))
    for number, source in catalog.passages(view, incoming).items():
        links.append(
            ShownLink(direction="in", label=incoming[number].link.label, document=source.document, passage=f"p{number}")
        )
    return links


def saved_result(run: SavedRun) -> Answer | Retrieval | None:
    return (Answer if "status" in run.result else Retrieval).model_validate(run.result) if run.result else None


def trace(parts: Parts, id: str | None) -> Trace:
    run = parts.store.journal.find(id)
    saved = [events.parse(event) for event in parts.store.journal.record(run.id).events()]
    return Trace(
        run=run.id,
        started=run.started,
        question=run.question,
        erased=run.erased,
        events=saved,
        result=saved_result(run),
    )


def status(parts: Parts) -> StoreStatus:
    sources, roots = parts.store.sources, parts.store.sources.roots()
    modules = []
    for module in sources.modules():
        documents, passages = sources.sizes(module.id)
        paths = [str(root.path) for root in roots if root.module == module.id]
        modules.append(
            ModuleStatus(
                name=module.name,
                version=module.version,
                local_only=module.local_only,
                paths=paths,
                documents=documents,
                passages=passages,
            )
        )
    warnings = [scan.missing(root) for root in roots if scan.is_missing(root)]
    try:
        parts.store.writer.check_embedder(parts.settings.embedder)
    except UsageError as error:
        warnings.append(str(error))
    return StoreStatus(
        store=str(parts.store.folder),
        format=FORMAT,
        embedder=parts.store.writer.embedder(),
        model=parts.settings.model,
        modules=modules,
        runs=parts.store.journal.count(),
        warnings=warnings,
    )
