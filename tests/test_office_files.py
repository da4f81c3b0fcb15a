"""PDF, word processors, spreadsheets and slides, and the table model that they share. No model is needed."""

import datetime

import pytest
import samples
import xlwt
from samples import at, bodies, chunks, omissions, paragraph, read, rule, run

RAISED = '<w:vertAlign w:val="superscript"/>'
MEANT = "It costs 95 euros for 4,200 [7] people on 10^6 m² of pasture."
SPANS = ["It costs ", ("gone", "140 euros "), "95 euros for 4,200", ("up", "7"), " people on 10", ("up", "6"), " m"]
SPANS += [("up", "2"), " of pas\u00adture."]


def styled(plain, gone, up):
    forms = {"gone": gone, "up": up}
    return "".join(plain.format(span) if isinstance(span, str) else forms[span[0]].format(span[1]) for span in SPANS)


def styled_slide(deck):
    line = deck.slides.add_slide(deck.slide_layouts[6]).shapes.add_textbox(0, 0, 9, 9).text_frame.paragraphs[0]
    for span in SPANS:
        piece = line.add_run()
        piece.text = span if isinstance(span, str) else span[1]
        if not isinstance(span, str):
            piece.font._element.set(*{"gone": ("strike", "sngStrike"), "up": ("baseline", "30000")}[span[0]])


def styled_cell(book):
    forms = {"gone": book.add_format({"font_strikeout": True}), "up": book.add_format({"font_script": 1})}
    parts = [part for span in SPANS for part in ([span] if isinstance(span, str) else [forms[span[0]], span[1]])]
    book.add_worksheet().write_rich_string(0, 0, *parts)


STYLED = {
    "a.html": lambda: styled("{}", "<del>{}</del>", "<sup>{}</sup>"),
    "b.html": lambda: (
        "<style>.old {text-decoration: line-through}</style>" + styled("{}", "<b class=old>{}</b>", "<sup>{}</sup>")
    ),
    "a.md": lambda: styled("{}", "<s>{}</s>", "<sup>{}</sup>"),
    "b.md": lambda: "It costs ~~140 euros~~ 95 euros for 4,200⁷ people on 10⁶ m² of pas&shy;ture.",
    "a.org": lambda: "It costs +140 euros+ 95 euros for 4,200⁷ people on 10⁶ m² of pasture.",
    "a.jsonl": lambda: '{"text": "<p>' + styled("{}", "<del>{}</del>", "<sup>{}</sup>") + '</p>"}',
    "a.docx": lambda: samples.word(paragraph(styled(run("{}"), run("{}", "<w:strike/>"), run("{}", RAISED)))),
    "a.odt": lambda: samples.open_document(
        "text",
        "<text:p>"
        + styled("{}", *(f'<text:span text:style-name="{name}">{{}}</text:span>' for name in ("gone", "up")))
        + "</text:p>",
    ),
    "a.pptx": lambda: samples.pptx(styled_slide),
    "a.xlsx": lambda: samples.xlsx(styled_cell),
}


@pytest.mark.parametrize("name", STYLED)
def test_struck_text_superscripts_and_soft_hyphens_read_as_meant(name):
    content = STYLED[name]()
    assert bodies(name, content) == [MEANT]
    assert omissions(name, content) == {"struck-out text"}


def test_a_pdf_loses_what_is_struck_out_keeps_what_is_underlined_and_parts_a_footnote_from_its_number():
    struck = at(50, 200, "The fare is 140 95 euros now.") + rule(109, 196, 131, 196) + rule(50, 202, 71, 202)
    raised = "BT /F 12 Tf 50 500 Td (The town has 4,200) Tj /F 7 Tf 6 Ts (7) Tj /F 12 Tf 0 Ts ( people.) Tj ET"
    assert (
        " ".join(bodies("a.pdf", samples.pdf(struck + raised)))
        == "The fare is 95 euros now. The town has 4,200 [7] people."
    )


