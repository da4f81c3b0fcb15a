"""A question that names a document, section, folder or time is searched within it, with a way back out."""

from dataclasses import replace
from datetime import UTC, date, datetime

import pytest

from traversal import Memory
from traversal.retrieval.question import understand
from traversal.text import periods


def contract(title, notice, extra=""):
    sections = {
        "1 Parties": "This agreement is made between the supplier and the customer.",
        "2 Fees": "Invoices are due within thirty days.",
        "3 Ending it": f"Either side may end it with {notice} of notice.",
        "4 Disputes": "Disputes go to an arbitrator in Leeds.",
        "5 Other terms": extra or "There are no other terms.",
    }
    return f"# {title}\n\n" + "\n\n".join(f"## {heading}\n\n{text}" for heading, text in sections.items())


FILES = {
    "suppliers/kestrel.md": contract("Kestrel Freight Services Agreement", "two weeks"),
    "suppliers/KX-204.md": contract("Osprey Catering Terms", "five months", "The gate code is 7731."),
    "customers/heron.md": contract("Heron Software Licence", "nine days"),
    "minutes/2024-03-08.md": "Present: Ana, Ben.\n\nIt was decided at the meeting to paint the hall.",
    "minutes/2024-05-03.md": "Present: Ana, Cy.\n\nWe will buy a kiln.",
    "minutes/2024-09-20-agm.md": "Present: all.\n\nFees stay as they are.",
    "minutes/2024-11-15.md": "Present: Ben, Cy.\n\nThe roof gets new slates.",
    "CHANGELOG.md": "# Changelog\n\n## 2.9.0\n\nAdded tags.\n\n## 2.10.0\n\nAdded a dark theme.\n\n"
    "## 1.0.0\n\nThe first release, with many changes since the last release candidate.\n",
}


def clock():
    return datetime(2024, 12, 2, 12, tzinfo=UTC)


@pytest.fixture(scope="module")
def office(tmp_path_factory):
    root = tmp_path_factory.mktemp("office")
    for name, text in FILES.items():
        (root / "files" / name).parent.mkdir(parents=True, exist_ok=True)
        (root / "files" / name).write_text(text)
    with Memory(root / "store", clock=clock) as memory:
        memory.add(root / "files")
        yield memory


def understood(memory, question):
    """What passages are ranked by, and the documents and headings of those in the focus."""
    corpus = memory._services.corpus(replace(memory._services.view(), any_frame=False))
    query = understand(corpus, question)
    passages = corpus.passages(query.focus.passages) if query.focus else []
    return query.text, {passage.document for passage in passages}, {passage.heading for passage in passages}


@pytest.mark.parametrize(
    "question",
    [
        'In the contract "Osprey Catering Terms": how much notice is needed?',
        "According to the Osprey catering terms, how much notice is needed?",
        "how much notice is needed in the osprey catering terms?",
        "how much notice is needed, per the Osprey contract?",
        "Osprey Catering Terms - how much notice is needed?",
        "how much notice is needed? (KX-204)",
        "osprey catering terms how much notice is needed?",
        "From the Osprey and catering terms, how much notice is needed?",
        "In the Ospery catering terms, how much notice is needed?",
    ],
)
def test_a_source_is_taken_out_of_the_question_however_it_is_given(office, question):
    assert understood(office, question)[:2] == ("how much notice is needed?", {"suppliers/KX-204.md"})


@pytest.mark.parametrize(
    "question",
    [
        "Who signed the Heron Software Licence?",
        "Are disputes heard in Leeds?",
        "What was the last invoice for?",
        "What was decided before 3 May?",
        "What was decided, if not in the May meeting?",
        "Who was at the second to last meeting?",
        "How do I install the latest release?",
        "At the last meeting that Ana went to, what was decided?",
    ],
)
def test_a_subject_is_no_source(office, question):
    assert understood(office, question) == (question, set(), set())


def test_sections_and_folders_narrow_too_and_two_places_meet(office):
    assert understood(office, "In the suppliers folder, where do disputes go?")[:2] == (
        "where do disputes go?",
        {"suppliers/kestrel.md", "suppliers/KX-204.md"},
    )
    _, documents, headings = understood(office, "In the Heron Software Licence, what is agreed in section 2?")
    assert (documents, headings) == ({"customers/heron.md"}, {"2 Fees"})


@pytest.mark.parametrize("walk", [True, False])
@pytest.mark.parametrize(
    ("question", "expected"),
    [
        ("According to the Heron licence, how much notice is needed?", "nine days"),
        ("What was decided at the meeting on 3 May?", "kiln"),
        ("What was decided at the last meeting?", "slates"),
        ("What was decided at the last AGM?", "Fees stay"),
        ("What changed in the latest release?", "dark theme"),
    ],
)
def test_the_first_hit_is_from_the_place_that_is_named(office, question, expected, walk):
    assert expected in office.retrieve(question, walk=walk).hits[0].text


def test_an_answer_from_elsewhere_is_offered_but_never_answered(office):
    answer = office.ask("In the Kestrel Freight Services Agreement, what is the gate code?", learn=False)
    assert answer.status == "unsure" and "7731" in answer.answer
    assert "not from “Kestrel Freight Services Agreement”" in answer.reason


