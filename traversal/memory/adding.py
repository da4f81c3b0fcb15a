"""Bringing documents in, from paths, records or the descriptions of tools, and changing them where there is no file."""

import functools
import hashlib
import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from traversal.agent.run import OwnTool
from traversal.consolidation.curator import open_curator, write_questions
from traversal.consolidation.facts import Statement, catch_up, statements
from traversal.documents import Document, Passage, View
from traversal.errors import UsageError
from traversal.formats import fields
from traversal.formats.file_types import is_code
from traversal.formats.source import Source, Unreadable
from traversal.formats.tables.records import from_mappings
from traversal.ingest import Report
from traversal.ingest.folders import check_name
from traversal.ingest.masking import mask_document
from traversal.ingest.screening import Consent
from traversal.models.gate import may_leave
from traversal.runner.options import ModelOptions
from traversal.runner.services import Services
from traversal.store.records import catalog
from traversal.store.records.catalog import StoredDocument
from traversal.store.records.derived import Derived
from traversal.text import frames, languages

_LANGUAGE_SAMPLE = 40
"""Passages."""
_FOREIGN_SHARE = 0.25


def add(
    services: Services,
    paths: list[Path],
    module: str | None,
    exclude: Sequence[str] | None,
    local_only: bool | None,
    frame: str | None,
    encoding: str | None,
    keep_secrets: bool | None,
    questions: ModelOptions | None,
) -> Report:
    """Enrols and reads paths. `questions` are the options of the model that then writes question seeds."""
    if not paths:
        raise UsageError("No path was given; name a file or folder.")
    if keep_secrets and local_only is False:
        raise UsageError("Only a local-only module can keep its secrets; leave one of the two out.")
    if questions is not None and not open_curator(services, questions):
        raise UsageError("Question seeds need a chat model; give --model.")
    # An embedder that is not the store's is refused before the paths are enrolled.
    embedder = services.embedder(())
    if local_only and may_leave(embedder):
        raise UsageError(
            f"Local-only text cannot go to the embedder {embedder.name}, which is hosted; use a local one."
        )
    were_private = {one.id for one in services.view().modules if one.local_only}
    folders, consent = services.folders, Consent(paths, not_local_only=local_only is not None and not local_only)
    enrolled = folders.enrol(paths, module, exclude, local_only, frame, encoding, bool(keep_secrets))
    if keep_secrets is False or consent.not_local_only:
        _stop_keeping_secrets(services, paths, consent.not_local_only)
    report = folders.count(folders.sync(enrolled, consent=consent))
    read = tuple(module for module in services.view().modules if module.name in report.modules)
    catch_up(services, View(read))
    report.warnings = list(dict.fromkeys(report.warnings + folders.withhold_copies(were_private)))
    report.warnings += _language_advice(services, report)
    for private in services.view().modules:
        roots = services.roots([private]) if private.local_only and private.id not in were_private else []
        if any(not any(map(root.path.is_relative_to, paths)) for root in roots):
            report.warnings.append(f"All of the module {private.name} is now local-only, not just what you named.")
    # A new curator, since its clock starts after the sync.
    if questions is not None and (writer := open_curator(services, questions)):
        added = [module for module in services.view().modules if module.name in report.modules]
        writable = tuple(module for module in added if services.store.sources.is_writable(module.id))
        view, _ = services.gate.narrow(View(writable, any_frame=True), [services.embedder(())])
        embedder = services.embedder(module.id for module in view.modules)
        report.questions = write_questions(services.store, view, embedder, writer, services.progress)
        report.warnings += writer.warnings
        if writer.stopped_by:
            report.warnings.append(f"The limit on {writer.stopped_by} was reached; add again to write the rest.")
    return report


