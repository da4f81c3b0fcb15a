"""The actions that move passages: into the queue, within it, into the workspace and out again."""

import contextlib
import re
from collections.abc import Iterable

from traversal import actions
from traversal.actions import Denied
from traversal.agent import query_tools, scopes
from traversal.agent.state import ActionResult
from traversal.agent.turn import Turn
from traversal.retrieval.candidates import Route
from traversal.retrieval.corpus import Corpus
from traversal.retrieval.flat import flat
from traversal.text import words
from traversal.trace import events

_MOST_WORDS_LOOKED_UP = 40
_SEARCH_HITS = 6
_SEARCH_PAIRS = 20
FULL = "the workspace is full; note what matters, then unload"


def _names(ids: Iterable[int]) -> str:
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
    _report_modules(turn)
    focus = agent.candidates.searched.focus
    within = focus.name if focus else ""
    turn.emit(events.Searched(query=agent.question, found=found, queue=agent.queue.front, within=within))
    if run.costs:
        _read_ahead(turn)
    agent.log.append(f"searched for the question and loaded {_names(agent.workspace) or 'nothing'}")


def _read_ahead(turn: Turn) -> None:
    # Not what the ledger has left: after a crash this step runs again, and must take the same loads.
    steps = turn.run.ledger.granted(turn.agent.id).steps - 1

    def admit(id: int) -> bool:
        return len(turn.agent.workspace) < steps and _has_room(turn, id) and _paid(turn)

    for id, found in turn.walk.read_on(admit, thorough=True):
        _enter_workspace(turn, id, found)


def read_on(turn: Turn, action: actions.ReadOn) -> ActionResult:
    """Walks on in the queue's order. A workspace that is full is emptied, and what was in it can still be quoted."""

    def admit(id: int) -> bool:
        if not _paid(turn):
            return False
        if not _has_room(turn, id):
            unload(turn, actions.Unload(ids=turn.agent.workspace[-100:]))
        return True

    loaded = []
    for id, found in turn.walk.read_on(admit):
        _enter_workspace(turn, id, found)
        turn.made_progress = True
        loaded.append(id)
    return _loaded(loaded, [])


def _paid(turn: Turn) -> bool:
    with contextlib.suppress(Denied):
        turn.charge_step()
        return True
    return False


def search(turn: Turn, action: actions.Search) -> ActionResult:
    """Puts the best hits that have not been read into the queue, and loads the first few."""
    agent, query = turn.agent, words.key(" ".join([action.query, *action.scope]))
    if query in agent.searches:
        raise Denied(f'you already searched for "{words.shorten(action.query, 80)}"; use other words')
    corpus = scopes.corpus_within(turn.run, agent, action.scope)
    turn.charge_step()
    agent.searches.append(query)
    turn.made_progress = True
    read = agent.has_read
    hits = [id for id, _ in flat(corpus, action.query, _SEARCH_HITS + min(len(read), _SEARCH_PAIRS), _SEARCH_PAIRS)]
    found = [id for id in hits if id not in read][:_SEARCH_HITS]
    read_before = [id for id in hits[:2] if id not in found]
    turn.run.record.saw(found)
    for id in found:
        agent.candidates.add(id)
    agent.queue.show_hits(found)
    _report_modules(turn, "search")
    turn.emit(events.Searched(query=action.query, found=found, queue=agent.queue.front))
    result = _loaded(*_load_each(turn, found[: action.load]))
    again = f"its best hits include {_names(read_before)}, read before; " if read_before else ""
    result.text = f'searched for "{words.shorten(action.query, 200)}": {again}{result.text}'
    if absent := absent_words(corpus, action.query):
        result.text += f"; no passage has {', '.join(absent)}"
    return result


def absent_words(corpus: Corpus, text: str) -> list[str]:
    """The words of a text that no module in scope has in any form, and no document has in its name."""

    def is_absent(word: str) -> bool:
        phrase = " ".join(words.terms(word))
        if not phrase or any(corpus.store.keywords.has(module, phrase) for module in corpus.scope.modules):
            return False
        return not corpus.store.contents.is_in_a_name(corpus.scope, word)

    written = [re.sub(r"['’]s$", "", word.strip(".,;:!?()\"'“”")) for word in text.split()[:_MOST_WORDS_LOOKED_UP]]
    return [word for word in dict.fromkeys(written) if not words.CJK.search(word) and is_absent(word)]


def load(turn: Turn, action: actions.Load) -> ActionResult:
    """Loads the passages named, or else the head of the queue. The order of the rest stays as it is."""
    queue = turn.agent.queue
    ids = list(dict.fromkeys(action.ids)) or queue.ids[:1]
    if not ids:
        raise Denied("the queue is empty; search or answer")
    # The navigator has now seen its last search's hits, so those that it leaves go where their probability puts them.
    queue.hits = [id for id in queue.hits if id in ids]
    loaded, problems = _load_each(turn, ids)
    if not loaded:
        raise Denied("; ".join(problems))
    return _loaded(loaded, problems)


