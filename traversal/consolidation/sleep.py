"""Runs upkeep: all of it on `sleep`, and what is due by itself. It ends by deleting what has expired."""

import math
import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from traversal.consolidation import fact_review, facts, versions
from traversal.consolidation.curator import Curator, connect, numbered
from traversal.consolidation.policy import parts, policy_of, split
from traversal.consolidation.summaries import SummaryWriter
from traversal.documents import Module, View
from traversal.results import Interference, Slept
from traversal.runner.services import Services
from traversal.store import Store
from traversal.store.records.derived import Derived
from traversal.store.records.links import FADED, LearnedLink
from traversal.text import words

_UPKEEP_SECONDS = 0.5
_UPKEEP_INTERVAL = timedelta(hours=20)
_MAX_INTERVAL_DAYS = 1e6
"""Caps a policy's `every`, which could otherwise overflow a `timedelta`."""
_BUDGET_SHARE = 0.9
"""Compression aims under the budget, so that each new episode does not call for another version."""

MOST_LINKS = 8
"""How many learned links one passage may keep."""
_ANSWER_LIFETIME = timedelta(days=90)
"""How long a saved answer is kept unused. Each further run that gave it adds as long again."""
_MAX_LIFETIMES = 4
_RUNS_PER_BATCH = 50
_EXCERPT_CHARACTERS = 400
_NEIGHBOURS_SHOWN = 40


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
    report.linked = connect(store, view, now, active_curator) if active_curator else 0
    expired = find_expired(store, view, now, active_curator)
    report.forgotten_links = _describe_links(services, view, expired.links)
    # A sweep has many readings, and is named once.
    named = {one.text if one.kind == "reading" else one.id: one for one in expired.answers}
    report.forgotten_answers = [f"a{answer.id} {answer.text}" for answer in named.values()]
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
    facts.catch_up(services, View(tuple(modules)))
    if curator:
        fact_review.review(services, modules, curator, report)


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
    expired = find_expired(store, services.view(), now)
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
        return [f"{module.name}/{label}" for label in parts(services.store, module, policy.split_by)]
    return split(services, module.name, policy.split_by)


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


@dataclass
class Expired:
    """What is due to be forgotten. It stays in the store until `delete`, so that a dry run can list it."""

    links: list[LearnedLink]
    answers: list[Derived]
    runs: list[str]

    def delete(self, store: Store, deadline: float) -> bool:
        """Deletes all of it from the store, and returns False if the deadline came first.

        Runs are the bulk, so they go in batches. The first batch goes whatever the time.
        """
        with store.writer.transaction():
            store.learned_links.forget(self.links)
            store.derived.delete(answer.id for answer in self.answers)
        for start in range(0, len(self.runs), _RUNS_PER_BATCH):
            if start and time.monotonic() > deadline:
                return False
            store.journal.delete(self.runs[start : start + _RUNS_PER_BATCH])
        return True


def find_expired(store: Store, view: View, now: datetime, curator: Curator | None = None) -> Expired:
    """Lists the links, saved answers and runs that are due to be forgotten.

    A view with no owner covers what belongs to every owner.
    """
    owner = view.owner or None
    links = store.learned_links.every(owner)
    faded = [link for link in links if link.strength(now) < FADED]
    alive = [link for link in links if link.strength(now) >= FADED]
    return Expired(
        links=faded + _surplus_links(store, view, alive, now, curator),
        answers=_unused_answers(store, owner, now),
        runs=store.journal.old(now, owner),
    )


def _unused_answers(store: Store, owner: str | None, now: datetime) -> list[Derived]:
    """Lists the saved answers, kept questions and readings of sweeps that have gone unused for too long."""
    cutoff = now - _ANSWER_LIFETIME
    unused = []
    for answer in store.derived.unused_since("answer", owner, cutoff):
        lifetime = _ANSWER_LIFETIME * min(_MAX_LIFETIMES, len(answer.body["runs"]))
        if now - datetime.fromisoformat(answer.used) > lifetime:
            unused.append(answer)
    readings = store.derived.unused_since("reading", owner, now - _ANSWER_LIFETIME * _MAX_LIFETIMES)
    return unused + store.derived.unused_since("asked", owner, cutoff) + readings


def _surplus_links(
    store: Store, view: View, links: list[LearnedLink], now: datetime, curator: Curator | None
) -> list[LearnedLink]:
    """Picks the links that put a passage over `MOST_LINKS`: those that a model finds least useful, then the weakest."""
    by_passage: dict[tuple[int, str], list[LearnedLink]] = {}
    for link in sorted(links, key=lambda link: link.strength(now) * link.half_life):
        for passage_id in (link.a, link.b):
            by_passage.setdefault((passage_id, link.owner), []).append(link)
    # Keyed by identity, because a link holds a list and so has no hash.
    surplus: dict[int, LearnedLink] = {}
    for (passage_id, _), weakest_first in by_passage.items():
        remaining = [link for link in weakest_first if id(link) not in surplus]
        excess = len(remaining) - MOST_LINKS
        if excess <= 0:
            continue
        least_useful = _least_useful(store, view, passage_id, remaining, excess, curator) if curator else []
        others = [link for link in remaining if link not in least_useful]
        for link in (least_useful + others)[:excess]:
            surplus[id(link)] = link
    return list(surplus.values())


def _least_useful(
    store: Store, view: View, passage_id: int, links: list[LearnedLink], count: int, curator: Curator
) -> list[LearnedLink]:
    """Asks the model which of a passage's links to drop, provided that it may read both ends of them all."""
    ids = [passage_id] + [link.other(passage_id) for link in links]
    passages = store.catalog.passages(view, ids).values()
    if len(passages) < len(ids):
        return []
    module_ids = {passage.module_id for passage in passages}
    if not all(curator.may_read(module) for module in view.modules if module.id in module_ids):
        return []
    centre, *neighbours = [words.shorten(passage.searchable, _EXCERPT_CHARACTERS) for passage in passages]
    reply = curator.write("prune", passages, passage=centre, neighbours=neighbours[:_NEIGHBOURS_SHOWN], count=count)
    return [links[index] for index in dict(numbered(reply, len(neighbours[:_NEIGHBOURS_SHOWN])))]
