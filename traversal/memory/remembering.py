"""Memories that come from a call and not from a file: episodes, tools, identity and the scratchpad."""

import re
import uuid
from dataclasses import replace

from traversal.documents import Passage
from traversal.errors import UsageError
from traversal.ingest import episodes
from traversal.ingest.folders import check_name
from traversal.memory.adding import put
from traversal.memory.inspecting import passages_of
from traversal.results import Remembered, ScratchNote, Scratchpad
from traversal.runner.services import Services
from traversal.text import frames, words
from traversal.text.dates import When, moment
from traversal.text.words import normalize_text

MAX_TEXT = 1_000_000
MAX_IDENTITY = 8000
_RECALLED_LINE = re.compile(r"^- \[[^\]\n]{2,80}\] (.+)$\n?", re.M)


def _checked(text: str, what: str, limit: int) -> str:
    if not isinstance(text, str) or not text.strip():
        raise UsageError(f"The {what} is empty; give some text.")
    if len(text) > limit:
        raise UsageError(f"The {what} has {len(text):,} characters; shorten it to {limit:,}.")
    return normalize_text(text).strip()


def _new_part(services: Services, text: str) -> str:
    """Without what `context` gave out: its whole block, or lines copied from it."""
    text = episodes.without_recalled(text)
    return _RECALLED_LINE.sub(
        lambda line: "" if services.store.catalog.holds(services.view(), line[1]) else line[0], text
    ).strip()


def _latest(services: Services, passage: Passage) -> Passage:
    """The last of its corrections, or itself."""
    catalog, view = services.store.catalog, services.view()
    newer = (id for id, is_newer in catalog.corrections(passage.document_id) if is_newer)
    found = catalog.passages(view, catalog.passages_in_documents(view, newer, 1)).values()
    return next((_latest(services, correction) for correction in found), passage)


def remember(
    services: Services,
    text: str,
    at: When | None,
    id: str | None,
    module: str | None,
    frame: str | None,
    speaker: str,
    replaces: str | None,
) -> Remembered:
    when, text = moment(at, services.zone) if at else services.now(), _checked(text, "episode", MAX_TEXT)
    id = f"e-{uuid.uuid4().hex[:8]}" if id is None else check_name(str(id))
    frame, old = frames.normalize_frame(frame or services.settings.frame or ""), None
    if replaces:
        old, *others = passages_of(services, replaces)
        if (
            old.document == id
            or module not in (None, old.module)
            or any(p.document_id != old.document_id for p in others)
        ):
            raise UsageError(f"{replaces!r} must name one earlier document, in the module of the correction.")
        if (old := _latest(services, old)).document == id:
            raise UsageError(f"{id!r} cannot replace itself; give the correction another id.")
        module, frame = old.module, frame or old.frame
    for document_id, *_ in services.store.catalog.find(id):
        for same in services.store.catalog.passages(
            services.view(), services.store.catalog.passages_in_document(services.view(), document_id, 0, 0)
        ).values():
            if same.module == (module or services.own_module()) and (latest := _latest(services, same)) != same:
                raise UsageError(f"{id!r} has been replaced by {latest.document!r}; correct it with --replaces {id}.")
    speaker = "assistant" if speaker.strip().lower() == "assistant" else words.shorten(normalize_text(speaker), 80)
    new = _new_part(services, text)
    document = episodes.episode(id, [episodes.Turn(new, speaker, when)], services.zone)
    if not document.chunks:
        return Remembered(
            id=None, module=None, at=when, warnings=["All of it is recalled context, so nothing was stored."]
        )
    document.chunks = [replace(cut, frame=frame) for cut in document.chunks]
    _, name = put(services, module, [document], old.document_id if old else None)
    return Remembered(id=id, module=name, at=when, warnings=["Recalled context was left out."] * (new != text))


def tool(services: Services, name: str, description: str, module: str | None) -> tuple[int, str]:
    """Stores the memory that unlocks a tool, and returns the key under which runs look the tool up."""
    document = episodes.episode(check_name(name), [episodes.Turn(_checked(description, "description", 2000))], None)
    document.chunks = [replace(cut, moment=None, frame=services.settings.frame) for cut in document.chunks]
    document.kind, document.title = "tool", name
    return put(services, module, [document])[0], document.id


def identity(services: Services, text: str | None) -> str:
    if text is not None:
        services.store.layers.set_identity(services.owner, text.strip() and _checked(text, "identity", MAX_IDENTITY))
    return services.store.layers.identity(services.owner)


def scratch(services: Services, text: str | None, failed: bool, clear: bool) -> Scratchpad:
    layers = services.store.layers
    with services.store.writer.transaction():
        if clear:
            layers.clear_notes(services.owner)
        if text is not None:
            layers.note(services.owner, words.squeeze(_checked(text, "note", MAX_TEXT)), failed)
    return Scratchpad(
        notes=[ScratchNote(text=note, failed=is_failure) for _, is_failure, note in layers.notes(services.owner)]
    )
