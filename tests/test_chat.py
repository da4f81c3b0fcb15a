"""The chat navigator, driven by scripted replies over HTTP. These test the engine, not any model's quality."""

import threading

import pytest
import wires
from conftest import holds
from server import answer, call

from traversal import Budget, Memory, UsageError
from traversal.integrations import testing

QUESTION = "Who poisoned Queen Ysolde?"
POISONED = "Queen Ysolde was poisoned by [[Dorran Quill]]"
BORN = "He was born in [[Saltmarrow]] in 1409."


def test_a_three_level_tree(example, serve):
    chosen = {}

    def root(seen):
        if "unloaded" in seen.text:
            if "asked" not in seen.text:
                return [call("delegate", questions=["Which river runs through Dorran Quill's birthplace?"])]
            return answer("the Wend", POISONED, "The river Wend runs through it.")
        if seen.turn == 1:
            chosen["id"] = seen.queue[4]
            return [call("rank", ids=[seen.queue[4]], at=1), call("load")]
        [chosen["noted"]] = [id for id, text in seen.passages.items() if POISONED in text]
        return [
            call("note", quote="Queen Ysolde was strangled", text="invented"),
            call("note", id=chosen["noted"], quote=POISONED, text="names the poisoner"),
            call("unload", ids=[chosen["noted"]]),
        ]

    def script(seen):
        if seen.question.startswith("Where"):
            return answer("Saltmarrow", BORN)
        if not seen.question.startswith("Which river runs through Dorran"):
            return root(seen)
        if seen.turn == 1:
            return [call("delegate", questions=["Where was Dorran Quill born?"], shares=[0.5])]
        if seen.turn == 2:
            return [call("search", query="Saltmarrow river")]
        return answer("the Wend", BORN, "The river Wend runs through it.")

    server = serve(script)
    result = example.ask("Who poisoned Queen Ysolde, and on what river was he born?", **server.options)

    assert (result.status, result.answer) == ("answered", "the Wend")
    assert [(agent.id, agent.parent) for agent in result.agents] == [("0", None), ("0.1", "0"), ("0.1.1", "0.1")]
    first, second, third = server.requests[:3]
    assert second.passages.keys() - first.passages.keys() == {chosen["id"]}
    assert chosen["noted"] not in third.passages
    assert "midwinter feast" not in third.text
    assert POISONED in third.text and "names the poisoner" in third.text
    assert 'note refused: "Queen Ysolde was strangled"' in third.text
    assert [citation.document for citation in result.citations] == ["people/Ysolde Varn.md", "places/Saltmarrow.md"]
    assert (result.usage.calls, result.usage.tokens, result.usage.usd) == (len(server.requests), server.tokens, None)
    for outer, inner in zip(result.agents, result.agents[1:], strict=False):
        assert 0 < inner.used.tokens < outer.used.tokens
        assert inner.granted.tokens < outer.granted.tokens


def test_siblings_run_at_once_up_to_the_cap(example, store, serve, monkeypatch):
    pairs = threading.Barrier(2, timeout=30)

    def script(seen):
        if seen.question != QUESTION:
            pairs.wait()
            return answer("")
        return [call("delegate", questions=[f"Part {n}?"]) for n in range(4)] if seen.turn == 1 else answer("")

    server = serve(script)
    monkeypatch.setenv("TRAVERSAL_CONCURRENCY", "2")
    with Memory(store) as memory:
        result = memory.ask(QUESTION, **server.options)
    assert [agent.status for agent in result.agents] == ["not_found"] * 5
    assert server.most_at_once == 2


@pytest.mark.parametrize(
    ("model", "key", "path", "wire"),
    [
        ("openai/gpt-4o", "OPENAI_API_KEY", "/v1", None),
        ("openai/responses/gpt-5.5", "OPENAI_API_KEY", "/v1", None),
        ("openai/gpt-5.5", "OPENAI_API_KEY", "/v1", None),
        ("anthropic/claude-sonnet-5-5", "ANTHROPIC_API_KEY", "", None),
        ("gemini/gemini-3.5-flash", "GEMINI_API_KEY", "/v1beta", None),
        ("cerebras/gpt-oss-120b", "CEREBRAS_API_KEY", "/v1", wires.Cerebras()),
        ("ollama/some-model", None, "", None),
    ],
)
def test_each_provider_accepts_a_long_conversation(example, serve, monkeypatch, model, key, path, wire):
    def script(seen):
        if "unloaded" in seen.text:
            return [call("load")] if seen.turn == 1 else answer("Dorran Quill", POISONED)
        if seen.turn < 3:
            return [call("load"), call("nonsense"), call("note", quote=POISONED)]
        return [call("unload", ids=list(seen.passages)[:2])]

    server = serve(script, wire, strict=False)
    if key:
        monkeypatch.setenv(key, "test-key")
    result = example.ask(QUESTION, model=model, api_base=server.url + path, budget=Budget(usd=5))
    assert server.broken == []
    assert (result.status, result.usage.calls, result.usage.tokens) == ("answered", 5, server.tokens)
    assert (result.usage.usd > 0) == bool(key)


