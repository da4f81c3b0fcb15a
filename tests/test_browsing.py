"""`find`, `outline`, `read` and the queue, for people and for models."""

import re

import pytest
from server import answer, call
from test_chat import QUESTION
from test_faults import in_turn

from traversal import Budget, UsageError
from traversal.retrieval import finding

CHAPTER = "\n\n".join(f"Paragraph {n} of the tale. " + "The lamp burned low over the marsh. " * 16 for n in range(30))
FILES = {
    "ops/pumps.md": "# Pumps\n\nError E-0417 means low oil.\n\n"
    "## Seals\n\nThe [[main pump]] seal isn’t\ncheap. See _E-0417_.",
    "ops/2024-05-03.md": "We saw e-0417 twice, and E-04170 once.",
    "tale.md": f"# Tale\n\n## Chapter 1\n\n{CHAPTER}\n\n## Chapter 2\n\nThe end came in 東京都 and กรุงเทพมหานคร.",
    "log.jsonl": '{"text": "To be or not to be."}\n{"text": "aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa!"}\n',
}


@pytest.fixture
def notes(memory, folder):
    memory.add(root := folder(FILES))
    return root


@pytest.mark.parametrize(
    ("pattern", "total"),
    [
        ("E-0417", 3),
        ("E-041", 0),
        ("the main pump seal isn't cheap", 1),
        ("not to be", 1),
        ("東京", 1),
        ("เทพ", 1),
        ('seals" OR *', 0),
    ],
)
def test_find_takes_whole_words_as_people_type_them(memory, notes, pattern, total):
    found = memory.find(pattern)
    assert found.total == len(found.matches) == sum(document.count for document in found.documents) == total


@pytest.mark.both_databases
def test_find_counts_by_document_and_says_what_it_leaves_out(memory, notes, cli):
    found = memory.find(r"E-\d+", regex=True, limit=1)
    assert [(one.document, one.count) for one in found.documents] == [("ops/pumps.md", 2), ("ops/2024-05-03.md", 1)]
    assert (found.matches[0].quote, found.matches[0].line) == ("Error E-0417 means low oil.", 3)
    assert "1 of the 3" in found.warnings[0] and memory.find("E-0417", within=notes / "tale.md").total == 0
    printed = cli("find", "low", "oil").out
    assert printed.startswith("1 line in 1 document") and printed.endswith("pumps.md\n3: Error E-0417 means low oil.\n")
    assert cli("find", "low oil", "--limit", 9).out.endswith("line 3  Error E-0417 means low oil.\n")
    assert cli("find", "zebra").out.startswith("No match.")
    (notes / "ops/2024-05-03.md").write_text("Nothing.")
    assert len(memory.find("E-0417", sync=False).matches) == 2 == memory.find("E-0417").total


@pytest.mark.parametrize(
    ("pattern", "cause"), [("(", "is wrong"), ("((a{999}){999}){999}", "repeats too much"), (" ", "empty")]
)
def test_a_bad_pattern_is_refused(memory, notes, pattern, cause):
    with pytest.raises(UsageError, match=cause):
        memory.find(pattern, regex=True)


def test_a_pattern_that_would_never_end_is_stopped(memory, notes):
    with pytest.raises(UsageError, match="simplify"):
        finding.Pattern(r"(a|aa)+\1$", True).find(memory._services.store, memory._services.view(), seconds=0.05)


@pytest.mark.both_databases
def test_an_outline_of_folders_documents_and_headings(memory, notes, cli):
    entries = {entry.place: entry for entry in memory.outline().entries}
    assert (entries["ops/"].kind, entries["ops/"].documents, entries["log.jsonl"].documents) == ("folder", 2, 2)
    assert str(entries["ops/2024-05-03.md"].date) == "2024-05-03" and entries["tale.md"].tokens > 4000
    for place in ("tale.md", "Tale", notes / "tale.md"):
        assert [entry.name for entry in memory.outline(place).entries] == ["tale.md", "Chapter 1", "Chapter 2"]
    short = memory.outline(limit=3)
    assert [entry.left_out for entry in short.entries] == [2, 2, 0] and "2 not shown" in cli(
        "outline", "--limit", 3
    ).out
    with pytest.raises(UsageError, match=r"nearest are 'ops/pumps\.md'"):
        memory.outline("ops/pump.txt")


