"""The store, models and folders that one `Memory` works with."""

import json
import logging
from collections.abc import Awaitable, Callable, Sequence
from datetime import UTC, date, datetime, tzinfo
from typing import Any
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from traversal.bundled import Bundle
from traversal.documents import Module, View
from traversal.errors import UsageError
from traversal.ingest.folders import Folders, check_name
from traversal.ingest.formats import FileReaders
from traversal.models import local
from traversal.models.cache import ModelCache
from traversal.models.embedders import Embedder, embedder
from traversal.retrieval.corpus import Corpus
from traversal.runner.background import stop_if_cancelled
from traversal.settings import Settings
from traversal.store import Store
from traversal.store.sources import Root
from traversal.text.dates import moment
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


class Services:
    def __init__(self, settings: Settings, clock: Callable[[], datetime] | None, modules: list[str] | None) -> None:
        self.settings, self.watcher, self._clock = settings, Watcher(), clock or (lambda: datetime.now(UTC))
        self.bundle = Bundle(settings.overrides)
        self.store = Store(settings.store, settings.chroma_url)
        self.owner, self._opened_on = "", list[int]()
        if modules is not None:
            self._open_on(modules)
        self.zone = self._zone()
        self.tools: dict[tuple[int, str], Callable[[str], Awaitable[object]]] = {}
        self.model_cache = ModelCache(settings.models, lambda text: self.watcher.notice(text))
        self.ranker = local.Ranker(local.RANKER, self.model_cache)
        self.reader = local.Reader(local.READER, self.model_cache)
        self.folders = Folders(self.store, self.embedder, self.progress, self.zone, self.own_module, FileReaders())
        self._embedders: dict[str, Embedder] = {}

    def _open_on(self, names: list[str]) -> None:
        """Runs, saved answers and identity belong to the set of modules as a whole."""
        store = self.store
        if not names:
            raise UsageError("The list of modules is empty; name at least one, or give None for all.")
        with store.writer.transaction():
            self._opened_on = [store.sources.ensure_module(check_name(name)) for name in names]
            for module in (module for module in store.sources.modules() if module.id in self._opened_on):
                store.modules.set_policy(module.id, store.modules.policy(module))
        store.sources.scope = set(self._opened_on)
        self.owner = json.dumps(sorted(store.sources.scope))

    def own_module(self) -> str:
        """Where things go when no module is named."""
        if not self.owner:
            return "episodes"
        names = {module.id: module.name for module in self.store.sources.modules()}
        if not names.keys() >= set(self._opened_on):
            raise UsageError("A module of this Memory has been dropped; open a new one.")
        return names[self._opened_on[0]]

    def module_named(self, name: str) -> Module:
        """The module of this name. The error for an unknown name lists the known ones."""
        modules = {module.name: module for module in self.store.sources.modules()}
        if name not in modules:
            raise UsageError(f"There is no module {name!r}; choose from {', '.join(modules) or 'none yet'}.")
        return modules[name]

    def refuse_if_scoped(self, act: str) -> None:
        if self.owner:
            raise UsageError(f"A Memory that was opened on some modules cannot {act}; open the whole store.")

    def corpus(self, view: View) -> Corpus:
        return Corpus(
            self.store, view, self.embedder(), self.ranker, self.now().astimezone(self.zone), self.settings.route
        )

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

    def roots(self, modules: Sequence[Module]) -> list[Root]:
        """Those that feed these modules."""
        return [root for root in self.store.sources.roots() if root.module in {module.family for module in modules}]

    def progress(self, name: str, done: float) -> None:
        stop_if_cancelled()
        self.watcher.progress(name, done)

    def embedder_named(self, name: str) -> Embedder:
        if name not in self._embedders:
            self._embedders[name] = embedder(name, self.model_cache, self.settings.embedder_api_base)
        return self._embedders[name]

    def embedder(self) -> Embedder:
        """The store's own, unless the settings name one; then the two must agree."""
        name = self.settings.embedder or self.store.writer.embedder() or local.EMBEDDER
        self.store.writer.check_embedder(name)
        return self.embedder_named(name)
