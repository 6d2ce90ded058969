"""Weka's ARFF tables, with dense or sparse rows. `arff_labels` makes examples of them."""

import array
import dataclasses
import functools
import math
import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse

from hierjax.engine.inputs import LARGEST_VALUE
from hierjax.errors import HierjaxError, counted, listing, warn
from hierjax.io.corpus import Occurrences
from hierjax.io.files import Line, placed_lines
from hierjax.io.frame import Frame, as_cells

# The header ---------------------------------------------------------------------------------------

_QUOTED = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
# A quote within a word is an apostrophe. That also keeps the search for its end linear.
_QUOTED_WORD = rf"(?<![^\s,{{])(?:{_QUOTED})"
_ATTRIBUTE = re.compile(rf"@attribute\s++({_QUOTED}|[^\s{{]++)\s*+(\{{.*\}}|\w++)\s*+(.*)", re.I)
_UP_TO_COMMENT = re.compile(rf"(?:{_QUOTED_WORD}|[^%])*+")
_UP_TO_COMMA = re.compile(rf"(?:{_QUOTED_WORD}|[^,])*+")
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t"}
_KINDS = {
    "numeric": "numeric",
    "real": "numeric",
    "integer": "numeric",
    "string": "string",
    "date": "string",
    "key": "string",
    "hierarchical": "hierarchical",
}


class Attribute(NamedTuple):
    """A column: "numeric", "nominal", "string" or "hierarchical", and the values it declares."""

    name: str
    kind: str
    values: tuple[str, ...] = ()

    @property
    def is_binary(self) -> bool:
        """Whether it is nominal with the values 0 and 1."""
        return self.kind == "nominal" and self.values in (("0", "1"), ("1", "0"))

    @property
    def is_number(self) -> bool:
        """Whether it is numeric, or else binary."""
        return self.kind == "numeric" or self.is_binary


def looks_like_arff(head: str) -> bool:
    """Whether a declaration is the first thing after any comments, or after a stray title."""
    usual, titled = r"(?:\s|%.*)*+@(relation|attribute)\s", r"(.*\n){1,3}@relation .*\s++@attribute"
    return bool(re.match(f"{usual}|{titled}", head, re.I))


def content_lines(text: str, path: str) -> Iterator[Line]:
    """The lines without their comments, unless nothing is left."""
    for place, line in placed_lines(text.split("\n"), path):
        if "%" in line and (match := _UP_TO_COMMENT.match(line)):
            line = match[0]
        if line := line.strip():
            yield place, line


def read_header(lines: Iterator[Line], path: str) -> tuple[str, list[Attribute]]:
    """The relation's name and the attributes. It consumes the lines up to `@data`."""
    relation = ""
    attributes: dict[str, Attribute] = {}
    for place, line in lines:
        if line.lower() == "@data" and attributes:
            return relation, list(attributes.values())
        if line.lower().startswith("@relation"):
            relation = unquoted(line[len("@relation") :].strip())
            continue
        attribute = _attribute(line, place)
        if attributes.setdefault(attribute.name, attribute) is not attribute:
            raise HierjaxError(f"{place}: the attribute {attribute.name!r:.60} is declared twice")
    raise HierjaxError(f"{path}: there is no @data line, so this is not a whole ARFF file")


def between_commas(line: str) -> list[str]:
    """What stands between the commas that are outside quotes."""
    if "'" not in line and '"' not in line:
        return [piece.strip() for piece in line.split(",")]
    pieces, start = [], 0
    while start <= len(line) and (match := _UP_TO_COMMA.match(line, start)):
        pieces.append(match[0].strip())
        start = match.end() + 1
    return pieces


def unquoted(piece: str) -> str:
    """The value that a piece spells."""
    if piece[:1] not in ("'", '"') or not re.fullmatch(_QUOTED, piece):
        return piece
    return re.sub(r"\\(.)", lambda match: _ESCAPES.get(match[1], match[1]), piece[1:-1])


def _attribute(line: str, place: str) -> Attribute:
    if not (match := _ATTRIBUTE.fullmatch(line)):
        raise HierjaxError(f"{place}: expected `@attribute NAME TYPE`, but found {line!r:.60}")
    name, kind, rest = unquoted(match[1]), match[2], match[3]
    if kind.startswith("{"):
        kind, rest = "nominal", kind[1:-1]
    elif kind.lower() in _KINDS:
        kind = _KINDS[kind.lower()]
    else:
        raise HierjaxError(
            f"{place}: the type of {name!r:.60} is {kind!r:.60}, but must be {{values}} or one of "
            f"{listing(_KINDS)}"
        )
    if kind in ("numeric", "string"):
        return Attribute(name, kind)
    values = tuple(dict.fromkeys(unquoted(piece) for piece in between_commas(rest) if piece))
    if not values:
        raise HierjaxError(f"{place}: the {kind} attribute {name!r:.60} lists no values")
    return Attribute(name, kind, values)


# The rows -----------------------------------------------------------------------------------------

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


# Attributes as inputs: a table with names, or a sparse matrix -------------------------------------

_MOST_CELLS_TO_FILL = 1 << 28


def as_frame(table: Table, names: Sequence[str]) -> Frame:
    """These attributes as a table. One with the values 0 and 1 is a number, so one feature."""
    if table.is_sparse and len(table.places) * len(names) > _MOST_CELLS_TO_FILL:
        raise HierjaxError(
            f"{table.places[0]}: {len(table.places):,} sparse rows of {len(names):,} attributes "
            "are too many for a table; train without --feature_column, and they stay sparse"
        )
    attributes = [table.attributes[name] for name in names]
    return Frame(
        {name: _column(table, name) for name in names},
        np.array(table.places, object),
        frozenset(one.name for one in attributes if one.kind == "nominal" and not one.is_number),
    )


def as_matrix(table: Table, names: Sequence[str]) -> scipy.sparse.csr_array:
    """A column for each numeric attribute, and for each value of a nominal one but its first."""
    attributes = [table.attributes[name] for name in names]
    sizes = [len(one.values) - 1 if one.kind == "nominal" else 1 for one in attributes]
    is_nominal = np.array([one.kind == "nominal" for one in attributes])
    starts = np.cumsum([0, *sizes])
    entries = table.values[:, [table.positions[name] for name in names]].tocoo()
    is_missing = np.isnan(entries.data)
    if is_missing.any():
        warn(
            f"read {counted(int(is_missing.sum()), 'missing value')} (?) as left out, the first at "
            f"{table.places[entries.row[is_missing].min()]}; --feature_column='*' in training "
            "reads a table instead, where they get the mean"
        )
    rows, at, values = (part[~is_missing] for part in (entries.row, entries.col, entries.data))
    columns = starts[at] + np.where(is_nominal[at], values - 1, 0).astype(int)
    values = np.where(is_nominal[at], 1, values).astype(np.float32)
    shape = len(table.places), max(int(starts[-1]), 1)
    return scipy.sparse.csr_array((values, (rows, columns)), shape)


def _column(table: Table, name: str) -> np.ndarray:
    attribute, values = table.attributes[name], table.column(name)
    if attribute.kind == "numeric":
        return values
    # Only ? is missing here, so a declared NA stays a value. The code -1 takes the last.
    if attribute.is_binary:
        return np.array([*attribute.values, np.nan], float)[values]
    if attribute.kind == "nominal":
        spellings = zip(as_cells(attribute.values), attribute.values, strict=True)
        return np.array([*(cell or value for cell, value in spellings), None], object)[values]
    return as_cells(value or "" for value in values)
