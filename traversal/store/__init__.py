"""All storage: SQLite with Chroma as a disposable index, or PostgreSQL. No other package uses any of them."""

import contextlib
import socket
import uuid
import weakref
from pathlib import Path

import platformdirs

from traversal.errors import UsageError
from traversal.private_files import open_private
from traversal.store import migrations
from traversal.store.backends import sqlite
from traversal.store.backends.chroma import Chroma, Folder, Server
from traversal.store.backends.pgvector import PgVector
from traversal.store.database import Database, Dialect, Pool, registry_lock
from traversal.store.indexes.keywords import Keywords
from traversal.store.indexes.sentences import Sentences
from traversal.store.indexes.vectors import VectorIndex, Vectors
from traversal.store.records.catalog import Catalog
from traversal.store.records.contents import Contents
from traversal.store.records.derived import DerivedMemory
from traversal.store.records.facts import Facts
from traversal.store.records.journal import Journal
from traversal.store.records.layers import Items, Layers
from traversal.store.records.links import LearnedLinks, Links
from traversal.store.records.modules import Modules
from traversal.store.records.sources import Machine, Sources
from traversal.store.records.timeline import Timeline
from traversal.store.records.tombstones import Forgotten, Tombstones
from traversal.store.records.writer import Writer


class Shared:
    """An open store. It is closed when its last handle is."""

    def __init__(self, address: Path | str, chroma_url: str | None) -> None:
        self.dialect = _dialect(address, chroma_url)
        self.pool = Pool(self.dialect)
        self.handles = 0
        self.memo: dict[object, object] = {}
        """For what one handle works out and the next can use."""
        database, folder = Database(self.dialect, self.pool), self.dialect.folder
        self.index: VectorIndex = PgVector(database)
        if folder:
            self.index = Chroma(Server(chroma_url, folder) if chroma_url else Folder(folder / "chroma"))

    def release(self) -> None:
        """Gives up one handle's share."""
        with registry_lock:
            self.handles -= 1
            if self.handles:
                return
            for key in [key for key, shared in _open.items() if shared is self]:
                del _open[key]
        self.index.close()
        self.pool.close()
        self.dialect.close()


_open: weakref.WeakValueDictionary[object, Shared] = weakref.WeakValueDictionary()


def open_shared(address: Path | str, chroma_url: str | None) -> Shared:
    """A share in the store at a folder or a database's address, which is made or migrated if need be."""
    with registry_lock:
        shared = _open.get(_key(address, chroma_url)) or Shared(address, chroma_url)
        _open[_key(address, chroma_url)] = shared
        shared.handles += 1
    try:
        migrations.bring_up_to_date(Database(shared.dialect, shared.pool))
    except BaseException:
        shared.release()
        raise
    return shared


def _key(address: Path | str, chroma_url: str | None) -> object:
    """A folder that was deleted and made again is another store."""
    file = None
    if isinstance(address, Path):
        with contextlib.suppress(OSError):
            file = (address / sqlite.FILE).stat().st_ino
    return address, file, chroma_url


def _dialect(address: Path | str, chroma_url: str | None) -> Dialect:
    if isinstance(address, Path):
        return sqlite.SQLite(address)
    if chroma_url:
        raise UsageError("A PostgreSQL store holds its own vector index; leave out --chroma-url.")
    try:
        from traversal.store.backends.postgres import Postgres
    except ImportError:
        raise UsageError("A PostgreSQL store needs its driver; pip install 'traversal-engine[postgres]'.") from None
    return Postgres(address)


def _this_machine(name: str | None) -> Machine:
    """A machine whose home folder cannot be written to has only its host name."""
    if name:
        return Machine(name)
    file = platformdirs.user_state_path("traversal") / "machine"
    with contextlib.suppress(OSError):
        file.parent.mkdir(parents=True, exist_ok=True)
        with open_private(file, "x") as new:
            new.write(uuid.uuid4().hex)
    return Machine(socket.gethostname(), file.read_text() if file.is_file() else "")


class Store:
    """One handle on the store in a folder or at a database's address, with an object for each kind of data in it."""

    def __init__(self, address: Path | str, chroma_url: str | None = None, machine: str | None = None) -> None:
        """`machine` names this one among those that share a database."""
        shared = self._shared = open_shared(address, chroma_url)
        self._is_open = True
        self.name, self.folder, self.memo = shared.dialect.name, shared.dialect.folder, shared.memo
        self.is_read_only = shared.dialect.is_read_only
        self.database = Database(shared.dialect, shared.pool)
        self.sources = Sources(self.database, Machine() if self.folder else _this_machine(machine))
        self.sources.renew_machine()
        self.writer = Writer(self.database)
        self.catalog = Catalog(self.database)
        self.links = Links(self.database)
        self.keywords = Keywords(self.database)
        self.contents = Contents(self.database, self.keywords)
        self.vectors = Vectors(self.database, shared.index, is_remote=bool(chroma_url))
        self.derived = DerivedMemory(self.database)
        self.facts = Facts(self.database)
        self.learned_links = LearnedLinks(self.database)
        self.timeline = Timeline(self.database)
        self.layers = Layers(self.database)
        self.modules = Modules(self.database)
        self.items = Items(self.database)
        self.tombstones = Tombstones(self.database)
        self.forgotten = Forgotten(self.database)
        self.sentences = Sentences(self.database)
        self.journal = Journal(self.database)

    def size(self) -> int:
        """Returns the store's size on disk, in bytes."""
        return self.database.dialect.size(self.database)

    def close(self) -> None:
        """Closes this handle. The process's last one releases the vector index and the connections."""
        if self._is_open:
            self._is_open = False
            self.database.close()
            self._shared.release()
