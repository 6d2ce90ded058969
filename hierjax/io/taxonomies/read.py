"""Recognising the form of a taxonomy."""

from hierjax.errors import HierjaxError, check_choice, warn
from hierjax.io.files import PathLike, read_text
from hierjax.io.lists import without_fences
from hierjax.io.taxonomies.draft import Draft
from hierjax.io.taxonomies.json_values import looks_like_json, parse_json
from hierjax.io.taxonomies.markup import first_tag, parse_xml
from hierjax.io.taxonomies.mulan import read_mulan
from hierjax.io.taxonomies.nested import read_nested
from hierjax.io.taxonomies.obo import looks_like_obo, read_obo
from hierjax.io.taxonomies.owl import read_owl, read_owl_xml
from hierjax.io.taxonomies.plain import read_plain
from hierjax.io.taxonomies.rcv1 import looks_like_rcv1, read_rcv1
from hierjax.io.taxonomies.rdf import (
    is_json_ld,
    json_ld_statements,
    looks_like_turtle,
    turtle_statements,
    xml_statements,
)
from hierjax.io.taxonomies.skos import is_skos, read_skos
from hierjax.io.taxonomies.statements import Statements
from hierjax.labels.space import Taxonomy

# The forms that may be taken for one another. All others show what they are.
FORMS = ("edges", "children", "parents", "paths", "outline", "numbers")


def is_taxonomy(head: str) -> bool:
    """Whether a file that starts so is surely a taxonomy, and not a file of examples."""
    tests = looks_like_obo, looks_like_rcv1, looks_like_turtle
    return any(test(head) for test in tests) or first_tag(head) in ("labels", "RDF", "Ontology")


def read_taxonomy(path: PathLike, form: str | None = None, encoding: str | None = None) -> Taxonomy:
    """Reads a taxonomy in the form that its content shows. `form` settles what is ambiguous."""
    if form is not None:
        check_choice("hierarchy_format", form, FORMS)
    return _draft(without_fences(read_text(path, encoding)), str(path), form).finished()


def _draft(text: str, path: str, form: str | None) -> Draft:
    if looks_like_obo(text):
        return read_obo(text, path)
    if looks_like_rcv1(text):
        return read_rcv1(text, path)
    if looks_like_turtle(text):
        return _from_rdf(turtle_statements(text, path))
    if looks_like_json(text):
        value = parse_json(text, path)
        if is_json_ld(value):
            return _from_rdf(json_ld_statements(value, path))
        return read_nested(value, path, form)
    if text.lstrip().startswith(("<?xml", "<!")) or (first_tag(text) and "</" in text):
        return _from_xml(text, path)
    draft = read_plain(text, path, form)
    if len(draft.nodes) > 1 and not draft.edges and form is None:
        warn(f"{path}: no node has a parent; if some should, give --hierarchy_format")
    return draft


def _from_xml(text: str, path: str) -> Draft:
    root = parse_xml(text, path)
    match tag := first_tag(text):
        case "labels":
            return read_mulan(root, path)
        case "RDF":
            return _from_rdf(xml_statements(root, path))
        case "Ontology":
            return read_owl_xml(root, path)
    raise HierjaxError(
        f"{path}: XML that starts with <{tag:.60}> is not read; give RDF/XML, OWL/XML or Mulan's "
        "<labels>"
    )


def _from_rdf(statements: Statements) -> Draft:
    return read_skos(statements) if is_skos(statements) else read_owl(statements)
