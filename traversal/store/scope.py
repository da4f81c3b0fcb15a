"""Turns a `View` into SQL conditions. Every query that can reach a passage goes through here."""

import json
import os

from traversal.documents import View
from traversal.store.database import IN, Condition, many
from traversal.store.indexes import fields
from traversal.text import frames


def under(column: str, path: str) -> Condition:
    """Builds the condition that a column holds this path or one below it."""
    # A range, because LIKE would read `%` in a file's name as a wildcard.
    prefix = path.rstrip(os.sep) + os.sep
    past_prefix = prefix[:-1] + chr(ord(os.sep) + 1)
    return f"({column} = ? OR ({column} >= ? AND {column} < ?))", [path, prefix, past_prefix]


def visible(view: View, masked_too: bool = False) -> Condition:
    """Builds the condition that a passage, named `p` in the query, is in the view.

    No search finds a passage that a compression has masked. `masked_too` is for loading one by its id.
    """
    # The plus keeps the planner from scanning a whole module when a narrower index applies.
    sql = f"+p.module {IN}"
    args: list[object] = [many(module.id for module in view.modules)]
    if view.within:
        inside, path_args = under("f.path", view.within)
        sql += (
            " AND EXISTS (SELECT 1 FROM documents d JOIN files f ON f.id = d.file"
            f" WHERE d.id = p.document AND {inside})"
        )
        args += path_args
    if view.only is not None:
        sql += f" AND +p.id {IN}"
        args.append(many(view.only))
    if view.where:
        matches, filter_args = fields.matching(view.where)
        sql += f" AND {matches}"
        args += filter_args
    for sign, day in ((">=", view.since), ("<=", view.until)):
        if day:
            sql += f" AND p.written {sign} ?"
            args.append(str(day))
    if view.any_frame:
        return sql, args
    versions = [f"{module.id} {module.version}" for module in view.modules if module.version]
    if versions and not masked_too:
        sql += f" AND NOT EXISTS (SELECT 1 FROM masks WHERE passage = p.id AND p.module || ' ' || number {IN})"
        args.append(many(versions))
    in_frame, frame_args = _in_frame(view)
    in_time, time_args = _in_time(view)
    return f"{sql} AND {in_frame} AND {in_time}", args + frame_args + time_args


def _in_frame(view: View) -> Condition:
    """The passage is known in the view's frame, and is from no later chapter than the view's."""
    sql = "p.frame IS NULL"
    args: list[object] = []
    if view.frame:
        seen_whole, seen_if_common = frames.inherited(view.frame)
        sql = f"(p.frame {IN} OR p.common = 1 AND coalesce(p.frame, '') {IN})"
        args += [many(seen_whole), many(seen_if_common)]
    if view.chapter is not None:
        sql += " AND (p.chapter IS NULL OR p.chapter <= ?)"
        args.append(view.chapter)
    return sql, args


def _in_time(view: View) -> Condition:
    """No correction has replaced the passage. With `as_of`, it was valid on that day, and not yet replaced."""
    # A tenant's correction of a shared document holds for that tenant alone.
    is_ours = f"EXISTS (SELECT 1 FROM modules m WHERE m.id = n.module AND (m.id {IN} OR m.parent {IN}))"
    corrections = f"SELECT 1 FROM documents n WHERE n.replaces = p.document AND (n.personal = 0 OR {is_ours})"
    owner = many(json.loads(view.owner or "[]"))
    if not view.as_of:
        return f"NOT EXISTS ({corrections})", [owner, owner]
    day = str(view.as_of)
    valid = "(p.valid_from IS NULL OR p.valid_from <= ?) AND (p.valid_to IS NULL OR p.valid_to > ?)"
    written_by_then = "SELECT 1 FROM passages c WHERE c.document = n.id AND c.written <= ?"
    return f"{valid} AND NOT EXISTS ({corrections} AND EXISTS ({written_by_then}))", [day, day, owner, owner, day]
