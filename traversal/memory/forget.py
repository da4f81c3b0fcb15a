"""`forget`: lists all that the store holds on a topic, and erases it once that is confirmed."""

import json
from collections.abc import Callable, Iterator
from dataclasses import replace

from traversal import results
from traversal.consolidation import statements
from traversal.documents import Passage, View
from traversal.errors import UsageError
from traversal.ingest import cutting, forgotten_text
from traversal.memory import revising
from traversal.memory.topics import Topic, with_replies
from traversal.retrieval.facts import StandingFacts
from traversal.runner.services import Services
from traversal.store.records.tombstones import ANY_MODULE
from traversal.text import words
from traversal.text.pieces import pieces, without
from traversal.text.words import counted

Confirm = bool | Callable[[results.Forgotten], bool]
_LONGEST_TOPIC = 300


def forget(services: Services, text: str, module: str | None, confirm: Confirm) -> results.Forgotten:
    """Finds what is on a topic, in every frame. If `confirm` is true, or says yes to that list, just that is erased."""
    if not isinstance(text, str) or len(text) > _LONGEST_TOPIC:
        raise UsageError(f"Give the topic as a text of at most {_LONGEST_TOPIC} characters.")
    if not isinstance(confirm, bool) and not callable(confirm):
        raise UsageError(f"confirm is {confirm!r}; give True, False or a function.")
    store, view = services.store, _own_view(services, module)
    synced = services.folders.sync(services.roots(view.modules))
    store.vectors.refresh(view.modules)
    statements.catch_up(services, view)
    topic = Topic(services.corpus(view), words.normalize_text(text))
    said = _InEpisodes(services, view, topic)
    asked = _InOwnersRecords(services, view, topic, of_one_module=module is not None)
    found = results.Forgotten(
        topic=text,
        episodes=said.citations(),
        facts=said.facts(),
        metadata=list(dict.fromkeys(value for values in said.metadata.values() for value in values)),
        questions=asked.questions,
        notes=[note.text for note in asked.notes],
        histories=list(dict.fromkeys(message for messages in asked.histories.values() for message in messages)),
        warnings=[*synced.warnings, *said.what_stays(), *asked.what_stays()],
    )
    if found.is_empty or not (confirm(found) if callable(confirm) else confirm):
        return found
    with store.writer.transaction():
        said.erase(in_any_module=module is None and not services.owner)
        asked.erase()
        store.vectors.request_erasure()
        store.writer.request_purge()
    found.warnings += services.folders.purge_and_refresh().warnings
    return found.model_copy(update={"erased": True})


def _own_view(services: Services, module: str | None) -> View:
    """The modules that may be changed, with what any compression has masked."""
    modules = services.view().modules if module is None else services.with_parts(services.writable_module(module))
    writable = tuple(replace(one, version=0) for one in modules if services.store.sources.is_writable(one.id))
    view, left_out = services.gate.narrow(replace(services.view(), modules=writable), services.search_models())
    if left_out:
        raise UsageError(
            f"{left_out[0].name} is local-only, and the embedder or ranker is hosted; name another module."
        )
    return view


