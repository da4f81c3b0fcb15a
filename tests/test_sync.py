import random
import shutil

import pytest
from conftest import holds
from server import answer

from traversal import Memory, UsageError, formats

NAMES = ["a.md", "b.md", "c.md", "sub/a.md", "sub/d.txt", "e.jsonl"]


def content(dice, name):
    if name.endswith("jsonl"):
        ids = dice.sample("xyz", dice.randint(0, 3))
        return "".join(f'{{"id": "{id}", "text": "Record {dice.randint(0, 2)}", "links": ["a"]}}\n' for id in ids)
    parts = ["## One", "## Two", "See [[a]].", "See [[b#Two]].", "See [[Nick]].", "[d](sub/d.txt)", "Plain.", "Plain."]
    return dice.choice(["", "---\naliases: [Nick]\n---\n"]) + "\n\n".join(dice.choices(parts, k=dice.randint(0, 6)))


def graph(memory, notes):
    """Passages and links, without the numbers that the store gave them."""
    shown = []
    for path in sorted(notes.rglob("*.*")):
        try:
            shown.append(memory.show(path))
        except UsageError:
            assert not path.read_text().strip()
    passages = {hit.passage: hit for one in shown for hit in one.passages}
    assert len(passages) == memory.status().modules[0].passages
    places = {id: (hit.path, hit.document, hit.line, hit.heading, hit.text) for id, hit in passages.items()}
    links = [sorted(repr((x.direction, x.label, places.get(x.passage))) for x in one.links) for one in shown]
    return sorted(places.values()), links


@pytest.mark.parametrize("seed", range(6))
def test_any_changes_with_syncs_end_as_a_fresh_add(memory, folder, tmp_path, seed):
    dice = random.Random(seed)
    notes = folder({name: content(dice, name) for name in NAMES})
    memory.add(notes)
    for _ in range(25):
        name, other, move = dice.choice(NAMES), dice.choice(NAMES[:-1]), dice.random()
        if move < 0.55:
            folder({name: content(dice, name)})
        elif move < 0.8 and (notes / name).exists() and name != "e.jsonl":
            (notes / name).replace(notes / other)
        else:
            (notes / name).unlink(missing_ok=True)
        if dice.random() < 0.6:
            memory.sync()
    memory.sync()
    with Memory(tmp_path / "fresh") as fresh:
        fresh.add(notes)
        assert graph(memory, notes) == graph(fresh, notes)


@pytest.mark.both_databases
def test_only_changed_passages_are_embedded(memory, folder):
    notes = folder({"a.md": "# T\n\n## One\n\nFirst.\n\n## Two\n\nSecond."})
    memory.add(notes)
    folder({"a.md": "# T\n\n## One\n\nFirst.\n\n## Two\n\nChanged."})
    assert memory.sync().embedded == 1
    (notes / "a.md").rename(notes / "b.md")
    report = memory.sync()
    assert (report.added, report.removed, report.embedded) == (1, 1, 0)


@pytest.mark.parametrize("way", ["delete", "edit", "remove"])
def test_deleted_text_is_in_no_output_and_no_file(cli, folder, store, serve, way):
    notes = folder({"gate.md": "The gate code is 4417.", "barn.md": "The barn is red."})
    asked = cli("ask", "What is the gate code?", "--in", notes, "--json").json
    server = serve(lambda _: answer("4417", "The gate code is 4417."))
    chatted = cli("ask", "What is the gate code?", *server.flags, "--json").json
    cut_short = cli("ask", "What is the gate code?", "--max-steps", "2", "--json").json
    assert asked["answer"] == chatted["answer"] == "4417"
    if way == "delete":
        (notes / "gate.md").unlink()
    elif way == "edit":
        folder({"gate.md": "The gate has no lock."})
    else:
        cli("remove", notes / "gate.md")
    outputs = [cli("ask", "What is the gate code?"), cli("search", "gate code")]
    outputs += [cli("trace", run["run"], *flag) for run in (asked, chatted, cut_short) for flag in ([], ["--json"])]
    assert all(ran.code == 0 for ran in outputs)
    assert not [ran for ran in outputs if "is 4417" in ran.out + ran.err or "4417" in ran.out.split()]
    # Ids, times and hashes are digits too, so the number is looked for as a word.
    assert holds(store, r"(?<![0-9a-f.])4417(?![0-9a-f])") == []


@pytest.mark.both_databases
def test_without_sync_a_changed_file_is_withheld(memory, folder):
    memory.add(folder({"gate.md": "The gate code is 4417."}))
    folder({"gate.md": "The gate code is 9000."})
    result = memory.ask("What is the gate code?", sync=False)
    assert (result.status, result.hits, result.citations) == ("not_found", [], [])
    assert "gate.md has changed" in result.warnings[0]
    assert memory.ask("What is the gate code?").answer == "9000"


def test_a_missing_folder_is_reported_and_kept(memory, folder, tmp_path):
    notes = folder({"a.md": "Apples."})
    memory.add(notes)
    shutil.move(notes, tmp_path / "away")
    assert "is missing" in memory.sync().warnings[0]
    result = memory.retrieve("apples")
    assert result.hits and "is missing" in result.warnings[0]
    assert memory.remove(notes).removed == 1


