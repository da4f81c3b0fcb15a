"""Claims against their evidence, through `Memory`, and what a model is told of it."""

import pytest
from pydantic import BaseModel
from server import Fault, answer, call
from test_chat import BORN, POISONED, QUESTION
from test_faults import in_turn

from traversal import Budget, UsageError, actions
from traversal.integrations import testing
from traversal.text.questions import standalone

POISON = "The queen was poisoned by Dorran Quill at the feast."
LIFE = "He was born in Saltmarrow in 1409. He died in 1461."


class Gives:
    def __init__(self, **answer):
        self.answer = actions.Answer(**answer)

    def decide(self, state):
        return [actions.Read(place="all"), self.answer]


def treatment(memory, server, question, **given):
    """What becomes of an answer: code `refutes` it, code `passes` it, or it is `judged`."""
    before = len(server.judged)
    judge = {"sub_model": server.options["model"], "sub_api_base": server.options["api_base"]}
    result = memory.ask(question, navigator=Gives(**given), learn=False, **judge)
    return "judged" if len(server.judged) > before else "passes" if result.status == "answered" else "refutes"


TABLE = "| Pump | Flow | Power |\n|---|---|---|\n| Heron | 180 | 2 |"
CASES = [
    # The source, the question, and the answers that code refutes, that it passes, and that it leaves to the judge.
    (
        POISON,
        "Who poisoned her?",
        ["Zorblax did it.", "Иван did it"],
        ["Dorran Quill", POISON],
        ["Quill did it."],
    ),
    ("Королеву отравил Борис.", "Кто отравил королеву?", ["Иван отравил королеву."], ["Борис."], []),
    ("Ana hired Bo in May.", "What happened in May?", [], [], ["Bo hired Ana.", "Bo was hired by Ana."]),
    ("The lump is benign.", "What is the lump?", [], [], ["malignant", "It is harmless."]),
    ("It cost 5 million.", "What did it cost?", ["5 billion", "5"], ["5,000,000", "five million", "$5M"], []),
    ("The dose is 1,5 mg.", "What is the dose?", ["15 mg", "1.5 g"], ["1.5 mg", "1500 mcg", "١٫٥ mg"], []),
    ("Keep it at -18 degrees.", "How cold?", ["18 degrees"], ["−18 °C"], ["minus eighteen degrees"]),
    ("The rate is 7.50000.", "What is the rate?", ["75"], ["7.5"], []),
    ("The fee is two hundred pounds.", "What is the fee?", ["$200", "£2,000"], ["£200"], []),
    ("It opens at 14:30 on 2024-05-03.", "When?", ["5 March 2024", "2:30 am"], ["May 3, 2024 at 2:30 pm"], []),
    ("Sales rose 4 percent. It is due on 3 March 2024.", "When is it due?", [], ["March 3, 2024"], ["4 March 2024"]),
    ("Anna Berg signed. Carl Holm did not.", "Who signed?", [], ["Anna Berg"], ["Anna Holm"]),
    ("The fee is ~~$900~~ $1,200.", "What is the fee?", ["$900"], ["$1,200"], []),
    ("It was signed on 2024-02-01.", "When?", ["2024-01-01"], ["1 February 2024"], []),
    ("Lucia drafts it. Kenji calls the cook.", "Who drafts it?", [], ["Lucia"], ["Kenji drafts it."]),
    (TABLE, "What is Heron's flow?", [], ["180"], ["2"]),
    ("It needs Python 3.10.", "Which Python?", ["Python 3.1"], ["3.10"], []),
    ("Ana has 5 keys and Bo has 7.", "How many keys has Ana?", [], ["five"], ["7"]),
    ("The drug is not safe.", "Is it safe?", [], ["The drug is not safe"], ["The drug is safe", "Yes", "No"]),
    ("Sales fell by 4% in May.", "How did sales go?", ["They fell 5%."], [], ["Sales rose by 4%."]),
    ("It costs 99 euros.", "What does it cost?", ["Hi Ana! It costs 89 euros."], ["Hi Ana! It costs 99 euros."], []),
    ("## Version 4.2.1\n\nExports were added.", "Which version added exports?", ["4.2.2"], ["4.2.1"], []),
    (LIFE, "Where was he born?", ["Paris"], ["1. Saltmarrow\n2. 1409"], ["He was not born in Saltmarrow"]),
    ("The rooms are 22,20 and 7.", "Which rooms?", ["Rooms 22, 21 and 7."], [], ["They are rooms 22, 20 and 7."]),
]