def load_sources(turn: Turn, action: actions.LoadSources) -> ActionResult:
    """Loads what a saved answer rests on."""
    loaded, problems = [], []
    for id in dict.fromkeys(action.ids):
        turn.agent.candidates.add(id).route = Route("saved answer")
        one, problem = _load_each(turn, [id])
        loaded += one
        problems += problem
    return _loaded(loaded, problems)


def dismiss_saved(turn: Turn, action: actions.DismissSaved) -> ActionResult:
    """Takes the question for a new one."""
    for recalled in turn.agent.candidates.recalled:
        turn.made_progress |= recalled.reusable
        recalled.reusable = False
    return ActionResult(text="dismissed the saved answer")


def _loaded(ids: list[int], problems: list[str]) -> ActionResult:
    return ActionResult(text="; ".join([f"loaded {_names(ids) or 'nothing'}", *problems]), loaded=ids)


def _load_each(turn: Turn, ids: list[int]) -> tuple[list[int], list[str]]:
    """Returns those that were loaded, and why the others were not."""
    loaded = []
    refused: dict[str, list[int]] = {}
    for id in ids:
        try:
            _load_one(turn, id)
            loaded.append(id)
        except Denied as denied:
            refused.setdefault(str(denied), []).append(id)
    return loaded, [f"{_names(ids)}: {cause}" for cause, ids in refused.items()]


def _load_one(turn: Turn, id: int) -> None:
    agent = turn.agent
    if id in agent.workspace:
        raise Denied("already loaded")
    if not _was_offered(turn, id):
        raise Denied("no such passage has been offered to you")
    if not _has_room(turn, id):
        raise Denied(FULL)
    turn.charge_step()
    turn.made_progress |= id not in agent.candidates.loaded
    _enter_workspace(turn, id, turn.walk.load(id))


def _was_offered(turn: Turn, id: int) -> bool:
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
    _report_modules(turn)
    if query_tools.queryable(run, agent) == [passage]:
        # It unlocks `query`, and a model's tools cannot change within a conversation.
        agent.new_conversation = True


def _report_modules(turn: Turn, otherwise: str = "link") -> None:
    """Tells the trace of each module once for an agent, and once for the run if it was only reached."""
    corpus, agent = turn.run.corpus, turn.agent
    reported = set[int]().union(*(other.consulted for other in list(turn.run.agents.values())))
    reasons = dict.fromkeys(corpus.consulted - reported, otherwise) | agent.candidates.modules
    new = [module for module in corpus.scope.modules if module.id in reasons and module.id not in agent.consulted]
    agent.consulted = sorted({*agent.consulted, *reasons})
    if new and len(corpus.scope.modules) > 1:
        named = {module.name: reasons[module.id] for module in new}
        turn.emit(events.Consulted(modules=named, of=len(corpus.scope.modules)))


def rank(turn: Turn, action: actions.Rank) -> ActionResult:
    """Moves passages to an insert point, drops others, and then reads down the queue."""
    agent, queue = turn.agent, turn.agent.queue
    unknown = [id for id in action.ids + action.drop if not _was_offered(turn, id)]
    shown = [id for id in action.ids if id in agent.workspace]
    placed = [id for id in dict.fromkeys(action.ids) if id not in unknown + shown]
    dropped = [id for id in action.drop if id not in unknown]
    remarks = [
        f"{_names(ids)}: {cause}" for ids, cause in ((unknown, "not in the queue"), (shown, "already loaded")) if ids
    ]
    if unknown and not (placed or dropped):
        raise Denied("; ".join(remarks))
    for id in placed:
        agent.candidates.add(id)
    promoted = queue.insert(placed, action.at)
    queue.drop(dropped)
    turn.run.record.saw([*placed, *queue.front])
    if placed or dropped:
        turn.emit(events.Ranked(queue=queue.front, promoted=promoted, dropped=dropped, placed=placed))
    if dropped:
        remarks.append(f"dropped {_names(dropped)}")
    if not action.load:
        return ActionResult(text="; ".join([f"the queue now starts {_names(queue.ids[:3])}", *remarks]))
    if turn.last_because or not turn.role.allows("load"):
        raise Denied(f"no {turn.last_because} left" if turn.last_because else "this agent may not load")
    loaded: list[int] = []
    # What could not be placed is not made up for with passages that the navigator did not choose.
    count = action.load - len(action.ids) + len(placed) if action.load <= len(action.ids) else action.load
    while len(loaded) < max(count, bool(placed)) and queue.ids:
        one, problems = _load_each(turn, queue.ids[:1])
        loaded += one
        if problems:
            remarks.append(f"{problems[0]}; it and those behind it stay in the queue")
            break
    return _loaded(loaded, remarks if queue.ids else [*remarks, "the queue is empty"])


def unload(turn: Turn, action: actions.Unload) -> ActionResult:
    """Frees room in the workspace. Its result says what went, since a new conversation starts from the log."""
    agent = turn.agent
    ids = [id for id in agent.workspace if id in action.ids]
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
