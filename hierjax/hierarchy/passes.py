"""One upward and one downward pass, and their common instances.

Nodes lie on the last axis, with any batch axes before it. A pass visits each edge once.
"""

from collections.abc import Callable

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike

from hierjax.errors import HierjaxError
from hierjax.hierarchy.graph import Edges, Graph
from hierjax.xla import Array, put, take

Combine = Callable[[jax.Array, jax.Array], jax.Array]


def upward(edges: Edges, values: Array, combine: Combine) -> jax.Array:
    """From the leaves up, sets `parent = combine(parent, child)` along each edge.

    Args:
        edges: a hierarchy's `edges`, or its `tree_edges`.
        values: [..., k], each node's starting value. To carry several numbers, stack them.
        combine: takes a node's value so far and the final value of one of its children.
    """
    parents, children = _checked(edges)
    return _propagate(children[::-1], parents[::-1], values, combine)


def downward(edges: Edges, values: Array, combine: Combine) -> jax.Array:
    """From the top down, sets `child = combine(child, parent)` along each edge. See `upward`."""
    return _propagate(*_checked(edges), values, combine)


def _checked(edges: Edges) -> Edges:
    if not isinstance(edges, Edges):
        raise HierjaxError("a pass takes a hierarchy's .edges, or its .tree_edges")
    return edges


def _propagate(sources: Array, targets: Array, values: Array, combine: Combine) -> jax.Array:
    def visit(edge: jax.Array, values: jax.Array) -> jax.Array:
        source, target = take(sources, edge), take(targets, edge)
        return put(values, target, combine(take(values, target), take(values, source)))

    if not len(sources):
        return jnp.asarray(values)
    by_node = jnp.moveaxis(values, -1, 0)
    return jnp.moveaxis(jax.lax.fori_loop(0, len(sources), visit, by_node), 0, -1)


@jax.jit
def path_sums(tree: Graph, values: Array) -> jax.Array:
    """Each node's value plus those of its ancestors in the tree: [..., k] to [..., k]."""
    tree.check_columns("values", values)
    return downward(tree.tree_edges, values, jnp.add)


@jax.jit
def subtree_sums(tree: Graph, values: Array) -> jax.Array:
    """Each node's value plus those of its descendants in the tree: [..., k] to [..., k]."""
    tree.check_columns("values", values)
    return upward(tree.tree_edges, values, jnp.add)


def child_sums(tree: Graph, values: Array) -> jax.Array:
    """The sum of the values of each node's children in the tree: [..., k] to [..., k]."""

    def add_child(node: jax.Array, child: jax.Array) -> jax.Array:
        return jnp.stack([node[0], node[1] + child[0]])

    own_and_sum = jnp.stack([values, jnp.zeros_like(values)])
    return upward(tree.tree_edges, own_and_sum, add_child)[1]


def of_parent(tree: Graph, values: Array, *, root: ArrayLike) -> jax.Array:
    """The value of each node's parent in the tree, where the root has the value `root`."""
    found = jnp.take(values, jnp.maximum(tree.parents, 0), axis=-1, mode="clip")
    return jnp.where(jnp.broadcast_to(tree.parents < 0, found.shape), root, found)


@jax.jit
def close(tree: Graph, labels: Array) -> jax.Array:
    """Switches on every ancestor of a node that is on, through all parents: bool[..., k]."""
    tree.check_columns("labels", labels)
    return upward(tree.edges, labels.astype(bool), jnp.logical_or)


@jax.jit
def most_specific(tree: Graph, labels: Array) -> jax.Array:
    """The nodes that are on and have no descendant that is: bool[..., k]."""
    return closed_and_specific(tree, labels)[1]


def closed_and_specific(tree: Graph, labels: Array) -> tuple[jax.Array, jax.Array]:
    """`close` and `most_specific` in one pass."""
    tree.check_columns("labels", labels)
    # 0 is off, 1 is on, and 2 is above a node that is on.
    marks = labels.astype(bool).astype(jnp.uint8)
    marks = upward(tree.edges, marks, lambda parent, child: jnp.where(child > 0, 2, parent))
    return marks > 0, marks == 1