@pytest.mark.parametrize(("text", "question", "refuted", "passed", "judged"), CASES)
def test_code_checks_figures_and_names_and_leaves_wording_to_the_judge(
    memory, folder, serve, text, question, refuted, passed, judged
):
    memory.add(folder({"a.md": text}))
    server, quote = serve(None), text.rpartition("\n")[2]
    expected = dict.fromkeys(refuted, "refutes") | dict.fromkeys(passed, "passes") | dict.fromkeys(judged, "judged")
    assert {given: treatment(memory, server, question, answer=given, quotes=[quote]) for given in expected} == expected


def test_only_an_inferred_answer_may_work_a_number_out(memory, folder, serve):
    memory.add(folder({"a.md": LIFE}))
    server, tried = serve(None), [("52 years", True), ("52 years", False), ("75 years", True)]
    assert [
        treatment(memory, server, "How long did he live?", answer=text, quotes=[LIFE], inferred=inferred)
        for text, inferred in tried
    ] == ["judged", "refutes", "refutes"]


LEASE = "# Lease\n\n## Notices\n\nNot allowed:\n\n- dogs\n\nThe lease was terminated in May. The rent was 900 euros."
REWORDED = answer("The lease was renewed in May [1]. Rent came to 900 euros [2].", "terminated", "900 euros")


def test_one_call_judges_all_reworded_claims_by_their_sentences_and_headings(memory, folder, serve):
    memory.add(folder({"lease.md": LEASE, "other.md": "The lease of the shed is another matter."}))
    server, cheaper = serve(in_turn(REWORDED)), serve(None)
    cheaper.judge = lambda seen: [call("verdict", unsupported=[1])]
    sub_model = {"sub_model": "openai/cheaper", "sub_api_base": cheaper.options["api_base"]}
    result = memory.ask("What became of the lease?", **server.options, **sub_model)
    assert (result.status, [bool(claim.doubt) for claim in result.claims]) == ("unsure", [True, False])
    assert "do not say all of it" in server.requests[1].texts[-1], "the model may mend it"
    [request] = cheaper.judged
    assert not server.judged and [tool["function"]["name"] for tool in request.body["tools"]] == ["verdict"]
    assert all(part in request.text for part in ("What became", "Notices", "The lease was terminated in May."))
    assert "shed" not in request.text and result.usage.calls == 3


def test_the_judge_sees_what_leads_into_a_list_and_what_tomorrow_meant(memory, folder, serve):
    memory.add(folder({"lease.md": LEASE, "2024-05-03.md": "The fitter comes tomorrow."}))
    server = serve(None)
    assert treatment(memory, server, "Are dogs allowed?", answer="Yes", quotes=["dogs"]) == "judged"
    assert "Not allowed:" in server.judged[0].text
    assert treatment(memory, server, "When does he come?", answer="4 May 2024", quotes=["tomorrow"]) == "passes"


@pytest.mark.parametrize("reply", [Fault(400), "All fine.", [call("verdict", unsupported=[9])]])
def test_a_claim_that_no_judge_has_read_is_kept_and_unsure(memory, folder, serve, reply):
    memory.add(folder({"lease.md": LEASE}))
    server = serve(in_turn(REWORDED))
    server.judge = lambda seen: reply
    result = memory.ask("What became of the lease?", **server.options)
    assert (result.status, len(result.claims), len(server.requests)) == ("unsure", 2, 1)
    assert "was not judged" in result.reason and memory.status().saved_answers == 0


def test_the_budget_holds_back_a_call_for_the_judge(memory, folder, serve):
    memory.add(folder({"lease.md": LEASE}))
    server = serve(lambda seen: REWORDED if seen.is_last else [call("search", query=f"lease {seen.turn}")])
    result = memory.ask("What became of the lease?", budget=Budget(calls=3), learn=False, **server.options)
    assert (result.status, len(server.requests), len(server.judged)) == ("answered", 2, 1)
    alone = memory.ask("What became of the lease?", budget=Budget(calls=1), **server.options)
    assert alone.status == "unsure" and "limit on calls" in alone.reason


