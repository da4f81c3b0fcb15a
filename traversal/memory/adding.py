"""Bringing documents in: from paths, which stay in sync, or as records, which have no file."""

import hashlib
import json
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from traversal import frames
from traversal.documents import Document, View
from traversal.errors import UsageError
from traversal.ingest import fields
from traversal.ingest.folders import check_name
from traversal.ingest.formats.records import read_lines
from traversal.ingest.report import Report
from traversal.ingest.source import Source
from traversal.memory.options import ModelOptions
from traversal.memory.parts import Parts
from traversal.memory.setup import curator
from traversal.store.writer import searchable_cut
from traversal.upkeep.questions import write_questions


def add(
    parts: Parts,
    paths: list[Path],
    module: str | None,
    exclude: Sequence[str] | None,
    local_only: bool | None,
    frame: str | None,
    questions: ModelOptions | None,
) -> Report:
    if not paths:
        raise UsageError("No path was given; name a file or folder.")
    if questions is not None and not curator(parts, questions):
        raise UsageError("Question seeds need a chat model; give --model.")
    embedder, folders = parts.embedder(), parts.folders
    report = folders.count(folders.sync(folders.enrol(paths, module, exclude, local_only, frame)))
    # A new curator, since its clock starts after the sync.
    if questions is not None and (writer := curator(parts, questions)):
        view = View(tuple(module for module in parts.view().modules if module.name in report.modules), any_frame=True)
        report.questions = write_questions(parts.store, view, embedder, writer, parts.progress)
        report.warnings += writer.warnings
        if writer.stopped_by:
            report.warnings.append(f"The limit on {writer.stopped_by} was reached; add again to write the rest.")
    return report


def put(parts: Parts, module: str | None, documents: list[Document], replaces: int | None = None) -> tuple[int, str]:
    """All or none. A document with the same id is overwritten. Returns the module's id and name."""
    name, embedder, writer = check_name(module or parts.own_module()), parts.embedder(), parts.store.writer
    if embedder.hosted:
        parts.folders.refuse_local_only([m.id for m in parts.view().modules if m.name == name], embedder.name)
    texts = [searchable_cut(document, cut) for document in documents for cut in document.cuts]
    vectors = writer.known_vectors(texts)
    if missing := [text for text in dict.fromkeys(texts) if text not in vectors]:
        embedder.prepare()
        vectors.update(zip(missing, (row.tobytes() for row in embedder.embed(missing)), strict=True))
    with writer.together():
        id = parts.store.sources.ensure_module(name)
        writer.claim_embedder(embedder.name)
        for document in documents:
            writer.put(id, None, document, hashlib.sha256(repr(document).encode()).hexdigest(), vectors, replaces)
    writer.purge()
    return id, name


def add_records(parts: Parts, records: Iterable[Mapping[str, object]], module: str | None) -> list[str]:
    lines = []
    for number, record in enumerate(records, 1):
        if not isinstance(record, Mapping) or not isinstance(record.get("text"), str):
            raise UsageError(f"Record {number} has no text; give each a `text` string.")
        content = hashlib.sha256(repr((record.get("title"), record["text"])).encode(errors="replace")).hexdigest()[:16]
        lines.append(json.dumps({**record, "id": content if record.get("id") is None else record["id"]}, default=str))
    source = Source("records", "\n".join(dict.fromkeys(lines)).encode())
    documents = [document for document in read_lines(source) if document.cuts]
    for line, cause in source.problems:
        raise UsageError(f"Record {line} is wrong, so none was added: {cause}.")
    for document in documents:
        fields.fill(document, "", frames.tidy(parts.settings.frame or ""))
    put(parts, module or (None if parts.owner else "records"), documents)
    parts.folders.tidy()
    return [document.id for document in documents]
