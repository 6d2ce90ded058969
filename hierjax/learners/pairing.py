"""Batch MultiHieron's cost: the largest total distance at which two label sets can be paired."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp

from hierjax import xla
from hierjax.errors import check_choice
from hierjax.hierarchy.graph import Graph, check_vectors
from hierjax.hierarchy.passes import subtree_sums
from hierjax.learners.hieron import distances_from
from hierjax.xla import Array

PAIRINGS = ("exact", "greedy")


def pairing_cost(
    tree: Graph, truth: Array, predicted: Array, *, pairing: str = "exact"
) -> jax.Array:
    """The largest total distance q of a pairing of two sets of n labels, each bool[k].

    With t of the 2n labels at or below a node, at most min(t, 2n - t) pairs cross the edge above
    it. Pairing through the centroid reaches that on every edge, so the "exact" cost is their sum.
    The paper's "greedy" search can fall short of it. The sets hold no ancestors.
    """
    check_choice("pairing", pairing, PAIRINGS)
    check_vectors(tree, truth=truth, predicted=predicted)
    if pairing == "greedy":
        return greedy_pairing(lambda label: distances_from(tree, label), truth, predicted)
    labels = jnp.float32(truth) + jnp.float32(predicted)
    below = subtree_sums(tree, labels)
    return jnp.sum(jnp.minimum(below, jnp.sum(labels) - below))


def greedy_pairing(
    distances: Callable[[jax.Array], jax.Array], truth: Array, predicted: Array
) -> jax.Array:
    """Tries each partner for the first true label; each later one takes the farthest still free."""
    nodes = jnp.arange(len(truth))

    def pair(carry: Any, allowed: jax.Array) -> Any:
        waiting, free, total = carry
        label = xla.first(waiting)
        reach = jnp.where(allowed, distances(label), -1)
        partner = xla.argmax(reach)
        total += jnp.maximum(jnp.max(reach), 0)
        return waiting & (nodes != label), free & (nodes != partner), total

    def try_next(carry: Any) -> Any:
        untried, best = carry
        partner = nodes == xla.first(untried)
        start = pair((truth, predicted, jnp.float32(0)), partner)
        *_, total = jax.lax.while_loop(_any_left, lambda carry: pair(carry, carry[1]), start)
        return untried & ~partner, jnp.maximum(best, total)

    return jax.lax.while_loop(_any_left, try_next, (predicted, jnp.float32(0)))[1]


def _any_left(carry: Any) -> jax.Array:
    return jnp.any(carry[0])
