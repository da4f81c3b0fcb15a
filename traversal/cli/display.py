"""Results as people read them: the result itself on stdout, what it cost and any warnings on stderr."""

from collections.abc import Sequence

from rich.console import Console, RenderableType
from rich.padding import Padding
from rich.text import Text

from traversal import words
from traversal.cli.text import count, place, plain, short_path, spend
from traversal.cli.tree import COLOURS, reorderings, tree
from traversal.ingest.report import Problem, Report
from traversal.results import Answer, Hit, Retrieval, Shown, StoreStatus, Trace
from traversal.trace.events import Event

_LISTED = 5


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
    if saved.result:
        result(out, saved.result)
    else:
        out.print(f"It did not finish. To go on: traversal resume {saved.run}")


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
        out.print(plain(f"{'links to' if link.direction == 'out' else 'linked from'} {target}: {link.label}"))


def status(out: Console, store: StoreStatus) -> None:
    out.print(plain(f"Store: {store.store} (format {store.format}, {count(store.runs, 'run')})"), soft_wrap=True)
    out.print(plain(f"Embedder: {store.embedder or 'none yet'}\nNavigator: {store.model or 'local'}"))
    for module in store.modules:
        sizes = f"{count(module.documents, 'document')}, {count(module.passages, 'passage')}"
        out.print(plain(f"\n{module.name}", "bold") + plain(f": {sizes}{', local-only' if module.local_only else ''}"))
        for path in module.paths:
            out.print(plain(f"  {path}", "cyan"), soft_wrap=True)
    if not store.modules:
        out.print("It is empty; `traversal add PATH` reads a folder.")
