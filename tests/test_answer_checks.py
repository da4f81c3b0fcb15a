"""Claims against their evidence, through `Memory`, and what a model is told of it."""

import pytest
from pydantic import BaseModel
from server import Fault, answer, call
from test_chat import BORN, POISONED, QUESTION
from test_faults import in_turn

from traversal import UsageError, actions
from traversal.integrations import testing
from traversal.text.questions import standalone

POISON = "The queen was poisoned by Dorran Quill at the feast."
LIFE = "He was born in Saltmarrow in 1409. He died in 1461."


class Gives:
    def __init__(self, **answer):
        self.answer = actions.Answer(**answer)

    def decide(self, state):
        return [actions.Read(place="all"), self.answer]


@pytest.mark.parametrize(
    ("text", "quote", "question", "wrong", "right"),
    [
        (
            POISON,
            "",
            "Who poisoned her?",
            ["Zorblax poisoned her at the feast.", "Иван poisoned her"],
            ["Dorran Quill did it."],
        ),
        (POISON, "", "What happened?", ["Zorblax poisoned her at the feast."], ["Dorran Quill poisoned the queen."]),
        ("Королеву отравил Борис.", "", "Кто отравил королеву?", ["Иван отравил королеву."], ["Борис."]),
        ("Ana hired Bo in May.", "", "What happened in May?", ["Bo hired Ana."], ["Bo was hired by Ana."]),
        ("It cost 5 million.", "", "What did it cost?", ["5 billion", "5"], ["5,000,000", "five million", "$5M"]),
        ("The dose is 1,5 mg.", "", "What is the dose?", ["15 mg", "1.5 g"], ["1.5 mg", "1500 mcg", "١٫٥ mg"]),
        ("Keep it at -18 degrees.", "", "How cold?", ["18 degrees"], ["−18 °C", "minus eighteen degrees"]),
        ("The rate is 7.50000.", "", "What is the rate?", ["75"], ["7.5"]),
        ("The fee is two hundred pounds.", "", "What is the fee?", ["$200", "£2,000"], ["£200"]),
        ("It opens at 14:30 on 2024-05-03.", "", "When?", ["5 March 2024", "2:30 am"], ["May 3, 2024 at 2:30 pm"]),
        ("A green glove lay there.", "", "What lay there?", ["A red glove."], ["A green glove."]),
        (
            "Lucia drafts the budget. Kenji calls the caterers.",
            "",
            "Who drafts it?",
            ["Kenji drafts the budget."],
            ["Lucia"],
        ),
        (
            "| Pump | Flow | Power |\n|---|---|---|\n| Heron | 180 | 2 |",
            "| Heron | 180 | 2 |",
            "What is Heron's flow?",
            ["2"],
            ["180"],
        ),
        ("It needs Python 3.10.", "", "Which Python?", ["Python 3.1"], ["3.10"]),
        ("Ana has 5 keys and Bo has 7.", "", "How many keys has Ana?", ["7"], ["five"]),
        ("The drug is not safe.", "", "Is the drug safe?", ["The drug is safe", "Yes"], ["No", "No, it is unsafe."]),
        ("The drug is not safe.", "safe", "Is the drug safe?", ["The drug is safe", "Yes"], ["No, it is not safe."]),
        ("The drug is safe.", "", "Is the drug safe?", ["No", "It is not safe."], ["Yes", "Yes, it is safe."]),
        ("Ask the nurse.", "the", "Is the drug safe?", ["Yes, and it cures cancer"], []),
        ("It is false that Osk stole the crown.", "Osk stole the crown", "Who stole the crown?", ["Osk"], []),
        ("Not allowed:\n\n- dogs\n- bikes", "dogs", "Are dogs allowed?", ["Yes"], ["No."]),
        ("Sales fell by 4% in May.", "", "How did sales go?", ["Sales rose by 4%."], ["They dropped 4 percent."]),
        (
            "It costs 99 euros.",
            "",
            "What does it cost?",
            ["Hi Ana! It costs 89 euros [1]."],
            ["Hi Ana! It costs 99 euros [1]."],
        ),
        (
            "## Version 4.2.1\n\nExports were added.",
            "Exports were added.",
            "Which version added exports?",
            ["4.2.2"],
            ["4.2.1"],
        ),
        (
            LIFE,
            "",
            "Where was he born?",
            ["Paris", "a small fishing village", "He was not born in Saltmarrow"],
            ["1. Saltmarrow\n2. 1409"],
        ),
    ],
)
def test_an_answer_is_answered_only_if_its_source_bears_it_out(memory, folder, text, quote, question, wrong, right):
    memory.add(folder({"a.md": text}))
    statuses = {}
    for given in wrong + right:
        navigator = Gives(answer=given, quotes=[quote or text])
        statuses[given] = memory.ask(question, navigator=navigator, learn=False).status
    assert statuses == dict.fromkeys(wrong, "unsure") | dict.fromkeys(right, "answered")


def test_only_an_inferred_answer_may_work_a_number_out(memory, folder):
    memory.add(folder({"a.md": LIFE}))
    tried = [("52 years", True), ("52 years", False), ("75 years", True)]
    navigators = [Gives(answer=text, quotes=[LIFE], inferred=inferred) for text, inferred in tried]
    statuses = [memory.ask("How long did he live?", navigator=one, learn=False).status for one in navigators]
    assert statuses == ["answered", "unsure", "unsure"]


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
    assert "sweep or find" in server.requests[1].texts[-1], "the model is told, and may mend it"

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
    assert result.status == "answered" and "lacks the name 'Halvard'" in server.requests[1].texts[-1]
    texts = [(event.text, event.provisional) for event in events if event.kind == "text"]
    assert texts == [("Halvard Osk", True), ("Dorran Quill", True), ("Dorran Quill", False)]
    for second in wrong, Fault(400):
        server = serve(in_turn(wrong, second))
        result = example.ask(QUESTION, **server.options)
        assert (result.status, result.answer, len(server.requests)) == ("unsure", "Halvard Osk", 2)
        assert "Halvard" in result.claims[0].doubt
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
