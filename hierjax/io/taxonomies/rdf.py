"""SKOS thesauri and OWL ontologies, in Turtle, N-Triples, RDF/XML, JSON-LD and OWL/XML.

rdflib also opens URLs, so it is given only bytes that name nothing for it to fetch.
"""

import collections
import contextlib
import dataclasses
import json
import logging
import re
import warnings
from collections.abc import Iterable, Iterator
from typing import Any
from xml.etree import ElementTree

from hierjax.errors import HierjaxError, counted, listing, warn
from hierjax.io.taxonomies.builder import Builder
from hierjax.io.taxonomies.xml import local_name

# Statements about URIs, which SKOS and OWL share --------------------------------------------------

TYPE = "http://www.w3.org/1999/02/22-rdf-syntax-ns#type"
RDFS = "http://www.w3.org/2000/01/rdf-schema#"
OWL = "http://www.w3.org/2002/07/owl#"
SKOS = "http://www.w3.org/2004/02/skos/core#"


@dataclasses.dataclass
class Statements:
    """What a file says of named things, by predicate.

    Attributes:
        path: the file.
        syntax: its syntax, in words.
        links: (subject, object) pairs of URIs.
        texts: (subject, language, text) triples.
    """

    path: str
    syntax: str
    links: dict[str, list[tuple[str, str]]] = dataclasses.field(
        default_factory=lambda: collections.defaultdict(list)
    )
    texts: dict[str, list[tuple[str, str, str]]] = dataclasses.field(
        default_factory=lambda: collections.defaultdict(list)
    )

    def of_type(self, *types: str) -> set[str]:
        """The subjects that have any of these types."""
        return {subject for subject, kind in self.links[TYPE] if kind in types}

    def to_builder(self, kind: str, nodes: set[str], edges: Iterable[tuple[str, str]]) -> Builder:
        """These nodes with their labels, in the order of their URIs: RDF itself has no order."""
        builder = Builder(self.path, f"{kind} in {self.syntax}", is_typed=False)
        edges = sorted({*edges})
        nodes = nodes.union(*edges)
        deprecated = self._deprecated(nodes, edges)
        labels = self._labels()
        for node in sorted(nodes - deprecated):
            local = re.split("[#/]", node.rstrip("#/"))[-1]
            builder.add(None, node, labels[node][0] if labels[node] else local)
            for alias in (f"<{node}>", local, *labels[node]):
                builder.aliases[alias].add(node)
        for parent, child in edges:
            if child not in deprecated:
                builder.add(parent, child)
        for node, _, text in sorted(self.texts[SKOS + "altLabel"] + self.texts[SKOS + "notation"]):
            if node in builder.nodes:
                builder.aliases[text].add(node)
        for old, new in sorted(self.links["http://purl.org/dc/terms/isReplacedBy"]):
            if old in deprecated:
                builder.aliases[old].add(new)
        return builder

    def _labels(self) -> dict[str, list[str]]:
        """Each subject's preferred labels: in English, in no language, and then in the others."""
        labels = collections.defaultdict(list)
        for predicate in (SKOS + "prefLabel", RDFS + "label"):
            for node, _, text in sorted(
                self.texts[predicate], key=lambda it: (it[1].split("-")[0] != "en", it[1:])
            ):
                labels[node].append(text)
        return labels

    def _deprecated(self, nodes: set[str], edges: list[tuple[str, str]]) -> set[str]:
        """The deprecated nodes, but for those above a current one, which hold it in its place."""
        marked = {node for node, _, text in self.texts[OWL + "deprecated"] if text in ("true", "1")}
        deprecated = nodes & (marked | self.of_type(OWL + "DeprecatedClass"))
        parents, waiting = collections.defaultdict(list), [*nodes - deprecated]
        for parent, child in edges:
            parents[child].append(parent)
        while waiting:
            needed = deprecated.intersection(parents[waiting.pop()])
            deprecated -= needed
            waiting += needed
        if deprecated:
            warn(f"{self.path}: left out {counted(len(deprecated), 'deprecated node')}")
        return deprecated


# Parsing ------------------------------------------------------------------------------------------

