"""Label matrices [m, k] as callers give them: dense or sparse, of 0 and 1 or of -1 and 1."""

from typing import Any

import numpy as np
import scipy.sparse

from hierjax import xla
from hierjax.errors import HierjaxError
from hierjax.hierarchy.graph import Graph


def switched_on(y: Any) -> Any:
    """An indicator matrix as booleans, and as CSR if sparse. Values are checked unless traced."""
    if scipy.sparse.issparse(y):
        y = summed_csr(y)
        for at in _invalid_positions(y.data)[:1]:
            raise _indicator_error(y.data[at], y.tocoo().row[at], y.indices[at])
    elif y.dtype == bool:
        return y
    elif not xla.has_tracers(y):
        for at in _invalid_positions(y)[:1]:
            raise _indicator_error(y.flat[at], *divmod(at, y.shape[1]))
    return y > 0


def summed_csr(y: Any) -> scipy.sparse.csr_array:
    """A copy of any sparse matrix, in which each stored value is that of a whole cell."""
    y = scipy.sparse.csr_array(y, copy=True)
    y.sum_duplicates()
    return y


def sparse_closure(tree: Graph, y: Any) -> tuple[scipy.sparse.csr_array, scipy.sparse.csr_array]:
    """The labels closed under ancestors, and their most specific nodes, as CSR. Not traceable."""
    if not scipy.sparse.issparse(y):  # ten times as fast as SciPy's own conversion
        cells = np.divmod(np.flatnonzero(y), y.shape[1])
        y = scipy.sparse.csr_array((np.ones(len(cells[0]), bool), cells), y.shape)
    edges = np.asarray(tree.edges.children), np.asarray(tree.edges.parents)
    up = scipy.sparse.csr_array((np.ones(len(edges[0]), bool), edges), (len(tree), len(tree)))
    while (wider := y + (above := y @ up)).nnz > y.nnz:
        y = wider
    return y, y > above


def _invalid_positions(values: np.ndarray) -> np.ndarray:
    return np.flatnonzero((values != 0) & (values != 1) & (values != -1))


def _indicator_error(value: Any, row: int, column: int) -> HierjaxError:
    return HierjaxError(
        f"y has {value} in row {row}, column {column}; an indicator matrix must hold 0 and 1, or "
        "-1 and 1, and not scores. Hierarchy.encode makes one"
    )
