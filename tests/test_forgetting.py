"""`forget` takes a sentence or a line, from everywhere, for good."""

import gzip

import pytest
from conftest import holds
from test_released_2 import RELEASED, WRITTEN_IN

from traversal import Memory
from traversal.formats import chunking

DAY = "- Saw the doctor about my eczema\n  - It itches at night\n- Bought tulip bulbs\n"
CHAT = """03/04/2026, 09:00 - Ida: Lunch on Friday? Did the eczema clear up?
03/04/2026, 09:01 - Ola: Yes
03/04/2026, 09:02 - Ida: Shall I book the Greek place?
03/04/2026, 09:03 - Ola: Yes
"""


def texts(memory):
    return [passage.text for one in memory.documents() for passage in memory.show(one.document).passages]


@pytest.mark.both_databases
def test_one_bullet_goes_and_stays_gone_when_the_file_grows(memory, store, folder):
    memory.add(folder({"2026-03-02.md": DAY}))
    [gone] = memory.forget("eczema", confirm=True).episodes
    assert (gone.quote, gone.line) == ("Saw the doctor about my eczema\n  - It itches at night", 1)
    assert memory.find("tulip").matches[0].line == 3
    folder({"2026-03-02.md": f"1. Woke early\n{DAY.replace('- Saw', '2. Saw')}- Rang Ola\n"})
    memory.sync()
    assert [memory.find(word).total for word in ("Woke", "tulip", "Ola")] == [1, 1, 1]
    assert not holds(store, "eczema|itches")


def test_a_wrapped_sentence_goes_whole_however_it_is_wrapped_later(memory, store, folder):
    told = "The garden is dry. The nurse told me on the telephone this morning that the rash\n"
    told += "is eczema after all. I slept."
    memory.add(folder({"2026-03-02.md": told}))
    memory.forget("eczema", confirm=True)
    assert texts(memory) == ["The garden is dry.\nI slept."]
    folder({"2026-03-02.md": told.replace("\n", " ").replace("told me ", "told me\n")})
    memory.sync()
    assert not holds(store, "eczema|nurse") and memory.find("slept").total == 1


@pytest.mark.parametrize("change", ["contact renamed", "dates flip", "removed and added", "exported elsewhere"])
def test_a_message_stays_gone(memory, store, folder, change):
    chats = folder({"chat.txt": CHAT})
    memory.add(chats)
    memory.forget("eczema", confirm=True)
    if change == "contact renamed":
        folder({"chat.txt": CHAT.replace("Ida", "Ida Berg")})
    elif change == "dates flip":
        folder({"chat.txt": CHAT + "03/25/2026, 09:00 - Ida: \n"})
    elif change == "removed and added":
        memory.remove(chats)
    else:
        chats = folder({"new.txt": CHAT}, "downloads")
    memory.add(chats)
    assert texts(memory)[:3] == ["Lunch on Friday?", "Shall I book the Greek place?", "Yes"]
    assert not holds(store, "eczema")


def test_what_one_tenant_forgets_stays_in_anothers_file(store, folder):
    with Memory(store, modules="ana") as ana, Memory(store, modules="bo") as bo:
        ana.add(folder({"2026-03-02.md": DAY}, "a"))
        ana.forget("eczema", confirm=True)
        bo.add(folder({"2026-03-02.md": DAY}, "b"))
        assert (ana.find("eczema").total, bo.find("eczema").total) == (0, 1)


