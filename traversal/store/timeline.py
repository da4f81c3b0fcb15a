"""The chain of episodes, and which of its periods have changed since they were summarised."""

import sqlite3
from collections.abc import Iterable
from datetime import date

from traversal.documents import Passage, View
from traversal.store.database import IN, Database, many
from traversal.store.scope import visible

_DAYS = f"SELECT DISTINCT module, coalesce(frame, ''), written FROM passages WHERE id {IN} AND moment IS NOT NULL"


def changed(db: sqlite3.Connection, passages: Iterable[int], erased: bool = False) -> None:
    """Call while the passages exist. A summary may repeat any of its episodes, so it goes with an erased one."""
    for module, frame, day in db.execute(f"{_DAYS} AND written IS NOT NULL", (many(passages),)).fetchall():
        db.execute("INSERT OR IGNORE INTO unslept VALUES (?, ?, 'day', ?)", (module, frame, day))
        if erased:
            db.execute(
                "DELETE FROM derived WHERE module = ? AND kind IN ('day', 'week', 'month', 'year', 'theme') "
                "AND ? BETWEEN json_extract(body, '$.first') AND json_extract(body, '$.last') AND instr(key, ?) = 1",
                (module, day, f"{frame}|"),
            )


class Timeline:
    def __init__(self, database: Database) -> None:
        self._db = database

    def beside(self, view: View, passage: Passage, after: bool) -> int | None:
        """The next or the previous passage of the module's chain. Of two at one moment, the first added is first."""
        seen, args = visible(view)
        sign, order = (">", "") if after else ("<", " DESC")
        sql = (
            "SELECT moment, document, position, id FROM passages p INDEXED BY chain WHERE module = ? AND moment IS NOT "
            f"NULL AND (moment, document, position) {sign} (?, ?, ?) AND {seen} "
            f"ORDER BY moment{order}, document{order}, position{order} LIMIT 1"
        )
        place = passage.moment, passage.document_id, passage.position
        family = (module for module in view.modules if module.family == passage.family)
        found = [row for module in family for row in self._db.rows(sql, module.id, *place, *args)]
        return int((min if after else max)(found)[-1]) if found else None

    def on(self, view: View, module: int, first: date, last: date, limit: int = -1) -> list[int]:
        """The latest so many episodes of these days, in order."""
        seen, args = visible(view)
        return self._db.column(
            "SELECT id FROM passages p INDEXED BY days WHERE module = ? AND moment IS NOT NULL AND written BETWEEN ? "
            f"AND ? AND {seen} ORDER BY moment DESC, document DESC, position DESC LIMIT ?",
            *(module, str(first), str(last), *args, limit),
        )[::-1]

    def undated(self, view: View, module: int, limit: int) -> list[int]:
        seen, args = visible(view)
        sql = "SELECT id FROM passages p INDEXED BY days WHERE module = ? AND moment IS NOT NULL AND written IS NULL"
        return self._db.column(f"{sql} AND {seen} ORDER BY id DESC LIMIT ?", module, *args, limit)[::-1]

    def unslept(self, module: int, kind: str) -> list[tuple[str, date]]:
        """Each period's frame and first day, the latest first."""
        sql = "SELECT frame, first FROM unslept WHERE module = ? AND kind = ? ORDER BY first DESC"
        return [(frame, date.fromisoformat(first)) for frame, first in self._db.rows(sql, module, kind)]

    def mark(self, module: int, frame: str, kind: str, first: date, unslept: bool) -> None:
        done = "DELETE FROM unslept WHERE (module, frame, kind, first) = (?, ?, ?, ?)"
        self._db.rows(
            "INSERT OR IGNORE INTO unslept VALUES (?, ?, ?, ?)" if unslept else done, module, frame, kind, str(first)
        )
