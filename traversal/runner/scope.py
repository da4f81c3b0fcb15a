"""From the scope that a call asks for to what it may read: first sync, then resolve, then ask the privacy gate."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from traversal import filters
from traversal.documents import Module, View
from traversal.errors import UsageError
from traversal.ingest import Report
from traversal.ingest.folders import absolute
from traversal.ingest.scan import UnreadFile, unread_files
from traversal.models import Model
from traversal.models.gate import Clearance, Withheld, may_leave
from traversal.retrieval.places import LINES, Places, holds_file
from traversal.retrieval.question.spelling import one_slip_from
from traversal.runner.options import Scope
from traversal.runner.services import Services
from traversal.store.records.contents import PassageSize
from traversal.store.records.journal import RunRecord
from traversal.store.records.sources import Root
from traversal.text import words
from traversal.trace import TraceSpan


def sync_and_resolve(services: Services, scope: Scope, may_be_empty: bool = False) -> tuple[View, list[str]]:
    """Brings what a call may see up to date. Returns its view, and any warnings."""
    if scope.no_modules:
        return View((), owner=services.owner), ["The list of modules is empty, so nothing was searched."]
    report = _sync(services, scope, may_be_empty)
    view = resolve(services, scope)
    warnings = report.warnings + report.news()
    services.store.vectors.refresh(module for module in view.modules if module.name not in report.modules)
    if may_be_empty or not services.store.catalog.is_empty(replace(view, any_frame=True)):
        return _in_places(services, view, scope.places), warnings
    if view.is_filtered and not services.store.catalog.is_empty(View(view.modules, view.within, any_frame=True)):
        warnings.append("No document meets the filter; `traversal documents --json` shows their fields and dates.")
    else:
        cause = f"There are no documents in {scope.within or ('these modules' if services.owner else 'the store')}"
        # A new tenant's first question is no wrong call, nor is one whose last document has just been deleted.
        is_a_tenants = services.owner and not scope.within
        if not (is_a_tenants or report.removed or any(module.revision for module in view.modules)):
            raise UsageError(f"{cause}; `traversal add PATH` reads them and says what it skips.")
        warnings.append(f"{cause}.")
    return view, warnings


def place_named(services: Services, view: View, place: str | os.PathLike[str] | None) -> str:
    """A place may also be named by its path on disk, with or without a heading or lines after that."""
    name = os.fspath(place or "")
    for path in filter(str.strip, (name, LINES.sub("", name), name.partition(" > ")[0])):
        on_disk = absolute(path)
        if any(on_disk.is_relative_to(root.path) for root in services.roots(view.modules)) and os.path.lexists(on_disk):
            return str(on_disk) + name.removeprefix(path)
    return name


def _in_places(services: Services, view: View, names: list[str]) -> View:
    """A pattern that fits no document is an empty place, so long as another place is not."""
    if not any(names):
        return view
    places, ids, unknown = Places(services.store, view), set[int](), None
    for name in filter(None, names):
        try:
            passages = places.passages(place_named(services, view, name))
            _check_whole(name, passages)
            ids.update(passage.id for passage in passages)
        except UsageError as error:
            if "*" not in name:
                raise
            unknown = error
    if unknown and not ids:
        raise unknown
    return replace(view, only=frozenset(ids))


def _check_whole(name: str, passages: list[PassageSize]) -> None:
    """A scope is made of passages, so a range that cuts one would take in lines that were not asked for."""
    if (lines := LINES.search(name)) and lines[2] and passages:
        first, last = min(one.line or 0 for one in passages), max(one.last_line or 0 for one in passages)
        if first and (first < int(lines[1]) or int(lines[2]) < last):
            whole = f"{name[: lines.start()]}:{first}-{last}"
            raise UsageError(f"The scope {name} cuts a passage; give {whole}, or use `read` for single lines.")


def unread_in(services: Services, view: View, places: Sequence[str]) -> list[UnreadFile]:
    """The files in some places whose text the store lacks, as they are on disk now. An empty name is everywhere."""
    files = unread_files(services.store, services.folders.readers, services.roots(view.modules))
    in_view = [file for file in files if not view.within or file.path.is_relative_to(view.within)]
    return [file for file in in_view if any(holds_file(place, file.module, file.name, file.path) for place in places)]


def _sync(services: Services, scope: Scope, may_be_empty: bool) -> Report:
    """Adds the scope's path if it is new, and reads the changes in the folders that feed the scope."""
    within, known, added = scope.within, services.store.sources.roots(), []
    if within and not any(within.is_relative_to(root.path) for root in known):
        added = services.folders.enrol([within], None, None, None)
    elif within and not within.exists() and not any(_stands_for(root, within) for root in known):
        raise UsageError(f"{within} does not exist; check the path.")
    if not may_be_empty and not services.view().modules:
        raise UsageError(
            f"The store in {services.store.name} is empty; run `traversal add PATH`, or ask with --in PATH."
        )
    roots = _overlapping(services.roots(_modules(services, scope.modules)), within)
    return services.folders.sync(roots if scope.sync else added, wait=bool(added))


