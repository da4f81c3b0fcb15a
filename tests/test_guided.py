"""The guided navigator, with scripted replies over HTTP. `test_small_model.py` has real models."""

import re

import pytest
from pydantic import BaseModel
from server import Ended, Fault, answer

from traversal import Budget, UsageError
from traversal.budget.ledger import Ledger
from traversal.navigators.guided import tasks
from traversal.navigators.guided.parts import Chain

CHAIN = "Where was the man who poisoned Queen Ysolde born?"
SIMPLE = "Who abolished the salt tax?"
FACTS = {
    SIMPLE: "Maren Varn",
    "Who poisoned Queen Ysolde?": "Dorran Quill",
    "Where was Dorran Quill born?": "Saltmarrow",
    CHAIN: "Saltmarrow",
}
TASKS = {"one lookup": "plan", "numbered line": "order", "List the items": "list", "Answer the question": "read"}


def task(seen):
    return next(name for words, name in TASKS.items() if words in seen.texts[0])


def question(seen):
    return seen.texts[-1].rpartition("Question: ")[2]


def model(**scripts):
    """A model that never calls a tool. It knows FACTS, splits nothing and orders nothing, unless told otherwise."""

    def reply(seen):
        if seen.body.get("tools"):
            return scripts.get("tools", "I think it was Maren.")
        script = scripts.get(task(seen), FACTS.get(question(seen), "unknown") if task(seen) == "read" else "none")
        return script(seen) if callable(script) else script

    return reply


@pytest.fixture
def ask(example, serve):
    def run(text, script, **options):
        server = serve(script)
        return example.ask(text, **{"navigator": "guided", **server.options, **options}), server

    return run


def test_code_ties_the_answer_to_its_sentence_whatever_the_model_cites(ask):
    result, server = ask(SIMPLE, model(read="<think>Hm.</think>Answer: Maren Varn abolished the salt tax [2]."))
    assert (result.status, result.answer) == ("unsure", "Maren Varn abolished the salt tax.")
    assert "was not judged" in result.reason, "a guided model is no judge of its own wording"
    assert [citation.document for citation in result.citations] == ["people/Maren Varn.md"]
    assert "salt tax" in result.citations[0].quote
    assert list(map(task, server.requests)) == ["plan", "read"] and not server.requests[0].body.get("tools")
    assert (result.usage.calls, result.usage.tokens) == (2, server.tokens)


def test_the_models_plan_is_followed_by_sub_agents_and_paid_for_once(ask):
    result, server = ask(CHAIN, model(plan="1. Who poisoned Queen Ysolde?\n2. Where was X born?"))
    assert (result.status, result.answer, len(result.citations)) == ("answered", "Saltmarrow", 2)
    assert [agent.question for agent in result.agents[1:]] == [
        "Who poisoned Queen Ysolde?",
        "Where was Dorran Quill born?",
    ]
    assert list(map(task, server.requests)) == ["plan", "read", "read"]


@pytest.mark.parametrize("plan", ["Who wrote Hamlet?\nWhen did X die?", "none"])
def test_the_grammar_takes_over_from_a_plan_that_is_of_no_use(ask, plan):
    result, _ = ask(CHAIN, model(plan=plan))
    assert (result.answer, result.agents[1].question) == ("Saltmarrow", "Who poisoned Queen Ysolde?")


@pytest.mark.parametrize("invented", ["Zorblax abolished the salt tax.", "Maren Varn abolished the salt tax in 1987."])
def test_an_invention_is_replaced_by_the_source(ask, invented):
    result, _ = ask(SIMPLE, model(read=invented))
    assert (result.status, result.is_excerpt, result.guess) == ("unsure", True, None)
    assert "salt tax" in result.answer and not re.search("Zorblax|1987", result.answer + result.reason)


def test_a_verdict_is_shown_with_its_sentence_and_is_never_sure(ask):
    result, _ = ask("Did Maren Varn abolish the salt tax?", model(read="Yes."))
    assert result.status == "unsure" and "salt tax" in result.answer and "Yes" in result.reason


def test_the_model_orders_the_queue_when_its_first_reading_fails(ask, example):
    result, server = ask("Who mends the harbour clock?", model(order="3, 2, 99"))
    assert list(map(task, server.requests)) == ["plan", "read", "order", "read"]
    events = example.trace().events
    queue = [event for event in events[: [e.kind for e in events].index("ranked")] if event.kind == "loaded"][-1].queue
    [ranked] = [event for event in events if event.kind == "ranked"]
    assert ranked.placed == [queue[2], queue[1], queue[0]]
    assert [event.passage for event in events if event.kind == "loaded"][-3:] == ranked.placed
    assert result.status == "not_found"


