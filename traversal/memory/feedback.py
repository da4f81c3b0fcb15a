"""Applies a user's corrections to the graph: aliases, links, and taking back what a run taught."""

from traversal.errors import UsageError
from traversal.memory.inspecting import passages_of
from traversal.results import Done
from traversal.runner.services import Services
from traversal.text import words
from traversal.text.words import normalize_text

_MAX_ALIAS_CHARACTERS = 200


def _one_document(services: Services, id: str) -> tuple[int, str]:
    """Finds the number and name of the document that `id` refers to, which must be exactly one."""
    documents = {passage.document_id: passage.document for passage in passages_of(services, id)}
    if len(documents) > 1:
        raise UsageError(f"{id!r} names {len(documents)} documents; give the path of one, or a passage id such as p12.")
    return documents.popitem()


def alias(services: Services, id: str, name: str, remove: bool) -> Done:
    """Gives a document another name that text may mention it by, or takes that name away."""
    document_id, document_name = _one_document(services, id)
    services.store.sources.require_writable(passages_of(services, id)[0].module_id)
    name = words.squeeze(normalize_text(name))
    if not words.key(name) or len(name) > _MAX_ALIAS_CHARACTERS:
        raise UsageError(f"An alias needs a word, and at most {_MAX_ALIAS_CHARACTERS} characters; give another.")
    services.store.writer.alias(document_id, name, not remove)
    return Done(message=f"{document_name} is {'no longer' if remove else 'also'} called {name}.")


def set_link(services: Services, one: str, other: str, linked: bool) -> Done:
    """Links two documents so that walks step between them, or with `linked` False cuts them apart."""
    first_id, first_name = _one_document(services, one)
    second_id, second_name = _one_document(services, other)
    if first_id == second_id:
        raise UsageError(f"Both are {first_name}; name two documents.")
    services.store.learned_links.set_user_link(first_id, second_id, services.owner, linked)
    return Done(message=f"Walks {'now' if linked else 'no longer'} step between {first_name} and {second_name}.")


def wrong(services: Services, run: str | None) -> Done:
    """Marks a run as wrong, and takes back the answers and links that it taught. By default it is the last asked."""
    journal = services.store.journal
    saved = journal.find(run or journal.last_asked(services.owner), services.owner)
    wrong_answer = (saved.result or {}).get("answer") or ""
    answers, links = services.store.learned_links.undo(saved.id, wrong_answer)
    return Done(message=f"Run {saved.id} is marked wrong. Taken back: {answers} saved answers, {links} uses of a link.")
