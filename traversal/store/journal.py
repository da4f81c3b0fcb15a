"""The list of a store's runs. `run_record.py` has what each one holds."""

import json
import sqlite3
import uuid
import zlib
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any, NamedTuple

from traversal.errors import UsageError
from traversal.store.database import IN, Database, many
from traversal.store.run_record import RunRecord, erase_runs

_SELECT = "SELECT id, started, question, request, result, erased, owner FROM runs"

# Each owner keeps their latest `_LEAST_RUNS` runs, and up to `_MOST_RUNS` while those are younger than `_RUN_AGE`.
_LEAST_RUNS = 100
_MOST_RUNS = 5000
_RUN_AGE = timedelta(days=30)

_RUN_ID_LENGTH = 10
_FINGERPRINT_VALUES = 1000


def fingerprint(answer: str) -> int:
    """Hashes an answer to a small number, never 0, by which a wrong answer is recognised when it comes again.

    It outlives the erasing of a run, so it is too short to give the answer's text away.
    """
    return 1 + zlib.crc32(answer.encode()) % _FINGERPRINT_VALUES


def erase_runs_that_saw(db: sqlite3.Connection, passages: list[int]) -> None:
    """Erases the runs that may hold text of these passages."""
    rows = db.execute(f"SELECT DISTINCT run FROM run_passages WHERE passage {IN}", (many(passages),))
    erase_runs(db, [run for (run,) in rows.fetchall()])


def erase_runs_that_queried(db: sqlite3.Connection, tables: list[int]) -> None:
    """Erases every run that has read rows through one of these passages."""
    saw = f"SELECT run FROM run_passages WHERE passage {IN}"
    queried = f"json_extract(event, '$.kind') = 'queried' AND json_extract(event, '$.passage') {IN}"
    rows = db.execute(f"SELECT DISTINCT run FROM events WHERE run IN ({saw}) AND {queried}", [many(tables)] * 2)
    erase_runs(db, [run for (run,) in rows.fetchall()])


def delete_erased_checkpoints(database: Database) -> None:
    """Deletes the checkpoint files of erased runs, which hold passages' text too."""
    paths = list((database.folder / "runs").glob("*.sqlite*"))
    erased = database.column(f"SELECT id FROM runs WHERE erased AND id {IN}", many(_run_of(path) for path in paths))
    for path in paths:
        if _run_of(path) in erased:
            path.unlink(missing_ok=True)


def _run_of(path: Path) -> str:
    """Returns the id of the run to which a checkpoint or lock file belongs."""
    return path.name.partition(".")[0]


@dataclass(frozen=True)
class SavedRun:
    """Holds what a run was asked and how it ended."""

    id: str
    started: str
    question: str
    request: dict[str, Any]
    result: dict[str, Any] | None
    """None if the run is unfinished or erased."""
    erased: bool
    """Whether its trace and result were deleted, as they are when text that it saw changes."""
    owner: str


class ListedRun(NamedTuple):
    """Describes a run briefly, for the history."""

    id: str
    started: str
    question: str
    status: str
    """The status of its result, or else `erased`, `wrong`, `unfinished` or `searched`."""
    answer: str | None


class LoggedQuestion(NamedTuple):
    """Pairs a past question with its evidence, so that retrieval can be tested on it again."""

    question: str
    frame: str | None
    passages: list[int]
    """Those that the answer cited, or else the first hit."""


def _run_from_row(row: Any) -> SavedRun:
    id, started, question, request, result, erased, owner = row
    return SavedRun(id, started, question, json.loads(request), json.loads(result or "null"), bool(erased), owner)


