"""Which training rows are copies of each other. A copy left in training gives the answer away."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import scipy.sparse

from hierjax.text.tfidf import unit_rows

_NEAR = 0.9  # the cosine of near copies
_MOST_DENSITY = 0.1  # of a matrix of terms. In a table, rows that are near are just neighbours.
_LEAST_TERMS = 4
_ORDERS = 4


def copy_groups(x: Any, y: np.ndarray) -> np.ndarray:
    """int[m], a number for each group of copies, counted from 0 in order of appearance.

    Copies have equal features. So do, in effect, texts with equal labels that differ only in a
    greeting or a reference number.
    """
    if not scipy.sparse.issparse(x):
        return _numbered(row.tobytes() for row in x)
    from scipy.sparse.csgraph import connected_components  # slow to import

    x = x.sorted_indices().astype(np.float32)
    spans = map(slice, x.indptr[:-1], x.indptr[1:])
    groups = _numbered(x.indices[span].tobytes() + x.data[span].tobytes() for span in spans)
    if x.nnz > _MOST_DENSITY * x.shape[0] * x.shape[1]:
        return groups
    left, right = groups[np.hstack([*_near_pairs(x, y)])]
    links = scipy.sparse.coo_array((np.ones(len(left)), (left, right)), (len(y), len(y)))
    return _numbered(connected_components(links, directed=False)[1][groups].tolist())


def _near_pairs(x: Any, y: np.ndarray) -> Iterator[np.ndarray]:
    """int[2, pairs], in linear time: rows are sorted by a rare term, and neighbours compared."""
    rows_with = np.bincount(x.indices, minlength=x.shape[1])
    shared = unit_rows(x[:, rows_with > 1])  # What only one row has cannot tell rows apart.
    rows_with, sizes = rows_with[rows_with > 1], np.diff(shared.indptr)
    rows = np.flatnonzero(sizes >= _LEAST_TERMS)
    shared, labelings = shared[rows], _numbered(row.tobytes() for row in np.packbits(y[rows], 1))
    random = np.random.default_rng(0)
    for _ in range(_ORDERS):
        lots = random.exponential(rows_with)[shared.indices]
        order = np.lexsort([np.minimum.reduceat(lots, shared.indptr[:-1]), labelings])
        pairs = np.stack([order[:-1], order[1:]])
        pairs = pairs[:, np.equal(*labelings[pairs])]
        yield rows[pairs[:, (shared[pairs[0]] * shared[pairs[1]]).sum(axis=1) >= _NEAR]]


def _numbered(keys: Iterable[Any]) -> np.ndarray:
    numbers: dict[Any, int] = {}
    return np.array([numbers.setdefault(key, len(numbers)) for key in keys], int)
