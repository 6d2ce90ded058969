"""Losses of a predicted labeling, or of scores, against the true labeling.

Every loss is called as `loss(tree, truth, predicted)`, on two bool[..., k] of one shape, and
returns float[...]. Labelings are taken as they are, closed under ancestors or not. In a DAG,
"parent" and "ancestor" mean those of the derived tree. Like the metrics, they take label lists too.

`negative_log_likelihood` and `structured_hinge` are for training any model: they take scores,
float[..., k], in place of the prediction, and are differentiable in them. They close the truth.
"""

import functools
from typing import Any

import jax
import jax.numpy as jnp

from hierjax import decoding
from hierjax.errors import check_choice
from hierjax.hierarchy.graph import Graph
from hierjax.hierarchy.passes import child_sums, close, downward, of_parent, subtree_sums
from hierjax.labels.lookup import takes_labels
from hierjax.xla import Array

__all__ = [
    "edge",
    "hamming",
    "negative_log_likelihood",
    "node_costs",
    "path",
    "structured_hinge",
    "tree_distance",
    "zero_one",
]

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


@takes_labels
@jax.jit
def zero_one(tree: Graph, truth: Array, predicted: Array) -> jax.Array:
    """The zero-one loss: 1 if any node is wrong, else 0.

    `truth` and `predicted` are bool[..., k], and the result is float[...].
    """
    return jnp.any(_wrong(tree, truth, predicted), axis=-1).astype(jnp.float32)


@takes_labels
@_jit_with_scaling
def hamming(tree: Graph, truth: Array, predicted: Array, *, scaling: str = "uniform") -> jax.Array:
    """The Hamming loss: the total cost of all wrong nodes.

    `truth` and `predicted` are bool[..., k], and the result is float[...]. `scaling` sets each
    node's cost: "uniform", "sibling" or "subtree", as in `node_costs`.
    """
    return _cost(tree, _wrong(tree, truth, predicted), scaling)


@takes_labels
@_jit_with_scaling
def path(tree: Graph, truth: Array, predicted: Array, *, scaling: str = "uniform") -> jax.Array:
    """The H-loss (Cesa-Bianchi and others): the cost of wrong nodes with no wrong ancestor.

    `truth` and `predicted` are bool[..., k], and the result is float[...]. `scaling` sets each
    node's cost: "uniform", "sibling" or "subtree", as in `node_costs`.
    """
    wrong = _wrong(tree, truth, predicted)
    wrong_on_path = downward(tree.tree_edges, wrong, jnp.logical_or)
    return _cost(tree, wrong & ~of_parent(tree, wrong_on_path, root=False), scaling)


@takes_labels
@_jit_with_scaling
def edge(tree: Graph, truth: Array, predicted: Array, *, scaling: str = "uniform") -> jax.Array:
    """The edge loss (Rousu): the total cost of the wrong nodes whose parent is right.

    `truth` and `predicted` are bool[..., k], and the result is float[...]. `scaling` sets each
    node's cost: "uniform", "sibling" or "subtree", as in `node_costs`.
    """
    wrong = _wrong(tree, truth, predicted)
    return _cost(tree, wrong & ~of_parent(tree, wrong, root=False), scaling)


@takes_labels
@jax.jit
def tree_distance(tree: Graph, truth: Array, predicted: Array) -> jax.Array:
    """γ, the number of nodes at or above a label of one set only, through all parents (eq. 5).

    Between two single labels of a tree, it is the length of the path from one to the other.
    """
    tree.check_pair(truth, predicted)
    return hamming(tree, close(tree, truth), close(tree, predicted))