_BASE = "file:///"  # of relative URIs, which would else depend on the working folder
_SKOS_XL = "http://www.w3.org/2008/05/skos-xl#"
_URI = r"<[^<>\s]*+>"
_TURTLE = re.compile(
    rf"(?:\s*+#.*\n)*+\s*+(?:(?i:@?prefix)\s++[\w.-]*+:\s*+{_URI}|(?i:@?base)\s++{_URI}"
    rf'|(?:{_URI}|_:\S++)\s++(?:<\w++:[^<>\s]++>|a)\s++(?:{_URI}|_:\w++|"(?:[^"\\\n]|\\.)*+"'
    rf"(?:@[\w-]++|\^\^{_URI})?)\s*+[.;,](?!\S))"
)


def looks_like_turtle(text: str) -> bool:
    """Whether the text starts as Turtle or N-Triples does, after any comments."""
    return bool(_TURTLE.match(text))


def read_turtle(text: str, path: str) -> Builder:
    """Reads Turtle, of which N-Triples is a part."""
    return _read_rdf(text.encode(), "turtle", Statements(path, "Turtle or N-Triples"))


def read_rdf_xml(root: ElementTree.Element, path: str) -> Builder:
    """Reads RDF/XML. It is written anew, so that rdflib meets no DOCTYPE and no entity."""
    return _read_rdf(ElementTree.tostring(root, "utf-8"), "xml", Statements(path, "RDF/XML"))


def is_json_ld(value: Any) -> bool:
    """Whether a JSON value is RDF."""
    first = value[0] if isinstance(value, list) and value else value
    return isinstance(first, dict) and not first.keys().isdisjoint(["@context", "@graph", "@id"])


def read_json_ld(value: Any, path: str) -> Builder:
    """Reads JSON-LD whose contexts are all written in the file."""
    waiting = [("", value)]
    while waiting:
        key, item = waiting.pop()
        if isinstance(item, dict):
            waiting += item.items()
        elif isinstance(item, list):
            waiting += [(key, member) for member in item]
        elif key in ("@context", "@import") and item is not None:
            raise HierjaxError(
                f"{path}: the context {item!r:.80} lies outside the file, and is never opened; "
                "write it into the file, or save the file as Turtle"
            )
    return _read_rdf(json.dumps(value).encode(), "json-ld", Statements(path, "JSON-LD"))


def _read_rdf(content: bytes, syntax: str, found: Statements) -> Builder:
    """Adds the statements to `found`, and reads them as SKOS, or failing that as OWL."""
    with _rdflib(found) as rdflib:
        graph = rdflib.Graph().parse(data=content, format=syntax, publicID=_BASE)
    literal_form = rdflib.URIRef(_SKOS_XL + "literalForm")
    for (subject, predicate, value), _ in graph.store.triples((None, None, None)):
        if not isinstance(subject, rdflib.URIRef):
            continue
        node, key = str(subject).removeprefix(_BASE), str(predicate)
        if key.startswith(_SKOS_XL):  # there a label is a thing of its own, which has a text
            key, value = key.replace(_SKOS_XL, SKOS), graph.value(value, literal_form)
        if isinstance(value, rdflib.URIRef):
            found.links[key].append((node, str(value).removeprefix(_BASE)))
        elif isinstance(value, rdflib.Literal) and (text := " ".join(str(value).split())):
            found.texts[key].append((node, (value.language or "").lower(), text))
    return _read_skos(found) or _read_owl(found)


@contextlib.contextmanager
def _rdflib(statements: Statements) -> Iterator[Any]:
    """The library, set neither to write out numbers such as 1e999999999 nor to log odd ones."""
    try:
        import rdflib
    except ImportError:
        raise HierjaxError(
            f"{statements.path}: SKOS and OWL need hierjax's `rdf` extra; run `pip install rdflib`"
        ) from None
    logger = logging.getLogger("rdflib.term")
    before = rdflib.NORMALIZE_LITERALS, logger.disabled
    rdflib.NORMALIZE_LITERALS, logger.disabled = False, True
    try:
        with warnings.catch_warnings(action="ignore"):
            yield rdflib
    except RecursionError:
        raise HierjaxError(f"{statements.path}: brackets are nested too deeply") from None
    except MemoryError:
        raise
    except Exception as error:  # on bad input, its parsers raise errors of any kind
        cause = " ".join(str(error).split())
        raise HierjaxError(
            f"{statements.path}: not valid {statements.syntax}: {cause:.200}"
        ) from None
    finally:
        rdflib.NORMALIZE_LITERALS, logger.disabled = before


