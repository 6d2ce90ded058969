"""Text with commas, tabs, semicolons or bars between its cells, and plain lines."""

import collections
import contextlib
import csv
import functools
import io
import itertools
import re
from collections.abc import Iterable, Iterator
from typing import Any

from hierjax import limits
from hierjax.errors import HierjaxError, counted, warn
from hierjax.io.columns import Columns
from hierjax.io.corpus import Corpus, Occurrences
from hierjax.io.files import HEAD, Text
from hierjax.io.tables.examples import Examples, too_long
from hierjax.io.tables.grid import HEADER_WITHIN, SEPARATORS, Grid, Header, Record, is_rectangular

_REREADINGS = 10  # how often, on average, stray quotes may have each line read again


def delimited_grid(text: Text, path: str) -> Grid:
    """The text as a table, whose separator is settled with its header."""
    headers, head = [], io.StringIO(text.head[:HEAD])
    for separator in SEPARATORS:
        head.seek(0)
        reader, line = _reader(head, separator), 1
        with contextlib.suppress(csv.Error):  # `_records` names the place
            for cells in itertools.islice(reader, HEADER_WITHIN):
                if any(names := [cell.strip() for cell in cells]):
                    headers.append(Header(separator, line, reader.line_num, names))
                line = reader.line_num + 1
    headers.sort(key=lambda header: (header.line, -len(header.names)))
    return Grid(path, headers, functools.partial(_records, text, path), text.last_line)


def _records(text: Text, path: str, header: Header) -> Iterator[Record]:
    """The rows under a header. One with stray quotes passes if its line has the right cells."""
    unread = itertools.islice(text.lines(), header.last_line, None)
    again: collections.deque[str] = collections.deque()  # what a stray quote had swallowed
    taken: list[str] = []  # the lines of the present row

    def lines() -> Iterator[str]:
        while (line := again.popleft() if again else next(unread, None)) is not None:
            taken.append(line)
            yield line + "\n"

    doubtful = Occurrences()
    at, allowance = header.last_line + 1, _REREADINGS * text.last_line
    while True:
        with contextlib.suppress(csv.Error):
            for cells in _reader(lines(), header.separator, strict=True):
                if len(taken) > 1 and _look_like_rows(taken, header):
                    doubtful.add([at])
                yield at, cells
                at += len(taken)
                taken.clear()
            break
        if (allowance := allowance - len(taken)) < 0:
            raise _open_quote(f"{path}, line {at}")
        yield at, _despite_quotes(taken[0], f"{path}, line {at}", header)
        at += 1
        again.extendleft(reversed(taken[1:]))
        taken.clear()
    if doubtful.count:
        warn(
            f"{path}, line {doubtful.first}: double quotes make one cell of lines that look like "
            f"rows, {counted(doubtful.count, 'time')}; if they are rows, take the quotes out"
        )


def _look_like_rows(lines: list[str], header: Header) -> bool:
    """Two stray quotes may seem to be a pair. Files with tabs often do not quote at all."""
    rows = [line.split(header.separator) for line in lines]
    if len(header.names) < 2 or any(len(cells) != len(header.names) for cells in rows):
        return False
    # Prose has commas too, so these lines must also start with ids, or end in recurring labels.
    has_ids = all(re.fullmatch(r"\S{0,40}\d", cells[0]) for cells in rows)
    has_labels = len(rows) > 2 and len({cells[-1] for cells in rows}) < len(rows)
    return header.separator == "\t" or has_ids or has_labels


def _despite_quotes(line: str, place: str, header: Header) -> list[str]:
    """ASRS does not double the quotes in a cell, and many files with tabs do not quote at all."""
    try:
        if header.separator == "\t":
            cells = line.split("\t")
        else:
            escape = "\\" if '\\"' in line else None  # as databases write a quote
            cells = next(_reader([line + "\n"], header.separator, escapechar=escape))
    except csv.Error:
        raise too_long(place) from None
    if len(cells) != len(header.names) or cells[-1].endswith("\n"):
        raise _open_quote(place)
    return cells


def _open_quote(place: str) -> HierjaxError:
    return HierjaxError(
        f"{place}: a double quote is not closed within {limits.CELL:,} characters, or not doubled "
        "inside a cell"
    )


def _reader(lines: Iterable[str], separator: str, **options: Any) -> Any:
    csv.field_size_limit(limits.CELL)
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, **options)


def plain_texts(text: Text, grid: Grid, columns: Columns) -> Iterator[Corpus] | None:
    """Each line as one text, if only texts are wanted and nothing suggests a table; else None."""
    is_asked = columns.text or columns.id or columns.features or columns.trained.features
    if columns.need_labels or is_asked or re.search(r"\.[ct]sv(\.\w+)?$", grid.name, re.I):
        return None
    if is_rectangular(grid):
        return None
    warn(f"{grid.name}: has no header with a column of texts, so each line is read as one text")
    lines = [*itertools.islice(text.lines(), text.last_line)]
    examples = Examples(grid.name, "plain lines", Columns(["line"], need_labels=False))
    return iter([examples.of({"line": lines}, [*map(grid.place, range(1, len(lines) + 1))])])
