"""Taxonomies in columns: of levels, of parents, of paths or of tree numbers."""

import itertools
import re
from collections.abc import Mapping, Sequence

from hierjax.errors import HierjaxError, listing, warn
from hierjax.io.tables.grid import HEADER_WITHIN, SEPARATORS, warn_of_rows_above
from hierjax.io.taxonomies.builder import Builder, check_depth
from hierjax.io.taxonomies.lines import (
    DESCRIPTIONS,
    Rows,
    are_chained,
    form_of,
    path_sign,
    read_edges,
    read_levels,
    read_paths,
    warn_of_uncut_lines,
    warn_of_unknown_header,
)

# What headers and JSON keys call the parts of a taxonomy, the likeliest first ---------------------


def _of(owners: str, parts: str) -> tuple[str, ...]:
    return tuple(owner + part for owner in owners.split(",") for part in parts.split(","))


_OWNERS = ",node,category,class,label,concept,term,topic,unique,mesh,descriptor"

PARENTS = (
    *_of("parent,broader", ",id,code,name,s,ids,uri,key,label,node,category,categoryid,class,term"),
    *("superclass", "supercategory", "isa", "subclassof", "pid", "source", "from"),
)
CHILDREN = (*_of("child", ",id,code,name,node,category"), "children", "narrower", "target", "to")
IDS = _of(_OWNERS, "id,code,uri,key,ui,index")
NAMES = (
    *_of(_OWNERS, "name"),
    *("label", "preflabel", "title", "term", "heading", "node", "category", "class", "topic"),
    *("subcategory", "subclass", "text", "childdescription"),
)
PATHS = (*_of(",full,category,label,taxonomy", "path"), "breadcrumb", "taxonomy", "hierarchy")
DEPTHS = ("level", "depth", "lvl", "tier")
NOTES = (*_of("note,comment,remark,example,synonym,keyword", ",s"), "description", "definition")
NUMBERS = _of("tree,meshtree", "number,numbers")

_LEVEL = re.compile(
    r"(ebene|niveau|nivel|level|lvl|l|tier|cat|category|categorylevel|class|label|depth|rank|topic)"
    r"\d++(name)?|(sub|super|main|top|major|minor|haupt|ober|unter|sous)*+(category|class|topic"
    r"|group|type|domain|area|family|division|section|segment|department|sector|kingdom|phylum"
    r"|order|genus|species|item|kategorie|gruppe|catégorie|categorie|categoría|categoria)\d?"
)


def plain_heading(heading: str) -> str:
    """A heading without case and punctuation, so that `Parent ID` equals `parent_id`."""
    return re.sub(r"[\W_]", "", heading.casefold())


def columns_called(header: Sequence[str], headings: Sequence[str]) -> list[int]:
    """The columns that have any of the headings, the likeliest first."""
    columns = {plain_heading(cell): at for at, cell in reversed([*enumerate(header)])}
    return [columns[heading] for heading in dict.fromkeys(headings) if heading in columns]


def name_columns(header: Sequence[str]) -> list[int]:
    """The columns that may hold a node's name. That of a code is often called its description."""
    is_coded = columns_called(header, ["code"])
    return columns_called(header, (*NAMES, "description") if is_coded else NAMES)


def level_columns(header: Sequence[str]) -> list[int]:
    """The columns with headings such as `Level 2` or `Subcategory`, if there are several."""
    found = [at for at, cell in enumerate(header) if _LEVEL.fullmatch(plain_heading(cell))]
    numbers = {at: re.sub(r"\D", "", header[at]).zfill(9) for at in found}
    if all(map(re.compile(r"\d").search, (header[at] for at in found))):
        found.sort(key=numbers.__getitem__)
    elif len({plain_heading(header[at]).replace("sub", "") for at in found}) == 1:
        found.sort(key=lambda at: len(plain_heading(header[at])))  # `Category` before `Subcategory`
    return found if len(found) > 1 else []


# Which form the header shows, or without one the cells --------------------------------------------

_SEPARATOR_NAMES = SEPARATORS | {" ": "spaces"}
_WIDEST_TABLE = 500  # columns; a longer line is a parent with its children, and no header


def read_cells(rows: Rows, separator: str, path: str, form: str | None) -> Builder:
    """Reads a taxonomy from rows of several cells."""
    between = f" with {_SEPARATOR_NAMES[separator]}"
    if start := header_line(rows, path):
        return _under_header(rows, start, Builder(path, f"a table{between}"), form)
    if form in (None, "paths", "numbers") and (builder := _with_ids(rows, path, form)):
        return builder
    if form is None:
        form = form_of(rows, path, has_spaces=separator == " ")
        warn_of_unknown_header(rows, path)
    if form in ("paths", "outline"):
        return read_levels(rows, Builder(path, DESCRIPTIONS["paths"] + between), {})
    warn_of_uncut_lines(rows, path)
    return read_edges(rows, form, Builder(path, DESCRIPTIONS[form] + between))


