"""Stored training rows, and the four scores that they give each node of a new row.

Saved models depend on these scores and their order:

    ridge      kernel ridge regression on the labels
    votes      the share of the label among the 30 likest rows, each by its likeness cubed
    nearest    the likeness of the node's likest row
    centroid   the cosine, under the kernel, with the sum of the node's rows
"""

import dataclasses
import functools
from typing import Any

import numpy as np
import scipy.sparse

from hierjax.exemplars.likeness import Likeness
from hierjax.exemplars.products import Products, squared_norms
from hierjax.exemplars.ridge import CONSTANT, leave_one_out

SCORES = 4
_VOTERS = 30
_ROWS_AT_ONCE = 512
_EMPTY = 1e-4  # of a squared length, relative to that before a row was taken out


@dataclasses.dataclass(frozen=True, eq=False)
class Exemplars:
    """n distinct rows over k nodes.

    Attributes:
        rows: [n, d], dense or CSR.
        weights: float[n], that of all the training rows equal to each.
        masses: float[n, k] as CSC, that of those among them that have each node.
        coefficients: float[n, k], of the ridge regression.
        squared_lengths: float[k], of the sum of each node's rows.
    """

    likeness: Likeness
    rows: Any
    weights: np.ndarray
    masses: Any
    coefficients: np.ndarray
    squared_lengths: np.ndarray

    def scores(self, x: Any) -> np.ndarray:
        """float[m, k, 4]."""
        alike = self.likeness.of(self._products.of(x), squared_norms(x), self._norms)
        ridge = (alike + CONSTANT) @ self.coefficients
        votes, nearest, sums = _from_neighbours(alike, self.weights, self.masses)
        return np.stack([ridge, votes, nearest, _cosines(sums, self.squared_lengths)], axis=-1)

    @functools.cached_property
    def _products(self) -> Products:
        return Products(self.rows)

    @property
    def _norms(self) -> np.ndarray:
        return self._products.squared_norms


def fit_exemplars(
    likeness: Likeness, rows: Any, weights: np.ndarray, masses: Any
) -> tuple[Exemplars, np.ndarray]:
    """The store, and for each of its rows the scores that all the others give it: [n, k, 4]."""
    weights, masses = weights.astype(np.float32), scipy.sparse.csc_array(masses, dtype=np.float32)
    kernel, own_masses = kernel_matrix(likeness, rows), masses.toarray()
    to_itself = kernel.diagonal().copy()
    np.fill_diagonal(kernel, 0)
    blocks = [_from_neighbours(kernel[block], weights, masses) for block in _blocks(len(kernel))]
    votes, nearest, sums = map(np.concatenate, zip(*blocks, strict=True))
    np.fill_diagonal(kernel, to_itself)

    own_square = own_masses**2 * to_itself[:, None]
    squared_lengths = np.sum(own_masses * sums + own_square, axis=0, dtype=float)
    without_own = squared_lengths - 2 * own_masses * sums - own_square
    centroid = _cosines(sums, without_own * (without_own > _EMPTY * squared_lengths))

    targets = own_masses / weights[:, None]
    coefficients, ridge = leave_one_out(kernel, targets, likeness.penalty / weights)
    squared_lengths = squared_lengths.astype(np.float32)
    store = Exemplars(likeness, rows, weights, masses, coefficients, squared_lengths)
    return store, np.stack([ridge, votes, nearest, centroid], axis=-1)


def kernel_matrix(likeness: Likeness, rows: Any) -> np.ndarray:
    """float32[n, n]."""
    products = Products(rows)
    norms = products.squared_norms
    kernel = np.empty((len(norms), len(norms)), np.float32)
    for block in _blocks(len(norms)):
        kernel[block] = likeness.of(products.of(rows[block]), norms[block], norms)
    return kernel


def _from_neighbours(alike: np.ndarray, weights: np.ndarray, masses: Any) -> tuple[np.ndarray, ...]:
    """From likenesses [m, n]: the votes, the nearest, and the sums over each node's rows."""
    voters = min(_VOTERS, alike.shape[1])
    least = np.partition(alike, -voters, axis=1)[:, -voters, None]
    rows, columns = np.nonzero(alike >= np.maximum(least, 1e-9))
    says = scipy.sparse.csr_array((alike[rows, columns] ** 3, (rows, columns)), alike.shape)
    votes = (says @ masses).toarray() / np.maximum(says @ weights, 1e-30)[:, None]

    by_exemplar = np.ascontiguousarray(alike.T)
    nearest = np.zeros((masses.shape[1], len(alike)), np.float32)
    for node in np.flatnonzero(np.diff(masses.indptr)):
        members = masses.indices[masses.indptr[node] : masses.indptr[node + 1]]
        nearest[node] = by_exemplar[members].max(axis=0, initial=0)
    return votes, nearest.T, (masses.T @ by_exemplar).T


def _cosines(sums: np.ndarray, squared_lengths: np.ndarray) -> np.ndarray:
    lengths = np.sqrt(np.where(squared_lengths > 0, squared_lengths, np.inf))
    return (sums / lengths).astype(np.float32)


def _blocks(rows: int) -> list[slice]:
    return [slice(start, start + _ROWS_AT_ONCE) for start in range(0, rows, _ROWS_AT_ONCE)]
