"""An application's own embedder, ranker, chat model, navigator, file reader and tools."""

import asyncio
import json
import math
import threading
import zlib

import numpy as np
import pytest
from conftest import EXAMPLE, holds
from langchain_core.documents import Document
from langchain_core.embeddings import Embeddings
from langchain_core.language_models.fake_chat_models import GenericFakeChatModel
from langchain_core.messages import AIMessage
from langchain_core.tools import tool
from langchain_openai import ChatOpenAI
from server import Fault, answer, call
from test_chat import POISONED, QUESTION

from traversal import Budget, Memory, ModelObject, TraversalError, UsageError, actions
from traversal.models import local
from traversal.models.calibration import NOTHING_FOUND, unit
from traversal.navigators.guided import LocalParts

CHAIN = "Where was the man who poisoned Queen Ysolde born?"


class Words(Embeddings):
    """A bag of hashed words. `shared` makes all its vectors alike, as some real models' are."""

    def __init__(self, size=256, shared=0.0):
        self.size, self.shared, self.texts = size, shared, []

    def embed_query(self, text):
        self.texts.append(text)
        vector = np.zeros(self.size)
        for word in text.lower().replace("?", " ").replace(".", " ").split():
            vector[zlib.crc32(word.encode()) % self.size] += len(word) > 3
        return (vector / max(np.linalg.norm(vector), 1) + self.shared).tolist()

    def embed_documents(self, texts):
        return [self.embed_query(text) for text in texts]


class Rescaled:
    """The default ranker, with its scores on another scale."""

    def __init__(self, memory, rescale):
        self.ranker, self.rescale, self.pairs = memory._services.ranker(()), rescale, []

    def score(self, pairs):
        self.pairs += pairs
        return [self.rescale(score) for score in self.ranker.score(pairs)]


def test_an_embedder_object_fills_a_store_and_must_come_back(store):
    with Memory(store, embedder=(words := Words())) as memory:
        memory.add(EXAMPLE)
        assert memory.retrieve("Who kept a tame heron?").hits[0].title == "Odile Fenwick"
        assert "Who kept a tame heron?" in words.texts
        assert memory.status().embedder == "object/Words"
    with Memory(store) as memory, pytest.raises(UsageError, match=r"Memory\(embedder="):
        memory.retrieve("heron")
    with Memory(store, embedder=Words(64)) as memory, pytest.raises(UsageError, match="256 dimensions"):
        memory.retrieve("heron")
    with Memory(store, embedder=Words()) as memory:
        memory.reindex(ModelObject(Words(64), name="small"))
        assert memory.retrieve("tame heron").hits and memory.status().embedder == "object/small"


def test_an_embedder_whose_vectors_are_all_alike_is_centred(store):
    texts, words = ["Herons nest in trees.", "Invoices fall due monthly."], Words(shared=0.3)
    with Memory(store, embedder=words) as memory:
        herons, invoices = memory._services.embedder(()).embed(texts)
    raw = unit(np.array(words.embed_documents(texts)))
    assert raw[0] @ raw[1] > 0.9 and herons @ invoices < 0.4


@pytest.mark.parametrize("rescale", [lambda x: 1 / (1 + math.exp(-x)), lambda x: 500 + 40 * x], ids=["0-1", "large"])
def test_a_ranker_on_any_scale_walks_as_well(example, store, rescale):
    expected = example.ask(CHAIN, learn=False)
    with Memory(store, ranker=(ranker := Rescaled(example, rescale))) as memory:
        result = memory.ask(CHAIN, learn=False)
        unrelated = memory.retrieve("How do I renew a passport online?", walk=False).hits[0]
    assert (result.status, result.answer) == (expected.status, expected.answer) == ("answered", "Saltmarrow")
    assert any(question == CHAIN for question, _ in ranker.pairs)
    assert unrelated.score < NOTHING_FOUND