class _InEpisodes:
    """What a view's episodes hold on a topic, in their text and in their metadata."""

    def __init__(self, services: Services, view: View, topic: Topic) -> None:
        self._services, self._topic, self._corpus = services, topic, topic.corpus
        passages = topic.passages()
        on_topic = {one: topic.pieces_of(one) for one in passages if one.kind == "episode"}
        self._telling = {piece.key for one, own in on_topic.items() for piece in own if topic.is_told_in(one, piece)}
        self._found = with_replies(self._corpus, on_topic)
        self._other_documents = {one.document for one in passages if one.kind != "episode"}
        self.metadata: dict[int, list[str]] = {}
        """The names and values on the topic, by document."""
        for row in services.store.catalog.documents([module.id for module in view.modules]):
            values = list(filter(topic.is_named_in, _texts_in(json.loads(row.metadata))))
            if values and row.kind == "episode":
                self.metadata[row.id] = values
            elif values:
                self._other_documents.add(row.name)

    def citations(self) -> list[results.Citation]:
        """One for each stretch of text that goes."""
        citations = []
        for passage, own in self._found.items():
            spans: list[tuple[int, int]] = []
            for piece in own:
                is_next = spans and not any(map(str.isalpha, passage.text[spans[-1][1] : piece.start]))
                spans.append((spans.pop()[0] if is_next else piece.start, piece.end))
            for start, end in spans or [(0, len(passage.text))]:
                citations.append(results.Citation.of(passage, start, passage.text[start:end]))
        return citations

    def facts(self) -> list[str]:
        """The standing facts that go with that text."""
        by_id = {passage.id: own for passage, own in self._found.items()}
        facts = [fact for fact in StandingFacts.of(self._corpus).facts if fact.is_clear and fact.passage in by_id]
        return [
            fact.text
            for fact in facts
            if any(piece.start < fact.end and fact.start < piece.end for piece in by_id[fact.passage])
        ]

    def what_stays(self) -> Iterator[str]:
        """Warnings about what `forget` does not reach."""
        if documents := sorted(self._other_documents):
            listed = words.shorten(", ".join(documents), 200)
            yield f"`forget` leaves {counted(len(documents), 'document')} on this, for `remove`: {listed}."
        if files := sorted({one.path for one in self._found if one.path}):
            yield f"No file is changed, so the text stays in {words.shorten(', '.join(files), 200)}."

    def erase(self, in_any_module: bool) -> None:
        """Cuts it out of the stored documents, and keeps it from coming back from their files."""
        store = self._services.store
        by_document: dict[int, list[Passage]] = {id: [] for id in self.metadata}
        for passage in self._found:
            by_document.setdefault(passage.document_id, []).append(passage)
        for id, passages in by_document.items():
            if not (stored := revising.load(self._services, id)):
                continue
            positions = {passage.id: position for position, passage in enumerate(stored.passages)}
            if not all(passage.id in positions for passage in passages):
                raise UsageError(f"{stored.document.id} has changed meanwhile, so nothing was erased; forget again.")
            gone = {positions[passage.id]: self._found[passage] for passage in passages}
            labels = forgotten_text.hashes_of_labels([*self.metadata.get(id, ()), *self._labels(passages)])
            if stored.file:
                hashes = labels | forgotten_text.hashes_of(stored.document, gone, self._telling)
                family = stored.passages[0].family
                store.forgotten.add_text(family, hashes)
                if in_any_module and family not in store.sources.tenants():
                    store.forgotten.add_text(ANY_MODULE, hashes)
            cutting.cut(stored.document, gone)
            forgotten_text.ForgottenText(labels).cut_labels(stored.document)
            revising.store_again(self._services, stored)

    def _labels(self, passages: list[Passage]) -> set[str]:
        """The titles and headings above some passages that name the topic."""
        labels = {label for one in passages for label in (one.title, *one.heading.split(" > ")) if label != one.speaker}
        return set(filter(self._topic.is_named_in, labels))


def _texts_in(value: object) -> Iterator[str]:
    """Every name and string in some metadata."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in [*value, *value.values()] if isinstance(value, dict) else value:
            yield from _texts_in(item)


class _InOwnersRecords:
    """What the past questions, their histories and the scratchpads hold on a topic."""

    def __init__(self, services: Services, view: View, topic: Topic, of_one_module: bool) -> None:
        store, owner = services.store, services.owner
        self._store, self._topic = store, topic

        def is_ours(other: str) -> bool:
            """In a store that is opened whole, naming a module leaves other tenants' records alone."""
            if owner or other == owner:
                return other == owner
            return not of_one_module or view.modules[0].family in json.loads(other or "[]")

        self._owners = list(filter(is_ours, store.layers.owners()))
        runs = [run for run in store.journal.summaries(owner) if is_ours(run.owner)]
        kept = [item for item in store.derived.questions(view) if is_ours(item.owner)]
        questions = list(dict.fromkeys([*(run.question for run in runs), *(item.text for item in kept)]))
        self.questions = [question for question, is_on in zip(questions, topic.among(questions), strict=True) if is_on]
        self._runs = [run.id for run in runs if run.question in self.questions]
        self._kept = [item.id for item in kept if item.text in self.questions]
        notes = [note for one in self._owners for note in store.layers.notes(one)]
        are_on = topic.among([note.text for note in notes])
        self.notes = [note for note, is_on in zip(notes, are_on, strict=True) if is_on]
        self.histories: dict[str, list[str]] = {}
        """The messages on the topic, by run."""
        for run, other, history in store.journal.histories(owner):
            messages = [message["content"] for message in history if topic.is_named_in(message["content"])]
            if messages and is_ours(other):
                self.histories[run] = messages

    def what_stays(self) -> Iterator[str]:
        """Warnings about what `forget` does not reach."""
        if any(self._topic.is_named_in(self._store.layers.identity(owner)) for owner in self._owners):
            yield "The identity names this too; change it with `traversal identity`."

    def erase(self) -> None:
        """A run whose history is on the topic goes whole, since its own question may have been completed from that."""
        self._store.journal.delete_with_questions([*self._runs, *self.histories])
        self._store.derived.delete(self._kept)
        for note in self.notes:
            named = [piece for piece in pieces(note.text) if self._topic.is_named_in(piece.key)]
            self._store.layers.shorten_note(note.id, without(note.text, named) if named else "")
