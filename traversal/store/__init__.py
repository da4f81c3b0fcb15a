"""All storage: SQLite with Chroma as a disposable index, or PostgreSQL. No other package uses any of them."""

import contextlib
import socket
import uuid
from pathlib import Path

import platformdirs

from traversal.private_files import open_private
from traversal.store.catalog import Catalog
from traversal.store.contents import Contents
from traversal.store.database import Database
from traversal.store.derived import DerivedMemory
from traversal.store.facts import Facts
from traversal.store.forgotten import Forgotten
from traversal.store.items import Items
from traversal.store.journal import Journal
from traversal.store.keywords import Keywords
from traversal.store.layers import Layers
from traversal.store.learned_links import LearnedLinks
from traversal.store.links import Links
from traversal.store.modules import Modules
from traversal.store.sentences import Sentences
from traversal.store.shared import open_shared
from traversal.store.sources import Machine, Sources
from traversal.store.timeline import Timeline
from traversal.store.tombstones import Tombstones
from traversal.store.vectors import Vectors
from traversal.store.writer import Writer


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
