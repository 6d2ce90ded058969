"""A path on each line: names with a sign between them, or a column for each level."""

import re
from collections.abc import Iterable, Mapping, Sequence

from hierjax.errors import HierjaxError
from hierjax.io.cells import FILLERS
from hierjax.io.taxonomies.draft import Draft, check_depth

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
) -> Draft:
    """Reads each line, by its number, as a path. Its id, if it has one, stands for its end."""
    draft = Draft(path, f"paths with {sign.strip()!r}" if sign else "a list of names")
    for number, line in lines.items():
        node = _add_path(draft, names_on(line, sign), sign, f"{path}, line {number}")
        for alias in filter(None, (line, ids and ids[number])):
            if alias != node:
                draft.aliases[str(alias)].add(node)
    return draft


def read_levels(rows: Mapping[int, list[str]], draft: Draft, ids: Mapping[int, str]) -> Draft:
    """Fills the draft from a column for each level. Blank cells on the left repeat those above."""
    names: list[str] = []
    for number, cells in rows.items():
        place = f"{draft.path}, line {number}"
        filled = [at for at, cell in enumerate(cells) if cell]
        while len(filled) > 1 and cells[filled[-1]].casefold() in _NO_LEVEL:
            filled.pop()
        if not filled or filled[0] > len(names) or filled[-1] - filled[0] >= len(filled):
            raise HierjaxError(f"{place}: a level is blank, so the path has a gap")
        names[filled[0] :] = cells[filled[0] : filled[-1] + 1]
        node = _add_path(draft, names, ": ", place)
        if ids.get(number):
            draft.aliases[ids[number]].add(node)
    return draft


def _add_path(draft: Draft, names: list[str], sign: str, place: str) -> str:
    if not names or not names[0]:
        raise HierjaxError(f"{place}: the path has no name in it")
    check_depth(len(names) - 1, place)
    node = draft.descend(None, names[0])
    for name in names[1:]:
        node = draft.descend(node, name, sign)
    return node