def test_sub_agents_can_use_a_cheaper_model(example, serve):
    server = serve(
        lambda s: [call("delegate", questions=["Who?"])] if (s.question, s.turn) == (QUESTION, 1) else answer("")
    )
    example.ask(QUESTION, sub_model="openai/small", **server.options)
    assert [seen.body["model"] for seen in server.requests] == ["scripted", "small", "scripted"]


def test_a_dollar_limit_needs_a_price(example, serve):
    server = serve(lambda seen: answer("Dorran Quill", POISONED))
    for model in ("openai/scripted", "anthropic/claude-unheard-of"):
        with pytest.raises(UsageError, match="--price"):
            example.ask(QUESTION, model=model, api_base=server.url, budget=Budget(usd=1))
    assert not server.requests
    result = example.ask(QUESTION, budget=Budget(usd=1), price=(2, 2), **server.options)
    assert result.usage.usd == pytest.approx(server.tokens * 2e-6)


def test_a_full_workspace_refuses_to_load(example, store, serve, folder):
    role = (
        (example._services.bundle.find("agents", "root", ".toml"))
        .read_text()
        .replace("workspace_words = 7000", "workspace_words = 200")
    )
    overrides = folder({"agents/root.toml": role, "prompts/navigator.md": "Be brief."})
    server = serve(lambda seen: [call("load", ids=seen.queue)] if seen.turn == 1 else answer(""))
    with Memory(store, overrides=overrides) as memory:
        memory.ask(QUESTION, **server.options)
    assert server.requests[0].texts[0] == "Be brief."
    assert "the workspace is full" in server.requests[1].texts[-1]


def test_a_chat_model_can_drive_a_search(example, serve):
    server = serve(
        lambda seen: [call("search", query="tame heron")] if seen.turn == 1 else answer("Pike", "called Pike")
    )
    found = example.retrieve(QUESTION, **server.options)
    assert (found.hits[0].title, found.usage.calls) == ("Odile Fenwick", 2)


def test_a_served_embedder(store, folder, serve, monkeypatch):
    server = serve(None)
    monkeypatch.setenv("TRAVERSAL_EMBEDDER_API_BASE", f"{server.url}/v1")
    monkeypatch.setenv("OPENAI_API_KEY", "test-key-123")
    with Memory(store, embedder="litellm/openai/words") as memory:
        memory.add(folder({"a.md": "Herons eat fish.", "b.md": "Lamps burn oil."}))
    with Memory(store) as memory:
        assert memory.retrieve("lamps", walk=False).hits[0].document == "b.md"
    assert server.embedded == ["a: Herons eat fish.", "b: Lamps burn oil.", "lamps"]
    assert not holds(store, "test-key-123")


def test_settings_come_from_file_then_environment_then_flags(example, cli, folder, serve, monkeypatch):
    server = serve(lambda seen: answer(""))
    config = f'model = "openai/file"\napi_base = "{server.url}/v1"\n[prices]\n"openai/file" = [1, 1]\n'
    monkeypatch.setenv("TRAVERSAL_CONFIG", str(folder({"config.toml": config}) / "config.toml"))
    assert cli("ask", QUESTION, "--json").json["usage"]["usd"] > 0
    monkeypatch.setenv("TRAVERSAL_MODEL", "openai/environment")
    cli("ask", QUESTION)
    cli("ask", QUESTION, *server.flags)
    assert cli("search", QUESTION, "--model", "local").code == 0
    assert [seen.body["model"] for seen in server.requests] == ["file", "environment", "scripted"]


def test_a_quote_without_its_markup_is_refused_with_the_right_spelling(example, serve):
    server = serve(
        lambda seen: answer("Dorran Quill", POISONED if seen.turn > 1 else "poisoned by Dorran Quill at the")
    )
    assert example.ask(QUESTION, **server.options).status == "answered"
    assert 'has "poisoned by [[Dorran Quill]] at the"' in server.requests[1].texts[-1]


@pytest.mark.parametrize("wrong", [testing.call("guess"), testing.call("note", why="a hunch")])
def test_a_strict_script_may_use_only_what_was_offered(example, wrong):
    script = testing.ScriptedModel([wrong, testing.answer("")], strict=True)
    with pytest.raises(AssertionError, match="not offered"), script as model:
        example.ask("Who poisoned Queen Ysolde?", **model.options)
    assert "refused" in model.requests[1][-1]["content"]
