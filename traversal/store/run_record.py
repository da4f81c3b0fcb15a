"""What one run leaves in the store: its events, paid replies, ledger entries and result."""

import json
import sqlite3
import threading
import uuid
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

from filelock import BaseFileLock

from traversal.private_files import lock_file
from traversal.store.database import IN, Database, many

# Another process may erase a run while it goes on; from then on nothing that could hold text is kept.
_UNLESS_ERASED = "WHERE NOT (SELECT erased FROM runs WHERE id = ?1)"


def erase_runs(db: sqlite3.Connection, runs: list[str]) -> None:
    """Deletes all that these runs hold of any passage's text. Their questions and ledgers stay."""
    if not runs:
        return
    # An earlier answer in a conversation may repeat the text.
    without_history = "json_remove(request, '$.history')"
    db.execute(f"UPDATE runs SET erased = 1, result = NULL, request = {without_history} WHERE id {IN}", (many(runs),))
    for table in ("events", "replies", "run_passages"):
        db.execute(f"DELETE FROM {table} WHERE run {IN}", (many(runs),))
    db.execute("INSERT OR REPLACE INTO meta VALUES ('purge runs', ?)", (uuid.uuid4().hex,))


class RunRecord:
    """One run's rows. Entries have keys, so a step that is run again after a crash replaces what it wrote before.

    `saw`, `add_event`, `save_conversation` and `write_entry` only queue their write, so they are safe on an event
    loop. `flush` writes the queue in order. It must come before a paid call, after its reply, and before a checkpoint.
    """

    def __init__(self, database: Database, id: str) -> None:
        self._db, self.id = database, id
        self._queued: list[Callable[[sqlite3.Connection], object]] = []
        self._queue_lock = threading.RLock()
        self._flush_lock = threading.Lock()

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
            with self._db.write() as db:
                for write in writes:
                    write(db)
            with self._queue_lock:
                del self._queued[: len(writes)]

    def saw(self, passages: Iterable[int]) -> None:
        """Ties the run to passages, so that it is erased with them. Call it before recording any of their text."""
        ids = set(passages)

        def write(db: sqlite3.Connection) -> None:
            if self._db.value(f"SELECT count(*) FROM passages WHERE id {IN}", many(ids)) < len(ids):
                erase_runs(db, [self.id])
            sql = f"INSERT OR IGNORE INTO run_passages SELECT ?1, value FROM json_each(?2) {_UNLESS_ERASED}"
            db.execute(sql, (self.id, many(ids)))

        if ids:
            with self._queue_lock:
                self._queued.append(write)

    def add_event(self, key: str, event: str) -> None:
        """Queues a trace event, given as JSON."""
        insert = f"INSERT INTO events (run, key, event) SELECT ?1, ?2, ?3 {_UNLESS_ERASED}"
        self._queue(f"{insert} ON CONFLICT DO UPDATE SET event = ?3", key, event)

    def save_conversation(self, key: str, conversation: dict[str, Any]) -> None:
        """Queues a request's messages, followed by the model's reply."""
        saved = json.dumps(conversation, ensure_ascii=False)
        self._queue(f"REPLACE INTO replies SELECT ?1, ?2, ?3 {_UNLESS_ERASED}", key, saved)

    def write_entry(self, key: str, entry: dict[str, Any]) -> None:
        """Queues an entry of the ledger."""
        sql = "INSERT INTO ledger (run, key, entry) VALUES (?1, ?2, ?3) ON CONFLICT DO UPDATE SET entry = ?3"
        self._queue(sql, key, json.dumps(entry))

    def seen(self) -> list[int]:
        """The passages that the run is tied to."""
        return self._db.column("SELECT passage FROM run_passages WHERE run = ?", self.id)

    def events(self, kinds: Iterable[str] = ()) -> list[str]:
        """Its events as JSON, in order; with `kinds`, only those."""
        sql = f"SELECT event FROM events WHERE run = ? AND (? OR json_extract(event, '$.kind') {IN}) ORDER BY id"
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
        self._db.rows("UPDATE runs SET result = ? WHERE id = ? AND NOT erased", result, self.id)

    def erase(self) -> None:
        """Deletes all that the run holds of any passage's text."""
        with self._db.write() as db:
            erase_runs(db, [self.id])

    def is_erased(self) -> bool:
        """Whether text that it saw has been changed or removed since."""
        return bool(self._db.value("SELECT erased FROM runs WHERE id = ?", self.id))

    @property
    def checkpoints(self) -> Path:
        """The file of its checkpoints. With one for each run, erasing is unlinking, and no run waits for another."""
        return self._db.folder / "runs" / f"{self.id}.sqlite"

    def lock(self) -> BaseFileLock:
        """Held while the run goes on, so that no other process resumes it."""
        return lock_file(self.checkpoints.with_suffix(".lock"))

    def delete_checkpoints(self) -> None:
        """For a run that will not go on."""
        for path in self.checkpoints.parent.glob(f"{self.id}.*"):
            path.unlink(missing_ok=True)