def header_line(rows: Rows, path: str) -> int:
    """The header's line, or 0 if there is none. Only a sure one may have a title above it."""
    for above, (number, cells) in enumerate(itertools.islice(rows.items(), HEADER_WITHIN)):
        if not 2 <= len(cells) <= _WIDEST_TABLE:
            continue
        parents = columns_called(cells, PARENTS)
        nodes = columns_called(cells, (*CHILDREN, *IDS)) + name_columns(cells)
        levels = level_columns(cells)
        has_title = all(len({*row} - {""}) < 2 for row in itertools.islice(rows.values(), above))
        if parents and nodes and plain_heading(cells[parents[0]]).startswith("parent"):
            is_header = True
        elif not has_title:
            is_header = False
        elif levels:  # unless these are nodes, with names such as `cat1`
            later = {it for at, row in rows.items() if at > number and row != cells for it in row}
            is_header = later.isdisjoint(cells[at] for at in levels)
        else:
            places = columns_called(cells, (*NUMBERS, *PATHS))
            known = nodes + parents + columns_called(cells, DEPTHS)
            is_header = bool(places or len(known) > 1 or "parent" in map(str.lower, cells))
        if is_header:
            warn_of_rows_above(path, number, above)
            return number
    return 0


def _under_header(rows: Rows, start: int, builder: Builder, form: str | None) -> Builder:
    header, path = rows[start], builder.path
    body = {at: cells for at, cells in rows.items() if at > start and cells != header}
    runs_on = any(len(cells) > len(header) for cells in body.values())
    if form in ("children", "parents") or (runs_on and columns_called(header, ["children"]) == [1]):
        return read_edges(body, form or "children", builder)
    for number, cells in body.items():
        if len(cells) > len(header):
            raise HierjaxError(
                f"{path}, line {number}: the row has {len(cells)} cells, but the header has "
                f"{len(header)}; a name that holds the separator needs double quotes around it"
            )
    padded = {at: cells + [""] * (len(header) - len(cells)) for at, cells in body.items()}
    if columns_called(header, PARENTS):
        placed = [(f"{path}, line {at}", cells) for at, cells in padded.items()]
        return read_node_table(header, placed, builder)
    ids, names = columns_called(header, IDS), name_columns(header)
    if levels := level_columns(header):
        builder.form += f"; levels in {', '.join(repr(header[at]) for at in levels)}"
        _warn_of_further_level(header, levels, path)
        chosen = {at: [cells[level] for level in levels] for at, cells in padded.items()}
        if len(levels) == 2 and (form == "edges" or (form is None and _is_deeper(chosen))):
            return read_edges(chosen, "edges", builder)
        return read_levels(chosen, builder, _column(padded, ids))
    numbers = columns_called(header, NUMBERS) or [
        at for at in ids if form == "numbers" or are_tree_numbers([*_column(padded, [at]).values()])
    ]
    if numbers:
        other_ids = _column(padded, [at for at in ids if at != numbers[0]])
        return _read_tree_numbers(_column(padded, numbers), _column(padded, names), other_ids, path)
    depths, paths = (columns_called(header, it) for it in (DEPTHS, PATHS))
    lines = _column(padded, paths + names + ids)
    if depths and not paths and not path_sign([*lines.values()]):
        builder.form += f"; an outline with depths in {header[depths[0]]!r}"
        steps = _indented_rows(_column(padded, depths), lines, path)
        return read_levels(steps, builder, _column(padded, ids))
    return read_paths(lines, path_sign([*lines.values()]), path, _column(padded, ids))


def _warn_of_further_level(header: list[str], levels: list[int], path: str) -> None:
    for heading in header[max(levels) + 1 :][:1]:
        if not plain_heading(heading).endswith((*NOTES, "id", "code")):
            warn(
                f"{path}: the column {heading!r:.60} is not read; if it is a level, call it "
                f"'Level {len(levels) + 1}', and if not, 'Notes'"
            )


def _indented_rows(depths: dict[int, str], names: dict[int, str], path: str) -> Rows:
    """Each name with a blank cell for each level above it."""
    for number, depth in depths.items():
        if not re.fullmatch("[0-9]{1,9}", depth):
            raise HierjaxError(f"{path}, line {number}: the level {depth!r:.60} is not a number")
        check_depth(int(depth) - 1, f"{path}, line {number}")
    top = min(map(int, depths.values()), default=0)
    return {at: [""] * (int(depth) - top) + [names[at]] for at, depth in depths.items()}


