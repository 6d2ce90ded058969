"""What the command prints. Users' text stays text, on a terminal and in a spreadsheet."""

import json
import re
import sys
from collections.abc import Sequence
from typing import Any

import tqdm

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def printable(text: object) -> str:
    """The text with its control characters spelled out, but for tabs and line feeds."""
    return _CONTROL.sub(lambda match: f"\\x{ord(match[0]):02x}", str(text))


def spreadsheet_cell(text: object) -> str:
    """The text, behind an apostrophe if a spreadsheet would take it for a formula."""
    cell = printable(text)
    return f"'{cell}" if cell.lstrip().startswith(("=", "+", "-", "@")) else cell


def say(message: str) -> None:
    """Writes to standard error, above any progress bar."""
    tqdm.tqdm.write(printable(message), file=sys.stderr)


def print_json(value: Any, *, indent: int | None = 2) -> None:
    """Prints strict JSON, with letters of all scripts as they are."""
    text = json.dumps(value, indent=indent, ensure_ascii=False, allow_nan=False)
    print(_CONTROL.sub(lambda match: f"\\u{ord(match[0]):04x}", text))


def table(rows: Sequence[Sequence[object]]) -> str:
    """Aligned columns: the first to the left, and the others to the right."""
    cells = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join(
        "  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]).rstrip()
        for row in cells
    )
