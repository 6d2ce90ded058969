"""Edge lists: a parent and a child on each line."""

import csv
import itertools
import re

from hierjax.errors import HierjaxError
from hierjax.io.delimited import HEADER_WITHIN, warn_of_rows_above

Edge = tuple[str | None, str]


def read_edges(text: str, path: str) -> list[Edge]:
    """Reads (parent, child) pairs. A name without a parent is a top node.

    A header is optional. It says which column is the `parent` and which the `child`.
    """
    lines = {
        number: line
        for number, line in enumerate(text.split("\n"), 1)
        if line.strip() and not line.lstrip().startswith("#")
    }
    separator = _separator(list(lines.values()))
    rows = {
        number: cells
        for number, line in lines.items()
        if any(cells := _cells(line, separator, f"{path}, line {number}"))
    }
    start, header = _header(rows, path)
    parent, child, width = header.index("parent"), header.index("child"), len(header)
    edges: list[Edge] = []
    for number, cells in rows.items():
        if number <= start or [*map(str.casefold, cells)] == header:
            continue
        if any(cells[width:]):
            raise HierjaxError(
                f"{path}, line {number}: expected a parent and a child, but found {len(cells)} "
                "names; if names hold spaces, put a tab between the two"
            )
        cells += [""] * (width - len(cells))
        if cells[child]:
            edges.append((cells[parent] or None, cells[child]))
        elif cells[parent]:
            edges.append((None, cells[parent]))
    return edges


def _header(rows: dict[int, list[str]], path: str) -> tuple[int, list[str]]:
    """The header's line and its names; line 0 and the usual names if there is none."""
    for above, (number, cells) in enumerate(itertools.islice(rows.items(), HEADER_WITHIN)):
        names = [*map(str.casefold, cells)]
        if {"parent", "child"} <= set(names):
            warn_of_rows_above(path, number, above)
            return number, names
        if "parent" in names and not above:
            raise HierjaxError(
                f"{path}, line {number}: a header must name a 'child' column beside 'parent'"
            )
    return 0, ["parent", "child"]


def _separator(lines: list[str]) -> str:
    """Tabs if there are any outside quotes; else the sign that most lines have; else spaces."""
    lines = [re.sub(r'"[^"]*"', "name", line) for line in lines]
    if any("\t" in line.strip() for line in lines):
        return "\t"
    shares = {sign: sum(sign in line for line in lines) for sign in "|;,"}
    sign = max(shares, key=shares.__getitem__)
    return sign if 2 * shares[sign] >= len(lines) else " "


def _cells(line: str, separator: str, place: str) -> list[str]:
    line = line.strip() if separator == " " else line
    cells = next(csv.reader([line + "\n"], delimiter=separator, skipinitialspace=True))
    if cells[-1].endswith("\n"):
        raise HierjaxError(f"{place}: a double quote is not closed on its line")
    return [cell.strip() for cell in cells]
