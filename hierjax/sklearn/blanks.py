"""Rows whose label is blank, which means unknown and not "no class"."""

from typing import Any

import numpy as np
import scipy.sparse
from sklearn.utils import _safe_indexing, indexable

from hierjax.errors import HierjaxError, counted, warn
from hierjax.io.arguments import is_missing


def is_blank(cell: Any) -> bool:
    """Whether it is None, NaN or a string of spaces. An empty list is not."""
    return is_missing(cell) or (isinstance(cell, str) and not cell.strip())


def without_blanks(labels: Any, *arrays: Any) -> tuple[Any, ...]:
    """The arrays without the rows whose label is blank, or in a table all of whose cells are."""
    if scipy.sparse.issparse(labels):
        return arrays
    if getattr(labels, "ndim", 1) == 2 or hasattr(labels, "columns"):
        blank = np.array([all(map(is_blank, row)) for row in np.asarray(labels)])
    else:
        blank = np.array([*map(is_blank, labels)])
    if not blank.any():
        return arrays
    if blank.all():
        raise HierjaxError("no row has a label")
    warn(
        f"left out {counted(int(blank.sum()), 'row')} without a label, the first at row "
        f"{blank.argmax()}; if a blank means no class, give unlabelled='no_class'"
    )
    kept = np.flatnonzero(~blank)
    return tuple(
        each if each is None else _safe_indexing(each, kept) for each in indexable(*arrays)
    )
