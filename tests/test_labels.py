"""Sheets and forms as people lay them out. No value may get another's label."""

from datetime import date

import pytest
import samples
import xlwt
from samples import bodies, chunks, omissions, paragraph


def sheet(rows, more=lambda book, sheet: None):
    """A workbook of some rows, with their cells parted by `|`."""

    def fill(book):
        own = book.add_worksheet("Farm")
        for number, row in enumerate(rows.split("\n")):
            own.write_row(number, 0, [int(cell) if cell.isdigit() else cell.strip() for cell in row.strip().split("|")])
        more(book, own)

    return samples.xlsx(fill)


BLOCKS = """SOLD||||KEPT
            Crop|Sacks|||Breed|Head
            Rye|31|||Soay|12
            Oats|18|||Jacob|7
            Peas|9

            SEED
            Crop|Sacks
            Rye|4
            Oats|2"""


def test_each_block_has_its_own_header_and_title():
    found = [(cut.heading, cut.body) for cut in chunks("a.xlsx", sheet(BLOCKS))]
    assert found[2:] == [
        ("Farm > SOLD", "Crop: Peas; Sacks: 9"),
        ("Farm > SEED", "Crop: Rye; Sacks: 4"),
        ("Farm > SEED", "Crop: Oats; Sacks: 2"),
        ("Farm > KEPT", "Breed: Soay; Head: 12"),
        ("Farm > KEPT", "Breed: Jacob; Head: 7"),
    ]


def test_query_sees_the_same_blocks(memory, tmp_path):
    (tmp_path / "year.xlsx").write_bytes(sheet(BLOCKS))
    memory.add(tmp_path / "year.xlsx")
    totals = "SELECT (SELECT sum(Sacks) FROM year_Farm_SOLD), (SELECT sum(Sacks) FROM year_Farm_SEED)"
    assert memory.query(totals).rows == [(58, 6)]


@pytest.mark.parametrize(
    ("rows", "wanted"),
    [
        ("Crop|Field||Sown|Cut\nRye|Top||3|9\nOats|Low||4|8", "Crop: Oats; Field: Low; Sown: 4; Cut: 8"),
        ("Crop||2024|2025\nRye||30|90\nOats||40|80", "Crop: Oats; 2024: 40; 2025: 80"),
        ("Crop|Sacks||Remark\nRye|3\nOats|4||damp", "Crop: Oats; Sacks: 4; Remark: damp"),
        ("Buyer|Hale Mill|Lorry|No 4\nCrop|Sacks|Price|Sum\nRye|3|9|27\nOats|4|8|32", "Buyer: Hale Mill; Lorry: No 4"),
        (
            "Buyer|Hale|Lorry|No 4\nCrop|Sacks|Price|Sum\nRye|3|9|27\nOats|4|8|32",
            "Crop: Rye; Sacks: 3; Price: 9; Sum: 27",
        ),
        ("Buyer|Hale Mill\nPaid|Cash\nCrop|Sacks|Price\nRye|3|9\nOats|4|8", "Crop: Rye; Sacks: 3; Price: 9"),
        (
            "Crop|Sacks|Price\nRye|unknown|later\nOats|4|8\nPeas|5|7\nHay|1|2\nKale|3|4",
            "Crop: Oats; Sacks: 4; Price: 8",
        ),
        ("Barn|Crop|Sacks\nEast|Rye|3\n|Oats|4\nWest|Rye|5\n|Oats|6\n|Total|18", "Barn: West; Crop: Oats; Sacks: 6"),
        ("Barn|Crop|Sacks\nEast|Rye|3\n|Oats|4\nWest|Rye|5\n|Oats|6\n|Total|18", "Crop: Total; Sacks: 18"),
        ("In|Out|What\n40||Rye\n|9|Twine\n55||Oats\n|7|Nails", "Out: 9; What: Twine"),
        ("Firm|Who|Phone\nMill|Ada|11\n|Mum|12\nYard|Bo|13\nShop|Cy|14\n|Vet|15", "Who: Mum; Phone: 12"),
        ("Crop|Sacks|Price|Sum\nRye|3|9|27\nOats|4|8|32\nHay|1|1|1\n||Tax|6", "Tax: 6"),
        ("Who|Mon|Tue\nAda|Milk|Feed\nBo|Feed|Milk\n\nCy||Milk\nDi||Feed", "Who: Di; Tue: Feed"),
        ("Who|Job||Boss|Pay\nAda|Cook||Di|9\nBo|Hand\nCy|Hand||Di|7", "Who: Cy; Job: Hand; Boss: Di; Pay: 7"),
        ("Lot|Crop|Sacks\nA|Rye|3\nB|Oats|4\n|Peas|5\nD|Hay|6", "Crop: Peas; Sacks: 5"),
        ("Crop|Spring||Autumn\n|Sown|Cut|Sown|Cut\nRye|1|2|3|4\nHay|5|6|7|8", "Autumn Sown: 3; Autumn Cut: 4"),
        ("Rye|7|dry\nOats|some|wet\nPeas|few|wet", "A2: Oats; B2: some; C2: wet"),
    ],
)
def test_a_row_gets_its_own_labels_or_none(rows, wanted):
    assert any(body == wanted or body.endswith(f"Spring Cut: 2; {wanted}") for body in bodies("a.xlsx", sheet(rows)))


