"""Finds the cell of a table that a question asks for, by its row and its column. The reader mixes rows up."""

from collections.abc import Sequence

from traversal.agent.navigators.local.segments import Segment
from traversal.text import words


def named_row(question: str, rows: Sequence[Segment]) -> Segment | None:
    """The one row whose cells have more of the question's words than any other's."""
    asked = words.term_set(question)
    shared = [len(asked & set(words.terms(" ".join(row.cells)))) for row in rows]
    most = max(shared, default=0)
    return rows[shared.index(most)] if most and shared.count(most) == 1 else None


def named_cell(question: str, row: Segment) -> str | None:
    """The cell under the one column that the question names, apart from those whose cells it names itself."""
    asked = words.term_set(question)
    shares = {}
    for name, cell in zip(row.header, row.cells, strict=False):
        column = words.term_set(name.replace("_", " "))
        if cell and column & asked and not words.term_set(cell) & asked:
            shares[cell, name] = len(column & asked), len(column & asked) / len(column)
    best = [cell for (cell, _), share in shares.items() if share == max(shares.values())]
    return best[0] if len(best) == 1 else None