def _stop_keeping_secrets(services: Services, paths: list[Path], is_opened: bool) -> None:
    sources = services.store.sources
    for path in paths:
        innermost = max((root for root in sources.roots() if path.is_relative_to(root.path)), key=lambda one: one.path)
        if sources.keeps_secrets(innermost.module):
            stop_keeping_secrets(services, innermost.module)
            sources.set_local_only(innermost.module, not is_opened)


def _language_advice(services: Services, report: Report) -> list[str]:
    """A warning if much of what was just read is in a language that the store's models do not know."""
    store = services.store
    if not report.read or store.writer.is_multilingual():
        return []
    modules = tuple(module for module in services.view().modules if module.name in report.modules)
    sample = store.contents.sample(View(modules, any_frame=True), _LANGUAGE_SAMPLE)
    if languages.foreign_share(body for name, body in sample if not is_code(name)) < _FOREIGN_SHARE:
        return []
    return ["Much of this text is not in English; `traversal reindex --multilingual` will find it far better."]


def put(
    services: Services, module: str | None, documents: list[Document], replaces: int | None = None
) -> tuple[int, str]:
    """Stores documents that have no file, all or none.

    Their secrets are masked, and a document with the same id is overwritten. Returns the module's id and name.
    """
    name, writer = check_name(module or services.own_module()), services.store.writer
    # A document that is overwritten stays in its part, which may be local-only by itself.
    existing = [known for known in services.store.sources.modules() if known.name == name]
    if not any(services.store.sources.keeps_secrets(whole.family) for whole in existing):
        for document in documents:
            mask_document(document)
    vectors = services.vectors_for(documents, [part.id for whole in existing for part in services.with_parts(whole)])
    with writer.transaction():
        id = services.store.sources.ensure_module(name)
        writer.claim_embedder(services.embedder(()).name)
        for document in documents:
            writer.put(id, None, document, hashlib.sha256(repr(document).encode()).hexdigest(), vectors, replaces)
    writer.purge()
    return id, name


def _with_ids(records: Iterable[Mapping[str, object]]) -> Iterator[Mapping[str, object]]:
    """A record with no id is named by its title and text, so that adding it again changes nothing."""
    earlier: dict[str, list[Mapping[str, object]]] = {}
    for record in records:
        if not isinstance(record, Mapping):
            yield record
            continue
        content = repr((record.get("title"), record.get("text"))).encode(errors="replace")
        has_id = record.get("id") is not None
        id = str(record["id"]) if has_id else hashlib.sha256(content).hexdigest()[:16]
        alike = earlier.setdefault(id, [])
        if any(repr(record) == repr(other) for other in alike):
            continue
        alike.append(record)
        # The same text may stand on several pages of one source.
        yield record if has_id else {**record, "id": id if len(alike) == 1 else f"{id}-{len(alike)}"}


def add_records(services: Services, records: Iterable[Mapping[str, object]], module: str | None) -> list[str]:
    """Stores records, all or none, and returns their ids."""
    source = Source("records", b"")
    try:
        documents = [document for document in from_mappings(source, _with_ids(records)) if document.chunks]
    except Unreadable as error:
        raise UsageError(f"Record {error.line} has no text; give each a `text` string.") from None
    for line, cause in source.problems:
        raise UsageError(f"Record {line} is wrong, so none was added: {cause}.")
    for document in documents:
        fields.fill(document, "", frames.normalize_frame(services.settings.frame or ""))
    put(services, module or (None if services.owner else "records"), documents)
    services.folders.purge_and_refresh()
    return [document.id for document in documents]


def load(services: Services, document: int) -> StoredDocument | None:
    """A stored document, to be changed and given to `store_again` in the same transaction."""
    return catalog.stored_document(services.store.database, services.view(), document)


