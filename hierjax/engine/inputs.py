"""Checks and conversions of labels and row weights. Values are checked unless they are traced."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import scipy.sparse

from hierjax.engine.features import Features
from hierjax.engine.learner import Example
from hierjax.errors import HierjaxError
from hierjax.hierarchy.graph import Graph
from hierjax.hierarchy.passes import closed_and_specific
from hierjax.xla import Array


def as_examples(tree: Graph, x: Features, y: Any, weights: Any) -> Example:
    """All the training rows as one `Example`, with the labels closed under ancestors."""
    rows = x.shape[0]
    if not rows:
        raise HierjaxError("there are no rows to train on")
    x.check_trainable()
    return _examples(tree, x.squared_norms, as_labels(tree, y, rows), as_weights(weights, rows))


@jax.jit
def _examples(tree: Graph, squared_norms: jax.Array, y: Array, weights: jax.Array) -> Example:
    labels, specific = closed_and_specific(tree, y)
    return Example(labels=labels, specific=specific, squared_norm=squared_norms, weight=weights)


def as_labels(tree: Graph, y: Any, rows: int) -> Array:
    """bool[rows, k] from a dense or sparse matrix of 0 and 1, or of -1 and 1."""
    y = y.toarray() if scipy.sparse.issparse(y) else _as_array(y)
    if y.shape != (rows, len(tree)):
        raise HierjaxError(
            f"y has shape {y.shape}, but x has {rows} rows and the hierarchy has {len(tree)} "
            f"nodes, so it must have shape {(rows, len(tree))}"
        )
    if y.dtype == bool:
        return y
    if isinstance(y, np.ndarray):
        for row, column in np.argwhere(~np.isin(y, (-1, 0, 1)))[:1]:
            raise HierjaxError(
                f"y has {y[row, column]} in row {row}, column {column}; it must be an indicator "
                "matrix, such as Hierarchy.encode makes"
            )
    return y > 0


def as_weights(weights: Any, rows: int) -> Array:
    """float32[rows]; all ones if none are given."""
    weights = np.ones(rows) if weights is None else _as_array(weights)
    if weights.shape != (rows,):
        raise HierjaxError(f"weights has shape {weights.shape}, but there are {rows} rows")
    weights = weights.astype(jnp.float32)
    if isinstance(weights, np.ndarray):
        for row in np.flatnonzero(~(np.isfinite(weights) & (weights >= 0)))[:1]:
            raise HierjaxError(
                f"weights[{row}] is {weights[row]}; it must be finite and at least 0"
            )
    return weights


def _as_array(values: Any) -> Array:
    return values if isinstance(values, jax.core.Tracer) else np.asarray(values)
