"""Lists that people type: a few names on each line, with or without a header."""

import csv
import re

from hierjax.errors import HierjaxError


def read_rows(text: str, path: str, *, otherwise: str) -> tuple[dict[int, list[str]], str]:
    """Each line's cells by its number, and their separator. `#` starts a comment line.

    The separator is a tab if there is any outside quotes, else the sign that most lines have, else
    `otherwise`.
    """
    lines = {
        number: line
        for number, line in enumerate(text.split("\n"), 1)
        if line.strip() and not line.lstrip().startswith("#")
    }
    separator = _separator(list(lines.values())) or otherwise
    rows = {
        number: cells
        for number, line in lines.items()
        if any(cells := _cells(line, separator, f"{path}, line {number}"))
    }
    return rows, separator


def _separator(lines: list[str]) -> str | None:
    lines = [re.sub(r'"[^"]*"', "name", line) for line in lines]
    if any("\t" in line.strip() for line in lines):
        return "\t"
    shares = {sign: sum(sign in line for line in lines) for sign in "|;,"}
    sign = max(shares, key=shares.__getitem__)
    return sign if 2 * shares[sign] >= len(lines) else None


def _cells(line: str, separator: str, place: str) -> list[str]:
    line = line.strip() if separator == " " else line
    cells = next(csv.reader([line + "\n"], delimiter=separator, skipinitialspace=True))
    if cells[-1].endswith("\n"):
        raise HierjaxError(f"{place}: a double quote is not closed on its line")
    return [cell.strip() for cell in cells]
