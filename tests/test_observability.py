"""LangChain callbacks and OpenTelemetry spans."""

import pytest
from langchain_core.callbacks import BaseCallbackHandler, UsageMetadataCallbackHandler
from langchain_core.tracers.run_collector import RunCollectorCallbackHandler
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from server import Fault, answer, call
from test_chat import POISONED, QUESTION

from traversal import Memory


@pytest.fixture
def server(serve):
    faults = [Fault(429, "about Ysolde", {"retry-after": "0"})]

    def script(seen):
        if faults:
            return faults.pop()
        if (seen.question, seen.turn) == (QUESTION, 1):
            return [call("delegate", questions=["Who gave Ysolde poison?"])]
        return answer("Dorran Quill", POISONED)

    return serve(script)


@pytest.mark.parametrize("with_text", [False, True])
def test_spans_form_the_tree_and_hold_text_only_if_asked(example, store, server, with_text):
    provider, exporter = TracerProvider(), InMemorySpanExporter()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    with (
        Memory(store, telemetry=provider, telemetry_text=with_text) as memory,
        provider.get_tracer("app").start_as_current_span("request"),
    ):
        result = memory.ask(QUESTION, **server.options)
    spans = exporter.get_finished_spans()
    names = {span.context.span_id: span.name for span in spans}
    assert sorted((names[span.parent.span_id], span.name) for span in spans if span.parent) == [
        *[("invoke_agent 0", "chat openai/scripted")] * 3,
        ("invoke_agent 0", "invoke_agent 0.1"),
        ("invoke_agent 0.1", "chat openai/scripted"),
        ("request", "traversal ask"),
        ("traversal ask", "invoke_agent 0"),
    ]
    assert sum(span.attributes.get("gen_ai.usage.output_tokens", 0) for span in spans) == result.usage.output_tokens
    assert sum(not span.status.is_ok for span in spans) == 1
    everything = "".join(span.to_json() for span in spans)
    assert result.run in everything
    assert ("Ysolde" in everything, "Quill" in everything) == (with_text, with_text)


@pytest.mark.parametrize("with_text", [False, True])
def test_callbacks_get_the_tree_and_the_usage(example, store, server, with_text):
    runs, usage = RunCollectorCallbackHandler(), UsageMetadataCallbackHandler()
    with Memory(store, callbacks=[runs, usage], telemetry_text=with_text) as memory:
        result = memory.ask(QUESTION, **server.options)
    [run] = runs.traced_runs
    [root] = run.child_runs
    assert [child.name for child in root.child_runs] == [*["openai/scripted"] * 2, "agent 0.1", "openai/scripted"]
    assert run.outputs["status"] == "answered"
    assert usage.usage_metadata["openai/scripted"]["total_tokens"] == result.usage.tokens
    everything = str([(one.inputs, one.outputs, one.error) for one in (run, root, *root.child_runs)])
    assert ("Ysolde" in everything, "Quill" in everything) == (with_text, with_text)


def test_a_calls_own_callback_that_fails_does_not_end_the_run(example):
    heard = []

    class Failing(BaseCallbackHandler):
        raise_error = True

        def on_chain_start(self, serialized, inputs, **more):
            heard.append(more["name"])
            raise RuntimeError

    assert example.retrieve(QUESTION, callbacks=[Failing()]).hits
    assert heard == ["traversal walk"]