def test_a_hidden_column_is_left_out_and_a_hidden_row_is_read():
    def hide(_, own):
        own.set_column(1, 1, options={"hidden": True})
        own.set_row(1, options={"hidden": True})

    book = sheet("Crop|Old|Price\nRye|5|7\nOats|6|8", hide)
    assert bodies("a.xlsx", book) == ["Crop: Rye; Price: 7", "Crop: Oats; Price: 8"]
    assert omissions("a.xlsx", book) == {"hidden columns"}


def test_signs_dates_comments_and_boxes_survive_their_formats():
    def more(book, own):
        own.write(1, 1, -40, book.add_format({"num_format": "0;[Red]0"}))
        own.write(1, 2, date(2025, 4, 9), book.add_format({"num_format": 31}))
        own.write_comment("B2", "Hail")
        own.insert_textbox("E5", "Weighed wet.")

    found = [(cut.location, cut.body) for cut in chunks("a.xlsx", sheet("Crop|Gain|Cut\nRye", more))]
    assert found[0] == ("sheet Farm, row 2", "Crop: Rye; Gain: -40; Cut: 2025-04-09")
    assert set(found[1:]) == {("sheet Farm, comment on B2", "On B2: Hail"), ("sheet Farm, text box", "Weighed wet.")}


def test_an_old_workbook_loses_what_is_struck_out_or_hidden():
    def fill(book):
        own = book.add_sheet("Farm")
        for column, cell in enumerate(["Crop", "Was", "Price", "Cost"]):
            own.write(0, column, cell)
        own.write_rich_text(1, 0, ["Rye", (" or oats", xlwt.easyfont("struck_out on"))])
        own.write(1, 1, 5, xlwt.easyxf("font: struck_out on")), own.write(1, 2, 7), own.write(1, 3, 2)
        own.col(3).hidden = True

    assert bodies("a.xls", samples.xls(fill)) == ["Crop: Rye; Price: 7"]
    assert omissions("a.xls", samples.xls(fill)) == {"struck-out text", "hidden columns"}


def test_a_word_table_of_fields_has_no_header():
    rows = [("Skipper", "Ada Finch"), ("Mate", "Bo Lund"), ("Berth", "North")]
    cells = "".join(f"<w:tr><w:tc>{paragraph(a)}</w:tc><w:tc>{paragraph(b)}</w:tc></w:tr>" for a, b in rows)
    assert bodies("a.docx", samples.word(f"<w:tbl>{cells}</w:tbl>")) == [f"{a}: {b}" for a, b in rows]


DROP_DOWN = """<w:r><w:fldChar w:fldCharType="begin"><w:ffData><w:ddList><w:result w:val="1"/><w:listEntry w:val="Day"/>
<w:listEntry w:val="Night"/></w:ddList></w:ffData></w:fldChar></w:r><w:r><w:fldChar w:fldCharType="end"/></w:r>"""
UNFILLED = f"<w:sdt><w:sdtPr><w:showingPlcHdr/></w:sdtPr><w:sdtContent>{samples.run('Choose')}</w:sdtContent></w:sdt>"


@pytest.mark.parametrize(
    ("runs", "wanted"),
    [
        (["Berth: ☐ North ☒ South ☐ Quay"], "Berth: South. Not ticked: North, Quay."),
        (["Insured: Yes ☐ No ☒"], "Insured: No. Not ticked: Yes."),
        (["☐ Shore power"], "Shore power (not ticked)"),
        (["Watch: ", DROP_DOWN], "Watch: Night"),
        (["Watch: ", UNFILLED], "Watch:"),
    ],
)
def test_a_form_is_read_by_what_was_chosen(runs, wanted):
    assert bodies("a.docx", samples.word(paragraph(*runs))) == [wanted]
