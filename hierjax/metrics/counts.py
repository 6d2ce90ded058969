"""Precision, recall and F1, all from three counts per node."""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from hierjax.errors import HierjaxError
from hierjax.hierarchy.graph import Graph
from hierjax.hierarchy.lookup import takes_labels
from hierjax.hierarchy.passes import close
from hierjax.xla import Array


class _Counts(NamedTuple):
    hits: jax.Array
    true: jax.Array
    predicted: jax.Array

    def precision(self) -> jax.Array:
        return ratio(self.hits, self.predicted)

    def recall(self) -> jax.Array:
        return ratio(self.hits, self.true)

    def f1(self) -> jax.Array:
        return ratio(2 * self.hits, self.true + self.predicted)

    def pooled(self) -> "_Counts":
        return _Counts(*(jnp.sum(count, axis=-1) for count in self))

    def mean(self, per_node: jax.Array) -> jax.Array:
        present = self.true > 0
        return ratio(jnp.sum(per_node, axis=-1, where=present), jnp.sum(present, axis=-1))


def ratio(part: Array, whole: Array) -> jax.Array:
    """part / whole, or 0 where the whole is 0."""
    return jnp.divide(part, jnp.where(whole > 0, whole, 1))


def cell_weights(tree: Graph, truth: Array, other: Array, weights: Array | None) -> jax.Array:
    """Checks the shapes of a metric's arguments, and spreads the row weights over [..., m, k]."""
    tree.check_pair(truth, other)
    if truth.ndim < 2:
        raise HierjaxError(f"a metric needs rows by nodes; truth has shape {truth.shape}")
    if weights is None:
        return jnp.ones(truth.shape, jnp.float32)
    if weights.shape not in (truth.shape[:-1], truth.shape[-2:-1]):
        raise HierjaxError(f"weights has shape {weights.shape}, but truth has {truth.shape}")
    return jnp.broadcast_to(weights[..., None].astype(jnp.float32), truth.shape)


@jax.jit
def _count(tree: Graph, truth: Array, predicted: Array, weights: Array | None) -> _Counts:
    cells = cell_weights(tree, truth, predicted, weights)
    truth, predicted = truth > 0, predicted > 0
    masks = (truth & predicted, truth, predicted)
    return _Counts(*(jnp.sum(cells, axis=-2, where=mask) for mask in masks))


@takes_labels
@jax.jit
def micro_precision(
    tree: Graph, truth: Array, predicted: Array, *, weights: Array | None = None
) -> jax.Array:
    """TP / (TP + FP), pooled over rows and nodes."""
    return _count(tree, truth, predicted, weights).pooled().precision()


@takes_labels
@jax.jit
def micro_recall(
    tree: Graph, truth: Array, predicted: Array, *, weights: Array | None = None
) -> jax.Array:
    """TP / (TP + FN), pooled over rows and nodes."""
    return _count(tree, truth, predicted, weights).pooled().recall()


@takes_labels
@jax.jit
def micro_f1(
    tree: Graph, truth: Array, predicted: Array, *, weights: Array | None = None
) -> jax.Array:
    """2 TP / (2 TP + FP + FN), pooled over rows and nodes."""
    return _count(tree, truth, predicted, weights).pooled().f1()


@takes_labels
@jax.jit
def macro_precision(
    tree: Graph, truth: Array, predicted: Array, *, weights: Array | None = None
) -> jax.Array:
    """The mean precision of the nodes that are true in some row."""
    counts = _count(tree, truth, predicted, weights)
    return counts.mean(counts.precision())


@takes_labels
@jax.jit
def macro_recall(
    tree: Graph, truth: Array, predicted: Array, *, weights: Array | None = None
) -> jax.Array:
    """The mean recall of the nodes that are true in some row."""
    counts = _count(tree, truth, predicted, weights)
    return counts.mean(counts.recall())


@takes_labels
@jax.jit
def macro_f1(
    tree: Graph, truth: Array, predicted: Array, *, weights: Array | None = None
) -> jax.Array:
    """The mean F1 of the nodes that are true in some row."""
    counts = _count(tree, truth, predicted, weights)
    return counts.mean(counts.f1())


@takes_labels
@jax.jit
def hierarchical_precision(
    tree: Graph, truth: Array, predicted: Array, *, weights: Array | None = None
) -> jax.Array:
    """hP: `micro_precision` after closing both sets under ancestors."""
    return micro_precision(
        tree, close(tree, truth > 0), close(tree, predicted > 0), weights=weights
    )


@takes_labels
@jax.jit
def hierarchical_recall(
    tree: Graph, truth: Array, predicted: Array, *, weights: Array | None = None
) -> jax.Array:
    """hR: `micro_recall` after closing both sets under ancestors."""
    return micro_recall(tree, close(tree, truth > 0), close(tree, predicted > 0), weights=weights)


@takes_labels
@jax.jit
def hierarchical_f1(
    tree: Graph, truth: Array, predicted: Array, *, weights: Array | None = None
) -> jax.Array:
    """hF: `micro_f1` after closing both sets under ancestors."""
    return micro_f1(tree, close(tree, truth > 0), close(tree, predicted > 0), weights=weights)


@takes_labels
@jax.jit
def label_accuracy(
    tree: Graph,
    truth: Array,
    predicted: Array,
    *,
    weights: Array | None = None,
    candidates: Array | None = None,
) -> jax.Array:
    """(TP + TN) over all rows and nodes, or over the `candidates`, bool[k].

    It is the accuracy of the MultiHieron paper. With rare labels, predicting nothing scores well.
    """
    cells = cell_weights(tree, truth, predicted, weights)
    if candidates is not None:
        tree.check_columns("candidates", candidates)
        cells *= jnp.broadcast_to(candidates > 0, cells.shape)
    right = jnp.sum(cells, axis=(-2, -1), where=(truth > 0) == (predicted > 0))
    return ratio(right, jnp.sum(cells, axis=(-2, -1)))


@takes_labels
def levelwise_f1(
    tree: Graph, truth: Array, predicted: Array, *, weights: Array | None = None
) -> jax.Array:
    """Micro-F1 at each depth, from the top nodes down: float[..., depth].

    The depth sets the result's shape, so under `jit`, close over the hierarchy.
    """
    return _levelwise_f1(tree, truth, predicted, weights, int(np.max(np.asarray(tree.depths))))


@functools.partial(jax.jit, static_argnames="depth")
def _levelwise_f1(
    tree: Graph, truth: Array, predicted: Array, weights: Array | None, depth: int
) -> jax.Array:
    def by_level(count: jax.Array) -> jax.Array:
        return (
            jnp.zeros((*count.shape[:-1], depth), count.dtype).at[..., tree.depths - 1].add(count)
        )

    return _Counts(*map(by_level, _count(tree, truth, predicted, weights))).f1()