def store_again(services: Services, stored: StoredDocument) -> None:
    """Stores a document that has been changed. What the user has said of the facts that are left in it still holds."""
    store, id = services.store, stored.passages[0].document_id
    if not stored.document.chunks:
        store.writer.drop_documents([id])
        return
    facts = [item for item in store.derived.made_from(one.id for one in stored.passages) if item.kind == "fact"]
    vectors = services.vectors_for([stored.document], [stored.module])
    store.writer.put(stored.module, stored.file, stored.document, "revised", vectors)
    revised = load(services, id)
    now = {passage.id: passage for passage in revised.passages} if revised else {}
    new = [passage for passage in now.values() if passage.id > max(one.id for one in stored.passages)]
    for old in stored.passages:
        if old.id not in now:
            _hand_over_facts(services, old, new, [fact for fact in facts if fact.sources == (old.id,)])


def _hand_over_facts(services: Services, old: Passage, new: list[Passage], facts: list[Derived]) -> None:
    """A fact's key is made from its whole passage, so one whose passage has been shortened gets another."""
    store = services.store
    by_start = {fact.body["start"]: fact for fact in facts}
    said = {one.start: one for one in statements(old)}
    said |= {start: Statement(old, start, fact.body["end"]) for start, fact in by_start.items()}
    for before in said.values():
        quote = old.text[before.start : before.end]
        heir = next((one for one in new if quote in one.text and one.moment == old.moment), None)
        if not heir:
            continue
        after = Statement(heir, heir.text.index(quote), heir.text.index(quote) + len(quote))
        if store.forgotten.has(old.family, before.key):
            store.forgotten.add(old.family, after.key)
        if fact := by_start.get(before.start):
            body = fact.body | {"start": after.start, "end": after.end}
            store.derived.put([after.as_fact(fact.text, **body)], services.embedder([old.module_id]).embed)
            store.facts.change_key(fact.key, after.key)


def stop_keeping_secrets(services: Services, family: int) -> None:
    """Masks the secrets that a module has kept. Until this is done, it cannot stop being local-only."""
    store = services.store
    if not store.sources.keeps_secrets(family):
        return
    with store.writer.transaction():
        for part in store.sources.modules():
            for id in store.modules.documents(part) if part.family == family else ():
                if (stored := load(services, id)) and mask_document(stored.document):
                    store_again(services, stored)
        store.sources.set_keeps_secrets(family, False)
        store.vectors.request_erasure()
    services.folders.purge_and_refresh()


def is_langchain_tool(value: object) -> bool:
    """Whether it is a LangChain `BaseTool`. Telling by its attributes spares an import."""
    return all(hasattr(value, name) for name in ("invoke", "args", "name", "description"))


def argument_hint(tool: object) -> str:
    """For the description of a tool with several arguments: how a model must write them."""
    names = list(getattr(tool, "args", ())) if is_langchain_tool(tool) else []
    return f" Pass it a JSON object with {', '.join(names)}." if len(names) > 1 else ""


def as_tool(given: Any) -> OwnTool:
    """A function of one string as it is, and a LangChain tool as such a function."""
    if is_langchain_tool(given):
        return functools.partial(_call_langchain, given)
    if not callable(given):
        raise UsageError(
            "A tool needs a name, a description and a function of one string, or else must be a LangChain tool."
        )
    tool: OwnTool = given
    return tool


def _call_langchain(tool: Any, text: str) -> object:
    import langsmith

    arguments = _arguments(list(tool.args), text)

    # A tracing switch in the environment would otherwise send the query to LangSmith.
    async def call_async() -> object:
        with langsmith.tracing_context(enabled=False):
            return await tool.ainvoke(arguments)

    if getattr(tool, "coroutine", None) and not getattr(tool, "func", None):
        return call_async()
    with langsmith.tracing_context(enabled=False):
        return tool.invoke(arguments)


def _arguments(names: list[str], text: str) -> dict[str, Any]:
    """A JSON object of the tool's own arguments as it is, and any other text as the first argument."""
    try:
        parsed = json.loads(text)
    except ValueError:
        parsed = None
    if isinstance(parsed, dict) and parsed and parsed.keys() <= set(names):
        return parsed
    return dict.fromkeys(names[:1], text)
