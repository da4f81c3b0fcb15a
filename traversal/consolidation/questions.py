"""Question seeds: a chat model writes what each passage answers, and those questions lead walks to it."""

from collections.abc import Callable

from traversal.consolidation.curator import Curator, numbered
from traversal.documents import Module, Passage, View
from traversal.models.protocols import Embedder
from traversal.store import Store
from traversal.store.records.derived import Derived

_PASSAGES_PER_CALL = 12
_QUESTIONS_PER_PASSAGE = 3


def write_questions(
    store: Store, view: View, embedder: Embedder, curator: Curator, progress: Callable[[str, float], None]
) -> int:
    """Writes questions for the passages that have none yet, until the budget ends. Returns how many it stored."""
    written = 0
    for module in filter(curator.may_read, view.modules):
        ids = store.derived.lacking("question", module)
        for start in range(0, len(ids), _PASSAGES_PER_CALL):
            if curator.is_spent:
                return written
            progress(f"questions for {module.name}", start / len(ids))
            passages = list(store.catalog.passages(view, ids[start : start + _PASSAGES_PER_CALL]).values())
            questions = _questions_for(curator, module, passages)
            written += store.derived.put(questions, lambda texts: embedder.embed(texts, asked=True))
    return written


def _questions_for(curator: Curator, module: Module, passages: list[Passage]) -> list[Derived]:
    """Makes one call to the model, and keeps the first few distinct questions for each passage."""
    texts = [passage.searchable for passage in passages]
    reply = curator.write("questions", passages, passages=texts, each=_QUESTIONS_PER_PASSAGE)
    by_passage: dict[int, list[str]] = {}
    for index, question in numbered(reply, len(passages)):
        questions = by_passage.setdefault(passages[index].id, [])
        if question not in questions:
            questions.append(question)
    items, shown = [], tuple(passage.id for passage in passages)
    for passage_id, questions in by_passage.items():
        for number, question in enumerate(questions[:_QUESTIONS_PER_PASSAGE]):
            key = f"{passage_id} {number}"
            items.append(Derived("question", module.id, key, question, sources=(passage_id,), reads=shown))
    return items