@pytest.mark.both_databases
def test_it_leaves_histories_metadata_and_every_scratchpad(memory, store, folder):
    page = "---\nslug: eczema-again\ntags: [garden, eczema]\nmood: fine\n---\nBought tulip bulbs.\n"
    memory.add(folder({"2026-03-02.md": page}))
    memory.ask("What did I buy?", history=[{"role": "user", "content": "My eczema are back."}])
    with Memory(store, modules="ana") as ana:
        ana.scratch("Ask about the eczema. Water the bulbs.")
        found = memory.forget("eczema", confirm=True)
        assert [note.text for note in ana.scratch().notes] == ["Water the bulbs."]
    assert (found.histories, found.metadata) == (["My eczema are back."], ["eczema-again", "eczema"])
    folder({"2026-03-02.md": page + "\nAnd a trowel.\n"})
    memory.sync()
    assert memory.find("tulip", where={"tags": "garden", "mood": "fine"}).total == 1
    assert not holds(store, "eczema")


def test_corrections_of_the_facts_that_are_left_still_hold(memory):
    memory.remember("I live in Bergen. I have eczema. I drive a red Peugeot.", at="2024-03-02")
    ids = {word: fact.id for fact in memory.facts().facts for word in ("Bergen", "Peugeot") if word in fact.text}
    memory.correct_fact(ids["Bergen"], "Trieste is my home.")
    memory.drop_fact(ids["Peugeot"])
    assert memory.forget("eczema", confirm=True).facts == ["I have eczema."]
    statuses = {fact.text: fact.status for fact in memory.facts(history=True).facts}
    assert statuses == {"I live in Bergen.": "ended", "Trieste is my home.": "current"}


@pytest.mark.both_databases
@pytest.mark.parametrize("passage_words", [4, chunking.PASSAGE_WORDS])
def test_what_format_2_forgot_stays_gone(memory, store, folder, tmp_path, monkeypatch, passage_words):
    """Release 2 forgot the page's two bullets, and Ida's message. The files, and how they are cut, have changed."""
    export = gzip.decompress((RELEASED / "forgotten-2.jsonl.gz").read_bytes()).decode()
    (tmp_path / "export.jsonl").write_text(export.replace(WRITTEN_IN, str(tmp_path)))
    memory.import_(tmp_path / "export.jsonl")
    monkeypatch.setattr(chunking, "PASSAGE_WORDS", passage_words)
    page = "- Saw the doctor about my eczema\n- Bought tulip bulbs\n- Rang Ola\n"
    chat = "03/04/2026, 09:00 - Ida: Did the eczema clear up at last? I do hope so.\n03/25/2026, 11:00 - Ola: Lunch?\n"
    for name in ("Ida", "Ida Berg"):
        folder({"2026-03-02.md": page, "chat.txt": chat.replace("Ida", name)})
        memory.sync()
        assert texts(memory) == ["- Rang Ola", "Lunch?"] and not holds(store, "eczema")


@pytest.mark.parametrize(
    ("page", "left"),
    [
        ("Saw the doctor about my eczema and got a new cream from the pharmacy\nBought bulbs", "Bought bulbs"),
        ("eczema flared up again this morning\nbought milk and eggs on the way", "bought milk and eggs on the way"),
        ("# Monday\n\n## Eczema\n\nIt itches.\n\n## Garden\n\nDry.", "# Monday ## Garden\n\nDry."),
    ],
)
def test_the_other_lines_stay(memory, folder, page, left):
    memory.add(folder({"2026-03-02.md": page}))
    memory.forget("eczema", confirm=True)
    assert " ".join(texts(memory)) == left


def test_what_went_only_for_its_subject_is_not_missing_from_other_mail(memory, folder):
    mail = "From: Ida <ida@shop.test>\nDate: 2 Mar 2026 09:00 +0000\nSubject: {}\n\n{} Let me know what you think."
    memory.add(folder({"a.eml": mail.format("Eczema clinic", "It opens at nine.")}))
    memory.forget("eczema", confirm=True)
    folder(
        {
            "b.eml": mail.format("Roof", "The tiles have come."),
            "a.eml": mail.format("Eczema clinic", "It opens at nine.") + "\n",
        }
    )
    memory.sync()
    assert [memory.find(text).total for text in ("what you think", "From: Ida", "opens", "eczema")] == [1, 1, 0, 0]
