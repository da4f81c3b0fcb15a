"""Looking into a store without changing it: `show` and `status`."""

import re
from collections import Counter
from collections.abc import Callable, Iterator

from traversal.budget import Budget
from traversal.consolidation import summaries
from traversal.documents import Passage, View
from traversal.errors import UsageError
from traversal.formats import NO_TEXT
from traversal.ingest import scan
from traversal.ingest.folders import absolute
from traversal.memory import modules
from traversal.models import encoders, local
from traversal.models.retry import redact
from traversal.results import Hit, Shown, ShownDerived, ShownLink, StoreStatus
from traversal.runner.options import model_config
from traversal.runner.runner import open_chats
from traversal.runner.services import Services
from traversal.store.records.derived import Derived
from traversal.store.schema import FORMAT
from traversal.text import words

_MAX_LINKED_PASSAGES = 500
"""`show` lists the links of only so many of a document's passages."""


def passages_of(services: Services, id: str) -> list[Passage]:
    """Finds the passages that a user means by `id`, and raises `UsageError` if there are none.

    It is tried as a document's id or path, then as a passage id such as `p12`, then as a title or alias, and last
    as the name of a file in a subfolder.
    """
    catalog, view = services.store.catalog, services.view()
    ids = []
    for document, *_ in catalog.find(id, str(absolute(id))):
        ids += catalog.passages_in_document(view, document)
    if not ids and re.fullmatch(r"p[0-9]{1,18}", id):
        ids = [int(id[1:])]
    if not ids:
        for document in _documents_called(services, view, id):
            ids += catalog.passages_in_document(view, document)
    if not ids and (files := catalog.with_file_name(view, id)):
        if len(files) > 1:
            raise UsageError(f"{len(files)} files are called {id!r}; give its folder too, as in {files[0][1]!r}.")
        ids = catalog.passages_in_document(view, files[0][0])
    passages = list(catalog.passages(view, ids).values())
    if not passages and (cause := services.folders.why_not_read(id)):
        raise UsageError(f"{id} was skipped, so it is not in the store: {cause}.")
    if not passages:
        raise UsageError(f"There is no passage, document, file or title {id!r}; a search gives ids.")
    return passages


def _documents_called(services: Services, view: View, title: str) -> Iterator[int]:
    for module in view.modules:
        for documents in services.store.catalog.called(module, [words.key(title)]).values():
            yield from documents


def show(services: Services, id: str) -> Shown:
    """Shows a document or passage with its links and what was derived from it, or a derived item with its sources.

    A derived item has an id such as `a12`. Text from a file that has changed since the last sync is withheld.
    """
    view, derived = services.view(), services.store.derived
    items = []
    if re.fullmatch(r"a[0-9]{1,18}", id):
        items = _visible(services, derived.get([int(id[1:])]))
    if items:
        passages = list(services.store.catalog.passages(view, items[0].sources).values())
    else:
        passages = passages_of(services, id)
        items = _visible(services, derived.made_from(passage.id for passage in passages))
    stale = services.folders.stale(passages)
    passages = [passage for passage in passages if passage.path not in stale]
    distinct_links = {}
    for passage in passages[:_MAX_LINKED_PASSAGES]:
        for link in _links(services, view, passage):
            distinct_links[link.model_dump_json()] = link
    return Shown(
        passages=[Hit.of(passage, 1, "show") for passage in passages],
        links=list(distinct_links.values()),
        derived=[] if stale else [_describe_derived(services, item) for item in items],
        warnings=[scan.withheld(path) for path in sorted(stale)],
    )


def _visible(services: Services, items: list[Derived]) -> list[Derived]:
    """Keeps the items that are in view, leaving out the questions and answers of other owners."""
    # A sweep leaves a reading on every passage, which would crowd out the rest.
    items = [item for item in items if item.kind != "reading"]
    own = [item for item in items if item.kind not in ("answer", "asked") or services.owner in ("", item.owner)]
    return services.store.derived.in_view(services.view(), own)


def _describe_derived(services: Services, item: Derived) -> ShownDerived:
    store, period = services.store, summaries.of(item)
    related = [*period.parts(store), *period.previous(store)] if period else []
    for key in item.body.get("related", ()):
        related += store.derived.keyed(item.module, "theme", key, key)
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


def _links(services: Services, view: View, passage: Passage) -> Iterator[ShownLink]:
    """Lists a passage's links of every origin, those that an author wrote first."""
    yield from _outgoing_links(services, view, passage)
    yield from _incoming_links(services, view, passage)
    yield from _learned_links(services, view, passage)
    yield from _chain_links(services, view, passage)
    yield from _correction_links(services, view, passage)
    yield from _user_links(services, view, passage)


