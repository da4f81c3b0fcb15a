"""The store, models and folders that one `Memory` works with."""

import logging
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any

from traversal.bundled import Bundle
from traversal.documents import View
from traversal.ingest.folders import Folders
from traversal.memory.background import stop_if_cancelled
from traversal.models import local
from traversal.models.embedders import Embedder, embedder
from traversal.models.shelf import Shelf
from traversal.settings import Settings
from traversal.store import Store
from traversal.trace.events import Event

_log = logging.getLogger("traversal")


class Watcher:
    """Hears what a `Memory` is doing. The CLI draws it; by default, notices go to the `traversal` logger."""

    def notice(self, text: str) -> None:
        _log.warning("%s", text)

    def progress(self, name: str, done: float) -> None:
        pass

    def event(self, run: str, event: Event) -> None:
        pass

    def interrupted(self, known: Any) -> None:
        pass


class Parts:
    def __init__(self, settings: Settings, clock: Callable[[], datetime] | None) -> None:
        self.settings, self.watcher, self._clock = settings, Watcher(), clock or datetime.now
        self.owner = ""
        self.bundle = Bundle(settings.overrides)
        self.store = Store(settings.store)
        self.shelf = Shelf(settings.models, lambda text: self.watcher.notice(text))
        self.ranker = local.Ranker(local.RANKER, self.shelf)
        self.reader = local.Reader(local.READER, self.shelf)
        self.folders = Folders(self.store, self.embedder, self.progress)
        self._embedders: dict[str, Embedder] = {}

    def now(self) -> datetime:
        return self._clock().astimezone(UTC)

    def view(self) -> View:
        """Of all that this `Memory` can reach."""
        return View(tuple(self.store.sources.modules()), owner=self.owner)

    def progress(self, name: str, done: float) -> None:
        stop_if_cancelled()
        self.watcher.progress(name, done)

    def embedder_named(self, name: str) -> Embedder:
        if name not in self._embedders:
            self._embedders[name] = embedder(name, self.shelf, self.settings.embedder_api_base)
        return self._embedders[name]

    def embedder(self) -> Embedder:
        """The store's own, unless the settings name one; then the two must agree."""
        name = self.settings.embedder or self.store.writer.embedder() or local.EMBEDDER
        self.store.writer.check_embedder(name)
        return self.embedder_named(name)
