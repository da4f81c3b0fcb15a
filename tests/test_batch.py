import asyncio
import io
import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from server import Fault, answer, call

from traversal import Budget, UsageError
from traversal.integrations import testing
from traversal.results import Answer

QUESTIONS = [f"What is Saltmarrow, asks number {n}?" for n in range(6)]
QUOTE = "Saltmarrow is a town"


def two_turns(seen):
    return [call("load")] if seen.turn == 1 and not seen.is_last else answer(seen.question, QUOTE, inferred=True)


def test_a_batch_keeps_to_its_total_and_goes_on_with_more(example, serve):
    server = serve(two_turns)
    short = example.batch(QUESTIONS, budget=Budget(calls=4), learn=False, **server.options)
    assert (short.stopped_by, short.usage.calls, short.usage.tokens) == ("calls", len(server.received), server.tokens)
    assert 0 < short.usage.calls <= 4
    whole = example.batch(QUESTIONS, budget=Budget(calls=40), learn=False, **server.options)
    assert [item.result.answer for item in whole.items] == QUESTIONS
    calls = len(server.requests) + len(server.judged)
    assert (whole.stopped_by, whole.usage.calls, example.status().runs) == (None, calls, 6)


@pytest.mark.both_databases
def test_a_failed_question_leaves_the_others_and_is_asked_again_alone(example, serve, cli, folder):
    broken = {QUESTIONS[1]}
    server = serve(lambda seen: Fault(400) if seen.question in broken else answer("a town", QUOTE))
    file = folder({"q.txt": f"{QUESTIONS[0]}\n\n{json.dumps({'question': QUESTIONS[1]})}\r\n"}) / "q.txt"
    items = cli("ask", "--batch", file, *server.flags, "--json").json["items"]
    assert [bool(item["error"]) for item in items] == [False, True]
    broken.clear()
    assert cli("ask", "--batch", file, *server.flags).out.count("a town  (answered") == 2
    assert len(server.requests) == 3


def test_one_memory_serves_threads_and_tasks_without_cross_talk(example, serve):
    options = serve(two_turns).options

    def work(question):
        example.remember(f"Asked: {question}", module="log")
        return asyncio.run(example.aask(question, modules="example", **options)).answer

    with ThreadPoolExecutor(6) as pool:
        assert list(pool.map(work, QUESTIONS)) == QUESTIONS


def test_a_question_from_stdin(example, cli, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(b"Who abolished\nthe salt tax?\n")))
    assert cli("ask", "--json").json["answer"] == "Maren Varn"


def test_the_event_stream_ends_with_the_answer_and_can_be_left(example):
    *events, result = example.stream("Who abolished the salt tax?")
    assert isinstance(result, Answer) and events == example.trace(result.run).events
    stream = example.stream("Where was Dorran Quill's teacher born?")
    next(stream)
    stream.close()
    assert example.runs()[0].status == "unfinished"


def test_the_scripted_model_notices_replies_left_over_or_lacking(example):
    with (
        pytest.raises(AssertionError, match="never asked for"),
        testing.ScriptedModel([testing.answer(""), "x"], strict=True) as model,
    ):
        example.ask("Who?", **model.options)
    with pytest.raises(AssertionError, match="no reply"), testing.ScriptedModel([], strict=True) as model:
        example.ask("Who?", **model.options)


def test_a_batch_cannot_go_on_under_less_than_it_has_granted(example, serve):
    options = serve(lambda _: Fault(400)).options
    example.batch(QUESTIONS[:2], **options)
    with pytest.raises(UsageError, match="more calls than this total"):
        example.batch(QUESTIONS[:2], budget=Budget(calls=1), **options)
