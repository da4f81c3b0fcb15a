"""What particular providers need, each against a loopback server that keeps that provider's rule."""

import json
import re
import sqlite3
import sys
import tomllib

import huggingface_hub.constants
import pytest
import wires
from conftest import PROJECT, offline
from server import Ended, Fault, answer, call
from test_chat import POISONED, QUESTION
from test_docs import PAGES
from test_faults import RIGHT, in_turn

from traversal import Budget, Memory, TraversalError, UsageError
from traversal.models import cache, local
from traversal.models.provider import Endpoint, library
from traversal.store.schema import PLAIN_VECTORS


def cap(seen):
    return seen.body.get("max_tokens") or seen.body["max_completion_tokens"]


def thinks_for(tokens):
    return lambda seen: RIGHT if cap(seen) > tokens else Ended("length")


def test_a_reply_that_is_cut_off_is_asked_for_again_with_more_room(example, serve):
    server = serve(thinks_for(9000))
    assert example.ask(QUESTION, learn=False, **server.options).status == "answered"
    example.ask(QUESTION, **server.options)
    assert [cap(seen) for seen in server.requests] == [4000, 25_000, 25_000], "the lesson is paid for once"


def test_more_room_stays_inside_the_budget(example, serve):
    server = serve(thinks_for(50_000))
    result = example.ask(QUESTION, budget=Budget(tokens=20_000), **server.options)
    caps = [cap(seen) for seen in server.requests]
    assert caps == sorted(set(caps)) and max(caps) < 20_000 and result.usage.tokens <= 20_000
    assert (result.status, result.stopped_by) == ("unsure", "tokens") and "cut off" in result.reason


@pytest.mark.parametrize(
    ("ended", "named"),
    [(Ended("stop", refusal="I cannot help with poisons."), "poisons"), (Ended("content_filter"), "safety filter")],
)
def test_a_refusal_is_named_and_not_paid_for_twice(example, serve, ended, named):
    server = serve(lambda seen: ended)
    result = example.ask(QUESTION, **server.options)
    assert "refused" in result.reason and named in result.reason and len(server.requests) == 1


def test_upkeep_also_gives_more_room(memory, folder, serve):
    server = serve(lambda seen: "1: What do herons eat?" if cap(seen) > 9000 else Ended("length", "1: What"))
    assert memory.add(folder({"a.md": "Herons eat fish."}), questions=True, **server.options).questions == 1
    assert len(server.requests) == 2


def test_a_reasoning_model_has_room_from_the_start_and_takes_an_effort(example, serve, cli):
    server = serve(thinks_for(9000), wires.OpenAI())
    flags = ["--model", "cerebras/gpt-oss-120b", "--api-base", server.options["api_base"]]
    assert cli("ask", QUESTION, *flags, "--effort", "low", "--json").json["status"] == "answered"
    assert [seen.body["reasoning_effort"] for seen in server.requests] == ["low"]
    assert "choose from" in cli("ask", QUESTION, *flags, "--effort", "great").err
    plain = ["--model", "openai/gpt-4o", "--api-base", server.options["api_base"]]
    assert "leave --effort out" in cli("ask", QUESTION, *plain, "--effort", "low").err
    assert "chat model" in cli("ask", QUESTION, "--effort", "low").err


def test_openrouter_gets_its_reasoning_back_and_its_cost_is_settled(example, serve):
    server = serve(lambda seen: [call("load")] if seen.turn < 3 else RIGHT, wires.OpenRouter())
    options = {"model": "openrouter/some/unlisted", "api_base": f"{server.url}/api/v1", "api_key": "test-key"}
    result = example.ask(QUESTION, **options)
    assert (result.status, result.usage.usd) == ("answered", pytest.approx(3 * wires.OpenRouter.USD_A_CALL))
    assert any("preset's limit of $1" in warning for warning in result.warnings)


def test_reported_costs_stop_a_run_at_the_presets_limit(example, serve, monkeypatch):
    monkeypatch.setattr(wires.OpenRouter, "USD_A_CALL", 0.1)
    server = serve(lambda seen: [call("load")], wires.OpenRouter())
    options = {"model": "openrouter/some/unlisted", "api_base": f"{server.url}/api/v1", "api_key": "test-key"}
    result = example.ask(QUESTION, budget="quick", **options)
    assert result.stopped_by == "usd" and result.usage.usd <= 0.25


def test_a_wait_in_the_body_is_heeded(example, serve, pauses):
    details = [{"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": "37s"}]
    server = serve(in_turn(Fault(429, "Quota exceeded.", details={"details": details}), RIGHT))
    result = example.ask(QUESTION, model="gemini/gemini-3.5-flash", api_base=f"{server.url}/v1beta", api_key="key")
    assert (result.status, pauses) == ("answered", [37])


