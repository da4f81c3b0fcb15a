"""The chain of episodes, and which of its periods have changed since they were summarised."""

import itertools
from collections.abc import Iterable, Sequence
from datetime import date
from typing import Any

from traversal.documents import Passage, View
from traversal.store.database import IN, Database, at_most, many
from traversal.store.scope import visible

_SELECTS_PER_QUERY = 50
_DAYS_OF_EPISODES = (
    "SELECT DISTINCT module, coalesce(frame, ''), written FROM passages "
    f"WHERE id {IN} AND moment IS NOT NULL AND written IS NOT NULL"
)


def mark_changed(db: Database, passages: Iterable[int], erased: bool = False) -> None:
    """Marks the days of these episodes as needing a new summary. Call it while the passages still exist.

    With `erased`, the summaries that cover those days are deleted at once, since they may repeat the erased text.
    """
    for module, frame, day in db.rows(_DAYS_OF_EPISODES, many(passages)):
        db.execute("INSERT INTO unslept VALUES (?, ?, 'day', ?) ON CONFLICT DO NOTHING", (module, frame, day))
        if erased:
            db.execute(
                "DELETE FROM derived WHERE module = ? AND kind IN ('day', 'week', 'month', 'year', 'theme') "
                "AND ? BETWEEN json_extract(body, '$.first') AND json_extract(body, '$.last') AND instr(key, ?) = 1",
                (module, day, f"{frame}|"),
            )


class Timeline:
    """Reads episodes in order of time, and tracks the periods whose summaries are out of date."""

    def __init__(self, database: Database) -> None:
        self._db = database

    def beside(self, view: View, passage: Passage, after: bool) -> int | None:
        """Finds the episode just after or just before this one."""
        [(following, previous)] = self.around(view, [passage])
        return following if after else previous

    def around(self, view: View, passages: Sequence[Passage]) -> list[tuple[int | None, int | None]]:
        """For each episode, the one after and the one before it, in its module or any other part of a split one.

        Of two episodes at one moment, the first added is first.
        """
        in_view, args = visible(view)
        selects: list[tuple[str, list[object]]] = []
        for number, passage in enumerate(passages):
            place = passage.moment, passage.document_id, passage.position
            modules = [module.id for module in view.modules if module.family == passage.family]
            for module, (is_after, sign, order) in itertools.product(modules, ((1, ">", ""), (0, "<", " DESC"))):
                sql = (
                    f"SELECT * FROM (SELECT {number} AS number, {is_after} AS is_after, moment, document, position, id "
                    "FROM passages p INDEXED BY chain WHERE module = ? AND moment IS NOT NULL "
                    f"AND (moment, document, position) {sign} (?, ?, ?) AND {in_view} "
                    f"ORDER BY moment{order}, document{order}, position{order} LIMIT 1) AS nearest"
                )
                selects.append((sql, [module, *place, *args]))
        rows: list[tuple[Any, ...]] = []
        for start in range(0, len(selects), _SELECTS_PER_QUERY):
            sqls, values = zip(*selects[start : start + _SELECTS_PER_QUERY], strict=True)
            rows += map(tuple, self._db.rows(" UNION ALL ".join(sqls), *itertools.chain(*values)))
        following = {row[0]: row[-1] for row in sorted(rows, reverse=True) if row[1]}
        previous = {row[0]: row[-1] for row in sorted(rows) if not row[1]}
        return [(following.get(number), previous.get(number)) for number in range(len(passages))]

    def on(self, view: View, module: int, first: date, last: date, limit: int = -1) -> list[int]:
        """Lists the episodes from day `first` to day `last`, in order. A `limit` keeps only the latest ones."""
        in_view, args = visible(view)
        latest_first = self._db.column(
            "SELECT id FROM passages p INDEXED BY days WHERE module = ? AND moment IS NOT NULL "
            f"AND written BETWEEN ? AND ? AND {in_view} ORDER BY moment DESC, document DESC, position DESC LIMIT ?",
            *(module, str(first), str(last), *args, at_most(limit)),
        )
        return latest_first[::-1]

    def undated(self, view: View, module: int, limit: int) -> list[int]:
        """Lists the last `limit` episodes that have no date, in the order in which they were added."""
        in_view, args = visible(view)
        sql = "SELECT id FROM passages p INDEXED BY days WHERE module = ? AND moment IS NOT NULL AND written IS NULL"
        latest_first = self._db.column(f"{sql} AND {in_view} ORDER BY id DESC LIMIT ?", module, *args, limit)
        return latest_first[::-1]

    def unslept(self, module: int, kind: str) -> list[tuple[str, date]]:
        """Lists the periods of a kind that need a new summary, as their frame and first day, the latest first."""
        sql = "SELECT frame, first FROM unslept WHERE module = ? AND kind = ? ORDER BY first DESC"
        return [(frame, date.fromisoformat(first)) for frame, first in self._db.rows(sql, module, kind)]

    def mark(self, module: int, frame: str, kind: str, first: date, unslept: bool) -> None:
        """Records whether the period that starts on `first` needs a new summary."""
        if unslept:
            sql = "INSERT INTO unslept VALUES (?, ?, ?, ?) ON CONFLICT DO NOTHING"
        else:
            sql = "DELETE FROM unslept WHERE (module, frame, kind, first) = (?, ?, ?, ?)"
        self._db.rows(sql, module, frame, kind, str(first))
