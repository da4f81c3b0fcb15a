"""Looking into a store without changing it: `show` and `status`."""

import re
from collections.abc import Callable, Iterator

from traversal.consolidation import periods
from traversal.documents import Passage, View
from traversal.errors import UsageError
from traversal.ingest import scan
from traversal.ingest.folders import absolute
from traversal.ingest.formats import NO_TEXT
from traversal.memory import modules
from traversal.models import local
from traversal.models.provider import redact
from traversal.results import Hit, Shown, ShownDerived, ShownLink, StoreStatus
from traversal.runner.options import new_request
from traversal.runner.services import Services
from traversal.runner.setup import setup
from traversal.store.derived import Derived
from traversal.store.schema import FORMAT
from traversal.text import words


def passages_of(services: Services, id: str) -> list[Passage]:
    catalog, view = services.store.catalog, services.view()
    ids = [
        part
        for document, *_ in catalog.find(id, str(absolute(id)))
        for part in catalog.passages_in_document(view, document)
    ]
    if not ids and re.fullmatch(r"p[0-9]{1,18}", id):
        ids = [int(id[1:])]
    if not ids:
        titled = (found for module in view.modules for found in catalog.called(module, [words.key(id)]).values())
        ids = [
            part
            for documents in titled
            for document in documents
            for part in catalog.passages_in_document(view, document)
        ]
    if not (passages := list(catalog.passages(view, ids).values())):
        raise UsageError(f"There is no passage, document, file or title {id!r}; a search gives ids.")
    return passages


def show(services: Services, id: str) -> Shown:
    view, derived = services.view(), services.store.derived
    made = derived.get([int(id[1:])]) if re.fullmatch(r"a[0-9]{1,18}", id) else []
    if made := _mine(services, made):
        passages = list(services.store.catalog.passages(view, made[0].sources).values())
    else:
        passages = passages_of(services, id)
        made = _mine(services, derived.made_from(passage.id for passage in passages))
    stale = services.folders.stale(passages)
    passages = [passage for passage in passages if passage.path not in stale]
    links = {link.model_dump_json(): link for passage in passages[:500] for link in _links(services, view, passage)}
    return Shown(
        passages=[Hit.of(passage, 1, "show") for passage in passages],
        links=list(links.values()),
        derived=[_derived(services, item) for item in made if not stale],
        warnings=[scan.withheld(path) for path in sorted(stale)],
    )


def _mine(services: Services, items: list[Derived]) -> list[Derived]:
    def is_in_view(item: Derived) -> bool:
        return len(services.store.catalog.passages(services.view(), item.sources)) == len(item.sources)

    return [
        item
        for item in items
        if (item.kind not in ("answer", "asked") or services.owner in ("", item.owner)) and is_in_view(item)
    ]


def _derived(services: Services, item: Derived) -> ShownDerived:
    store, period = services.store, periods.of(item)
    related = [*period.parts(store), *period.previous(store)] if period else []
    related += [
        theme for key in item.body.get("related", ()) for theme in store.derived.keyed(item.module, "theme", key, key)
    ]
    return ShownDerived(
        related=[f"a{other.id} ({other.body['name']})" for other in related],
        id=f"a{item.id}",
        kind=item.kind,
        text=item.text,
        answer=item.body.get("answer"),
        reasoning=item.body.get("reasoning", []),
        sources=[f"p{id}" for id in item.sources],
        runs=item.body.get("runs", []),
        used=item.used or None,
    )


def _taught(services: Services, view: View, passage: Passage) -> Iterator[ShownLink]:
    catalog, learned_links = services.store.catalog, services.store.learned_links
    for link in learned_links.of(passage.id, view.owner):
        for other in catalog.passages(view, [link.other(passage.id)]).values():
            runs = [use.run for use in link.uses if use.run]
            label = f"used {len(runs)} times, last by run {runs[-1]}" if runs else "proposed during sleep"
            place = {"direction": "both", "document": other.document, "passage": f"p{other.id}", "label": label}
            strength = round(link.strength(services.now()), 2)
            yield ShownLink.model_validate(place | {"origin": "use" if runs else "model", "strength": strength})
    beside = [
        (services.store.timeline.beside(view, passage, after), "chain", "next" if after else "previous")
        for after in (False, True)
        if passage.moment is not None
    ]
    for document, newer in catalog.corrections(passage.document_id):
        beside += [
            (id, "correction", "replaced by this" if newer else "replaces this")
            for id in catalog.passages_in_document(view, document, 0, 0)
        ]
    for id, origin, label in beside:
        for other in catalog.passages(view, [id or 0]).values():
            place = {"direction": "both", "document": other.document, "passage": f"p{other.id}"}
            if other.document_id != passage.document_id:
                yield ShownLink.model_validate(place | {"origin": origin, "label": label})
    for document, linked in learned_links.user_links(passage.document_id, view.owner).items():
        for other in catalog.passages(view, catalog.passages_in_document(view, document, 0, 0)).values():
            place = {"direction": "both", "document": other.document, "passage": f"p{other.id}", "origin": "user"}
            yield ShownLink.model_validate(
                place | {"label": "made by you" if linked else "cut by you", "strength": linked}
            )


def _links(services: Services, view: View, passage: Passage) -> list[ShownLink]:
    catalog, links = services.store.catalog, []
    for landing in catalog.links_from(passage):
        ids = [landing.passage] if landing.passage else catalog.passages_in_document(view, landing.document or 0, 0, 0)
        target = next(iter(catalog.passages(view, ids).values()), None)
        label = landing.link.label or landing.link.target
        document, id = (target.document, f"p{target.id}") if target else (None, None)
        links.append(ShownLink(direction="out", label=label, document=document, passage=id))
    incoming = dict(catalog.links_to(view, passage))
    for number, source in catalog.passages(view, incoming).items():
        links.append(
            ShownLink(direction="in", label=incoming[number].link.label, document=source.document, passage=f"p{number}")
        )
    return [*links, *_taught(services, view, passage)]


def _problems(services: Services) -> Iterator[str]:
    yield from (scan.missing(root) for root in services.store.sources.roots() if scan.is_missing(root))
    checks: list[Callable[[], object]] = [
        lambda: services.store.writer.check_embedder(services.settings.embedder),
        lambda: setup(services, new_request(services, "walk", "status", 1, {})) if services.settings.model else None,
    ]
    for check in checks:
        try:
            check()
        except UsageError as error:
            yield str(error)
    if trouble := services.store.vectors.check():
        yield trouble
    for root in services.store.sources.roots():
        if count := sum(
            any(cause != NO_TEXT for _, cause in f.problems) for f in services.store.sources.files(root).values()
        ):
            yield f"{count} files in {root.path} had problems; `traversal sync` lists them."


def status(services: Services) -> StoreStatus:
    store, embedder = services.store, services.store.writer.embedder()
    names = [
        name for name in (embedder or local.EMBEDDER, local.RANKER, local.READER) if not name.startswith("litellm/")
    ]
    return StoreStatus(
        store=str(store.folder),
        format=FORMAT,
        bytes=store.size(),
        embedder=embedder,
        model=services.settings.model,
        local_models={name: services.model_cache.has(name) for name in names},
        settings={
            name: redact(value) if isinstance(value, str) and "://" in value else value
            for name, value in services.settings.model_dump(mode="json", exclude_none=True, exclude={"store"}).items()
        },
        modules=modules.listed(services),
        runs=store.journal.count(services.owner),
        saved_answers=store.derived.count("answer", services.owner),
        learned_links=len(store.learned_links.every(services.owner or None)),
        warnings=list(_problems(services)),
    )
