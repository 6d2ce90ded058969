"""The forms in which Python callers may give inputs and labels."""

from collections.abc import Hashable, Iterable, Mapping, Sequence, Set, Sized
from typing import Any

import numpy as np
import scipy.sparse

from hierjax.engine.inputs import as_labels, as_weights, check_matrix
from hierjax.errors import HierjaxError
from hierjax.hierarchy.named import Hierarchy, summed_csr
from hierjax.io.cells import labels_in_cell
from hierjax.io.frame import Frame, fold
from hierjax.io.tables.frames import as_frame, is_data_frame


def as_inputs(inputs: Any) -> Any:
    """A list of texts, in which a missing one is empty; a `Frame`; or a checked matrix.

    A matrix is CSR, or dense with NaN for missing values.
    """
    if isinstance(inputs, Frame):
        return inputs
    if is_data_frame(inputs):
        return as_frame(inputs)
    if isinstance(inputs, str | bytes):
        raise HierjaxError("expected a list of texts, not one string; write [text]")
    if isinstance(inputs, Mapping | Set) and not scipy.sparse.issparse(inputs):
        raise HierjaxError(f"expected a list of texts, not a {type(inputs).__name__}")
    if scipy.sparse.issparse(inputs):
        return check_matrix(scipy.sparse.csr_array(inputs))
    if getattr(inputs, "ndim", 1) != 1:
        return _dense(np.asarray(inputs))
    rows = list(inputs)
    if rows and isinstance(rows[0], Sequence | np.ndarray) and not isinstance(rows[0], str | bytes):
        if len(set(map(np.shape, rows))) > 1:
            raise HierjaxError("the rows of a feature matrix must all have the same length")
        return _dense(np.asarray(rows))
    for row, text in enumerate(rows):
        if not isinstance(text, str) and not is_missing(text):
            raise HierjaxError(f"row {row}: expected a text, but found {text!r:.60}")
    return [text if isinstance(text, str) else "" for text in rows]


def _dense(x: np.ndarray) -> np.ndarray:
    has_gaps = x.dtype.kind == "f" and np.isnan(x).any()
    check_matrix(np.where(np.isnan(x), 0, x) if has_gaps else x)
    return x


def as_matrix(inputs: Any) -> Any:
    """A matrix or table from `as_inputs`, as a matrix without missing values."""
    if scipy.sparse.issparse(inputs):
        return inputs
    return check_matrix(inputs.matrix() if isinstance(inputs, Frame) else inputs)


def only_texts(frame: Frame) -> list[str] | None:
    """The texts of a table that has just one column, of strings."""
    column, *others = frame.columns.values()
    return None if others or column.dtype != object else [cell or "" for cell in column]


def is_free_text(frame: Frame) -> bool:
    """Whether a table is one column, called `text` or of cells that are words and mostly differ."""
    texts = [*filter(None, only_texts(frame) or ())]
    if not texts or frame.nominal:
        return False
    is_wordy = sum(any(map(str.isalpha, text)) for text in texts) > len(texts) / 2
    is_varied = len(set(texts)) > len(texts) / 2 or sum(map(len, map(str.split, texts))) >= 3 * len(
        texts
    )
    return [*map(fold, frame.columns)] == ["text"] or (is_wordy and is_varied)


def is_missing(value: Any) -> bool:
    """Whether a value is None, NaN or pandas' NA."""
    is_nan = isinstance(value, float | np.floating) and bool(np.isnan(value))
    return value is None or is_nan or type(value).__name__ == "NAType"


def count_rows(inputs: Any) -> int:
    """The number of rows of what `as_inputs` returned."""
    return len(inputs) if isinstance(inputs, list) else inputs.shape[0]


