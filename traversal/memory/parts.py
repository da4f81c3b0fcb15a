"""The store, models and folders that one `Memory` works with."""

import logging
from collections.abc import Awaitable, Callable
from datetime import UTC, date, datetime, tzinfo
from typing import Any
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from traversal.bundled import Bundle
from traversal.dates import moment
from traversal.documents import View
from traversal.errors import UsageError
from traversal.ingest.folders import Folders
from traversal.memory.background import stop_if_cancelled
from traversal.models import local
from traversal.models.embedders import Embedder, embedder
from traversal.models.shelf import Shelf
from traversal.settings import Settings
from traversal.store import Store
from traversal.store.sources import Root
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
        self.settings, self.watcher, self._clock = settings, Watcher(), clock or (lambda: datetime.now(UTC))
        self.owner, self.own_module = "", "episodes"
        self.bundle = Bundle(settings.overrides)
        self.store = Store(settings.store)
        self.zone = self._zone()
        self.tools: dict[tuple[int, str], Callable[[str], Awaitable[object]]] = {}
        self.shelf = Shelf(settings.models, lambda text: self.watcher.notice(text))
        self.ranker = local.Ranker(local.RANKER, self.shelf)
        self.reader = local.Reader(local.READER, self.shelf)
        self.folders = Folders(self.store, self.embedder, self.progress, self.zone)
        self._embedders: dict[str, Embedder] = {}

    def _zone(self) -> tzinfo | None:
        """Once named, it stays with the store. None is this machine's."""
        database, named = self.store.database, self.settings.timezone
        try:
            zone = ZoneInfo(name) if (name := named or database.meta("timezone")) else None
        except (ZoneInfoNotFoundError, ValueError, OSError):
            raise UsageError(f"There is no time zone {name!r}; name one like Europe/Oslo.") from None
        if named and named != database.meta("timezone"):
            database.set_meta("timezone", named)
        return zone

    def today(self) -> date:
        return self.now().astimezone(self.zone).date()

    def now(self) -> datetime:
        return moment(self._clock(), self.zone)

    def view(self) -> View:
        """Of all that this `Memory` can reach."""
        return View(tuple(self.store.sources.modules()), owner=self.owner, any_frame=True)

    def roots(self) -> list[Root]:
        return self.store.sources.roots()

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
