"""What earlier sweeps have read, as derived memory keeps it."""

from collections.abc import Iterator, Sequence
from datetime import datetime

from traversal.answers import Item
from traversal.answers.sweeps import Form, Reading, SweepState, fingerprint, rows, values
from traversal.documents import Passage, View
from traversal.retrieval.tables import MadeTable, Origin
from traversal.store import Store
from traversal.store.records.derived import Derived
from traversal.text.words import counted


def as_derived(sweep: SweepState, store: Store, view: View, run: str, now: datetime) -> Iterator[Derived]:
    """A sweep's readings, each with its items. The keys of their bodies are part of the store's format."""
    by_passage: dict[int, list[Item]] = {}
    for item in sweep.items:
        by_passage.setdefault(item.evidence[0].passage, []).append(item)
    firsts = store.catalog.passages(view, (reading.passages[0] for reading in sweep.readings))
    for reading in sweep.readings if sweep.reader else ():
        if reading.fingerprint and (first := firsts.get(reading.passages[0])):
            items = [item for id in reading.passages for item in by_passage.get(id, ())]
            body = {
                "form": sweep.form.model_dump(),
                "fingerprint": reading.fingerprint,
                "items": [item.model_dump(mode="json", exclude_defaults=True) for item in items],
            }
            yield Derived(
                *("reading", first.module_id, f"{sweep.name} {first.id}", sweep.question, body),
                *(tuple(reading.passages), view.owner, run, now.isoformat()),
                reads=(*reading.reads, *(quote.passage for item in items for quote in item.evidence)),
            )


def recalled(store: Store, view: View, name: str) -> list[tuple[Reading, list[Item]]]:
    """The readings of a sweep that a view may see and that still hold. Of two that overlap, the later counts."""
    return _holding(store, view, store.derived.in_view(view, store.derived.readings(view.owner, name)))


def _holding(store: Store, view: View, saved: Sequence[Derived]) -> list[tuple[Reading, list[Item]]]:
    found, taken = [], set[int]()
    for one in saved:
        passages = store.catalog.passages(view, one.sources).values()
        in_order = sorted(passages, key=lambda passage: passage.position)
        if taken.isdisjoint(one.sources) and fingerprint(in_order) == one.body["fingerprint"]:
            taken.update(one.sources)
            items = list(map(Item.model_validate, one.body["items"]))
            reads = store.derived.reads([one.id]) if items else []
            reading = Reading(passages=[own.id for own in in_order], fingerprint=one.body["fingerprint"], reads=reads)
            found.append((reading, items))
    return found


def table_of(items: Sequence[Item], form: Form, passages: dict[int, Passage], remark: str = "") -> MadeTable:
    """A sweep's rows for `query`, each with its place and any doubt about it."""
    table = MadeTable([*form.names, "document", "date", "passage", "doubt"], [], [], remark)
    for row in rows(items, form, passages):
        quote = row.evidence[0]
        passage = passages[quote.passage]
        day = str(passage.written) if passage.written else None
        table.rows.append([*values(row, form), passage.document, day, f"p{passage.id}", row.doubt])
        table.origins.append(Origin(passage.id, quote.start, quote.end))
    return table


def tables(store: Store, view: View, sql: str) -> dict[str, MadeTable]:
    """The remembered sweeps that a statement names. The latest one that a view may see is also `sweep`."""
    found: dict[str, MadeTable] = {}
    for name in store.derived.sweeps(view.owner) if "sweep" in sql.lower() else ():
        wants_latest = "sweep" not in found
        if not (wants_latest or name in sql.lower()):
            continue
        if saved := store.derived.in_view(view, store.derived.readings(view.owner, name)):
            found[name] = _remembered_table(store, view, saved)
            found.setdefault("sweep", found[name])
    return found


def _remembered_table(store: Store, view: View, saved: Sequence[Derived]) -> MadeTable:
    holding = _holding(store, view, saved)
    items = [item for _, own in holding for item in own]
    passages = store.catalog.passages(view, {quote.passage for item in items for quote in item.evidence})
    read, total = sum(len(reading.passages) for reading, _ in holding), store.contents.totals(view).passages
    remark = f"The sweep for “{saved[0].text}” has read only {read:,} of the {counted(total, 'passage')} in view."
    return table_of(items, Form.model_validate(saved[0].body["form"]), passages, remark if read < total else "")
