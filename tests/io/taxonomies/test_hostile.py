"""Files that try to reach outside themselves, or to expand without end."""

import socket
import urllib.request
from pathlib import Path

import pytest

from hierjax import HierjaxError, HierjaxWarning
from hierjax.io.taxonomies.rdf import OWL, SKOS
from hierjax.io.taxonomies.read import read_taxonomy
from tests.io.taxonomies.writers import RDF

LAUGHS = '<!ENTITY e0 "ha">' + "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 9}">' for n in range(12))


@pytest.fixture(autouse=True)
def outside(write, monkeypatch):
    """The URL of a local file. To open any URL or socket fails the test."""

    def refuse(*arguments, **options):
        pytest.fail("a reader reached outside its file")

    for name in ("socket", "create_connection", "getaddrinfo"):
        monkeypatch.setattr(socket, name, refuse)
    monkeypatch.setattr(urllib.request.OpenerDirector, "open", refuse)
    return Path(write("outside", '{"@context": {}}')).resolve().as_uri()


def thesaurus(doctype, label):
    return (
        f'<!DOCTYPE r:RDF {doctype}><r:RDF xmlns:r="{RDF}" xmlns="{SKOS}">'
        f'<Concept r:about="#a"><prefLabel>{label}</prefLabel></Concept></r:RDF>'
    )


@pytest.mark.parametrize(
    ("doctype", "message"),
    [
        ('[<!ENTITY e12 SYSTEM "URL">]', "undefined entity"),
        ('[<!ENTITY % p SYSTEM "URL"> %p;]', "never read"),
        ("""[<!ENTITY % p "<!ENTITY e12 'x'>"> %p;]""", "parameter entity"),
        ('SYSTEM "URL"', "external definition"),
        (f"[{LAUGHS}]", "amplification"),
        (f'[<!ENTITY e0 "{"x" * 50_000}"><!ENTITY e12 "{"&e0;" * 5000}">]', "amplification"),
        ('[<!ENTITY e12 "&e12;">]', "recursive entity"),
        ('[<!ATTLIST Concept note CDATA "x">]', "a default"),
    ],
    ids=range(8),
)
def test_entities(doctype, message, outside, write):
    with pytest.raises(HierjaxError, match=f"a, line 1: .*{message}"):
        read_taxonomy(write("a", thesaurus(doctype.replace("URL", outside), "&e12;")))


def test_nothing_is_included(outside, write):
    include = f'<include xmlns="http://www.w3.org/2001/XInclude" href="{outside}" parse="text"/>'
    with pytest.raises(HierjaxError, match="found <include>"):
        read_taxonomy(write("a", f"<labels>{include}</labels>"))


def test_nothing_is_imported(outside, write):
    with pytest.warns(HierjaxWarning, match="imports are not read"):
        taxonomy = read_taxonomy(write("a", f"<#o> <{OWL}imports> <{outside}> ; a <{OWL}Class> ."))
    assert taxonomy.hierarchy.ids == ("#o",)


@pytest.mark.parametrize(
    "context", ['"URL"', '[{}, ["URL"]]', '{"@import": "URL"}', '{"a": {"@context": "URL"}}']
)
def test_no_context_is_fetched(context, outside, write):
    with pytest.raises(HierjaxError, match="lies outside the file"):
        read_taxonomy(write("a", f'{{"@context": {context.replace("URL", outside)}}}'))
