"""A store's runs: the list of them, and each one's events, paid replies, ledger entries and result."""

import json
import threading
import uuid
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any, NamedTuple

from traversal.errors import UsageError
from traversal.store.database import IN, Database, Lock, many, owned_by
from traversal.store.records import derived

# Another process may erase a run while it goes on; from then on nothing that could hold text is kept.
_UNLESS_ERASED = "WHERE (SELECT erased FROM runs WHERE id = ?1) = 0"

_SELECT = "SELECT id, started, question, request, result, erased, owner FROM runs"
# Each owner keeps their latest `_LEAST_RUNS` runs, and up to `_MOST_RUNS` while those are younger than `_RUN_AGE`.
_LEAST_RUNS = 100
_MOST_RUNS = 5000
_RUN_AGE = timedelta(days=30)
_RUN_ID_LENGTH = 10
_FINGERPRINT_VALUES = 1000


def erase_runs(db: Database, runs: list[str]) -> None:
    """Deletes all that these runs hold of any passage's text. Their questions and ledgers stay."""
    if not runs:
        return
    for id, saved in db.rows(f"SELECT id, request FROM runs WHERE id {IN}", many(runs)):
        # An earlier answer in a conversation may repeat the text.
        request = {name: value for name, value in json.loads(saved).items() if name != "history"}
        db.execute("UPDATE runs SET erased = 1, result = NULL, request = ? WHERE id = ?", (json.dumps(request), id))
    for table in ("events", "replies", "run_passages", "checkpoints"):
        db.execute(f"DELETE FROM {table} WHERE run {IN}", (many(runs),))
    db.set_meta("purge runs", uuid.uuid4().hex)


