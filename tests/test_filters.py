"""Metadata, and filters on it and on dates."""

import random

import pytest
from langchain_core.documents import Document
from server import answer, call

from traversal import UsageError
from traversal.integrations.langchain import TraversalRetriever, add_documents
from traversal.integrations.langgraph import TraversalStore
from traversal.runner.options import new_scope
from traversal.runner.scope import resolve

pytestmark = pytest.mark.both_databases

RECORDS = [
    {"id": "a", "product": "kettle", "year": 2021, "tags": ["eu", "old"], "date": "2021-05-31", "links": ["b"]},
    {"id": "b", "product": "oven", "year": 2023.5, "tags": ["us"], "date": "2023-02-01", "live": True},
    {"id": "c", "product": "it's 100%", "year": "2023", "maker": {"name": "Hale"}, "live": "true", "n": 2**60 + 1},
]
WARRANTIES = {"a": "two", "b": "five", "c": "nine"}


@pytest.fixture
def shop(memory):
    memory.add_records({**one, "text": f"The warranty lasts {WARRANTIES[one['id']]} years."} for one in RECORDS)
    return memory


def found(memory, **options):
    return "".join(sorted(hit.document for hit in memory.retrieve("How long is the warranty?", **options).hits))


def test_each_operator_keeps_what_it_should(shop):
    for where, kept in [
        ({"product": "kettle"}, "a"),
        ({"product": {"$eq": "it's 100%"}}, "c"),
        ({"product": {"$ne": "kettle"}}, "bc"),
        ({"product": {"$in": ["kettle", "oven"]}}, "ab"),
        ({"product": {"$in": []}}, ""),
        ({"year": {"$gt": 2021, "$lte": 2024}}, "b"),
        ({"year": 2021.0}, "a"),
        ({"year": {"$gte": "2022"}}, "c"),
        ({"tags": "eu"}, "a"),
        ({"tags": {"$contains": "us"}}, "b"),
        ({"tags": {"$nin": ["old"]}}, "bc"),
        ({"live": True}, "b"),
        ({"maker.name": "Hale"}, "c"),
        ({"n": 2**60}, ""),
        ({"id": {"$in": ["a", "c"]}}, "ac"),
        ({"date": {"$lt": "2022"}}, "a"),
        ({"$or": [{"live": "true"}, {"$and": [{"tags": "eu"}, {"year": 2021}]}]}, "ac"),
    ]:
        assert found(shop, where=where, walk=False) == kept, where
    assert [found(shop, since="2022"), found(shop, until="2021-05"), found(shop, until="2021-05-30")] == ["b", "a", ""]
    assert "No document meets the filter" in shop.retrieve("warranty", where={"colour": "red"}).warnings[0]


def test_a_filter_that_cannot_be_honoured_is_refused(shop):
    for where in ({"year": {"$near": 1}}, {"$in": [1]}, {"tags": ["eu"]}, {"$or": []}, {"a": None}, "kettle"):
        with pytest.raises(UsageError):
            shop.retrieve("warranty", where=where)
    with pytest.raises(UsageError, match="is after until"):
        shop.retrieve("warranty", since="2024", until="2023")


def test_it_holds_in_links_saved_answers_counts_and_sub_agents(shop, serve):
    kettle, question = {"product": "kettle"}, "How long does the warranty last?"
    assert found(shop, where=kettle) == "a"
    assert [shop.ask(question, where={"id": id}).answer for id in "aba"] == ["two years", "five years", "two years"]
    assert shop.find("warranty", where=kettle).total == 1
    assert "five" not in shop.context(question, where=kettle).text

    def script(seen):
        if (seen.question, seen.turn) == (question, 1):
            return [call("search", query="five years"), call("delegate", questions=["Which lasts nine years?"])]
        return answer("two years", "The warranty lasts two years.")

    server = serve(script)
    result = shop.ask(question, where=kettle, learn=False, **server.options)
    assert (len(result.agents), result.citations[0].metadata["tags"]) == (2, ["eu", "old"])
    assert "lasts five" not in repr(server.requests) and "warranty lasts nine" not in repr(server.requests)


def test_one_record_in_a_thousand_is_found_by_vector_and_by_keyword(store, hashed):
    dice = random.Random(0)
    texts = [f"pump valve seal {dice.random()}" for _ in range(1100)] + ["pump " + "unrelated words " * 40]
    with hashed(store) as memory:
        memory.add_records({"id": str(n), "text": text, "rare": n == 1100} for n, text in enumerate(texts))
        assert [hit.document for hit in memory.retrieve("pump valve", where={"rare": True}).hits] == ["1100"]
        services = memory._services
        view = resolve(services, new_scope(services, {"where": {"rare": True}}))
        everything, vectors = resolve(services, new_scope(services, {})), services.store.vectors
        assert vectors.nearest(everything, everything.modules[0], vectors.of([8])[8], 3)[0] == 8
        assert len(services.store.keywords.search(view, view.modules[0], ["pump", "valv"], 5)) == 1


def test_front_matter_and_the_command_line(memory, folder, cli):
    pages = {
        "a.md": "---\ntags: [eu, old]\nsize: 12\nversion: 1.10\n---\nThe warranty is short.",
        "b.md": "No warranty.",
    }
    memory.add(folder(pages))
    hits = cli("search", "warranty", "--where", "size=12", "--where", '{"tags": "eu"}', "--json").json["hits"]
    assert [hit["metadata"] for hit in hits] == [{"tags": ["eu", "old"], "size": 12, "version": "1.10"}]
    assert "no operator '$near'" in cli("search", "warranty", "--where", '{"size": {"$near": 1}}').err


def test_the_retriever_and_the_graph_store(memory):
    add_documents(
        memory, [Document(f"The {name} is sold out.", metadata={"name": name}) for name in ("kettle", "oven")]
    )
    retriever = TraversalRetriever(memory=memory, search_kwargs={"filter": {"name": "oven"}})
    assert [document.metadata["name"] for document in retriever.invoke("kettle")] == ["oven"]
    assert retriever.invoke("kettle", where={"name": "kettle"}) == []
    values = TraversalStore(memory)
    for key, tags in (("x", ["eu"]), ("y", ["us"]), ("z", [])):
        values.put(("notes",), key, {"tags": tags})
    either = {"$or": [{"tags": "eu"}, {"tags": {"$in": ["us"]}}]}
    assert sorted(item.key for item in values.search(("notes",), filter=either)) == ["x", "y"]
