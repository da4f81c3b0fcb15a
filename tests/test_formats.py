"""What each reader makes of a file. No model is needed."""

import codecs
import dataclasses
import unicodedata

import pytest
import samples
from samples import bodies, chunks, omissions, read

FACT = "The gate is painted green."


@pytest.mark.parametrize(
    ("name", "content", "line"),
    [
        ("a.md", f"# Farm\n\nIntro.\n\n## Gate\n\n{FACT}\n", 5),
        ("a.MD", f"Gate\n----\n{FACT}\n", 1),
        ("a.md", f"- ## Gate\n\t- {FACT}\n\t  id:: 6102d7a5-0000-4000-8000-000000000000\n", 1),
        ("a.txt", "Farm\n====\n\nIntro.\n\nGate\n----\n\nThe gate is\npainted green.\n", 6),
        ("a.rst", f"====\nFarm\n====\n\nIntro.\n\nGate\n----\n\n{FACT}\n", 7),
        ("a.adoc", f"= Farm\n\nIntro.\n\n== Gate\n\n{FACT}\n", 5),
        ("a.html", f"<title>Farm</title>\n<script>var x</script>\n<h2>Gate</h2>\n<p>{FACT}</p>", 3),
        ("a.docx", samples.docx("Gate", FACT), None),
        ("a.epub", samples.epub("Gate", FACT), None),
    ],
    ids=lambda value: value if isinstance(value, str) and value.startswith("a.") else "",
)
def test_a_passage_has_its_heading_and_line(name, content, line):
    cut = chunks(name, content)[-1]
    assert (cut.heading, cut.body, cut.line) == ("Gate", FACT, line)


def test_a_pdf_has_pages():
    assert [(cut.page, cut.body) for cut in chunks("a.pdf", samples.pdf("One.", "", FACT))] == [(1, "One."), (3, FACT)]


def test_a_novel_is_cut_at_chapters_and_between_sentences():
    talk = "“Is it so?” asked Mr. Hale. “It is\nso,” said she.\n\n" * 40
    passages = chunks("novel.txt", f"Chapter 1\n\n{talk}CHAPTER II. The Gate\n\n{FACT}")
    assert [cut.heading for cut in passages] == ["Chapter 1"] * (len(passages) - 1) + ["CHAPTER II. The Gate"]
    assert all(cut.body.endswith(".") and len(cut.body.split()) <= 180 for cut in passages)


def test_rows_and_bullets_carry_what_they_stand_under():
    rows = "".join(f"| cow {n} | {'moo ' * 40}|\n" for n in range(8))
    assert chunks("a.md", f"| Name | Sound |\n|--|--|\n{rows}")[-1].context == "Name | Sound"
    leaves = "".join(f"    - leaf {n} {'word ' * 60}\n" for n in range(4))
    assert chunks("a.md", f"Trees:\n\n- Oak\n  - Branch\n{leaves}")[-1].context.startswith("Oak > Branch")


def test_code_is_searchable_and_holds_no_links_and_comments_are_left_out():
    page = "Use `[[a]]` and [[b]].<!-- secret [[c]] --> %%hidden%%\n\n```\nif [[ -f x ]]; then run_it; fi\n```\n"
    passages = chunks("a.md", page)
    assert [link.target for cut in passages for link in cut.links] == ["b"]
    assert "run_it" in passages[-1].body
    assert passages[0].body == "Use [[a]] and b."


PAGE = "---\naliases: [Café]\n---\n# Crème\n\nThe café’s price is 5 €.\n\n## More\n\nSee [[Zoë]].\n"
TABLE = "name,city\nZoë,Malmö\nBo,Oslo\n"
RECORDS = '{"id": "7", "title": "Zoë", "text": "She lives in Malmö."}\n'


