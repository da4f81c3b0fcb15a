"""Small binary files, built here so that their content is plain to see, and ways to run a reader on a file."""

import io
import struct
import zipfile
from datetime import UTC

from traversal import formats
from traversal.formats.source import Source


def _run(name, content):
    source = Source(name, content.encode() if isinstance(content, str) else content, zone=UTC)
    return list(formats.FileReaders().read(source)), source


def read(name, content):
    documents, source = _run(name, content)
    return documents, source.problems


def omissions(name, content):
    return _run(name, content)[1].omissions


def chunks(name, content):
    documents, problems = read(name, content)
    assert not problems
    return [chunk for document in documents for chunk in document.chunks]


def bodies(name, content):
    """The searchable lines of a file."""
    return [line for chunk in chunks(name, content) for line in chunk.body.split("\n") if line]


def zipped(files):
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return data.getvalue()


def at(x, y, text, size=12):
    """A line of a PDF page, so many points from its left and its top."""
    return f"BT /F {size} Tf {x} {800 - y} Td ({text}) Tj ET\n"


def rule(x1, y1, x2, y2):
    return f"{x1} {800 - y1} m {x2} {800 - y2} l S\n"


def pdf(*pages, title=None, fields=None):
    """Each page is a text, or what `at` and `rule` give. `fields` are filled in on the first."""
    import pypdf
    from pypdf import generic

    def entries(**values):
        named = {key: generic.NameObject(f"/{v}") if type(v) is str else v for key, v in values.items()}
        return generic.DictionaryObject({generic.NameObject(f"/{key}"): value for key, value in named.items()})

    writer, data = pypdf.PdfWriter(), io.BytesIO()
    for text in pages:
        page, content = writer.add_blank_page(600, 800), generic.DecodedStreamObject()
        content.set_data((text if "Tj" in text else at(50, 200, text)).encode())
        font = entries(Type="Font", Subtype="Type1", BaseFont="Helvetica")
        page[generic.NameObject("/Resources")] = entries(Font=entries(F=font))
        page.replace_contents(content)
    widgets = generic.ArrayObject()
    for name, value in (fields or {}).items():
        texts = {"T": generic.TextStringObject(name), "V": generic.TextStringObject(value)}
        widget = entries(Type="Annot", Subtype="Widget", FT="Tx", Rect=generic.RectangleObject((9, 9, 99, 29)), **texts)
        widgets.append(writer.add_annotation(0, widget).indirect_reference)
    if fields:
        writer.root_object[generic.NameObject("/AcroForm")] = entries(Fields=widgets)
    if title:
        writer.add_metadata({"/Title": title, "/CreationDate": "D:20230504101500Z'"})
    writer.write(data)
    return data.getvalue()


_OFFICE = "http://schemas.openxmlformats.org/officeDocument/2006"
_WORD = f'xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main" xmlns:m="{_OFFICE}/math"'


def run(text, properties=""):
    return f'<w:r><w:rPr>{properties}</w:rPr><w:t xml:space="preserve">{text}</w:t></w:r>'


def paragraph(*runs, properties=""):
    content = "".join(one if one.startswith("<") else run(one) for one in runs)
    return f"<w:p><w:pPr>{properties}</w:pPr>{content}</w:p>"


def word(body, **parts):
    """A DOCX file. `parts` are the content of others, such as `numbering` or `footer1`."""
    files = {f"word/{name}.xml": f"<w:{name} {_WORD}>{content}</w:{name}>" for name, content in parts.items()}
    return zipped({"word/document.xml": f"<w:document {_WORD}><w:body>{body}</w:body></w:document>", **files})


def docx(heading, text):
    return word(paragraph(heading, properties='<w:pStyle w:val="Heading2"/>') + paragraph(text))


def open_document(kind, body):
    """An ODT file for the kind `text`, or an ODS file for `spreadsheet`. It has the styles `up` and `gone`."""
    spaces = " ".join(
        f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"'
        for name in ("office", "text", "table", "style")
    )
    styles = "".join(
        f'<style:style style:name="{name}" style:family="text"><style:text-properties style:{effect}/></style:style>'
        for name, effect in (("up", 'text-position="super 58%"'), ("gone", 'text-line-through-style="solid"'))
    )
    content = (
        f"<office:document-content {spaces}><office:automatic-styles>{styles}</office:automatic-styles>"
        f"<office:body><office:{kind}>{body}</office:{kind}></office:body></office:document-content>"
    )
    manifest = '<manifest:manifest xmlns:manifest="urn:oasis:names:tc:opendocument:xmlns:manifest:1.0"/>'
    mimetype = f"application/vnd.oasis.opendocument.{kind}"
    return zipped({"mimetype": mimetype, "content.xml": content, "META-INF/manifest.xml": manifest})


