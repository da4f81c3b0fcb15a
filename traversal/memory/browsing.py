"""Finding, outlining, reading, querying, listing and removing documents. None of it takes a model or leaves a run."""

import json
import os
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeVar

from traversal.answers import readings
from traversal.documents import Module, Passage, View
from traversal.errors import UsageError
from traversal.formats.blocks import split_lines
from traversal.ingest import Report, scan
from traversal.ingest.removal import Remover
from traversal.results import Citation, Derivation, DocumentSummary, Done, Matches, Outline, QueryResult, Reading
from traversal.retrieval.finding import Matched, Pattern
from traversal.retrieval.pages import RAISE_THE_LIMIT
from traversal.retrieval.places import LINES, Places, outline_of
from traversal.retrieval.tables import MadeTable, Queried, Tables
from traversal.runner.options import AnyPath, ScopeOptions, check_known, new_scope
from traversal.runner.options import listed as as_list
from traversal.runner.scope import place_named, sync_and_resolve, unread_in
from traversal.runner.services import Services
from traversal.store.database import Busy
from traversal.store.sandbox import MOST_SECONDS
from traversal.text.words import Span, counted

T = TypeVar("T")
PlaceNames = AnyPath | Sequence[AnyPath] | None
MadeTables = Mapping[str, Callable[[View], MadeTable]]
_LINES_BEHIND = 100


def _view(
    services: Services, limit: int, options: Mapping[str, Any], places: PlaceNames = None
) -> tuple[View, list[str]]:
    check_known(options, ScopeOptions)
    if not isinstance(limit, int) or limit < 0:
        raise UsageError(f"The limit is {limit!r}; give a whole number, 0 or more.")
    scope = new_scope(services, options)
    scope.places = list(map(os.fspath, as_list(places)))
    return sync_and_resolve(services, scope)


def _uncounted(services: Services, view: View, places: PlaceNames) -> list[str]:
    """A total must not pass for that of files which could not be read."""
    unread = unread_in(services, view, list(map(os.fspath, as_list(places))) or [""])
    return [f"This leaves out {scan.unread_names(unread)}."] if unread else []


def _fresh(services: Services, view: View, look: Callable[[View], tuple[T, Iterable[int]]]) -> tuple[T, list[str]]:
    """What a look at the view finds, with warnings. If files behind that have changed, it looks again without them.

    `look` also returns the passages that its result rests on.
    """
    store, stale = services.store, set[str]()
    while True:
        found, passages = look(view)
        if not (new := services.folders.stale_among(store.catalog.one_of_each_file(passages)) - stale):
            return found, list(map(scan.withheld, sorted(stale)))
        stale |= new
        documents = [document.id for document in store.contents.documents(view) if document.path not in stale]
        view = replace(view, only=frozenset(one.id for one in store.contents.passages(view, documents)))


def find(
    services: Services,
    pattern: Pattern,
    whole: bool,
    start: int,
    limit: int,
    places: PlaceNames,
    options: Mapping[str, Any],
) -> Matches:
    """Counts all the matches, and quotes `limit` of those that differ, from number `start` on."""
    store, (view, warnings) = services.store, _view(services, limit, options, places)

    def look(view: View) -> tuple[Matched, list[int]]:
        matched = pattern.find(store, view)
        return matched, matched.passages

    matched, withheld = _fresh(services, view, look)
    distinct = matched.distinct(whole)
    if not (isinstance(start, int) and 1 <= start <= max(1, len(distinct))):
        raise UsageError(f"The start is {start!r}, and {len(distinct):,} lines differ; give one from 1 to that.")
    found = matched.result(store, view, distinct[start - 1 :][:limit], limit)
    found.warnings = warnings + (withheld or _uncounted(services, view, places))
    found.has_more = len(distinct) >= start + limit
    if (most := max(found.total, len(distinct) - start + 1)) > limit:
        found.warnings.append(f"Only {limit:,} of the {most:,} matches are listed; {RAISE_THE_LIMIT} for more.")
    return found


def selected(services: Services, view: View, sql: str, limit: int, made: MadeTables) -> Queried:
    """What a statement returns. It can also read the remembered sweeps, and tables that are `made` for a view."""
    store = services.store
    tables = readings.tables(store, view, str(sql)) | {name: make(view) for name, make in made.items()}
    return Tables.of(store, view).select(store, sql, tables, limit, _LINES_BEHIND, MOST_SECONDS)


def query(
    services: Services, sql: str, limit: int, places: PlaceNames, options: Mapping[str, Any], made: MadeTables
) -> QueryResult:
    """Runs one SELECT on the tables of all that is in scope."""
    store, (view, warnings) = services.store, _view(services, limit, options, places)

    def look(view: View) -> tuple[Queried, set[int]]:
        found = selected(services, view, sql, limit, made)
        return found, found.passages

    found, withheld = _fresh(services, view, look)
    withheld = withheld or _uncounted(services, view, places)
    passages = store.catalog.passages(view, {origin.passage for origin in found.origins})
    more = f"Only the first {counted(len(found.rows), 'row')} came back; {RAISE_THE_LIMIT}, or go on with OFFSET."
    return QueryResult(
        columns=found.columns,
        rows=found.rows,
        has_more=found.has_more,
        derivation=Derivation.of(sql, found.behind, found.origins, passages),
        warnings=[*warnings, *withheld, *found.warnings, *([more] if found.has_more else [])],
    )


def outline(
    services: Services, place: str | os.PathLike[str] | None, limit: int, options: Mapping[str, Any]
) -> Outline:
    """What a place holds."""
    view, warnings = _view(services, limit, options)
    found = outline_of(Places(services.store, view), place_named(services, view, place), limit)
    found.warnings[:0] = warnings
    return found


def read(services: Services, place: str | os.PathLike[str], limit: int, options: Mapping[str, Any]) -> Reading:
    """The text of a place, up to `limit` passages. A range of lines is cut to just those."""
    view, warnings = _view(services, limit, options)
    name = place_named(services, view, place)
    if not name.strip():
        raise UsageError("No place was named; give a document, `document > heading` or `document:10-40`.")
    ids = [one.id for one in Places(services.store, view).passages(name)]
    passages = services.store.catalog.passages(view, ids[:limit]).values()
    stale = services.folders.stale(passages)
    warnings += map(scan.withheld, sorted(stale))
    if len(ids) > limit:
        warnings.append(f"Only {limit:,} of the {len(ids):,} passages are shown; {RAISE_THE_LIMIT}, or name a part.")
    spans = [(passage, extent(passage, name)) for passage in passages if passage.path not in stale]
    return Reading(passages=[Citation.of(one, span.start, span.of(one.text)) for one, span in spans], warnings=warnings)


def extent(passage: Passage, place: str) -> Span:
    """The part of a passage that lies in a place: all of it, unless the place is a range of lines."""
    lines = LINES.search(place)
    first, last = (int(lines[1]), int(lines[2])) if lines and lines[2] else (0, sys.maxsize)
    kept = [line for line in split_lines(passage.text) if first <= (passage.line_of(line.start) or first) <= last]
    return Span(kept[0].start, kept[-1].end) if kept else Span(0, len(passage.text))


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
