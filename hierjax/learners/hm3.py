"""H-M³ (Rousu): maximum-margin learning of whole labelings, by conditional gradient on the dual.

Labelings are unions of partial paths. An edge's four marginals then follow from the node marginals
p, which are each row's memory, and the edge kernel is K(x, x') times a tree-shaped matrix M. With
b = C (y - p) for each row, the dual is

    maximise  Σ g·b - ½ Σ Σ K(x, x') bᵀ M b'     subject to  0 ≤ p_child ≤ p_parent ≤ 1

where g makes the loss linear: loss(y, p) = g·(y - p). The weights are W = Σ x ⊗ M b.
"""

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike

from hierjax import decoding
from hierjax.engine.learner import Dual, Example, Learner, Update, positive
from hierjax.engine.state import State
from hierjax.errors import HierjaxError, check_choice
from hierjax.hierarchy.graph import Graph
from hierjax.hierarchy.passes import child_sums, downward, of_parent, upward
from hierjax.losses import node_costs


def hm3(
    tree: Graph, *, c: ArrayLike = 1.0, loss: str = "hamming", scaling: str = "uniform"
) -> Learner:
    """H-M³: minimises ‖w‖²/2 + c Σ ξ, where each labeling z must trail by loss(y, z) - ξ.

    Args:
        tree: the hierarchy.
        c: multiplies the summed slack.
        loss: "hamming" charges every wrong node, "edge" those whose parent is right.
        scaling: the nodes' costs, "uniform", "sibling" or "subtree"; see `losses.node_costs`.
    """
    check_choice("loss", loss, ("hamming", "edge"))
    return Learner(
        tree=tree,
        settings={"c": positive("c", c), "costs": node_costs(tree.graph, scaling=scaling)},
        options={"loss": loss},
        step=_step,
        init_memory=_true_labeling,
        decode=_decode,
        confidence=_max_marginal_lead,
        dual=Dual(coefficients=_coefficients, terms=_terms),
    )


def line_search(slope: ArrayLike, curvature: ArrayLike) -> jax.Array:
    """The τ in [0, 1] that maximises τ slope - τ² curvature / 2."""
    slope, curvature = jnp.asarray(slope), jnp.asarray(curvature)
    peak = slope / jnp.where(curvature > 0, curvature, 1)
    return jnp.where(curvature > 0, jnp.clip(peak, 0, 1), slope > 0)


def edge_marginals(learner: Learner, state: State) -> jax.Array:
    """H-M³'s dual variables μ, divided by C: float[m, k, 2, 2].

    Entry [i, j, a, b] is row i's mass on the edge above node j having its parent in state a and
    j in state b, where 1 is on. The four sum to 1; what the slides leave unused is on the truth.
    """
    if learner.step is not _step:
        raise HierjaxError("only H-M³ has edge marginals")
    child = state.memory
    parent = of_parent(learner.tree, child, root=1.0)
    parent_off = jnp.stack([1 - parent, jnp.zeros_like(child)], axis=-1)
    parent_on = jnp.stack([parent - child, child], axis=-1)
    return jnp.stack([parent_off, parent_on], axis=-2)


def _true_labeling(learner: Learner, example: Example) -> jax.Array:
    return example.labels.astype(jnp.float32)


def _loss_gradient(learner: Learner, labels: jax.Array) -> jax.Array:
    """g, such that loss(y, z) = g·(y - z) for every union of partial paths z."""
    costs = learner.settings["costs"]
    signed = jnp.where(labels, costs, -costs)
    if learner.options["loss"] == "hamming":
        return signed
    # Only children of true nodes are charged, and a missed child only if its parent is on.
    charged = of_parent(learner.tree, labels, root=True)
    return charged * signed - child_sums(learner.tree, labels * costs)


def _edge_kernel(tree: Graph, vector: jax.Array) -> jax.Array:
    """M times a vector. Each edge adds [[2, -1], [-1, 2]] on its two ends, less the root."""
    parent = of_parent(tree, vector, root=0.0)
    return 2 * vector - parent + child_sums(tree, 2 * parent - vector)


def _step(learner: Learner, scores: jax.Array, example: Example, marginals: jax.Array) -> Update:
    c = learner.settings["c"] * example.weight
    gradient = scores - _loss_gradient(learner, example.labels)
    vertex = decoding.best_in_tree(learner.tree, gradient)
    direction = vertex - marginals
    image = _edge_kernel(learner.tree, direction)
    curvature = c * example.squared_norm * jnp.sum(direction * image)
    step_size = line_search(jnp.sum(gradient * direction), curvature)
    return Update(
        change=-c * step_size * image,
        loss=jnp.sum(gradient * (jnp.float32(vertex) - example.labels)),
        memory=marginals + step_size * direction,
    )


def _coefficients(learner: Learner, example: Example, marginals: jax.Array) -> jax.Array:
    c = learner.settings["c"] * example.weight
    return c * _edge_kernel(learner.tree, example.labels - marginals)


def _terms(
    learner: Learner, scores: jax.Array, example: Example, marginals: jax.Array
) -> tuple[jax.Array, jax.Array]:
    c = learner.settings["c"] * example.weight
    loss_gradient = _loss_gradient(learner, example.labels)
    gradient = scores - loss_gradient
    worst = decoding.best_in_tree(learner.tree, gradient)
    slack = jnp.sum(gradient * (jnp.float32(worst) - example.labels))
    expected_loss = jnp.sum(loss_gradient * (example.labels - marginals))
    half_norm = jnp.sum(scores * (example.labels - marginals)) / 2  # adds up to ‖w‖² / 2c
    return c * (slack + half_norm), c * (expected_loss - half_norm)


def _decode(learner: Learner, scores: jax.Array) -> jax.Array:
    return decoding.best_subtree(learner.tree, scores)


def _max_marginal_lead(learner: Learner, scores: jax.Array) -> jax.Array:
    """By how much the best labeling with a node on beats the best with it off."""

    def lead(value: jax.Array, parent_lead: jax.Array) -> jax.Array:
        return jnp.minimum(value, parent_lead + jnp.minimum(value, 0))

    tree = learner.tree
    leads = downward(tree.tree_edges, decoding.subtree_values(tree, scores), lead)
    return upward(tree.edges, leads, jnp.maximum)
