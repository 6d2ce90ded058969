"""Training rows as arrays, and which of them are equal."""

import dataclasses
import functools
from typing import Any

import numpy as np
import scipy.sparse


@dataclasses.dataclass(frozen=True, eq=False)
class Examples:
    """Features [m, d], dense or CSR; closed labels bool[m, k]; and weights float32[m] above 0."""

    x: Any
    y: np.ndarray
    weights: np.ndarray

    def __len__(self) -> int:
        return len(self.y)

    @classmethod
    def unmerged(cls, x: Any, weights: np.ndarray, masses: Any) -> "Examples":
        """Rows that are `merged` into these. Copies with other labels come back as nested sets."""
        shares = np.round(masses.toarray() / weights[:, None], 5)
        rows, levels, previous = [], [], []
        for row, values in enumerate(shares):
            own = np.unique(np.append(values[values > 0], 1))
            rows += [row] * len(own)
            levels += [*own]
            previous += [0, *own[:-1]]
        tops = np.array(levels)
        portions = (weights[rows] * (tops - previous)).astype(np.float32)
        return cls(x[rows], shares[rows] >= tops[:, None], portions)

    def followed_by(self, others: "Examples") -> "Examples":
        """These rows and then the others, which may have further nodes."""
        y = np.pad(self.y, [(0, 0), (0, others.y.shape[1] - self.y.shape[1])])
        if scipy.sparse.issparse(self.x):
            x = scipy.sparse.vstack([self.x, scipy.sparse.csr_array(others.x)], format="csr")
        else:
            x = np.vstack([self.x, others.x])
        return Examples(x, np.vstack([y, others.y]), np.append(self.weights, others.weights))

    def take(self, rows: np.ndarray) -> "Examples":
        """Only these rows."""
        return Examples(self.x[rows], self.y[rows], self.weights[rows])

    @functools.cached_property
    def groups(self) -> np.ndarray:
        """int[m]: rows with equal features share a number, counted from 0 in order of appearance.

        They are held out together, since a copy left in training would give the answer away.
        """
        x, numbers = self.x, dict[bytes, int]()
        if scipy.sparse.issparse(x):
            x = x.sorted_indices().astype(np.float32)
            spans = map(slice, x.indptr[:-1], x.indptr[1:])
            keys = (x.indices[span].tobytes() + x.data[span].tobytes() for span in spans)
        else:
            keys = (row.tobytes() for row in x)
        return np.array([numbers.setdefault(key, len(numbers)) for key in keys])

    def merged(self) -> tuple[Any, np.ndarray, Any]:
        """For each group: its row, its weight, and as CSR the weight that has each node."""
        members = scipy.sparse.csr_array((self.weights, (self.groups, np.arange(len(self)))))
        firsts = np.unique(self.groups, return_index=True)[1]
        masses = members @ scipy.sparse.csr_array(self.y, dtype=np.float32)
        return self.x[firsts], members.sum(axis=1), masses
