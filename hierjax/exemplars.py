"""Scores from stored training rows: kernel ridge regression, neighbours and centroids.

All have exact leave-one-out forms, so one factorisation gives a held-out score for every row. The
work is in LAPACK and in sparse products, so this part is NumPy and SciPy, and compiles nothing.

Saved models depend on the formulas of the kernels, and on the four scores of a node:

    ridge      kernel ridge regression on the labels
    votes      the share of the label among the 30 most similar rows, each by its similarity cubed
    nearest    the similarity of the node's most similar row
    centroid   the cosine, under the kernel, with the sum of the node's rows
"""

import dataclasses
import functools
from typing import Any

import numpy as np
import scipy.sparse

from hierjax.errors import check_choice
from hierjax.hierarchy.indicators import dense

_ROUNDING = 1e-5  # of a squared distance, relative to the squared norms that it comes from


@dataclasses.dataclass(frozen=True)
class Similarity:
    """A kernel that is 1 between a row and itself, and the penalty of ridge regression under it.

    Attributes:
        kernel: "cosine"; "exponential", exp(-gamma d); or "rbf", exp(-gamma d²).
        gamma: the scale of the last two.
        unit: whether the distance d is between the rows scaled to length 1.
        penalty: what is added to the diagonal for a row of weight 1.
    """

    kernel: str = "cosine"
    gamma: float = 1.0
    unit: bool = True
    penalty: float = 1.0

    def __post_init__(self) -> None:
        check_choice("kernel", self.kernel, ("cosine", "exponential", "rbf"))

    def of(self, products: np.ndarray, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        """float[m, n], from inner products, which it overwrites, and squared norms [m] and [n]."""
        values = self.separation(products, left, right)
        if self.kernel == "cosine":
            return values
        values *= -self.gamma
        return np.exp(values, out=values)

    def separation(self, products: np.ndarray, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        """What gamma multiplies, or else the cosine."""
        if self.unit:
            products /= np.sqrt(np.where(left > 0, left, 1))[:, None]
            products /= np.sqrt(np.where(right > 0, right, 1))
        if self.kernel == "cosine":
            return products
        norms = 2 if self.unit else left[:, None] + right  # So a row of zeros is like none.
        squares = np.subtract(norms, np.multiply(products, 2, out=products), out=products)
        squares *= squares > _ROUNDING * norms  # a root would magnify it
        return squares if self.kernel == "rbf" else np.sqrt(squares, out=squares)


# A column that more of the rows have is cheaper in a dense product than in a sparse one.
_DENSE_SHARE = 0.04
_MOST_DENSE_COLUMNS = 2048


class Products:
    """Stored rows [n, d], dense or CSR, with their common columns apart from the rare ones."""

    def __init__(self, rows: Any) -> None:
        self.squared_norms = squared_norms(rows)
        self._common: Any = slice(None)
        self._dense, self._rare = rows, None
        if scipy.sparse.issparse(rows):
            counts = np.bincount(rows.indices, minlength=rows.shape[1])
            first = np.argsort(-counts, kind="stable")[:_MOST_DENSE_COLUMNS]
            self._common = first[counts[first] > _DENSE_SHARE * rows.shape[0]]
            self._dense, rare = rows[:, self._common].toarray(), rows.copy()
            rare.data[np.isin(rare.indices, self._common)] = 0
            rare.eliminate_zeros()
            self._rare = rare.T.tocsr()

    def of(self, x: Any) -> np.ndarray:
        """float32[m, n] for x [m, d], dense or sparse."""
        products = dense(x[:, self._common]) @ self._dense.T
        if self._rare is not None:
            products += (scipy.sparse.csr_array(x) @ self._rare).toarray()
        return products.astype(np.float32, copy=False)


def squared_norms(x: Any) -> np.ndarray:
    """float32[m]: the squared length of each row."""
    return np.asarray((x * x).sum(axis=1), np.float32)


CONSTANT = 0.25  # added to the kernel, which gives each node a bias
_LEAST_PENALTY = 1e-6  # for each row; float32 cannot factorise with less


def leave_one_out(
    kernel: np.ndarray, targets: np.ndarray, penalties: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The coefficients A⁻¹ t, and the predictions t - A⁻¹ t / diag(A⁻¹), each float[n, k].

    A is the kernel matrix [n, n], which is overwritten, plus the constant and diag(penalties).
    """
    from scipy.linalg import blas, lapack  # slow to import

    kernel += CONSTANT
    kernel[np.diag_indices(len(kernel))] += np.maximum(penalties, _LEAST_PENALTY * len(kernel))
    factor, failure = lapack.spotrf(kernel.T, lower=True, overwrite_a=True)
    if failure:
        raise np.linalg.LinAlgError("the kernel matrix is not positive definite")
    inverse = lapack.strtri(factor, lower=True, overwrite_c=True)[0]
    halfway = blas.strmm(1, inverse, targets, lower=True)
    coefficients = blas.strmm(1, inverse, halfway, lower=True, trans_a=True, overwrite_b=True)
    diagonal = np.einsum("ij,ij->j", inverse, inverse)
    return np.ascontiguousarray(coefficients), targets - coefficients / diagonal[:, None]


SCORE_NAMES = ("ridge", "votes", "nearest", "centroid")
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

    similarity: Similarity
    rows: Any
    weights: np.ndarray
    masses: Any
    coefficients: np.ndarray
    squared_lengths: np.ndarray

    def scores(self, x: Any) -> np.ndarray:
        """float[m, k, 4]: the scores in `SCORE_NAMES`, for each row of x and each node."""
        similar = self.similarity.of(self._products.of(x), squared_norms(x), self._norms)
        ridge = (similar + CONSTANT) @ self.coefficients
        votes, nearest, sums = _from_neighbours(similar, self.weights, self.masses)
        return np.stack([ridge, votes, nearest, _cosines(sums, self.squared_lengths)], axis=-1)

    @functools.cached_property
    def _products(self) -> Products:
        return Products(self.rows)

    @property
    def _norms(self) -> np.ndarray:
        return self._products.squared_norms


def fit_exemplars(
    similarity: Similarity, rows: Any, weights: np.ndarray, masses: Any
) -> tuple[Exemplars, np.ndarray]:
    """The exemplars, and for each row the scores that all the others give it: [n, k, 4]."""
    weights, masses = weights.astype(np.float32), scipy.sparse.csc_array(masses, dtype=np.float32)
    kernel, own_masses = kernel_matrix(similarity, rows), masses.toarray()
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
    coefficients, ridge = leave_one_out(kernel, targets, similarity.penalty / weights)
    squared_lengths = squared_lengths.astype(np.float32)
    store = Exemplars(similarity, rows, weights, masses, coefficients, squared_lengths)
    return store, np.stack([ridge, votes, nearest, centroid], axis=-1)


def kernel_matrix(similarity: Similarity, rows: Any) -> np.ndarray:
    """float32[n, n]: the kernel between each two of the rows."""
    products = Products(rows)
    norms = products.squared_norms
    kernel = np.empty((len(norms), len(norms)), np.float32)
    for block in _blocks(len(norms)):
        kernel[block] = similarity.of(products.of(rows[block]), norms[block], norms)
    return kernel


def _from_neighbours(
    similar: np.ndarray, weights: np.ndarray, masses: Any
) -> tuple[np.ndarray, ...]:
    """From similarities [m, n]: the votes, the nearest, and the sums over each node's rows."""
    voters = min(_VOTERS, similar.shape[1])
    least = np.partition(similar, -voters, axis=1)[:, -voters, None]
    rows, columns = np.nonzero(similar >= np.maximum(least, 1e-9))
    says = scipy.sparse.csr_array((similar[rows, columns] ** 3, (rows, columns)), similar.shape)
    votes = (says @ masses).toarray() / np.maximum(says @ weights, 1e-30)[:, None]

    by_exemplar = np.ascontiguousarray(similar.T)
    nearest = np.zeros((masses.shape[1], len(similar)), np.float32)
    for node in np.flatnonzero(np.diff(masses.indptr)):
        members = masses.indices[masses.indptr[node] : masses.indptr[node + 1]]
        nearest[node] = by_exemplar[members].max(axis=0, initial=0)
    return votes, nearest.T, (masses.T @ by_exemplar).T


def _cosines(sums: np.ndarray, squared_lengths: np.ndarray) -> np.ndarray:
    lengths = np.sqrt(np.where(squared_lengths > 0, squared_lengths, np.inf))
    return (sums / lengths).astype(np.float32)


def _blocks(rows: int) -> list[slice]:
    return [slice(start, start + _ROWS_AT_ONCE) for start in range(0, rows, _ROWS_AT_ONCE)]
