"""Taxonomies without a header, with an edge, a list of children or a path on each line."""

import collections
import re
from collections.abc import Iterable, Mapping, Sequence

from hierjax.errors import HierjaxError, warn
from hierjax.io.cells import FILLERS
from hierjax.io.taxonomies.builder import Builder, ambiguity, check_depth, is_root

# Edges: a parent and its children, or a child and its parents -------------------------------------

Edge = tuple[str | None, str]
Rows = Mapping[int, list[str]]  # each line's cells by its number; the last is not blank

DESCRIPTIONS = {
    "edges": "an edge list",
    "children": "a parent and its children on each line",
    "parents": "a child and its parents on each line",
    "paths": "a column for each level",
}


def read_edges(rows: Rows, form: str, builder: Builder) -> Builder:
    """Fills the builder. A name is one node wherever it stands, and alone it is a top node."""
    for number, (first, *rest) in rows.items():
        place = f"{builder.path}, line {number}"
        if form == "edges" and len(rest) > 1:
            raise HierjaxError(
                f"{place}: expected a parent and a child, but found {len(rest) + 1} names; put "
                "tabs between names with spaces, and give further columns a header"
            )
        if not first and form != "edges":
            raise HierjaxError(f"{place}: the first cell is blank")
        if first:
            builder.add(None, first)
        for other in filter(None, rest):
            if form == "parents":
                builder.add(other, first)
            else:
                builder.add(first or None, other)
    return builder


def are_chained(rows: Rows) -> bool:
    """Whether a name that starts one line stands later on another, as an inner node does."""
    firsts = {cells[0] for cells in rows.values() if len(cells) > 1}
    return any(it in firsts and it not in ("", cells[0]) for cells in rows.values() for it in cells)


def form_of(rows: Rows, path: str, *, has_spaces: bool) -> str:
    """One of `DESCRIPTIONS`, by how names recur. It is an error if that does not settle it."""
    widest = max(rows, key=lambda number: len(rows[number]))
    if len(rows[widest]) <= 2:
        if has_spaces and _may_be_phrases(rows):
            raise ambiguity(
                f"{path}, line {widest}",
                f"{' '.join(rows[widest])!r:.60} may be one name or two",
                edges="a line is a parent and a child",
                paths="it is one name",
            )
        return _form_of_pairs(rows, path)
    form = _form_of_longer_rows(rows)
    if form and (form == "children" or not has_spaces):
        return form
    advice = "put tabs between names with spaces" if has_spaces else "add a header"
    raise ambiguity(
        f"{path}, line {widest}",
        f"expected a parent and a child, but found {len(rows[widest])} names; {advice}",
        children="a line is a parent and its children",
        paths="it is a path",
    )


def warn_of_unknown_header(rows: Rows, path: str) -> None:
    """Reports a first line that shares no name with the others, though nearly all of those do."""
    counts = collections.Counter(name for cells in rows.values() for name in {*cells})
    first, *rest = (any(counts[name] > 1 for name in cells) for cells in rows.values())
    number, cells = next(iter(rows.items()))
    if not first and "" not in counts and len(rest) > 2 and sum(rest) >= 0.8 * len(rest):
        warn(
            f"{path}, line {number}: {', '.join(cells)!r:.80} is read as nodes; if it is a title "
            "or a header, start the line with #"
        )


def warn_of_uncut_lines(rows: Rows, path: str) -> None:
    """Reports a name that stands alone, but looks like two with another separator between them."""
    linked = {name for cells in rows.values() if len(cells) > 1 for name in cells}
    for number, (name, *others) in rows.items():
        parts = [] if others or name in linked else re.split(r"[\s,;|]++", name)
        if len(parts) == 2 and not linked.isdisjoint(parts):
            warn(
                f"{path}, line {number}: {name!r:.60} is read as one top node; if it is two "
                "names, separate them as on the other lines"
            )
            return


