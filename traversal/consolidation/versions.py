"""Compresses a module into a new version, goes back to an earlier one, and compares two of them."""

import itertools
from collections import Counter
from dataclasses import replace

from traversal.agent.roles import role
from traversal.consolidation import compression, interference
from traversal.consolidation.curator import Curator
from traversal.consolidation.interference import ProbeQuery, Walked
from traversal.consolidation.policy import policy_of
from traversal.documents import Module, View
from traversal.errors import UsageError
from traversal.results import Done, Interference
from traversal.runner.services import Services
from traversal.store.records.derived import Derived
from traversal.text import words

PROBES = 16
"""How many made-up queries test the changed module, unless the caller says otherwise."""
_MAX_PROBES = 1000
_RECENT_QUERIES = 40


def compress(
    services: Services, name: str, to: float, dry_run: bool, probes: int, curator: Curator | None
) -> Interference:
    """Drafts a version with the fraction `to` of a module's words, and reports what it does to queries.

    The draft is adopted unless this is a dry run, or it regresses more than the module's policy allows.
    """
    if not isinstance(to, int | float) or not 0 < to <= 1:
        raise UsageError(f"The fraction is {to!r}; give one above 0 and up to 1, such as 0.5.")
    store = services.store
    _check_measurable(services, services.writable_module(name))
    synced = services.folders.sync(services.roots([services.module_named(name)]))
    with store.database.lock(f"locks/module-{services.module_named(name).id}").hold():
        # Read under the lock, since another process may have changed its version meanwhile.
        module = services.module_named(name)
        if not store.modules.passages(module):
            raise UsageError(f"The module {name!r} holds no passages of its own; `traversal modules` lists its parts.")
        policy = policy_of(store, module)
        queries = _test_queries(services, module, probes)
        plan = compression.plan(store, module, to, _evidence_counts(services), policy.mode != "merge", curator)
        share = plan.words / max(1, plan.whole)
        try:
            draft = _store_draft(services, module, plan, share)
            report = _measure(services, module, module.version, draft, queries)
            report.share = share
            report.warnings = synced.warnings + (curator.warnings if curator else [])
            if share > to:
                report.warnings.append("Its policy is merge, which keeps a lead to everything; forget can go lower.")
            if report.regression > policy.max_regression:
                report.refused = (
                    f"Regression is {report.regression:.0%}, over the module's limit of {policy.max_regression:.0%}; "
                    f"keep more, or raise it with `traversal modules set {name} --max-regression X`."
                )
            elif not dry_run:
                store.modules.adopt(module, draft, services.now())
                report.applied = True
            return report
        finally:
            # This drops only drafts, so an adopted version stays.
            store.modules.discard(module)


def rollback(services: Services, name: str, to: int | None) -> Done:
    """Puts a module back to another version: by default, the one that the current one was made from."""
    module = services.writable_module(name)
    number = _resolve_version(services, module, to)
    services.store.modules.adopt(module, number, services.now())
    if not number:
        return Done(message=f"{name} is at version {number}, which is whole.")
    return Done(message=f"{name} is at version {number}.")


def compare(services: Services, name: str, before: int | None, after: int | None, probes: int) -> Interference:
    """Reports how queries differ between two versions of a module: by default, the current one and its parent."""
    module = services.module_named(name)
    _check_measurable(services, module)
    before = _resolve_version(services, module, before)
    after = _resolve_version(services, module, module.version if after is None else after)
    return _measure(services, module, before, after, _test_queries(services, module, probes))


def _check_measurable(services: Services, module: Module) -> None:
    for model in services.search_models():
        services.gate.clearance([module.id]).check(model)


def _searchable(services: Services) -> View:
    """All that this `Memory` can reach and its search models may read. Test queries come only from there."""
    view, _ = services.gate.narrow(services.view(), services.search_models())
    return view


