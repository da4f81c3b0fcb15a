"""Measurements as tables: an evaluation, and the interference between two versions of a module."""

import shlex

from rich.console import Console
from rich.table import Column, Table

from traversal.cli.text import count, plain
from traversal.evaluation.report import COSTS, Evaluation, Figure
from traversal.results import Interference
from traversal.text import words

_LABELS = {
    "recall_flat": "  --flat",
    "recall_vectors": "  vectors only",
    "all_evidence": "all evidence",
    "em": "EM",
    "f1": "F1",
    "answered_right": "  of those, right",
    "abstained_rightly": "not found, rightly",
    "abstained_wrongly": "not found, wrongly",
}


def _cell(name: str, figure: Figure | None) -> str:
    if not figure:
        return "-"
    if name in COSTS:
        return f"{figure.mean:.4f}" if name == "usd" else f"{figure.mean:,.1f}"
    return f"{100 * figure.mean:.1f} ({100 * figure.low:.0f}–{100 * figure.high:.0f})"


def evaluation(out: Console, result: Evaluation) -> None:
    columns = {"all": result.overall} | (result.types if len(result.types) > 1 else {})
    table = Table("", *(Column(plain(f"{name} ({row['steps'].count})")) for name, row in columns.items()), box=None)
    for name in result.overall:
        table.add_row(_LABELS.get(name, name), *(_cell(name, row.get(name)) for row in columns.values()))
    if result.failures:
        out.print(plain(f"Failures; each is shown by `traversal trace RUN --store {shlex.quote(result.store)}`:"))
    for failure in result.failures:
        recall = "" if failure.recall is None else f"recall {failure.recall:.0%}; "
        given = f"; got {words.shorten(failure.answer, 60)}" if failure.answer else ""
        expected = failure.expected[0] if failure.expected else "no answer"
        out.print(plain(f"{failure.run}  {failure.question}") + plain(f"  [{recall}{expected}{given}]", "dim"))
    out.print(plain(f"\n{count(result.questions, 'question')}, navigator {result.navigator}", "bold"))
    out.print(table)
    out.print("Percentages have their 95% interval; costs are means for a question.", style="dim")


def interference(out: Console, report: Interference) -> None:
    asked = [change for change in report.changes if change.logged]
    probes = [change for change in report.changes if not change.logged]
    out.print(
        f"{len(asked)} of your questions and {count(len(probes), 'probe')} changed, of {report.queries} tried.",
        style="bold",
    )
    for change in (*asked, *probes[:5]):
        out.print(plain(f"  {'' if change.logged else 'probe '}“{change.question}” {change.change}"))
    rows = [
        ("ρ", f"{report.rho:.2f}", "of queries consult the module"),
        ("Δ", f"{report.delta:.3f}", "mean divergence of passage scores, in bits"),
        ("ε", f"{report.epsilon:.3f}", "the largest divergence"),
        ("ρ·ε", f"{report.bound:.3f}", "the bound on Δ"),
        ("regression", f"{report.regression:.0%}", "of the module's own queries lose evidence"),
        ("action drift", f"{report.action_drift:.0%}", "of queries load other passages"),
    ]
    if report.spanning_before is not None:
        rows += [("spanning", f"{report.spanning_before:.0%} → {report.spanning_after:.0%}", "find all their evidence")]
    apart = f", apart: their Δ is {report.rerouted_delta:.3f}" if report.rerouted else ""
    table = Table(show_header=False, box=None)
    for row in (*rows, ("rerouted", str(len(report.rerouted)), f"queries consult other modules than before{apart}")):
        table.add_row(*row)
    out.print(table)
    if report.share is None:
        out.print(plain(f"{report.module}: version {report.before} against version {report.after}."))
    elif report.refused:
        out.print(plain(f"Refused; {report.module} is unchanged. {report.refused}", "red"))
    else:
        state = f"is now at version {report.after}, with" if report.applied else "would keep"
        out.print(plain(f"{report.module} {state} {report.share:.0%} of its searchable words.", "green"))