def _stands_for(root: Root, path: Path) -> bool:
    """Whether a root's stored text serves for a path that is not on this disk."""
    return root.path == path or (root.is_elsewhere and path.is_relative_to(root.path))


def resolve(services: Services, scope: Scope) -> View:
    """The view of a scope, as the store is now. It changes nothing."""
    modules, within = _modules(services, scope.modules), scope.within
    if within:
        roots = services.roots(modules)
        families = {root.module for root in _overlapping(roots, within)}
        modules = [module for module in modules if module.family in families]
        if all(root.path.is_relative_to(within) for root in roots if root.module in families):
            # The path holds all of these modules, so there is nothing to filter.
            within = None
    view = View(
        tuple(modules), str(within) if within else None, services.owner, scope.frame, scope.as_of, scope.chapter
    )
    if where := filters.parse(scope.where):
        _check_fields(services, replace(view, any_frame=True), filters.keys(where))
    view = replace(view, where=where, since=scope.since, until=scope.until)
    if scope.frame and scope.frame != services.settings.frame:
        _check_frame(scope.frame, services.store.catalog.frames(view))
    return view


def _modules(services: Services, names: list[str]) -> list[Module]:
    """The modules of these names with their parts; all, if none is named."""
    modules = services.store.sources.modules()
    if not names:
        return modules
    named = [services.module_named(name) for name in names]
    return [module for module in modules if any(other.includes(module) for other in named)]


def _overlapping(roots: list[Root], path: Path | None) -> list[Root]:
    return [root for root in roots if not path or root.path.is_relative_to(path) or path.is_relative_to(root.path)]


def _check_fields(services: Services, view: View, keys: set[str]) -> None:
    """Refuses a misspelled field. No document has it, so a filter that was meant to keep some out would keep none."""
    catalog = services.store.catalog
    for key in sorted(key for key in keys if not catalog.has_field(view, key)):
        for field in catalog.fields(view):
            given, known = words.key(key) or key, words.key(field) or field
            if given == known or given in one_slip_from(known) or known in one_slip_from(given):
                raise UsageError(f"No document here has the field {key!r}; did you mean {field!r}?")


def _check_frame(name: str, known: list[str]) -> None:
    """An inner frame or a point of view needs no passages of its own."""
    outer = name.partition("/")[0]
    if not outer.startswith("@") and outer not in {frame.partition("/")[0] for frame in known}:
        raise UsageError(f"There is no frame {name!r} here; the frames are: {', '.join(known) or 'none'}.")


@dataclass(frozen=True)
class Access:
    """A run's view without what the gate would refuse, so that the run goes on with the rest."""

    view: View
    clearance: Clearance
    identity: str
    span: TraceSpan
    warnings: list[str]


def for_run(
    services: Services, view: View, chats: Sequence[Model], span: TraceSpan, earlier: RunRecord | None
) -> Access:
    """Leaves local-only modules out if any of the run's models is hosted, and says whose text will be sent."""
    models = [*chats, *services.search_models()]
    allowed, left_out = services.gate.narrow(view, models)
    hosted = sorted({model.name for model in models if (may_leave(model) if left_out else model.hosted)})
    private = ", ".join(module.name for module in left_out)
    if left_out and not allowed.modules:
        raise UsageError(f"{private} is local-only and {hosted[0]} is hosted; use a model on this machine, or none.")
    seen = _seen_before(services, earlier, models) if earlier else set()
    clearance = services.gate.clearance([*seen, *(module.id for module in allowed.modules)])
    warnings, identity = [], services.store.layers.identity(services.owner)
    if hosted and allowed.modules:
        warnings.append(
            f"Text from {', '.join(module.name for module in allowed.modules)} is sent to {' and '.join(hosted)}."
        )
        services.watcher.notice(warnings[-1])
    if left_out:
        warnings.append(f"Left out because it is local-only: {private}.")
    if identity and services.owner and services.gate.narrow(services.view(), chats)[1]:
        # A tenant's identity belongs to all of its modules together.
        identity = ""
        warnings.append("The standing instructions are left out too, since a module of this Memory is local-only.")
    if span.with_text and span.sinks and clearance.is_private():
        span = replace(span, with_text=False)
        warnings.append("Callbacks and spans get no text, since the run can read a local-only module.")
    return Access(allowed, clearance, identity, span, warnings)


def _seen_before(services: Services, record: RunRecord, models: Sequence[Model]) -> set[int]:
    """The modules whose text a resumed run may have in its notes, questions and history."""
    seen = set(services.store.catalog.modules_of(record.seen()))
    try:
        for model in models:
            services.gate.clearance(seen).check(model)
    except Withheld as refusal:
        raise Withheld(f"Run {record.id} has read text that it may no longer send, so ask again. {refusal}") from None
    return seen
