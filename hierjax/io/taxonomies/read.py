"""Recognising the format of a taxonomy by its content, and calling its reader."""

import itertools
import re
from collections.abc import Mapping

from hierjax.errors import HierjaxError, check_choice, warn
from hierjax.io.files import PathLike
from hierjax.io.lists import filled_lines, read_rows, tidied, without_fences
from hierjax.io.sheets import read_text_or_sheet
from hierjax.io.taxonomies import rdf
from hierjax.io.taxonomies.builder import Builder, ambiguity, check_count
from hierjax.io.taxonomies.json import looks_like_json, parse_json, read_nested
from hierjax.io.taxonomies.lines import (
    DESCRIPTIONS,
    Rows,
    are_chained,
    check_order,
    lines_with,
    looks_like_rcv1,
    names_on,
    path_sign,
    read_edges,
    read_paths,
    read_rcv1,
    without_ids,
)
from hierjax.io.taxonomies.obo import looks_like_obo, read_obo
from hierjax.io.taxonomies.outline import TABBED_MARK, Item, is_outline, outline_items, read_outline
from hierjax.io.taxonomies.table import NAMES, PATHS, plain_heading, read_cells
from hierjax.io.taxonomies.xml import first_tag, parse_xml, read_mulan
from hierjax.labels.space import Taxonomy

# The forms that may be taken for one another. All others show what they are.
FORMS = ("edges", "children", "parents", "paths", "outline", "numbers")


def is_taxonomy(head: str) -> bool:
    """Whether a file that starts so is surely a taxonomy, and not a file of examples."""
    tests = looks_like_obo, looks_like_rcv1, rdf.looks_like_turtle
    return any(test(head) for test in tests) or first_tag(head) in ("labels", "RDF", "Ontology")


def read_taxonomy(path: PathLike, form: str | None = None, encoding: str | None = None) -> Taxonomy:
    """Reads a taxonomy in the form that its content shows. `form` settles what is ambiguous."""
    if form is not None:
        check_choice("hierarchy_format", form, FORMS)
    return _read(without_fences(read_text_or_sheet(path, encoding)), str(path), form).build()


def _read(text: str, path: str, form: str | None) -> Builder:
    if looks_like_obo(text):
        return read_obo(text, path)
    if looks_like_rcv1(text):
        return read_rcv1(text, path)
    if rdf.looks_like_turtle(text):
        return rdf.read_turtle(text, path)
    if looks_like_json(text):
        value = parse_json(text, path)
        if rdf.is_json_ld(value):
            return rdf.read_json_ld(value, path)
        return read_nested(value, path, form)
    if text.lstrip().startswith(("<?xml", "<!")) or (first_tag(text) and "</" in text):
        return _from_xml(text, path)
    builder = read_plain(text, path, form)
    if len(builder.nodes) > 1 and not builder.edges and form is None:
        warn(f"{path}: no node has a parent; if some should, give --hierarchy_format")
    return builder


def _from_xml(text: str, path: str) -> Builder:
    root = parse_xml(text, path)
    match tag := first_tag(text):
        case "labels":
            return read_mulan(root, path)
        case "RDF":
            return rdf.read_rdf_xml(root, path)
        case "Ontology":
            return rdf.read_owl_xml(root, path)
    raise HierjaxError(
        f"{path}: XML that starts with <{tag:.60}> is not read; give RDF/XML, OWL/XML or Mulan's "
        "<labels>"
    )


# Typed taxonomies: whether the lines are an outline, paths, or rows of cells ----------------------

_QUOTED = re.compile(r'"[^"]*+"')
_ARROWS = "->", "-->", "=>", "→"


def read_plain(text: str, path: str, form: str | None) -> Builder:
    """Reads lines of text in the given form, or else in the one that they show."""
    check_count(text.count("\n"), path, "lines")
    filled = filled_lines(text := tidied(text), path)
    lines = {at: line.strip() for at, line in filled.items()}
    bare = [_QUOTED.sub("name", line) for line in lines.values()]
    has_tabs = any("\t" in TABBED_MARK.sub("", line) for line in bare)
    if not has_tabs and (items := _outline(text, bare, path, form)):
        return read_outline(items, path)
    whole = {at: _unquoted(line) for at, line in lines.items()}
    if not has_tabs and _are_paths([*whole.values()], _delimited(bare)):
        return _from_lines(whole, path, form)
    uneven, separator = read_rows(filled, path, otherwise="\t" if form == "paths" else " ")
    rows = _trimmed(uneven)
    if all(len(cells) == 1 for cells in rows.values()):
        return _from_lines({at: cells[0] for at, cells in rows.items()}, path, form)
    return read_cells(rows, separator, path, form)


def _delimited(lines: list[str]) -> int:
    """How many lines have the commonest sign that may separate cells."""
    return max(sum(sign in line for line in lines) for sign in ",;|")


