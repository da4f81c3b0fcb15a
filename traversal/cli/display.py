"""Results as people read them: the result itself on stdout, what it cost and any warnings on stderr."""

from collections.abc import Sequence

from pydantic import BaseModel
from rich.console import Console, RenderableType
from rich.padding import Padding
from rich.text import Text

from traversal import words
from traversal.cli import figures, steps
from traversal.cli.text import count, place, plain, short_path, spend
from traversal.cli.tree import COLOURS, reorderings, tree
from traversal.ingest.report import Problem, Report
from traversal.results import (
    Answer,
    Batch,
    Context,
    Done,
    Fate,
    Hit,
    ModuleStatus,
    Remembered,
    Retrieval,
    RunSummary,
    Scratchpad,
    Shown,
    Slept,
    StoreStatus,
    Trace,
)
from traversal.trace.events import Event
from traversal.upkeep.policy import Policy

_LISTED = 5


class Modules(BaseModel):
    modules: list[ModuleStatus]


class Runs(BaseModel):
    runs: list[RunSummary]


def _indented(text: Text) -> RenderableType:
    return Padding(text, (0, 0, 0, 4), expand=False)


def _hits(out: Console, hits: Sequence[Hit], characters: int) -> None:
    for number, hit in enumerate(hits, 1):
        out.print(Text(f"{number}. ") + place(hit) + plain(f"  [{hit.passage}, {hit.via}]", "dim"), soft_wrap=True)
        out.print(_indented(plain(words.shorten(hit.text, characters))))


def result(out: Console, found: Retrieval) -> None:
    if not isinstance(found, Answer):
        _hits(out, found.hits, 400)
        if not found.hits:
            out.print("Nothing found.")
        return
    if found.answer is None:
        out.print(Text.assemble(("Not found. ", "bold red"), plain(found.reason)))
        if found.hits:
            out.print("\nThe nearest passages:")
            _hits(out, found.hits[:3], 240)
        return
    marks = [mark for mark, applies in (("unsure", found.status == "unsure"), ("inferred", found.inferred)) if applies]
    out.print(plain(found.answer, f"bold {COLOURS[found.status]}") + plain(f"  ({', '.join(marks)})" if marks else ""))
    if found.reason:
        out.print(plain(found.reason, "dim"))
    out.print()
    for number, citation in enumerate(found.citations, 1):
        out.print(Text(f"[{number}] ") + place(citation), soft_wrap=True)
        out.print(_indented(plain(f'"{words.squeeze(citation.quote)}"')))


def agents(out: Console, history: Sequence[Event]) -> None:
    out.print(tree(history))
    moves, useful = reorderings(history)
    if moves and any(event.kind == "called" for event in history):
        out.print(
            f"{useful} of {count(moves, 'reordering')} put cited evidence ahead of the ranker's order.", style="dim"
        )
    out.print()


def cost(err: Console, found: Retrieval) -> None:
    usage = found.usage
    err.print(f"run {found.run}: {spend(usage, usage.calls > 0)}, {usage.seconds:.1f} s", style="dim")
    if found.stopped_by:
        more = f"traversal resume {found.run} --max-{found.stopped_by} N"
        err.print(f"Stopped by the limit on {found.stopped_by}. To go on: {more}", style="yellow")


def trace(out: Console, saved: Trace) -> None:
    out.print(f"run {saved.run}, {saved.started}", style="dim")
    if saved.erased:
        out.print(plain(saved.question, "bold"))
        out.print("This run was erased, because text that it saw has since been changed or removed.")
        return
    agents(out, saved.events)
    if ways := steps.paths(saved):
        out.print("From seed to citation:")
        for way in ways:
            out.print(_indented(plain(way, "dim")))
        out.print()
    if saved.result:
        result(out, saved.result)
    else:
        out.print(f"It did not finish. To go on: traversal resume {saved.run}")


def runs(out: Console, found: Runs) -> None:
    for run in found.runs:
        line = Text(f"{run.run}  {run.started[:16].replace('T', ' ')}  ", "dim")
        line += plain(f"{run.status:10}  ", COLOURS.get(run.status, "")) + plain(run.question)
        out.print(line + plain(f"  {words.shorten(run.answer or '', 60)}", "bold"), no_wrap=True, overflow="ellipsis")
    if not found.runs:
        out.print("No runs.")


def fate(out: Console, found: Fate) -> None:
    out.print(plain(f"{found.document}: {found.fate}", "bold"))
    for step in found.steps:
        out.print(_indented(plain(step)))


def batch(out: Console, done: Batch) -> None:
    for item in done.items:
        found = item.result
        out.print(plain(item.question, "bold"))
        if not found:
            out.print(_indented(plain(item.error or "Not begun.", "red")))
            continue
        out.print(
            _indented(
                plain(found.answer or found.reason, COLOURS[found.status])
                + plain(f"  ({found.status}, run {found.run})", "dim")
            )
        )
        for citation in found.citations:
            out.print(Text("    ") + place(citation), soft_wrap=True)
    out.print(f"\n{count(len(done.items), 'question')}: {spend(done.usage, done.usage.calls > 0)}", style="dim")
    if done.stopped_by:
        out.print(
            f"Stopped by the limit on {done.stopped_by}. The same command with a larger one goes on.", style="yellow"
        )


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
