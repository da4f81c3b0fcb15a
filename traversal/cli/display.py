"""Runs and their results, as people read them."""

from collections.abc import Sequence

from pydantic import BaseModel
from rich.console import Console, RenderableType
from rich.padding import Padding
from rich.text import Text

from traversal.cli import steps
from traversal.cli.text import count, place, plain, spend
from traversal.cli.tree import COLOURS, reorderings, tree
from traversal.results import Answer, Batch, Fate, Hit, Retrieval, RunSummary, Trace
from traversal.text import words
from traversal.trace.events import Event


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
