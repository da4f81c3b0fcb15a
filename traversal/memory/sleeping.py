"""Upkeep: all of it on `sleep`, and what is due and needs no key after a question."""

import math
import time
from collections.abc import Iterator
from datetime import datetime, timedelta

from traversal.documents import View
from traversal.memory.parts import Parts
from traversal.results import Slept
from traversal.upkeep import connecting, forgetting
from traversal.upkeep.curator import Curator
from traversal.upkeep.summaries import Summaries

_TEND_SECONDS = 0.5
_TEND_EVERY = timedelta(hours=20)


def sleep(parts: Parts, now: datetime, curator: Curator | None, dry_run: bool) -> Slept:
    store, view = parts.store, parts.view()
    report = parts.folders.sync([] if dry_run else parts.roots(), wait=False)
    summarised, today = [], now.astimezone(parts.zone).date()
    for summaries in _summaries(parts, curator):
        if dry_run:
            summarised += [period.name for period in summaries.due("day", today)]
        else:
            summaries.write_all(today, math.inf, parts.progress)
            summarised += summaries.written
    linked = connecting.connect(store, view, now, curator) if curator and not dry_run else 0
    gone = forgetting.due(store, view, now, None if dry_run else curator)
    slept = Slept.model_validate(
        {"dry_run": dry_run, "linked": linked, "summarised": summarised} | _described(parts, view, gone)
    )
    if not dry_run:
        gone.carry_out(store, math.inf)
    if curator:
        slept.warnings, slept.usage, slept.stopped_by = curator.warnings, curator.usage, curator.stopped_by
    slept.warnings += report.warnings + report.news()
    return slept


def _summaries(parts: Parts, curator: Curator | None) -> Iterator[Summaries]:
    for module in parts.view().modules:
        reader = curator if curator and not (curator.hosted and module.local_only) else None
        yield Summaries(parts.store, module, lambda texts: parts.embedder().embed(texts), reader)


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
        if done and all(one.write_all(yesterday, deadline, lambda *_: None) for one in _summaries(parts, None)):
            store.database.set_meta(mark, now.isoformat())