class RunRecord:
    """One run's rows. Entries have keys, so a step that is run again after a crash replaces what it wrote before.

    `saw`, `add_event`, `save_conversation` and `write_entry` only queue their write, so they are safe on an event
    loop. `flush` writes the queue in order. It must come before a paid call, after its reply, and before a checkpoint.
    """

    def __init__(self, database: Database, id: str) -> None:
        self._db, self.id = database, id
        self._queued: list[Callable[[Database], object]] = []
        self._queue_lock = threading.RLock()
        self._flush_lock = threading.Lock()
        self._lock: Lock | None = None
        self._seen: set[int] = set()

    def atomic(self) -> AbstractContextManager[object]:
        """Makes the writes that are queued inside it reach the store together or not at all."""
        return self._queue_lock

    def _queue(self, sql: str, *args: object) -> None:
        with self._queue_lock:
            self._queued.append(lambda db: db.execute(sql, (self.id, *args)))

    def flush(self) -> None:
        """Writes what is queued, in one transaction. If that fails, it stays queued."""
        with self._flush_lock:
            with self._queue_lock:
                writes = list(self._queued)
            if not writes:
                return
            with self._recording() as db:
                for write in writes:
                    write(db)
            with self._queue_lock:
                del self._queued[: len(writes)]

    @contextmanager
    def _recording(self) -> Iterator[Database]:
        """A run that has lost its lock may be going on elsewhere, so it can reserve nothing more."""
        with self._db.transaction("record") as db:
            if self._lock:
                self._lock.check()
            yield db

    def saw(self, passages: Iterable[int]) -> None:
        """Ties the run to passages, so that it is erased with them. Call it before recording any of their text."""
        ids = set(passages) - self._seen

        def write(db: Database) -> None:
            if self._db.value(f"SELECT count(*) FROM passages WHERE id {IN}", many(ids)) < len(ids):
                erase_runs(db, [self.id])
            seen = f"SELECT r.id, p.id FROM runs r JOIN passages p ON r.id = ? WHERE erased = 0 AND p.id {IN}"
            db.execute(f"INSERT INTO run_passages {seen} ON CONFLICT DO NOTHING", (self.id, many(ids)))

        if ids:
            with self._queue_lock:
                self._queued.append(write)
                self._seen |= ids

    def add_event(self, key: str, event: str) -> None:
        """Queues a trace event, given as JSON."""
        insert = f"INSERT INTO events (run, key, event) SELECT ?1, ?2, ?3 {_UNLESS_ERASED}"
        self._queue(f"{insert} ON CONFLICT (run, key) DO UPDATE SET event = ?3", key, event)

    def save_conversation(self, key: str, conversation: dict[str, Any]) -> None:
        """Queues a request's messages, followed by the model's reply."""
        saved = json.dumps(conversation, ensure_ascii=False)
        insert = f"INSERT INTO replies SELECT ?1, ?2, ?3 {_UNLESS_ERASED}"
        self._queue(f"{insert} ON CONFLICT (run, key) DO UPDATE SET conversation = ?3", key, saved)

    def write_entry(self, key: str, entry: dict[str, Any]) -> None:
        """Queues an entry of the ledger."""
        sql = "INSERT INTO ledger (run, key, entry) VALUES (?1, ?2, ?3) ON CONFLICT (run, key) DO UPDATE SET entry = ?3"
        self._queue(sql, key, json.dumps(entry))

    def seen(self) -> list[int]:
        """The passages that the run is tied to."""
        return self._db.column("SELECT passage FROM run_passages WHERE run = ?", self.id)

    def events(self, kinds: Iterable[str] = ()) -> list[str]:
        """Its events as JSON, in order; with `kinds`, only those."""
        sql = f"SELECT event FROM events WHERE run = ? AND (? = 1 OR json_extract(event, '$.kind') {IN}) ORDER BY id"
        return self._db.column(sql, self.id, not kinds, many(kinds))

    def conversation(self, key: str) -> dict[str, Any]:
        """What `save_conversation` stored under this key; empty if nothing."""
        saved = self._db.value("SELECT conversation FROM replies WHERE run = ? AND key = ?", self.id, key)
        return dict(json.loads(saved or "{}"))

    def entries(self) -> dict[str, dict[str, Any]]:
        """Its ledger's entries by key, in the order in which they were made."""
        rows = self._db.rows("SELECT key, entry FROM ledger WHERE run = ? ORDER BY id", self.id)
        return {key: json.loads(entry) for key, entry in rows}

    def reopen(self, request: dict[str, Any]) -> None:
        """Marks the run as going on again, under this request."""
        self._db.rows("UPDATE runs SET request = ?, result = NULL WHERE id = ?", json.dumps(request), self.id)

    def finish(self, result: str) -> None:
        """Stores the result, given as JSON."""
        self.flush()
        self._db.rows("UPDATE runs SET result = ? WHERE id = ? AND erased = 0", result, self.id)

    def erase(self) -> None:
        """Deletes all that the run holds of any passage's text."""
        with self._db.transaction("record") as db:
            erase_runs(db, [self.id])

    def is_erased(self) -> bool:
        """Whether text that it saw has been changed or removed since."""
        return bool(self._db.value("SELECT erased FROM runs WHERE id = ?", self.id))

    def checkpoint(self, agent: str) -> tuple[str, bytes] | None:
        """What `save_checkpoint` last stored for an agent."""
        rows = self._db.rows("SELECT type, state FROM checkpoints WHERE run = ? AND agent = ?", self.id, agent)
        return rows[0] if rows else None

    def save_checkpoint(self, agent: str, type: str, state: bytes) -> None:
        """Replaces an agent's checkpoint."""
        insert = f"INSERT INTO checkpoints SELECT ?1, ?2, ?3, ?4 {_UNLESS_ERASED}"
        self._queue(f"{insert} ON CONFLICT (run, agent) DO UPDATE SET type = ?3, state = ?4", agent, type, state)
        self.flush()

    def hold(self) -> AbstractContextManager[object]:
        """Keeps other processes from resuming the run while it goes on here. Raises `Busy` if it goes on elsewhere."""
        self._lock = self._db.lock(f"runs/{self.id}")
        return self._lock.hold(timeout=0)

    def delete_checkpoints(self) -> None:
        """For a run that will not go on."""
        self._db.execute("DELETE FROM checkpoints WHERE run = ?", (self.id,))
        self._db.lock(f"runs/{self.id}").discard()


def fingerprint(answer: str) -> int:
    """Hashes an answer to a small number, never 0, by which a wrong answer is recognised when it comes again.

    It outlives the erasing of a run, so it is too short to give the answer's text away.
    """
    return 1 + zlib.crc32(answer.encode()) % _FINGERPRINT_VALUES


def erase_runs_that_saw(db: Database, passages: list[int]) -> None:
    """Erases the runs that may hold text of these passages."""
    erase_runs(db, db.column(f"SELECT DISTINCT run FROM run_passages WHERE passage {IN}", many(passages)))


