"""Compressing a module, going back, and comparing two of its versions."""

import itertools
from collections import Counter
from dataclasses import replace

from filelock import FileLock

from traversal.agent.roles import role
from traversal.consolidation import compression, interference
from traversal.consolidation.curator import Curator
from traversal.consolidation.interference import Query, Walked
from traversal.consolidation.policy import policy_of
from traversal.documents import Module
from traversal.errors import UsageError
from traversal.results import Done, Interference
from traversal.runner.services import Services
from traversal.store.derived import Derived
from traversal.text import words

PROBES = 16
_LOGGED = 40


def _logged(services: Services) -> list[Query]:
    """Newest first. A search has no citations, so its first hit stands in for them."""
    queries: dict[str, Query] = {}
    for question, frame, ids in services.store.journal.logged(services.owner):
        if evidence := tuple(services.store.catalog.passages(services.view(), dict.fromkeys(ids)).values()):
            queries.setdefault(question, Query(question, evidence, True, frame))
    return list(queries.values())


def _queries(services: Services, module: Module, probes: int) -> list[Query]:
    """The latest questions, probes from every module alike, and more of both from the one that changes."""
    if not isinstance(probes, int) or not 1 <= probes <= 1000:
        raise UsageError(f"The number of probes is {probes!r}; give 1 to 1000.")
    logged, modules = _logged(services), services.view().modules
    own = [query for query in logged[_LOGGED:] if any(p.module_id == module.id for p in query.evidence)]
    queries = logged[:_LOGGED] + [replace(query, everyday=False) for query in own[:_LOGGED]]
    share = max(1, probes // len(modules))
    for other in modules:
        drawn = interference.probes(services.store, other, probes if other.id == module.id else share, other.id)
        queries += [Query(text, (p,), False, p.frame, n < share) for n, (text, p) in enumerate(drawn)]
    return queries


def _report(services: Services, module: Module, before: int, after: int, queries: list[Query]) -> Interference:
    view, root, walks = services.view(), role(services.bundle, "root"), itertools.count()

    def walked(query: Query, version: int) -> Walked:
        services.progress(f"measuring {module.name}", next(walks) / (2 * len(queries)))
        modules = tuple(replace(m, version=version) if m.id == module.id else m for m in view.modules)
        seen = replace(view, modules=modules, frame=query.frame, any_frame=False)
        return interference.walked(services.corpus(seen), query.text, root)

    found = interference.measure(queries, module.id, lambda q: walked(q, before), lambda q: walked(q, after))
    return Interference.model_validate(found | {"module": module.name, "before": before, "after": after})


def compress(
    services: Services, name: str, to: float, dry_run: bool, probes: int, curator: Curator | None
) -> Interference:
    if not isinstance(to, int | float) or not 0 < to <= 1:
        raise UsageError(f"The fraction is {to!r}; give one above 0 and up to 1, such as 0.5.")
    store, synced = services.store, services.folders.sync(services.roots([services.module_named(name)]))
    with FileLock(store.folder / "locks" / f"module-{services.module_named(name).id}.lock"):
        module = services.module_named(name)
        if not store.modules.passages(module):
            raise UsageError(f"The module {name!r} holds no passages of its own; `traversal modules` lists its parts.")
        policy, queries = policy_of(services.store, module), _queries(services, module, probes)
        used = Counter(passage.id for query in _logged(services) for passage in query.evidence)
        plan = compression.plan(store, module, to, used, policy.mode != "merge", curator)
        try:
            number = store.modules.draft(module, plan.masked, share := plan.words / max(1, plan.whole))
            leads = [
                Derived("digest", module.id, f"{number} {id}", text, sources=(id,)) for id, text in plan.leads.items()
            ]
            store.derived.put(leads, services.embedder().embed)
            report = _report(services, module, module.version, number, queries)
            report.share, report.warnings = share, synced.warnings + (curator.warnings if curator else [])
            if share > to:
                report.warnings.append("Its policy is merge, which keeps a lead to everything; forget can go lower.")
            if report.regression > policy.max_regression:
                report.refused = (
                    f"Regression is {report.regression:.0%}, over the module's limit of {policy.max_regression:.0%}; "
                    f"keep more, or raise it with `traversal modules set {name} --max-regression X`."
                )
            elif not dry_run:
                store.modules.adopt(module, number, services.now())
                report.applied = True
            return report
        finally:
            store.modules.discard(module)


def _version(services: Services, module: Module, number: int | None) -> int:
    """By default, the one that the current one was made from."""
    versions = {version.number: version for version in services.store.modules.versions(module)}
    if number is None and not module.version:
        raise UsageError(f"{module.name} is whole (version 0), so there is no earlier version; name one.")
    if number and number not in versions:
        raise UsageError(f"{module.name} has no version {number}; choose from {', '.join(map(str, [0, *versions]))}.")
    return versions[module.version].parent if number is None else number


def rollback(services: Services, name: str, to: int | None) -> Done:
    module = services.module_named(name)
    services.store.modules.adopt(module, number := _version(services, module, to), services.now())
    return Done(message=f"{name} is at version {number}{'' if number else ', which is whole'}.")


def compare(services: Services, name: str, before: int | None, after: int | None, probes: int) -> Interference:
    module = services.module_named(name)
    first, second = (
        _version(services, module, before),
        _version(services, module, module.version if after is None else after),
    )
    return _report(services, module, first, second, _queries(services, module, probes))


def offered(services: Services, module: Module) -> tuple[int, int]:
    """Searchable words: in the current version with its leads, and in the whole module."""
    store = services.store
    every = store.catalog.passages(services.view(), store.modules.passages(module)).values()
    masked, leads = store.modules.masked(module), store.derived.digests(module)
    kept = sum(compression.size(p) for p in every if p.id not in masked) + sum(words.size(lead.text) for lead in leads)
    return kept, sum(map(compression.size, every))
