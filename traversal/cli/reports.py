"""What the store holds and what a command did to it, as people read it."""

from collections.abc import Sequence

from pydantic import BaseModel
from rich.console import Console
from rich.text import Text

from traversal.cli import figures
from traversal.cli.text import count, place, plain, short_path, spend
from traversal.consolidation.policy import Policy
from traversal.ingest.report import Problem, Report
from traversal.results import Context, Done, ModuleStatus, Remembered, Scratchpad, Shown, Slept, StoreStatus
from traversal.text import words

_LISTED = 5


class Modules(BaseModel):
    modules: list[ModuleStatus]


def _problems(out: Console, heading: str, problems: Sequence[Problem]) -> None:
    causes: dict[str, list[str]] = {}
    for problem in problems:
        causes.setdefault(problem.cause, []).append(
            short_path(problem.path) + (f":{problem.line}" if problem.line else "")
        )
    if causes:
        out.print(heading, style="yellow")
    for cause, places in causes.items():
        for where in places[:_LISTED]:
            out.print(plain(f"  {where}: {cause}"), soft_wrap=True)
        if len(places) > _LISTED:
            out.print(f"  and {len(places) - _LISTED:,} more like that (--json lists them)", style="dim")


def report(out: Console, done: Report) -> None:
    if done.read or done.unchanged:
        out.print(f"Read {count(done.read, 'file')}; {done.unchanged:,} unchanged.")
    changes = [
        f"{n:,} {what}"
        for n, what in ((done.added, "added"), (done.updated, "updated"), (done.removed, "removed"))
        if n
    ]
    if changes:
        out.print(f"Documents: {', '.join(changes)}.")
    if done.embedded:
        out.print(f"Embedded {count(done.embedded, 'passage')}.")
    if done.questions:
        out.print(f"Wrote {count(done.questions, 'question seed')}.")
    sizes = ", ".join(map(count, (done.documents, done.passages, done.links), ("document", "passage", "link")))
    lost = f" and {done.links_without_page:,} without a page" if done.links_without_page else ""
    out.print(plain(f"{', '.join(done.modules)}: {sizes}{lost}." if done.modules else "The store is empty."))
    _problems(out, f"Skipped {len({problem.path for problem in done.skipped}):,}:", done.skipped)
    _problems(out, "Read, with problems:", done.problems)


def shown(out: Console, found: Shown) -> None:
    for hit in found.passages:
        out.print(Text(f"{hit.passage}  ") + place(hit), soft_wrap=True)
        if hit.context:
            out.print(plain(f"under: {hit.context}", "dim"))
        out.print(plain(f"{hit.text}\n"))
    for link in found.links:
        target = f"{link.document} ({link.passage})" if link.document else "no page"
        verb = {"out": "links to", "in": "linked from", "both": "linked with"}[link.direction]
        strength = f" (strength {link.strength:.2f})" if link.origin in ("use", "model") else ""
        out.print(plain(f"{verb} {target}: {link.label}{strength}"))
    for item in found.derived:
        out.print(plain(f"\n{item.id}  {item.kind}: {item.text}", "bold") + plain(f" {item.answer or ''}"))
        runs = f"; given by {count(len(item.runs), 'run')}, last {item.runs[-1]} at {item.used}" if item.runs else ""
        for line in (*item.reasoning, f"from {', '.join(item.sources)}{runs}", *(f"see {x}" for x in item.related)):
            out.print(plain(f"    {line}", "dim"))


def done(out: Console, result: Done) -> None:
    out.print(plain(result.message))


def remembered(out: Console, stored: Remembered) -> None:
    if stored.id:
        out.print(plain(f"Remembered as {stored.id} in {stored.module}."))


def context(out: Console, found: Context) -> None:
    out.print(plain(found.text), soft_wrap=True)


def scratchpad(out: Console, pad: Scratchpad) -> None:
    for note in pad.notes:
        out.print(plain(f"- {'FAILED: ' if note.failed else ''}{note.text}"))


def slept(out: Console, night: Slept) -> None:
    if night.summarised:
        periods = words.shorten(", ".join(night.summarised), 200)
        out.print(f"{'Would summarise' if night.dry_run else 'Summarised'} {len(night.summarised):,}: {periods}")
    if night.split:
        out.print(plain(f"{'Would split off' if night.dry_run else 'Split off'} {', '.join(night.split)}."))
    for compressed in night.compressed:
        figures.interference(out, compressed)
    gone = {"learned link": night.forgotten_links, "saved answer": night.forgotten_answers}
    sizes = ", ".join(count(len(items), noun) for noun, items in (gone | {"old run": night.forgotten_runs}).items())
    out.print(f"{'Would forget' if night.dry_run else 'Forgot'} {sizes}.")
    for line in (line for lines in gone.values() for line in lines) if night.dry_run else ():
        out.print(plain(f"  {line}"))
    if night.usage:
        stopped = f"; stopped by the limit on {night.stopped_by}" if night.stopped_by else ""
        out.print(f"Made {count(night.linked, 'link')}; spent {spend(night.usage, True)}{stopped}.")


def status(out: Console, store: StoreStatus) -> None:
    sizes = f"format {store.format}, {store.bytes / 1e6:,.1f} MB, {count(store.runs, 'run')}"
    out.print(plain(f"Store: {store.store} ({sizes})"), soft_wrap=True)
    out.print(f"Learned: {count(store.saved_answers, 'saved answer')}, {count(store.learned_links, 'link')}")
    out.print(plain(f"Navigator: {store.model or 'local'}\nEmbedder: {store.embedder or 'none yet'}"))
    for name, there in store.local_models.items():
        out.print(plain(f"  {name}: {'ready' if there else 'will be downloaded when first needed'}", "dim"))
    out.print(
        plain(f"Settings: {', '.join(f'{name} {value}' for name, value in store.settings.items() if value != {})}\n")
    )
    modules(out, store)


def modules(out: Console, store: Modules | StoreStatus) -> None:
    for module in store.modules:
        facts = [count(module.documents, "document"), count(module.passages, "passage")]
        facts += ["local-only"] * module.local_only
        facts += [
            f"version {v.number} ({v.share:.0%} of its words)" for v in module.versions if v.number == module.version
        ]
        facts += [f"{name} {value}" for name, value in module.policy.items() if value != getattr(Policy(), name)]
        out.print(plain(module.name, "bold") + plain(f": {', '.join(facts)}"))
        for path in module.paths:
            out.print(plain(f"  {path}", "cyan"), soft_wrap=True)
    if not store.modules:
        out.print("It is empty; `traversal add PATH` reads a folder.")