# Thesauri in SKOS ---------------------------------------------------------------------------------


def _read_skos(statements: Statements) -> Builder | None:
    """The concepts, or None if the file is no thesaurus. Schemes and collections are no nodes."""
    concepts = statements.of_type(SKOS + "Concept")
    concepts |= {concept for _, concept in statements.links[SKOS + "hasTopConcept"]}
    concepts |= {concept for concept, _ in statements.links[SKOS + "topConceptOf"]}
    edges = _edges(statements)
    # A thesaurus may define a few classes, and an ontology a few concepts.
    if not edges and len(concepts) <= len(statements.links[RDFS + "subClassOf"]):
        return None
    builder = statements.to_builder("SKOS", concepts, edges)
    if concepts:
        builder.warn_of_undefined(concepts | {it[0] for it in statements.texts[SKOS + "prefLabel"]})
    return builder


def _edges(statements: Statements) -> list[tuple[str, str]]:
    """By `broader` and `narrower`, or if the file has neither, by their transitive forms."""
    for kind in ("", "Transitive"):
        upward = statements.links[f"{SKOS}broader{kind}"]
        downward = statements.links[f"{SKOS}narrower{kind}"]
        if upward or downward:
            break
    return [*downward, *((parent, child) for child, parent in upward)]


# The named classes of an ontology in OWL or RDFS --------------------------------------------------

_BUILT_IN = {OWL + "Thing", OWL + "Nothing", RDFS + "Resource"}
_XML = "{http://www.w3.org/XML/1998/namespace}"


def _read_owl(statements: Statements) -> Builder:
    """The classes, by `subClassOf`. Restrictions and other classes without a URI are no nodes."""
    pairs = statements.links[RDFS + "subClassOf"]
    classes = statements.of_type(OWL + "Class", RDFS + "Class").union(*pairs) - _BUILT_IN
    if not classes:
        raise HierjaxError(f"{statements.path}: has neither SKOS concepts nor OWL classes")
    if imported := sorted(other for _, other in statements.links[OWL + "imports"]):
        warn(f"{statements.path}: the ontologies that it imports are not read: {listing(imported)}")
    edges = [(parent, child) for child, parent in pairs if len({parent, child} & classes) == 2]
    builder = statements.to_builder("OWL", classes, edges)
    has_thing = any(parent == OWL + "Thing" for _, parent in pairs)
    return dataclasses.replace(builder, root=OWL + "Thing" if has_thing else "")


def read_owl_xml(root: ElementTree.Element, path: str) -> Builder:
    """Reads OWL's own XML, which is not RDF and so unknown to rdflib."""
    statements = Statements(path, "OWL/XML")
    base = root.get(_XML + "base", root.get("ontologyIRI", ""))
    prefixes = {"owl": OWL, "rdfs": RDFS, "skos": SKOS}
    prefixes |= {it.get("name", ""): it.get("IRI", "") for it in root if local_name(it) == "Prefix"}

    def uri(element: ElementTree.Element) -> str:
        text = element.get("IRI") or element.get("abbreviatedIRI") or (element.text or "").strip()
        prefix, colon, rest = text.partition(":")
        if "abbreviatedIRI" not in element.attrib and local_name(element) != "AbbreviatedIRI":
            return text if colon else base + text
        if prefix not in prefixes:
            raise HierjaxError(f"{path}: the prefix of {text!r:.60} is not defined")
        return prefixes[prefix] + rest

    for axiom in root:
        parts = [part for part in axiom if local_name(part) != "Annotation"]
        match local_name(axiom), *map(local_name, parts):
            case ["Import"]:
                statements.links[OWL + "imports"].append((base, uri(axiom)))
            case "SubClassOf", "Class", "Class":
                statements.links[RDFS + "subClassOf"].append((uri(parts[0]), uri(parts[1])))
            case "Declaration" | "SubClassOf", "Class", *_:
                statements.links[TYPE].append((uri(parts[0]), OWL + "Class"))
            case "AnnotationAssertion", _, _, "Literal" if text := (parts[2].text or "").strip():
                language = parts[2].get(_XML + "lang", "").lower()
                statements.texts[uri(parts[0])].append((uri(parts[1]), language, text))
    return _read_owl(statements)