def test_a_model_finds_outlines_and_reads(memory, notes, serve):
    first = [call("find", pattern="E-0417"), call("find", pattern="E-9"), call("outline", place="tale")]
    server = serve(in_turn(first, [call("read", place="tale.md > Chapter 1")], answer("twice", "We saw e-0417 twice")))
    result = memory.ask("How often was the error seen?", **server.options)
    _, found, read = (seen.text for seen in server.requests)
    assert "3 lines in 2 documents [f1]" in found and '"E-9": no match' in found
    assert re.search(r"Chapter 2 \(\d+ tokens, from p\d+\)", found) and "Paragraph 29 of" in read
    assert (result.status, result.usage.steps) == ("answered", 1 + len(server.requests[0].passages) + 4)


def test_a_read_says_what_did_not_fit(memory, notes, serve):
    server = serve(in_turn([call("read", place="tale.md")], answer("")))
    memory.ask("What is the error?", budget=Budget(tokens=16_000), **server.options)
    assert re.search(
        r"\d+ more, of [\d,]+ tokens, did not fit: .* note what you need and read p\d+-p\d+",
        server.requests[1].text,
    )


def test_search_and_delegation_keep_to_a_scope(memory, notes, serve):
    def script(seen):
        if seen.turn > 1 or seen.question == "What burned?":
            return answer("")
        search = call("search", query="lamp marsh zyxx", scope=["ops"], load=8)
        return [search, call("delegate", questions=["What burned?"], scopes=["log.jsonl"])]

    server = serve(script)
    memory.ask("To be?", **server.options)
    _, child, root = server.requests
    assert child.passages and "lamp" not in child.text and "In view: 2 documents" in child.text
    assert "lamp burned" not in root.texts[-2] and "no passage has zyxx" in root.texts[-2]


def test_the_engine_reads_down_the_order_that_a_model_gives(example, serve):
    order = []

    def script(seen):
        if seen.turn == 1:
            order.extend(seen.queue[5:2:-1])
            return [call("rank", ids=order, drop=seen.queue[:1], load=1), call("search", query="tame heron", load=0)]
        return [call("rank", load=2), call("load", ids=seen.queue[4:5])] if seen.turn == 2 else answer("")

    server = serve(script)
    example.ask(QUESTION, **server.options)
    assert server.requests[1].queue[:2] == order[1:], "a search leaves the order alone"
    loaded = [f"p{event.passage}" for event in example.trace().events if event.kind == "loaded"]
    assert [id for id in loaded if id in order] == order
    [ranked] = [event for event in example.trace().events if event.kind == "ranked"]
    assert [f"p{id}" for id in ranked.placed] == order


def test_every_id_that_is_not_loaded_is_named(example, serve):
    ids = [f"p{n}" for n in range(900, 952)]
    server = serve(
        in_turn(
            [
                call("load", ids=ids),
                call("note", text="Try the teacher next."),
                call("unload", ids=[f"p{n}" for n in range(1, 40)]),
            ],
            answer(""),
        )
    )
    example.ask(QUESTION, **server.options)
    assert ", ".join(ids) in server.requests[1].text and "noted: Try the teacher next." in server.requests[1].text


def test_previews_show_more_than_a_heading(memory, folder, serve):
    chapters = [
        f"## Chapter {n}\n\n" + f"Rain fell on day {n}, and the road was long and dull. " * 9 for n in range(12)
    ]
    server = serve(lambda seen: answer(""))
    memory.ask(
        "In which chapter does the tale end?", within=folder({"tale.md": "\n\n".join(chapters)}), **server.options
    )
    previews = re.findall(r"^\d+\. p\d+ .*", server.requests[0].text, re.M)
    assert len(previews) == 6 and all("Rain fell" in preview for preview in previews[:2])


def test_jotted_lines_are_quoted_apart_and_wrapped_prose_is_not(memory, folder):
    wrapped = "The spare key to the boathouse has been kept since the spring by the\nwarden of the upper lock"
    memory.add(folder({"home/jots.txt": "key is with Mrs Doyle at no. 14\ndog is called Biscuit\n", "b.txt": wrapped}))
    [match] = memory.find("Biscuit").matches
    assert (match.line, match.quote) == (2, "dog is called Biscuit")
    assert memory.find("warden").matches[0].line == 1


