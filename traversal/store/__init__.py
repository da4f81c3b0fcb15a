"""All storage: SQLite holds the data, and Chroma is a disposable index of it. No other package uses either."""

import contextlib
from pathlib import Path

from traversal.store.catalog import Catalog
from traversal.store.contents import Contents
from traversal.store.database import Database
from traversal.store.derived import DerivedMemory
from traversal.store.items import Items
from traversal.store.journal import Journal
from traversal.store.keywords import Keywords
from traversal.store.layers import Layers
from traversal.store.learned_links import LearnedLinks
from traversal.store.modules import Modules
from traversal.store.sources import Sources
from traversal.store.timeline import Timeline
from traversal.store.tombstones import Tombstones
from traversal.store.vectors import Vectors
from traversal.store.writer import Writer


class Store:
    """Opens the store in a folder, and offers one object for each kind of data in it."""

    def __init__(self, folder: Path, chroma_url: str | None = None) -> None:
        self.folder = folder
        self.database = Database(folder)
        self.sources = Sources(self.database)
        self.writer = Writer(self.database)
        self.catalog = Catalog(self.database)
        self.contents = Contents(self.database)
        self.keywords = Keywords(self.database)
        self.vectors = Vectors(self.database, chroma_url)
        self.derived = DerivedMemory(self.database)
        self.learned_links = LearnedLinks(self.database)
        self.timeline = Timeline(self.database)
        self.layers = Layers(self.database)
        self.modules = Modules(self.database)
        self.items = Items(self.database)
        self.tombstones = Tombstones(self.database)
        self.journal = Journal(self.database)

    def size(self) -> int:
        """Returns the store's size on disk, in bytes."""
        total = 0
        for path in self.folder.rglob("*"):
            # Another process may delete a file after it was listed.
            with contextlib.suppress(OSError):
                total += path.stat().st_size
        return total

    def close(self) -> None:
        """Releases the vector index and closes every connection to the database."""
        self.vectors.close()
        self.database.close()
