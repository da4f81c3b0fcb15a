"""The user's hand on the graph: aliases, links, and taking back what a run taught."""

from traversal import words
from traversal.errors import UsageError
from traversal.ingest.source import tidy
from traversal.memory.inspecting import passages_of
from traversal.memory.parts import Parts
from traversal.results import Done


def _document(parts: Parts, id: str) -> tuple[int, str]:
    found = {passage.document_id: passage.document for passage in passages_of(parts, id)}
    if len(found) > 1:
        raise UsageError(f"{id!r} names {len(found)} documents; give the path of one, or a passage id such as p12.")
    return found.popitem()


def alias(parts: Parts, id: str, name: str, remove: bool) -> Done:
    document, called = _document(parts, id)
    if not words.key(name := words.squeeze(tidy(name))) or len(name) > 200:
        raise UsageError("An alias needs a word, and at most 200 characters; give another.")
    parts.store.writer.alias(document, name, not remove)
    return Done(message=f"{called} is {'no longer' if remove else 'also'} called {name}.")


def tie(parts: Parts, one: str, other: str, linked: bool) -> Done:
    (a, first), (b, second) = _document(parts, one), _document(parts, other)
    if a == b:
        raise UsageError(f"Both are {first}; name two documents.")
    parts.store.lessons.tie(a, b, parts.owner, linked)
    return Done(message=f"Walks {'now' if linked else 'no longer'} step between {first} and {second}.")


def wrong(parts: Parts, run: str | None) -> Done:
    journal = parts.store.journal
    saved = journal.find(run or journal.last_asked(parts.owner), parts.owner)
    answers, links = parts.store.lessons.undo(id := saved.id, (saved.result or {}).get("answer") or "")
    return Done(message=f"Run {id} is marked wrong. Taken back: {answers} saved answers, {links} uses of a link.")