def test_a_pdf_is_read_by_columns_and_a_sentence_runs_on_past_the_footer():
    left = [
        "The ferry leaves the north quay at",
        "dawn and carries the island's mail.",
        "It is painted red and white, and",
        "takes no cars in the winter.",
    ]
    right = [
        "The chapel roof was mended by the",
        "school in a week. Any gift above",
        "fifty pounds must be entered in",
        "the ledger that is kept by",
    ]
    columns = "".join(at(50, 150 + 14 * n, left[n]) + at(330, 150 + 14 * n, right[n]) for n in range(4))
    pages = [columns, at(50, 150, "Mrs Alder. Tea is at four."), at(50, 150, "The end.")]
    margins = [at(50, 30, "Parish News") + at(50, 770, f"Page {number} of 3") for number in (1, 2, 3)]
    found = chunks("a.pdf", samples.pdf(*map(str.__add__, pages, margins)))
    assert [(chunk.page, chunk.heading, chunk.body) for chunk in found] == [
        (1, "", f"{' '.join(left)}\n{' '.join(right)} Mrs Alder."),
        (2, "", "Tea is at four."),
        (3, "", "The end."),
        (1, "Header and footer", "Parish News"),
    ]


def test_a_tracked_change_in_a_pdf_keeps_only_the_new_figure():
    assert bodies("a.pdf", samples.pdf(at(50, 200, "Fee 4050") + rule(74, 196, 87.5, 196))) == ["Fee 50"]


def test_a_pdf_table_with_no_lines_keeps_its_rows_and_columns():
    rows = [("Date", "Payee", "Out", "In"), ("1 Mar", "Rent", "900.00", ""), ("2 Mar", "Salary", "", "2,000.00")]
    rows += [("", "Boatyard", "", ""), ("3 Mar", "Grocer", "45.10", ""), ("4 Mar", "Refund", "", "5.00")]
    page = "".join(at(50 + 110 * x, 200 + 16 * y, text, 10) for y, row in enumerate(rows) for x, text in enumerate(row))
    assert bodies("a.pdf", samples.pdf(page))[1:3] == [
        "Date: 2 Mar; Payee: Salary Boatyard; In: 2,000.00",
        "Date: 3 Mar; Payee: Grocer; Out: 45.10",
    ]


def test_word_signs_are_kept():
    signs = '<w:r><w:t>10</w:t><w:noBreakHyphen/><w:t>20</w:t><w:sym w:font="Symbol" w:char="F06D"/></w:r>'
    assert bodies("a.docx", samples.word(paragraph(signs, "g"))) == ["10-20µg"]


def test_lines_that_differ_from_page_to_page_are_no_running_header():
    pages = [at(50, 30, f"Invoice {1000 + number}.") + at(50, 300, "Pay soon.") for number in range(3)]
    assert [chunk.body.split(".")[0] for chunk in chunks("a.pdf", samples.pdf(*pages))] == [
        f"Invoice 100{n}" for n in range(3)
    ]


def test_a_pdf_form_gives_its_values_and_a_junk_title_gives_way_to_the_name():
    content = samples.pdf("Claim form.", title="Microsoft Word - draft3.doc", fields={"policy_number": "KL-204"})
    [document], _ = read("Mill Lane claim.pdf", content)
    assert (document.title, document.byline) == ("Mill Lane claim", "4 May 2023")
    assert "policy number: KL-204" in document.chunks[0].body
    assert read("a.pdf", samples.pdf("Claim form.", title="Claim Form"))[0][0].title == "Claim Form"


def test_a_word_file_has_its_numbers_equations_and_footer():
    levels = "".join(
        f'<w:lvl w:ilvl="{level}"><w:start w:val="{start}"/><w:numFmt w:val="decimal"/>'
        f'<w:lvlText w:val="{text}"/></w:lvl>'
        for level, start, text in ((0, 7, "%1."), (1, 1, "%1.%2"))
    )
    numbering = f'<w:abstractNum w:abstractNumId="0">{levels}</w:abstractNum>'
    numbering += '<w:num w:numId="1"><w:abstractNumId w:val="0"/></w:num>'
    body = "".join(
        paragraph(text, properties=f'<w:numPr><w:ilvl w:val="{level}"/><w:numId w:val="1"/></w:numPr>')
        for level, text in ((0, "Boats"), (1, "Row slowly."), (1, "Wear a vest."))
    )
    half = "<m:f><m:num><m:r><m:t>w</m:t></m:r></m:num><m:den><m:r><m:t>2</m:t></m:r></m:den></m:f>"
    body += paragraph("The load is ", f"<m:oMath>{half}</m:oMath>")
    content = samples.word(body, numbering=numbering, footer1=paragraph("Charity 20417") + paragraph("Page 1"))
    expected = ["7. Boats", "7.1 Row slowly.", "7.2 Wear a vest.", "The load is \\frac{w}{2}", "Charity 20417"]
    assert bodies("a.docx", content) == expected