def runs_that_queried(db: Database, tables: list[int]) -> list[str]:
    """Lists the runs that have read rows through one of these passages."""
    saw = f"SELECT run FROM run_passages WHERE passage {IN}"
    passage = "CAST(json_extract(event, '$.passage') AS INTEGER)"
    queried = f"CASE WHEN json_extract(event, '$.kind') = 'queried' THEN {passage} END {IN}"
    sql = f"SELECT DISTINCT run FROM events WHERE run IN ({saw}) AND {queried}"
    return db.column(sql, many(tables), many(tables))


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
    owner: str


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
        owned, args = owned_by(owner or None)
        sql = f"{_SELECT} WHERE id >= ? AND id < ? AND {owned} ORDER BY rowid DESC LIMIT 2"
        rows = self._db.rows(sql, prefix or "", f"{prefix or ''}~", *args)
        if not rows:
            cause = f"There is no run {prefix!r}" if prefix else "This store has no runs yet"
            raise UsageError(f"{cause}; `traversal ask` prints the id of each run.")
        if prefix and len(rows) > 1:
            raise UsageError(f"Several runs start with {prefix!r}; give more of the id.")
        return _run_from_row(rows[0])

    def of_batch(self, batch: str) -> list[SavedRun]:
        """Lists the runs that a batch has started."""
        rows = self._db.rows(f"{_SELECT} WHERE json_extract(request, '$.batch') LIKE ? ORDER BY rowid", f"{batch} %")
        return [_run_from_row(row) for row in rows]

    def summaries(self, owner: str) -> list[ListedRun]:
        """Lists an owner's runs, the newest first. An empty owner means anyone."""
        owned, args = owned_by(owner or None)
        rows = self._db.rows(
            "SELECT id, started, question, "
            "CASE WHEN erased = 1 THEN 'erased' WHEN wrong != 0 THEN 'wrong' WHEN result IS NULL THEN 'unfinished' "
            "ELSE coalesce(json_extract(result, '$.status'), 'searched') END, "
            f"json_extract(result, '$.answer'), owner FROM runs WHERE {owned} ORDER BY rowid DESC",
            *args,
        )
        return [ListedRun(*row) for row in rows]

    def histories(self, owner: str) -> list[tuple[str, str, list[dict[str, str]]]]:
        """Lists the id, owner and earlier messages of each run that was given some. An empty owner means anyone."""
        owned, args = owned_by(owner or None)
        sql = f"SELECT id, owner, json_extract(request, '$.history') FROM runs WHERE {owned} ORDER BY rowid"
        rows = self._db.rows(sql, *args)
        return [(id, owner, json.loads(history)) for id, owner, history in rows if history not in (None, "[]")]

    def learned_since(self, run: str | None, owner: str) -> list[str]:
        """Lists an owner's runs after `run` that had learning on and were not marked wrong, the oldest first."""
        return self._db.column(
            "SELECT id FROM runs WHERE rowid > coalesce((SELECT rowid FROM runs WHERE id = ?), 0) AND owner = ? "
            "AND wrong = 0 AND CAST(json_extract(request, '$.learn') AS TEXT) IN ('1', 'true') ORDER BY rowid",
            *(run, owner),
        )

    def logged(self, owner: str) -> list[LoggedQuestion]:
        """Lists an owner's past questions with their evidence, the newest first. An empty owner means anyone.

        Runs that are unfinished, found nothing or were marked wrong are left out.
        """
        owned, args = owned_by(owner or None)
        rows = self._db.rows(
            "SELECT question, json_extract(request, '$.frame'), json_extract(result, '$.citations'), "
            f"json_extract(result, '$.hits[0].passage') FROM runs WHERE result IS NOT NULL AND wrong = 0 AND {owned} "
            "AND coalesce(json_extract(result, '$.status'), '') != 'not_found' ORDER BY rowid DESC",
            *args,
        )
        questions = []
        for question, frame, cited, first_hit in rows:
            # A result names passage 12 as "p12".
            labels = [citation["passage"] for citation in json.loads(cited or "[]")] or [first_hit]
            passages = [int(label[1:]) for label in labels if label]
            questions.append(LoggedQuestion(question, frame, passages))
        return questions

    def was_wrong(self, question: str, answer: str, owner: str) -> bool:
        """Tells whether the owner has marked this answer to this question as wrong."""
        sql = "SELECT 1 FROM runs WHERE wrong = ? AND question = ? AND owner = ?"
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
        owned, args = owned_by(owner)
        return self._db.column(
            "SELECT id FROM (SELECT id, started, row_number() OVER (PARTITION BY owner ORDER BY rowid DESC) AS place "
            f"FROM runs WHERE wrong = 0 AND {owned}) AS ranked WHERE place > ? OR (place > ? AND started < ?)",
            *(*args, _MOST_RUNS, _LEAST_RUNS, (now - _RUN_AGE).isoformat(timespec="seconds")),
        )

    def delete(self, runs: list[str]) -> None:
        """Deletes runs with all that they recorded."""
        self._db.rows(f"DELETE FROM runs WHERE id {IN}", many(runs))
        for id in runs:
            self._db.lock(f"runs/{id}").discard()

    def delete_with_questions(self, runs: list[str]) -> None:
        """Deletes runs with all that repeats their questions, which is what was saved and learned from them."""
        with self._db.write() as db:
            for run in runs:
                derived.delete_learned_from(db, run)
            db.execute(f"DELETE FROM link_uses WHERE run {IN}", (many(runs),))
            self.delete(runs)

    def count(self, owner: str) -> int:
        """Counts an owner's runs. An empty owner means anyone."""
        owned, args = owned_by(owner or None)
        return int(self._db.value(f"SELECT count(*) FROM runs WHERE {owned}", *args))
