"""Weka's ARFF tables, with dense or sparse rows."""

import array
import dataclasses
import functools
import math
import re
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import scipy.sparse

from hierjax.engine.inputs import LARGEST_VALUE
from hierjax.errors import HierjaxError, counted, listing, warn
from hierjax.io.corpora.arff_header import (
    Attribute,
    between_commas,
    content_lines,
    read_header,
    unquoted,
)
from hierjax.io.corpus import Occurrences

_WEIGHT = re.compile(r",\s*+\{\s*+[-+.\deE]++\s*+\}$")
_ENTRY = re.compile(r"([0-9]{1,9})\s++(.+)")


@dataclasses.dataclass(frozen=True, eq=False)
class Table:
    """An ARFF file's values, neither encoded nor imputed.

    Attributes:
        relation: the table's name.
        attributes: the columns by name, as the header declares them.
        values: float[m, attributes], NaN where missing. A nominal value is its index among those
            declared, so that one which a sparse row leaves out is the first, as in Weka.
        strings: what the values of string and hierarchical attributes index. The first is None.
        places: each row's file and line, for messages.
        is_sparse: whether any row is written in the sparse form.
    """

    relation: str
    attributes: dict[str, Attribute]
    values: scipy.sparse.csc_array
    strings: list[str | None]
    places: list[str]
    is_sparse: bool

    def named(self, kind: str) -> list[str]:
        """The attributes of one kind."""
        return [name for name, attribute in self.attributes.items() if attribute.kind == kind]

    def entries(self, name: str) -> tuple[np.ndarray, np.ndarray]:
        """The rows in which an attribute is not 0, and its values there."""
        at = self.positions[name]
        own = slice(self.values.indptr[at], self.values.indptr[at + 1])
        return self.values.indices[own], self.values.data[own]

    def column(self, name: str) -> Any:
        """A value for each row.

        Numeric: float[m], NaN where missing. Nominal: int[m], an index into its values, -1 where
        missing. Otherwise a list of strings, with None where missing.
        """
        rows, values = self.entries(name)
        column, kind = np.zeros(len(self.places)), self.attributes[name].kind
        column[rows] = values
        if kind == "numeric":
            return column
        codes = np.nan_to_num(column, nan=-1).astype(int)
        return codes if kind == "nominal" else [self.strings[code] for code in codes.clip(0)]

    @functools.cached_property
    def positions(self) -> dict[str, int]:
        """Each attribute's column in `values`."""
        return {name: at for at, name in enumerate(self.attributes)}


def read_arff(text: str, path: str) -> Table:
    """Reads dense and sparse rows. Time and memory grow with the values that are written.

    >>> text = "@attribute x numeric\\n@attribute c {a,b}\\n@data\\n1.5,a\\n{1 b}"
    >>> table = read_arff(text, "tiny.arff")
    >>> table.column("x"), table.column("c")
    (array([1.5, 0. ]), array([0, 1]))
    """
    lines = content_lines(text, path)
    relation, attributes = read_header(lines, path)
    strings: list[str | None] = [None]
    readers = [_reader(attribute, strings) for attribute in attributes]
    columns, values, starts = array.array("i"), array.array("d"), [0]
    places, weighted, is_sparse = [], Occurrences(), False
    for place, line in lines:
        if line.endswith("}") and (weight := _WEIGHT.search(line)):
            line = line[: weight.start()].rstrip()
            weighted.add([place])
        is_sparse |= line.startswith("{")
        try:
            indices, pieces = (_sparse_row if line.startswith("{") else _row)(line, len(readers))
            values.extend(
                math.nan if piece == "?" else readers[at](piece)
                for at, piece in zip(indices, pieces, strict=True)
            )
        except HierjaxError as error:
            raise HierjaxError(f"{place}: {error}") from None
        columns.extend(indices)
        starts.append(len(columns))
        places.append(place)
    if weighted.count:
        warn(f"{weighted.first}: the weights of {counted(weighted.count, 'row')} are not used")
    rows = scipy.sparse.csr_array((values, columns, starts), (len(places), len(attributes)))
    rows.eliminate_zeros()
    by_name = {attribute.name: attribute for attribute in attributes}
    return Table(relation, by_name, rows.tocsc(), strings, places, is_sparse)


def _row(line: str, width: int) -> tuple[Sequence[int], list[str]]:
    pieces = between_commas(line)
    if len(pieces) != width:
        raise HierjaxError(
            f"the row has {counted(len(pieces), 'value')}, but the header declares "
            f"{counted(width, 'attribute')}; values have commas between them"
        )
    return range(width), pieces


def _sparse_row(line: str, width: int) -> tuple[Sequence[int], list[str]]:
    if not line.endswith("}"):
        raise HierjaxError("the row starts with {, but does not end with }; was it cut short?")
    given: dict[int, str] = {}
    for piece in filter(None, between_commas(line[1:-1])):
        match = _ENTRY.fullmatch(piece)
        if not match or (at := int(match[1])) >= width:
            raise HierjaxError(
                f"{piece!r:.60} is not an index from 0 to {width - 1}, a space and a value"
            )
        if at in given:
            raise HierjaxError(f"the index {at} is given twice")
        given[at] = match[2]
    return list(given), list(given.values())


def _reader(attribute: Attribute, strings: list[str | None]) -> Callable[[str], float]:
    """From a value as it is written to its entry in `Table.values`."""
    if attribute.kind == "numeric":
        return functools.partial(_number, attribute.name)
    if attribute.kind == "nominal":
        codes = {value: code for code, value in enumerate(attribute.values)}
        return functools.partial(_code, attribute.name, codes)
    return functools.partial(_kept, strings)


def _number(name: str, piece: str) -> float:
    try:
        number = float(piece.strip("'\""))
    except ValueError:
        number = math.nan
    if "_" in piece or not abs(number) < LARGEST_VALUE:  # Python reads 1_2 as 12
        raise HierjaxError(
            f"{name!r:.60} is {unquoted(piece)!r:.60}, but must be a number below "
            f"{LARGEST_VALUE:g} in size, or ? for a missing one"
        )
    return number


def _code(name: str, codes: dict[str, int], piece: str) -> int:
    if (value := unquoted(piece)) not in codes:
        raise HierjaxError(f"{name!r:.60} is {value!r:.60}, but must be one of {listing(codes)}")
    return codes[value]


def _kept(strings: list[str | None], piece: str) -> int:
    strings.append(unquoted(piece))
    return len(strings) - 1
