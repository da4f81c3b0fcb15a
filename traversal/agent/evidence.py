"""The actions that rest on evidence: `note` and `answer`."""

import contextlib
import json

from pydantic import JsonValue, ValidationError

from traversal import actions
from traversal.actions import Denied
from traversal.agent import citing, outcomes, overtaking, sweeps
from traversal.agent.checks import support
from traversal.agent.state import ActionResult, Evidence, Outcome
from traversal.agent.turn import MOST_IDLE_TURNS, Turn
from traversal.text import words
from traversal.text.questions import is_two_questions
from traversal.trace import events

_FAULTS_SPELLED_OUT = 5
SENT_BACK = "Mend the answer, or the citations, and answer once more; if it is right as it is, send it again."


def note(turn: Turn, action: actions.Note) -> ActionResult:
    """Keeps a quote with the navigator's words on it, or those words alone."""
    run, agent = turn.run, turn.agent
    if action.quote:
        kept = [citing.checked_quote(run, agent, action.quote, action.id)]
    elif action.id is not None:
        kept = citing.tied(run, agent, action.why, action.id)
    elif action.why:
        text = f"noted: {words.squeeze(action.why)}"
        turn.made_progress |= text not in agent.log
        return ActionResult(text=text)
    else:
        raise Denied("a note needs a quote or some text")
    for evidence in kept:
        evidence.why = action.why
        if not _keep(turn, evidence) and action.why:
            return ActionResult(text=f"noted of p{evidence.passage}: {words.squeeze(action.why)}")
    return ActionResult(text=f"noted a quote from p{kept[0].passage}")


def answer(turn: Turn, action: actions.Answer) -> ActionResult:
    """Ends the agent. While there are turns left, an answer with false citations, or with none, is sent back.

    A model whose claims fail their checks gets one turn to repair them.
    """
    run, agent = turn.run, turn.agent
    is_final = bool(turn.last_because) or agent.idle_turns + 1 >= MOST_IDLE_TURNS
    action = _with_data(turn, action, is_final)
    cited = citing.Citer(run, agent, action).cite()
    if not agent.sweep and _says_not_found(turn, cited):
        agent.outcome, _ = outcomes.judged(run, agent, actions.Answer(), citing.CitedAnswer("", []))
        return ActionResult(text="answered")
    for evidence in cited.evidence:
        _keep(turn, evidence)
    faults = cited.faults[:_FAULTS_SPELLED_OUT]
    if len(cited.faults) > len(faults):
        faults.append(f"{len(cited.faults) - len(faults)} more citations are wrong too")
    if action.answer and not is_final and not agent.sweep and (faults or not cited.evidence):
        raise Denied("; ".join(faults) or "an answer needs quotes, or the ids of passages that you read, as in [p12]")
    for cause in faults:
        turn.emit(events.Refusal(action="quote", cause=cause))
    if agent.sweep:
        agent.outcome = sweeps.slice_outcome(run, agent, action, cited)
        return ActionResult(text="answered")
    if action.answer and cited.evidence and not agent.parent:
        turn.emit(events.AnswerText(text=cited.text, provisional=True))
    outcome, mendable = outcomes.judged(run, agent, action, cited, by_tools=bool(run.costs))
    if mendable and action.sure and run.costs and not (is_final or agent.draft):
        agent.draft, turn.made_progress = outcome, True
        raise Denied(" ".join([*mendable, SENT_BACK]))
    agent.outcome = outcome
    return ActionResult(text="answered")


def _says_not_found(turn: Turn, cited: citing.CitedAnswer) -> bool:
    """Whether an answer opens by saying that the documents do not tell, in words that are not a source's own."""
    said = [claim.draft.text for claim in cited.claims if not support.is_aside(claim.draft.text)]
    if not support.says_not_found(said, turn.agent.question):
        return False
    # Of two questions, the second may have its answer.
    is_whole = all(map(support.is_about_absence, said)) or not is_two_questions(turn.agent.question)
    return is_whole and not any(support.is_about_absence(turn.run.quoted(one)) for one in cited.evidence)


def conclude(turn: Turn, action: actions.Conclude) -> ActionResult:
    """Ends an agent that takes fixed steps. Its answer is checked like any other, and has no turn of repair."""
    run, agent = turn.run, turn.agent
    cited = citing.Citer(run, agent, action.answer).cite()
    outcome, _ = outcomes.judged(run, agent, action.answer, cited)
    if outcome.status != "answered" and (action.excerpts or not action.answer.answer):
        outcome = _with_excerpts(turn, outcome, action)
    for evidence in outcome.evidence:
        _keep(turn, evidence)
    agent.outcome = outcome
    return ActionResult(text="answered")


def _with_excerpts(turn: Turn, doubted: Outcome, action: actions.Conclude) -> Outcome:
    """The outcome that shows the source, if there is any. A guess that may have been overtaken is taken back."""
    run, agent, guess = turn.run, turn.agent, action.answer.answer or ""
    excerpts, remark = overtaking.shown(run, agent, action.excerpts, guess)
    if not excerpts:
        return doubted
    outcome = outcomes.with_excerpts(doubted, action.model_copy(update={"excerpts": excerpts}))
    if remark:
        outcome.reason = remark
    elif not action.excerpts:
        outcome.reason = "This is what fits the question best."
    if guess and overtaking.doubts(run, agent, doubted.evidence, guess, has_judged=False):
        outcome.guess = None
    return outcome


def _with_data(turn: Turn, action: actions.Answer, is_final: bool) -> actions.Answer:
    """The answer with its `data` as the run's schema has it, or with none if that is not valid."""
    schema, data = None if turn.agent.parent else turn.run.schema, action.data
    if not schema or not (action.answer or data):
        return action.model_copy(update={"data": None})
    if data is None or isinstance(data, str):
        with contextlib.suppress(ValueError):
            data = json.loads(data or action.answer or "")
    valid: JsonValue = None
    try:
        valid = schema.model_validate_json(json.dumps(data)).model_dump(mode="json", by_alias=True)
    except ValidationError as error:
        if not is_final:
            causes = [f"data.{'.'.join(map(str, one['loc']))}: {one['msg']}" for one in error.errors()]
            raise Denied(words.shorten("; ".join(causes), 1500)) from None
    return action.model_copy(update={"data": valid, "answer": action.answer or json.dumps(data, ensure_ascii=False)})


def _keep(turn: Turn, evidence: Evidence) -> bool:
    """False if a note holds it already."""
    is_new = turn.agent.keep(evidence)
    if is_new:
        turn.made_progress = True
        turn.emit(events.Noted(passage=evidence.passage, quote=turn.run.quoted(evidence), why=evidence.why))
    return is_new
