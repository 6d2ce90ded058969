"""Supervised term weights: the terms that point to some node count for more."""

import dataclasses
from collections.abc import Iterator
from typing import Any

import numpy as np
import scipy.sparse
from scipy.sparse import issparse

from hierjax.engine.inputs import as_labels
from hierjax.errors import HierjaxError, check_choice
from hierjax.hierarchy.graph import Graph
from hierjax.hierarchy.passes import close, of_parent
from hierjax.hierarchy.row_blocks import dense
from hierjax.text.tfidf import unit_rows

_POWER = 0.25


@dataclasses.dataclass(frozen=True, eq=False)
class Emphasis:
    """Some columns of a sparse matrix, and a factor for each. Rows then get a length of 1."""

    columns: np.ndarray
    factors: np.ndarray

    def transform(self, x: Any) -> scipy.sparse.csr_array:
        """[m, len(columns)]."""
        x = scipy.sparse.csr_array(x, dtype=np.float32)[:, self.columns]
        x.data *= self.factors[x.indices]
        x.eliminate_zeros()
        return unit_rows(x)


def fit_emphasis(x: Any, y: np.ndarray, most: int) -> Emphasis:
    """A term's factor is (1 + χ²)^¼, with the largest χ² of the nodes that it speaks for.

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
    factors = (1 + largest) ** _POWER * (with_term > 0)
    kept = np.sort(np.argsort(-with_term * factors**2, kind="stable")[:most])
    return Emphasis(kept, factors[kept].astype(np.float32))


_CELLS_AT_ONCE = 1 << 21


def information_gain(x: Any, y: Any, *, combine: str = "sum") -> np.ndarray:
    """float[d]: the mutual information of each feature's being non-zero with each column of y.

    `combine` is "sum" or "max", over the columns.

    >>> information_gain([[1], [1], [1], [0]], [[1], [1], [0], [0]]).round(6).tolist()
    [0.311278]
    """
    y = np.asarray(dense(y))
    if y.ndim != 2 or np.shape(x)[:1] != y.shape[:1]:
        raise HierjaxError(f"x and y must have equal rows; got shapes {np.shape(x)}, {y.shape}")
    return _combined(x, y > 0, None, combine)


def hierarchical_gain(tree: Graph, x: Any, y: Any, *, combine: str = "sum") -> np.ndarray:
    """float[d]: `information_gain` for each node, among the rows that have its parent.

    So a term earns nothing at a node for pointing to the parent. Each gain counts by the share of
    the rows that it is measured on, since on a handful of rows many terms look telling.
    """
    y = np.asarray(close(tree, as_labels(tree, y, np.shape(x)[0])))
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


_SPARE_DIRECTIONS = 20
_POWER_ITERATIONS = 2


def latent_basis(x: Any, size: int) -> np.ndarray:
    """float32[d, size]: the leading right singular vectors of x, so `x @ basis` are the features.

    They come from a seeded random subspace, refined by power iterations. ARPACK takes minutes for a
    thousand of them. The last ones are approximate, but span nearly as much of x.
    """
    import scipy.linalg  # slow to import

    x = (x if issparse(x) else np.asarray(x)).astype(np.float32)
    if not isinstance(size, int | np.integer) or not 1 <= size <= min(x.shape):
        raise HierjaxError(
            f"latent semantic analysis of {x.shape[0]:,} rows and {x.shape[1]:,} features gives "
            f"from 1 to {min(x.shape):,} features; got {size!r}"
        )
    width = min(size + _SPARE_DIRECTIONS, *x.shape)
    image = np.random.default_rng(0).standard_normal((x.shape[0], width), np.float32)
    for _ in range(1 + _POWER_ITERATIONS):
        basis = scipy.linalg.qr(x.T @ image, mode="economic", overwrite_a=True)[0]
        image = x @ basis
    rotation = np.linalg.eigh(image.T @ image)[1][:, ::-1]
    return basis @ rotation[:, :size]