def word_counts(services: Services, module: Module) -> tuple[int, int]:
    """Counts a module's searchable words: in the current version with its leads, and with nothing masked."""
    store = services.store
    passages = store.catalog.passages(services.view(), store.modules.passages(module)).values()
    masked = store.modules.masked(module)
    kept_words = sum(compression.size(passage) for passage in passages if passage.id not in masked)
    lead_words = sum(words.size(lead.text) for lead in store.derived.digests(module))
    return kept_words + lead_words, sum(map(compression.size, passages))


def _resolve_version(services: Services, module: Module, number: int | None) -> int:
    """Checks that a version exists. None stands for the one that the current one was made from."""
    versions = {version.number: version for version in services.store.modules.versions(module)}
    if number is None:
        if not module.version:
            raise UsageError(f"{module.name} is whole (version 0), so there is no earlier version; name one.")
        return versions[module.version].parent
    if number and number not in versions:
        raise UsageError(f"{module.name} has no version {number}; choose from {', '.join(map(str, [0, *versions]))}.")
    return number


def _store_draft(services: Services, module: Module, plan: compression.Plan, share: float) -> int:
    """Stores a plan's mask and leads as a version that no question sees yet, and returns its number."""
    number = services.store.modules.draft(module, plan.masked, share)
    leads = [
        Derived("digest", module.id, f"{number} {id}", lead.text, sources=(id,), reads=lead.reads)
        for id, lead in plan.leads.items()
    ]
    services.store.derived.put(leads, services.embedder([module.id]).embed)
    return number


def _logged_queries(services: Services) -> list[ProbeQuery]:
    """Lists the questions that were asked, newest first. A search has no citations, so its first hit stands in."""
    queries: dict[str, ProbeQuery] = {}
    view = _searchable(services)
    for question, frame, ids in services.store.journal.logged(services.owner):
        evidence = tuple(services.store.catalog.passages(view, dict.fromkeys(ids)).values())
        if evidence:
            queries.setdefault(question, ProbeQuery(question, evidence, logged=True, frame=frame))
    return list(queries.values())


def _evidence_counts(services: Services) -> Counter[int]:
    """Counts, by passage id, the logged questions that needed each passage."""
    counts: Counter[int] = Counter()
    for query in _logged_queries(services):
        counts.update(passage.id for passage in query.evidence)
    return counts


def _test_queries(services: Services, module: Module, probes: int) -> list[ProbeQuery]:
    """Gathers the latest questions, probes from every module alike, and more of both from the one that changes."""
    if not isinstance(probes, int) or not 1 <= probes <= _MAX_PROBES:
        raise UsageError(f"The number of probes is {probes!r}; give 1 to {_MAX_PROBES}.")
    logged = _logged_queries(services)
    recent, older = logged[:_RECENT_QUERIES], logged[_RECENT_QUERIES:]
    older_own = [query for query in older if module.id in query.modules]
    queries = recent + [replace(query, everyday=False) for query in older_own[:_RECENT_QUERIES]]

    modules = _searchable(services).modules
    even_share = max(1, probes // len(modules))
    for probed in modules:
        count = probes if probed.id == module.id else even_share
        drawn = interference.probes(services.store, probed, count, seed=probed.id)
        for number, (text, passage) in enumerate(drawn):
            queries.append(ProbeQuery(text, (passage,), frame=passage.frame, everyday=number < even_share))
    return queries


def _measure(services: Services, module: Module, before: int, after: int, queries: list[ProbeQuery]) -> Interference:
    """Walks the queries at two versions of a module, and builds the interference report."""
    view, root = _searchable(services), role(services.bundle, "root")
    walks_done = itertools.count()

    def walk_at(query: ProbeQuery, version: int) -> Walked:
        services.progress(f"measuring {module.name}", next(walks_done) / (2 * len(queries)))
        modules = tuple(replace(other, version=version) if other.id == module.id else other for other in view.modules)
        query_view = replace(view, modules=modules, frame=query.frame, any_frame=False)
        return interference.walked(services.corpus(query_view), query.text, root)

    figures = interference.measure(
        queries, module.id, before=lambda query: walk_at(query, before), after=lambda query: walk_at(query, after)
    )
    return Interference.model_validate(figures | {"module": module.name, "before": before, "after": after})
