"""Archives, calendars, contacts, scans, charts, and files that are not what their extension says."""

import gzip
import io
import json

import pypdf
import pytest
import samples
from samples import bodies, chunks, omissions, read, zipped

FACT = "The hull is larch."


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.rtf", rf"{{\rtf1\ansi {FACT}\par}}"),
        ("a.rtf", r"{\rtf1\ansi The hull is {\f0\deleted pine}{\v secretly}{\revised larch}.\par}"),
        ("a.doc", rf"{{\rtf1\ansi {FACT}\par}}"),
        ("a.doc", f"\ufeff<html><body><p>{FACT}</p></body></html>"),
        ("a.xls", f"<p>{FACT}</p>".encode("utf-16")),
        ("a.doc", f"Subject: Export\nMIME-Version: 1.0\nContent-Type: text/html\n\n<html><p>{FACT}</p></html>"),
        ("a.txt.gz", gzip.compress(FACT.encode(), mtime=0)),
        ("a.rst", "The hull is :class:`~wood.larch`."),
    ],
)
def test_the_content_decides(name, content):
    assert bodies(name, content) == [FACT]


def test_a_banks_excel_file_may_be_text():
    assert bodies("a.xls", "Payee\tSum\nYard\t31\n") == ["Payee: Yard; Sum: 31"]


@pytest.mark.parametrize(
    ("text", "encoding"), [("Лодка стоит у северного причала.", "cp1251"), ("船は北の桟橋にあります。", "cp932")]
)
def test_an_old_encoding_of_another_script_is_guessed_and_the_citation_says_so(text, encoding):
    [document], _ = read("a.txt", text.encode(encoding))
    assert (document.chunks[0].body, document.chunks[0].location) == (text, f"encoding guessed as {encoding}")


def test_an_archive_is_read_in_place_and_names_what_it_loses(memory, tmp_path):
    inner = zipped({"deep.txt": "The keel is oak."})
    files = {
        "../boat/hull.md": "x",
        "boat/hull.md": FACT,
        "in.zip": inner,
        "bad.docx": "\0",
        "id_rsa": "k",
        ".git/a": "x",
    }
    (tmp_path / "a.zip").write_bytes(zipped(files))
    report = memory.add(tmp_path / "a.zip")
    assert [problem.cause.partition(":")[0] for problem in report.problems] == ["the file bad.docx", "the file id_rsa"]
    places = {hit.text: hit.location for hit in memory.retrieve("hull and keel").hits}
    assert places == {FACT: "file boat/hull.md, line 1", "The keel is oak.": "file in.zip, file deep.txt, line 1"}


def test_an_archive_past_a_limit_gives_nothing(monkeypatch):
    nested = zipped({"a.txt": FACT})
    for _ in range(102):
        nested = zipped({"first.txt": FACT, "a.zip": nested})
    assert read("a.zip", nested) == ([], [(None, "nested more than 100 deep")])
    monkeypatch.setattr("traversal.formats.source.MAX_UNPACKED", 10**6)
    wide = zipped({f"{number}.zip": zipped({"a.txt": "a " * 200_000}) for number in range(3)})
    assert read("a.zip", wide) == ([], [(None, "it unpacks to more than the limit of 1 MB")])


def test_a_slack_export_finds_its_people_inside_an_archive():
    day = json.dumps([{"type": "message", "user": "U1", "text": FACT, "ts": "1709380000.0002"}])
    export = zipped({"users.json": json.dumps([{"id": "U1", "real_name": "Ada Finch"}]), "yard/2024-03-02.json": day})
    assert [cut.speaker for cut in chunks("a.zip", export) if cut.body == FACT] == ["Ada Finch"]


def entry(kind, *lines):
    return "\r\n".join([f"BEGIN:{kind}", *lines, f"END:{kind}", ""])


