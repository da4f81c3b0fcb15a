"""Answers after a walk: from a saved answer, through sub-agents that take a part each, or by reading."""

from traversal.actions import Action, Answer, Conclude, Load
from traversal.agent import saved_answers
from traversal.agent.checks.grounds import Grounds
from traversal.agent.navigators.local import compare, confidence, excerpts, mismatches
from traversal.agent.navigators.local.conflicts import ConflictResolver
from traversal.agent.navigators.local.extractive_reader import ExtractiveReader, Finding
from traversal.agent.navigators.local.reading import Quote
from traversal.agent.navigators.local.segments import Segment
from traversal.agent.navigators.local.subquestions import SubQuestions
from traversal.agent.roles import Prompts
from traversal.agent.run import Run
from traversal.agent.state import Agent, Outcome
from traversal.models.calibration import SAME_SUBJECT, WIDE_GAP
from traversal.plans import Chain, Choice, Comparison
from traversal.protocols import Planner, Reader
from traversal.retrieval import derived
from traversal.text import languages, questions, words
from traversal.text.overlap import f1

_MOST_FOR_A_LIST = 12
"""Passages."""
_WORTH_LISTING = 0.02
"""Of the best segment's probability. The items of a list are not rivals, as other segments are."""
_PARTIAL = "These fit the question best, and the list may be partial; `traversal find` counts exact words."
_NOTHING = "No answer could be read from the documents."
_WITH_A_MODEL = "A chat model reads better: try --model builtin, which needs no key, or another --model."


