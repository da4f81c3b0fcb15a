"""A langgraph `BaseStore` on a module, so that what a graph stores can also be asked about."""

import json
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from langgraph.store import base

from traversal import filters
from traversal.documents import Document
from traversal.errors import UsageError
from traversal.formats.tables import records
from traversal.memory import Memory, adding
from traversal.store.records import layers

_RERANKED = 30


def _is_listed(namespace: tuple[str, ...], condition: base.MatchCondition) -> bool:
    path = condition.path
    part = namespace[: len(path)] if condition.match_type == "prefix" else namespace[len(namespace) - len(path) :]
    return len(namespace) >= len(path) and all(want in ("*", have) for want, have in zip(path, part, strict=True))


def _fields(item: layers.Item) -> dict[str, Any]:
    times = {"created_at": item.created, "updated_at": item.updated}
    return {"namespace": item.namespace, "key": item.key, "value": item.value} | times


class TraversalStore(base.BaseStore):
    """Keeps a graph's values in a module.

    Namespaces only sort values. To keep users apart, give each a `Memory` opened on their own modules.
    """

    def __init__(self, memory: Memory, module: str | None = None) -> None:
        self._services, self._store = memory._services, memory._services.store
        self._module = module or (self._services.own_module() if self._services.owner else "langgraph")
        if self._module not in [known.name for known in self._store.sources.modules()]:
            self._store.sources.ensure_module(self._module)

    def batch(self, ops: Iterable[base.Op]) -> list[base.Result]:
        """Carries out gets, puts, searches and listings, in order."""
        return [self._one(op) for op in ops]

    async def abatch(self, ops: Iterable[base.Op]) -> list[base.Result]:
        """As `batch`, on a thread."""
        return await self._services.workers.run(self.batch, list(ops))

    def _one(self, op: base.Op) -> base.Result:
        if isinstance(op, base.GetOp):
            item = self._store.items.get(self._module, op.namespace, op.key)
            return base.Item(**_fields(item)) if item else None
        if isinstance(op, base.SearchOp):
            return self._search(op)
        if isinstance(op, base.ListNamespacesOp):
            every = {item.namespace for item in self._store.items.under(self._module, ())}
            kept = {
                name[: op.max_depth] for name in every if all(_is_listed(name, c) for c in op.match_conditions or ())
            }
            return sorted(kept)[op.offset : op.offset + op.limit]
        self._put(op)
        return None

    def _put(self, op: base.PutOp) -> None:
        store = self._store
        store.sources.ensure_module(self._module)
        if op.value is None:
            if item := store.items.get(self._module, op.namespace, op.key):
                store.writer.drop_documents([item.document])
                store.writer.purge()
            return
        try:
            value = json.dumps(op.value)
        except (TypeError, ValueError) as error:
            raise UsageError(f"The value of {op.key!r} is not JSON ({error}); store plain data.") from error
        shown = op.value if op.index is None else [base.get_text_at_path(op.value, path) for path in op.index or ()]
        name = layers.name(op.namespace, op.key)
        document = Document(name, "", records.data_chunks(shown, None), [("path", name)])
        document.metadata = records.storable(json.loads(value))
        with store.writer.transaction():
            module, _ = adding.put(self._services, self._module, [document])
            store.items.put(module, op.namespace, op.key, value, self._services.now())
        store.writer.purge()

    def _search(self, op: base.SearchOp) -> list[base.SearchItem]:
        where = filters.parse(op.filter, any_value=True)
        under = self._store.items.under(self._module, op.namespace_prefix)
        found, scores = [item for item in under if not where or filters.holds(where, item.value)], dict[int, float]()
        if op.query and found:
            modules = self._services.with_parts(self._services.module_named(self._module))
            corpus = self._services.corpus(replace(self._services.view(), modules=tuple(modules)))
            ids = self._store.catalog.passages_in_documents(corpus.view, (item.document for item in found), -1)
            near = corpus.passages(corpus.closest(ids, corpus.embed(op.query), max(_RERANKED, op.offset + op.limit)))
            for passage, score in zip(near, corpus.ranker.score([(op.query, p.searchable) for p in near]), strict=True):
                scores[passage.document_id] = max(score, scores.get(passage.document_id, score))
            found.sort(key=lambda item: -scores.get(item.document, -1e9))
        page = found[op.offset : op.offset + op.limit]
        return [base.SearchItem(**_fields(item), score=scores.get(item.document)) for item in page]
