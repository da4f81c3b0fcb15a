"""An evaluation as a table: a row for each measure, a column for each type of question."""

import shlex

from rich.console import Console
from rich.table import Column, Table

from traversal import words
from traversal.cli.text import count, plain
from traversal.evaluation.report import COSTS, Evaluation, Figure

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
