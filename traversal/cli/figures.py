"""Prints measurements as tables: an evaluation, and the interference between two versions of a module."""

import shlex

from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from traversal.cli.text import safe_text
from traversal.evaluation.report import COSTS, Evaluation, Failure, Figure
from traversal.results import Interference
from traversal.text import words
from traversal.text.words import counted

_LISTED_PROBES = 5

# A metric that is not listed is shown under its own name. An indented label qualifies the row above it.
_METRIC_LABELS = {
    "recall_flat": "  --flat",
    "recall_vectors": "  vectors only",
    "all_evidence": "all evidence",
    "em": "EM",
    "f1": "F1",
    "holds_truth": "holds the truth",
    "answered_right": "  of those, right",
    "abstained_rightly": "not found, rightly",
    "abstained_wrongly": "not found, wrongly",
}


def evaluation(out: Console, result: Evaluation) -> None:
    """Print the failures of an evaluation, and then its table of figures."""
    if result.failures:
        out.print(safe_text(f"Failures; each is shown by `traversal trace RUN --store {shlex.quote(result.store)}`:"))
    for failure in result.failures:
        out.print(_failure_line(failure))
    out.print(safe_text(f"\n{counted(result.questions, 'question')}, navigator {result.navigator}", "bold"))
    out.print(_evaluation_table(result))
    out.print("Percentages have their 95% interval; costs are means for a question.", style="dim")


def _failure_line(failure: Failure) -> Text:
    recall = "" if failure.recall is None else f"recall {failure.recall:.0%}; "
    expected = failure.expected[0] if failure.expected else "no answer"
    actual = f"; got {words.shorten(failure.answer, 60)}" if failure.answer else ""
    return safe_text(f"{failure.run}  {failure.question}") + safe_text(f"  [{recall}{expected}{actual}]", "dim")


def _evaluation_table(result: Evaluation) -> Table:
    """Lay out a row for each metric, with a column for all questions and one for each type if there are several."""
    groups = {"all": result.overall}
    if len(result.types) > 1:
        groups.update(result.types)
    columns = []
    for name, figures in groups.items():
        # Every question takes steps, so this figure counts all the questions of the group.
        question_count = figures["steps"].count
        columns.append(Column(safe_text(f"{name} ({question_count})")))
    table = Table("", *columns, box=None)
    for metric in result.overall:
        cells = [_format_figure(metric, figures.get(metric)) for figures in groups.values()]
        table.add_row(_METRIC_LABELS.get(metric, metric), *cells)
    return table


def _format_figure(metric: str, figure: Figure | None) -> str:
    """Write a cost as its mean, and a share as a percentage with its interval."""
    if figure is None:
        return "-"
    if metric == "usd":
        return f"{figure.mean:.4f}"
    if metric in COSTS:
        return f"{figure.mean:,.1f}"
    return f"{100 * figure.mean:.1f} ({100 * figure.low:.0f}–{100 * figure.high:.0f})"


def interference(out: Console, report: Interference) -> None:
    """Print how retrieval differs between two versions of a module: the changed queries, figures and outcome."""
    asked = [change for change in report.changes if change.logged]
    probes = [change for change in report.changes if not change.logged]
    out.print(
        f"{len(asked)} of your questions and {counted(len(probes), 'probe')} changed, of {report.queries} tried.",
        style="bold",
    )
    for change in asked:
        out.print(safe_text(f"  “{change.question}” {change.change}"))
    for change in probes[:_LISTED_PROBES]:
        out.print(safe_text(f"  probe “{change.question}” {change.change}"))
    out.print(_interference_table(report))
    out.print(_interference_outcome(report))


def _interference_table(report: Interference) -> Table:
    table = Table(show_header=False, box=None)
    table.add_row("ρ", f"{report.rho:.2f}", "of queries consult the module")
    table.add_row("Δ", f"{report.delta:.3f}", "mean divergence of passage scores, in bits")
    table.add_row("ε", f"{report.epsilon:.3f}", "the largest divergence")
    table.add_row("ρ·ε", f"{report.bound:.3f}", "the bound on Δ")
    table.add_row("regression", f"{report.regression:.0%}", "of the module's own queries lose evidence")
    table.add_row("action drift", f"{report.action_drift:.0%}", "of queries load other passages")
    if report.spanning_before is not None:
        spanning = f"{report.spanning_before:.0%} → {report.spanning_after:.0%}"
        table.add_row("spanning", spanning, "find all their evidence")
    rerouted_delta = f", apart: their Δ is {report.rerouted_delta:.3f}" if report.rerouted else ""
    table.add_row("rerouted", str(len(report.rerouted)), f"queries consult other modules than before{rerouted_delta}")
    return table


def _interference_outcome(report: Interference) -> Text:
    """Say what became of a compression. A report with no `share` only compares two existing versions."""
    if report.share is None:
        return safe_text(f"{report.module}: version {report.before} against version {report.after}.")
    if report.refused:
        return safe_text(f"Refused; {report.module} is unchanged. {report.refused}", "red")
    state = f"is now at version {report.after}, with" if report.applied else "would keep"
    return safe_text(f"{report.module} {state} {report.share:.0%} of its searchable words.", "green")