def as_label_rows(labels: Any, rows: int, hierarchy: Hierarchy | None) -> list[list[Hashable]]:
    """Each row's labels, from lists, from cells with semicolons, or from an indicator matrix."""
    if isinstance(labels, str):
        raise HierjaxError("expected the labels of each row, not one string")
    if not rows:
        raise HierjaxError("there are no rows")
    if is_indicator_list(labels, hierarchy):
        labels = np.array(labels)
    if getattr(labels, "ndim", 1) == 2:
        labels = labels if scipy.sparse.issparse(labels) else np.asarray(labels)
        if labels.dtype.kind in "biuf":
            if hierarchy is None:
                raise HierjaxError(
                    "an indicator matrix needs hierarchy= to say what its columns are"
                )
            return hierarchy.decode(_checked_indicators(hierarchy, labels, rows))
    found = [_row_labels(row, number) for number, row in enumerate(labels)]
    if len(found) != rows:
        raise HierjaxError(f"there are {rows} rows of inputs, but {len(found)} rows of labels")
    return found


def _checked_indicators(hierarchy: Hierarchy, y: Any, rows: int) -> Any:
    """`as_labels`, which leaves a sparse matrix sparse."""
    if not scipy.sparse.issparse(y):
        return as_labels(hierarchy, y, rows)
    if y.shape != (rows, len(hierarchy)):
        raise HierjaxError(
            f"the labels have shape {y.shape}, but there are {rows} rows and the hierarchy has "
            f"{len(hierarchy)} nodes, so they must have shape {(rows, len(hierarchy))}"
        )
    y = summed_csr(y).tocoo()
    for at in np.flatnonzero(~np.isin(y.data, (-1, 0, 1)))[:1]:
        raise HierjaxError(
            f"the labels have {y.data[at]} in row {y.row[at]}, column {y.col[at]}; they must be "
            "an indicator matrix, such as Hierarchy.encode makes"
        )
    return y


def is_indicator_list(labels: Any, hierarchy: Hierarchy | None) -> bool:
    """Whether each row is a 0 or 1 for each node. From three nodes on, those cannot be ids."""
    if not isinstance(labels, list) or not labels or not isinstance(labels[0], list):
        return False
    nodes = len(labels[0] if hierarchy is None else hierarchy)
    return (
        nodes > 2
        and all(isinstance(row, list) and len(row) == nodes for row in labels)
        and all(value in (0, 1) for row in labels for value in row)
    )


def _row_labels(row: Any, number: int) -> list[Hashable]:
    if isinstance(row, str):
        return [*labels_in_cell(str(row))]
    labels: list[Hashable] = []
    for label in row if isinstance(row, Iterable) and not isinstance(row, Mapping) else [row]:
        if isinstance(label, str):
            labels += [str(label).strip()] if label.strip() else []
        elif isinstance(label, int | np.integer) and not isinstance(label, bool):
            labels.append(int(label))
        elif isinstance(label, float | np.floating) and float(label).is_integer():
            labels.append(int(label))  # as in a column of integers with a gap
        elif not is_missing(label):
            raise HierjaxError(
                f"row {number}: a label must be a string or an integer; got {label!r}"
            )
    return labels


def row_numbers(rows: Sized) -> list[str]:
    """The places of rows that come from no file."""
    return [f"row {row}" for row in range(len(rows))]


def weighted_rows(inputs: Any, y: Any, weights: Any) -> tuple[Any, Any, np.ndarray]:
    """The inputs, labels and checked weights of the rows whose weight is above 0."""
    try:
        numbers = None if weights is None else np.asarray(weights, float)
    except (TypeError, ValueError):
        raise HierjaxError(f"weights must be a number for each row; got {weights!r:.60}") from None
    weights = as_weights(numbers, y.shape[0])
    if weights.all():
        return inputs, y, weights
    if not len(kept := np.flatnonzero(weights)):
        raise HierjaxError("every row has the weight 0")
    inputs = [inputs[row] for row in kept] if isinstance(inputs, list) else inputs[kept]
    return inputs, y[kept], weights[kept]
