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
from traversal.text import frames, secrets, words
from traversal.text.dates import When, moment
from traversal.text.words import normalize_text

_MAX_TEXT_CHARACTERS = 1_000_000
_MAX_IDENTITY_CHARACTERS = 8000
_MAX_DESCRIPTION_CHARACTERS = 2000
_MAX_SPEAKER_CHARACTERS = 80
_RECALLED_LINE = re.compile(r"^- \[[^\]\n]{2,80}\] (.+)$\n?", re.M)
"""A line in the form that `context` writes: `- [label] text`."""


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
    """Stores a text as an episode, or as a correction of the document that it `replaces`.

    Text that `context` gave out is left out, so that an agent does not store its own recollections again.
    """
    when = moment(at, services.zone) if at else services.now()
    text = _clean_text(text, "episode", _MAX_TEXT_CHARACTERS)
    id = f"e-{uuid.uuid4().hex[:8]}" if id is None else check_name(str(id))
    frame = frames.normalize_frame(frame or services.settings.frame or "")
    replaced_document = None
    if replaces:
        replaced = _passage_to_replace(services, replaces, id)
        replaced_document = replaced.document_id
        module = module_of_correction(services, replaced, module)
        frame = frame or replaced.frame
    _refuse_if_replaced(services, id, module)

    speaker = _normalize_speaker(speaker)
    new_text = _strip_recalled(services, text)
    document = episodes.episode(id, [episodes.Turn(new_text, speaker, when)], services.zone)
    if not document.chunks:
        return Remembered(
            id=None, module=None, at=when, warnings=["All of it is recalled context, so nothing was stored."]
        )
    document.chunks = [replace(chunk, frame=frame) for chunk in document.chunks]
    _, module_name = put(services, module, [document], replaced_document)
    warnings = [] if new_text == text else ["Recalled context was left out."]
    if secrets.MASK not in text and any(secrets.MASK in chunk.text for chunk in document.chunks):
        warnings.append("A password or key was masked; only a local-only module with --keep-secrets keeps them.")
    return Remembered(id=id, module=module_name, at=when, warnings=warnings)


def tool(services: Services, name: str, description: str, module: str | None) -> tuple[int, str]:
    """Stores the memory that unlocks a tool, and returns the key under which runs look the tool up."""
    id = check_name(name)
    description = _clean_text(description, "description", _MAX_DESCRIPTION_CHARACTERS)
    document = episodes.episode(id, [episodes.Turn(description)], None)
    # With no moment, it stays out of the chain of episodes.
    document.chunks = [replace(chunk, moment=None, frame=services.settings.frame) for chunk in document.chunks]
    document.kind = "tool"
    document.title = name
    module_id, _ = put(services, module, [document])
    return module_id, document.id


def identity(services: Services, text: str | None) -> str:
    """Returns the agent's description of itself, after setting it if `text` is given. Blank text clears it."""
    if text is not None:
        cleaned = secrets.mask(_clean_text(text, "identity", _MAX_IDENTITY_CHARACTERS)) if text.strip() else ""
        with services.store.writer.transaction():
            had_one = services.store.layers.identity(services.owner) not in ("", cleaned)
            services.store.layers.set_identity(services.owner, cleaned)
            if had_one:
                services.store.writer.request_purge()
        services.store.writer.purge()
    return services.store.layers.identity(services.owner)


def scratch(services: Services, text: str | None, failed: bool, clear: bool) -> Scratchpad:
    """Returns the scratchpad, after clearing it if asked, and then adding `text` as a note if it is given."""
    if failed and text is None:
        raise UsageError("There is no note to mark as a failure; give its text.")
    layers = services.store.layers
    with services.store.writer.transaction():
        if clear:
            layers.clear_notes(services.owner)
            services.store.writer.request_purge()
        if text is not None:
            note = secrets.mask(_clean_text(text, "note", _MAX_TEXT_CHARACTERS))
            layers.note(services.owner, words.squeeze(note), failed)
    services.store.writer.purge()
    notes = [ScratchNote(text=note, failed=is_failure) for _, is_failure, note in layers.notes(services.owner)]
    return Scratchpad(notes=notes)


def _clean_text(text: str, what: str, limit: int) -> str:
    """Normalizes a caller's text, and refuses it if it is empty or too long. `what` names it in the error."""
    if not isinstance(text, str) or not text.strip():
        raise UsageError(f"The {what} is empty; give some text.")
    if len(text) > limit:
        raise UsageError(f"The {what} has {len(text):,} characters; shorten it to {limit:,}.")
    return normalize_text(text).strip()


def _normalize_speaker(speaker: str) -> str:
    if speaker.strip().lower() == "assistant":
        return "assistant"
    return words.shorten(normalize_text(speaker), _MAX_SPEAKER_CHARACTERS)


def _strip_recalled(services: Services, text: str) -> str:
    """Removes what `context` gave out: its whole block, or lines copied from it."""

    def keep_if_new(line: re.Match[str]) -> str:
        return "" if services.store.catalog.holds(services.view(), line[1]) else line[0]

    return _RECALLED_LINE.sub(keep_if_new, episodes.without_recalled(text)).strip()


def _passage_to_replace(services: Services, replaces: str, id: str) -> Passage:
    """Finds what the correction `id` replaces: the document named, or its latest correction if it has one."""
    named, *others = passages_of(services, replaces)
    is_one_document = all(passage.document_id == named.document_id for passage in others)
    if named.document == id or not is_one_document:
        raise UsageError(f"{replaces!r} must name one earlier document, other than the correction.")
    latest = _latest_correction(services, named)
    if latest.document == id:
        raise UsageError(f"{id!r} cannot replace itself; give the correction another id.")
    return latest


def module_of_correction(services: Services, replaced: Passage, asked: str | None) -> str:
    """A tenant's correction stays in its own module, where no one else sees it. Any other joins what it corrects."""
    module = replaced.module
    if services.owner and services.module_named(services.own_module()).family != replaced.family:
        module = services.own_module()
        is_private = services.gate.clearance([replaced.module_id]).is_private()
        if is_private and not services.module_named(module).local_only:
            raise UsageError(f"{replaced.module!r} is local-only and {module!r} is not; make it so, then correct this.")
    if asked not in (None, module):
        raise UsageError(f"This correction belongs in the module {module!r}; leave the module out.")
    return module


def _refuse_if_replaced(services: Services, id: str, module: str | None) -> None:
    """Refuses to write over a document that has a correction, which would hide the new text."""
    catalog = services.store.catalog
    for document_id, *_ in catalog.find(id):
        view = services.view()
        first_ids = catalog.passages_in_document(view, document_id, 0, 0)
        for existing in catalog.passages(view, first_ids).values():
            if existing.module != (module or services.own_module()):
                continue
            latest = _latest_correction(services, existing)
            if latest != existing:
                raise UsageError(f"{id!r} has been replaced by {latest.document!r}; correct it with --replaces {id}.")


def _latest_correction(services: Services, passage: Passage) -> Passage:
    """Follows a passage's corrections to the last one. A passage with none is its own latest."""
    catalog, view = services.store.catalog, services.view()
    newer = [id for id, is_newer in catalog.corrections(passage.document_id) if is_newer]
    corrections = list(catalog.passages(view, catalog.passages_in_documents(view, newer, 1)).values())
    return _latest_correction(services, corrections[0]) if corrections else passage