@pytest.mark.both_databases
def test_a_removed_file_stays_out_until_it_is_added_again(memory, folder):
    notes = folder({"a.md": "Apples.", "r.jsonl": '{"id": "x", "text": "Ex."}\n{"id": "y", "text": "Why."}'})
    memory.add(notes)
    memory.remove(notes / "a.md")
    memory.remove("x")
    assert memory.sync().documents == 1
    assert (notes / "a.md").exists()
    assert memory.add(notes).documents == 3


def test_ignored_hidden_and_outside_files_are_not_read(memory, folder):
    outside = folder({"secret.md": "Secret."}, "outside")
    names = ["kept.md", "build/x.md", "sub/draft.md", "sub/kept.md", ".obsidian/x.md", "old.md"]
    notes = folder(dict.fromkeys(names, "Text.") | {".gitignore": "build/\n", "sub/.traversalignore": "draft*"})
    folder({"kept.md": "Text. {{#include ../outside/secret.md}}"})
    (notes / "linked").symlink_to(outside)
    (notes / "linked.md").symlink_to(outside / "secret.md")
    report = memory.add(notes, exclude="old.md")
    assert (report.documents, len(report.skipped)) == (2, 6)
    assert not [hit for hit in memory.retrieve("secret text", k=9).hits if "Secret" in hit.text]
    assert memory.sync().documents == 2


@pytest.mark.both_databases
def test_scope_holds_for_links_too(memory, folder):
    notes = folder({"in/a.md": "The key is with [[b]].", "out/b.md": "The key is under the mat."})
    memory.add(notes)
    memory.add(folder({"c.md": "The key is lost."}, "other"))
    assert [hit.document for hit in memory.retrieve("Where is the key?", within=notes / "in").hits] == ["in/a.md"]
    assert [hit.document for hit in memory.retrieve("Where is the key?", modules="other").hits] == ["c.md"]


@pytest.mark.parametrize("walk", [True, False])
@pytest.mark.both_databases
def test_repeated_text_cannot_fill_the_list(memory, folder, walk):
    footer = "For help with billing and invoices please write to the billing desk, which answers within two days."
    memory.add(folder({f"{n}.md": footer for n in range(40)} | {"x.md": "Invoices are sent monthly."}))
    assert len(memory.retrieve("billing invoices", walk=walk).hits) == 2


@pytest.mark.parametrize("walk", [True, False])
@pytest.mark.parametrize(("question", "document"), [("图书馆几点关门", "zh.md"), ("猫の名前", "ja.md")])
def test_chinese_and_japanese_are_found_by_keyword(memory, folder, question, document, walk):
    others = {f"{n}.md": f"第{n}号仓库存放着茶叶和大米。倉庫には米があります。" for n in range(40)}
    memory.add(folder(others | {"zh.md": "市立图书馆每天晚上九点关门。", "ja.md": "私の猫の名前はタマです。"}))
    assert memory.retrieve(question, walk=walk).hits[0].document == document


def test_a_guessed_encoding_is_named_and_can_be_overruled(memory, folder):
    notes = folder({"modern.txt": "The depot is in Kraków."})
    (notes / "old.txt").write_bytes("The keeper is Paweł.".encode("cp1250"))
    [problem] = memory.add(notes).problems
    assert (problem.path, "read as cp1252" in problem.cause) == (str(notes / "old.txt"), True)
    with pytest.raises(UsageError, match="not an encoding"):
        memory.add(notes, encoding="polish")
    for path in (notes / "old.txt", notes):
        assert not memory.add(path, encoding="windows-1250").problems
        assert {hit.text for hit in memory.retrieve("Who?").hits} == {"The keeper is Paweł.", "The depot is in Kraków."}


@pytest.mark.both_databases
def test_better_readers_read_unchanged_files_again_and_keep_what_was_learned(memory, folder, monkeypatch):
    notes = folder({"pier.md": "The pier is 40 metres long.", "till.py": "def total():\n    return 1\n"})
    with monkeypatch.context() as older:
        older.delitem(formats._BUILT_IN, ".py")
        older.setattr(formats, "EDITION", 0)
        assert memory.add(notes).documents == 1
        assert memory.ask("How long is the pier?").answer == "40 metres"
    report = memory.sync()
    assert (report.read, report.reread, report.embedded) == (2, 1, 1)
    assert "1 file" in report.warnings[0]
    assert [derived.kind for derived in memory.show("pier.md").derived] == ["answer"]
    assert (memory.sync().read, memory.sync().warnings) == (0, [])


def test_a_file_is_found_by_its_name_and_a_new_name_needs_no_new_vector(memory, folder):
    rents = {"Mill Lane": 510, "Quay Street": 620, "Kiln Row": 730}
    notes = folder({f"{street}.md": f"# Lease\n\nThe rent is {rent} pounds." for street, rent in rents.items()})
    memory.add(notes)
    (notes / "Quay Street.md").rename(notes / "Ferry Road.md")
    assert memory.sync().embedded == 0
    assert memory.ask("What is the rent in Ferry Road?").answer == "620 pounds"


def test_a_file_that_vanishes_during_the_scan_is_passed_over(memory, folder, monkeypatch):
    notes = folder({"a.md": "One.", "b.md": "Two."})
    monkeypatch.setattr("traversal.ingest.scan.is_ignored", lambda *_: (notes / "b.md").unlink(missing_ok=True))
    assert memory.add(notes).documents == 1
