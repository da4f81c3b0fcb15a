"""How each reader's time grows on ten times the input: `python benchmarks/readers.py [NAME…]`.

It also times the PDF reader against pypdf's bare text extraction, which is the least that reading with pypdf costs.
"""

import gc
import io
import json
import sys
import time
from pathlib import Path

import pypdf
import sets

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
import samples

LINE = "The ferry number {0} leaves the north quay at dawn, and carries mail for island {0}."


def each(count, form):
    return "".join(form.replace("{line}", LINE).replace("{0}", str(number)) for number in range(count))


def workbook(count):
    def fill(book):
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["boat", "crew", "note"])
        for number in range(count):
            sheet.write_row(number + 1, 0, [f"boat {number}", number, LINE.format(number)])

    return samples.xlsx(fill)


def deck(count):
    def fill(presentation):
        for number in range(count // 10):
            slide = presentation.slides.add_slide(presentation.slide_layouts[1])
            slide.shapes.title.text, slide.placeholders[1].text = f"Ferry {number}", each(5, "{line}\n")

    return samples.pptx(fill)


def pdf(count):
    page = "".join(samples.at(50, 100 + 15 * line, LINE.format(line), 10) for line in range(20))
    return samples.pdf(*(page + samples.at(50, 770, f"Page {number}") for number in range(count // 20)))


def ods(count):
    cell = '<table:table-cell office:value-type="string"><text:p>{line}</text:p></table:table-cell>'
    rows = each(count, f"<table:table-row>{cell * 3}</table:table-row>")
    return samples.open_document("spreadsheet", f'<table:table table:name="A">{rows}</table:table>')


def chatgpt(count):
    said = {"author": {"role": "user"}, "create_time": 1709370000}
    mapping = {
        str(n): {"parent": str(n - 1), "message": said | {"content": {"parts": [LINE.format(n)]}}} for n in range(count)
    }
    return json.dumps([{"mapping": mapping}])


def old_sheet(sheet, count):
    for number in range(count):
        sheet.write(number, 0, LINE.format(number))
        sheet.write(number, 1, number)


def json_list(count, item):
    return f"[{each(count, item + ',').rstrip(',')}]"


MAIL = "From: a@example.org\nDate: Sat, 02 Mar 2024 09:00:00 +0000\nMessage-ID: <{0}@a>\n\n{line}\n\n"
INPUTS = {
    "prose.md": lambda n: each(n, "## Ferry {0}\n\n{line} ~~old~~ [[Quay]]\n\n"),
    "table.md": lambda n: "|a|b|\n|-|-|\n" + each(n, "|{0}|{line}|\n"),
    "prose.txt": lambda n: each(n, "{line}\n"),
    "prose.rst": lambda n: each(n, "Ferry {0}\n-----\n\n{line} :doc:`quay`\n\n"),
    "prose.adoc": lambda n: each(n, "== Ferry {0}\n\n{line} <<quay>>\n\n"),
    "prose.org": lambda n: each(n, "* Ferry {0}\n{line} *now*\n| a | {0} |\n"),
    "prose.html": lambda n: each(n, "<h2>Ferry {0}</h2>\n<p>{line}<sup>1</sup></p>\n"),
    "table.html": lambda n: "<table><tr><th>a<th>b" + each(n, "<tr><td rowspan=2>{0}<td>{line}<tr><td>x\n"),
    "book.epub": lambda n: samples.epub("Ferries", each(n, "{line}</p><p>")),
    "prose.pdf": pdf,
    "prose.docx": lambda n: samples.word(each(n, samples.paragraph("{line}"))),
    "prose.odt": lambda n: samples.open_document("text", each(n, "<text:p>{line}</text:p>")),
    "deck.pptx": deck,
    "rows.xlsx": workbook,
    "rows.ods": ods,
    "rows.csv": lambda n: "boat,note\n" + each(n, '{0},"{line}"\n'),
    "records.jsonl": lambda n: each(n, '{"id": {0}, "text": "{line}"}\n'),
    "code.py": lambda n: each(n, "def ferry_{0}(quayName):\n    # {line}\n    return {0}\n\n"),
    "code.lua": lambda n: each(n, "-- {line}\n"),
    "config.yaml": lambda n: each(n, "ferry{0}:\n  note: {line}\n"),
    "cells.ipynb": lambda n: '{"cells": ' + json_list(n, '{"cell_type": "markdown", "source": "{line}"}') + "}",
    "talk.srt": lambda n: each(n, "{0}\n00:00:01,000 --> 00:00:02,000\n{line}\n\n"),
    "long.eml": lambda n: MAIL + each(n, "{line}\n> {line}\n"),
    "box.mbox": lambda n: each(n // 5, "From a@example.org Sat Mar  2 09:00:00 2024\n" + MAIL),
    "chatgpt.json": chatgpt,
    "claude.json": lambda n: '{"chat_messages": ' + json_list(n, '{"sender": "human", "text": "{line}"}') + "}",
    "slack.json": lambda n: json_list(n, '{"type": "message", "user": "U", "ts": "1709370000.1", "text": "{line}"}'),
    "whatsapp.txt": lambda n: each(n, "14/03/2024, 09:02 - Ada: {line}\n"),
    "telegram.json": lambda n: json_list(n, '{"type": "message", "date": "2024-03-02", "from": "A", "text": "{line}"}'),
    "rows.xls": lambda n: samples.xls(lambda book: old_sheet(book.add_sheet("A"), n)),
    "prose.rtf": lambda n: "{\\rtf1 " + each(n, "{line}\\par ") + "}",
    "events.ics": lambda n: each(n // 5, "BEGIN:VEVENT\nSUMMARY:{line}\nDTSTART:20240302\nEND:VEVENT\n"),
    "people.vcf": lambda n: each(n // 5, "BEGIN:VCARD\nFN:Ada {0}\nNOTE:{line}\nEND:VCARD\n"),
    "files.zip": lambda n: samples.zipped({f"{number}.txt": LINE.format(number) for number in range(n // 5)}),
    "html.eml": lambda n: "Content-Type: text/html\n" + MAIL + each(n, "<p>{line}<blockquote type=cite>A</blockquote>"),
    # Inputs that make a careless parser take quadratic time.
    "backticks.md": lambda n: "x " + "`" * 20 * n,
    "brackets.md": lambda n: "[a" * 10 * n,
    "comments.md": lambda n: each(3 * n, "# Ferry {0}\n<!-- chapter: {0} -->\nText.\n"),
    "roles.rst": lambda n: "a:b:" * 5 * n,
    "backticks.rst": lambda n: "x " + "`" * 20 * n,
    "angles.html": lambda n: "<" * 30 * n,
    "open-tags.html": lambda n: '<a b="' * 10 * n,
    "one-word.txt": lambda n: "a" * 100 * n,
    "one-line.xml": lambda n: "<a>b</a>" * 10 * n,
    "marks.org": lambda n: " *a +b" * 10 * n,
}


def seconds(work, *arguments):
    """The least of three runs, in processor time."""
    times = []
    for _ in range(3):
        gc.collect()
        start = time.process_time()
        work(*arguments)
        times.append(time.process_time() - start)
    return min(times)


def bare_text(data):
    return [page.extract_text() for page in pypdf.PdfReader(io.BytesIO(data)).pages]


for name in sys.argv[1:] or INPUTS:
    small, large = (seconds(samples.read, name, INPUTS[name](count)) for count in (1000, 10_000))
    print(f"{name:16} {small:7.3f} s {large:7.3f} s {large / small:5.1f}×", flush=True)

if not sys.argv[1:]:
    files = [(path.name, path.read_bytes()) for path in (sets.DATA / "files").rglob("*.pdf")]
    ours, bare = sum(seconds(samples.read, *file) for file in files), sum(seconds(bare_text, data) for _, data in files)
    print(f"{len(files)} PDF files: {ours:.2f} s, against {bare:.2f} s for pypdf's text alone")
