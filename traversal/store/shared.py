"""What all the handles on one store share within a process: its connections and its vector index."""

import contextlib
import weakref
from pathlib import Path

from traversal.errors import UsageError
from traversal.store import migrations, sqlite
from traversal.store.chroma import Chroma
from traversal.store.database import Database
from traversal.store.dialect import Dialect
from traversal.store.pgvector import PgVector
from traversal.store.pool import Pool, registry_lock
from traversal.store.remote import RemoteChroma
from traversal.store.vector_index import VectorIndex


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
            self.index = RemoteChroma(chroma_url, folder) if chroma_url else Chroma(folder / "chroma")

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
        from traversal.store.postgres import Postgres
    except ImportError:
        raise UsageError("A PostgreSQL store needs its driver; pip install 'traversal-engine[postgres]'.") from None
    return Postgres(address)