def test_an_overload_is_outlasted(example, serve, pauses):
    server = serve(in_turn(*[Fault(529, "Overloaded")] * 5, RIGHT))
    result = example.ask(
        QUESTION, model="anthropic/claude-haiku-4-5", api_base=server.url, api_key="key", budget="deep"
    )
    assert result.status == "answered" and sum(pauses) > 60


def test_blank_optional_arguments_are_left_out(example, serve):
    server = serve(in_turn([call("note", id="", quote=POISONED, text="")], answer("Dorran Quill", POISONED, sure="")))
    assert example.ask(QUESTION, **server.options).status == "answered"
    assert "refused" not in server.requests[1].texts[-1]


def test_the_responses_api_is_told_that_tools_are_not_strict(example, serve):
    server = serve(lambda seen: RIGHT)
    example.ask(QUESTION, model="openai/responses/some-model", api_base=server.options["api_base"])
    assert {tool["strict"] for tool in server.requests[0].body["tools"]} == {False}


def test_a_server_on_another_machine_needs_no_key(example, serve):
    result = example.ask(QUESTION, **serve(lambda seen: RIGHT).hosted)
    assert result.status == "answered" and "Text from example is sent to openai/scripted." in result.warnings


@pytest.mark.parametrize("provider", ["hosted_vllm", "lm_studio", "litellm_proxy"])
def test_a_server_of_ones_own_does_not_get_the_key_for_openai(example, serve, monkeypatch, provider):
    monkeypatch.setenv("OPENAI_API_KEY", "for-openai")
    server = serve(lambda seen: RIGHT)
    example.ask(QUESTION, model=f"{provider}/small", api_base=server.options["api_base"])
    assert server.requests[0].headers["authorization"] == "Bearer none"


@pytest.mark.parametrize("host", ["127.0.0.1:{}", "http://127.0.0.1:{}/", "0.0.0.0:{}", ":{}"])
def test_ollama_host_is_heeded(example, serve, monkeypatch, host):
    server = serve(lambda seen: RIGHT)
    monkeypatch.delenv("OLLAMA_API_BASE")
    monkeypatch.setenv("OLLAMA_HOST", host.format(server.server_port))
    assert example.ask(QUESTION, model="ollama_chat/small").status == "answered"


@pytest.mark.parametrize("message", ["This model's maximum context length is 4096 tokens.", "Context size exceeded."])
def test_a_small_window_is_learned_from_its_first_overflow(example, serve, message):
    overflows = []

    def script(seen):
        if len(json.dumps([seen.body["messages"], seen.body["tools"]])) // 4 + cap(seen) > 4096:
            overflows.append(seen)
            return Fault(400, message)
        return RIGHT

    server = serve(script)
    assert [example.ask(QUESTION, learn=False, **server.options).status for _ in range(2)] == ["answered"] * 2
    assert len(overflows) == 1


def test_a_tool_call_that_groq_could_not_parse_is_tried_again(example, serve):
    broken = Fault(400, "Failed to call a function.", details={"code": "tool_use_failed"})
    server = serve(in_turn(broken, RIGHT), wires.Cerebras())
    result = example.ask(QUESTION, model="groq/some-model", api_base=server.options["api_base"], api_key="key")
    assert (result.status, result.usage.calls) == ("answered", 2)


def test_an_azure_deployment_with_its_own_name(example, serve):
    server = serve(lambda seen: RIGHT, wires.AzureReasoning())
    assert example.ask(QUESTION, model="azure/our-best", api_base=server.url, api_key="key").status == "answered"


def test_vertex_says_which_library_it_needs(example, monkeypatch):
    monkeypatch.setitem(sys.modules, "google.auth", None)
    with pytest.raises(UsageError, match="pip install google-auth"):
        example.ask(QUESTION, model="vertex_ai/gemini-3.5-flash")


def test_every_model_in_the_docs_is_listed_and_was_current_when_the_lock_was_made():
    locked = max(re.findall(r'upload-time = "([\d-]{10})', (PROJECT / "uv.lock").read_text()))
    providers = "|".join(provider.value for provider in library().provider_list)
    named = set()
    for page in [*PAGES, *(PROJECT / "traversal").rglob("*.py")]:
        named.update(re.findall(rf"\b(?:{providers})/[\w./-]*\w", page.read_text(encoding="utf-8")))
    # These stand for a model on a server of one's own, which no list has.
    hosted = {name for name in named if not re.match(r"ollama|openai/(my-model|scripted)", name)}
    assert len(hosted) >= 4
    for name in hosted:
        listing = Endpoint(name).listing
        assert listing, f"{name} is not in litellm's list"
        assert listing.get("deprecation_date", "9999") > locked, f"{name} is deprecated"