@pytest.mark.parametrize(("name", "text"), [("a.md", PAGE), ("a.csv", TABLE), ("a.jsonl", RECORDS), ("a.txt", PAGE)])
@pytest.mark.parametrize(
    "save",
    [
        lambda text: codecs.BOM_UTF8 + text.encode(),
        lambda text: text.encode("utf-16"),
        lambda text: text.encode("utf-16-be"),
        lambda text: text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", "\r"),
        lambda text: unicodedata.normalize("NFD", text),
    ],
)
def test_however_it_was_saved_it_reads_the_same(name, text, save):
    assert read(name, save(text)) == read(name, text)


@pytest.mark.parametrize(
    "text", [PAGE, TABLE, "Tea,£3\n", "Señor Muñoz\n", "20°C ±2 µm ½", "Þór á Ærø", "São João, ação", "a – b"]
)
def test_a_western_file_reads_right_and_the_guess_is_reported(text):
    documents, [(_, cause)] = read("a.txt", text.encode("cp1252"))
    for document in documents:
        assert all(cut.location == "encoding guessed as cp1252" for cut in document.chunks if not cut.text.isascii())
        document.chunks = [dataclasses.replace(cut, location="") for cut in document.chunks]
    assert documents == read("a.txt", text)[0]
    assert "was read as cp1252" in cause


def test_a_page_that_declares_its_encoding_needs_no_guess():
    assert bodies("a.html", '<meta charset="iso-8859-2"><p>Łódź</p>'.encode("iso-8859-2")) == ["Łódź"]


@pytest.mark.parametrize(
    "table",
    [
        TABLE,
        TABLE.replace(",", ";"),
        TABLE.replace(",", "\t"),
        "sep=;\n" + TABLE.replace(",", ";"),
        "Members of 2024\n\n" + TABLE,
        "Members of 2024,\n,\n" + TABLE,
        TABLE.replace("\n", "\n\n"),
        '"name","city"\n"Zoë", "Malmö"\nBo,Oslo',
    ],
)
def test_a_row_keeps_its_header(table):
    assert [cut.body for cut in chunks("a.csv", table)][-2:] == ["name: Zoë; city: Malmö", "name: Bo; city: Oslo"]


@pytest.mark.parametrize("id", ["7", "7.0", '"7"'])
def test_a_numeric_id_is_a_string(id):
    assert read("a.jsonl", f'\n{{"id": {id}, "text": "x"}}\n\n')[0][0].id == "7"


def test_json_without_records_is_read_as_data():
    assert chunks("a.json", '{"db": {"port": 5432}}')[0].body == "db port: 5432"


@pytest.mark.parametrize(
    ("name", "content", "line", "cause", "kept"),
    [
        ("a.md", f"---\ntitle: A\ntags: [x\n---\n{FACT}", 4, "not valid YAML", True),
        ("a.jsonl", RECORDS + "{oops\n", 2, "not valid JSON", True),
        ("a.jsonl", RECORDS * 2, 2, "is taken by line 1", True),
        ("a.jsonl", '{"text": "x", "date": "01/02/2024"}', 1, "not a date like", True),
        ("a.csv", TABLE + "Cy,Rome,Italy\n", 4, "3 cells under a header of 2", True),
        ("a.txt", "Привет, мир. Как дела? Всё хорошо.".encode("cp1251"), None, "--encoding names another", True),
        ("a.txt", b"\x00\x01\x02binary\x00\x00\x00data", None, "binary", False),
        ("a.md", "", None, "no text", False),
        ("a.docx", b"not a zip", None, "damaged", False),
        ("a.pdf", b"%PDF-1.4 cut", None, "could not be parsed", False),
        ("a.json", "[" * 5000 + "]" * 5000, 1, "nested more than 100", False),
    ],
    ids=lambda value: value[:24] if isinstance(value, str) else "",
)
def test_a_problem_names_its_line_and_cause(name, content, line, cause, kept):
    documents, [problem] = read(name, content)
    assert (problem[0], bool(documents)) == (line, kept)
    assert cause in problem[1]


