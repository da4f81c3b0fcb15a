"""`find` and `outline`, for people. Neither takes a model or leaves a run."""

import os
from collections.abc import Mapping
from typing import Any

from traversal.documents import View
from traversal.errors import UsageError
from traversal.ingest import scan
from traversal.ingest.folders import absolute
from traversal.results import Citation, DocumentMatches, Matches, Outline
from traversal.retrieval.finding import Pattern
from traversal.retrieval.places import Places, outline_of
from traversal.runner.options import ScopeOptions, check_known, new_scope
from traversal.runner.scope import sync_and_resolve
from traversal.runner.services import Services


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
