"""Upkeep: all of it on `sleep`, and what is due and needs no key after a question."""

import math
import time
from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime, timedelta

from traversal.documents import Module, View
from traversal.memory import compressing, organising
from traversal.memory.organising import policy_of
from traversal.memory.parts import Parts
from traversal.results import Interference, Slept
from traversal.upkeep import connecting, forgetting, splitting
from traversal.upkeep.curator import Curator
from traversal.upkeep.summaries import Summaries

_TEND_SECONDS = 0.5
_TEND_EVERY = timedelta(hours=20)


def sleep(parts: Parts, now: datetime, curator: Curator | None, dry_run: bool) -> Slept:
    store, slept = parts.store, Slept(dry_run=dry_run)
    synced = parts.folders.sync([] if dry_run else store.sources.roots(), wait=False)
    for module in _due(parts, now):
        slept.split += _split(parts, module, dry_run)
    for module in _due(parts, now):
        summaries, today = _summaries(parts, module, curator), now.astimezone(parts.zone).date()
        if not dry_run:
            summaries.write_all(today, math.inf, parts.progress)
        slept.summarised += [period.name for period in summaries.due("day", today)] if dry_run else summaries.written
        slept.compressed += _compress(parts, module, None if dry_run else curator, dry_run)
        if not dry_run:
            store.database.set_meta(f"slept {module.id}", now.isoformat())
    view = parts.view()
    slept.linked = connecting.connect(store, view, now, curator) if curator and not dry_run else 0
    gone = forgetting.due(store, view, now, None if dry_run else curator)
    slept = slept.model_copy(update=_described(parts, view, gone))
    if not dry_run:
        gone.carry_out(store, math.inf)
    if curator:
        slept.warnings, slept.usage, slept.stopped_by = curator.warnings, curator.usage, curator.stopped_by
    slept.warnings += synced.warnings + synced.news()
    return slept


def _due(parts: Parts, now: datetime) -> Iterator[Module]:
    for module in parts.view().modules:
        last = parts.store.database.meta(f"slept {module.id}")
        if not last or abs(now - datetime.fromisoformat(last)) >= timedelta(min(policy_of(parts, module).every, 1e6)):
            yield module


def _split(parts: Parts, module: Module, dry_run: bool) -> list[str]:
    policy = policy_of(parts, module)
    if not policy.split_at or module.version or parts.store.sources.sizes(module.id)[1] <= policy.split_at:
        return []
    if dry_run:
        return [f"{module.name}/{label}" for label in splitting.parts(parts.store, module, policy.split_by)]
    return organising.split(parts, module.name, policy.split_by)


def _compress(parts: Parts, module: Module, curator: Curator | None, dry_run: bool) -> list[Interference]:
    policy, mark = policy_of(parts, module), f"compressed {module.id}"
    state = f"{module.revision} {policy.model_dump_json()}"
    if policy.mode == "retain" or not policy.words or parts.store.database.meta(mark) == state:
        return []
    offered, whole = compressing.offered(parts, module)
    if offered <= policy.words:
        return []
    # A tenth under the budget, so that each new episode does not call for another version.
    report = compressing.compress(parts, module.name, 0.9 * policy.words / whole, dry_run, compressing.PROBES, curator)
    if not dry_run:
        parts.store.database.set_meta(mark, state)
    return [report]


def _summaries(parts: Parts, module: Module, curator: Curator | None) -> Summaries:
    reader = curator if curator and not (curator.hosted and module.local_only) else None
    return Summaries(parts.store, replace(module, version=0), lambda texts: parts.embedder().embed(texts), reader)


def _described(parts: Parts, view: View, gone: forgetting.Forgotten) -> dict[str, list[str]]:
    passages = parts.store.catalog.passages(view, (id for link in gone.links for id in (link.a, link.b)))
    names = {id: f"p{id} {passage.label}" for id, passage in passages.items()}
    return {
        "forgotten_links": [f"{names.get(link.a)} – {names.get(link.b)}" for link in gone.links],
        "forgotten_answers": [f"a{answer.id} {answer.text}" for answer in gone.answers],
        "forgotten_runs": gone.runs,
    }


def tend(parts: Parts) -> None:
    """About once a day. Work that does not fit in half a second is left for the next call."""
    store, now, mark = parts.store, parts.now(), f"tended {parts.owner}"
    last = store.database.meta(mark)
    if not last or abs(now - datetime.fromisoformat(last)) > _TEND_EVERY:
        deadline = time.monotonic() + _TEND_SECONDS
        done = forgetting.due(store, parts.view(), now).carry_out(store, deadline)
        yesterday = parts.today() - timedelta(1)
        waiting = (_summaries(parts, module, None) for module in _due(parts, now))
        if done and all(summaries.write_all(yesterday, deadline, lambda *_: None) for summaries in waiting):
            store.database.set_meta(mark, now.isoformat())
