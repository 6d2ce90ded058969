"""Supervised term weights: the terms that point to some node count for more."""

import dataclasses
from typing import Any

import numpy as np
import scipy.sparse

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
