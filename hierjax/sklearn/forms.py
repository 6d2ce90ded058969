"""The forms of y: how each is read, and how predictions are put back into it."""

import copy
import dataclasses
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
import scipy.sparse

from hierjax.errors import HierjaxError, listing
from hierjax.hierarchy.named import Hierarchy
from hierjax.io.arguments import as_label_rows, is_indicator_list
from hierjax.labels.space import LabelSpace, Rows

LEVELS = " > "


@dataclasses.dataclass(frozen=True, eq=False)
class Form:
    """What kind of y a model was fitted to.

    Attributes:
        kind: "indicator"; "levels", with a column for each level of one path; "single", with one
            label for each row; "optional", with at most one; "cells", strings with `;` between
            labels; or "lists".
        empty: y without its rows, which keeps the container, the dtypes and the column names.
        row_type: of "lists", that of a row.
        off: what stands for false, for a level below a path's end, or for no label.
        labels: where y has positions in place of labels, the label of each: of an integer in
            "single", or of a column in "indicator".
    """

    kind: str
    empty: Any
    row_type: type = list
    off: Any = 0
    labels: Any = None

    @classmethod
    def of(cls, y: Any, hierarchy: Hierarchy | None) -> "Form":
        """Recognises the form."""
        if scipy.sparse.issparse(y):
            return cls("indicator", y.tocsr()[:0].asformat(y.format))
        empty = copy.deepcopy(y.iloc[:0] if hasattr(y, "iloc") else y[:0])
        if _is_polars(y):
            y = y.to_numpy() if hasattr(y, "columns") else y.to_list()
        if _is_indicator(y, hierarchy):
            return cls("indicator", empty, off=-1 if np.min(np.asarray(y)) < 0 else 0)
        if getattr(y, "ndim", 1) == 2:
            gaps = (cell for cell in np.asarray(y, object).flat if not _level(cell))
            return cls("levels", empty, off=next(gaps, None if hasattr(empty, "columns") else ""))
        types = [type(row) for row in y if isinstance(row, list | tuple | set | frozenset)]
        if types or any(isinstance(row, np.ndarray) for row in y):
            return cls("lists", empty, types[0] if types else np.ndarray)
        rows = _label_rows(y)
        if max(map(len, rows)) > 1:
            return cls("cells", empty)
        blanks = [cell for cell, row in zip(y, rows, strict=True) if not row]
        return cls("optional", empty, off=blanks[0]) if blanks else cls("single", empty)

    def columns(self) -> list[Hashable] | None:
        """The labels that head an indicator matrix, if it has such."""
        if self.kind != "indicator":
            return None
        names = [*getattr(self.empty, "columns", ())]
        return self.labels if names == [*range(len(names))] else names

    def named(self, y: Any) -> Any:
        """y with labels in place of any integers that stand for them."""
        if self.kind != "single" or self.labels is None or np.asarray(y).dtype.kind not in "iu":
            return y
        if np.min(y) < 0 or np.max(y) >= len(self.labels):
            raise HierjaxError(f"y must lie between 0 and {len(self.labels) - 1}, as in fit")
        return self.labels[np.asarray(y)]

    def read(self, y: Any, hierarchy: Hierarchy | None) -> Rows:
        """Each row's labels."""
        if self.kind == "levels":
            return [_path(row, number) for number, row in enumerate(np.asarray(y, object))]
        if self.kind != "indicator":
            return _label_rows(self.named(y))
        if (names := self.columns()) and self.labels is None and hasattr(y, "columns"):
            if {*y.columns} != {*names}:
                odd = listing(sorted({*y.columns} ^ {*names}, key=str))
                raise HierjaxError(
                    f"y must have the columns that it had in fit; these differ: {odd}"
                )
            y = y[names]
        y = y if scipy.sparse.issparse(y) else np.asarray(y, float)
        flat = Hierarchy.from_parents([-1] * len(names), ids=names) if names else hierarchy
        return as_label_rows(y, y.shape[0], flat)

    def written(self, space: LabelSpace, on: np.ndarray, nodes: np.ndarray, like: Any) -> Any:
        """Closed predictions in this form. An indicator matrix has the columns `nodes`.

        A pandas result takes the index of `like`, if that has one.
        """
        values: Any
        if self.kind == "indicator":
            values = np.where(on[:, nodes], 1, self.off)
        elif self.kind == "levels":
            values = np.full((len(on), self.empty.shape[1]), self.off, object)
            for row, path in zip(values, on, strict=True):
                names = _names_from_the_top(space.hierarchy, path)[: len(row)]
                row[: len(names)] = names
        elif self.labels is not None:
            values = self._positions(space, space.decode(on))
        else:
            values = [*map(self._row, space.decode(on))]
        return self._contained(values, like.index if hasattr(like, "iloc") else None)

    def _positions(self, space: LabelSpace, rows: Rows) -> list[int]:
        known = [*enumerate(self.labels.tolist())][::-1]
        positions = {space.spellings[node]: at for at, each in known for node in space.find(each)}
        if others := {label for (label,) in rows} - positions.keys():
            raise HierjaxError(
                f"min_confidence gives {listing(sorted(others, key=str))}, which scikit-learn has "
                "no number for, since no row had it; leave min_confidence out"
            )
        return [positions[label] for (label,) in rows]

    def _row(self, labels: list[Any]) -> Any:
        if self.kind == "lists":
            return np.array(labels) if self.row_type is np.ndarray else self.row_type(labels)
        if self.kind == "cells":
            return "; ".join(map(str, labels))
        return labels[0] if labels else self.off

    def _contained(self, values: Any, index: Any) -> Any:
        empty = self.empty
        if scipy.sparse.issparse(empty):
            return type(empty)(values.astype(empty.dtype))
        if isinstance(empty, list | tuple):
            return type(empty)(values.tolist() if isinstance(values, np.ndarray) else values)
        if _is_polars(empty):
            return _in_polars(empty, values)
        if isinstance(values, list):
            values = np.fromiter(values, object, len(values))
        if hasattr(empty, "columns"):
            frame = type(empty)(values, index=index, columns=empty.columns)
            return frame.astype({name: _open(dtype) for name, dtype in empty.dtypes.items()})
        if hasattr(empty, "iloc"):
            return type(empty)(values, index=index, name=empty.name).astype(_open(empty.dtype))
        return values.astype(str if empty.dtype.kind == "U" else empty.dtype)