def check_order(rows: Rows, path: str) -> None:
    """Raises if pairs would have more parents than children, and so are likely reversed."""
    pairs = [cells for cells in rows.values() if len(cells) == 2 and cells[0]]
    firsts, seconds = ({cells[at] for cells in pairs} for at in (0, 1))
    if len(firsts) > max(len(seconds), 2):
        raise ambiguity(
            path,
            "names repeat more in the second column than in the first, as parents do",
            parents="each child comes first",
            edges="each parent does",
        )


def _may_be_phrases(rows: Rows) -> bool:
    """Whether lines of two words read as `Hot water` does, or have no word in common."""
    words = [word for cells in rows.values() for word in cells]
    pairs = [cells for cells in rows.values() if len(cells) == 2]
    is_prose = all(first.istitle() and second.islower() for first, second in pairs)
    has_capitals = any(word.istitle() and word.isalpha() and len(word) > 1 for word in words)
    return len(rows) > 1 and has_capitals and (is_prose or len({*words}) == len(words))


def _form_of_pairs(rows: Rows, path: str) -> str:
    pairs = {(cells[0], cells[1]) for cells in rows.values() if len(cells) == 2}
    firsts = collections.Counter(first for first, _ in pairs if first)
    seconds = {second for first, second in pairs if first}
    repeats = firsts.total() > len(firsts)
    if pairs and not firsts:
        return "paths"  # the steps of an outline
    for number, cells in rows.items():
        if not cells[0] and not repeats and cells[1] not in firsts:
            raise ambiguity(
                f"{path}, line {number}",
                "the first cell is blank",
                paths="it repeats the one above",
                edges="the other is a top node",
            )
    check_order(rows, path)
    if len(firsts) > 3 and len({*firsts, *seconds}) == 2 * len(pairs):
        warn(f"{path}: each line is read as a parent and its only child, not as an id and a name")
    return "edges"


def _form_of_longer_rows(rows: Rows) -> str | None:
    lines = [*{tuple(cells) for cells in rows.values()}]
    firsts = [cells[0] for cells in lines]
    if "" in firsts:
        return "paths"
    repeats, is_even = len({*firsts}) < len(firsts), len({*map(len, lines)}) == 1
    if is_even and all(_is_number(it[-1]) and not _is_number(it[-2]) for it in lines):
        return None  # perhaps edges with weights
    if not repeats and any(map(is_root, firsts)):
        return "children"
    if not are_chained(rows):
        return "paths" if repeats else None
    if repeats:
        starts = [cells[:2] for cells in lines if len(cells) > 1]
        return "paths" if len({*starts}) < len(starts) else None
    # A table of ids, parents and names is chained too, but there the parents repeat.
    below = [name for cells in lines for name in cells[1:]]
    return "children" if not is_even or len({*below} - {""}) == len(below) else None


def _is_number(cell: str) -> bool:
    return cell.replace(".", "", 1).isdigit()


# Paths: names with a sign between them, or a column for each level --------------------------------

# Signs with spaces are sure. The others also stand within names, so most lines must have them.
_SURE = (" > ", " >> ", " -> ", " --> ", " => ", " → ", " » ", " › ", " :: ", ": ")
_LIKELY = (" / ", "->", ">", "::", ":", "/", "\\")
_NO_LEVEL = {"", *FILLERS}
_NUMBERED = re.compile(r"(\d++) - (.*)")  # as in Google's product taxonomy


def path_sign(lines: Sequence[str]) -> str:
    """What stands between the names on these lines, or "" if they are not paths."""
    shares = {sign: lines_with(sign, lines) for sign in (*_SURE, *_LIKELY)}
    sure = max(_SURE, key=shares.__getitem__)
    likely = max(_LIKELY, key=shares.__getitem__)
    if shares[likely] > shares[sure] and 2 * shares[likely] >= len(lines):
        return likely
    return sure if shares[sure] else ""


