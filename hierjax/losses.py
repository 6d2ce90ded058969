"""Losses between a true and a predicted labeling.

Every loss is called as `loss(tree, truth, predicted)`, on two bool[..., k] of one shape, and
returns float[...]. Labelings are taken as they are, closed under ancestors or not. In a DAG,
"parent" and "ancestor" mean those of the derived tree.
"""

import functools

import jax
import jax.numpy as jnp

from hierjax.errors import check_choice
from hierjax.hierarchy.graph import Graph
from hierjax.hierarchy.passes import child_sums, close, downward, of_parent, subtree_sums
from hierjax.xla import Array

__all__ = ["edge", "hamming", "node_costs", "path", "tree_distance", "zero_one"]

SCALINGS = ("uniform", "sibling", "subtree")

_jit_with_scaling = functools.partial(jax.jit, static_argnames="scaling")


@_jit_with_scaling
def node_costs(tree: Graph, *, scaling: str = "uniform") -> jax.Array:
    """The cost c of a mistake at each node: float[k].

    "uniform" is 1. Under "sibling" the root has 1, and children share their parent's cost equally.
    "subtree" is the size of the node's subtree over k + 1, since the root counts as a node.
    """
    check_choice("scaling", scaling, SCALINGS)
    ones = jnp.ones(len(tree), jnp.float32)
    if scaling == "sibling":
        top_nodes = jnp.sum(tree.parents < 0, dtype=jnp.float32)
        siblings = of_parent(tree, child_sums(tree, ones), root=top_nodes)
        return downward(tree.tree_edges, 1 / siblings, jnp.multiply)
    if scaling == "subtree":
        return subtree_sums(tree, ones) / (len(tree) + 1)
    return ones


@jax.jit
def zero_one(tree: Graph, truth: Array, predicted: Array) -> jax.Array:
    """1 if any node is wrong, else 0."""
    return jnp.any(_wrong(tree, truth, predicted), axis=-1).astype(jnp.float32)


@_jit_with_scaling
def hamming(tree: Graph, truth: Array, predicted: Array, *, scaling: str = "uniform") -> jax.Array:
    """The cost of all wrong nodes."""
    return _cost(tree, _wrong(tree, truth, predicted), scaling)


@_jit_with_scaling
def path(tree: Graph, truth: Array, predicted: Array, *, scaling: str = "uniform") -> jax.Array:
    """The cost of the wrong nodes whose ancestors are all right (Cesa-Bianchi and others)."""
    wrong = _wrong(tree, truth, predicted)
    astray = downward(tree.tree_edges, wrong, jnp.logical_or)
    return _cost(tree, wrong & ~of_parent(tree, astray, root=False), scaling)


@_jit_with_scaling
def edge(tree: Graph, truth: Array, predicted: Array, *, scaling: str = "uniform") -> jax.Array:
    """The cost of the wrong nodes whose parent is right (Rousu)."""
    wrong = _wrong(tree, truth, predicted)
    return _cost(tree, wrong & ~of_parent(tree, wrong, root=False), scaling)


@jax.jit
def tree_distance(tree: Graph, truth: Array, predicted: Array) -> jax.Array:
    """γ, the number of nodes at or above a label of one set only, through all parents (eq. 5).

    Between two single labels of a tree, it is the length of the path from one to the other.
    """
    tree.check_pair(truth, predicted)
    return hamming(tree, close(tree, truth), close(tree, predicted))


def _wrong(tree: Graph, truth: Array, predicted: Array) -> Array:
    tree.check_pair(truth, predicted)
    return (truth > 0) != (predicted > 0)


def _cost(tree: Graph, charged: Array, scaling: str) -> jax.Array:
    costs = jnp.broadcast_to(node_costs(tree, scaling=scaling), charged.shape)
    return jnp.sum(costs, axis=-1, where=charged)