def _outline(text: str, lines: list[str], path: str, form: str | None) -> list[Item]:
    """The items, if the text is an outline."""
    if form == "outline":
        has_blank_cells = any(line[0] in ",;" for line in lines)
        return [] if has_blank_cells else outline_items(text)
    if form or any(
        2 * lines_with(sign, lines) > len(lines) for sign in (" > ", " -> ", " --> ", " => ")
    ):
        return []
    if not is_outline(items := outline_items(text)):
        return []
    if _delimited(lines) < len(lines) or any(item.bullet or item.heading for item in items):
        return items
    if max(item.indent for item in items) > items[0].indent + 1:
        raise ambiguity(
            path,
            "some lines are indented, but all have several cells",
            outline="a line is one name",
            edges="it is a parent and a child",
        )
    return []


def _unquoted(line: str) -> str:
    is_one_cell = re.fullmatch(r'"(?:[^"]|"")*+"', line)
    return line[1:-1].replace('""', '"').strip() if is_one_cell else line


def _are_paths(lines: list[str], delimited: int) -> bool:
    """Whether a path's sign splits the lines, and does not only stand within their cells."""
    if not (sign := path_sign(lines)):
        return False
    if 2 * delimited < len(lines):
        pairs = [line.split() for line in lines if " " in line]
        return not pairs or not all(_is_pair_of_ids(words, sign) for words in pairs)
    if all(line.endswith((",", ";", "|")) for line in lines):
        return False
    if not {*lines}.isdisjoint(line.rpartition(sign)[0] for line in lines):
        return True  # one line continues another
    in_cells = _delimited([line.partition(sign)[0] for line in lines])
    return 2 * in_cells < len(lines) and (" " in sign or lines_with(sign, lines) > delimited)


def _is_pair_of_ids(words: list[str], sign: str) -> bool:
    """As in `ex:a ex:b` or `01 01/02`."""
    parent, child = words[0], words[-1]
    return len(words) == 2 and sign in child and (sign in parent or child.startswith(parent))


def _trimmed(rows: Rows) -> Rows:
    """Without blank cells on the right, and without columns on the left that are wholly blank."""
    filled = {at: [it for it, cell in enumerate(cells) if cell] for at, cells in rows.items()}
    start = min((columns[0] for columns in filled.values()), default=0)
    return {at: cells[start : filled[at][-1] + 1] for at, cells in rows.items()}


def _from_lines(lines: Mapping[int, str], path: str, form: str | None) -> Builder:
    """Reads lines that are not cut into cells: paths, `A -> B` or `parent: a, b`."""
    lines, ids = without_ids(_without_heading(lines))
    sign = path_sign([*lines.values()])
    if not sign and form == "paths" and not any(" " in line for line in lines.values()):
        sign = "." if 2 * lines_with(".", lines.values()) >= len(lines) else ""
    rows = {at: names for at, line in lines.items() if (names := names_on(line, sign))}
    is_shallow = bool(sign) and not ids and all(len(names) <= 2 for names in rows.values())
    if is_shallow and ":" in sign and form != "edges":
        child_lists = {at: names[:1] + _listed(names[1:]) for at, names in rows.items()}
        if form in ("children", "parents") or (
            form is None and _are_child_lists(child_lists, path)
        ):
            rows, form = child_lists, form or "children"
    if form is None and is_shallow and sign.strip() in _ARROWS:
        check_order(rows, path)
    if form is None and is_shallow and are_chained(rows):
        if sign.strip() not in _ARROWS:
            raise ambiguity(
                path,
                "a name ends one line and starts another",
                edges="it is one node",
                paths="each line starts at the top",
            )
        form = "edges"
    if form in ("edges", "children", "parents"):
        return read_edges(rows, form, Builder(path, f"{DESCRIPTIONS[form]} with {sign.strip()!r}"))
    return read_paths(lines, sign, path, ids)


def _without_heading(lines: Mapping[int, str]) -> Mapping[int, str]:
    """Without a first line such as `path` or `category`, unless another path starts with it."""
    first = next(iter(lines.values()), "")
    rest = dict(itertools.islice(lines.items(), 1, None))
    is_heading = plain_heading(first) in (*PATHS, *NAMES, "labels")
    return rest if is_heading and not any(it.startswith(first) for it in rest.values()) else lines


def _listed(tails: list[str]) -> list[str]:
    parts = (part for tail in tails for part in re.split("[,;|]", tail.strip("[]")))
    return [name for part in parts if (name := _unquoted(part.strip()))]


def _are_child_lists(rows: Rows, path: str) -> bool:
    """Whether `A: b, c` is a parent with children, and not a path with a comma in a name."""
    parents = [names[0] for names in rows.values()]
    lists = [number for number, names in rows.items() if len(names) > 2]
    if len({*parents}) < len(parents):
        return False
    if are_chained(rows) or 2 * len(lists) > sum(len(names) > 1 for names in rows.values()):
        return True
    if lists:
        raise ambiguity(
            f"{path}, line {lists[0]}",
            "there are commas after the colon",
            children="they separate children",
            paths="they are part of one name",
        )
    return False
