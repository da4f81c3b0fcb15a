"""Question seeds: a chat model writes what each passage answers, and those questions lead walks to it."""

from collections.abc import Callable

from traversal.consolidation.curator import Curator, numbered
from traversal.documents import View
from traversal.models.embedders import Embedder
from traversal.store import Store
from traversal.store.derived import Derived

_BATCH = 12
_EACH = 3


def write_questions(
    store: Store, view: View, embedder: Embedder, curator: Curator, progress: Callable[[str, float], None]
) -> int:
    """For the passages that have none yet, until the budget ends. Returns how many were written."""
    written = 0
    for module in filter(curator.may_read, view.modules):
        ids = store.derived.lacking("question", module)
        for start in range(0, len(ids), _BATCH):
            if curator.is_spent:
                return written
            progress(f"questions for {module.name}", start / len(ids))
            passages = list(store.catalog.passages(view, ids[start : start + _BATCH]).values())
            reply = curator.write("questions", passages=[passage.searchable for passage in passages], each=_EACH)
            found: dict[int, dict[str, None]] = {}
            for index, question in numbered(reply, len(passages)):
                found.setdefault(passages[index].id, {})[question] = None
            items = [
                Derived("question", module.id, f"{id} {number}", text, sources=(id,))
                for id, questions in found.items()
                for number, text in enumerate(list(questions)[:_EACH])
            ]
            written += store.derived.put(items, lambda texts: embedder.embed(texts, asked=True))
    return written
