"""Runs upkeep: all of it on `sleep`, and the part that is due and needs no chat model after a question."""

import math
import time
from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime, timedelta

from traversal.consolidation import connecting, facts, forgetting, splitting, statements, versions
from traversal.consolidation.curator import Curator
from traversal.consolidation.policy import policy_of
from traversal.consolidation.summaries import SummaryWriter
from traversal.documents import Module, View
from traversal.results import Interference, Slept
from traversal.runner.services import Services
from traversal.store.records.learned_links import LearnedLink

_UPKEEP_SECONDS = 0.5
_UPKEEP_INTERVAL = timedelta(hours=20)
_MAX_INTERVAL_DAYS = 1e6
"""Caps a policy's `every`, which could otherwise overflow a `timedelta`."""
_BUDGET_SHARE = 0.9
"""Compression aims under the budget, so that each new episode does not call for another version."""


def sleep(services: Services, now: datetime, curator: Curator | None, dry_run: bool) -> Slept:
    """Splits the modules that are due, writes their facts and summaries, compresses them, makes links and forgets.

    A dry run reports what would be done, and makes no call to the chat model.
    """
    store = services.store
    report = Slept(dry_run=dry_run)
    active_curator = None if dry_run else curator
    synced = services.folders.sync([] if dry_run else store.sources.roots(), wait=False)
    for module in _due_modules(services, now):
        report.split += _split_if_due(services, module, dry_run)
    if not dry_run:
        _tend_facts(services, list(_due_modules(services, now)), curator, report)
    # The modules are listed again, so that the parts just made are among them.
    for module in _due_modules(services, now):
        report.summarised += _summarise(services, module, now, curator, dry_run)
        report.compressed += _compress_if_due(services, module, active_curator, dry_run)
        if not dry_run:
            store.database.set_meta(_last_sleep_key(module), now.isoformat())

    view = services.view()
    report.linked = connecting.connect(store, view, now, active_curator) if active_curator else 0
    expired = forgetting.find_expired(store, view, now, active_curator)
    report.forgotten_links = _describe_links(services, view, expired.links)
    report.forgotten_answers = [f"a{answer.id} {answer.text}" for answer in expired.answers]
    report.forgotten_runs = expired.runs
    if not dry_run:
        expired.delete(store, math.inf)

    if curator:
        report.warnings = curator.warnings
        report.usage = curator.usage
        report.stopped_by = curator.stopped_by
    _, left_out = services.gate.narrow(view, services.search_models())
    if left_out:
        names = ", ".join(module.name for module in left_out)
        report.warnings.append(f"Left out because it is local-only, and the embedder or ranker is hosted: {names}.")
    report.warnings += synced.warnings + synced.news()
    return report


def _tend_facts(services: Services, modules: list[Module], curator: Curator | None, report: Slept) -> None:
    """They come before the summaries, since they matter more if the budget ends."""
    statements.catch_up(services, View(tuple(modules)))
    if curator:
        for module in services.store.facts.with_episodes(modules):
            report.facts_written += facts.write(services, module, curator)
        report.facts_ended = facts.reconcile(services, modules, curator)


def run_due_upkeep(services: Services) -> None:
    """Forgets what has expired and summarises past days, about once a day and with no chat model.

    Work that does not fit in half a second is left for the next call.
    """
    store, now = services.store, services.now()
    last_upkeep_key = f"tended {services.owner}"
    last_upkeep = store.database.meta(last_upkeep_key)
    if last_upkeep and abs(now - datetime.fromisoformat(last_upkeep)) <= _UPKEEP_INTERVAL:
        return
    deadline = time.monotonic() + _UPKEEP_SECONDS
    expired = forgetting.find_expired(store, services.view(), now)
    if not expired.delete(store, deadline):
        return
    yesterday = services.today() - timedelta(days=1)
    for module in _due_modules(services, now):
        if not _summary_writer(services, module, None).write_all(yesterday, deadline, lambda *_: None):
            return
    store.database.set_meta(last_upkeep_key, now.isoformat())


def _last_sleep_key(module: Module) -> str:
    return f"slept {module.id}"


def _due_modules(services: Services, now: datetime) -> Iterator[Module]:
    """Those whose upkeep is due. A shared module's is not a tenant's to do, and most of it needs the search models."""
    view, _ = services.gate.narrow(services.view(), services.search_models())
    writable = (module for module in view.modules if services.store.sources.is_writable(module.id))
    return (module for module in writable if _is_due(services, module, now))


def _is_due(services: Services, module: Module, now: datetime) -> bool:
    last_sleep = services.store.database.meta(_last_sleep_key(module))
    if not last_sleep:
        return True
    interval = timedelta(days=min(policy_of(services.store, module).every, _MAX_INTERVAL_DAYS))
    return abs(now - datetime.fromisoformat(last_sleep)) >= interval


def _split_if_due(services: Services, module: Module, dry_run: bool) -> list[str]:
    """Splits an uncompressed module that has outgrown its policy, and returns the names of the parts."""
    policy = policy_of(services.store, module)
    if not policy.split_at or module.version:
        return []
    _, passage_count = services.store.sources.sizes(module.id)
    if passage_count <= policy.split_at:
        return []
    if dry_run:
        return [f"{module.name}/{label}" for label in splitting.parts(services.store, module, policy.split_by)]
    return splitting.split(services, module.name, policy.split_by)


def _summarise(services: Services, module: Module, now: datetime, curator: Curator | None, dry_run: bool) -> list[str]:
    """Writes a module's due summaries and returns their names. A dry run names only the days that are due."""
    writer = _summary_writer(services, module, curator)
    today = now.astimezone(services.zone).date()
    if dry_run:
        return [period.name for period in writer.due("day", today)]
    writer.write_all(today, math.inf, services.progress)
    return writer.written


def _summary_writer(services: Services, module: Module, curator: Curator | None) -> SummaryWriter:
    if curator and not curator.may_read(module):
        curator = None
    # Summaries cover masked episodes too.
    uncompressed = replace(module, version=0)
    return SummaryWriter(
        services.store, uncompressed, lambda texts: services.embedder([module.id]).embed(texts), curator
    )


def _compress_if_due(services: Services, module: Module, curator: Curator | None, dry_run: bool) -> list[Interference]:
    """Compresses a module that is over its size budget, and returns the report as a list of one or none."""
    policy = policy_of(services.store, module)
    if policy.mode == "retain" or not policy.words:
        return []
    # An attempt that was refused or fell short would end the same way until the module or its policy changes.
    last_attempt_key = f"compressed {module.id}"
    attempt = f"{module.revision} {policy.model_dump_json()}"
    if services.store.database.meta(last_attempt_key) == attempt:
        return []
    current_words, whole_words = versions.word_counts(services, module)
    if current_words <= policy.words:
        return []
    fraction = _BUDGET_SHARE * policy.words / whole_words
    report = versions.compress(services, module.name, fraction, dry_run, versions.PROBES, curator)
    if not dry_run:
        services.store.database.set_meta(last_attempt_key, attempt)
    return [report]


def _describe_links(services: Services, view: View, links: list[LearnedLink]) -> list[str]:
    ends = [link.a for link in links] + [link.b for link in links]
    passages = services.store.catalog.passages(view, ends)
    names = {id: f"p{id} {passage.label}" for id, passage in passages.items()}
    return [f"{names.get(link.a, f'p{link.a}')} – {names.get(link.b, f'p{link.b}')}" for link in links]