def test_a_ranker_that_the_anchors_cannot_measure_still_orders(example, store):
    class Herons:
        def predict(self, pairs):
            return np.array([text.count("tame heron") for _, text in pairs])

    with Memory(store, ranker=Herons()) as memory:
        assert memory.retrieve("Which people kept birds?", walk=False).hits[0].title == "Odile Fenwick"


@pytest.mark.parametrize(
    ("rescale", "message"),
    [(lambda x: -x, "higher mean better"), (lambda x: math.nan, "finite number"), (lambda x: 1 / 0, "ZeroDivision")],
)
def test_a_faulty_ranker_is_named(example, store, rescale, message):
    with Memory(store, ranker=Rescaled(example, rescale)) as memory, pytest.raises(TraversalError, match=message):
        memory.retrieve(QUESTION)


def test_a_ranker_by_name_is_local_or_served(example, store, serve, monkeypatch):
    with Memory(store, ranker=local.EMBEDDER) as memory, pytest.raises(UsageError, match="no cross-encoder"):
        memory.retrieve(QUESTION)
    server = serve(None)
    monkeypatch.setenv("TRAVERSAL_RANKER_API_BASE", server.url)
    with Memory(store, ranker="litellm/hosted_vllm/overlap") as memory:
        assert memory.retrieve("Who kept a tame heron?").hits[0].title == "Odile Fenwick"
    assert any("tame heron" in text for text in server.reranked)


@pytest.mark.parametrize("part", [{"embedder": 3}, {"ranker": object()}, {"formats": {".x": 3}}, {"callbacks": [3]}])
def test_a_wrong_part_is_refused_at_once(store, part):
    with pytest.raises(UsageError):
        Memory(store, **part)
    assert not store.exists()


def test_objects_count_as_hosted_unless_declared(store, folder):
    private = folder({"b.md": "The gate code is 4417."}, "private")
    with Memory(store, embedder=(words := Words())) as memory, pytest.raises(UsageError, match="Local-only"):
        memory.add(private, local_only=True)
    assert not any("4417" in text for text in words.texts)
    with Memory(store, embedder=ModelObject(words, hosted=False)) as memory:
        memory.add(private, local_only=True)
        memory.add(folder({"a.md": "The gate is green."}, "public"))
        ranker = Rescaled(memory, float)
        with Memory(store, embedder=ModelObject(words, hosted=False), ranker=ranker) as other:
            assert [hit.module for hit in other.retrieve("What is the gate code?").hits] == ["public"]
    assert not any("4417" in text for _, text in ranker.pairs)


def langchain_model(server):
    return ChatOpenAI(model="scripted", base_url=f"{server.url}/v1", api_key="object-key-123", max_retries=0)


def test_a_langchain_model_navigates_under_the_same_checks(example, store, serve):
    def script(seen):
        if seen.turn == 1:
            return [call("search", query="heron"), ("note", "{broken")]
        return answer("Dorran Quill", "Ysolde was strangled" if seen.turn == 2 else POISONED)

    server = serve(script, strict=False)
    result = example.ask(QUESTION, model=langchain_model(server), model_kwargs={"seed": 25})
    assert (result.status, result.answer, result.usage.usd) == ("answered", "Dorran Quill", None)
    assert (result.usage.calls, result.usage.tokens) == (3, server.tokens)
    assert "is in no passage that you loaded" in server.requests[2].texts[-1]
    assert all(seen.body["max_completion_tokens"] <= 4000 for seen in server.requests)
    assert server.requests[0].body["seed"] == 25
    assert "Text from example is sent to object/ChatOpenAI/scripted." in result.warnings
    assert not holds(store, "object-key-123")


def test_a_langchain_model_keeps_to_the_budget(example, serve):
    server = serve(lambda seen: [call("search", query=f"eel {seen.turn}")])
    model = langchain_model(server)
    with pytest.raises(UsageError, match="price"):
        example.ask(QUESTION, model=model, budget=Budget(usd=1))
    result = example.ask(QUESTION, model=model, price=(2, 2), budget=Budget(calls=3))
    assert (result.stopped_by, len(server.requests)) == ("calls", 2), "the third is held back for the judge"
    assert result.usage.usd == pytest.approx(server.tokens * 2e-6)


