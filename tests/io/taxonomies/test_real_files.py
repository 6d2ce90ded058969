"""Real files, against counts that are made without the readers."""

import gzip
import re

import pytest
import rdflib

from hierjax.io.taxonomies.read import read_taxonomy

pytestmark = pytest.mark.slow


def id_edges(path):
    tree = read_taxonomy(path).hierarchy
    return {*tree.ids}, {
        (tree.ids[up], tree.ids[down]) for up, down in zip(*tree.edges, strict=True)
    }


def unpacked(path):
    return gzip.decompress(path.read_bytes()).decode()


@pytest.mark.parametrize("name", ["rcv1.taxonomy", "rcv1.topics.hier.orig", "label_index.tsv"])
def test_rcv1(name, data_dir):
    rows = [*map(str.split, (data_dir / "rcv1/label_index.tsv").read_text().splitlines()[1:])]
    pairs = {(parent, code) for _, code, parent in rows if parent != "Root"}
    assert id_edges(data_dir / "rcv1" / name) == ({code for _, code, _ in rows}, pairs)


def test_the_top_of_lshtc_is_kept(data_dir):
    path = data_dir / "formats/lshtc/clef_cat_hier.txt"
    pairs = {tuple(line.split()) for line in path.read_text().splitlines()}
    assert id_edges(path) == ({*path.read_text().split()}, pairs)


def test_mulan(data_dir):
    path = data_dir / "formats/mulan/hierarchical.xml"
    names = {*re.findall('name="(.*?)"', path.read_text())}
    assert id_edges(path) == (names, {(it.rpartition("/")[0], it) for it in names if "/" in it})


@pytest.mark.parametrize("name", ["goslim_generic", "heartjogging"])
def test_obo(name, data_dir):
    path = data_dir / f"formats/obo/{name}.obo.gz"
    terms = dict(re.findall(r"\[Term\]\nid: (\S+)\n((?:.+\n)*)", unpacked(path)))
    pairs = {(up, it) for it, rest in terms.items() for up in re.findall(r"\nis_a: (\S+)", rest)}
    assert id_edges(path) == ({*terms}, pairs)


@pytest.mark.parametrize(
    ("name", "kind", "link"),
    [
        ("skos/yso-archaeology.rdf", "skos:Concept", "skos:broader"),
        ("owl/protonust.owl", "owl:Class", "rdfs:subClassOf"),
    ],
)
def test_rdf(name, kind, link, data_dir):
    path = data_dir / f"formats/{name}.gz"
    graph = rdflib.Graph().parse(data=unpacked(path), format="xml")
    nodes = {str(node) for (node,) in graph.query(f"SELECT ?it {{ ?it a {kind} }}")}
    pairs = {(str(a), str(b)) for a, b in graph.query(f"SELECT ?up ?it {{ ?it {link} ?up }}")}
    assert id_edges(path) == (nodes, pairs)


def test_the_syntax_of_rdf_makes_no_difference(data_dir):
    turtle, xml = (
        read_taxonomy(data_dir / f"formats/skos/yso-archaeology.{it}.gz") for it in ("ttl", "rdf")
    )
    assert (turtle.hierarchy, [*turtle.aliases.items()]) == (xml.hierarchy, [*xml.aliases.items()])


def test_mesh(data_dir):
    path = data_dir / "mesh/mesh_tree_numbers.tsv.gz"
    rows = [line.split("\t") for line in unpacked(path).splitlines()[1:]]
    ids = {number: node for node, _, number in rows}
    pairs = {(ids[number[:-4]], node) for node, _, number in rows if "." in number}
    assert id_edges(path) == ({node for node, _, _ in rows}, pairs)