def _is_deeper(pairs: Rows) -> bool:
    """Whether subcategories are themselves categories. `Other` stands at any level by chance."""
    return are_chained({at: it for at, it in pairs.items() if it[0].casefold() != "other"})


def _with_ids(rows: Rows, path: str, form: str | None) -> Builder | None:
    """Without a header: tree numbers beside names, or ids beside paths, levels or labels."""
    firsts, lasts = ([cells[at] for cells in rows.values()] for at in (0, -1))
    width = max(map(len, rows.values()))
    is_even = all(len(cells) == width for cells in rows.values())
    if is_even and width <= 3 and are_tree_numbers(lasts) and {*firsts}.isdisjoint(lasts):
        ids = _column(rows, [0]) if width == 3 else {}
        return _read_tree_numbers(_column(rows, [-1]), _column(rows, [-2]), ids, path)
    if is_even and width == 2 and are_tree_numbers(firsts) and {*firsts}.isdisjoint(lasts):
        return _read_tree_numbers(_column(rows, [0]), _column(rows, [1]), {}, path)
    if form == "numbers":
        raise HierjaxError(f"{path}: no column holds distinct tree numbers such as 1, 1.1 and 1.2")
    if len({*firsts}) < len(firsts) or any(len(cells) < 2 for cells in rows.values()):
        return None
    ids, seconds = _column(rows, [0]), _column(rows, [1])
    are_uris = all(re.fullmatch(r"<\S++(?<=>)", it) for it in firsts)
    if are_uris and not any(it.startswith("<") for it in lasts):
        return _vocabulary(ids, seconds, path)
    if not all(map(str.isdigit, firsts)) or any(map(str.isdigit, seconds.values())):
        return None
    if width == 2:
        sign = path_sign(lasts)
        return read_paths(seconds, sign, path, ids) if sign else None
    if not all(seconds.values()) or len({*seconds.values()}) == len(rows):
        return None
    levels = {at: cells[1:] for at, cells in rows.items()}
    return read_levels(levels, Builder(path, f"an id and {DESCRIPTIONS['paths']}"), ids)


def _vocabulary(uris: dict[int, str], labels: dict[int, str], path: str) -> Builder:
    builder = Builder(path, "a list of URIs with their labels")
    for number, uri in uris.items():
        builder.add(None, uri[1:-1], labels[number])
        builder.aliases[uri].add(uri[1:-1])
    return builder


def _column(rows: Rows, candidates: list[int]) -> dict[int, str]:
    """Each line's cell in the first of the columns, or blanks if there is none."""
    return {at: cells[candidates[0]] if candidates else "" for at, cells in rows.items()}


# Tables with a column of parents ------------------------------------------------------------------

Row = tuple[str, list[str]]  # where it stands, and a cell for each column

# What databases write for the parent of a top node. Where a node has such an id, it is that node.
_NO_PARENT = {"0", "-1", "-", "null", "none", "na", "n/a", "nan", "nil", r"\n"}


def read_node_table(header: list[str], rows: Sequence[Row], builder: Builder) -> Builder:
    """Fills the builder. Of several ids, the node's is that by which parents are named."""
    above, own, name, others = _columns(header, rows, builder.path)
    is_edge_list = own in columns_called(header, CHILDREN)
    defined = {cells[own] for _, cells in rows}
    for place, cells in rows:
        if not cells[own] and (not is_edge_list or not cells[above]):
            raise HierjaxError(f"{place}: there is nothing under {header[own]!r}")
        if not cells[own]:
            builder.add(None, cells[above])
            continue
        shown = "" if name is None else cells[name]
        if shown and builder.nodes.get(cells[own], shown) not in (shown, cells[own]):
            raise HierjaxError(f"{place}: {cells[own]!r} is already {builder.nodes[cells[own]]!r}")
        is_list = header[own].casefold() == "children"
        for node in _several(cells[own], set()) if is_list else [cells[own]]:
            for parent in _parents(cells[above], defined, is_edge_list):
                is_own_parent = parent == node and not is_edge_list  # as databases mark a top node
                builder.add(None if is_own_parent else parent, node, shown)
    for other in others:
        _add_aliases(builder, header[other], [(cells[other], cells[own]) for _, cells in rows])
    if not is_edge_list:
        builder.warn_of_undefined(defined)
    builder.form += f"; nodes in {header[own]!r}, parents in {header[above]!r}"
    builder.form += "" if name is None else f", names in {header[name]!r}"
    return builder


