"""How passages come into an agent's workspace and leave it. Seeding and the tools share this."""

import contextlib
from collections.abc import Iterable

from traversal.agent.state import ActionResult
from traversal.agent.turn import Turn
from traversal.errors import Denied
from traversal.text import questions, words
from traversal.trace import events

FULL = "the workspace is full; note what matters, then unload"
_WORDS_READ_AHEAD = 520


def passage_ids(ids: Iterable[int]) -> str:
    """As a navigator is told of passages."""
    return ", ".join(f"p{id}" for id in ids)


def seed(turn: Turn) -> None:
    """Searches for the agent's own question. Where turns are paid for, it also reads ahead, to save the first ones."""
    run, agent = turn.run, turn.agent
    try:
        turn.charge_step()
    except Denied:
        return
    found = turn.walk.seed()
    agent.searches.append(words.key(agent.question))
    run.record.saw(found)
    for recalled in agent.candidates.recalled:
        run.record.saw(recalled.sources)
    run.record.saw(run.corpus.store.derived.reads(agent.candidates.recalled_answers))
    report_modules(turn)
    focus = agent.candidates.searched.focus
    within = focus.name if focus else ""
    turn.emit(events.Searched(query=agent.question, found=found, queue=agent.queue.front, within=within))
    if run.costs:
        _read_ahead(turn)
    agent.log.append(f"searched for the question and loaded {passage_ids(agent.workspace) or 'nothing'}")


def _read_ahead(turn: Turn) -> None:
    """Loads what is likely to help, since every later turn pays for it again. A count needs only a sample."""
    # Not what the ledger has left: after a crash this step runs again, and must take the same loads.
    agent, steps = turn.agent, turn.run.ledger.granted(turn.agent.id).steps - 1
    most = min(steps, 1) if questions.asks_for_tally(agent.question) else steps

    def admit(id: int) -> bool:
        is_too_much = len(agent.workspace) > 1 and size_of(turn, [*agent.workspace, id]) > _WORDS_READ_AHEAD
        return len(agent.workspace) < most and not is_too_much and _has_room(turn, id) and _paid(turn)

    for id, found in turn.walk.read_on(admit, finds_neighbours=True):
        _enter_workspace(turn, id, found)


def read_on(turn: Turn) -> ActionResult:
    """Walks on in the queue's order. A workspace that is full is emptied, and what was in it can still be quoted."""

    def admit(id: int) -> bool:
        if not _paid(turn):
            return False
        if not _has_room(turn, id):
            unload(turn, turn.agent.workspace)
        return True

    loaded = []
    for id, found in turn.walk.read_on(admit):
        _enter_workspace(turn, id, found)
        turn.made_progress = True
        loaded.append(id)
    return loaded_result(loaded, [])


def _paid(turn: Turn) -> bool:
    with contextlib.suppress(Denied):
        turn.charge_step()
        return True
    return False


def loaded_result(ids: list[int], problems: list[str]) -> ActionResult:
    """The result of an action that loads."""
    return ActionResult(text="; ".join([f"loaded {passage_ids(ids) or 'nothing'}", *problems]), loaded=ids)


def load_each(turn: Turn, ids: list[int]) -> tuple[list[int], list[str]]:
    """Returns those that were loaded, and why the others were not."""
    loaded = []
    refused: dict[str, list[int]] = {}
    for id in ids:
        try:
            _load_one(turn, id)
            loaded.append(id)
        except Denied as denied:
            refused.setdefault(str(denied), []).append(id)
    return loaded, [f"{passage_ids(ids)}: {cause}" for cause, ids in refused.items()]


def _load_one(turn: Turn, id: int) -> None:
    agent = turn.agent
    if id in agent.workspace:
        raise Denied("already loaded")
    if not was_offered(turn, id):
        raise Denied("no such passage has been offered to you")
    if not _has_room(turn, id):
        raise Denied(FULL)
    turn.charge_step()
    turn.made_progress |= id not in agent.candidates.loaded
    _enter_workspace(turn, id, turn.walk.load(id))


def was_offered(turn: Turn, id: int) -> bool:
    """Whether the agent has come across a passage, and may still see it."""
    agent = turn.agent
    is_known = id in agent.candidates.by_id or id in agent.read or id in agent.glimpsed
    return is_known and bool(turn.run.corpus_of(agent).know([id]))


def size_of(turn: Turn, ids: Iterable[int]) -> int:
    """The words of some passages."""
    return sum(words.size(passage.text) for passage in turn.run.corpus.passages(ids))


def _has_room(turn: Turn, id: int) -> bool:
    workspace = turn.agent.workspace
    return not workspace or size_of(turn, [*workspace, id]) <= turn.role.workspace_words


def _enter_workspace(turn: Turn, id: int, found: list[int]) -> None:
    """Records a passage that the walk has loaded. `found` are those that it brought to the front of the queue."""
    run, agent = turn.run, turn.agent
    [passage], route = run.corpus.passages([id]), agent.candidates.by_id[id].route
    agent.workspace.append(id)
    run.record.saw([id, *found])
    turn.emit(
        events.Loaded(
            passage=id,
            label=passage.label,
            via=str(route),
            source=route.source,
            found=found,
            queue=agent.queue.front,
            timing=turn.walk.frontier.precedence.remark(passage),
        )
    )
    report_modules(turn)


def report_modules(turn: Turn, otherwise: str = "link") -> None:
    """Tells the trace of each module once for an agent, and once for the run if it was only reached."""
    corpus, agent = turn.run.corpus, turn.agent
    reported = set[int]().union(*(other.consulted for other in list(turn.run.agents.values())))
    reasons = dict.fromkeys(corpus.consulted - reported, otherwise) | agent.candidates.modules
    new = [module for module in corpus.scope.modules if module.id in reasons and module.id not in agent.consulted]
    agent.consulted = sorted({*agent.consulted, *reasons})
    if new and len(corpus.scope.modules) > 1:
        named = {module.name: reasons[module.id] for module in new}
        turn.emit(events.Consulted(modules=named, of=len(corpus.scope.modules)))


def unload(turn: Turn, wanted: list[int]) -> ActionResult:
    """Frees room in the workspace. Its result says what went, since a new conversation starts from the log."""
    agent = turn.agent
    ids = [id for id in agent.workspace if id in wanted]
    if not ids:
        raise Denied("none of these is loaded")
    agent.workspace = [id for id in agent.workspace if id not in ids]
    agent.new_conversation = True
    turn.emit(events.Unloaded(passages=ids))
    noted = {note.passage for note in agent.notes}
    described = []
    for passage in turn.run.corpus.passages(ids):
        remark = "" if passage.id in noted else "; nothing noted"
        described.append(f"p{passage.id} ({words.shorten(passage.label, 60)}{remark})")
    return ActionResult(text=f"unloaded {', '.join(described)}")