class Journal:
    """Starts, finds, lists and deletes runs."""

    def __init__(self, database: Database) -> None:
        self._db = database

    def begin(self, question: str, request: dict[str, Any], now: datetime, owner: str) -> RunRecord:
        """Adds a new run, and returns the record that it writes to."""
        id = uuid.uuid4().hex[:_RUN_ID_LENGTH]
        sql = "INSERT INTO runs (id, started, question, request, owner) VALUES (?, ?, ?, ?, ?)"
        self._db.rows(sql, id, now.isoformat(timespec="seconds"), question, json.dumps(request), owner)
        return self.record(id)

    def record(self, id: str) -> RunRecord:
        """Returns the record through which a run's events, replies and ledger are read and written."""
        return RunRecord(self._db, id)

    def find(self, prefix: str | None, owner: str) -> SavedRun:
        """Finds the run whose id starts with `prefix`, or the latest run for None. An empty owner means anyone."""
        rows = self._db.rows(
            f"{_SELECT} WHERE substr(id, 1, length(?1)) = ?1 AND ?2 IN ('', owner) ORDER BY rowid DESC LIMIT 2",
            *(prefix or "", owner),
        )
        if not rows:
            cause = f"There is no run {prefix!r}" if prefix else "This store has no runs yet"
            raise UsageError(f"{cause}; `traversal ask` prints the id of each run.")
        if prefix and len(rows) > 1:
            raise UsageError(f"Several runs start with {prefix!r}; give more of the id.")
        return _run_from_row(rows[0])

    def of_batch(self, batch: str) -> list[SavedRun]:
        """Lists the runs that a batch has started."""
        rows = self._db.rows(f"{_SELECT} WHERE json_extract(request, '$.batch') GLOB ?", f"{batch} *")
        return [_run_from_row(row) for row in rows]

    def summaries(self, owner: str) -> list[ListedRun]:
        """Lists an owner's runs, the newest first. An empty owner means anyone."""
        rows = self._db.rows(
            "SELECT id, started, question, "
            "CASE WHEN erased THEN 'erased' WHEN wrong THEN 'wrong' WHEN result IS NULL THEN 'unfinished' "
            "ELSE coalesce(json_extract(result, '$.status'), 'searched') END, "
            "json_extract(result, '$.answer') FROM runs WHERE ? IN ('', owner) ORDER BY rowid DESC",
            owner,
        )
        return [ListedRun(*row) for row in rows]

    def learned_since(self, run: str | None, owner: str) -> list[str]:
        """Lists an owner's runs after `run` that had learning on and were not marked wrong, the oldest first."""
        return self._db.column(
            "SELECT id FROM runs WHERE rowid > coalesce((SELECT rowid FROM runs WHERE id = ?), 0) AND owner = ? "
            "AND NOT wrong AND json_extract(request, '$.learn') ORDER BY rowid",
            *(run, owner),
        )

    def logged(self, owner: str) -> list[LoggedQuestion]:
        """Lists an owner's past questions with their evidence, the newest first. An empty owner means anyone.

        Runs that are unfinished, found nothing or were marked wrong are left out.
        """
        rows = self._db.rows(
            "SELECT question, json_extract(request, '$.frame'), "
            "(SELECT json_group_array(json_extract(value, '$.passage')) FROM json_each(result, '$.citations')), "
            "json_extract(result, '$.hits[0].passage') FROM runs "
            "WHERE result IS NOT NULL AND NOT wrong AND ? IN ('', owner) "
            "AND coalesce(json_extract(result, '$.status'), '') != 'not_found' ORDER BY rowid DESC",
            owner,
        )
        questions = []
        for question, frame, cited, first_hit in rows:
            # A result names passage 12 as "p12".
            labels = json.loads(cited) or [first_hit]
            passages = [int(label[1:]) for label in labels if label]
            questions.append(LoggedQuestion(question, frame, passages))
        return questions

    def was_wrong(self, question: str, answer: str, owner: str) -> bool:
        """Tells whether the owner has marked this answer to this question as wrong."""
        sql = "SELECT 1 FROM runs WHERE wrong AND wrong = ? AND question = ? AND owner = ?"
        return bool(self._db.value(sql, fingerprint(answer), question, owner))

    def last_asked(self, owner: str) -> str | None:
        """Returns the id of the owner's latest run that asked for an answer, not just a search, or None."""
        sql = "SELECT id FROM runs WHERE json_extract(request, '$.kind') = 'ask' AND owner = ? ORDER BY rowid DESC"
        run: str | None = self._db.value(f"{sql} LIMIT 1", owner)
        return run

    def old(self, now: datetime, owner: str | None) -> list[str]:
        """Lists the runs that are too old or too many to keep. An owner of None means anyone.

        One that was marked wrong stays, so that its answer is not learned again.
        """
        return self._db.column(
            "SELECT id FROM (SELECT id, started, row_number() OVER (PARTITION BY owner ORDER BY rowid DESC) AS place "
            "FROM runs WHERE NOT wrong AND owner = coalesce(?, owner)) WHERE place > ? OR (place > ? AND started < ?)",
            *(owner, _MOST_RUNS, _LEAST_RUNS, (now - _RUN_AGE).isoformat(timespec="seconds")),
        )

    def delete(self, runs: list[str]) -> None:
        """Deletes runs with all that they recorded, their checkpoint files included."""
        self._db.rows(f"DELETE FROM runs WHERE id {IN}", many(runs))
        runs_with_files = {_run_of(path) for path in (self._db.folder / "runs").glob("*")}
        for id in runs_with_files.intersection(runs):
            self.record(id).delete_checkpoints()

    def delete_with_questions(self, runs: list[str]) -> None:
        """Deletes runs with all that repeats their questions, which is what was saved and learned from them."""
        with self._db.write() as db:
            among_its_runs = f"EXISTS (SELECT 1 FROM json_each(body, '$.runs') WHERE value {IN})"
            sql = f"DELETE FROM derived WHERE kind IN ('answer', 'asked') AND (run {IN} OR {among_its_runs})"
            db.execute(sql, [many(runs)] * 2)
            db.execute(f"DELETE FROM link_uses WHERE run {IN}", (many(runs),))
            self.delete(runs)

    def count(self, owner: str) -> int:
        """Counts an owner's runs. An empty owner means anyone."""
        return int(self._db.value("SELECT count(*) FROM runs WHERE ? IN ('', owner)", owner))