def test_an_archive_that_unpacks_past_the_limit_is_refused(monkeypatch):
    monkeypatch.setattr("traversal.formats.source.MAX_UNPACKED", 1000)
    assert "unpacks to more" in read("a.epub", samples.epub("Gate", "x" * 2000))[1][0][1]


def test_markers_end_with_their_section():
    page = "# Novel\n<!-- frame: novel -->\nA.\n\n## Sub\n\nB.\n\n# Facts\n\n"
    page += "<!-- valid_from: 1949; valid_to: 1990 -->\nC.\n\n<!-- valid_from: 1990 -->\nD.\n"
    found = [(cut.body, cut.frame, bool(cut.valid_to)) for cut in chunks("a.md", page)]
    assert found == [("A.", "novel", False), ("B.", "novel", False), ("C.", None, True), ("D.", None, False)]


def test_a_chat_log_may_hold_tool_calls_and_a_record_may_have_a_role():
    log = '{"messages": [{"role": "user", "content": "Hi."}, {"role": "assistant", "tool_calls": []}]}'
    assert [(cut.speaker, cut.text) for cut in chunks("a.json", log)] == [("user", "Hi.")]
    assert read("a.jsonl", '{"id": "bo", "title": "Bo", "role": "developer", "content": "Hi."}')[0][0].id == "bo"


def test_org_has_its_title_links_and_tables():
    page = "#+TITLE: Farm\n#+DATE: <2024-03-02 Sat>\n* Gate\n:PROPERTIES:\n:ID: g1\n:END:\n# hush\n"
    page += "It is *green*; see [[file:barn.org::*Roof][the roof]].\n| Part | Colour |\n|--+--|\n| Post | red |\n"
    [document], _ = read("a.org", page)
    prose, row = document.chunks
    assert (document.title, prose.heading, prose.line, str(prose.written)) == ("Farm", "Gate", 8, "2024-03-02")
    assert (prose.body, row.body) == ("It is green; see the roof.", "Part: Post; Colour: red")
    assert [(link.target, link.fragment) for link in prose.links] == [("barn", "roof")]


@pytest.mark.parametrize(
    ("name", "page"),
    [
        ("a.html", f"<ul><li hidden>secret<li>{FACT}</ul>"),
        ("a.html", f"<p><ruby><rt>secret</ruby><p>{FACT}"),
        ("a.html", f"<button>Colour?</button><p hidden>{FACT}</p><p hidden>secret"),
        ("a.md", f"    %% code\n\n{FACT}\n\n    %% more"),
    ],
)
def test_what_is_hidden_ends_where_it_should(name, page):
    assert FACT in bodies(name, page)
    assert "secret" not in repr(chunks(name, page))


def test_html_keeps_its_lines_past_scripts_comments_and_tables():
    page = "<script>\n\n</script><!--\n-->\n<table><tr><th>A<th>B\n<tr><td>1\n<td>2</table>\n<h2>End</h2><p\n>x\n<img>y"
    assert [(chunk.line, chunk.last_line) for chunk in chunks("a.html", page)] == [(6, 6), (8, 10)]
    assert omissions("a.html", page) == {"pictures"}


@pytest.mark.parametrize(
    ("name", "page", "byline", "written"),
    [
        ("MillLane_20240302.md", "# Lease", "Mill Lane 20240302, 2 March 2024", "2024-03-02"),
        ("rent 2024-03.md", "# Rent", "rent 2024-03, March 2024", "None"),
        ("lease.md", "---\ndate: 2024-03-02\n---\n# Lease", "2 March 2024", "2024-03-02"),
        ("barn/index.html", '<meta name="date" content="2024-03-02"><h1>Lease</h1>', "barn, 2 March 2024", "None"),
    ],
)
def test_a_file_is_known_by_its_name_and_date(name, page, byline, written):
    [document], _ = read(name, page)
    assert (document.byline, str(document.chunks[-1].written)) == (byline, written)
