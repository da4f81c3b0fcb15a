"""A View as SQL. Every query that can reach a passage goes through here."""

import os

from traversal.documents import View
from traversal.store.database import IN, many
from traversal.text import frames


def under(column: str, path: str) -> tuple[str, list[object]]:
    """True for the path itself and all below it. A range, as LIKE would read `%` in a file's name."""
    prefix = path.rstrip(os.sep) + os.sep
    after = prefix[:-1] + chr(ord(os.sep) + 1)
    return f"({column} = ? OR ({column} >= ? AND {column} < ?))", [path, prefix, after]


def visible(view: View, masked_too: bool = False) -> tuple[str, list[object]]:
    """A condition on passages named `p`, and its arguments. No search finds a masked one, but a lead may."""
    # The plus keeps the planner from scanning a whole module when a narrower index applies.
    sql, args = f"+p.module {IN}", list[object]([many(module.id for module in view.modules)])
    if view.within:
        inside, more = under("f.path", view.within)
        sql += (
            " AND EXISTS (SELECT 1 FROM documents d JOIN files f ON f.id = d.file"
            f" WHERE d.id = p.document AND {inside})"
        )
        args += more
    if (versions := [[m.id, m.version] for m in view.modules if m.version]) and not (masked_too or view.any_frame):
        sql += f" AND NOT EXISTS (SELECT 1 FROM masks WHERE passage = p.id AND json_array(p.module, number) {IN})"
        args.append(many(versions))
    if not view.any_frame:
        framed, more = _framed(view)
        sql, args = f"{sql} AND {framed}", args + more
    return sql, args


def _framed(view: View) -> tuple[str, list[object]]:
    sql, args = "p.frame IS NULL", list[object]()
    if view.frame:
        sql = f"(p.frame {IN} OR p.common AND coalesce(p.frame, '') {IN})"
        args += map(many, frames.inherited(view.frame))
    if view.chapter is not None:
        sql += " AND NOT coalesce(p.chapter > ?, 0)"
        args += [view.chapter]
    corrections = "SELECT 1 FROM documents n WHERE n.replaces = p.document"
    if not view.as_of:
        return f"{sql} AND NOT EXISTS ({corrections})", args
    made = "SELECT 1 FROM passages c WHERE c.document = n.id AND c.written <= ?"
    sql += " AND NOT coalesce(p.valid_from > ?, 0) AND NOT coalesce(p.valid_to <= ?, 0)"
    return f"{sql} AND NOT EXISTS ({corrections} AND EXISTS ({made}))", args + [str(view.as_of)] * 3
