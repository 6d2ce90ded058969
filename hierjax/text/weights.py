"""Weighting, selecting and merging terms, in NumPy. Fit each on training rows only.

`fit_term_weights` makes the terms that point to some node count for more. The gains rank terms by
what they say about the labels, and `latent_basis` merges those that occur together.
"""

import dataclasses
from collections.abc import Iterator
from typing import Any

import numpy as np
import scipy.sparse

from hierjax.engine.inputs import as_labels
from hierjax.errors import HierjaxError, check_choice, check_shape
from hierjax.hierarchy.graph import Graph
from hierjax.hierarchy.indicators import dense
from hierjax.hierarchy.passes import close, of_parent
from hierjax.text.tfidf import unit_rows

_CHI_SQUARE_POWER = 0.25
_CELLS_AT_ONCE = 1 << 21
_OVERSAMPLING = 20
_POWER_ITERATIONS = 2


@dataclasses.dataclass(frozen=True, eq=False)
class TermWeights:
    """Supervised term weights: the columns of a sparse matrix to keep, and a factor for each."""

    columns: np.ndarray
    factors: np.ndarray

    def transform(self, x: Any) -> scipy.sparse.csr_array:
        """The kept columns times their factors, in rows of length 1: [m, len(columns)]."""
        x = scipy.sparse.csr_array(x, dtype=np.float32)[:, self.columns]
        x.data *= self.factors[x.indices]
        x.eliminate_zeros()
        return unit_rows(x)


def fit_term_weights(x: Any, y: np.ndarray, most: int) -> TermWeights:
    """Weights each term by (1 + χ²)^¼, with its largest χ² among the nodes that it favours.

    Of more than `most` columns, those are kept that carry most of the rows' length. One that no
    row has gets a factor of 0.
    """
    presence = scipy.sparse.csr_array(x != 0, dtype=np.float32)
    both = (scipy.sparse.csr_array(y.T, dtype=np.float32) @ presence).tocoo()
    rows, with_term = len(y), presence.sum(axis=0, dtype=float)
    term, node = with_term[both.col], y.sum(axis=0, dtype=float)[both.row]
    excess = np.maximum(rows * both.data.astype(float) - term * node, 0)
    chi_squares = rows * excess**2 / np.maximum(term * (rows - term) * node * (rows - node), 1)
    largest = np.zeros(x.shape[1])
    np.maximum.at(largest, both.col, chi_squares)
    factors = (1 + largest) ** _CHI_SQUARE_POWER * (with_term > 0)
    kept = np.sort(np.argsort(-with_term * factors**2, kind="stable")[:most])
    return TermWeights(kept, factors[kept].astype(np.float32))


def with_largest(x: Any, most: np.ndarray, factors: Any = None) -> scipy.sparse.csr_array:
    """CSR x with at most so many entries in each row: the largest, times their columns' factors."""
    x = x.copy()
    sizes = abs(x.data) if factors is None else abs(x.data) * factors[x.indices]
    for row in np.flatnonzero(np.diff(x.indptr) > most):
        own = slice(x.indptr[row], x.indptr[row + 1])
        x.data[own][np.argpartition(-sizes[own], most[row])[most[row] :]] = 0
    x.eliminate_zeros()
    return x.sorted_indices()


def information_gain(x: Any, y: Any, *, combine: str = "sum") -> np.ndarray:
    """How much each term's presence says about the labels, in bits: float[d].

    It is the mutual information between a column of x, [m, d], being non-zero and each column of
    y, [m, k]. `combine` is "sum" or "max", over those. Measure it on training rows only.

    >>> information_gain([[1], [1], [1], [0]], [[1], [1], [0], [0]]).round(6).tolist()
    [0.311278]
    """
    y = np.asarray(dense(y))
    x = _as_matrix(x)
    message = f"x and y must have equal rows; got shapes {x.shape}, {y.shape}"
    check_shape(y, (x.shape[0], None), message)
    return _combined(x, y > 0, None, combine)


def hierarchical_gain(tree: Graph, x: Any, y: Any, *, combine: str = "sum") -> np.ndarray:
    """Each term's information gain at each node, among the rows that have its parent: float[d].

    x is [m, d] and y [m, k], and `combine` is "sum" or "max", over the nodes. The unit is bits.

    A term earns nothing at a node for pointing to the parent. Each gain counts by the share of
    the rows that it is measured on, since on a handful of rows many terms look telling.
    """
    x = _as_matrix(x)
    y = np.asarray(close(tree, as_labels(tree, y, x.shape[0])))
    return _combined(x, y, np.asarray(of_parent(tree, y, root=True)), combine)


def _combined(x: Any, y: np.ndarray, among: np.ndarray | None, combine: str) -> np.ndarray:
    check_choice("combine", combine, ("sum", "max"))
    reduce = getattr(np, combine)
    presence = (scipy.sparse.csr_array(x) != 0).T.tocsr().astype(np.float64)
    return reduce([reduce(gains, axis=1) for gains in _gains(presence, y, among)], axis=0)


def _gains(presence: Any, y: np.ndarray, among: np.ndarray | None) -> Iterator[np.ndarray]:
    """float[d, some nodes] at a time, from the 2 × 2 tables of term against label."""
    step = max(_CELLS_AT_ONCE // max(presence.shape), 1)
    for start in range(0, y.shape[1], step):
        on = y[:, start : start + step]
        rows = np.ones((len(y), 1), bool) if among is None else among[:, start : start + step]
        both, term, label, total = presence @ on, presence @ rows, on.sum(0), rows.sum(0)
        cells = _xlogx(both, term - both, label - both, total - term - label + both)
        margins = _xlogx(term, total - term) + _xlogx(label, total - label)
        yield np.maximum(cells - margins + _xlogx(total), 0) / len(y)


def _xlogx(*counts: np.ndarray) -> Any:
    return sum(count * np.log2(np.maximum(count, 1)) for count in counts)


def latent_basis(x: Any, size: int) -> np.ndarray:
    """Latent semantic analysis: the leading right singular vectors of x, float32[d, size].

    `x @ basis` gives the new features, which merge the terms that occur together.

    The vectors come from a seeded random subspace, refined by power iterations. ARPACK takes
    minutes for a thousand. The last ones are approximate, but span nearly as much of x.
    """
    from scipy.linalg import qr  # slow to import

    x = _as_matrix(x).astype(np.float32)
    if not isinstance(size, int | np.integer) or not 1 <= size <= min(x.shape):
        raise HierjaxError(
            f"latent semantic analysis of {x.shape[0]:,} rows and {x.shape[1]:,} features gives "
            f"from 1 to {min(x.shape):,} features; got {size!r}"
        )
    width = min(size + _OVERSAMPLING, *x.shape)
    image = np.random.default_rng(0).standard_normal((x.shape[0], width), np.float32)
    for _ in range(1 + _POWER_ITERATIONS):
        basis = qr(x.T @ image, mode="economic", overwrite_a=True)[0]
        image = x @ basis
    rotation = np.linalg.eigh(image.T @ image)[1][:, ::-1]
    return basis @ rotation[:, :size]


def _as_matrix(x: Any) -> Any:
    x = x if scipy.sparse.issparse(x) else np.asarray(x)
    check_shape(x, (None, None), f"x must be a matrix of rows by features; got shape {x.shape}")
    return x