@pytest.mark.parametrize(
    ("question", "name"),
    [
        ("what gate code does the heron software licence give", "heron software licence"),
        ("What did we buy in June?", "June"),
    ],
)
def test_an_answer_says_when_it_is_from_another_document_or_time(office, question, name):
    answer = office.ask(question, learn=False)
    assert answer.status == "unsure" and f"not from “{name}”" in answer.reason


def test_a_later_meeting_does_not_overrule_the_one_asked_about(memory, folder):
    budgets = {"2024-01-14.md": 400, "2024-03-11.md": 550, "2024-05-20.md": 320}
    memory.add(folder({name: f"The meeting set the travel budget at {n} euros." for name, n in budgets.items()}))
    for when, budget in {"at the first meeting": "400", "in March 2024": "550"}.items():
        answer = memory.ask(f"What was the travel budget {when}?")
        assert budget in answer.answer and "320" not in answer.answer


@pytest.mark.parametrize("walk", [True, False])
def test_a_document_can_be_left_aside(office, walk):
    hits = office.retrieve("notice to end it, other than the Heron Software Licence", 2, walk=walk).hits
    assert {hit.document for hit in hits} == {"suppliers/kestrel.md", "suppliers/KX-204.md"}


def test_another_source_does_not_contradict_the_one_asked_about(office, cli):
    question = "In the Osprey Catering Terms, how much notice is needed to end it?"
    answer = office.ask(question, learn=False)
    assert "five months" in answer.answer and "weeks" not in answer.answer and "differ" not in (answer.reason or "")
    assert answer.hits[0].via == "within: Osprey Catering Terms"
    assert "within Osprey Catering Terms" in cli("trace", "--store", office.status().store).out


@pytest.mark.both_databases
def test_narrowing_stays_within_the_view(store, hashed, folder):
    root = folder(FILES)
    with hashed(store, clock=clock) as memory:
        memory.add(root)
        for question in ("In the suppliers folder, what notice?", "In section 3 of KX-204, what notice?", "On 3 May?"):
            hits = memory.retrieve(question, within=root / "customers").hits
            assert {hit.document for hit in hits} == {"customers/heron.md"}
        assert memory.retrieve("What came up at the last meeting?").hits[0].document == "minutes/2024-11-15.md"
        earlier = memory.retrieve("What came up at the last meeting?", until="2024-06-01")
        assert earlier.hits[0].document == "minutes/2024-05-03.md"


@pytest.mark.parametrize(
    ("text", "days"),
    [
        ("on the 3rd of May, 2023", ["2023-05-03", "2023-05-03"]),
        ("Feb 2024 costs", ["2024-02-01", "2024-02-29"]),
        ("last week", ["2024-11-25", "2024-12-01"]),
        ("on 25/3/2025?", ["2025-03-25", "2025-03-25"]),
        ("on 11.03.2025", ["2025-03-11", "2025-03-11", "2025-11-03", "2025-11-03"]),
        ("version 4.1.2.2025", []),
        ("what may happen", []),
        ("since last week", []),
        ("on 31 April 2024", ["2024-04-01", "2024-04-30"]),
    ],
)
def test_periods(text, days):
    assert [str(day) for period in periods.named_in(text, date(2024, 12, 2)) for day in period[1:3]] == days


@pytest.mark.parametrize(
    "name",
    ["19 Sept 2026", "Sept. 19, 2026 (final)", "19th of September 2026", "19.09.2026", "9-19-2026", "2026 Sep 19"],
)
def test_a_day_in_a_name_dates_the_file_however_it_is_written(memory, folder, name):
    minutes = {"Minutes 30.04.2026.txt": "Tom Becker chaired.", f"Minutes {name}.txt": "Lucy Okafor chaired."}
    assert not memory.add(folder(minutes)).problems
    assert {str(one.date) for one in memory.documents()} == {"2026-04-30", "2026-09-19"}
    assert "Lucy" in memory.retrieve("Who chaired the latest meeting?").hits[0].text


def test_a_name_with_two_readings_is_dated_by_its_text_or_else_reported(memory, folder):
    minutes = {
        "Minutes 19.05.26.txt": "Meeting, Tues 19th May\n\nLucy chaired.",
        "Minutes 3-4-2026.txt": "Tom chaired.",
    }
    [problem] = memory.add(folder(minutes)).problems
    assert "3 April 2026 or 4 March 2026" in problem.cause
    assert [one.date for one in memory.documents()] == [date(2026, 5, 19), None]


def test_the_newest_of_several_revisions_wins(memory, folder):
    minutes = {
        "Team meeting 3 March 2026.txt": "Present: Lucy Okafor, Tom Becker\n\nThe training budget is £4,000.",
        "minutes_2026-04-14.md": "# Team meeting\n\n## Budget\nThe training budget was cut to £2,500.",
        "Minutes 19.05.2026.txt": "Team meeting\n\nPresent: Lucy Okafor\n\nThe training budget is now £3,100.",
    }
    memory.add(folder(minutes))
    result = memory.ask("What is the training budget?")
    assert "£3,100" in result.answer and result.reason.startswith("Sources differ: Minutes 19.05.2026.txt")
