"""What all the calls of one `Memory` share: its store, its embedder and ranker, its folders and its clock."""

import json
import logging
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, tzinfo
from typing import Any
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from traversal.agent.run import OwnTool
from traversal.background import Workers, stop_if_cancelled
from traversal.budget import Budget
from traversal.bundled import Bundle
from traversal.documents import Document, Module, View
from traversal.errors import UsageError
from traversal.formats import FileReaders
from traversal.formats.custom import ReadFile
from traversal.ingest.folders import Folders, check_name
from traversal.models import Embedder, Model, Ranker, encoders, local
from traversal.models.cache import ModelCache
from traversal.models.config import Rooms
from traversal.models.gate import Gate, GatedEmbedder, GatedRanker
from traversal.retrieval.corpus import Corpus
from traversal.settings import Settings
from traversal.store import Store
from traversal.store.records.passage_rows import searchable_chunk
from traversal.store.records.sources import Root
from traversal.text.dates import moment
from traversal.trace import OpenSpan, TraceSpan
from traversal.trace.events import Event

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
    """The long-lived parts behind a `Memory`. What belongs to a single call is in `options.py`."""

    def __init__(
        self,
        settings: Settings,
        own: OwnParts,
        modules: list[str] | None,
        read_only: list[str],
    ) -> None:
        self.settings, self.own = settings, own
        self.watcher = Watcher()
        self.bundle = Bundle(settings.overrides)
        self.tools: dict[tuple[int, str], OwnTool] = {}
        self.model_cache = ModelCache(settings.models, lambda text: self.watcher.notice(text))
        self.reader = local.LocalReader(local.READER, self.model_cache)
        self._embedders: dict[tuple[str, bool], Embedder] = {}
        self._rankers: dict[str, Ranker] = {}
        self.rooms: Rooms = {}
        # A wrong part is refused before the store is made.
        readers = FileReaders(own.formats)
        self.embedder_name = settings.embedder
        """The one that the user has asked for, if any."""
        if own.embedder is not None:
            self.embedder_name = self._open_embedder(own.embedder).name
        if own.ranker is not None:
            _ = self._ranker
        self.root_span(None)
        self.store = Store(settings.store, settings.chroma_url, settings.machine)
        self.workers = Workers(self.store.name)
        self.owner, self._own = "", list[int]()
        self.gate = Gate(self.store.sources.local_only_among)
        if modules is not None or read_only:
            self._open_on(modules or [], read_only)
        self.zone = self._zone()
        self.folders = Folders(self.store, self.embedder, self.progress, self.zone, self.own_module, readers)

    # Modules

    def _open_on(self, names: list[str], read_only: list[str]) -> None:
        """Runs, saved answers and identity belong to the set of modules as a whole."""
        store = self.store
        if not names and not read_only:
            raise UsageError("The list of modules is empty; name at least one, or give None for all.")
        shared = {self.module_named(name).id for name in read_only}
        own_names = [check_name(name) for name in names if name not in read_only]
        self._own = [store.sources.ensure_module(name) for name in own_names]
        store.sources.keep_for_tenant(self._own, shared)
        store.sources.scope, store.sources.read_only = {*self._own, *shared}, shared
        self.owner = json.dumps(sorted(store.sources.scope))

    def own_module(self) -> str:
        """Where things go when no module is named."""
        if not self.owner:
            return "episodes"
        names = {module.id: module.name for module in self.store.sources.modules()}
        if not names.keys() >= (self.store.sources.scope or set()):
            raise UsageError("A module of this Memory has been dropped; open a new one.")
        if not self._own:
            raise UsageError("All the modules of this Memory are read-only; open it on one of its own too.")
        return names[self._own[0]]

    def writable_module(self, name: str) -> Module:
        """The module of this name, for a change to it."""
        module = self.module_named(name)
        self.store.sources.require_writable(module.id)
        return module

    def with_parts(self, module: Module) -> list[Module]:
        """A module and the parts that it was split into."""
        return [other for other in self.store.sources.modules() if module.includes(other)]

    def module_named(self, name: str) -> Module:
        """The module of this name. The error for an unknown name lists the known ones."""
        sources = self.store.sources
        if (
            sources.scope is None
            and not sources.hides_local_only
            and isinstance(name, str)
            and (found := sources.named(name))
        ):
            return found
        modules = {module.name: module for module in sources.modules()}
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

    def embedder_named(self, given: object, modules: Iterable[int], is_plain: bool = False) -> Embedder:
        """The embedder for a name or an object, cleared for text from these modules."""
        return GatedEmbedder(self._open_embedder(given, is_plain), self.gate.clearance(modules))

    def _open_embedder(self, given: object, is_plain: bool = False) -> Embedder:
        """An object can be asked for by its name from then on."""
        if isinstance(given, str) and (given, is_plain) in self._embedders:
            return self._embedders[given, is_plain]
        address = self.settings.embedder_api_base
        embedder = encoders.open_embedder(given, self.model_cache, address, self._check_vectors, is_plain)
        self._embedders[embedder.name, is_plain] = embedder
        return embedder

    def _check_vectors(self, name: str, dimensions: int) -> None:
        if name == self.store.writer.embedder():
            self.store.writer.check_dimensions(name, dimensions)

    def embedder(self, modules: Iterable[int]) -> Embedder:
        """The store's embedder, cleared for text from these modules. One that the user asked for must be the same."""
        writer = self.store.writer
        if self.settings.multilingual is not None:
            writer.require_multilingual(self.settings.multilingual)
        stored = writer.embedder()
        name = self.embedder_name or stored or local.default_embedder(writer.is_multilingual())
        if name != stored:
            writer.check_embedder(name)
        return self.embedder_named(name, modules, writer.has_plain_vectors(name))

    def vectors_for(self, documents: Iterable[Document], modules: Iterable[int]) -> dict[str, bytes]:
        """The vector of each chunk of some modules' documents, by its searchable text. Stored ones are used again."""
        texts = [searchable_chunk(document, chunk) for document in documents for chunk in document.chunks]
        embedder, vectors = self.embedder(modules), self.store.writer.known_vectors(texts)
        if missing := [text for text in dict.fromkeys(texts) if text not in vectors]:
            embedder.prepare()
            vectors.update(zip(missing, (row.tobytes() for row in embedder.embed(missing)), strict=True))
        return vectors

    def ranker(self, modules: Iterable[int]) -> Ranker:
        """The ranker, cleared for text from these modules."""
        return GatedRanker(self._ranker, self.gate.clearance(modules))

    @property
    def _ranker(self) -> Ranker:
        if self.own.ranker is not None:
            name = ""
        else:
            name = self.settings.ranker or local.default_ranker(self.store.writer.is_multilingual())
        if name not in self._rankers:
            address = self.settings.ranker_api_base
            self._rankers[name] = encoders.open_ranker(name or self.own.ranker, self.model_cache, address)
        return self._rankers[name]

    def own_names(self) -> dict[str, Any]:
        """The names of the application's ranker and tools, which a run must find again when it is resumed."""
        ranker = None if self.own.ranker is None else self._ranker.name
        return {"own_ranker": ranker, "tools": sorted(name for _, name in self.tools)}

    def search_models(self) -> list[Model]:
        """The models that every search sends text to."""
        return [self.embedder(()), self.ranker(())]

    def corpus(self, view: View) -> Corpus:
        """A new way into the store for one run."""
        modules, now = [module.id for module in view.modules], self.now().astimezone(self.zone)
        return Corpus(self.store, view, self.embedder(modules), self.ranker(modules), now, self.settings.route)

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
        if zone is None and sys.platform == "win32":
            # Its own clock converts no time before 1970.
            import tzlocal

            return tzlocal.get_localzone()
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

    def root_span(self, callbacks: object) -> TraceSpan:
        """What one call's spans hang from. `callbacks` are the call's own, if it has any."""
        sinks: list[OpenSpan] = []
        if handlers := self.own.callbacks if callbacks is None else callbacks:
            from traversal.trace.callbacks import CallbackSpan

            sinks.append(CallbackSpan.of(handlers))
        if self.settings.telemetry:
            from traversal.trace.otel import OtelSpan

            sinks.append(OtelSpan.current(self.own.tracer_provider))
        return TraceSpan(sinks, self.settings.telemetry_text)
