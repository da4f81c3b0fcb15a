import math
import random
from collections import namedtuple

import pytest
from conftest import EXAMPLE, holds
from server import answer

from traversal import Memory, UsageError
from traversal.consolidation.interference import ProbeQuery, Walked, measure
from traversal.store.indexes.keywords import Keywords

TOPICS = {
    "garden": "tomato compost trellis seedling mulch aphid pruning greenhouse",
    "engines": "piston camshaft gasket turbine throttle coolant flywheel ignition",
    "music": "violin cadenza sonata metronome vibrato arpeggio concerto bassoon",
}
FRESH = "The hangar holds a glider."


def page(dice, topic):
    a, b, c = dice.sample(TOPICS[topic].split(), 3)
    return f"The {a} report says that the {b} needs {dice.randint(2, 99)} checks before the {c} is ready."


@pytest.fixture
def three(memory, folder):
    dice = random.Random(0)
    for topic in TOPICS:
        memory.add(folder({f"{n}.txt": page(dice, topic) for n in range(12)}, topic))
    return memory


def behaviour(memory, question):
    result = memory.retrieve(question, sync=False)
    actions = [event.model_dump(exclude={"seconds"}) for event in memory.trace(result.run).events]
    return set(result.modules), (result.hits, actions)


def changes_stay_local(memory, folder):
    """Returns how many queries were checked."""
    dice, checked = random.Random(3), 0
    questions = [f"What report is on {' and '.join(dice.sample(words.split(), 2))}?" for words in TOPICS.values()]
    changes = {
        "add": lambda topic: (folder({f"new{n}.txt": page(dice, topic) for n in range(9)}, topic), memory.sync()),
        "remove": lambda topic: memory.remove(folder({}, topic) / f"{dice.randrange(12)}.txt"),
        "compress": lambda topic: (memory.set_policy(topic, max_regression=1), memory.compress(topic, 0.5, probes=1)),
    }
    before = [behaviour(memory, question) for question in questions]
    for change, topic in zip(changes.values(), dice.sample(list(TOPICS), 3), strict=True):
        change(topic)
        after = [behaviour(memory, question) for question in questions]
        for (consulted, old), (now_consulted, new) in zip(before, after, strict=True):
            if topic not in consulted | now_consulted:
                assert old == new, "a change to another module altered a query"
                checked += 1
        before = after
    return checked


@pytest.mark.both_databases
def test_a_change_to_one_module_leaves_other_queries_identical(three, folder):
    assert changes_stay_local(three, folder) == 6


def test_the_property_fails_when_keyword_statistics_are_shared(three, folder, monkeypatch):
    own = Keywords.rarity

    def shared(self, _, phrase):
        modules = three._services.store.sources.modules()
        return sum(own(self, module, phrase) for module in modules) / len(modules)

    monkeypatch.setattr(Keywords, "rarity", shared)
    with pytest.raises(AssertionError, match="altered a query"):
        changes_stay_local(three, folder)


def test_routing_is_sparse_with_a_fallback_and_shows_in_the_trace(three, cli):
    assert three.retrieve("When is the violin sonata ready?").modules == ["music"]
    assert "consult music (routed) (of 3)" in cli("trace").out
    assert three.retrieve("Who won the cup?").modules == list(TOPICS)


def test_a_question_spans_modules_and_they_are_linked_explicitly(memory, folder):
    memory.add(
        folder({"a.md": "The glider club is chaired by Ottoline Brask.", "b.md": "Gliders fly in June."}, "club")
    )
    memory.add(folder({"Ottoline Brask.md": "Ottoline Brask was born in Kettle Fell."}, "people"))
    result = memory.ask("Where was the chair of the glider club born?")
    assert (result.answer, {citation.module for citation in result.citations}) == ("Kettle Fell", {"club", "people"})
    assert [link.origin for link in memory.show("a.md").links] == ["use"]
    assert "Kettle" not in memory.ask("Where was the chair of the glider club born?", modules="club").model_dump_json()


@pytest.mark.both_databases
def test_create_rename_and_drop(three, cli, store):
    assert cli("modules", "create", "diary").code == 0
    assert cli("modules", "create", "diary").code == 2
    cli("modules", "rename", "music", "scores")
    assert three.retrieve("violin", modules="scores").hits
    cli("modules", "drop", "scores")
    three.sync()
    assert [module["name"] for module in cli("modules", "--json").json["modules"]] == ["diary", "engines", "garden"]
    assert holds(store, "bassoon") == []
    with pytest.raises(UsageError, match="mode is wrong"):
        three.set_policy("diary", mode="burn")