def test_a_langchain_models_failures_go_through_the_one_retry_loop(example, serve):
    replies = [Fault(429, headers={"retry-after": "0"}), answer("Dorran Quill", POISONED), Fault(401)]
    server = serve(lambda seen: replies.pop(0))
    assert example.ask(QUESTION, model=langchain_model(server), learn=False).usage.calls == 2
    with pytest.raises(UsageError, match="refused the key"):
        example.ask(QUESTION, model=langchain_model(server))


def test_a_model_that_reports_no_usage_is_charged_the_worst(example):
    reply = AIMessage("", tool_calls=[{"name": "answer", "args": {"answer": "Quill", "quotes": [POISONED]}, "id": "1"}])
    result = example.ask(QUESTION, model=GenericFakeChatModel(messages=iter([reply])))
    assert result.status == "answered" and result.usage.output_tokens == 4000 < result.usage.tokens


def test_a_run_with_an_object_resumes_only_with_it(example, serve, cli):
    server = serve(lambda seen: answer("Quill", POISONED) if len(server.requests) > 1 else [call("load")])
    first = example.ask(QUESTION, model=langchain_model(server), budget=Budget(calls=1))
    assert "model=" in cli("resume", first.run, "--max-calls", 5).err
    with pytest.raises(UsageError, match="resume with that"):
        example.resume(first.run, model="openai/other")
    assert example.resume(first.run, budget=Budget(calls=5), model=langchain_model(server)).answer == "Quill"


def test_a_key_and_parameters_are_for_one_call(example, store, serve):
    replies = [Fault(400, "bad request with hunter2-hunter2"), answer("Dorran Quill", POISONED)]
    server = serve(lambda seen: replies.pop(0))
    secrets = {"api_key": "hunter2-hunter2", "model_kwargs": {"seed": 5}}
    with pytest.raises(TraversalError, match=r"with \[key\]"):
        example.ask(QUESTION, **secrets, **server.options)
    run = example.runs()[0].run
    with pytest.raises(UsageError, match="api_key=…, model_kwargs=…"):
        example.resume(run)
    usage = example.resume(run, **secrets).usage
    assert [seen.headers["authorization"] for seen in server.requests] == ["Bearer hunter2-hunter2"] * 2
    assert [seen.body["seed"] for seen in server.requests] == [5, 5]
    assert 0 < usage.output_tokens < usage.input_tokens == usage.tokens - usage.output_tokens
    assert not holds(store, "hunter2")


@pytest.mark.parametrize(
    "options",
    [
        {"api_key": "k"},
        {"model_kwargs": {"temperature": 0}},
        {"model": "openai/x", "api_key": "k", "model_kwargs": {"max_tokens": 10**6}},
        {"model": "openai/x", "api_key": "key\n"},
        {"model": 3},
        {"model": GenericFakeChatModel(messages=iter([])), "api_base": "http://localhost:1"},
        {"model": "openai/x", "navigator": object()},
        {"navigator": "clever"},
    ],
)
def test_options_that_cannot_be_honoured_are_refused(example, options):
    with pytest.raises(UsageError):
        example.ask(QUESTION, **options)
    assert not example.runs()


class Decides:
    def __init__(self, decide):
        self.decide = decide


def test_a_navigator_reads_the_queue_and_its_quotes_are_checked(example):
    states = []

    def decide(state):
        states.append(state)
        if state.turn == 1:
            [wanted] = [passage for passage in state.queue if POISONED in passage.text]
            return [actions.Answer(answer="Quill", quotes=[POISONED]), actions.Load(ids=[wanted.id])]
        return [actions.Answer(answer="Quill", quotes=[POISONED])]

    result = example.ask(QUESTION, navigator=Decides(decide))
    assert (result.status, result.usage.steps, result.usage.usd) == ("answered", 2, 0)
    assert [found.refused for found in states[1].results] == [True, False]
    assert not states[0].workspace and POISONED in states[1].workspace[0].text


