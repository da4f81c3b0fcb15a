"""Checks what a slice's reader has written, and makes items of it, at every place where its text stands."""

from collections.abc import Sequence
from dataclasses import replace

from traversal.agent.run import Run
from traversal.agent.state import Agent
from traversal.answers import Finding, Item, Quote, QuotedClaim, checks, citing, quotes
from traversal.answers.sweeps import row_of, typed_cell
from traversal.answers.verifying import Verifier
from traversal.errors import Denied
from traversal.text import words
from traversal.text.words import counted


def of_lines(run: Run, agent: Agent, cited: Finding, has_false_quotes: bool) -> Finding:
    """A slice's items: each line that cites something, and each quote that no line does."""
    items = [Item(text=claim.text, evidence=claim.evidence) for claim in cited.claims if claim.marks and claim.evidence]
    used = {quote for item in items for quote in item.evidence}
    quoted = [Item(text=words.squeeze(run.quoted(one)), evidence=[one]) for one in cited.evidence if one not in used]
    items += quoted
    remarks = [claim.text for claim in cited.claims if not (claim.references or claim.is_heading)]
    # Each quote without a mark may stand for one line without a mark.
    has_false_quotes |= sum(_is_uncited_item(run, agent, text, items) for text in remarks) > len(quoted)
    return _outcome(run, agent, items, has_false_quotes, cited.status == "answered").but(summary=" ".join(remarks))


def _is_uncited_item(run: Run, agent: Agent, line: str, items: list[Item]) -> bool:
    """Whether a line that cites nothing tells something of the slice that neither the question nor an item has."""
    if line.endswith(":") or checks.is_about_absence(line):
        return False
    known = words.terms(" ".join([agent.question, *(item.text for item in items)]))
    new = set(words.terms(line)).difference(known, words.terms(" ".join(words.STOP)))
    return any(new.intersection(words.terms(passage.searchable)) for passage in run.corpus.passages(agent.workspace))


def of_rows(run: Run, agent: Agent, rows: Sequence[Sequence[str]], are_documents: bool, is_sure: bool) -> Finding:
    """A slice's rows, whose cells end with their passages. If they do not fit the columns, the slice is not read."""
    form, items, has_false_quotes = agent.form, [], False
    if any(len(row) != len(form.columns) for row in rows):
        return Finding(status="failed", reason=f"Its rows did not each have {counted(len(form.columns), 'cell')}.")
    for row in rows:
        try:
            cells = _cells(run, agent, row)
        except Denied:
            has_false_quotes = True
            continue
        if any(cell.text for cell in cells):
            of_document = are_documents if form.per_document is None else form.per_document
            items.append(row_of(cells, form.names, of_document=of_document))
    return _outcome(run, agent, items, has_false_quotes, is_sure)


def _cells(run: Run, agent: Agent, row: Sequence[str]) -> list[QuotedClaim]:
    """Ties each cell to its sentences. One that cites nothing rests on the passages that the others cite."""
    written = [citing.without_marks(cell) for cell in row]
    of_row = list(dict.fromkeys(id for _, ids in written for id in ids))
    cells = []
    for (text, ids), column in zip(written, agent.form.columns, strict=True):
        # Where a value stands twice, the rest of its row tells which is meant.
        hint = " ".join([column.name, column.description, *(other for other, _ in written)])
        cells.append(QuotedClaim(text=text, evidence=_tied(run, agent, text, ids or of_row, hint) if text else []))
    return cells


def _tied(run: Run, agent: Agent, text: str, ids: list[int], hint: str) -> list[Quote]:
    passages = run.corpus.passages(ids)
    if not passages or not set(ids) <= set(agent.read):
        raise Denied("a cell cites no passage of its slice")
    found = {
        Quote(*span, passage=one.id): span.of(one.text) for one in passages for span in quotes.tie(text, hint, one.text)
    }
    return [list(found)[index] for index in quotes.cover(text, hint, list(found.values()))]


def _outcome(run: Run, agent: Agent, items: list[Item], has_false_quotes: bool, is_sure: bool) -> Finding:
    """An item whose text has copies stands at each of them. A copy that does not bear them out stays unread."""
    placed, unsettled = list[Item](), set[int]()
    at_copies: list[tuple[int, Item]] = []
    for item in items:
        own, passages = _checked(run, agent, item), {quote.passage for quote in item.evidence}
        copies = [copy for id in passages for copy in agent.copies.get(id, ())]
        moved = {copy: _checked(run, agent, _moved(item, copy)) for copy in copies if len(passages) == 1}
        holding = {copy: one for copy, one in moved.items() if not one.doubt}
        unsettled |= set(copies) - holding.keys()
        at_copies += holding.items()
        # What only a copy's date or title bears out was meant of that copy.
        placed += [] if own.doubt and holding else [own]
    placed += [item for copy, item in at_copies if copy not in unsettled]
    doubts = ["Some items had no true quote, or cited no passage of their slice."] if has_false_quotes else []
    doubts += [] if is_sure else ["A sub-agent was unsure of its slice."]
    return Finding(
        status="unsure" if doubts else "answered" if placed else "not_found",
        answer=counted(len(placed), "item") if placed else None,
        evidence=list(dict.fromkeys(quote for item in placed for quote in item.evidence)),
        reason=" ".join(doubts) or ("" if placed else "Nothing in this slice."),
        items=placed,
        unsettled=sorted(unsettled),
    )


def _moved(item: Item, passage: int) -> Item:
    def at(claim: QuotedClaim) -> dict[str, object]:
        return {"evidence": [replace(quote, passage=passage) for quote in claim.evidence]}

    return item.model_copy(update=at(item) | {"cells": [cell.model_copy(update=at(cell)) for cell in item.cells]})


def _checked(run: Run, agent: Agent, item: Item) -> Item:
    """A copy with its doubt, and with whether it needs a judge. A cell that its source refutes is emptied."""
    parts = [part.model_copy() for part in item.cells or [item]]
    documents = {passage.document_id for passage in run.corpus.passages(quote.passage for quote in item.evidence)}
    beside = [passage for passage in run.corpus.passages(agent.workspace) if passage.document_id in documents]
    asked = [f"{column.name} {column.description}" for column in agent.form.columns] or [agent.question]
    for part, question in zip(parts, asked, strict=True):
        if not part.text:
            continue
        # Each on its own, so that none can pass by what another's source says.
        verifier = Verifier(run.corpus, agent, Finding(claims=[part], evidence=part.evidence), run.identity, beside)
        verifier.check()
        part.is_judged = not part.doubt and verifier.is_verbatim(part, question)
    if not item.cells:
        return Item.model_validate(dict(parts[0]))
    named = zip(agent.form.names, parts, strict=True)
    doubts = [f"{name} was left empty, since {part.doubt}" for name, part in named if part.doubt]
    cells = [QuotedClaim(text="") if part.doubt else part for part in parts]
    for cell, column in zip(cells, agent.form.columns, strict=True):
        if column.type != "string" and isinstance(typed_cell(cell.text, column), str):
            doubts.append(f"{column.name} stays text, since “{cell.text}” is no plain {column.type}")
    row = row_of(cells, agent.form.names, of_document=item.of_document, doubt="; ".join(doubts) or None)
    row.is_judged = all(cell.is_judged for cell in cells if cell.text)
    row.evidence = row.evidence or item.evidence
    return row
