"""What a model wrote is as private as all that it saw, and goes when any of that goes."""

import json

import pytest
from conftest import holds
from server import answer, call
from test_released_2 import clock, unpack

from traversal import Memory

ASKED = "When does the clinic open?"
OPENS = "The clinic opens at eight."
TOLD = "The clinic opens at eight, for eczema."


def tells_more_than_it_cites(seen):
    if seen.turn == 1:
        return [call("search", query="clinic diagnosis", load=5)]
    return answer(TOLD, OPENS)


@pytest.fixture
def clinic(memory, folder):
    memory.add(folder({"hours.md": OPENS}, "town"))
    memory.add(folder({"visit.md": "At the clinic my diagnosis was eczema."}, "health"), local_only=True)


@pytest.mark.both_databases
def test_a_saved_answer_is_kept_from_hosted_models_and_goes_with_what_its_run_read(memory, store, clinic, serve):
    assert memory.ask(ASKED, **serve(tells_more_than_it_cites).options).answer == TOLD
    hosted, local = serve(lambda _: answer("")), serve(lambda _: answer(""))
    memory.ask(ASKED, **hosted.hosted)
    memory.ask(ASKED, **local.options)
    assert "eczema" not in "".join(hosted.received) and "for eczema" in "".join(local.received)
    memory.remove("visit.md")
    assert not memory.show("hours.md").derived and not holds(store, "eczema")


def test_an_answer_that_repeats_a_saved_one_takes_over_its_restrictions(memory, store, clinic, serve):
    memory.ask(ASKED, **serve(tells_more_than_it_cites).options)
    repeats = serve(lambda _: answer(TOLD, OPENS))
    memory.ask("At what time does the clinic open?", **repeats.options)
    memory.remove("visit.md")
    assert not holds(store, "eczema")


def test_a_remembered_question_stays_out_of_mcp_and_of_a_tenants_export(memory, store, folder, serve, tmp_path):
    memory.add(folder({"visit.md": "At the clinic my diagnosis was eczema."}, "health"), local_only=True)
    with Memory(store, modules="town", read_only="health") as tenant:
        tenant.add(folder({"hours.md": OPENS}, "town"))
        tenant.ask(ASKED, remember=True, **serve(tells_more_than_it_cites).options)
        assert "for eczema" in tenant.context().text
        tenant.export(tmp_path / "town.jsonl")
    assert "eczema" not in (tmp_path / "town.jsonl").read_text()
    memory.ask(ASKED, remember=True, **serve(tells_more_than_it_cites).options)
    assert len(memory.show("hours.md").derived) == 4
    memory._services.store.sources.hides_local_only = True  # As the MCP server does.
    assert "eczema" not in memory.context().text + memory.show("hours.md").model_dump_json()


def test_a_models_summary_stays_out_of_a_context_that_filters_its_episodes(store, serve, folder):
    with Memory(store, clock=clock) as memory:
        laps = "".join(f"## Lap {number}\n\nI rowed on the lake, lap {number}.\n\n" for number in range(5))
        memory.add(folder({"2025-07-01.md": f"---\naccess: open\n---\n{laps}"}))
        memory.remember("Eczema, then.", at="2025-07-01", speaker="assistant", module="notes")
        memory.sleep(**serve(lambda _: "A day of rowing, and eczema.").options)
        assert "eczema" in memory.context().text
        assert "eczema" not in memory.context(where={"access": "open"}).text.lower()


def test_an_answer_that_format_2_saved_is_restricted_by_the_modules_of_its_run(store, tmp_path):
    unpack(tmp_path)
    with Memory(store, clock=clock) as memory:
        database = memory._services.store.database
        for id, body in database.rows("SELECT id, body FROM derived WHERE kind = 'answer'"):
            restricting = database.column("SELECT module FROM derived_modules WHERE derived = ?", id)
            assert sorted(restricting) == json.loads(body)["modules"]
        assert "answer saved for" in memory.ask("Where was Ada Brask's teacher born?").reason
