"""Metrics that judge scores, and so need no threshold."""

import jax
import jax.numpy as jnp

from hierjax.decoding import truncate
from hierjax.hierarchy.graph import Graph
from hierjax.hierarchy.passes import most_specific
from hierjax.metrics.counts import cell_weights, micro_f1, ratio
from hierjax.xla import Array


@jax.jit
def truncated_f1(
    tree: Graph, truth: Array, scores: Array, *, weights: Array | None = None
) -> jax.Array:
    """MultiHieron's measure: micro-F1 over labels, when each row is told how many it has.

    Only the most specific labels count, and ancestors earn nothing.
    """
    chosen = truncate(tree, scores, truth)
    return micro_f1(tree, most_specific(tree, truth), chosen, weights=weights)


@jax.jit
def average_precision(
    tree: Graph, truth: Array, scores: Array, *, weights: Array | None = None
) -> jax.Array:
    """The mean, over all true (row, node) pairs, of the precision at that pair's score.

    Equal scores are accepted together, as in scikit-learn's micro average.
    """
    cells = cell_weights(tree, truth, scores, weights)
    pooled = (*truth.shape[:-2], truth.shape[-2] * truth.shape[-1])
    keys, cells, hits = (
        jnp.reshape(array, pooled) for array in (-scores, cells, jnp.where(truth > 0, cells, 0))
    )
    keys, cells, hits = jax.lax.sort((keys, cells, hits), is_stable=False)
    precision = ratio(jnp.cumsum(hits, axis=-1), jnp.cumsum(cells, axis=-1))
    last_equal = jnp.vectorize(_last_equal, signature="(n)->(n)")(keys)
    precision = jnp.take_along_axis(precision, last_equal, axis=-1)
    return ratio(jnp.sum(hits * precision, axis=-1), jnp.sum(hits, axis=-1))


def _last_equal(ascending: jax.Array) -> jax.Array:
    return jnp.searchsorted(ascending, ascending, side="right") - 1