def as_column(y: Any) -> Any:
    """The one column of a table that has no other, unless it is an indicator. Else y."""
    if y is None or isinstance(y, str) or not hasattr(y, "__getitem__"):
        raise HierjaxError(f"y must hold the labels of each row; got {y!r:.60}")
    if getattr(y, "shape", ())[1:] != (1,) or scipy.sparse.issparse(y):
        return y
    column = y.iloc[:, 0] if hasattr(y, "iloc") else y[:, 0]
    return y if {*column} <= {0, 1} else column


def _label_rows(y: Any) -> Rows:
    """False and True are the labels 0 and 1."""
    if all(isinstance(cell, bool | np.bool_) for cell in y):
        y = [*map(int, y)]
    return as_label_rows(y, len(y), None)


def _is_polars(y: Any) -> bool:
    return type(y).__module__.startswith("polars.")


def _in_polars(empty: Any, values: Any) -> Any:
    """An Enum becomes strings, since a predicted parent may not be among its values."""

    def series(like: Any, cells: list[Any]) -> Any:
        is_closed = "Enum" in str(like.dtype)
        return type(like)(like.name, cells, None if is_closed else like.dtype, strict=False)

    if not hasattr(empty, "columns"):
        return series(empty, values)
    return type(empty)([*map(series, empty.get_columns(), values.T.tolist())])


def _open(dtype: Any) -> Any:
    """Without a closed list of categories, in which a predicted parent would become NaN."""
    return "category" if getattr(dtype, "name", None) == "category" else dtype


def _is_indicator(y: Any, hierarchy: Hierarchy | None) -> bool:
    if getattr(y, "ndim", 1) == 2:
        kinds = [dtype.kind for dtype in y.dtypes] if hasattr(y, "dtypes") else y.dtype.kind
        return {*kinds} <= {*"biuf"}
    if isinstance(y, list):
        y = [row.tolist() if isinstance(row, np.ndarray) else row for row in y]
    return is_indicator_list([*y], hierarchy)


def _level(cell: Any) -> str:
    is_name = isinstance(cell, str | int | np.integer)
    return str(cell).strip() if is_name else ""


def _path(cells: Sequence[Any], number: int) -> list[Hashable]:
    names = [*map(_level, cells)]
    while names and not names[-1]:
        names.pop()
    if not all(names) or any(LEVELS in name for name in names) or ": " in "".join(names[:1]):
        raise HierjaxError(
            f"row {number}: a table of strings is read as one path, with a column for each level, "
            f"but this row is {names!r:.80}; to give several labels, give a list for each row"
        )
    return [LEVELS.join(names)] if names else []


def _names_from_the_top(tree: Hierarchy, on: np.ndarray) -> list[str]:
    """Of the path to the deepest node that is on."""
    names, node = [], int(np.argmax(on * tree.depths)) if on.any() else -1
    while node >= 0:
        names.append(tree.names[node])
        node = int(tree.parents[node])
    return names[::-1]
