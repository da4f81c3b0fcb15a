"""Prints runs and their results: answers, hits, traces and batches."""

from collections.abc import Sequence

from pydantic import BaseModel
from rich.console import Console, RenderableType
from rich.padding import Padding
from rich.text import Text

from traversal.cli import answers, steps, sweeps, tree
from traversal.cli.text import format_spend, location, safe_text
from traversal.cli.tree import STATUS_COLOURS
from traversal.results import Answer, Batch, BatchItem, Fate, Hit, Retrieval, RunSummary, Trace
from traversal.text import words
from traversal.text.words import counted
from traversal.trace.events import Event, Finished, Ranked

_NEAREST_HITS = 3


class Runs(BaseModel):
    """The result of `trace --list` and `trace --search`, wrapped so that `--json` prints an object."""

    runs: list[RunSummary]


def result(out: Console, retrieval: Retrieval) -> None:
    """Print what a run returned: the hits of a search, an answer with its quotes, or why there is no answer."""
    if not isinstance(retrieval, Answer):
        _print_hits(out, retrieval.hits, max_characters=400)
        if not retrieval.hits:
            out.print("Nothing found.")
    elif retrieval.table and retrieval.table.rows:
        sweeps.print_table(out, retrieval, retrieval.table)
    elif retrieval.answer is None:
        _print_not_found(out, retrieval)
    else:
        answers.print_answer(out, retrieval)


def _print_hits(out: Console, hits: Sequence[Hit], max_characters: int) -> None:
    for number, hit in enumerate(hits, 1):
        origin = safe_text(f"  [{hit.passage}, {hit.via}]", "dim")
        out.print(Text(f"{number}. ") + location(hit) + origin, soft_wrap=True)
        out.print(_indented(safe_text(words.shorten(hit.text, max_characters))))


def _print_not_found(out: Console, answer: Answer) -> None:
    status = ("Not found. ", "bold red") if answer.status == "not_found" else ("Unsure. ", "bold yellow")
    out.print(Text.assemble(status, safe_text(answer.reason)))
    if answer.hits:
        out.print("\nThe nearest passages:")
        _print_hits(out, answer.hits[:_NEAREST_HITS], max_characters=240)


def agents(out: Console, history: Sequence[Event]) -> None:
    """Print a run's tree of agents. With a chat model, also say how often its reordering of the queue paid off."""
    out.print(tree.build(history))
    reorderings = [event for event in history if isinstance(event, Ranked) and event.promoted]
    if reorderings and tree.used_chat_model(history):
        cited = _cited_passages(history)
        useful = [event for event in reorderings if cited.intersection(event.promoted)]
        total = counted(len(reorderings), "reordering")
        out.print(f"{len(useful)} of {total} put cited evidence ahead of the ranker's order.", style="dim")
    out.print()


def _cited_passages(history: Sequence[Event]) -> set[int]:
    cited: set[int] = set()
    for event in history:
        if isinstance(event, Finished):
            cited.update(event.cited)
    return cited


def cost(err: Console, retrieval: Retrieval) -> None:
    """Print what a run spent, and how to resume it if a limit stopped it."""
    usage = retrieval.usage
    spent = format_spend(usage, has_chat_model=usage.calls > 0)
    err.print(f"run {retrieval.run}: {spent}, {usage.seconds:.1f} s", style="dim")
    if isinstance(retrieval, Answer) and retrieval.is_excerpt and not (usage.calls or retrieval.stopped_by):
        err.print("For the next sources, type more in a session, or ask `traversal search -k 10`.", style="dim")
        err.print("For a written answer, try --model builtin, which needs no key, or another --model.", style="dim")
    if retrieval.stopped_by == "overload":
        err.print(f"The model is overloaded. To go on later: traversal resume {retrieval.run}", style="yellow")
    elif retrieval.stopped_by == "dry":
        err.print(f"To read the rest: traversal resume {retrieval.run}", style="yellow")
    elif retrieval.stopped_by:
        command = f"traversal resume {retrieval.run} --max-{retrieval.stopped_by} N"
        command += ", or --budget deep" if isinstance(retrieval, Answer) and retrieval.coverage else ""
        err.print(f"Stopped by the limit on {retrieval.stopped_by}. To go on: {command}", style="yellow")


def trace(out: Console, saved: Trace) -> None:
    """Print a saved run: its tree of agents, the path to each citation, and its result."""
    out.print(f"run {saved.run}, {saved.started}", style="dim")
    if saved.erased:
        out.print(safe_text(saved.question, "bold"))
        out.print("This run was erased, because text that it saw has since been changed or removed.")
        return
    agents(out, saved.events)
    paths = steps.citation_paths(saved)
    if paths:
        out.print("From seed to citation:")
        for path in paths:
            out.print(_indented(safe_text(path, "dim")))
        out.print()
    if saved.result:
        result(out, saved.result)
    else:
        out.print(f"It did not finish. To go on: traversal resume {saved.run}")


def runs(out: Console, listing: Runs) -> None:
    """Print one line for each run, with its id, start, status, question and answer."""
    for run in listing.runs:
        started = run.started[: len("YYYY-MM-DDThh:mm")].replace("T", " ")
        line = Text(f"{run.run}  {started}  ", "dim")
        line += safe_text(f"{run.status:10}  ", STATUS_COLOURS.get(run.status, "")) + safe_text(run.question)
        line += safe_text(f"  {words.shorten(run.answer or '', 60)}", "bold")
        out.print(line, no_wrap=True, overflow="ellipsis")
    if not listing.runs:
        out.print("No runs.")


def fate(out: Console, outcome: Fate) -> None:
    """Print what became of one document in a run, for `trace --why`."""
    out.print(safe_text(f"{outcome.document}: {outcome.fate}", "bold"))
    for step in outcome.steps:
        out.print(_indented(safe_text(step)))


def batch(out: Console, batch: Batch) -> None:
    """Print each question of a batch with its answer and sources, and then what the whole batch spent."""
    for item in batch.items:
        _print_batch_item(out, item)
    spent = format_spend(batch.usage, has_chat_model=batch.usage.calls > 0)
    out.print(f"\n{counted(len(batch.items), 'question')}: {spent}", style="dim")
    if batch.stopped_by == "overload":
        out.print("The model is overloaded. The same command goes on later.", style="yellow")
    elif batch.stopped_by:
        out.print(
            f"Stopped by the limit on {batch.stopped_by}. The same command with a larger one goes on.", style="yellow"
        )


def _print_batch_item(out: Console, item: BatchItem) -> None:
    out.print(safe_text(item.question, "bold"))
    answer = item.result
    if answer is None:
        out.print(_indented(safe_text(item.error or "Not begun.", "red")))
        return
    line = safe_text(answer.answer or answer.reason, STATUS_COLOURS[answer.status])
    line += safe_text(f"  ({answer.status}, run {answer.run})", "dim")
    if answer.answer and answer.stopped_by:
        out.print(_indented(safe_text(answer.reason, "dim")))
    out.print(_indented(line))
    for citation in answer.citations:
        out.print(Text("    ") + location(citation), soft_wrap=True)


def _indented(text: Text) -> RenderableType:
    return Padding(text, (0, 0, 0, 4), expand=False)
