"""Turns a navigator's quote into evidence, or says why it is none."""

from traversal.actions import Denied
from traversal.agent import outcomes, quotes
from traversal.agent.run import Run
from traversal.agent.state import Agent, Evidence
from traversal.text import words


def checked(run: Run, agent: Agent, quote: str, first: int | None = None) -> Evidence:
    """It must be in a passage that this agent loaded, in a row that it queried, or in a note that a child handed up."""
    loaded = run.corpus.passages(sorted(agent.leads.loaded, key=lambda id: id != first))
    for passage in loaded:
        if span := quotes.locate(quote, passage.text):
            return Evidence(passage=passage.id, start=span[0], end=span[1])
    for id, row in ((id, row) for id, rows in agent.queried.items() for row in rows):
        if span := quotes.locate(quote, row):
            return Evidence(passage=id, start=span[0], end=span[1], row=row)
    for note in agent.notes:
        if span := quotes.locate(quote, outcomes.quoted(run, note)):
            return note.model_copy(update={"start": note.start + span[0], "end": note.start + span[1], "why": ""})
    remedy = "copy one unbroken span exactly"
    for passage in (*loaded, *run.corpus.passages(agent.queue.ids)):
        if written := quotes.loosely(quote, passage.text):
            unread = "" if passage in loaded else ", so load it first"
            remedy = f'p{passage.id} has "{words.shorten(written, 400)}"{unread}'
            break
    raise Denied(f'"{words.shorten(quote, 80)}" is in no passage that you loaded; {remedy}')
