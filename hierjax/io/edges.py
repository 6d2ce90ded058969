"""Edge lists: a parent and a child on each line."""

import csv

from hierjax.errors import HierjaxError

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
        number: cells for number, line in lines.items() if any(cells := _cells(line, separator))
    }
    parent, child, width = 0, 1, 2
    header = [cell.casefold() for cell in next(iter(rows.values()), [])]
    if {"parent", "child"} <= set(header):
        parent, child, width = header.index("parent"), header.index("child"), len(header)
        del rows[min(rows)]
    elif "parent" in header:
        raise HierjaxError(
            f"{path}, line {min(rows)}: a header must name a 'child' column beside 'parent'"
        )
    edges: list[Edge] = []
    for number, cells in rows.items():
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


def _separator(lines: list[str]) -> str:
    """Tabs if there are any; else the sign that most lines have; else spaces."""
    if any("\t" in line.strip() for line in lines):
        return "\t"
    shares = {sign: sum(sign in line for line in lines) for sign in "|;,"}
    sign = max(shares, key=shares.__getitem__)
    return sign if 2 * shares[sign] >= len(lines) else " "


def _cells(line: str, separator: str) -> list[str]:
    line = line.strip() if separator == " " else line
    cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    return [cell.strip() for cell in cells]
