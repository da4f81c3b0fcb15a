"""What all the calls of one `Memory` share: its store, its embedder and ranker, its folders and its clock."""

import functools
import json
import logging
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, tzinfo
from typing import Any
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from traversal.background import Workers, stop_if_cancelled
from traversal.budget.limits import Budget
from traversal.bundled import Bundle
from traversal.documents import Module, View
from traversal.errors import UsageError
from traversal.ingest.folders import Folders, check_name
from traversal.ingest.formats import FileReaders
from traversal.ingest.formats.custom import ReadFile
from traversal.models import encoders, local
from traversal.models.cache import ModelCache
from traversal.protocols import Embedder, Ranker
from traversal.retrieval.corpus import Corpus
from traversal.settings import Settings
from traversal.store import Store
from traversal.store.sources import Root
from traversal.text.dates import moment
from traversal.trace.events import Event
from traversal.trace.spans import OpenSpan, Span

_log = logging.getLogger("traversal")


class Watcher:
    """Hears what a `Memory` is doing. The CLI draws it; by default, notices go to the `traversal` logger."""

    def notice(self, text: str) -> None:
        """Hears what the user should know before it happens, such as a download."""
        _log.warning("%s", text)

    def progress(self, name: str, done: float) -> None:
        """Hears what share of a long piece of work is done."""

    def event(self, run: str, event: Event) -> None:
        """Hears each event of a run."""

    def interrupted(self, known: Any) -> None:
        """Hears the result so far of a run that is being cancelled."""


@dataclass(frozen=True)
class OwnParts:
    """The objects that an application has passed to `Memory`. What can be named in text is in the settings."""

    embedder: object = None
    ranker: object = None
    formats: Mapping[str, ReadFile] = field(default_factory=dict)
    callbacks: object = None
    tracer_provider: Any = None
    clock: Callable[[], datetime] | None = None


class Services:
    """The long-lived parts behind a `Memory`. What belongs to a single call is in `request.py`."""

    def __init__(
        self, settings: Settings, own: OwnParts, modules: list[str] | None, after_question: Callable[..., list[str]]
    ) -> None:
        """`after_question` learns from a run that has ended, and returns warnings."""
        self.settings, self.own, self.after_question = settings, own, after_question
        self.watcher = Watcher()
        self.bundle = Bundle(settings.overrides)
        self.tools: dict[tuple[int, str], Callable[[str], Awaitable[object]]] = {}
        self.model_cache = ModelCache(settings.models, lambda text: self.watcher.notice(text))
        self.reader = local.LocalReader(local.READER, self.model_cache)
        self._embedders: dict[str, Embedder] = {}
        # A wrong part is refused before the store is made.
        readers = FileReaders(own.formats)
        self.embedder_name = settings.embedder
        """The one that the user has asked for, if any."""
        if own.embedder is not None:
            self.embedder_name = self.open_embedder(own.embedder).name
        if own.ranker is not None:
            _ = self.ranker
        self.root_span(None)
        self.store = Store(settings.store, settings.chroma_url)
        self.workers = Workers(settings.store)
        self.owner, self._opened_on = "", list[int]()
        if modules is not None:
            self._open_on(modules)
        self.zone = self._zone()
        self.folders = Folders(self.store, self.embedder, self.progress, self.zone, self.own_module, readers)

    # Modules

    def _open_on(self, names: list[str]) -> None:
        """Runs, saved answers and identity belong to the set of modules as a whole."""
        store = self.store
        if not names:
            raise UsageError("The list of modules is empty; name at least one, or give None for all.")
        with store.writer.transaction():
            self._opened_on = [store.sources.ensure_module(check_name(name)) for name in names]
            for module in store.sources.modules():
                if module.id in self._opened_on:
                    # A module with a policy stays, even while it is empty.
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
        """For what touches the whole store."""
        if self.owner:
            raise UsageError(f"A Memory that was opened on some modules cannot {act}; open the whole store.")

    def view(self) -> View:
        """All that this `Memory` can reach, in every frame."""
        return View(tuple(self.store.sources.modules()), owner=self.owner, any_frame=True)

    def roots(self, modules: Sequence[Module]) -> list[Root]:
        """The added paths that feed these modules."""
        families = {module.family for module in modules}
        return [root for root in self.store.sources.roots() if root.module in families]

    # Models

    def open_embedder(self, given: object) -> Embedder:
        """The embedder for a name or an object. It can be asked for by its name from then on."""
        if isinstance(given, str) and given in self._embedders:
            return self._embedders[given]
        embedder = encoders.open_embedder(given, self.model_cache, self.settings.embedder_api_base, self._check_vectors)
        self._embedders[embedder.name] = embedder
        return embedder

    def _check_vectors(self, name: str, dimensions: int) -> None:
        if name == self.store.writer.embedder():
            self.store.writer.check_dimensions(name, dimensions)

    def embedder(self) -> Embedder:
        """The store's own, unless the user has asked for one; then the two must agree."""
        name = self.embedder_name or self.store.writer.embedder() or local.EMBEDDER
        self.store.writer.check_embedder(name)
        return self.open_embedder(name)

    @functools.cached_property
    def ranker(self) -> Ranker:
        """The ranker of every walk and search."""
        given = (self.settings.ranker or local.RANKER) if self.own.ranker is None else self.own.ranker
        return encoders.open_ranker(given, self.model_cache, self.settings.ranker_api_base)

    def corpus(self, view: View) -> Corpus:
        """A new way into the store for one run."""
        now = self.now().astimezone(self.zone)
        return Corpus(self.store, view, self.embedder(), self.ranker, now, self.settings.route)

    def filled(self, budget: Budget) -> Budget:
        """A budget with the limits that it lacks taken from its preset."""
        return budget.filled(self.bundle, self.settings.budget)

    # Time

    def _zone(self) -> tzinfo | None:
        """Once named, it stays with the store. None is this machine's."""
        stored = self.store.database.meta("timezone")
        name = self.settings.timezone or stored
        try:
            zone = ZoneInfo(name) if name else None
        except (ZoneInfoNotFoundError, ValueError, OSError):
            raise UsageError(f"There is no time zone {name!r}; name one like Europe/Oslo.") from None
        if name and name != stored:
            self.store.database.set_meta("timezone", name)
        return zone

    def today(self) -> date:
        """The date in the store's time zone."""
        return self.now().astimezone(self.zone).date()

    def now(self) -> datetime:
        """The time by the application's clock, or else the machine's."""
        return moment(self.own.clock() if self.own.clock else datetime.now(UTC), self.zone)

    # Listeners

    def progress(self, name: str, done: float) -> None:
        """Reports on long work, which ends here if it has been cancelled."""
        stop_if_cancelled()
        self.watcher.progress(name, done)

    def root_span(self, callbacks: object) -> Span:
        """What one call's spans hang from. `callbacks` are the call's own, if it has any."""
        sinks: list[OpenSpan] = []
        if handlers := self.own.callbacks if callbacks is None else callbacks:
            from traversal.trace.callbacks import CallbackSpan

            sinks.append(CallbackSpan.of(handlers))
        if self.settings.telemetry:
            from traversal.trace.otel import OtelSpan

            sinks.append(OtelSpan.current(self.own.tracer_provider))
        return Span(sinks, self.settings.telemetry_text)
