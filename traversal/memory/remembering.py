"""Memories that come from a call and not from a file: episodes, tools, identity and the scratchpad."""

import re
import uuid
from dataclasses import replace

from traversal import frames, words
from traversal.dates import When, moment
from traversal.documents import Passage
from traversal.errors import UsageError
from traversal.ingest import episodes
from traversal.ingest.folders import check_name
from traversal.ingest.source import tidy
from traversal.memory.adding import put
from traversal.memory.inspecting import passages_of
from traversal.memory.parts import Parts
from traversal.results import Remembered, ScratchNote, Scratchpad

MAX_TEXT = 1_000_000
MAX_IDENTITY = 8000
_RECALLED_LINE = re.compile(r"^- \[[^\]\n]{2,80}\] (.+)$\n?", re.M)


def _checked(text: str, what: str, limit: int) -> str:
    if not isinstance(text, str) or not text.strip():
        raise UsageError(f"The {what} is empty; give some text.")
    if len(text) > limit:
        raise UsageError(f"The {what} has {len(text):,} characters; shorten it to {limit:,}.")
    return tidy(text).strip()


def _new_part(parts: Parts, text: str) -> str:
    """Without what `context` gave out: its whole block, or lines copied from it."""
    text = episodes.without_recalled(text)
    return _RECALLED_LINE.sub(
        lambda line: "" if parts.store.catalog.holds(parts.view(), line[1]) else line[0], text
    ).strip()


def _latest(parts: Parts, passage: Passage) -> Passage:
    """The last of its corrections, or itself."""
    catalog, view = parts.store.catalog, parts.view()
    newer = (id for id, is_newer in catalog.corrections(passage.document_id) if is_newer)
    found = catalog.passages(view, catalog.all_parts(view, newer, 1)).values()
    return next((_latest(parts, correction) for correction in found), passage)


def remember(
    parts: Parts,
    text: str,
    at: When | None,
    id: str | None,
    module: str | None,
    frame: str | None,
    speaker: str,
    replaces: str | None,
) -> Remembered:
    when, text = moment(at, parts.zone) if at else parts.now(), _checked(text, "episode", MAX_TEXT)
    id = f"e-{uuid.uuid4().hex[:8]}" if id is None else check_name(str(id))
    frame, old = frames.tidy(frame or parts.settings.frame or ""), None
    if replaces:
        old, *others = passages_of(parts, replaces)
        if (
            old.document == id
            or module not in (None, old.module)
            or any(p.document_id != old.document_id for p in others)
        ):
            raise UsageError(f"{replaces!r} must name one earlier document, in the module of the correction.")
        if (old := _latest(parts, old)).document == id:
            raise UsageError(f"{id!r} cannot replace itself; give the correction another id.")
        module, frame = old.module, frame or old.frame
    for document_id, *_ in parts.store.catalog.find(id):
        for same in parts.store.catalog.passages(
            parts.view(), parts.store.catalog.parts(parts.view(), document_id, 0, 0)
        ).values():
            if same.module == (module or parts.own_module()) and (latest := _latest(parts, same)) != same:
                raise UsageError(f"{id!r} has been replaced by {latest.document!r}; correct it with --replaces {id}.")
    speaker = "assistant" if speaker.strip().lower() == "assistant" else words.shorten(tidy(speaker), 80)
    new = _new_part(parts, text)
    document = episodes.episode(id, [episodes.Turn(new, speaker, when)], parts.zone)
    if not document.cuts:
        return Remembered(
            id=None, module=None, at=when, warnings=["All of it is recalled context, so nothing was stored."]
        )
    document.cuts = [replace(cut, frame=frame) for cut in document.cuts]
    _, name = put(parts, module, [document], old.document_id if old else None)
    return Remembered(id=id, module=name, at=when, warnings=["Recalled context was left out."] * (new != text))


def tool(parts: Parts, name: str, description: str, module: str | None) -> tuple[int, str]:
    """Stores the memory that unlocks a tool, and returns the key under which runs look the tool up."""
    document = episodes.episode(check_name(name), [episodes.Turn(_checked(description, "description", 2000))], None)
    document.cuts = [replace(cut, moment=None, frame=parts.settings.frame) for cut in document.cuts]
    document.kind, document.title = "tool", name
    return put(parts, module, [document])[0], document.id


def identity(parts: Parts, text: str | None) -> str:
    if text is not None:
        parts.store.layers.set_identity(parts.owner, text.strip() and _checked(text, "identity", MAX_IDENTITY))
    return parts.store.layers.identity(parts.owner)


def scratch(parts: Parts, text: str | None, failed: bool, clear: bool) -> Scratchpad:
    layers = parts.store.layers
    with parts.store.writer.together():
        if clear:
            layers.clear_notes(parts.owner)
        if text is not None:
            layers.note(parts.owner, words.squeeze(_checked(text, "note", MAX_TEXT)), failed)
    return Scratchpad(
        notes=[ScratchNote(text=note, failed=is_failure) for _, is_failure, note in layers.notes(parts.owner)]
    )