def test_a_file_in_a_subfolder_is_shown_by_its_bare_name_but_not_removed_by_it(memory, folder):
    memory.add(folder({"work/tides.txt": "High at six.", "work/a.txt": "One.", "home/a.txt": "Two."}))
    assert memory.show("tides.txt").passages[0].document == "work/tides.txt"
    with pytest.raises(UsageError, match="2 files are called"):
        memory.show("a.txt")
    with pytest.raises(UsageError, match=r"did you mean 'work/tides\.txt'"):
        memory.remove("tides.txt")


CARRIED = "- The lift is out of order until the [spare drum](https://parts.example/drum-77) comes from Otley."
MEETINGS = {
    f"2024/2024-0{month}-05.md": f"# Co\n\n## Open items\n\n{CARRIED}\n\n## Keys\n\n- Door {month}\n  - lift key lost"
    for month in range(1, 5)
}


def test_find_shows_recurring_text_once_and_can_show_whole_bullets(memory, folder, cli):
    memory.add(folder(MEETINGS))
    found = memory.find("lift")
    assert (found.total_lines, found.groups) == (8, {f"2024-0{month}": 1 for month in range(1, 5)})
    assert [(line.quote, line.heading, len(line.also)) for line in found.lines] == [
        (CARRIED, "Open items", 3),
        ("- lift key lost", "Keys", 3),
    ]
    assert [line.quote for line in memory.find("key lost", whole=True).lines][3] == "- Door 4\n  - lift key lost"
    assert cli("find", "drum").out.count("out of order") == 1


def test_a_model_sees_addresses_only_if_it_asks_and_an_empty_pattern_spoils_no_other(memory, folder, serve):
    finds = [call("find", pattern="drum", scope=["2024/*", "2023/*"])], [call("find", pattern="drum", links=True)]
    server = serve(in_turn(*finds, answer("")))
    memory.ask("What is broken?", within=folder(MEETINGS), **server.options)
    assert "4 lines in 4 documents [f1]; 2023/* holds nothing" in server.requests[1].text
    assert ["parts.example" in seen.text for seen in server.requests] == [False, False, True]


def test_an_outline_sums_by_year_and_recurring_heading(memory, folder):
    memory.add(folder(MEETINGS | {"undated.md": "Lamps burn oil."}))
    outline = memory.outline()
    assert (outline.documents, outline.years) == (5, {2024: 4})
    assert {one.heading: one.documents for one in outline.headings} == {"Open items": 4, "Keys": 4}


def test_people_read_a_section_or_some_lines(memory, notes, cli):
    assert [one.quote for one in memory.read("ops/pumps.md:3-3").passages] == ["Error E-0417 means low oil."]
    printed = cli("read", "pumps.md > Seals").out
    assert "seal isn’t\ncheap" in printed and "low oil" not in printed
    assert "raise the limit" in memory.read(notes / "tale.md", limit=2).warnings[0]
    assert cli("read", "ops/pump.txt").code == 2


def test_a_large_result_leaves_the_conversation_once_it_is_noted(memory, notes, serve):
    turns = [call("find", pattern="Paragraph", whole=True, scope=["tale.md"])], [call("note", text="There are 30.")]
    server = serve(in_turn(*turns, answer("30 [f1]")))
    result = memory.ask("What is the error?", **server.options)
    _, large, small = (seen.text for seen in server.requests)
    assert "More follow: give start=" in large and len(small) < len(large) / 2
    assert 'find "Paragraph" in tale.md: 30 lines' in small and "There are 30." in small
    assert (result.status, result.citations[0].derivation.total) == ("answered", 30)


def test_a_passage_cannot_be_unloaded_before_it_is_seen(example, serve):
    def script(seen):
        return [call("load", ids=seen.queue[:1]), call("unload", ids=seen.queue[:1])] if seen.turn == 1 else answer("")

    server = serve(script)
    example.ask(QUESTION, **server.options)
    assert server.requests[0].queue[0] in server.requests[1].passages
