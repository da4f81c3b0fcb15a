"""The list of a store's runs. `run_record.py` has what each one holds."""

import json
import sqlite3
import uuid
import zlib
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from traversal.errors import UsageError
from traversal.store.database import IN, Database, many
from traversal.store.run_record import RunRecord, erase_runs

_SELECT = "SELECT id, started, question, request, result, erased, owner FROM runs"
_LEAST_RUNS, _MOST_RUNS, _RUN_AGE = 100, 5000, timedelta(days=30)


def fingerprint(answer: str) -> int:
    """Never 0. It outlives the erasing of a run, so it is too short to give an answer's text away."""
    return 1 + zlib.crc32(answer.encode()) % 1000


def erase_runs_that_saw(db: sqlite3.Connection, passages: list[int]) -> None:
    rows = db.execute(f"SELECT DISTINCT run FROM run_passages WHERE passage {IN}", (many(passages),))
    erase_runs(db, [run for (run,) in rows.fetchall()])


def delete_erased_checkpoints(database: Database) -> None:
    files = [(path.name.partition(".")[0], path) for path in (database.folder / "runs").glob("*.sqlite*")]
    erased = database.column(f"SELECT id FROM runs WHERE erased AND id {IN}", many(run for run, _ in files))
    for run, path in files:
        if run in erased:
            path.unlink(missing_ok=True)


@dataclass(frozen=True)
class SavedRun:
    id: str
    started: str
    question: str
    request: dict[str, Any]
    result: dict[str, Any] | None
    erased: bool
    owner: str


def _saved(row: Any) -> SavedRun:
    id, started, question, request, result, erased, owner = row
    return SavedRun(id, started, question, json.loads(request), json.loads(result or "null"), bool(erased), owner)


class Journal:
    def __init__(self, database: Database) -> None:
        self._db = database

    def begin(self, question: str, request: dict[str, Any], now: datetime, owner: str) -> RunRecord:
        id = uuid.uuid4().hex[:10]
        sql = "INSERT INTO runs (id, started, question, request, owner) VALUES (?, ?, ?, ?, ?)"
        self._db.rows(sql, id, now.isoformat(timespec="seconds"), question, json.dumps(request), owner)
        return self.record(id)

    def record(self, id: str) -> RunRecord:
        return RunRecord(self._db, id)

    def find(self, prefix: str | None, owner: str) -> SavedRun:
        """The run whose id starts so; the latest for None. With no owner, anyone's."""
        rows = self._db.rows(
            f"{_SELECT} WHERE substr(id, 1, length(?1)) = ?1 AND ?2 IN ('', owner) ORDER BY rowid DESC LIMIT 2",
            *(prefix or "", owner),
        )
        if not rows:
            cause = f"There is no run {prefix!r}" if prefix else "This store has no runs yet"
            raise UsageError(f"{cause}; `traversal ask` prints the id of each run.")
        if prefix and len(rows) > 1:
            raise UsageError(f"Several runs start with {prefix!r}; give more of the id.")
        return _saved(rows[0])

    def of_batch(self, batch: str) -> list[SavedRun]:
        return [*map(_saved, self._db.rows(f"{_SELECT} WHERE json_extract(request, '$.batch') GLOB ?", f"{batch} *"))]

    def summaries(self, owner: str) -> list[tuple[str, str, str, str, str | None]]:
        """Newest first: id, time, question, status and answer."""
        return self._db.rows(
            "SELECT id, started, question, CASE WHEN erased THEN 'erased' WHEN wrong THEN 'wrong' WHEN result IS NULL "
            "THEN 'unfinished' ELSE coalesce(json_extract(result, '$.status'), 'searched') END, "
            "json_extract(result, '$.answer') FROM runs WHERE ? IN ('', owner) ORDER BY rowid DESC",
            owner,
        )

    def learned_since(self, run: str | None, owner: str) -> list[str]:
        return self._db.column(
            "SELECT id FROM runs WHERE rowid > coalesce((SELECT rowid FROM runs WHERE id = ?), 0) AND owner = ? "
            "AND NOT wrong AND json_extract(request, '$.learn') ORDER BY rowid",
            *(run, owner),
        )

    def logged(self, owner: str) -> list[tuple[str, str | None, list[int]]]:
        """Newest first: each question, its frame, and the passages that it cited, or else its first hit."""
        rows = self._db.rows(
            "SELECT question, json_extract(request, '$.frame'), (SELECT json_group_array(json_extract(value, "
            "'$.passage')) FROM json_each(result, '$.citations')), json_extract(result, '$.hits[0].passage') FROM runs "
            "WHERE result IS NOT NULL AND NOT wrong AND ? IN ('', owner) "
            "AND coalesce(json_extract(result, '$.status'), '') != 'not_found' ORDER BY rowid DESC",
            owner,
        )
        return [
            (text, frame, [int(id[1:]) for id in json.loads(cited) or [hit] if id]) for text, frame, cited, hit in rows
        ]

    def was_wrong(self, question: str, answer: str, owner: str) -> bool:
        sql = "SELECT 1 FROM runs WHERE wrong AND wrong = ? AND question = ? AND owner = ?"
        return bool(self._db.value(sql, fingerprint(answer), question, owner))

    def last_asked(self, owner: str) -> str | None:
        sql = "SELECT id FROM runs WHERE json_extract(request, '$.kind') = 'ask' AND owner = ? ORDER BY rowid DESC"
        found: str | None = self._db.value(f"{sql} LIMIT 1", owner)
        return found

    def old(self, now: datetime, owner: str | None) -> list[str]:
        """The runs that the policy lets go. One that was marked wrong stays, so that it is not learned again."""
        return self._db.column(
            "SELECT id FROM (SELECT id, started, row_number() OVER (PARTITION BY owner ORDER BY rowid DESC) AS place "
            "FROM runs WHERE NOT wrong AND owner = coalesce(?, owner)) WHERE place > ? OR (place > ? AND started < ?)",
            *(owner, _MOST_RUNS, _LEAST_RUNS, (now - _RUN_AGE).isoformat(timespec="seconds")),
        )

    def delete(self, runs: list[str]) -> None:
        self._db.rows(f"DELETE FROM runs WHERE id {IN}", many(runs))
        for id in {path.name.partition(".")[0] for path in (self._db.folder / "runs").glob("*")}.intersection(runs):
            self.record(id).delete_checkpoints()

    def count(self, owner: str) -> int:
        return int(self._db.value("SELECT count(*) FROM runs WHERE ? IN ('', owner)", owner))
