"""What a model remembers of its training rows, so that an update can spare their scores."""

import dataclasses
from typing import Any

import numpy as np
import scipy.sparse

from hierjax.text.weights import latent_basis

_MOST_DIRECTIONS = 64
_ROWS_FOR_A_DIRECTION = 10  # With as many directions as rows, those would span the rows.


@dataclasses.dataclass(frozen=True, eq=False)
class Moments:
    """Weighted sums over the rows that a scorer has learnt from, as it reads them, in d columns.

    Attributes:
        weight: that of all the rows.
        sums, squares: float[d], of each column's values and of their squares. Of a column that only
            one sparse row has, they keep just the square's order of magnitude.
        spread: float[r, d], the main directions in which dense rows differ from their mean, each as
            long as its singular value. Sparse rows have none.
    """

    weight: float
    sums: np.ndarray
    squares: np.ndarray
    spread: np.ndarray

    @classmethod
    def of(cls, x: Any, weights: np.ndarray) -> "Moments":
        """The moments of rows [m, d], dense or CSR, with weights float[m]."""
        if scipy.sparse.issparse(x) and x.nnz > x.shape[0] * x.shape[1] / 2:  # a table, really
            x = x.toarray()
        weight, sums = float(weights.sum()), np.asarray(weights @ x, np.float32)
        spread, rank = np.zeros((0, x.shape[1]), np.float32), 0
        if scipy.sparse.issparse(x):
            squared = scipy.sparse.csr_array((x.data**2, x.indices, x.indptr), x.shape)
        else:
            squared, rank = x * x, int(np.sum(weights > 0)) // _ROWS_FOR_A_DIRECTION
        if rank:
            spread = _main_directions((x - sums / weight) * np.sqrt(weights)[:, None], rank)
        squares = np.asarray(weights @ squared, np.float32)
        if scipy.sparse.issparse(
            x
        ):  # A column of one row would show its value. The last is the bias.
            alone = np.flatnonzero((np.bincount(x.indices, minlength=len(sums)) == 1)[:-1])
            sums[alone], squares[alone] = 0, np.ldexp(0.25, (np.frexp(squares[alone])[1] + 2) & ~3)
        return cls(weight, sums, squares, spread)

    def __add__(self, other: "Moments") -> "Moments":
        spread = np.vstack([self.spread, other.spread])
        if len(spread) > _MOST_DIRECTIONS:
            spread = _main_directions(spread, _MOST_DIRECTIONS)
        sums, squares = self.sums + other.sums, self.squares + other.squares
        return Moments(self.weight + other.weight, sums, squares, spread)

    def moved(self, columns: np.ndarray, width: int) -> "Moments":
        """The same in `width` columns, of which these are the present ones."""

        def wider(values: np.ndarray) -> np.ndarray:
            room = np.zeros((*values.shape[:-1], width), np.float32)
            room[..., columns] = values
            return room

        return Moments(self.weight, wider(self.sums), wider(self.squares), wider(self.spread))

    def variance(self, weights: np.ndarray) -> float:
        """About the variance of the rows' scores under weights [d, k], summed over the nodes."""
        rest = np.maximum(self.squares - np.sum(self.directions**2, axis=0), 0)
        total = np.einsum("d,dk,dk->", rest, weights, weights) + np.sum(
            (self.spread @ weights) ** 2
        )
        return float(total) / self.weight

    @property
    def directions(self) -> np.ndarray:
        """V, float[r + 1, d], such that Σ x xᵀ is about VᵀV beside its diagonal."""
        return np.vstack([self.sums / np.float32(self.weight**0.5), self.spread])


def _main_directions(x: np.ndarray, rank: int) -> np.ndarray:
    basis = latent_basis(x, min(rank, _MOST_DIRECTIONS, *x.shape))
    return (basis * np.linalg.norm(x @ basis, axis=0)).astype(np.float32).T
