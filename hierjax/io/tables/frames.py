"""The data frames of pandas and polars, neither of which is imported."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from hierjax.errors import HierjaxError
from hierjax.io.frame import Frame, as_cells
from hierjax.io.tables.examples import as_cell

PLACE = "the table"


def is_data_frame(value: Any) -> bool:
    """Whether this is a data frame of either library."""
    is_lazy = hasattr(value, "collect_schema") and hasattr(value, "collect")
    if is_lazy and not hasattr(value, "iloc"):
        raise HierjaxError("a LazyFrame has no rows yet; give its .collect()")
    return hasattr(value, "get_columns") or (hasattr(value, "iloc") and value.ndim == 2)


def names_of(table: Any) -> list[str]:
    """The columns' names, which must differ."""
    names = [str(name) for name in table.columns]
    if not names:
        raise HierjaxError("the table has no columns")
    if len({*names}) < len(names):
        twice = next(name for name in names if names.count(name) > 1)
        raise HierjaxError(f"several columns are called {twice!r}; rename all but one")
    return names


def values_of(table: Any, names: Sequence[str]) -> dict[str, list[Any]]:
    """These columns as Python's own values, with None where one is missing."""
    return {name: _values(series) for name, series in _series(table, names).items()}


def as_frame(table: Any, names: Sequence[str] = ()) -> Frame:
    """These columns, or all, as features. Their types say which are numbers."""
    columns, nominal, places = {}, set(), [f"row {row}" for row in range(len(table))]
    for name, series in _series(table, names or names_of(table)).items():
        if (numbers := _numbers(series)) is not None:
            columns[name] = numbers
            continue
        if str(series.dtype).lower().startswith(("categor", "enum")):
            nominal.add(name)
        values = zip(_values(series), places, strict=True)
        columns[name] = as_cells(as_cell(value, 0, place, name) for value, place in values)
    return Frame(columns, np.array(places, object), frozenset(nominal))


def _series(table: Any, names: Sequence[str]) -> dict[str, Any]:
    series = (each for _, each in table.items()) if hasattr(table, "iloc") else table.get_columns()
    by_name = dict(zip(names_of(table), series, strict=True))
    return {name: by_name[name] for name in names}


def _values(series: Any) -> list[Any]:
    if not hasattr(series, "iloc"):
        return series.to_list()
    return [None if gap else value for value, gap in zip(series, series.isna(), strict=True)]


def _numbers(series: Any) -> np.ndarray | None:
    if not hasattr(series, "iloc"):
        return series.cast(float).to_numpy() if series.dtype.is_numeric() else None
    return series.to_numpy(dtype=float, na_value=np.nan) if series.dtype.kind in "iuf" else None