RATES = [
    "Quay: North; Season: Summer; Rate Day: 20; Rate Week: 110",
    "Quay: North; Season: Winter; Rate Day: 12; Rate Week: 65",
]
GRID = [["Quay", "Season", "Rate", ""], ["", "", "Day", "Week"], ["North", "Summer", 20, 110], ["", "Winter", 12, 65]]
MERGES = [(0, 0, 1, 0), (0, 1, 1, 1), (0, 2, 0, 3), (2, 0, 3, 0)]
HTML_RATES = """<table><tr><td rowspan=2>Quay<td rowspan=2>Season<td colspan=2>Rate<tr><td>Day<td>Week
<tr><td rowspan=2>North<td>Summer<td>20<td>110<tr><td>Winter<td>12<td>65</table>"""


def rates_sheet(book):
    sheet = book.add_worksheet()
    for merge in MERGES:
        sheet.merge_range(*merge, "")
    for number, row in enumerate(GRID):
        sheet.write_row(number, 0, row)


def rates_slide(deck):
    table = deck.slides.add_slide(deck.slide_layouts[6]).shapes.add_table(4, 4, 0, 0, 900, 900).table
    for top, left, bottom, right in MERGES:
        table.cell(top, left).merge(table.cell(bottom, right))
    for number, row in enumerate(GRID):
        for column, value in enumerate(row):
            table.cell(number, column).text = str(value)


def rates_word():
    def cell(number, column):
        if (number, column) == (0, 3):
            return ""
        properties = '<w:gridSpan w:val="2"/>' if (number, column) == (0, 2) else ""
        if column == 0 or (column == 1 and number < 2):
            properties = '<w:vMerge w:val="restart"/>' if GRID[number][column] else "<w:vMerge/>"
        return f"<w:tc><w:tcPr>{properties}</w:tcPr>{paragraph(str(GRID[number][column]))}</w:tc>"

    rows = ["".join(cell(number, column) for column in range(4)) for number in range(4)]
    return samples.word(f"<w:tbl><w:tr>{'</w:tr><w:tr>'.join(rows)}</w:tr></w:tbl>")


def rates_pdf():
    page = "".join(at(55 + 100 * x, 215 + 20 * y, text) for y, row in enumerate(GRID) for x, text in enumerate(row))
    page += "".join(rule(start, 200 + 20 * y, 450, 200 + 20 * y) for y, start in enumerate((50, 250, 50, 150, 50)))
    return samples.pdf(page + "".join(rule(x, 220 if x == 350 else 200, x, 280) for x in range(50, 451, 100)))


MERGED = {
    "a.html": lambda: HTML_RATES,
    "a.md": lambda: HTML_RATES,
    "a.xlsx": lambda: samples.xlsx(rates_sheet),
    "a.pptx": lambda: samples.pptx(rates_slide),
    "a.docx": rates_word,
    "a.pdf": rates_pdf,
}


@pytest.mark.parametrize("name", MERGED)
def test_merged_cells_are_filled_in_and_every_row_has_its_labels(name):
    assert bodies(name, MERGED[name]()) == RATES


@pytest.mark.parametrize(
    ("table", "expected"),
    [
        (",name,city\n0,Zoë,Malmö\n1,Bo,Oslo", "1; name: Bo; city: Oslo"),
        ("Owner,Ines Vale\nPhone,555 0199\nCity,Leeds", "City: Leeds"),
        ("Keel,lead\nMasts,2\nSails,canvas", "Sails: canvas"),
        ("Name:,Ada,Role:,Cook\nPhone:,555,City:,Leeds", "Phone: 555; City: Leeds"),
        ("bike,weight,range\n,(kg),(km)\nWren,19,60\nKite,21,95", "bike: Kite; weight (kg): 21; range (km): 95"),
        ("Region,2023,2024\nNorth,5,7", "Region: North; 2023: 5; 2024: 7"),
        ("a,b,c\nx,1,2\ny,3,4\n\nboat,crew,age\nWren,2,30", "boat: Wren; crew: 2; age: 30"),
    ],
)
def test_the_header_is_worked_out_from_the_cells(table, expected):
    assert bodies("a.csv", table)[-1] == expected