def test_a_calendar_gives_each_event_and_a_faulty_one_costs_only_itself():
    weekly = ["DTSTART;TZID=Europe/Oslo:20260303T180000", "RRULE:FREQ=WEEKLY;INTERVAL=2;BYDAY=TU", "LOCATION:Hut\\, 2"]
    events = entry("VEVENT", "UID:1", "SUMMARY:Knot", " s", *weekly, "EXDATE;VALUE=DATE:20260317")
    events += entry("VEVENT", "UID:2", "SUMMARY:Lost", "DTSTART:soon")
    events += entry("VEVENT", "SUMMARY:Fair", "STATUS:CANCELLED", "DTSTART:20260501", "DTEND:20260503")
    documents, problems = read("a.ics", entry("VCALENDAR", events))
    assert [document.chunks[0].body for document in documents] == [
        "Knots; When: Tuesday 3 March 2026, 18:00 CET; Repeats: every 2 weeks, on Tuesday; "
        "Except: Tuesday 17 March 2026; Where: Hut, 2",
        "Fair (cancelled); When: Friday 1 May 2026; Until: Saturday 2 May 2026",
    ]
    assert [line for line, _ in problems] == [11]


def test_contacts_read_the_same_from_any_program():
    old = entry("VCARD", "VERSION:2.1", "FN;CHARSET=UTF-8;ENCODING=QUOTED-PRINTABLE:Zo=C3=AB Hale", "TEL;CELL:555 01")
    new = entry("VCARD", "VERSION:3.0", "FN:Zoë Hale", "PHOTO;ENCODING=b:AAAA", "item1.TEL;type=CELL;type=pref:555 01")
    assert bodies("a.vcf", old + new) == ["Zoë Hale; Phone (cell): 555 01"] * 2
    item = samples.outlook_item({0x1A: "IPM.Contact", 0x3001: "Zoë Hale", 0x3A1C: "555 01"})
    assert bodies("a.msg", item) == ["Zoë Hale; Mobile phone: 555 01"]


def test_notes_in_the_bin_are_left_out():
    notes = json.dumps([{"textContent": FACT, "isTrashed": False}, {"textContent": "It is pine.", "isTrashed": True}])
    assert (bodies("a.json", notes), omissions("a.json", notes)) == ([FACT], {"what is in the bin"})


def test_a_chart_of_any_kind_gives_its_figures_and_a_broken_one_costs_only_itself():
    from pptx.chart.data import XyChartData
    from pptx.enum.chart import XL_CHART_TYPE

    def fill(deck):
        shapes, data = deck.slides.add_slide(deck.slide_layouts[6]).shapes, XyChartData()
        data.add_series("Drag").add_data_point(4, 1.5)
        shapes.add_chart(XL_CHART_TYPE.XY_SCATTER, 0, 0, 9, 9, data)
        broken = shapes.add_chart(XL_CHART_TYPE.XY_SCATTER, 0, 0, 9, 9, data)
        broken.element.find(".//{*}chart").attrib.clear()

    [document], [(_, cause)] = read("a.pptx", samples.pptx(fill))
    assert document.chunks[0].body == "x: 4; Drag: 1.5" and "on slide 1 was left out" in cause


@pytest.fixture(scope="module")
def stamped_scan():
    writer = pypdf.PdfWriter(clone_from=io.BytesIO(samples.pdf("One.")))
    page = writer.add_page(pypdf.PdfReader(io.BytesIO(samples.saved(samples.scan(FACT), "PDF"))).pages[0])
    page.merge_page(pypdf.PdfReader(io.BytesIO(samples.pdf("Received"))).pages[0])
    writer.write(data := io.BytesIO())
    return data.getvalue()


def test_a_scan_is_read_though_it_has_a_stamp(stamped_scan):
    typed, scanned = chunks("a.pdf", stamped_scan)
    assert (typed.location, scanned.location, scanned.page) == ("", "read by OCR", 2) and FACT in scanned.body


def test_a_photo_of_a_table_has_its_labels():
    photo = samples.scan(["Part", "Wood", "Length"], ["Hull", "Larch", "620"], ["Mast", "Spruce", "840"])
    assert bodies("a.jpg", samples.saved(photo, "JPEG"))[1] == "Part: Mast; Wood: Spruce; Length: 840"


def test_without_ocr_the_pages_and_the_command_are_named(stamped_scan, monkeypatch, memory, tmp_path):
    for module in ("traversal.formats", "traversal.formats.prose.pdf"):
        monkeypatch.setattr(f"{module}.HAS_OCR", False)
    (tmp_path / "in").mkdir()
    (tmp_path / "in/a.pdf").write_bytes(stamped_scan), (tmp_path / "in/b.png").write_bytes(b"x")
    report = memory.add(tmp_path / "in")
    assert "page 2 is a scan" in report.problems[0].cause
    assert all(".[ocr]" in one.cause for one in (*report.problems, *report.skipped)) and report.skipped
