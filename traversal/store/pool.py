"""The connections of one process to one store. All its handles share them, so a handle holds no descriptor."""

import os
import threading
import weakref
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from traversal.store.dialect import Dialect

_MOST_IDLE = 8


class Slot:
    """A connection that is opened when it is needed, and used by one thread at a time."""

    def __init__(self) -> None:
        self.connection: Any = None
        self.in_transaction = False
        # A cancelled run's thread may still be reading, and closing a connection under it would crash Python.
        self.in_use = threading.RLock()

    def close(self) -> None:
        """Waits for its statement, if one is running."""
        with self.in_use:
            if self.connection:
                self.connection.close()
            self.connection = None


class Pool:
    """Lends connections. A thread that already has one gets the same again, so that it stays in its transaction."""

    def __init__(self, dialect: Dialect) -> None:
        self._dialect = dialect
        self._idle: list[Slot] = []
        self._slots: weakref.WeakSet[Slot] = weakref.WeakSet()
        self._thread = threading.local()

    @property
    def in_transaction(self) -> bool:
        """Whether this thread is inside a transaction."""
        slot = getattr(self._thread, "slot", None)
        return bool(slot and slot.in_transaction)

    @contextmanager
    def lend(self) -> Iterator[Slot]:
        """A slot whose connection is open."""
        if slot := getattr(self._thread, "slot", None):
            yield slot
            return
        slot = self._thread.slot = self._take()
        try:
            with slot.in_use:
                if slot.connection and self._dialect.is_broken(slot.connection):
                    slot.close()
                slot.connection = slot.connection or self._dialect.connect()
                yield slot
        finally:
            self._thread.slot = None
            if len(self._idle) < _MOST_IDLE:
                self._idle.append(slot)
            else:
                slot.close()

    def _take(self) -> Slot:
        with registry_lock:
            if self._idle:
                return self._idle.pop()
            slot = Slot()
            self._slots.add(slot)
            _all_slots.add(slot)
            return slot

    def close(self) -> None:
        """Closes every connection."""
        with registry_lock:
            slots = list(self._slots)
        for slot in slots:
            slot.close()


_all_slots: weakref.WeakSet[Slot] = weakref.WeakSet()
registry_lock = threading.RLock()
_held_for_fork = threading.local()


def _close_before_fork() -> None:
    """A child that inherits a connection believes that it holds the parent's locks, and can corrupt the store.

    So no connection is open at a fork. Both processes open new ones when they next need them.
    """
    held = _held_for_fork.locks = ExitStack()
    held.enter_context(registry_lock)
    for slot in list(_all_slots):
        held.enter_context(slot.in_use)
        slot.close()


def _release_after_fork() -> None:
    _held_for_fork.locks.close()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_close_before_fork, after_in_parent=_release_after_fork, after_in_child=_release_after_fork
    )
