"""Ontologies in the OBO flat file format."""

import dataclasses
import re

from hierjax.errors import HierjaxError, counted, warn
from hierjax.io.taxonomies.builder import Builder, check_count

_QUOTED = re.compile(r'"((?:[^"\\]|\\.)*+)"')
_BEFORE_COMMENT = re.compile(r"(?:(?!\s!|\s\{[^\s=]++=)[^\\]|\\.)*+")
_ESCAPES = {"n": "\n", "t": "\t", "W": " "}


@dataclasses.dataclass
class Term:
    """One `[Term]` stanza. Only `is_a` gives parents."""

    line: int
    id: str = ""
    name: str = ""
    definition: str = ""
    parents: list[str] = dataclasses.field(default_factory=list)
    other_ids: list[str] = dataclasses.field(default_factory=list)
    obsolete: bool = False


def looks_like_obo(text: str) -> bool:
    """Whether the text starts as an OBO file does, after any comments."""
    return bool(re.match(r"(?:\s*[!#].*\n)*+\s*(?:format-version:|\[Term\])", text))


def read_obo(text: str, path: str) -> Builder:
    """The terms that are not obsolete."""
    terms = read_terms(text, path)
    current = [term for term in terms if not term.obsolete]
    if len(current) < len(terms):
        warn(f"{path}: left out {counted(len(terms) - len(current), 'obsolete term')}")
    builder = Builder(path, "an ontology in OBO", is_typed=False)
    for term in current:
        builder.add(None, term.id, term.name)
    for term in current:
        for parent in term.parents:
            builder.add(parent, term.id)
        for other in term.other_ids:
            builder.aliases[other].add(term.id)
    builder.warn_of_undefined({term.id for term in current})
    return builder


def read_terms(text: str, path: str) -> list[Term]:
    """All the terms, obsolete ones too."""
    check_count(text.count("\n[Term]") + text.startswith("[Term]"), path)
    terms: list[Term] = []
    term = None
    for number, raw in enumerate(text.split("\n"), 1):
        line = raw.strip()
        if line.startswith("["):
            term = Term(number) if line.startswith("[Term]") else None
            if term:
                terms.append(term)
        elif term and line and line[0] not in "!#":
            tag, colon, value = line.partition(":")
            if not colon:
                raise HierjaxError(f"{path}, line {number}: expected 'tag: value' in {line!r:.60}")
            _read_tag(term, tag.strip(), value.strip(), f"{path}, line {number}")
    for term in terms:
        if not term.id:
            raise HierjaxError(f"{path}, line {term.line}: the term has no id")
    return terms


def _read_tag(term: Term, tag: str, value: str, place: str) -> None:
    if tag == "id":
        if term.id:
            raise HierjaxError(f"{place}: a second id in one term; is a [Term] line missing?")
        term.id = _plain(value)
    elif tag == "name":
        term.name = _plain(value)
    elif tag == "def":
        term.definition = _unescaped(match[1]) if (match := _QUOTED.match(value)) else value
    elif tag == "is_a":
        if not value:
            raise HierjaxError(f"{place}: is_a names no parent")
        term.parents.append(_plain(value))
    elif tag == "alt_id":
        term.other_ids.append(_plain(value))
    elif tag == "is_obsolete":
        term.obsolete = _plain(value).casefold() == "true"


def _plain(value: str) -> str:
    """A value without its trailing qualifiers and comment."""
    match = _BEFORE_COMMENT.match(value)
    return _unescaped(match[0].strip()) if match else value


def _unescaped(value: str) -> str:
    return re.sub(r"\\(.)", lambda match: _ESCAPES.get(match[1], match[1]), value)