def lines_with(sign: str, lines: Iterable[str]) -> int:
    """How many lines the sign splits."""
    return sum(sign in line and len(names_on(line, sign)) > 1 for line in lines)


def names_on(line: str, sign: str) -> list[str]:
    """The names on a path. A colon before a digit is part of a name, as in `GO:0005634`."""
    if not sign or (sign == "/" and "://" in line):
        return [line.strip()]
    if sign in (":", ": "):
        pattern = r":(?![\d/])"
    elif sign == " > ":
        pattern = r">(?![\d=])"
    else:
        pattern = re.escape(sign if sign == " / " else sign.strip())
    return [name for part in re.split(pattern, line) if (name := part.strip())]


def without_ids(lines: Mapping[int, str]) -> tuple[Mapping[int, str], dict[int, str]]:
    """The paths and the ids, if every line is as `12 - A > B`."""
    found = {at: match for at, line in lines.items() if (match := _NUMBERED.match(line))}
    if len({match[1] for match in found.values()}) < len(lines):
        return lines, {}
    return {at: it[2] for at, it in found.items()}, {at: it[1] for at, it in found.items()}


def read_paths(
    lines: Mapping[int, str], sign: str, path: str, ids: Mapping[int, str] | None = None
) -> Builder:
    """Reads each line, by its number, as a path. Its id, if it has one, stands for its end."""
    builder = Builder(path, f"paths with {sign.strip()!r}" if sign else "a list of names")
    for number, line in lines.items():
        node = _add_path(builder, names_on(line, sign), sign, f"{path}, line {number}")
        for alias in filter(None, (line, ids and ids[number])):
            if alias != node:
                builder.aliases[str(alias)].add(node)
    return builder


def read_levels(rows: Mapping[int, list[str]], builder: Builder, ids: Mapping[int, str]) -> Builder:
    """Adds paths from a column for each level. Blank cells on the left repeat those above."""
    names: list[str] = []
    for number, cells in rows.items():
        place = f"{builder.path}, line {number}"
        filled = [at for at, cell in enumerate(cells) if cell]
        while len(filled) > 1 and cells[filled[-1]].casefold() in _NO_LEVEL:
            filled.pop()
        if not filled or filled[0] > len(names) or filled[-1] - filled[0] >= len(filled):
            raise HierjaxError(f"{place}: a level is blank, so the path has a gap")
        names[filled[0] :] = cells[filled[0] : filled[-1] + 1]
        node = _add_path(builder, names, ": ", place)
        if ids.get(number):
            builder.aliases[ids[number]].add(node)
    return builder


def _add_path(builder: Builder, names: list[str], sign: str, place: str) -> str:
    if not names or not names[0]:
        raise HierjaxError(f"{place}: the path has no name in it")
    check_depth(len(names) - 1, place)
    node = builder.add_by_path(None, names[0])
    for name in names[1:]:
        node = builder.add_by_path(node, name, sign)
    return node


# RCV1: `parent: X child: Y child-description: Z` --------------------------------------------------

_LINE = re.compile(r"\s*+parent:\s*+(\S++)\s++child:\s*+(\S++)(?:\s++child-description:(.*)|\s*+$)")


def looks_like_rcv1(text: str) -> bool:
    """Whether the text starts with such a line, after any comments."""
    first = re.search(r"^[^\S\n]*+[^#\s].*", text, re.MULTILINE)
    return bool(first and _LINE.match(first[0]))


def read_rcv1(text: str, path: str) -> Builder:
    """The codes, each with its description as its name."""
    builder = Builder(path, "RCV1's list of parents, children and descriptions")
    for number, line in enumerate(text.split("\n"), 1):
        if match := _LINE.match(line):
            parent, child, description = match.groups("")
            builder.add(None if parent == "None" else parent, child, description.strip())
        elif line.strip() and not line.lstrip().startswith("#"):
            raise HierjaxError(
                f"{path}, line {number}: expected 'parent: X child: Y child-description: Z'"
            )
    return builder