def test_an_answer_that_only_says_that_the_documents_do_not_tell_is_not_found(memory, folder, serve):
    memory.add(folder({"lease.md": LEASE}))
    server = serve(in_turn(answer("That is left open, though the rent was 900 euros.", "900 euros")))
    server.judge = lambda seen: [call("verdict", unsupported=[], no_answer=True)]
    assert memory.ask("Who is the landlord?", **server.options).status == "not_found"


def test_the_scripted_model_answers_the_verdict_itself(memory, folder):
    memory.add(folder({"lease.md": LEASE}))
    with testing.ScriptedModel([testing.answer("It ended in May.", "terminated in May")], strict=True) as model:
        assert memory.ask("What became of the lease?", **model.options).status == "answered"
    assert len(model.requests) == 1


@pytest.fixture
def valves(memory, folder):
    leaks = [f"Valve V-{100 + n} leaked." for n in range(23)]
    memory.add(folder({f"{n}.md": leak for n, leak in enumerate(leaks)} | {"other.md": "Lamps burn oil."}))
    return leaks


def test_a_count_of_quotes_is_borne_out(memory, valves):
    for count, status in ("23", "answered"), ("31", "unsure"):
        assert memory.ask("How many valves leaked?", navigator=Gives(answer=count, quotes=valves)).status == status


def test_a_list_that_rests_on_a_search_says_that_it_may_be_partial(memory, valves, serve):
    def three(seen):
        leaks = list(seen.passages.values())[:3]
        return answer(", ".join(leak.split()[1] for leak in leaks), *leaks)

    server = serve(three)
    result = memory.ask("List every valve that leaked.", **server.options)
    assert result.status == "unsure" and "may be partial" in result.reason
    assert "no sweep, find or query" in server.requests[1].texts[-1], "the model is told, and may mend it"

    listed = "\n".join(f"- {leak}" for leak in valves)
    server = serve(in_turn([call("find", pattern="leaked")], answer(listed, *valves)))
    result = memory.ask("List every valve that leaked.", **server.options)
    assert (result.status, result.reason, len(result.claims)) == ("answered", "", 23)


def cites(seen, text, *parts):
    ids = [next(id for id, passage in seen.passages.items() if part in " ".join(passage.split())) for part in parts]
    return [call("answer", answer=text.format(*ids))]


CHAIN = "Where was the man who poisoned Queen Ysolde born?"
TWO_CLAIMS = "**Dorran Quill** poisoned her [{}]. He was born in Saltmarrow. [{}]"


def test_claims_cite_passages_by_id_and_code_finds_their_sentences(example, serve, cli):
    server = serve(lambda seen: cites(seen, TWO_CLAIMS, POISONED, BORN))
    result = example.ask(CHAIN, learn=False, **server.options)
    assert (result.status, result.answer) == ("answered", TWO_CLAIMS.format(1, 2))
    assert [(claim.text, claim.citations) for claim in result.claims] == [
        ("**Dorran Quill** poisoned her.", [1]),
        ("He was born in Saltmarrow.", [2]),
    ]
    assert result.citations[0].quote.startswith(POISONED) and result.citations[1].quote.split() == BORN.split()
    assert cli("ask", CHAIN, *server.flags).out.startswith(f"Answered\n{result.answer}\n\n[1] ")


def test_brackets_in_code_are_no_citations_and_an_unread_passage_is_none_either(example, serve):
    def script(seen):
        unread = [call("answer", answer=f"Dorran Quill [{seen.queue[0]}]")]
        return unread if seen.turn == 1 else answer("Dorran Quill, as `by[1]` has it [1]", POISONED)

    server = serve(script)
    assert example.ask(QUESTION, **server.options).answer == "Dorran Quill, as `by[1]` has it [1]"
    assert "read it first" in server.requests[1].texts[-1]


def test_a_model_gets_one_turn_to_repair_its_answer(example, serve):
    wrong, right = answer("Halvard Osk", POISONED), answer("Dorran Quill", POISONED)
    server = serve(in_turn(wrong, right))
    *events, result = example.stream(QUESTION, learn=False, **server.options)
    assert result.status == "answered" and "lacks the name 'Osk'" in server.requests[1].texts[-1]
    texts = [(event.text, event.provisional) for event in events if event.kind == "text"]
    assert texts == [("Halvard Osk", True), ("Dorran Quill", True), ("Dorran Quill", False)]
    for second in wrong, Fault(400):
        server = serve(in_turn(wrong, second))
        result = example.ask(QUESTION, **server.options)
        assert (result.status, result.answer, len(server.requests)) == ("unsure", "Halvard Osk", 2)
        assert "Osk" in result.claims[0].doubt
    with testing.ScriptedModel([testing.answer("Halvard Osk", POISONED)], strict=True) as model:
        assert example.ask(QUESTION, **model.options).status == "unsure"


