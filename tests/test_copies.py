"""A copy of local-only text is withheld wherever it turns up."""

import shutil

import pytest
from server import answer, call

from traversal import Memory

DIARY = "# Tuesday\n\nThe scan showed a shadow on the left lung.\nDoctor Imre wants a biopsy before Easter.\n"
OPEN = "The market opens at seven.\n\nStalls cost twelve crowns a day.\n\nDogs must stay outside the covered hall.\n"


@pytest.fixture
def places(memory, folder):
    diary, notes = folder({"day.md": DIARY}, "diary"), folder({"market.md": OPEN})
    memory.add(diary, local_only=True)
    memory.add(notes)
    return diary, notes


def sent_to_hosted(memory, serve, **options):
    server = serve(lambda seen: [call("search", query="scan biopsy lung", load=8)] if seen.turn == 1 else answer(""))
    warnings = memory.ask("What did the scan show?", **server.hosted, **options).warnings
    return "".join(server.received), " ".join(warnings)


@pytest.mark.both_databases
@pytest.mark.parametrize(
    ("name", "copy"),
    [("day.md", DIARY), ("day.txt", DIARY.upper().replace("# ", "")), ("day.html", f"<p>{DIARY[11:]} Ask Ola.</p>")],
)
def test_a_copy_is_withheld_until_the_user_lets_it_in(memory, places, serve, name, copy):
    (places[1] / name).write_text(copy)
    sent, warnings = sent_to_hosted(memory, serve)
    assert "biopsy before" not in sent.lower() and f"{name} is withheld" in warnings
    assert len(memory.documents("diary")) == 1
    memory.add(places[1] / name, local_only=False, module="let-in")
    (places[1] / name).write_text(copy + "\n\nOne more line.")
    assert "biopsy before" in sent_to_hosted(memory, serve)[0].lower()


def test_pasted_text_is_cut_out_and_the_rest_is_read(memory, places, serve):
    (places[1] / "market.md").write_text(OPEN + "\nDoctor Imre wants a biopsy before Easter. Bring change.\n")
    sent, warnings = sent_to_hosted(memory, serve)
    assert "Imre" not in sent and "is withheld in part" in warnings
    assert memory.find("Bring change").total == 1
    memory.set_policy("diary", local_only=False)
    assert memory.find("Imre", modules="notes").total == 1


def test_a_copy_is_known_before_its_original_has_been_read(memory, places, serve):
    for place in places:
        (place / "new.md").write_text("The biopsy found a slow tumour, and Imre is hopeful.")
    assert "tumour" not in sent_to_hosted(memory, serve, modules="notes")[0]


def test_a_copy_that_was_added_first_is_withheld_when_its_original_becomes_local_only(memory, folder, serve):
    memory.add(folder({"backup.md": DIARY, "market.md": OPEN}))
    assert "backup.md is withheld" in memory.add(folder({"day.md": DIARY}, "diary"), local_only=True).warnings[0]
    assert "Imre" not in sent_to_hosted(memory, serve)[0]


def test_an_open_file_is_still_read_after_it_has_been_copied_into_a_local_only_folder(memory, places):
    shutil.copy(places[1] / "market.md", places[0])
    memory.sync()
    (places[1] / "market.md").write_text(OPEN + "\nIt shuts at noon.\n")
    assert not memory.sync().warnings and memory.find("Stalls", modules="notes").total == 1


def test_two_tenants_may_each_have_their_own_copy(store, folder):
    with Memory(store, modules="ana") as ana, Memory(store, modules="bo") as bo:
        ana.add(folder({"rules.md": OPEN}, "a"), local_only=True)
        assert bo.add(folder({"rules.md": OPEN}, "b")).added == 1


@pytest.mark.parametrize("name", ["backup.jsonl", "backup.txt"])
def test_an_export_is_no_document(memory, places, serve, name):
    memory.export(places[1] / name)
    assert "it is an export of a store" in memory.sync().skipped[0].cause
    assert "Imre" not in sent_to_hosted(memory, serve)[0]


def test_a_copy_of_a_page_with_many_versions_is_withheld_and_a_chance_likeness_is_not(memory, places, folder, serve):
    folder({f"v{number}.md": DIARY + "\nBuy milk\n" for number in range(4)}, "diary")
    folder({"copy.md": DIARY, "todo.md": "Buy milk"})
    assert "Imre" not in sent_to_hosted(memory, serve)[0] and memory.find("milk", modules="notes").total == 1


def test_a_sentence_is_known_behind_a_label_and_in_front_matter(memory, places, folder, serve):
    said = "Doctor Imre wants a biopsy before Easter."
    folder({"market.md": f"---\nnote: {said}\n---\n{OPEN}\nFrom my diary: {said}\n"})
    assert "Imre" not in sent_to_hosted(memory, serve)[0] + memory.show("market.md").model_dump_json()


def test_a_short_confession_is_cut_out_and_a_stock_phrase_is_not(memory, places, folder):
    lines = "I am HIV positive.\n\nHere are some examples.\n\n1 2 3 4\n"
    folder({"more.md": lines}, "diary")
    folder({"market.md": f"{OPEN}\nI am HIV positive.\n\nThe hall is red.\n\nHere are some examples.\n\n1 2 3 4\n"})
    assert [memory.find(text, modules="notes").total for text in ("HIV", "some examples", "3 4")] == [0, 1, 1]