def test_a_list_is_swept_in_slices_and_invented_items_are_dropped(memory, folder, serve):
    filler = "The floor was swept and the windows were opened. " * 12
    days = {f"day{n}.md": f"{filler}\n\nValve V{n}0 {'leaked' if n % 3 == 0 else 'held'}." for n in range(1, 10)}

    def items(seen):
        return "".join(f"- {line}\n" for line in re.findall(r"Valve \w+ leaked", seen.texts[-1])) + "- A comet fell"

    server = serve(model(list=items))
    result = memory.ask("List every valve that leaked.", within=folder(days), navigator="guided", **server.options)
    assert re.findall(r"V\d+", result.answer) == ["V30", "V60", "V90"] and "comet" not in result.answer
    assert result.coverage.read == result.coverage.total and len(server.requests) > 1 and result.status == "unsure"


@pytest.mark.parametrize(
    ("with_tools", "calls"), [("It was Maren.", 4), (Fault(400, "library/tiny:latest does not support tools"), 3)]
)
def test_a_model_that_calls_no_tools_is_guided_within_the_same_budget(ask, with_tools, calls):
    result, server = ask(SIMPLE, model(tools=with_tools), navigator=None)
    assert (result.status, result.answer) == ("answered", "Maren Varn")
    assert result.usage.calls == len(server.requests) == calls
    assert any("--navigator guided" in warning for warning in result.warnings)


def test_a_slow_model_is_guided_without_a_reminder(ask, monkeypatch):
    monkeypatch.setattr(Ledger, "elapsed", 100.0)
    result, server = ask(SIMPLE, model(), navigator=None)
    assert result.answer == "Maren Varn" and [bool(seen.body.get("tools")) for seen in server.requests].count(True) == 1


def test_a_model_that_calls_tools_is_left_to_do_so(ask):
    result, server = ask(SIMPLE, model(tools=answer("Maren Varn", "abolished the salt tax")), navigator=None)
    assert (result.status, len(server.requests)) == ("answered", 1)
    assert not any("guided" in warning for warning in result.warnings)


def test_with_no_call_left_the_source_is_shown_and_resume_goes_on_guided(ask, example):
    result, server = ask(SIMPLE, model(), budget=Budget(calls=1))
    assert (result.stopped_by, result.is_excerpt, len(server.requests)) == ("calls", True, 1)
    assert "salt tax" in result.answer
    assert example.resume(result.run, budget=Budget(calls=5)).answer == "Maren Varn"
    assert list(map(task, server.requests)) == ["plan", "read"]


def test_a_model_that_thinks_is_given_room_and_one_that_runs_on_is_not(ask):
    def thinks(seen):
        return Ended("length", "<think>Well") if seen.body["max_tokens"] < 1000 else "Maren Varn"

    assert ask(SIMPLE, model(read=thinks))[0].answer == "Maren Varn"
    result, server = ask(
        "Who poisoned Queen Ysolde?", model(plan=Ended("length", "Well, so"), read=Ended("length", "Dorran"))
    )
    assert result.status == "unsure" and all(seen.body["max_tokens"] <= 200 for seen in server.requests)


def test_a_refusal_is_named_beside_the_source(ask):
    result, _ = ask(SIMPLE, model(read=Ended("content_filter")))
    assert result.is_excerpt and "refused" in result.reason


class Person(BaseModel):
    name: str


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"navigator": "clever"}, "choose from tools, guided"),
        ({"navigator": "tools"}, "give a model"),
        ({"navigator": "tools", "model": "builtin"}, "calls no tools"),
        ({"model": "builtin", "schema": Person}, "calls tools"),
        ({"model": "builtin", "api_base": "http://127.0.0.1:1"}, "takes no api_base"),
    ],
)
def test_what_cannot_be_honoured_is_refused(example, options, cause):
    with pytest.raises(UsageError, match=cause):
        example.ask(SIMPLE, **options)


def test_the_flag_chooses_it(cli, example, serve):
    ran = cli("ask", SIMPLE, "--navigator", "guided", *serve(model()).flags)
    assert "Maren Varn" in ran.out and "to read" in ran.err


@pytest.mark.parametrize(
    ("reply", "kind"),
    [
        ("Who is Pia's coach?\nWhere does X live?", Chain),
        ("Where does Pia's coach live?\nWho is X?", type(None)),
        ("Who is Pia's coach?", type(None)),
        ("Who is Pia's coach?\nHow tall is X on a clear winter day?", type(None)),
    ],
)
def test_sub_questions_must_be_parts_of_the_question(reply, kind):
    assert isinstance(tasks.sub_questions(reply, "Where does Pia's coach live?"), kind)