def _outgoing_links(services: Services, view: View, passage: Passage) -> Iterator[ShownLink]:
    for landing in services.store.links.out_of(passage):
        if landing.passage:
            target = _passage(services, view, landing.passage)
        else:
            target = _first_passage(services, view, landing.document)
        label = landing.link.label or landing.link.target
        if target:
            yield ShownLink(direction="out", label=label, document=target.document, passage=f"p{target.id}")
        else:
            yield ShownLink(direction="out", label=label, document=None, passage=None)


def _incoming_links(services: Services, view: View, passage: Passage) -> Iterator[ShownLink]:
    landings = dict(services.store.links.into(view, passage))
    for id, source in services.store.catalog.passages(view, landings).items():
        yield ShownLink(direction="in", label=landings[id].link.label, document=source.document, passage=f"p{id}")


def _learned_links(services: Services, view: View, passage: Passage) -> Iterator[ShownLink]:
    for link in services.store.learned_links.of(passage.id, view.owner):
        other = _passage(services, view, link.other(passage.id))
        if not other:
            continue
        runs = [use.run for use in link.uses if use.run]
        strength = round(link.strength(services.now()), 2)
        if runs:
            label = f"used {len(runs)} times, last by run {runs[-1]}"
            yield _two_way_link(other, origin="use", label=label, strength=strength)
        else:
            yield _two_way_link(other, origin="model", label="proposed during sleep", strength=strength)


def _chain_links(services: Services, view: View, passage: Passage) -> Iterator[ShownLink]:
    """Links an episode to the ones before and after it in time, where they are in another document."""
    if passage.moment is None:
        return
    for label, after in (("previous", False), ("next", True)):
        other = _passage(services, view, services.store.timeline.beside(view, passage, after))
        if other and other.document_id != passage.document_id:
            yield _two_way_link(other, origin="chain", label=label)


def _correction_links(services: Services, view: View, passage: Passage) -> Iterator[ShownLink]:
    for document, is_newer in services.store.catalog.corrections(passage.document_id):
        other = _first_passage(services, view, document)
        if other and other.document_id != passage.document_id:
            yield _two_way_link(other, origin="correction", label="replaced by this" if is_newer else "replaces this")


def _user_links(services: Services, view: View, passage: Passage) -> Iterator[ShownLink]:
    for document, linked in services.store.learned_links.user_links(passage.document_id, view.owner).items():
        other = _first_passage(services, view, document)
        if not other:
            continue
        if linked:
            yield _two_way_link(other, origin="user", label="made by you", strength=1.0)
        else:
            yield _two_way_link(other, origin="user", label="cut by you", strength=0.0)


def _two_way_link(other: Passage, **fields: object) -> ShownLink:
    end = {"direction": "both", "document": other.document, "passage": f"p{other.id}"}
    return ShownLink.model_validate(end | fields)


def _passage(services: Services, view: View, id: int | None) -> Passage | None:
    """Fetches one passage, if there is one and it is in view."""
    if id is None:
        return None
    return services.store.catalog.passages(view, [id]).get(id)


def _first_passage(services: Services, view: View, document: int | None) -> Passage | None:
    """Fetches the passage that opens a document, if there is one and it is in view."""
    if document is None:
        return None
    ids = services.store.catalog.passages_in_document(view, document, 0, 0)
    return _passage(services, view, ids[0]) if ids else None


def _problems(services: Services) -> Iterator[str]:
    """What is amiss in the store, or would make the next question fail."""
    store = services.store
    roots = store.sources.roots()
    yield from (scan.missing(root.path) for root in roots if not root.is_elsewhere and scan.is_missing(root))
    checks: list[Callable[[], object]] = [
        lambda: store.writer.check_embedder(services.embedder_name),
        lambda: open_chats(services, model_config(services, {}), Budget()),
    ]
    for check in checks:
        try:
            check()
        except UsageError as error:
            yield str(error)
    if trouble := store.vectors.check():
        yield trouble
    counts = Counter(root for root, causes in store.sources.problems(roots) if causes - {NO_TEXT})
    for root in roots:
        if count := counts[root.id]:
            yield f"{count} files in {root.path} had problems; `traversal sync` lists them."


def status(services: Services) -> StoreStatus:
    """Describes the store, the settings in force, and anything that is amiss."""
    store, embedder = services.store, services.store.writer.embedder()
    is_multilingual = store.writer.is_multilingual()
    named_ranker = services.settings.ranker or local.default_ranker(is_multilingual)
    ranker = named_ranker if services.own.ranker is None else services.ranker(()).name
    names = filter(encoders.is_local, (embedder or local.default_embedder(is_multilingual), ranker, local.READER))
    return StoreStatus(
        store=store.name,
        format=FORMAT,
        bytes=store.size(),
        embedder=embedder,
        multilingual=is_multilingual,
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
