"""One upward and one downward pass, and their common instances.

Nodes lie on the last axis, with any batch axes before it. A pass visits each edge once.
"""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike

from hierjax.errors import HierjaxError
from hierjax.hierarchy.graph import Edges, Graph, Levels
from hierjax.xla import Array, has_tracers, put, take

Combine = Callable[[jax.Array, jax.Array], jax.Array]

# The operations by which a node can take in many values at once, with their scatters.
_SCATTERS: dict[Any, str] = {
    jnp.add: "add",
    jnp.multiply: "multiply",
    jnp.maximum: "max",
    jnp.minimum: "min",
    jnp.logical_or: "max",
    jnp.logical_and: "min",
}


def _identity(value: jax.Array) -> jax.Array:
    return value


def upward(
    edges: Edges, values: Array, combine: Combine, *, send: Callable = _identity
) -> jax.Array:
    """From the leaves up, sets `parent = combine(parent, send(child))` along each edge.

    Args:
        edges: a hierarchy's `edges`, or its `tree_edges`.
        values: [..., k], each node's starting value. To carry several numbers, stack them.
        combine: takes a node's value so far and what one of its children sends. An accelerator
            can go level by level if it is JAX's add, multiply, maximum, minimum, logical_or or
            logical_and.
        send: from a node's final value to what its parents get of it.

    Returns:
        [..., k], each node's final value.
    """
    _check(edges, values)
    return _propagate(edges, edges.children[::-1], edges.parents[::-1], values, combine, send)


def downward(
    edges: Edges, values: Array, combine: Combine, *, send: Callable = _identity
) -> jax.Array:
    """From the top down, sets `child = combine(child, send(parent))` along each edge.

    Args:
        edges: a hierarchy's `edges`, or its `tree_edges`.
        values: [..., k], each node's starting value. To carry several numbers, stack them.
        combine: takes a node's value so far and what one of its parents sends. An accelerator
            can go level by level with the operations that `upward` lists.
        send: from a node's final value to what its children get of it.

    Returns:
        [..., k], each node's final value.
    """
    _check(edges, values)
    return _propagate(edges, edges.parents, edges.children, values, combine, send)


def _check(edges: Edges, values: Array) -> None:
    if not isinstance(edges, Edges | Levels):
        raise HierjaxError("a pass takes a hierarchy's .edges, or its .tree_edges")
    # Edges do not know the number of nodes, but known ones give a least. JAX would clamp the rest.
    ends = () if has_tracers(edges) else (edges.parents, edges.children)
    least = 1 + max((int(np.asarray(end).max(initial=-1)) for end in ends), default=-1)
    if not np.ndim(values) or np.shape(values)[-1] < least:
        raise HierjaxError(
            f"values has shape {np.shape(values)}, but its last axis must have one column for "
            "each of the hierarchy's nodes"
        )


def _propagate(
    edges: Any, sources: Array, targets: Array, values: Array, combine: Combine, send: Callable
) -> jax.Array:
    if not len(sources):
        return jnp.asarray(values)
    start = jnp.moveaxis(values, -1, 0)

    def one_edge(edge: jax.Array, now: jax.Array) -> jax.Array:
        source, target = take(sources, edge), take(targets, edge)
        return put(now, target, combine(take(now, target), send(take(now, source))))

    def all_edges(_: jax.Array, now: jax.Array) -> jax.Array:
        """After n rounds, a node is final if no path of more than n edges leads to it."""
        return getattr(start.at[targets], _SCATTERS[combine])(jax.vmap(send)(now[sources]))

    if not isinstance(edges, Levels) or combine not in _SCATTERS:
        final = jax.lax.fori_loop(0, len(sources), one_edge, start)
    elif edges.known is None:
        final = jax.lax.fori_loop(0, edges.rounds, all_edges, start)
    else:
        final = jax.lax.fori_loop(0, edges.known, all_edges, start, unroll=True)
    return jnp.moveaxis(final, 0, -1)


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
    edges, by_node = tree.tree_edges, jnp.moveaxis(values, -1, 0)

    def add_child(edge: jax.Array, sums: jax.Array) -> jax.Array:
        parent, child = take(edges.parents, edge), take(edges.children, edge)
        return put(sums, parent, take(sums, parent) + take(by_node, child))

    sums = jnp.zeros_like(by_node)
    if isinstance(edges, Levels):
        sums = sums.at[edges.parents].add(by_node[edges.children])
    elif len(edges.parents):
        sums = jax.lax.fori_loop(0, len(edges.parents), add_child, sums)
    return jnp.moveaxis(sums, 0, -1)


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
    marks = upward(tree.edges, marks, jnp.maximum, send=lambda mark: 2 * jnp.minimum(mark, 1))
    return marks > 0, marks == 1
