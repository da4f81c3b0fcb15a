import asyncio

import pytest
from langchain_core.documents import Document
from langchain_tests.integration_tests import RetrieversIntegrationTests, ToolsIntegrationTests
from langchain_tests.unit_tests import ToolsUnitTests
from langgraph.store.memory import InMemoryStore

from traversal import UsageError
from traversal.integrations.langchain import TraversalRetriever, TraversalTool, add_documents
from traversal.integrations.langgraph import TraversalStore


class OnTheExample:
    @pytest.fixture(autouse=True)
    def _open(self, example):
        self.params = {"memory": example}

    retriever_constructor_params = tool_constructor_params = property(lambda self: self.params)
    retriever_constructor, tool_constructor = property(lambda _: TraversalRetriever), property(lambda _: TraversalTool)
    retriever_query_example = property(lambda _: "Who kept a heron?")
    tool_invoke_params_example = property(lambda _: {"question": "Who kept a heron?"})


class TestRetriever(OnTheExample, RetrieversIntegrationTests):
    pass


class TestTool(OnTheExample, ToolsUnitTests):
    pass


class TestToolAtWork(OnTheExample, ToolsIntegrationTests):
    pass


def test_documents_are_added_once_and_all_or_none(memory):
    documents = [
        Document("The pier is 40 m long.", metadata={"source": "pier.txt", "date": "2024-03-02"}),
        Document("Gulls.", id="g"),
    ]
    assert add_documents(memory, documents) == add_documents(memory, documents)
    with pytest.raises(UsageError, match="Record 2 is wrong"):
        add_documents(memory, [Document("Fine."), Document("x", metadata={"date": "soon"})])
    found = TraversalRetriever(memory=memory).invoke("How long is the pier?")
    assert (len(found), found[0].metadata["title"], found[0].metadata["date"]) == (2, "pier.txt", "2024-03-02")


def test_the_store_behaves_as_langgraphs_own(memory):
    def use(store):
        store.put(("users", "ana"), "food", {"text": "Loves ramen", "n": 1, "deep": {"a": 2}})
        store.put(("users", "ana"), "food", {"text": "Loves pasta", "n": 3, "deep": {"a": 2}})
        store.put(("users", "anastasia"), "a/b:c", {"n": 5}, index=False)
        store.put(("teams", "x", "ana"), "k", {"n": 0})
        store.put(("teams",), "gone", {})
        store.delete(("teams",), "gone")
        searches = [
            (("users", "ana"), None),
            ((), {"n": {"$gt": 2}}),
            (("users",), {"deep": {"a": 2}}),
            (("none",), None),
        ]
        return [
            store.get(("users", "ana"), "food").value,
            asyncio.run(store.aget(("teams",), "gone")),
            *(sorted(item.key for item in store.search(prefix, filter=wanted)) for prefix, wanted in searches),
            store.list_namespaces(prefix=("users",)),
            store.list_namespaces(suffix=("*", "ana"), max_depth=2),
        ]

    assert use(TraversalStore(memory)) == use(InMemoryStore())


def test_stored_values_are_found_by_meaning_and_can_be_asked_about(memory):
    store = TraversalStore(memory)
    store.put(("ana",), "1", {"text": "Ana plays the cello."})
    store.put(("ana",), "2", {"text": "Ana is allergic to nuts."})
    assert store.search(("ana",), query="musical instrument", limit=1)[0].key == "1"
    assert memory.ask("What is Ana allergic to?").answer == "nuts"
    memory.drop_module("langgraph")
    assert store.get(("ana",), "1") is None