@pytest.mark.both_databases
def test_a_split_keeps_links_scope_and_sync_working(example, folder):
    question = "Which festival is held in the birthplace of the royal apothecary?"
    example.split_module("example")
    assert [(m.name, m.documents) for m in example.modules()] == [
        ("example", 1),
        ("example/people", 7),
        ("example/places", 4),
    ]
    assert {hit.title for hit in example.retrieve(question, 2, modules="example").hits} == {
        "Dorran Quill",
        "Saltmarrow",
    }
    assert {hit.module for hit in example.retrieve(question, modules="example/people").hits} == {"example/people"}
    report = example.add(EXAMPLE)
    assert (report.added, report.documents, report.links_without_page) == (0, 12, 0)
    example.drop_module("example/places")
    assert example.sync().documents == 8
    example.remove(EXAMPLE)
    assert example.modules() == []


def test_an_edited_document_stays_in_its_part(memory, folder):
    memory.add(folder({"a/x.md": "Old. [[y]]", "b/y.md": "Why."}))
    memory.split_module("notes")
    folder({"a/x.md": "Zebras. [[y]]"})
    assert [(hit.module, hit.document) for hit in memory.retrieve("zebras").hits][:2] == [
        ("notes/a", "a/x.md"),
        ("notes/b", "b/y.md"),
    ]


def test_sleep_splits_by_policy(memory, folder):
    dice = random.Random(1)
    memory.add(folder({f"{topic}{n}.txt": page(dice, topic) for topic in ("garden", "music") for n in range(10)}))
    for year in (2020, 2021):
        memory.remember(f"Diary of {year}.", at=f"{year}-12-31", id=str(year))
    memory.set_policy("notes", split_at=15)
    memory.set_policy("episodes", split_at=2, split_by="period")
    assert len(memory.sleep().split) == 2
    assert len({hit.module for hit in memory.retrieve("violin sonata", 4, walk=False).hits}) == 1
    memory.remember("More.", at="2021-12-31T20:00", id="more")
    assert memory.sleep().split == ["episodes/2020", "episodes/2021"]
    assert [link.document for link in memory.show("2020").links] == ["2021"]


@pytest.mark.both_databases
def test_users_are_kept_apart_and_dropping_their_module_erases_them(store, folder, serve):
    server = serve(lambda _: answer("Oslo", "The office is in Oslo."))
    with Memory(store) as admin:
        admin.add(folder({"office.md": "The office is in Oslo."}, "shared"))
    with Memory(store, modules=["ana", "shared"]) as ana, Memory(store, modules=["bo", "shared"]) as bo:
        ana.identity("I am zebrafish.")
        ana.scratch("zebrafish failed", failed=True)
        private = folder({"pin.md": "The pin is zebrafish."}, "private")
        ana.add(private)
        ana.remember("My zebrafish died.", at="2020-01-01", id="e")
        run = ana.ask("Where is the office, zebrafish?", remember=True, **server.options).run
        ana.link("pin.md", "office.md")
        ana.sleep()
        seen = [bo.ask("Where is the office?", **server.options), bo.retrieve("What is the pin?"), bo.context("pin")]
        seen += [bo.status(), bo.show("office.md"), bo.trace(), bo.sleep(), bo.sync()]
        assert "zebrafish" not in "".join(item.model_dump_json() for item in seen) + server.requests[-1].text
        for reach in (
            lambda: bo.trace(run),
            lambda: bo.wrong(run),
            lambda: bo.show("e"),
            lambda: bo.show("p2"),
            lambda: bo.remove("e"),
            lambda: bo.remove(private),
            lambda: bo.add(private),
            lambda: bo.retrieve("pin", within=private),
            lambda: bo.retrieve("pin", modules="ana"),
            lambda: bo.remember("x", module="ana"),
            lambda: bo.drop_module("ana"),
            lambda: bo.reindex(),
        ):
            with pytest.raises(UsageError):
                reach()
        ana.drop_module("ana")
        assert (bo.status().saved_answers, holds(store, "zebrafish")) == (1, [])


@pytest.fixture
def garden(three):
    three.set_policy("garden", max_regression=1)
    return three


def found(memory):
    return {hit.document for hit in memory.retrieve("report", 50, walk=False, modules="garden").hits}


@pytest.mark.both_databases
def test_compression_masks_keeps_what_was_asked_for_and_rolls_back(garden, folder, cli):
    folder({"hangar.txt": FRESH}, "garden")
    asked = garden.ask("What does the hangar hold?", learn=False)
    whole = found(garden)
    dry = cli("compress", "garden", "--to", 0.4, "--dry-run", "--probes", 4)
    assert "would keep" in dry.out and "ρ·ε" in dry.out and found(garden) == whole
    report = garden.compress("garden", 0.4, probes=4)
    assert (report.applied, report.after) == (True, 1) and 0.3 < report.share <= 0.4
    # The question, the search and the garden's probe consult it; the probes of the other two modules do not.
    assert report.rho == 3 / 5 and report.delta > 0
    assert "hangar.txt" in found(garden) and len(found(garden)) <= 6
    assert garden.ask("What does the hangar hold?").citations == asked.citations
    assert garden.interference("garden", probes=4).delta > 0 == garden.interference("garden", 1, 1, probes=1).delta
    garden.rollback("garden")
    assert found(garden) == whole