def test_a_navigator_delegates_and_cannot_outspend_its_budget(example):
    async def decide(state):
        if state.depth == 0 and state.turn == 1:
            return [actions.Delegate(questions=["Who kept a heron?", "Who was queen?"])]
        return [actions.Search(query=f"eel {state.turn}", load=1)]

    result = example.ask(QUESTION, navigator=Decides(decide), budget=Budget(steps=12))
    assert (len(result.agents), result.usage.steps, result.stopped_by) == (3, 12, "steps")
    with pytest.raises(UsageError, match="navigator="):
        example.resume(result.run, budget=Budget(steps=14))
    assert example.resume(result.run, budget=Budget(steps=14), navigator=Decides(decide)).usage.steps == 14


def test_a_faulty_navigator_ends_cleanly(example):
    assert "no further" in example.ask(QUESTION, navigator=Decides(lambda state: [])).reason
    with pytest.raises(UsageError, match="returned a dict"):
        example.ask(QUESTION, navigator=Decides(lambda state: [{"kind": "load"}]))
    with pytest.raises(TraversalError, match="ZeroDivisionError"):
        example.ask(QUESTION, navigator=Decides(lambda state: 1 / 0))
    never = threading.Event()
    assert example.ask(QUESTION, navigator=Decides(lambda s: never.wait()), budget=Budget(seconds=2)).stopped_by
    never.set()


def test_the_built_in_navigators_change_no_state(example, serve, monkeypatch):
    from traversal.navigators.tools import ToolsNavigator

    unchanged = []
    for kind in (ToolsNavigator, LocalParts):

        async def watched(self, run, agent, decide=kind.decide):
            before = agent.model_dump()
            decided = await decide(self, run, agent)
            unchanged.append(agent.model_dump() == before)
            return decided

        monkeypatch.setattr(kind, "decide", watched)
    for question in (CHAIN, CHAIN, "Where was Ysolde's poisoner born?"):
        example.ask(question)
    example.ask(QUESTION, budget=Budget(calls=2), **serve(lambda seen: [call("load")]).options)
    assert len(unchanged) > 8 and all(unchanged)


def test_a_file_reader_gives_text_or_records_and_stays_in_sync(store, folder):
    def parts(path):
        return [{"id": key, "text": text, "shelf": 4} for key, text in json.loads(path.read_text()).items()]

    root = folder({"a.rev": "neerg si etag ehT", "b.parts": '{"v1": "Valve one leaks."}', "c.parts": "{"})
    with Memory(store, formats={".rev": lambda path: path.read_text()[::-1], ".PARTS": parts}) as memory:
        [problem] = memory.add(root).skipped
        assert problem.path.endswith("c.parts") and "JSONDecodeError" in problem.cause
        assert memory.retrieve("gate colour").hits[0].text == "The gate is green"
        (root / "b.parts").write_text('{"v1": "Valve one was mended."}')
        hit = memory.retrieve("valve one").hits[0]
        assert (hit.document, hit.text, hit.metadata) == ("v1", "Valve one was mended.", {"shelf": 4})
    with Memory(store) as memory:
        assert memory.retrieve("gate colour").hits[0].text == "The gate is green"


@tool
def tide(harbour: str) -> str:
    """Gives the time of high tide in a harbour."""
    return f"High tide in {harbour} is at 14:05."


@tool
async def fare(start: str, end: str) -> str:
    """Gives the ferry fare between two harbours."""
    await asyncio.sleep(0)
    return f"The fare from {start} to {end} is 7 wicks."


