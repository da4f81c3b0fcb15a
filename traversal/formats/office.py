"""What the readers of office files share: the XML parts of a package, and anydoc's model of a document.

anydoc reads numbering, equations and number formats, but passes over some things that change the meaning. So a reader
first edits the XML, to put those into a form that anydoc keeps.
"""

import io
import posixpath
import re
import zipfile
from collections.abc import Iterator
from datetime import date

import anydoc
from lxml import etree

from traversal.formats import blocks
from traversal.formats.source import PASSWORD, STRUCK_TEXT, Source, Unreadable
from traversal.text.dates import parse_date

Element = etree._Element

RAISE, LOWER = "\U000f0000", "\U000f0001"
"""Private characters that stand around a superscript on its way through anydoc."""
_RAISED = re.compile(f"{RAISE}([^{RAISE}{LOWER}]*){LOWER}")
_TEXT_PARTS = (".xml", ".rels", "mimetype")


def parse_xml(data: bytes) -> Element:
    """Parses a part, without following any entity or address in it."""
    return etree.fromstring(data, etree.XMLParser(resolve_entities=False, no_network=True, huge_tree=True))


class Package:
    """A zip file of XML parts, which can be edited and packed again."""

    def __init__(self, source: Source, data: bytes | None = None) -> None:
        """`data` stands in for the file's own."""
        self._archive = source.archive(data)
        self._parsed: dict[str, Element] = {}

    def parts(self, pattern: str) -> Iterator[Element]:
        """The root of each part whose name fits a regular expression. Edits to it are kept."""
        for name in self._archive.namelist():
            if re.fullmatch(pattern, name):
                if name not in self._parsed:
                    self._parsed[name] = parse_xml(self._archive.read(name))
                yield self._parsed[name]

    def elements(self, pattern: str, *tags: str) -> list[Element]:
        """The elements with any of these tags, in any namespace, in the parts whose names fit."""
        return [element for part in self.parts(pattern) for element in part.iter(*(f"{{*}}{tag}" for tag in tags))]

    def related(self, part: str) -> dict[str, str]:
        """The names of the XML parts that a part refers to, by the ids that it has for them."""
        folder, name = posixpath.split(part)
        targets = {}
        for link in self.elements(re.escape(f"{folder}/_rels/{name}.rels"), "Relationship"):
            targets[attribute(link, "Id")] = posixpath.normpath(posixpath.join("/", folder, attribute(link, "Target")))
        return {id: target.lstrip("/") for id, target in targets.items() if target.endswith(".xml")}

    def has(self, pattern: str) -> bool:
        """Whether any part's name fits a regular expression."""
        return any(re.fullmatch(pattern, name) for name in self._archive.namelist())

    def day(self) -> date | None:
        """When the file says that it was made."""
        created = self.elements(r"docProps/core\.xml|meta\.xml", "created", "creation-date")
        return parse_date(created[0].text or "", whole=True) if created else None

    def packed(self) -> bytes:
        """The file with its edits. Pictures and other binary parts are emptied, since no reader uses them."""
        data = io.BytesIO()
        with zipfile.ZipFile(data, "w") as packed:
            for name in dict.fromkeys(self._archive.namelist()):
                if name in self._parsed:
                    packed.writestr(name, etree.tostring(self._parsed[name], encoding="utf-8"))
                else:
                    packed.writestr(name, self._archive.read(name) if name.endswith(_TEXT_PARTS) else b"")
        return data.getvalue()


def attribute(element: Element | None, name: str) -> str:
    """An attribute's value in any namespace, or "" if the element or the attribute is missing."""
    attributes = element.attrib.items() if element is not None else []
    return next((str(value) for key, value in attributes if str(key).rpartition("}")[2] == name), "")


def is_on(switch: Element | None) -> bool:
    """Whether an element such as `<strike/>` is there and not turned off."""
    return switch is not None and attribute(switch, "val") not in ("0", "false", "off")


def all_text(element: Element) -> str:
    """The text inside an element."""
    return "".join(map(str, element.itertext()))


def replace_content(element: Element, text: str) -> None:
    """Puts a text in the place of all that an element holds."""
    del element[:]
    element.text = text


def mark_open_document(source: Source, package: Package) -> None:
    """Prepares an ODT or ODS file: its superscripts are marked, and its struck-out text is taken out."""
    raised, struck = set(), set()
    for properties in package.elements(r"(content|styles)\.xml", "text-properties"):
        style = attribute(properties.getparent(), "name")
        if re.match(r"super|[1-9]", attribute(properties, "text-position")):
            raised.add(style)
        if attribute(properties, "text-line-through-style") not in ("", "none"):
            struck.add(style)
    for element in package.elements(r"content\.xml", "span", "p", "table-cell"):
        style = attribute(element, "style-name")
        if style and style in struck and all_text(element).strip():
            source.omissions.add(STRUCK_TEXT)
            element.attrib.clear()
            replace_content(element, "")
        elif style and style in raised and element.find(".//{*}note") is None:
            replace_content(element, f"{RAISE}{all_text(element)}{LOWER}")


def with_superscripts(text: str) -> str:
    """Writes out the superscripts that were marked with `RAISE` and `LOWER`."""
    # A word processor may split one superscript into several runs.
    text = text.replace(LOWER + RAISE, "")

    def write(raised: re.Match[str]) -> str:
        before = text[max(0, raised.start() - blocks.CONTEXT) : raised.start()]
        return blocks.written(before, raised[1]) + " " * raised[1].endswith(" ")

    return _RAISED.sub(write, text).replace(RAISE, "").replace(LOWER, "")


def convert(data: bytes) -> anydoc.Document:
    """Parses an office file, whatever its extension says."""
    try:
        return anydoc.to_document(data)
    except anydoc.EncryptedError as error:
        raise Unreadable(PASSWORD) from error
    except anydoc.ResourceLimitError as error:
        raise Unreadable(f"it is too large or nested too deep to unpack ({error.limit})") from error
    except anydoc.ConvertError as error:
        raise Unreadable(f"it is damaged or not what its extension says ({error})") from error