def _columns(
    header: list[str], rows: Sequence[Row], path: str
) -> tuple[int, int, int | None, list[int]]:
    """The columns of the parent, the node, its name if there is one, and its other ids."""
    above = columns_called(header, PARENTS)[0]
    children, ids = (columns_called(header, it) for it in (CHILDREN, IDS))
    names = name_columns(header)
    if not children + ids + names:
        raise HierjaxError(f"{path}: a header must name a 'child' column beside {header[above]!r}")
    parents = {cells[above] for _, cells in rows} - {""}
    own = max(
        children or ids + names, key=lambda at: len(parents & {cells[at] for _, cells in rows})
    )
    others = [] if children else [at for at in ids if at != own]  # beside a child, an edge's id
    return above, own, names[0] if names and own not in names else None, others


def _parents(cell: str, defined: set[str], is_edge_list: bool) -> Sequence[str | None]:
    is_blank = cell.casefold() in _NO_PARENT and not (is_edge_list and cell == "0")
    if not cell or (is_blank and cell not in defined):
        return [None]
    if cell not in defined and cell.removesuffix(".0") in defined:  # pandas, in a column with gaps
        return [cell.removesuffix(".0")]
    several = _several(cell, defined)
    return several if defined.issuperset(several) else [cell]


def _several(cell: str, defined: set[str]) -> list[str]:
    if cell in defined:
        return [cell]
    return [name for part in re.split("[;|,]", cell) if (name := part.strip())] or [cell]


def _add_aliases(builder: Builder, heading: str, pairs: list[tuple[str, str]]) -> None:
    if any(alias != node and alias in builder.nodes for alias, node in pairs):
        warn(
            f"{builder.path}: {heading!r} is not used, since its values are also ids of other nodes"
        )
        return
    for alias, node in pairs:
        if alias:
            builder.aliases[alias].add(node)


# Tree numbers such as `C04.588.033`, as in MeSH ---------------------------------------------------

_NUMBER = re.compile(r"[A-Za-z]{0,3}\d++(?:\.\w++)*+\.?|[A-Z](?:\.\d++)*+")
_MESH_NUMBER = re.compile(r"[A-Z](\d\d(\.\d{3})*+)?")


def are_tree_numbers(cells: Sequence[str]) -> bool:
    """Whether a column holds distinct numbers, most of which lie below another of them."""
    if not all(map(_NUMBER.fullmatch, cells)):
        return False
    numbers = {cell.rstrip(".") for cell in cells}
    above = [number.rpartition(".")[0] for number in numbers if "." in number]
    return len(numbers) == len(cells) and 2 * sum(it in numbers for it in above) > len(above)


def nodes_down_to(number: str, nodes: Mapping[str, str], place: str) -> list[str]:
    """The nodes from the top down to the one with this number, given the node of each number."""
    steps = number.split(".")
    check_depth(len(steps), place)
    numbers = [".".join(steps[:depth]) for depth in range(1, len(steps) + 1)]
    for above in numbers:
        if above not in nodes:
            raise HierjaxError(f"{place}: no heading has {above}, which is above {number}")
    return [nodes[above] for above in numbers]


def _read_tree_numbers(
    numbers: Mapping[int, str], names: Mapping[int, str], ids: Mapping[int, str], path: str
) -> Builder:
    """Reads the columns, each by line. A node that has several places has several numbers.

    A node is known by its id. Without ids that is its number, or in MeSH its heading.
    """
    builder = Builder(path, "a table of tree numbers")
    positions = [
        (line, number.strip().rstrip("."))
        for line, cell in numbers.items()
        for number in re.split("[;|,]", cell)
    ]
    is_mesh = all(_MESH_NUMBER.fullmatch(number) for _, number in positions if number)
    nodes: dict[str, str] = {}
    for line, number in positions:
        place, name = f"{path}, line {line}", names[line]
        if not (node := ids.get(line) or (is_mesh and name) or number):
            raise HierjaxError(f"{place}: the row has no tree number")
        builder.add(None, node, name)
        if number and nodes.setdefault(number, node) != node:
            raise HierjaxError(f"{place}: {number} is already the number of {nodes[number]!r}")
    for line, number in positions:
        if number:
            *above, node = nodes_down_to(number, nodes, f"{path}, line {line}")
            builder.aliases[number].add(node)
            letter = nodes.get(number[0]) if is_mesh and len(number) > 1 else None
            builder.add(above[-1] if above else letter, node)
    _cut_cycles(builder)
    return builder


def _cut_cycles(builder: Builder) -> None:
    """Of two headings, each may lie above the other in some branch. The first edge is kept."""
    kept: dict[tuple[str, str], None] = {}
    cut = set()
    for parent, child in builder.edges:
        if parent == child or (child, parent) in kept:
            cut.add((builder.nodes[parent], builder.nodes[child]))
        else:
            kept[parent, child] = None
    builder.edges = list(kept)
    if cut:
        warn(f"{builder.path}: left out edges that would close a cycle: {listing(sorted(cut))}")