def xlsx(fill):
    """A workbook that `fill` has written, through XlsxWriter."""
    import xlsxwriter

    data = io.BytesIO()
    with xlsxwriter.Workbook(data, {"in_memory": True}) as book:
        fill(book)
    return data.getvalue()


def pptx(fill):
    """A presentation that `fill` has written, through python-pptx."""
    from pptx import Presentation

    deck, data = Presentation(), io.BytesIO()
    fill(deck)
    deck.save(data)
    return data.getvalue()


def epub(heading, text):
    package = (
        '<package xmlns:dc="http://purl.org/dc/elements/1.1/"><metadata><dc:title>Book</dc:title></metadata>'
        '<manifest><item id="c" href="c.xhtml"/></manifest><spine><itemref idref="c"/></spine></package>'
    )
    return zipped(
        {
            "META-INF/container.xml": '<container><rootfile full-path="book/p.opf"/></container>',
            "book/p.opf": package,
            "book/c.xhtml": f"<html><body><h2>{heading}</h2><p>{text}</p></body></html>",
        }
    )


def xls(fill):
    """A workbook in Excel's old format that `fill` has written, through xlwt."""
    import xlwt

    book, data = xlwt.Workbook(), io.BytesIO()
    fill(book)
    book.save(data)
    return data.getvalue()


def scan(*lines):
    """A picture of some lines of print. A line may be a list of cells."""
    from PIL import Image, ImageDraw, ImageFont

    picture = Image.new("RGB", (900, 1200), "white")
    for row, line in enumerate(lines):
        for column, text in enumerate([line] if isinstance(line, str) else line):
            ImageDraw.Draw(picture).text((60 + 280 * column, 80 + 50 * row), text, "black", ImageFont.load_default(30))
    return picture


def saved(picture, kind):
    data = io.BytesIO()
    picture.save(data, kind)
    return data.getvalue()


def msg(sender, subject, body):
    """A mail in Outlook's format, sent on 2 March 2024."""
    return outlook_item({0x0C1A: sender, 0x0C1F: "a@example.org", 0x0037: subject, 0x1000: body, 0x001A: "IPM.Note"})


def outlook_item(texts, code_page=None):
    """Its texts by their ids, in Unicode or in the code page in which it was sent."""
    kind, encoding = ("001E", f"cp{code_page}") if code_page else ("001F", "utf-16-le")
    streams = {f"__substg1.0_{id:04X}{kind}": text.encode(encoding) for id, text in texts.items()}
    table = struct.pack("<HHIQ", 0x40, 0x39, 6, 133538544000000000) + struct.pack("<HHIQ", 3, 0x3FDE, 6, code_page or 0)
    return _compound_file({**streams, "__properties_version1.0": bytes(32) + table})


def _compound_file(streams):
    """The container of MSG files, in sectors of 4,096 bytes, with every stream in 64-byte sectors."""
    end, free = 0xFFFFFFFE, 0xFFFFFFFF

    def entry(name, kind, sibling, child, start, size):
        head = struct.pack("<64sHBBIII", name.encode("utf-16-le"), 2 * len(name) + 2, kind, 1, free, sibling, child)
        return head + struct.pack("<36xIQ", start, size)

    def table(numbers):
        return struct.pack(f"<{len(numbers)}I", *numbers).ljust(4096, b"\xff")

    content, chains, entries = b"", [], b""
    names = sorted(streams, key=lambda name: (len(name), name.upper()))
    for number, name in enumerate(names, 1):
        start, count = len(chains), -(-len(streams[name]) // 64)
        chains += [*range(start + 1, start + count), end]
        content += streams[name].ljust(64 * count, b"\0")
        entries += entry(name, 2, number + 1 if number < len(names) else free, free, start, len(streams[name]))
    header = bytes.fromhex("d0cf11e0a1b11ae1") + bytes(16)
    header += struct.pack("<HHHHH6xIIIIIIIIII", 0x3E, 4, 0xFFFE, 12, 6, 1, 1, 1, 0, 4096, 2, 1, end, 0, 0)
    directory = entry("Root Entry", 5, free, 1, 3, len(content)) + entries
    sectors = [header.ljust(512, b"\xff"), table([0xFFFFFFFD, end, end, end]), directory, table(chains), content]
    return b"".join(sector.ljust(4096, b"\0") for sector in sectors)
