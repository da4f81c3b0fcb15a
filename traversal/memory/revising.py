"""Changes documents in the store, where there is no file to read again, or no time to wait for that."""

from traversal.consolidation.statements import Statement, statements
from traversal.documents import Passage
from traversal.ingest.masking import mask_document
from traversal.runner.services import Services
from traversal.store.records import catalog
from traversal.store.records.catalog import StoredDocument
from traversal.store.records.derived import Derived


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
