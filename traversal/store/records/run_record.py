"""What one run leaves in the store: its events, paid replies, ledger entries and result."""

import json
import threading
import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any

from traversal.store.database import IN, Database, Lock, many

# Another process may erase a run while it goes on; from then on nothing that could hold text is kept.
_UNLESS_ERASED = "WHERE (SELECT erased FROM runs WHERE id = ?1) = 0"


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
        ids = set(passages)

        def write(db: Database) -> None:
            if self._db.value(f"SELECT count(*) FROM passages WHERE id {IN}", many(ids)) < len(ids):
                erase_runs(db, [self.id])
            seen = f"SELECT r.id, p.id FROM runs r JOIN passages p ON r.id = ? WHERE erased = 0 AND p.id {IN}"
            db.execute(f"INSERT INTO run_passages {seen} ON CONFLICT DO NOTHING", (self.id, many(ids)))

        if ids:
            with self._queue_lock:
                self._queued.append(write)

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