@takes_labels
@functools.partial(jax.jit, static_argnames="normalisation")
def negative_log_likelihood(
    tree: Graph, truth: Array, scores: Array, *, normalisation: str = "parent"
) -> jax.Array:
    """-log P(truth) under the CRF with these potentials; see `decoding.marginals`.

    Under "parent" it is the logistic loss of each node whose parent is true. Under "global" it is
    log Σ exp(s·z) - s·y, over the unions of partial paths z, and its gradient is the marginals
    less the truth. In a DAG, the truth is closed through all parents, and the distribution is that
    of the derived tree.
    """
    check_choice("normalisation", normalisation, decoding.NORMALISATIONS)
    truth, scores = _closed_truth_and_float_scores(tree, truth, scores)
    return (choice_loss if normalisation == "parent" else _global_loss)(tree, truth, scores)


@takes_labels
@functools.partial(jax.jit, static_argnames=("loss", "scaling"))
def structured_hinge(
    tree: Graph, truth: Array, scores: Array, *, loss: str = "hamming", scaling: str = "uniform"
) -> jax.Array:
    """H-M³'s slack: the most of loss(y, z) + s·(z - y), over the unions of partial paths z.

    Its gradient is the best z less the truth. It bounds the `loss`, "hamming" or "edge", of the
    highest-scoring z. In a DAG, the truth is closed through all parents, and z in the derived tree.
    """
    check_choice("loss", loss, ("hamming", "edge"))
    truth, scores = _closed_truth_and_float_scores(tree, truth, scores)
    costs = jnp.broadcast_to(node_costs(tree, scaling=scaling), truth.shape)
    augmented = scores - loss_gradient(tree, truth, costs, loss)
    # The best rival is constant around the scores, so the passes need no derivative.
    rival = decoding.best_in_tree(tree, jax.lax.stop_gradient(augmented))
    # A product with 0 keeps a NaN in sight. A node that is masked by -inf must not make one.
    is_masked = jnp.isneginf(augmented) & ~truth
    return jnp.sum(jnp.where(is_masked, 0, augmented) * (rival.astype(scores.dtype) - truth), -1)


def loss_gradient(tree: Graph, labels: jax.Array, costs: jax.Array, loss: str) -> jax.Array:
    """The g with loss(y, z) = g·(y - z) for closed labelings.

    Edge loss charges only children of true nodes, and a missed one only if its parent is on.
    """
    signed = jnp.where(labels, costs, -costs)
    if loss == "hamming":
        return signed
    return of_parent(tree, labels, root=True) * signed - child_sums(tree, labels * costs)


def choice_loss(tree: Graph, truth: jax.Array, log_odds: jax.Array) -> jax.Array:
    """-log P(truth), from each node's log-odds given its parent. No terms cancel in this form."""
    node_losses = jax.nn.softplus(jnp.where(truth, -log_odds, log_odds))
    return jnp.sum(jnp.where(of_parent(tree, truth, root=True), node_losses, 0), axis=-1)


@jax.custom_jvp
def _global_loss(tree: Graph, truth: jax.Array, scores: jax.Array) -> jax.Array:
    return choice_loss(tree, truth, decoding.log_odds(tree, scores, "global"))


@_global_loss.defjvp
def _global_loss_jvp(primals: Any, tangents: Any) -> tuple[jax.Array, jax.Array]:
    """Reversing the upward pass would cost a whole array of scores for each edge."""
    tree, truth, scores = primals
    log_odds = decoding.log_odds(tree, scores, "global")
    gradient = decoding.marginals_in_tree(tree, log_odds) - truth
    return choice_loss(tree, truth, log_odds), jnp.sum(gradient * tangents[2], axis=-1)


def _closed_truth_and_float_scores(
    tree: Graph, truth: Array, scores: Array
) -> tuple[jax.Array, jax.Array]:
    tree.check_pair(truth, scores)
    return close(tree, truth > 0), jnp.asarray(scores, jnp.promote_types(scores.dtype, jnp.float32))


def _wrong(tree: Graph, truth: Array, predicted: Array) -> Array:
    tree.check_pair(truth, predicted)
    return (truth > 0) != (predicted > 0)


def _cost(tree: Graph, charged: Array, scaling: str) -> jax.Array:
    costs = jnp.broadcast_to(node_costs(tree, scaling=scaling), charged.shape)
    return jnp.sum(costs, axis=-1, where=charged)