@pytest.mark.parametrize(
    ("model", "passage", "question"),
    [
        ("openai/nomic-embed-text", "search_document: a: Herons eat fish.", "search_query: herons"),
        ("openai/e5-large", "passage: a: Herons eat fish.", "query: herons"),
    ],
)
def test_a_served_embedder_gets_its_query_marks(store, folder, serve, monkeypatch, model, passage, question):
    server = serve(None)
    monkeypatch.setenv("TRAVERSAL_EMBEDDER_API_BASE", server.options["api_base"])
    with Memory(store, embedder=f"litellm/{model}") as memory:
        memory.add(folder({"a.md": "Herons eat fish."}))
        memory.retrieve("herons", walk=False)
    assert {passage, question} <= set(server.embedded)


def test_a_served_embedder_gets_its_input_type(store, folder, serve, monkeypatch):
    server = serve(None)
    monkeypatch.setenv("TRAVERSAL_EMBEDDER_API_BASE", server.options["api_base"])
    monkeypatch.setenv("VOYAGE_API_KEY", "test-key")
    with Memory(store, embedder="litellm/voyage/voyage-3") as memory:
        memory.add(folder({"a.md": "Herons eat fish."}))
        memory.retrieve("herons", walk=False)
    assert [json.loads(body)["input_type"] for body in server.received] == ["document", "query"]


def test_a_store_that_format_1_filled_keeps_its_unmarked_vectors_until_it_is_renewed(store, folder, serve, monkeypatch):
    server, name = serve(None), "litellm/openai/nomic-embed-text"
    monkeypatch.setenv("TRAVERSAL_EMBEDDER_API_BASE", server.options["api_base"])
    with Memory(store, embedder=name) as memory:
        memory._services.store.database.set_meta(PLAIN_VECTORS, name)
        memory.add(folder({"a.md": "Herons eat fish."}))
        memory.retrieve("herons", walk=False)
        assert memory.reindex(name).embedded == 1
        memory.retrieve("herons", walk=False)
    unmarked = ["a: Herons eat fish.", "herons"]
    assert server.embedded == [*unmarked, f"search_document: {unmarked[0]}", f"search_query: {unmarked[1]}"]


def test_revisions_are_pinned_a_full_hub_cache_serves_offline_and_pooling_is_the_models_own(tmp_path, monkeypatch):
    assert {local.EMBEDDER, local.RANKER, local.READER} <= cache._REVISIONS.keys()
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
    for file in ("config.json", "tokenizer.json", "model.safetensors"):
        path = huggingface_hub.hf_hub_download(local.EMBEDDER, file, revision=cache._REVISIONS[local.EMBEDDER])
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", True)
    models = cache.ModelCache(tmp_path / "models", pytest.fail)
    [mean] = local.LocalEmbedder(local.EMBEDDER, models).embed(["Herons eat fish."])

    snapshot = (tmp_path / path).parent
    (snapshot / "1_Pooling").mkdir()
    (snapshot / "1_Pooling/config.json").write_text('{"pooling_mode_cls_token": true}')
    [first] = local.LocalEmbedder(str(snapshot), models).embed(["Herons eat fish."])
    assert (models.pooling(local.EMBEDDER), models.pooling(str(snapshot))) == ("mean", "cls")
    assert mean @ first < 0.9


def test_an_old_sqlite_is_named_at_open(store, monkeypatch):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 31, 1))
    monkeypatch.setattr(sqlite3, "sqlite_version", "3.31.1")
    with pytest.raises(TraversalError, match=r"3\.31\.1.*3\.35|3\.35.*3\.31\.1"):
        Memory(store)


def test_the_python_versions_that_are_offered_are_those_with_wheels_for_onnxruntime():
    lock = tomllib.loads((PROJECT / "uv.lock").read_text())
    [package] = [package for package in lock["package"] if package["name"] == "onnxruntime"]
    minors = {int(re.search(r"-cp3(\d+)-", wheel["url"])[1]) for wheel in package["wheels"]}
    assert lock["requires-python"] == f">=3.11, <3.{max(minors) + 1}"


def test_the_guard_refuses_what_is_not_on_this_machine():
    # The audit event alone, so that nothing is sent even if the guard is broken.
    with pytest.raises(ConnectionRefusedError):
        sys.audit("socket.connect", None, ("192.0.2.1", 443))
    sys.audit("socket.connect", None, ("127.0.0.1", 443))
    assert offline.refused.pop() == "192.0.2.1"
