"""Parsing XML within limits, and Mulan's list of labels in it."""

import re
from xml.etree import ElementTree

from hierjax import limits
from hierjax.errors import HierjaxError
from hierjax.io.taxonomies.builder import Builder

_PROLOGUE = re.compile(
    r"(?:\s++|<\?.*?\?>|<!--.*?-->|<!DOCTYPE[^\[>]*+(?:\[.*?\]\s*+)?>)*+", re.DOTALL
)
_START_TAG = re.compile(r"<(?:[\w.-]++:)?([\w.-]++)(?:\s*+/?>|\s++[\w:.-]++\s*+=)")
# Expat bounds entities, and opens no external one. But it copies an attribute's default into any
# number of elements, and silently skips the entities that an unread definition might have declared.
_REFUSED_DECLARATIONS = {
    r"""<!ATTLIST\s[^<>"']*+["']""": "gives an attribute a default; write it in the elements",
    r"<!DOCTYPE\s++[^\s<>\[]++\s++(?:SYSTEM|PUBLIC)|<!ENTITY\s++%": (
        "refers to an external definition or a parameter entity, which is never read; remove it"
    ),
}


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
    for pattern, problem in _REFUSED_DECLARATIONS.items():
        if found := re.search(pattern, text):
            line = text.count("\n", 0, found.start()) + 1
            raise HierjaxError(f"{path}, line {line}: the DOCTYPE {problem}")
    try:
        root = ElementTree.fromstring(text.lstrip() if text.lstrip().startswith("<?") else text)
    except ElementTree.ParseError as error:
        cause = str(error).rpartition(": line")[0]
        raise HierjaxError(f"{path}, line {error.position[0]}: not valid XML: {cause}") from None
    level, most = [root], 2 * limits.DEPTH + 2  # in RDF a level takes two elements
    for _ in range(most):
        if not (level := [child for element in level for child in element]):
            return root
    raise HierjaxError(f"{path}: elements are nested deeper than the limit of {most}")


def read_mulan(root: ElementTree.Element, path: str) -> Builder:
    """Reads nested `<label name="...">` elements. Each is an ARFF column, so none is the root."""
    builder = Builder(path, "Mulan's labels in XML", is_typed=False)
    waiting: list[tuple[str | None, ElementTree.Element]] = [(None, top) for top in reversed(root)]
    while waiting:
        parent, element = waiting.pop()
        if local_name(element) != "label" or not (name := element.get("name")):
            place = f"{path}, under {parent!r}" if parent else path
            found = f"<{local_name(element)}>"
            if not element.get("name"):
                found += " without a name"
            raise HierjaxError(f'{place}: expected <label name="...">, but found {found}')
        builder.add(parent, name)
        waiting += [(name, child) for child in reversed(element)]
    return builder
