"""Answers after a walk: from a saved answer, through sub-agents that take a part each, or by reading."""

from traversal.actions import Action, Answer, Delegate, Load, Note
from traversal.agent.navigators.local import compare, confidence, grammar
from traversal.agent.navigators.local.conflicts import ConflictResolver
from traversal.agent.navigators.local.extractive_reader import ExtractiveReader, Finding
from traversal.agent.navigators.local.grammar import Chain, Several
from traversal.agent.navigators.local.reading import Quote
from traversal.agent.outcomes import quoted
from traversal.agent.roles import Prompts
from traversal.agent.run import Run
from traversal.agent.state import Agent, Outcome
from traversal.models.local import Reader
from traversal.retrieval import derived, names, routing
from traversal.store.derived import Derived
from traversal.text import words
from traversal.text.overlap import f1


def _outcome(saved: Derived) -> Outcome:
    return Outcome.model_validate(saved.body | {"status": "answered"})


class Answering:
    def __init__(self, run: Run, agent: Agent, prompts: Prompts, reader: Reader) -> None:
        self._run, self._agent, self._question = run, agent, agent.question
        self._desk = ExtractiveReader(run.corpus, agent.leads, prompts, reader)

    def from_saved(self) -> list[Action]:
        """For a question answered before, if nothing newer has turned up. Its quotes are checked like any others."""
        leads = self._agent.leads
        for saved in self._run.corpus.store.derived.get(recalled.id for recalled in leads.recalled if recalled.close):
            outcome = _outcome(saved)
            current = set(saved.sources) <= set(leads.loaded) and max(leads.loaded) <= saved.body["newest"]
            if current and (derived.is_same(self._question, saved.text) or self._agrees(outcome)):
                why = f"From the answer saved for “{saved.text}”, with its quotes checked again."
                return self._answer(
                    Finding(outcome.answer, self._quotes([outcome]), outcome.signals, outcome.inferred, why),
                    outcome.chance,
                )
        leads.take_as_new()
        return []

    def _agrees(self, outcome: Outcome) -> bool:
        """Reading the saved quotes alone, the new wording gets the same answer."""
        plan = self._plan()
        if isinstance(plan, Several) or grammar.is_yes_no(self._question):
            return False
        return f1(self._desk.read_quotes(self._quotes([outcome])), [outcome.answer or ""]) >= 0.6

    def actions(self) -> list[Action]:
        if finding := self._desk.read_rows(self._agent.queried) or self._desk.next_episode():
            return self._answer(finding, finding.signals.get("settled"))
        plan = self._plan()
        if isinstance(plan, Several):
            return self._several(plan)
        return self._chain(plan) if plan else self._read()

    def _plan(self) -> Chain | Several | None:
        corpus = self._run.corpus
        searched = corpus.narrowed(module for module in corpus.scope.modules if module.id in self._agent.leads.modules)
        parsed = grammar.Parsed(self._question, names.titles(searched, self._question))
        if not grammar.wants_explanation(self._question) and (several := parsed.several()):
            return several
        if kinship := parsed.kinship():
            relation, chain = kinship
            if relation.split()[-1] not in self._desk.passages[0].body.lower():
                return chain
        return parsed.chain()

    def _ask(self, *questions: str, share: float | None = None) -> tuple[list[Outcome], list[Action]]:
        """The outcomes of sub-questions, or else the actions that will get them. Neither, if none can be had."""
        run, agent = self._run, self._agent
        asked = {child.question: child.outcome for child in agent.children}
        saved = {q: found for q in questions if q not in asked and (found := self._saved(q))}
        sources = [id for item in saved.values() for id in item.sources if id not in agent.leads.loaded]
        if agent.idle or agent.short_of:
            saved, sources = ({} if sources else saved), []
        if sources:
            for id in sources:
                agent.leads.of(id).via = "saved answer"
            return [], [Load(ids=sources)]
        asked |= {question: _outcome(item) for question, item in saved.items()}
        if not (left := [question for question in questions if question not in asked]):
            return [asked[question] for question in questions], []
        refused = any(line.startswith("delegate refused") for line in agent.log)
        if refused or agent.short_of or len(agent.above) >= run.max_depth or "delegate" not in run.role(agent).tools:
            return [], []
        return [], [Delegate(questions=left, shares=[share] if share else [])]

    def _saved(self, question: str) -> Derived | None:
        """It stands in for a sub-agent only while no passage in view is newer."""
        corpus = self._run.corpus.narrowed(routing.route(self._run.corpus, question))
        newest = corpus.store.catalog.newest(corpus.view)
        found = corpus.store.derived.get(recalled.id for recalled in derived.recall(corpus, question) if recalled.close)
        return next((s for s in found if derived.is_same(question, s.text) and newest <= s.body["newest"]), None)

    def _chain(self, plan: Chain) -> list[Action]:
        inner, actions = self._ask(plan.inner, share=0.5)
        if not inner or not confidence.can_build_on(inner[0]):
            return actions or self._read(unresolved=True)
        outer, actions = self._ask(plan.outer(inner[0].answer or ""))
        if not outer or not outer[0].answer or outer[0].status == "failed":
            return actions or self._read(unresolved=True)
        if words.term_set(outer[0].answer) == words.term_set(inner[0].answer or ""):
            # The second hop has only given its own subject back.
            return self._read(unresolved=True)
        joined = self._joined(outer[0].answer, inner + outer, outer[0].inferred, "chain")
        if confidence.chance(joined.signals) >= confidence.SURE or grammar.wants_explanation(self._question):
            return self._answer(joined)
        # The grammar may have cut the question in the wrong place, so the reader gets it whole too.
        whole = self._finding()
        joined.signals["agreed"] = f1(whole.answer, [joined.answer or ""])
        whole.signals["unresolved"] = 1
        better = whole.answer and confidence.chance(whole.signals) > confidence.chance(joined.signals) + 0.1
        return self._answer(whole if better else joined)

    def _several(self, plan: Several) -> list[Action]:
        outcomes, actions = self._ask(*plan.questions)
        answers = [outcome.answer for outcome in outcomes if outcome.answer and outcome.status != "failed"]
        if len(answers) == 2 and (answer := compare.combine(plan, *answers)):
            return self._answer(self._joined(answer, outcomes, plan.how != "each", "several"))
        return actions or self._read(unresolved=True, options=plan.options if plan.is_choice else ())

    def _quotes(self, outcomes: list[Outcome]) -> list[Quote]:
        found = [evidence for outcome in outcomes for evidence in outcome.evidence]
        return [Quote(self._run.corpus.passages([e.passage])[0], quoted(self._run, e)) for e in found]

    def _joined(self, answer: str, parts: list[Outcome], inferred: bool, how: str) -> Finding:
        quotes = self._quotes(parts)
        signals = confidence.weakest(part.signals for part in parts) | {how: 1}
        why = " ".join(dict.fromkeys(part.reason for part in parts if part.signals.get("doubt")))
        signals |= self._desk.support(answer, quotes) | {"doubt": float(bool(why))}
        return Finding(answer, quotes, signals, inferred, why)

    def _finding(self, options: tuple[str, ...] = ()) -> Finding:
        finding = self._desk.read(options)
        return ConflictResolver(self._desk, finding).settled() if finding.is_span else finding

    def _read(self, unresolved: bool = False, options: tuple[str, ...] = ()) -> list[Action]:
        finding = (
            self._desk.passages_as_answer() if grammar.wants_explanation(self._question) else self._finding(options)
        )
        finding.signals["unresolved"] = unresolved
        return self._answer(finding, finding.signals.get("settled"))

    def _answer(self, finding: Finding, chance: float | None = None) -> list[Action]:
        chance = confidence.chance(finding.signals) if chance is None else chance
        if not finding.answer or confidence.is_silence(finding.signals, chance):
            counts = " Counting rows takes a chat model." * bool(
                self._agent.queried and "how many" in self._question.lower()
            )
            return [Answer(why=f"No answer could be read from the documents.{counts}", signals=finding.signals)]
        loaded = self._agent.leads.loaded
        notes = [Note(id=quote.passage.id, quote=quote.text) for quote in finding.quotes if quote.passage.id in loaded]
        answer = Answer(
            answer=finding.answer,
            quotes=[quote.text for quote in finding.quotes],
            inferred=finding.inferred,
            sure=chance >= confidence.SURE and not finding.signals.get("doubt") and not self._agent.short_of,
            why=finding.why,
            chance=chance,
            signals=finding.signals,
        )
        return [*(() if self._agent.children else notes), answer]
