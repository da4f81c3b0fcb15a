"""Upkeep: all of it on `sleep`, and what is due and needs no key after a question."""

import math
import time
from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime, timedelta

from traversal.consolidation import connecting, forgetting, splitting, versions
from traversal.consolidation.curator import Curator
from traversal.consolidation.policy import policy_of
from traversal.consolidation.summaries import Summaries
from traversal.documents import Module, View
from traversal.results import Interference, Slept
from traversal.runner.services import Services

_TEND_SECONDS = 0.5
_TEND_EVERY = timedelta(hours=20)


def sleep(services: Services, now: datetime, curator: Curator | None, dry_run: bool) -> Slept:
    store, slept = services.store, Slept(dry_run=dry_run)
    synced = services.folders.sync([] if dry_run else store.sources.roots(), wait=False)
    for module in _due(services, now):
        slept.split += _split(services, module, dry_run)
    for module in _due(services, now):
        summaries, today = _summaries(services, module, curator), now.astimezone(services.zone).date()
        if not dry_run:
            summaries.write_all(today, math.inf, services.progress)
        slept.summarised += [period.name for period in summaries.due("day", today)] if dry_run else summaries.written
        slept.compressed += _compress(services, module, None if dry_run else curator, dry_run)
        if not dry_run:
            store.database.set_meta(f"slept {module.id}", now.isoformat())
    view = services.view()
    slept.linked = connecting.connect(store, view, now, curator) if curator and not dry_run else 0
    gone = forgetting.due(store, view, now, None if dry_run else curator)
    slept = slept.model_copy(update=_described(services, view, gone))
    if not dry_run:
        gone.carry_out(store, math.inf)
    if curator:
        slept.warnings, slept.usage, slept.stopped_by = curator.warnings, curator.usage, curator.stopped_by
    slept.warnings += synced.warnings + synced.news()
    return slept


def _due(services: Services, now: datetime) -> Iterator[Module]:
    for module in services.view().modules:
        last = services.store.database.meta(f"slept {module.id}")
        if not last or abs(now - datetime.fromisoformat(last)) >= timedelta(
            min(policy_of(services.store, module).every, 1e6)
        ):
            yield module


def _split(services: Services, module: Module, dry_run: bool) -> list[str]:
    policy = policy_of(services.store, module)
    if not policy.split_at or module.version or services.store.sources.sizes(module.id)[1] <= policy.split_at:
        return []
    if dry_run:
        return [f"{module.name}/{label}" for label in splitting.parts(services.store, module, policy.split_by)]
    return splitting.split(services, module.name, policy.split_by)


def _compress(services: Services, module: Module, curator: Curator | None, dry_run: bool) -> list[Interference]:
    policy, mark = policy_of(services.store, module), f"compressed {module.id}"
    state = f"{module.revision} {policy.model_dump_json()}"
    if policy.mode == "retain" or not policy.words or services.store.database.meta(mark) == state:
        return []
    offered, whole = versions.offered(services, module)
    if offered <= policy.words:
        return []
    # A tenth under the budget, so that each new episode does not call for another version.
    report = versions.compress(services, module.name, 0.9 * policy.words / whole, dry_run, versions.PROBES, curator)
    if not dry_run:
        services.store.database.set_meta(mark, state)
    return [report]


def _summaries(services: Services, module: Module, curator: Curator | None) -> Summaries:
    reader = curator if curator and not (curator.hosted and module.local_only) else None
    return Summaries(services.store, replace(module, version=0), lambda texts: services.embedder().embed(texts), reader)


def _described(services: Services, view: View, gone: forgetting.Forgotten) -> dict[str, list[str]]:
    passages = services.store.catalog.passages(view, (id for link in gone.links for id in (link.a, link.b)))
    names = {id: f"p{id} {passage.label}" for id, passage in passages.items()}
    return {
        "forgotten_links": [f"{names.get(link.a)} – {names.get(link.b)}" for link in gone.links],
        "forgotten_answers": [f"a{answer.id} {answer.text}" for answer in gone.answers],
        "forgotten_runs": gone.runs,
    }


def run_due_upkeep(services: Services) -> None:
    """About once a day. Work that does not fit in half a second is left for the next call."""
    store, now, mark = services.store, services.now(), f"tended {services.owner}"
    last = store.database.meta(mark)
    if not last or abs(now - datetime.fromisoformat(last)) > _TEND_EVERY:
        deadline = time.monotonic() + _TEND_SECONDS
        done = forgetting.due(store, services.view(), now).carry_out(store, deadline)
        yesterday = services.today() - timedelta(1)
        waiting = (_summaries(services, module, None) for module in _due(services, now))
        if done and all(summaries.write_all(yesterday, deadline, lambda *_: None) for summaries in waiting):
            store.database.set_meta(mark, now.isoformat())
