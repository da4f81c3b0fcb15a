"""The few forms that the store's SQL needs beyond what both databases share. `postgres_sql.py` translates them.

Statements are written for SQLite, with `?` or `?1` for arguments. They may use `instr` and `json_extract`, and give
its planner hints: `INDEXED BY`, `CROSS JOIN … ON`, and `+` before a column. Flags are the numbers 0 and 1.
Tables are joined with `JOIN`, and never with a comma.
"""

from collections.abc import Iterable

IN = "IN (SELECT value FROM json_each(?))"
"""Takes `many(values)`. One argument, however long the list."""
NO_LIMIT = 2**62

Condition = tuple[str, list[object]]
"""A piece of a WHERE clause, and the arguments for its placeholders."""


class Many(list[object]):
    """Numbers or strings, as one argument."""


def many(values: Iterable[object]) -> Many:
    """The argument for `IN`."""
    return Many(values)


def at_most(count: int) -> int:
    """The argument for `LIMIT`. A negative count means all."""
    return NO_LIMIT if count < 0 else count


def owned_by(owner: str | None) -> Condition:
    """The condition that a row is an owner's. None means anyone."""
    return ("1 = 1", []) if owner is None else ("owner = ?", [owner])
