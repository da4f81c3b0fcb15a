"""Small binary files, built here so that their content is plain to see."""

import io
import zipfile


def _zip(files):
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return data.getvalue()


def pdf(*pages):
    import pypdf
    from pypdf.generic import DecodedStreamObject, DictionaryObject, NameObject

    def entries(**values):
        named = {key: NameObject(f"/{v}") if isinstance(v, str) else v for key, v in values.items()}
        return DictionaryObject({NameObject(f"/{key}"): value for key, value in named.items()})

    writer, data = pypdf.PdfWriter(), io.BytesIO()
    for text in pages:
        page, content = writer.add_blank_page(600, 800), DecodedStreamObject()
        content.set_data(f"BT /F 12 Tf 50 700 Td ({text}) Tj ET".encode())
        font = entries(Type="Font", Subtype="Type1", BaseFont="Helvetica")
        page[NameObject("/Resources")] = entries(Font=entries(F=font))
        page.replace_contents(content)
    writer.write(data)
    return data.getvalue()


def docx(heading, text):
    main = 'xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main"'
    styled = f'<w:p><w:pPr><w:pStyle w:val="Heading2"/></w:pPr><w:r><w:t>{heading}</w:t></w:r></w:p>'
    body = f"<w:document {main}><w:body>{styled}<w:p><w:r><w:t>{text}</w:t></w:r></w:p></w:body></w:document>"
    return _zip({"word/document.xml": body})


def epub(heading, text):
    package = (
        '<package xmlns:dc="http://purl.org/dc/elements/1.1/"><metadata><dc:title>Book</dc:title></metadata>'
        '<manifest><item id="c" href="c.xhtml"/></manifest><spine><itemref idref="c"/></spine></package>'
    )
    return _zip(
        {
            "META-INF/container.xml": '<container><rootfile full-path="book/p.opf"/></container>',
            "book/p.opf": package,
            "book/c.xhtml": f"<html><body><h2>{heading}</h2><p>{text}</p></body></html>",
        }
    )
