"""The two ways in which the MultiHieron paper feeds multi-label data to Hieron.

They change the number of rows, so they come before `fit`, and outside `jit`. Each returns which
row of x each new example takes, and its labels:

>>> import hierjax
>>> tree = hierjax.Hierarchy.from_parents([-1, 0, 0])
>>> rows, y = serial_rows(tree, tree.encode([[1, 2], [2]]))
>>> rows.tolist(), tree.decode(y)
([0, 0, 1], [[1], [2], [2]])
"""

from typing import Any

import numpy as np

from hierjax.engine.inputs import as_labels
from hierjax.errors import HierjaxError
from hierjax.hierarchy.graph import Graph
from hierjax.hierarchy.passes import close, most_specific


class NoSingleLabelRowsError(HierjaxError):
    """Hieron-SL has nothing to train on."""


def single_label_rows(tree: Graph, y: Any) -> tuple[np.ndarray, np.ndarray]:
    """For Hieron-SL: the rows with exactly one most specific label, and their labels."""
    specific = _specific(tree, y)
    rows = np.flatnonzero(specific.sum(axis=1) == 1)
    if not len(rows):
        raise NoSingleLabelRowsError("Hieron-SL needs rows with exactly one label; there are none")
    return rows, np.asarray(close(tree, specific[rows]))


def serial_rows(tree: Graph, y: Any) -> tuple[np.ndarray, np.ndarray]:
    """For Hieron-serial: each row once for each of its most specific labels, and that label.

    A row's copies are consecutive. To keep them so, shuffle before this, and give `fit` no key.
    """
    rows, labels = np.nonzero(_specific(tree, y))
    single = np.zeros((len(rows), len(tree)), bool)
    single[np.arange(len(rows)), labels] = True
    return rows, np.asarray(close(tree, single))


def _specific(tree: Graph, y: Any) -> np.ndarray:
    if len(shape := np.shape(y)) != 2:
        raise HierjaxError(f"y must be a matrix of rows by nodes; got shape {shape}")
    return np.asarray(most_specific(tree, as_labels(tree, y, shape[0])))