class Answering:
    """Works out one turn's actions for an agent that has finished its walk."""

    def __init__(self, run: Run, agent: Agent, prompts: Prompts, planner: Planner, reader: Reader) -> None:
        self._run, self._agent, self._planner = run, agent, planner
        self._question = agent.candidates.searched.for_reading
        self._reader = ExtractiveReader(run.corpus, agent.candidates, prompts, reader, is_root=not agent.parent)
        self._sub_questions = SubQuestions(run, agent)

    def from_saved(self) -> list[Action]:
        """The saved answer to this question, if nothing newer has turned up. Its quotes are checked like any others."""
        candidates = self._agent.candidates
        for saved in self._run.corpus.store.derived.get(candidates.reusable_answers):
            outcome = saved_answers.outcome_of(saved)
            is_current = set(saved.sources) <= set(candidates.loaded) and max(candidates.loaded) <= saved.body["newest"]
            is_same = derived.is_same(self._agent.question, saved.text)
            if is_current and self._still_trusted(outcome) and (is_same or self._agrees(outcome, saved.text)):
                why = (
                    f"From the answer saved for “{saved.text}”, with its quotes checked again. {outcome.reason}".strip()
                )
                quotes = self._sub_questions.quotes([outcome])
                finding = Finding(outcome.answer, quotes, outcome.signals, outcome.inferred, why)
                return self._answer(finding, max(outcome.probability, confidence.SURE))
        return []

    def _still_trusted(self, saved: Outcome) -> bool:
        """Format 1 also saved the reader's verdicts, and cells that it may have taken from any row."""
        is_row = any(segment.cells for segment in excerpts.around(self._sub_questions.quotes([saved])))
        return not (
            saved.signals.get("verdict") or (is_row and "read" in saved.signals and "cell" not in saved.signals)
        )

    def _agrees(self, outcome: Outcome, saved_question: str) -> bool:
        """Whether the new wording gets the same answer from the saved quotes, and asks for nothing beside them."""
        if isinstance(self._sub_questions.plan(self._planner), Comparison | Choice) or not self._wants_span():
            return False
        quotes = self._sub_questions.quotes([outcome])
        # A new word that stands elsewhere in the cited passages points to another of their facts.
        new = words.term_set(self._question) - words.term_set(saved_question)
        new -= set(words.terms(" ".join(f"{quote.passage.label} {quote.text}" for quote in quotes)))
        if new & set(words.terms(" ".join(quote.passage.body for quote in quotes))):
            return False
        return f1(self._reader.read_quotes(quotes), [outcome.answer or ""]) >= 0.6

    def _wants_span(self) -> bool:
        others = questions.is_yes_no, questions.wants_explanation, questions.is_keywords, questions.asks_for_all
        return not any(is_other(self._question) for is_other in others)

    def actions(self) -> list[Action]:
        """An answer, or the loads or the delegation that one needs first."""
        if finding := self._reader.read_rows(self._agent.queried) or self._reader.next_episode():
            return self._answer(finding, finding.signals.get("settled"))
        if self._is_foreign():
            return self._answer(Finding(None, [], {}))
        if questions.asks_for_all(self._question):
            return self._more_items() or self._read()
        plan = self._sub_questions.plan(self._planner)
        if isinstance(plan, Comparison):
            return self._comparison(plan)
        if isinstance(plan, Choice):
            return self._read(unresolved=True, options=plan.options)
        return self._chain(plan) if plan and not questions.is_yes_no(self._question) else self._read()

    def _is_foreign(self) -> bool:
        """Whether the best passage is in a language that the reader and the grammar do not know."""
        may_be = self._run.corpus.store.writer.is_multilingual() or Grounds(self._question, ()).is_foreign
        return may_be and not self._agent.parent and languages.foreign_share([self._reader.passages[0].body]) > 0

    def _more_items(self) -> list[Action]:
        """The items of a list are spread over more passages than a walk loads."""
        agent = self._agent
        if agent.short_of or any(isinstance(action, Load) for action in agent.actions):
            return []
        bar = max(SAME_SUBJECT, max(map(self._reader.rerank_score, self._reader.passages)) - WIDE_GAP)
        waiting = self._run.corpus.passages(agent.queue.ids[: _MOST_FOR_A_LIST - len(agent.candidates.loaded)])
        ids = [passage.id for passage in waiting if self._reader.rerank_score(passage) >= bar]
        return [Load(ids=ids)] if ids else []

    def _chain(self, plan: Chain) -> list[Action]:
        hops = self._sub_questions.follow(plan)
        if not hops.outcomes:
            return hops.actions or self._read(unresolved=True)
        joined = self._joined(hops.answers[-1], hops.outcomes, hops.outcomes[-1].inferred, "chain")
        if confidence.probability(joined.signals) >= confidence.SURE or questions.wants_explanation(self._question):
            return self._answer(joined)
        # The grammar may have cut the question in the wrong place, so the reader gets it whole too.
        whole = self._finding()
        joined.signals["agreed"] = f1(whole.answer, [joined.answer or ""])
        whole.signals["unresolved"] = 1
        gain = confidence.probability(whole.signals) - confidence.probability(joined.signals)
        return self._answer(whole if whole.answer and gain > 0.1 else joined)

    def _comparison(self, plan: Comparison) -> list[Action]:
        sides = self._sub_questions.ask(*plan.questions)
        if sides.answers and (combined := compare.combine(plan, *sides.answers)):
            finding = self._joined(combined.answer, sides.outcomes, plan.how != "each", "several")
            if not combined.is_certain:
                finding.signals["doubt"] = 1
                finding.why = f"One is “{sides.answers[0]}”, and the other “{sides.answers[1]}”."
            return self._answer(finding)
        offers_names = plan.how not in ("same", "each") and not questions.is_yes_no(self._question)
        return sides.actions or self._read(unresolved=True, options=plan.options if offers_names else ())

    def _joined(self, answer: str, parts: list[Outcome], inferred: bool, how: str) -> Finding:
        """One finding from the outcomes of sub-questions."""
        quotes = self._sub_questions.quotes(parts)
        signals = confidence.weakest(part.signals for part in parts) | {how: 1}
        why = " ".join(dict.fromkeys(part.reason for part in parts if part.signals.get("doubt")))
        signals |= self._reader.support(answer, quotes) | {"doubt": float(bool(why))}
        return Finding(answer, quotes, signals, inferred, why, is_whole=True)

    def _finding(self, options: tuple[str, ...] = ()) -> Finding:
        finding = self._reader.read(options)
        return ConflictResolver(self._reader, finding).resolve() if finding.is_span else finding

    def _read(self, unresolved: bool = False, options: tuple[str, ...] = ()) -> list[Action]:
        if options or self._wants_span() or self._agent.parent:
            finding = self._finding(options)
        elif questions.is_yes_no(self._question):
            finding = self._reader.verdict()
        else:
            finding = Finding(None, [], {})
        finding.signals["unresolved"] = unresolved
        if questions.is_two_questions(self._question):
            finding.signals["doubt"] = 1
        if questions.asks_for_several(self._question):
            finding.signals["doubt"], finding.why = 1, _PARTIAL
        return self._answer(finding, finding.signals.get("settled"))

    def _answer(self, finding: Finding, probability: float | None = None) -> list[Action]:
        """The span if it has earned `answered`. Otherwise the root shows the source, and a sub-agent its guess."""
        agent = self._agent
        probability = confidence.probability(finding.signals) if probability is None else probability
        shown = [] if agent.parent else self._shown(finding, probability)
        quotes = finding.quotes or [Quote(segment.passage, segment.text) for segment in shown]
        if mismatch := mismatches.reason(self._run.corpus_of(agent), agent.candidates, quotes):
            finding.signals["doubt"], finding.why = 1, f"{mismatch} {finding.why}".strip()
        is_sure = probability >= confidence.SURE and not finding.signals.get("doubt") and not agent.short_of
        is_rows = any(quote.passage.kind in ("table", "tool") for quote in finding.quotes)
        is_silent = not finding.answer or confidence.is_silence(finding.signals, probability)
        if not (is_sure and finding.answer) and not shown and (is_silent or not (agent.parent or is_rows)):
            counts_rows = agent.queried and "how many" in self._question.lower()
            remedy = (
                "Counting rows takes a chat model that calls tools; give --model." if counts_rows else _WITH_A_MODEL
            )
            nothing = Answer(why=_NOTHING if agent.parent else f"{_NOTHING} {remedy}")
            return [Conclude(answer=nothing, excerpts=[])]
        is_unseen = not any(finding.answer in segment.prose for segment in shown) if finding.answer else False
        if shown and is_unseen and not (is_sure or finding.why or finding.is_span):
            finding.why = f"The likeliest answer is “{finding.answer}”, from this."
        answer = Answer(
            answer=finding.answer,
            quotes=[quote.text for quote in finding.quotes],
            inferred=finding.inferred,
            sure=is_sure,
            why=finding.why,
            probability=probability,
            signals=finding.signals,
        )
        return [Conclude(answer=answer, excerpts=excerpts.laid_out(shown))]

    def _shown(self, finding: Finding, probability: float) -> list[Segment]:
        """What to show if the span is not trusted. It is empty if nothing fits the question."""
        if any(quote.passage.kind in ("table", "tool") for quote in finding.quotes):
            return []
        if finding.is_whole or "settled" in finding.signals or (not finding.answer and self._agent.queried):
            return excerpts.around(finding.quotes)
        excerpter = self._reader.excerpter
        read = finding.quotes[-1:] if finding.is_span else []
        probabilities = excerpter.probabilities(read, finding.signals.get("read", 0))
        if excerpter.is_unrelated or confidence.nothing_fits(probabilities.max(), finding.signals, probability):
            return []
        if questions.asks_for_all(self._question):
            return excerpter.best(probabilities, least=_WORTH_LISTING)
        return excerpter.best(probabilities)
