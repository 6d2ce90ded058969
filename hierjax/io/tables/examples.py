"""From a table's columns to examples, whatever its format."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from hierjax import limits
from hierjax.errors import HierjaxError, warn
from hierjax.io.anomalies import are_anomalies, split_anomalies
from hierjax.io.cells import Label, LabelCells
from hierjax.io.columns import Columns
from hierjax.io.corpus import Corpus
from hierjax.io.frame import Frame, as_cells, fold, spelled
from hierjax.io.sheets import Converted
from hierjax.io.tables.numbers import with_plain_numbers

_LISTS = list | tuple | set | np.ndarray


class Examples:
    """Reads the chosen columns of one table, perhaps in pieces.

    A value is a string, a number, None, or a list of those.

    Attributes:
        names: the columns that it needs.
    """

    def __init__(self, name: str, form: str, chosen: Columns) -> None:
        self._source, self._labels = f"{name}: {form}", LabelCells(chosen)
        self.names = [*dict.fromkeys([*chosen.text, *chosen.features, *chosen.labels, *chosen.id])]

    def of(self, values: Mapping[str, Sequence[Any]], places: list[str]) -> Corpus:
        """The examples in the next rows, given by column."""

        def cells(name: str, depth: int = 0) -> list[Any]:
            column = zip(values[name], places, strict=True)
            return [as_cell(value, depth, place, name) for value, place in column]

        def rows(names: Sequence[str], depth: int) -> list[Sequence[Any]]:
            columns = [cells(name, depth) for name in names]
            return [*zip(*columns, strict=True)] if columns else [()] * len(places)

        chosen = self._labels.columns
        inputs: Any = ["\n".join(map(_paragraph, row)) for row in rows(chosen.text, 1)]
        if chosen.features:
            columns = {name: as_cells(cells(name)) for name in chosen.features}
            inputs = with_plain_numbers(Frame(columns, np.array(places, object)), chosen.decimal)
        _warn_of_conversions([values[name] for name in chosen.labels], places)
        labels = self._read_labels(rows(chosen.labels, 2), places)
        ids: list[Any] = [None] * len(places)
        if chosen.id:
            ids = [*map(_id, values[chosen.id[0]], cells(chosen.id[0]))]
        source = f"{self._source}; {chosen.describe(self._labels.describe())}"
        return Corpus(inputs, labels, ids, places, [source], self._labels.columns)

    def _read_labels(self, rows: list[Sequence[Any]], places: list[str]) -> list[list[Label]]:
        is_named = [*map(fold, self._labels.columns.labels)] == ["anomaly"]
        if is_named and are_anomalies(cells := [cell for (cell,) in rows]):
            return [split_anomalies(str(cell)) for cell in cells]
        return self._labels.read(rows, places)


def too_long(place: str) -> HierjaxError:
    """The error for a cell past the limit."""
    return HierjaxError(f"{place}: a cell is longer than the limit of {limits.CELL:,} characters")


def as_cell(value: Any, depth: int, place: str, name: str) -> Any:
    """A value as a string, or as lists of strings to this depth."""
    if isinstance(value, str):
        if len(value) > limits.CELL:
            raise too_long(f"{place}, column {name!r}")
        # An escape may spell half of a surrogate pair, which no file can hold.
        return value if value.isascii() else value.encode(errors="replace").decode()
    if isinstance(value, _LISTS) and depth:
        return [as_cell(item, depth - 1, place, name) for item in value]
    if isinstance(value, _LISTS | Mapping):
        raise HierjaxError(
            f"{place}: expected a string or a number, but the column {name!r} has {value!r:.60}"
        )
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    is_missing = value is None or (isinstance(value, float | np.floating) and math.isnan(value))
    return "" if is_missing else spelled(value)


def _paragraph(cell: str | list[str]) -> str:
    """A text may be a list of its words or sentences."""
    return cell if isinstance(cell, str) else " ".join(cell)


def _id(value: Any, cell: str) -> Any:
    return value if type(value) is int or value is None else cell.strip()


def _warn_of_conversions(columns: list[Sequence[Any]], places: list[str]) -> None:
    for row, place in zip(zip(*columns, strict=True), places, strict=False):
        for value in row:
            if isinstance(value, Converted):
                warn(
                    f"{place}: the label {value!r} is stored as a number or a date, so a code such "
                    "as 1.10 or 1/2 has lost its spelling; format the column as text"
                )
                return
