"""XML that can neither reach outside its file nor grow without bound."""

import re
from typing import Any, NoReturn
from xml.etree import ElementTree
from xml.parsers import expat

from hierjax import limits
from hierjax.errors import HierjaxError
from hierjax.io.taxonomies.builder import Builder

_PROLOGUE = re.compile(
    r"(?:\s++|<\?.*?\?>|<!--.*?-->|<!DOCTYPE[^\[>]*+(?:\[.*?\]\s*+)?>)*+", re.DOTALL
)
_START_TAG = re.compile(r"<(?:[\w.-]++:)?([\w.-]++)(?:\s*+/?>|\s++[\w:.-]++\s*+=)")
_PREDEFINED = dict.fromkeys(["amp", "lt", "gt", "quot", "apos"], 1)


def first_tag(text: str) -> str:
    """The name of the first element without its prefix, or "" if the text is not XML."""
    prologue = _PROLOGUE.match(text)
    tag = prologue and _START_TAG.match(text, prologue.end())
    return tag[1] if tag else ""


def local_name(element: ElementTree.Element) -> str:
    """An element's name without its namespace."""
    return element.tag.rpartition("}")[2]


def parse_xml(text: str, path: str) -> ElementTree.Element:
    """The root element. Entities that the file itself defines are replaced; others are errors."""
    return _Parser(path).parse(text)


class _Parser:
    def __init__(self, path: str) -> None:
        self.path, self.depth, self.lengths = path, 0, dict(_PREDEFINED)
        self.builder = ElementTree.TreeBuilder()
        self.expat = expat.ParserCreate(namespace_separator="}")
        self.expat.buffer_text = True
        self.expat.StartElementHandler = self.start
        self.expat.EndElementHandler = self.end
        self.expat.CharacterDataHandler = self.builder.data
        self.expat.EntityDeclHandler = self.declare_entity
        self.expat.AttlistDeclHandler = self.declare_attribute
        self.expat.NotStandaloneHandler = lambda: self.refuse(
            "the DOCTYPE refers to an external definition, which is never opened; remove it"
        )

    def parse(self, text: str) -> ElementTree.Element:
        try:
            self.expat.Parse(text.lstrip() if text.lstrip().startswith("<?") else text, True)
        except expat.ExpatError as error:
            self.refuse(f"not valid XML: {expat.ErrorString(error.code)}")
        return self.builder.close()

    def refuse(self, cause: str) -> NoReturn:
        raise HierjaxError(f"{self.path}, line {self.expat.CurrentLineNumber}: {cause}") from None

    def start(self, tag: str, attributes: dict[str, str]) -> None:
        self.depth += 1
        if self.depth > (most := 2 * limits.DEPTH + 2):  # in RDF a level takes two elements
            self.refuse(f"elements are nested deeper than the limit of {most}")
        self.builder.start(_braced(tag), {_braced(key): value for key, value in attributes.items()})

    def end(self, tag: str) -> None:
        self.depth -= 1
        self.builder.end(_braced(tag))

    def declare_entity(self, name: str, is_parameter: bool, value: str | None, *_: Any) -> None:
        """No entity may be much longer than a reference to it, so the whole stays in proportion."""
        if value is None or is_parameter:
            kind = "external" if value is None else "parameter"
            self.refuse(
                f"the {kind} entity {name!r:.60} is never read; write its text in its place"
            )
        inner = re.findall(r"&([^#&;]++);", value)
        if not self.lengths.keys() >= {*inner}:
            self.refuse(f"the entity {name!r:.60} uses one that is not defined before it")
        self.lengths[name] = len(value) + sum(map(self.lengths.__getitem__, inner))
        if self.lengths[name] > (most := limits.EXPANSION * len(f"&{name};")):
            self.refuse(f"the entity {name!r:.60} expands past the limit of {most:,} characters")

    def declare_attribute(self, _: str, name: str, __: str, default: str | None, ___: int) -> None:
        if default is not None:  # it would be copied into any number of elements
            self.refuse(f"the DOCTYPE gives {name!r:.60} a default; write it in the elements")


def _braced(name: str) -> str:
    """A name as ElementTree writes it."""
    return "{" + name if "}" in name else name


def read_mulan(root: ElementTree.Element, path: str) -> Builder:
    """The labels in the file's order. Each is a column of the ARFF file, so none is the root."""
    builder = Builder(path, "Mulan's labels in XML", is_typed=False)
    waiting: list[tuple[str | None, ElementTree.Element]] = [(None, top) for top in reversed(root)]
    while waiting:
        parent, element = waiting.pop()
        if local_name(element) != "label" or not (name := element.get("name")):
            place = f"{path}, under {parent!r}" if parent else path
            raise HierjaxError(
                f'{place}: expected <label name="...">, but found <{local_name(element)}>'
                + " without a name" * (not element.get("name"))
            )
        builder.add(parent, name)
        waiting += [(name, child) for child in reversed(element)]
    return builder
