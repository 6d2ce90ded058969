"""What the second stage knows about one node of one row: its scores, and those around it."""

import jax
import jax.numpy as jnp

from hierjax.hierarchy.graph import Graph
from hierjax.xla import Array

_FLOOR = -3.0  # stands for the score of a relative that does not exist


@jax.jit
def evidence(tree: Graph, scores: Array, counts: Array) -> jax.Array:
    """float[m, k, 6 n + 5] from n standardised scores, float[m, k, n].

    Saved models depend on this order. For each score: the node's own, its parent's, its best
    child's, its best sibling's, the best of the others at its depth, and the row's total at that
    depth. Then facts about the node, from `counts`, float[m, k + 1]: the training rows behind the
    scores that have each node and, last, the root.
    """
    nodes = len(tree)
    by_node = jnp.moveaxis(scores, 1, 0)
    parents = jnp.where(tree.parents < 0, nodes, tree.parents)
    best_child, best_sibling = _best_and_rival(by_node, parents)
    total = jax.ops.segment_sum(jnp.maximum(by_node, 0), tree.depths, nodes + 1)
    relatives = [
        by_node,
        jnp.pad(by_node, [(0, 1), (0, 0), (0, 0)], constant_values=-_FLOOR)[parents],
        best_child[:nodes],
        best_sibling,
        _best_and_rival(by_node, tree.depths)[1],
        jnp.log1p(total)[tree.depths],
    ]
    children = jnp.bincount(parents, length=nodes + 1)
    logs = jnp.log1p(counts.T)
    facts = [
        logs[:nodes] / 4 - 1,
        (logs[:nodes] - logs[parents]) / 2 + 1,
        jnp.log(tree.depths)[:, None],
        jnp.log1p(children[:nodes, None]),
        jnp.log(children[parents, None]) - 1,
    ]
    of_node = jnp.stack(jnp.broadcast_arrays(*facts), axis=-1)
    return jnp.moveaxis(jnp.concatenate([*relatives, of_node], axis=-1), 0, 1)


def _best_and_rival(values: jax.Array, groups: Array) -> tuple[jax.Array, jax.Array]:
    """For values [k, ...]: the best of each group, and for each node the best of the others."""

    def best_of(values: jax.Array) -> jax.Array:
        return jnp.maximum(jax.ops.segment_max(values, groups, len(values) + 1), _FLOOR)

    best = best_of(values)
    leads = values >= best[groups]
    is_tied = jax.ops.segment_sum(jnp.float32(leads), groups, len(best)) > 1
    second = jnp.where(is_tied, best, best_of(jnp.where(leads, _FLOOR, values)))
    return best, jnp.where(leads, second[groups], best[groups])
