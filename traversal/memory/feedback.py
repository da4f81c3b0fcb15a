"""The user's hand on the graph: aliases, links, and taking back what a run taught."""

from traversal.errors import UsageError
from traversal.memory.inspecting import passages_of
from traversal.results import Done
from traversal.runner.services import Services
from traversal.text import words
from traversal.text.words import normalize_text


def _document(services: Services, id: str) -> tuple[int, str]:
    found = {passage.document_id: passage.document for passage in passages_of(services, id)}
    if len(found) > 1:
        raise UsageError(f"{id!r} names {len(found)} documents; give the path of one, or a passage id such as p12.")
    return found.popitem()


def alias(services: Services, id: str, name: str, remove: bool) -> Done:
    document, called = _document(services, id)
    if not words.key(name := words.squeeze(normalize_text(name))) or len(name) > 200:
        raise UsageError("An alias needs a word, and at most 200 characters; give another.")
    services.store.writer.alias(document, name, not remove)
    return Done(message=f"{called} is {'no longer' if remove else 'also'} called {name}.")


def tie(services: Services, one: str, other: str, linked: bool) -> Done:
    (a, first), (b, second) = _document(services, one), _document(services, other)
    if a == b:
        raise UsageError(f"Both are {first}; name two documents.")
    services.store.learned_links.set_user_link(a, b, services.owner, linked)
    return Done(message=f"Walks {'now' if linked else 'no longer'} step between {first} and {second}.")


def wrong(services: Services, run: str | None) -> Done:
    journal = services.store.journal
    saved = journal.find(run or journal.last_asked(services.owner), services.owner)
    answers, links = services.store.learned_links.undo(id := saved.id, (saved.result or {}).get("answer") or "")
    return Done(message=f"Run {id} is marked wrong. Taken back: {answers} saved answers, {links} uses of a link.")
