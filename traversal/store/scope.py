"""A View as SQL. Every query that can reach a passage goes through here."""

import os

from traversal.documents import View
from traversal.store.database import IN, many


def under(column: str, path: str) -> tuple[str, list[object]]:
    """True for the path itself and all below it. A range, as LIKE would read `%` in a file's name."""
    prefix = path.rstrip(os.sep) + os.sep
    after = prefix[:-1] + chr(ord(os.sep) + 1)
    return f"({column} = ? OR ({column} >= ? AND {column} < ?))", [path, prefix, after]


def visible(view: View) -> tuple[str, list[object]]:
    """A condition on passages named `p`, and its arguments."""
    # The plus keeps the planner from scanning a whole module when a narrower index applies.
    sql, args = f"+p.module {IN}", list[object]([many(module.id for module in view.modules)])
    if view.within:
        inside, more = under("f.path", view.within)
        sql += (
            " AND EXISTS (SELECT 1 FROM documents d JOIN files f ON f.id = d.file"
            f" WHERE d.id = p.document AND {inside})"
        )
        args += more
    return sql, args