def test_a_workbook_gives_values_as_displayed_with_their_sheet_and_row():
    def fill(book):
        sheet = book.add_worksheet("Costs")
        sheet.write("B3", "Yard budget")
        sheet.write_row("B5", ["Item", "Share", "Price", "Code", "Due"])
        sheet.write_column("B6", ["Rope", "Tar"])
        sheet.set_row(5, options={"hidden": True})
        values = {"0.0%": 0.15, '"£"#,##0.00': 1234.5, "00000": 42, "yyyy-mm-dd": datetime.date(2024, 3, 2)}
        for column, (shown_as, value) in enumerate(values.items(), 2):
            sheet.write_column(5, column, [value, value], book.add_format({"num_format": shown_as}))
        hidden = book.add_worksheet()
        hidden.write(0, 0, "secret")
        hidden.hide()

    values = "Share: 15.0%; Price: £1,234.50; Code: 00042; Due: 2024-03-02"
    assert [(chunk.location, chunk.body) for chunk in chunks("a.xlsx", samples.xlsx(fill))] == [
        ("sheet Costs, row 3", "Yard budget"),
        ("sheet Costs, row 6", f"Item: Rope; {values}"),
        ("sheet Costs, row 7", f"Item: Tar; {values}"),
    ]
    assert omissions("a.xlsx", samples.xlsx(fill)) == {"hidden sheets"}


def test_older_and_open_workbooks_read_the_same():
    def row(*cells):
        texts = [
            f'<table:table-cell office:value-type="string"><text:p>{cell}</text:p></table:table-cell>' for cell in cells
        ]
        return f"<table:table-row>{''.join(texts) or '<table:table-cell/>'}</table:table-row>"

    def fill(book):
        sheet = book.add_sheet("Costs")
        sheet.write(1, 0, "Item"), sheet.write(1, 1, "Share"), sheet.write(2, 0, "Rope")
        sheet.write(2, 1, 0.15, xlwt.easyxf(num_format_str="0%"))

    rows = row() + row("Item", "Share") + row("Rope", "15%")
    ods = samples.open_document("spreadsheet", f'<table:table table:name="Costs">{rows}</table:table>')
    for name, content in (("a.ods", ods), ("a.xls", samples.xls(fill))):
        [chunk] = chunks(name, content)
        assert (chunk.location, chunk.body) == ("sheet Costs, row 3", "Item: Rope; Share: 15%")


def test_a_sheet_with_a_stray_cell_far_away_is_refused():
    def fill(book):
        sheet = book.add_worksheet()
        sheet.write("A1", "x")
        sheet.write("XFD1048576", "y")

    assert "spans more than the limit" in read("a.xlsx", samples.xlsx(fill))[1][0][1]


def test_a_slide_has_its_number_title_and_notes():
    def fill(deck):
        deck.slides.add_slide(deck.slide_layouts[6])
        slide = deck.slides.add_slide(deck.slide_layouts[1])
        slide.shapes.title.text, slide.placeholders[1].text = "Plans", "Launch in May"
        slide.notes_slide.notes_text_frame.text = "The crane is late."

    assert [(chunk.location, chunk.heading, chunk.body) for chunk in chunks("a.pptx", samples.pptx(fill))] == [
        ("slide 2", "Plans", "Launch in May"),
        ("slide 2, notes", "Plans", "The crane is late."),
    ]


@pytest.mark.parametrize("name", ["a.docx", "a.odt", "a.pptx", "a.xlsx"])
def test_every_package_is_held_to_the_limit_and_a_damaged_one_is_reported(name, monkeypatch):
    content = STYLED[name]()
    assert "damaged" in read(name, content[: len(content) // 2])[1][0][1]
    monkeypatch.setattr("traversal.formats.source.MAX_UNPACKED", 100)
    assert "unpacks to more" in read(name, content)[1][0][1]