Evidence = namedtuple("Evidence", "id module_id label")


def test_the_interference_figures_follow_their_definitions():
    changed, other = 1, 2
    a, b, c, d = (Evidence(id, changed, label) for id, label in enumerate("abcd", 1))
    far = Evidence(5, other, "far")

    def walk(passages, *consulted):
        """The scores are equal, so the softmax is uniform over these passages."""
        ids = [passage.id for passage in passages]
        return Walked(dict.fromkeys(ids, 0.5), passages, ids, frozenset(consulted))

    walks = {
        ProbeQuery("unchanged", (a,)): (walk([a], changed), walk([a], changed)),
        ProbeQuery("half replaced", (b, far)): (walk([b, far], changed, other), walk([c, far], changed, other)),
        ProbeQuery("narrowed", (a,)): (walk([a, b], changed), walk([a], changed)),
        ProbeQuery("elsewhere", (far,)): (walk([far], other), None),
        ProbeQuery("rerouted", (d,)): (walk([d], changed), walk([far], other)),
        ProbeQuery("extra probe", (b,), everyday=False): (walk([b], changed), walk([c], changed)),
    }
    figures = measure(list(walks), changed, lambda query: walks[query][0], lambda query: walks[query][1])

    # Jensen–Shannon is the entropy of the mixture, less the mean entropy of the two sides.
    half_replaced = 1.5 - (1 + 1) / 2
    narrowed = -(0.75 * math.log2(0.75) + 0.25 * math.log2(0.25)) - (1 + 0) / 2
    assert [change.question for change in figures.pop("changes")] == ["half replaced", "rerouted", "extra probe"]
    assert figures.pop("rerouted") == ["rerouted"]
    assert figures == pytest.approx(
        {
            "queries": 6,
            "rho": 3 / 4,
            "delta": (half_replaced + narrowed) / 4,
            "epsilon": 0.5,
            "bound": 0.375,
            "regression": 3 / 5,
            "action_drift": 3 / 5,
            "spanning_before": 1,
            "spanning_after": 0,
            "rerouted_delta": 1,
        }
    )


def test_a_compression_that_regresses_too_far_is_refused(garden):
    garden.set_policy("garden", max_regression=0.1)
    whole, report = found(garden), garden.compress("garden", 0.1, probes=4)
    assert (report.applied, found(garden), garden.modules()[1].versions) == (False, whole, [])
    assert "over the module's limit of 10%" in report.refused and "no longer finds" in report.changes[-1].change


@pytest.mark.parametrize("chat", [False, True])
def test_merging_leaves_leads_that_cite_sources_and_go_with_them(memory, folder, store, serve, chat):
    filler = " Nothing much else is to be said." * 12
    notes = folder(
        {"a.txt": f"The zebrafish tank holds ninety litres of water.{filler}", "b.txt": f"Bees hum.{filler}"}
    )
    memory.add(notes)
    memory.set_policy("notes", mode="merge", words=40)
    options = serve(lambda _: "1: zebrafish tank size in litres\n2: bees").options if chat else {}
    [report] = memory.sleep(**options).compressed
    assert report.applied and memory.sleep().compressed == []
    hit = memory.retrieve("How many litres does the zebrafish tank hold?").hits[0]
    assert (hit.document, hit.via, hit.text.endswith("said.")) == ("a.txt", "compressed lead", True)
    memory.rollback("notes")
    memory.remove(notes / "a.txt")
    assert holds(store, "zebrafish tank (holds|size)") == []


def test_a_folder_is_retained_whole_by_default(three):
    three.set_policy("garden", words=10)
    assert three.sleep().compressed == []


def test_local_only_holds_for_nested_folders_and_parts(memory, folder):
    vault = folder({"a/x/1.md": "One.", "pub/2.md": "Two.", "own/3.md": "Three."})
    memory.add(vault, local_only=True)
    memory.add(vault / "pub", module="pub", local_only=False)
    memory.add(vault / "own", module="own")
    assert {m.name: m.local_only for m in memory.modules()} == {"notes": True, "own": True, "pub": False}
    memory.drop_module("own")
    assert memory.sync().documents == 2
    memory.set_policy("notes", local_only=False)
    memory.split_module("notes")
    memory.split_module("notes/a")
    memory.set_policy("notes/a", local_only=True)
    assert [m.name for m in memory.modules() if m.local_only] == ["notes/a", "notes/a/x"]
