"""The text of the server's instructions, and of the replies that `retrieval/pages.py` does not write."""

from traversal.agent.roles import Prompts
from traversal.memory.checking import Checked
from traversal.memory.handing_out import Handed
from traversal.models.limits import typical
from traversal.results import Answer, Facts, Shown
from traversal.retrieval import pages
from traversal.retrieval.tables import Tables
from traversal.runner.services import Services
from traversal.text import words
from traversal.text.words import counted

MOST_TOKENS = 7500
"""Of any reply. A common client warns at 10,000, by a tokenizer that may count more than we do."""
_ROWS_SHOWN, _LINKS_SHOWN, _TABLES_NAMED = 100, 40, 3
_FOLDERS_CHARACTERS = 400


def fitted(text: str) -> str:
    """A reply that no paging has kept short enough is cut, and says so."""
    data = text.encode()
    if len(data) <= 4 * MOST_TOKENS:
        return text
    return f"{data[: 4 * MOST_TOKENS].decode(errors='ignore')}\n(The rest is cut; ask for less.)"


def instructions(services: Services, has_model: bool) -> str:
    """What the store holds for this client, and which tool suits what."""
    view = services.view()
    totals, roots = services.store.contents.totals(view), services.roots(view.modules)
    folders = {root.module: str(root.path) for root in roots}
    modules = [
        f"{module.name} ({folders[module.id]})" if module.id in folders else module.name for module in view.modules
    ]
    return Prompts(services.bundle).render(
        "mcp",
        documents=counted(totals.documents, "document"),
        tokens=typical(totals.characters),
        modules=pages.listed(modules, _FOLDERS_CHARACTERS, _FOLDERS_CHARACTERS // 2),
        tables=[words.shorten(one, 150) for one in Tables.of(services.store, view).described("", _TABLES_NAMED)],
        has_model=has_model,
    )


def swept(answer: Answer, name: str) -> str:
    """A sweep's status and coverage, and the first rows of its table, which `query` has under that `name`."""
    table, coverage = answer.table, answer.coverage
    assert table
    read = f"read {coverage.read:,} of {counted(coverage.total, 'passage')}" if coverage else "read nothing"
    lines = [f"{answer.status}: {counted(len(table.rows), 'row')}; {read}. {answer.reason}".strip()]
    lines += [f"To count or join them, query {name}({', '.join(table.columns)}, document, date, passage, doubt)."]
    room = 3 * MOST_TOKENS
    for number, (row, cells, doubt) in enumerate(zip(table.rows, table.citations, table.doubts, strict=True)):
        places = dict.fromkeys(pages.place_of(answer.citations[one - 1]) for cell in cells for one in cell)
        values = " | ".join("" if value is None else str(value) for value in row)
        lines.append(f"{values} ({', '.join(list(places)[:3])}){f' Doubtful: {doubt}.' if doubt else ''}")
        room -= len(lines[-1].encode())
        if (room < 0 or number + 1 == _ROWS_SHOWN) and number + 1 < len(table.rows):
            lines.append(f"{counted(len(table.rows) - number - 1, 'more row')} can be queried.")
            break
    return "\n".join([*lines, *answer.warnings])


def handed(state: Handed) -> str:
    """The next slice with its instructions, or the table if there is none."""
    return swept(state.answer, state.sweep) if state.answer else state.text


def checked(found: Checked) -> str:
    """Each claim's status, with the places and quotes to show for it."""
    lines = []
    for number, claim in enumerate(found.claims, 1):
        lines.append(f"{number}. {claim.status}: {claim.reason}")
        lines += map(pages.of_citation, claim.citations[: pages.MOST_CITED])
    return "\n".join([*lines, *found.warnings])


def shown(found: Shown) -> str:
    """The text, and then the links and any derived memory."""
    links = [f"{link.direction}: {link.label} ({link.document or 'no such page'})" for link in found.links]
    derived = [f"{one.id} ({one.kind}): {words.shorten(one.answer or one.text, 300)}" for one in found.derived]
    text = pages.of_passages([(one, one.text) for one in found.passages], True, pages.READ_CHARACTERS)
    return "\n".join([*text, *links[:_LINKS_SHOWN], *derived[:_LINKS_SHOWN], *found.warnings])


def facts(found: Facts) -> str:
    """A line for each fact."""
    lines = [
        f"[{fact.id}] {fact.text} ({', '.join(filter(None, [fact.status, fact.speaker, str(fact.since or '')]))})"
        for fact in found.facts
    ]
    return "\n".join([counted(len(lines), "fact"), *lines, *found.warnings])