def test_a_childs_doubts_reach_its_parent(example, serve):
    example.add_records([{"text": "The lift was made by Otley."}])

    def script(seen):
        if seen.question == "Who made the lift?":
            return answer("Otley", "made by Otley", sure=False)
        delegates = [call("delegate", questions=["Who made the lift?"])]
        return delegates if seen.turn == 1 else answer("Otley", "made by Otley")

    server = serve(script)
    result = example.ask("What did Odile Fenwick's heron cost?", **server.options)
    assert "unsure: The evidence is not conclusive" in server.requests[2].texts[-1]
    assert result.status == "unsure" and "A sub-agent was unsure" in result.reason


HISTORY = [{"role": "user", "content": QUESTION}, {"role": "assistant", "content": "Dorran Quill [1]"}]


def test_a_follow_up_is_read_with_its_history(example, serve):
    assert example.ask("Where was he born?", history=HISTORY).answer == "Saltmarrow"
    server = serve(lambda seen: cites(seen, "Dorran Quill was born in Saltmarrow [{}].", BORN))
    assert example.ask("And where was he born?", history=HISTORY, **server.options).status == "answered"
    assert server.requests[0].question == "And where was he born?" and f"user: {QUESTION}" in server.requests[0].text
    with pytest.raises(UsageError, match="history is wrong"):
        example.ask("Where?", history=[{"text": "Hello"}])
    assert "history" in example.ask("Who kept a heron?", history=HISTORY * 200).warnings[0]


@pytest.mark.parametrize(
    ("question", "meant"),
    [
        ("Who was his teacher?", "Who was Dorran Quill's teacher?"),
        ("And in 1440?", f"{QUESTION} And in 1440?"),
        ("Is it OK to park here?", None),
        ("Is there a ferry?", None),
        ("How long does it take to walk to Saltmarrow?", None),
        ("Did Maren Varn love her husband?", None),
    ],
)
def test_only_a_pronoun_that_points_back_is_replaced(question, meant):
    assert standalone(question, HISTORY) == (meant or question)


@pytest.mark.parametrize(
    ("earlier", "question", "meant"),
    [
        (["When does the pool open on Sundays?"], "And on holidays?", "When does the pool open on holidays?"),
        (["What do adult members pay"], "what about junior members", "What do junior members pay?"),
        (["Who has locker B-12?"], "And C-4?", "Who has locker C-4?"),
        (["Where does Ines Roth live?"], "How about Omar?", "Where does Omar live?"),
        (["Who has key 4?", "And 5?"], "and 6", "Who has key 6?"),
        (["Did Ines meet Omar?"], "And Pavel?", "Did Ines meet Omar? And Pavel?"),
    ],
)
def test_a_fragment_takes_the_place_of_its_one_parallel(earlier, question, meant):
    assert standalone(question, [{"role": "user", "content": text} for text in earlier]) == meant


class Person(BaseModel):
    name: str
    born: int | None = None


class Culprits(BaseModel):
    people: list[Person]


def test_an_answer_in_the_form_of_a_schema(example, serve):
    def gives(born):
        return answer("Dorran Quill", POISONED, BORN, data={"people": [{"name": "Dorran Quill", "born": born}]})

    server = serve(in_turn(gives("long ago"), gives(1400), gives(1409)))
    result = example.ask(CHAIN, schema=Culprits, **server.options)
    assert (result.status, result.data) == ("answered", Culprits(people=[Person(name="Dorran Quill", born=1409)]))
    assert "data.people.0.born" in server.requests[1].texts[-1] and "1400" in server.requests[2].texts[-1]
    assert "people" in str(server.requests[0].body["tools"][-1]) and example.resume(result.run).data["people"]
    for options in {"schema": Culprits}, {"schema": dict, **server.options}:
        with pytest.raises(UsageError, match="schema"):
            example.ask(CHAIN, **options)
