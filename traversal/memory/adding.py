"""Bringing documents in: from paths, which stay in sync, or as records, which have no file."""

import hashlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from traversal.consolidation import statements
from traversal.consolidation.curator import open_curator
from traversal.consolidation.questions import write_questions
from traversal.documents import Document, View
from traversal.errors import UsageError
from traversal.ingest import fields
from traversal.ingest.folders import check_name
from traversal.ingest.formats.languages import is_code
from traversal.ingest.formats.records import from_mappings
from traversal.ingest.masking import mask_document
from traversal.ingest.report import Report
from traversal.ingest.screening import Consent
from traversal.ingest.source import Source, Unreadable
from traversal.memory import revising
from traversal.models.gate import may_leave
from traversal.runner.options import ModelOptions
from traversal.runner.services import Services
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
    statements.catch_up(services, View(read))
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
            revising.stop_keeping_secrets(services, innermost.module)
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