@pytest.mark.parametrize(
    ("given", "query", "row"),
    [
        ((tide,), "Vessa", "High tide in Vessa is at 14:05."),
        (("tides", "The time of high tide in a harbour.", tide), "Vessa", "High tide in Vessa is at 14:05."),
        ((fare,), '{"start": "Osk", "end": "Vessa"}', "The fare from Osk to Vessa is 7 wicks."),
    ],
)
def test_a_langchain_tool_is_called(memory, serve, given, query, row):
    memory.tool(*given)
    server = serve(lambda s: [call("query", id=min(s.passages), query=query)] if s.turn == 1 else answer(row, row))
    assert memory.ask("What about the harbour?", **server.options).citations[0].quote == row
    with pytest.raises(UsageError, match="function"):
        memory.tool("broken", "Not a tool.", 3)


def test_langchain_documents_keep_their_metadata(memory):
    from traversal.integrations.langchain import TraversalRetriever, add_documents

    add_documents(memory, [Document("The pump hums.", metadata={"source": "docs/pump.pdf", "page": 0, "lot": 9})])
    [found] = TraversalRetriever(memory=memory, search_kwargs={"k": 1}).invoke("pump")
    assert (found.metadata["source"], found.metadata["page"], found.metadata["lot"]) == ("docs/pump.pdf", 0, 9)
    with pytest.raises(UsageError, match="score_threshold"):
        TraversalRetriever(memory=memory, search_kwargs={"score_threshold": 0.5})
    with pytest.raises(ValueError, match="search_type"):
        TraversalRetriever(memory=memory, search_type="mmr")


def test_a_langgraph_filter_is_honoured_or_refused(memory):
    from traversal.integrations.langgraph import TraversalStore

    kept = TraversalStore(memory)
    for colour in ("red", "green", "blue"):
        kept.put(("paints",), colour, {"colour": colour})
    assert {item.key for item in kept.search(("paints",), filter={"colour": {"$in": ["red", "blue"]}})} == {
        "red",
        "blue",
    }
    with pytest.raises(UsageError, match="regex"):
        kept.search(("paints",), filter={"colour": {"$regex": "r"}})


async def test_async_parts_run_on_the_applications_loop(example):
    loops = []

    class Navigator:
        async def decide(self, state):
            loops.append(asyncio.get_running_loop())
            return [actions.Answer(answer="")]

    await example.aask(QUESTION, navigator=Navigator())
    assert loops == [asyncio.get_running_loop()]


@pytest.mark.parametrize("raised", [SystemExit, StopIteration])
def test_no_exception_of_a_navigator_takes_the_loop_down(example, raised):
    class Navigator:
        def decide(self, state):
            raise raised

    with pytest.raises(TraversalError, match="Navigator failed"):
        example.ask(QUESTION, navigator=Navigator())
    assert example.retrieve(QUESTION).hits


def test_a_blocking_call_from_the_shared_loop_is_refused_instead_of_hanging(example):
    class Navigator:
        async def decide(self, state):
            return example.retrieve(QUESTION)

    with pytest.raises(TraversalError, match="event loop"):
        example.ask(QUESTION, navigator=Navigator())


def test_a_model_object_that_would_get_round_the_budget_is_refused(example, serve):
    model = ChatOpenAI(model="scripted", base_url=serve(None).options["api_base"], api_key="key", n=3)
    with pytest.raises(UsageError, match=r"\bn\b"):
        example.ask(QUESTION, model=model)


def test_a_run_is_not_resumed_without_its_ranker(example, store):
    with Memory(store, ranker=Rescaled(example, lambda score: score)) as memory:
        stopped = memory.ask(CHAIN, budget=Budget(steps=1))
    with pytest.raises(UsageError, match="had the ranker object/Rescaled"):
        example.resume(stopped.run, budget=Budget(steps=60))


def test_a_navigator_may_return_only_the_projects_actions(example):
    class Own(actions.Search):
        kind = "own"

    class Navigator:
        def decide(self, state):
            return [Own(query="heron")]

    with pytest.raises(UsageError, match="returned a Own"):
        example.ask(QUESTION, navigator=Navigator())
