"""Memories that come from a call and not from a file: episodes, identity, notes, and corrections of standing facts."""

import functools
import re
import uuid
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from traversal import results
from traversal.consolidation.facts import Statement, catch_up
from traversal.documents import Passage
from traversal.errors import UsageError
from traversal.formats import messages
from traversal.ingest import scan
from traversal.ingest.folders import check_name
from traversal.memory.adding import put
from traversal.memory.inspecting import passages_of
from traversal.results import Remembered, ScratchNote, Scratchpad
from traversal.retrieval.facts import Fact, StandingFacts, fact_table
from traversal.retrieval.facts.history import overtaking
from traversal.runner.options import ScopeOptions, check_known, new_scope
from traversal.runner.scope import sync_and_resolve
from traversal.runner.services import Services
from traversal.store.records.derived import Derived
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
    document = messages.episode(id, [messages.Turn(new_text, speaker, when)], services.zone)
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
    document = messages.episode(id, [messages.Turn(description)], None)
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

    return _RECALLED_LINE.sub(keep_if_new, messages.without_recalled(text)).strip()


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


def listed(services: Services, history: bool, options: Mapping[str, Any]) -> results.Facts:
    """The facts in a scope, by speaker and subject, and then in order of time. `history` adds those that have ended."""
    check_known(options, ScopeOptions)
    view, warnings = sync_and_resolve(services, new_scope(services, options), may_be_empty=True)
    catch_up(services, view)
    view, left_out = services.gate.narrow(view, services.search_models())
    warnings += [f"Left out because it is local-only, and the embedder is hosted: {one.name}." for one in left_out]
    corpus = services.corpus(view)
    standing = StandingFacts.of(corpus)
    later = functools.cache(lambda row: overtaking(standing, standing.facts[row]))
    rows: set[int] = set()
    for fact in standing.facts:
        ending = standing.ended_by(fact) or fact
        # What was taken back never held. What ends or overtakes a listed fact is listed too, however faint it is.
        if fact.is_clear and not ending.is_rejected:
            rows.update(one.row for one in [fact, ending, *later(fact.row)])
    chosen = [fact for fact in standing.facts if fact.row in rows and (history or not standing.ended_by(fact))]
    passages = services.store.catalog.passages(view, [fact.passage for fact in chosen])
    stale = services.folders.stale(passages.values())
    fresh = {id: passage for id, passage in passages.items() if passage.path not in stale}
    facts = [
        _described(standing, fact, later(fact.row), fresh[fact.passage]) for fact in chosen if fact.passage in fresh
    ]
    facts.sort(key=lambda fact: (fact.speaker or "", fact.subject))
    return results.Facts(facts=facts, warnings=[*warnings, *map(scan.withheld, sorted(stale))])


def _described(standing: StandingFacts, fact: Fact, later: list[Fact], passage: Passage) -> results.Fact:
    ending = standing.ended_by(fact)
    return results.Fact(
        id=f"a{fact.id}",
        text=fact.text,
        subject=standing.subject(fact),
        speaker=standing.who(fact) or None,
        status="ended" if ending else "maybe_overtaken" if later else "current" if fact.is_reviewed else "stated",
        since=fact.written,
        until=ending.written if ending else None,
        later=[f"a{one.id}" for one in ([ending] if ending else later)],
        author=fact.author or None,
        source=results.Citation.of(passage, fact.start, passage.text[fact.start : fact.end]),
    )


def drop(services: Services, id: str) -> results.Done:
    """Deletes a fact, and sees to it that its episode does not give it again."""
    store, (item, source) = services.store, _named(services, id)
    store.sources.require_writable(item.module)
    with store.writer.transaction():
        store.forgotten.add(source.family, item.key)
        store.derived.delete([item.id])
    return results.Done(message=f"{id} is no longer a standing fact. Its episode stays; `forget` erases that.")


def correct(services: Services, id: str, text: str) -> results.Done:
    """Ends a fact with a new statement, which is remembered as an episode."""
    item, source = _named(services, id)
    store = services.store
    if ending := fact_table(services.corpus(services.view())).endings.get(item.key):
        raise UsageError(f"{id} has been ended by a{ending.id}; correct that one.")
    module = module_of_correction(services, source, None)
    episode = remember(services, text, None, None, module, source.frame, source.speaker, None)
    if not episode.id:
        raise UsageError("The correction only repeats recalled context; say what holds now.")
    [(document, *_)] = store.catalog.find(episode.id)
    first = store.catalog.passages_in_document(services.view(), document, 0, 0)
    [passage] = store.catalog.passages(services.view(), first).values()
    whole = Statement(passage, 0, len(passage.text))
    fact = whole.as_fact(lasts=1, author="user", verdicts={item.key: True})
    store.derived.put([fact], services.embedder([passage.module_id]).embed)
    return results.Done(message=f"Ended {id}, and remembered what holds now as {episode.id}.")


def _named(services: Services, id: str) -> tuple[Derived, Passage]:
    is_id = isinstance(id, str) and id[:1] == "a" and id[1:].isdecimal() and len(id) < 19
    for item in services.store.derived.get([int(id[1:])] if is_id else []):
        sources = services.store.catalog.passages(services.view(), item.sources)
        if item.kind == "fact" and sources:
            return item, sources[item.sources[0]]
    raise UsageError(f"There is no fact {id!r}; `traversal facts` gives their ids.")
