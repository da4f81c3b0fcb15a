"""The actions that look at the documents directly, and not through the queue: `find`, `outline` and `read`."""

from traversal import actions
from traversal.actions import Denied
from traversal.agent import scopes, workspace
from traversal.agent.state import ActionResult, Evidence, FindState
from traversal.agent.turn import Turn
from traversal.errors import UsageError
from traversal.models.tokens import typical
from traversal.results import OutlineEntry
from traversal.retrieval import finding
from traversal.retrieval import outline as outlining
from traversal.retrieval.corpus import Corpus
from traversal.text import words
from traversal.text.counts import counted
from traversal.trace import events

_ALL_SHOWN_UP_TO = 40
_SAMPLE_SHOWN = 10
"""Of more matches than can be shown, a few tell whether the pattern is right."""
_SENTENCES_SHOWN = 4
_DOCUMENTS_SHOWN = 25
_OUTLINE_ENTRIES = 80
_SHARE_OF_TOKENS = 4
"""A read may take a quarter of the tokens that are left, since each later turn pays for it again."""


def find(turn: Turn, action: actions.Find) -> ActionResult:
    """Counts the matches by document, and shows their sentences, which can then be cited."""
    run, agent = turn.run, turn.agent
    corpus = scopes.corpus_within(run, agent, action.scope)
    try:
        pattern = finding.Pattern(action.pattern, action.regex)
        turn.charge_step()
        matched = pattern.find(corpus.store, corpus.scope, min(finding.MOST_SECONDS, run.ledger.seconds_left))
    except UsageError as error:
        raise Denied(str(error).rstrip(".")) from None
    total, shown, lines, sentences_found = len(matched.passages), [], [], 0
    sample = (
        matched.passages if total <= _ALL_SHOWN_UP_TO else matched.passages[:: total // _SAMPLE_SHOWN][:_SAMPLE_SHOWN]
    )
    for passage in run.corpus.passages(sample):
        spans = pattern.spans(passage)
        own = [Evidence(passage=passage.id, start=start, end=end) for start, end in spans[:_SENTENCES_SHOWN]]
        shown += own
        sentences_found += len(spans)
        sentences = " … ".join(words.squeeze(evidence.text(passage)) for evidence in own)
        more = f" (and {len(spans) - len(own)} more in it)" if len(own) < len(spans) else ""
        lines.append(f"p{passage.id} {words.shorten(passage.label, 70)}: {sentences}{more}")
    run.record.saw([*sample, *_one_of_each(matched)])
    state = FindState(
        id=f"f{len(agent.finds) + 1}",
        pattern=action.pattern,
        passages=matched.passages,
        documents=len(matched.documents),
        shown=shown,
        is_scoped=any(action.scope),
    )
    turn.made_progress |= all(
        earlier.pattern != state.pattern or earlier.passages != state.passages for earlier in agent.finds
    )
    agent.finds.append(state)
    turn.emit(events.Found(pattern=action.pattern, total=total, documents=state.documents, shown=sample))
    sought = f'find "{words.shorten(action.pattern, 200)}"'
    if not total:
        return ActionResult(text=f"{sought}: no match{'' if action.regex else ' for these whole words'}")
    if len(sample) < total:
        lines.append(f"{total - len(sample)} more are not shown; narrow it, or sweep with the scope {state.id}.")
    text = f"{sought}: {counted(total, 'passage')} in {counted(state.documents, 'document')} [{state.id}]"
    if len(sample) == total < sentences_found:
        lines.append(f"In all, {sentences_found} sentences match.")
    return ActionResult(text=text, details=[_by_document(corpus, matched), *lines])


def _one_of_each(matched: finding.Matched) -> list[int]:
    """A passage of each document that is named to the navigator."""
    firsts, place = [], 0
    for count in list(matched.documents.values())[:_DOCUMENTS_SHOWN]:
        firsts.append(matched.passages[place])
        place += count
    return firsts


def _by_document(corpus: Corpus, matched: finding.Matched) -> str:
    listed = list(matched.documents.items())[:_DOCUMENTS_SHOWN]
    names = corpus.store.contents.names(id for id, _ in listed)
    counts = [f"{names[id].name} ({count})" for id, count in listed if id in names]
    others = len(matched.documents) - len(listed)
    return ", ".join(counts) + (f", and {others} more" if others else "")


def outline(turn: Turn, action: actions.Outline) -> ActionResult:
    """Shows what a place holds."""
    try:
        found = outlining.outline(scopes.places(turn.run, turn.agent), action.place, _OUTLINE_ENTRIES)
    except UsageError as error:
        raise Denied(str(error).rstrip(".")) from None
    turn.charge_step()
    text = f"outlined {action.place or 'everything'}: {counted(found.documents, 'document')}, {found.tokens:,} tokens"
    turn.made_progress |= text not in turn.agent.log
    turn.run.record.saw(int(entry.first_passage.removeprefix("p")) for entry in found.entries)
    turn.emit(events.Outlined(place=action.place, entries=len(found.entries)))
    return ActionResult(text=text, details=[*map(_entry_line, found.entries), *found.warnings])


def _entry_line(entry: OutlineEntry) -> str:
    has_other_title = words.key(entry.title) not in words.key(entry.name)
    dates = " to ".join(dict.fromkeys(str(day) for day in (entry.date, entry.last_date) if day))
    facts = [
        f'"{words.shorten(entry.title, 60)}"' if has_other_title else "",
        counted(entry.documents, "document") if entry.kind == "folder" else "",
        f"{entry.tokens} tokens",
        dates if entry.is_dated_itself else "",
        f"from {entry.first_passage}" if entry.kind == "section" else "",
        f"{entry.left_out} entries not shown" if entry.left_out else "",
    ]
    return f"{' ' * entry.depth}{words.shorten(entry.name, 100)} ({', '.join(filter(None, facts))})"


def read(turn: Turn, action: actions.Read) -> ActionResult:
    """Brings a place into the workspace in reading order, as far as there is room, and says what is left."""
    run, agent = turn.run, turn.agent
    sizes = scopes.resolve(run, agent, [action.place])
    wanted = [size for size in sizes if size.id not in agent.workspace]
    if not wanted:
        raise Denied("all of it is loaded already")
    room = turn.role.workspace_words - workspace.size_of(turn, agent.workspace)
    tokens = run.ledger.left(agent.id).tokens // _SHARE_OF_TOKENS if run.costs else None
    taken: list[int] = []
    for size in wanted:
        room -= workspace.size_of(turn, [size.id])
        tokens = None if tokens is None else tokens - typical(size.characters)
        if room < 0 or (taken and tokens is not None and tokens < 0):
            break
        taken.append(size.id)
    if not taken:
        raise Denied(workspace.FULL)
    turn.charge_step()
    turn.made_progress |= not set(taken) <= set(agent.has_read)
    agent.workspace += taken
    agent.read += [id for id in taken if id not in agent.read]
    agent.queue.drop(taken)
    run.record.saw(taken)
    rest = wanted[len(taken) :]
    turn.emit(events.Read(label=action.place, passages=taken, unread=len(rest)))
    text = f"read {words.shorten(action.place, 200)}: {counted(len(taken), 'passage')}"
    if len(wanted) < len(sizes):
        text += f", besides {len(sizes) - len(wanted)} shown before"
    if rest:
        left = f"{len(rest)} more, of {typical(sum(size.characters for size in rest)):,} tokens"
        on = f"p{rest[0].id}-p{rest[-1].id}" if rest[0].document == rest[-1].document else "a smaller part"
        text += f"; {left}, did not fit: sweep it, or unload and read {on}"
    return ActionResult(text=text, loaded=taken)
