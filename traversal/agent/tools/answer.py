"""The `answer` tool."""

import contextlib
import json
from typing import Annotated

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, JsonValue, ValidationError
from pydantic.json_schema import SkipJsonSchema

from traversal.agent.review import reviewed
from traversal.agent.state import ActionResult
from traversal.agent.sweeping import items
from traversal.agent.turn import MOST_IDLE_TURNS, Tool, Turn, as_list
from traversal.answers import Finding, checks
from traversal.answers.citing import Citer
from traversal.errors import Denied
from traversal.text import words
from traversal.text.questions import is_two_questions
from traversal.trace import events

_FAULTS_SPELLED_OUT = 5
SENT_BACK = "Answer once more: mend it, add the exact quotes, or count with query. Unchanged, it stays unsure."


class Answer(Tool):
    """Ends the agent. The engine checks the quotes and sets the status."""

    kind = "answer"
    description = "Finish briefly; empty if the documents do not tell. inferred: worked out."
    is_allowed_last = True

    model_config = ConfigDict(json_schema_extra={"required": ["answer"]})

    answer: str | None = ""
    """Empty when the documents do not tell. `answers/citing.py` has the marks by which it cites."""
    quotes: Annotated[list[str], BeforeValidator(as_list), Field(max_length=1000)] = []
    inferred: bool = False
    sure: bool = True
    data: SkipJsonSchema[JsonValue] = None
    """The answer in the form of the run's schema. It is offered only if there is one."""
    rows: SkipJsonSchema[list[list[str | None]]] = []
    whole_documents: SkipJsonSchema[bool] = False
    """These two are offered, in place of all others, for a slice of a sweep that has columns."""

    async def arun(self, turn: Turn) -> ActionResult:
        """While there are turns left, an answer with false citations, or with none, is sent back.

        A model whose claims fail their checks gets one turn to repair them.
        """
        run, agent = turn.run, turn.agent
        is_final = bool(turn.last_because) or agent.idle_turns + 1 >= MOST_IDLE_TURNS
        if agent.sweep:
            agent.outcome = await run.workers.run(self.of_slice, turn)
            return ActionResult(text="answered")
        cited, has_false_quotes = await run.workers.run(self._cited, turn, is_final)
        may_mend = self.sure and run.costs and not (is_final or agent.draft)
        outcome, mendable = await reviewed(run, agent, cited, has_false_quotes, by_tools=bool(run.costs))
        if mendable and may_mend:
            agent.draft, turn.made_progress = outcome, True
            raise Denied(" ".join([*mendable, SENT_BACK]))
        agent.outcome = outcome
        return ActionResult(text="answered")

    def of_slice(self, turn: Turn) -> Finding:
        """Its items, checked, as the outcome of an agent that has read a slice."""
        run, agent = turn.run, turn.agent
        if not agent.form.columns:
            if self.rows:
                return Finding(status="failed", reason="It gave rows, where there are no columns.")
            return items.of_lines(run, agent, *self._cited(turn, True))
        if self.answer or self.quotes:
            return Finding(status="failed", reason="It gave text, where rows were asked for.")
        return items.of_rows(
            run, agent, [[cell or "" for cell in row] for row in self.rows], self.whole_documents, self.sure
        )

    def _cited(self, turn: Turn, is_final: bool) -> tuple[Finding, bool]:
        """The answer with its evidence, and whether some of its citations led to nothing."""
        run, agent = turn.run, turn.agent
        citer = Citer(run.corpus, agent, self._draft(None if agent.parent else run.schema, is_final), self.quotes)
        cited = citer.cite()
        if not agent.sweep and _says_not_found(turn, cited):
            return Finding(), False
        for quote in cited.evidence:
            turn.keep(quote)
        faults = citer.faults[:_FAULTS_SPELLED_OUT]
        if len(citer.faults) > len(faults):
            faults.append(f"{len(citer.faults) - len(faults)} more citations are wrong too")
        if cited.answer and not is_final and (faults or not cited.evidence):
            uncited = (
                "an answer needs quotes, or the ids of passages that you read, as in [p12]; or else leave it empty"
            )
            raise Denied("; ".join(faults) or uncited)
        for cause in faults:
            turn.emit(events.Refusal(action="quote", cause=cause))
        if cited.answer and cited.evidence and not agent.parent:
            turn.emit(events.AnswerText(text=cited.answer, provisional=True))
        return cited, bool(faults)

    def _draft(self, schema: type[BaseModel] | None, is_final: bool) -> Finding:
        """The answer with its `data` as the schema has it, or with none if that is not valid."""
        draft = Finding(answer=self.answer, inferred=self.inferred, probability=1)
        draft.status = "answered" if self.sure else "unsure"
        data = self.data
        if not schema or not (self.answer or data):
            return draft
        if data is None or isinstance(data, str):
            with contextlib.suppress(ValueError):
                data = json.loads(data or self.answer or "")
        try:
            draft.data = schema.model_validate_json(json.dumps(data)).model_dump(mode="json", by_alias=True)
        except ValidationError as error:
            if not is_final:
                causes = [f"data.{'.'.join(map(str, one['loc']))}: {one['msg']}" for one in error.errors()]
                raise Denied(words.shorten("; ".join(causes), 1500)) from None
        return draft.but(answer=self.answer or json.dumps(data, ensure_ascii=False))


def _says_not_found(turn: Turn, cited: Finding) -> bool:
    """Whether an answer opens by saying that the documents do not tell, in words that are not a source's own."""
    said = [claim.text for claim in cited.claims if not checks.is_aside(claim.text)]
    if not checks.says_not_found(said, turn.agent.question):
        return False
    # Of two questions, the second may have its answer.
    is_whole = all(map(checks.is_about_absence, said)) or not is_two_questions(turn.agent.question)
    return is_whole and not any(checks.is_about_absence(turn.run.quoted(one)) for one in cited.evidence)
