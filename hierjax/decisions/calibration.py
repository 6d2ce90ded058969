"""Probabilities from one or more learners' scores, learnt on rows that those did not train on."""

import dataclasses
import functools

import jax
import jax.numpy as jnp
import numpy as np

from hierjax import xla
from hierjax.hierarchy.graph import Graph
from hierjax.hierarchy.passes import downward, upward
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


Network = dict[str, jax.Array]

HIDDEN = 32
_RATE = 0.02
# The precisions of the priors, against the summed loss.
_PRIORS = {"input": 3.0, "output": 3.0, "direct": 0.3, "node_hidden": 10.0, "node_bias": 10.0}
OF_NODES = ("node_hidden", "node_bias")


def log_odds(network: Network, evidence: Array, nodes: Array) -> jax.Array:
    """float[...] for evidence [..., f] about the nodes int[...]."""
    first = xla.matmul(evidence, network["input"])
    hidden = jax.nn.silu(first + network["hidden_bias"] + network["node_hidden"][nodes])
    shared = jnp.sum(hidden * network["output"], -1) + jnp.sum(evidence * network["direct"], -1)
    return shared + network["bias"] + network["node_bias"][nodes]


def new_network(random: np.random.Generator, features: int, nodes: int) -> Network:
    """One that gives every cell the same low probability."""
    network = {
        "input": random.normal(size=(features, HIDDEN)) / (2 * features**0.5),
        "hidden_bias": np.zeros(HIDDEN),
        "output": np.zeros(HIDDEN),
        "direct": np.zeros(features),
        "bias": np.array(-2),
        "node_hidden": np.zeros((nodes, HIDDEN)),
        "node_bias": np.zeros(nodes),
    }
    return jax.device_put({name: value.astype(np.float32) for name, value in network.items()})


@jax.jit
def fit_network(
    network: Network, evidence: Array, nodes: Array, truth: Array, weights: Array, batches: Array
) -> Network:
    """Minimises the cells' weighted logistic loss plus the priors, by Adam.

    Args:
        network: where to start.
        evidence: float[cells, f].
        nodes, truth, weights: [cells].
        batches: int[steps, size], the cells of each step, drawn uniformly from those with weight.
    """
    import optax  # only here, to keep it out of the time that the command takes to start

    optimizer = optax.adam(optax.cosine_decay_schedule(_RATE, len(batches)), b2=0.99)
    cells = jnp.count_nonzero(weights)

    def objective(network: Network, batch: Array) -> jax.Array:
        odds = log_odds(network, evidence[batch], nodes[batch])
        loss = jnp.mean(weights[batch] * optax.sigmoid_binary_cross_entropy(odds, truth[batch]))
        penalty = sum(prior * jnp.sum(network[name] ** 2) for name, prior in _PRIORS.items())
        return loss + penalty / (2 * cells)

    def step(carry: tuple, batch: Array) -> tuple[tuple, None]:
        network, state = carry
        updates, state = optimizer.update(jax.grad(objective)(network, batch), state)
        return (optax.apply_updates(network, updates), state), None

    return jax.lax.scan(step, (network, optimizer.init(network)), batches)[0][0]


_LIMIT = 8.0  # of a standardised score, which may have been infinite
_TRUE_CELLS, _HARD_CELLS = 60_000, 30_000
_STEPS, _BATCH = 1500, 1024


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True, eq=False)
class Calibrator:
    """The second stage over n scores for each of k nodes.

    Attributes:
        centre, spread: float[n], which put a typical false cell at -1 and a true one near 1.
        counts: float[k + 1], the training rows of each node and, last, of the root.
        network: the parameters of `network.log_odds`.
    """

    centre: Array
    spread: Array
    counts: Array
    network: Network

    def with_rows(self, counts: np.ndarray) -> "Calibrator":
        """After further training rows, with these counts. They may bring new nodes, at the end."""
        new = len(counts) - len(self.counts)
        network = {
            name: jnp.pad(value, [(0, new), (0, 0)][: value.ndim]) if name in OF_NODES else value
            for name, value in self.network.items()
        }
        before = np.insert(self.counts, -1, np.zeros(new))
        return dataclasses.replace(self, counts=before + counts, network=network)


def row_counts(y: np.ndarray) -> np.ndarray:
    """The `counts` of a label matrix."""
    return np.append(y.sum(axis=0), len(y)).astype(np.float32)


def probabilities(
    tree: Graph, calibrator: Calibrator, scores: np.ndarray, behind: np.ndarray | None = None
) -> np.ndarray:
    """float[m, k] from scores [m, k, n]. No child's is above that of any parent.

    `behind` is for held-out rows, as in `fit_calibrator`.
    """
    if behind is None:
        behind = np.broadcast_to(calibrator.counts, (len(scores), len(tree) + 1))

    def of_block(scores: np.ndarray, behind: np.ndarray) -> jax.Array:
        known = evidence(tree, _standardised(calibrator, scores), behind)  # compiled for the fit
        return _probabilities(tree, calibrator, known, behind)

    return np.concatenate([block for _, block in xla.by_blocks(of_block, scores, behind)])


@jax.jit
def _probabilities(tree: Graph, calibrator: Calibrator, known: Array, behind: Array) -> jax.Array:
    alone = jax.nn.sigmoid(log_odds(calibrator.network, known, jnp.arange(len(tree))))
    alone *= ~_is_given_away(calibrator.counts, behind)
    # Where a child and a parent disagree, neither is known to be the wrong one.
    return (downward(tree.edges, alone, jnp.minimum) + upward(tree.edges, alone, jnp.maximum)) / 2


def _is_given_away(counts: Array, behind: Array) -> Array:
    """bool[m, k]: where a node is known only from the held-out row, and so is sure to be true."""
    return (behind[:, :-1] == 0) & (counts[None, :-1] > 0)


def fit_calibrator(
    tree: Graph,
    scores: np.ndarray,
    truth: np.ndarray,
    weights: np.ndarray,
    counts: np.ndarray,
    behind: np.ndarray,
    seed: int,
) -> Calibrator:
    """Learns from held-out scores [m, k, n], their labels [m, k] and the rows' weights [m].

    `behind`, float[m, k + 1], is `counts` without each row's own part. So a row whose node has one
    other row teaches what to expect of a node with one.
    """
    random = np.random.default_rng(seed)
    calibrator = Calibrator(*_scales(scores, truth), counts, {})
    standard = _standardised(calibrator, scores)
    chances = _chances(standard.mean(axis=-1), truth)
    drawn = (random.random(truth.shape, np.float32) < chances) & ~_is_given_away(counts, behind)
    blocks = xla.by_blocks(functools.partial(evidence, tree), standard, behind)
    known = np.concatenate([block[drawn[rows]] for rows, block in blocks])
    rows, nodes = np.nonzero(drawn)
    stands_for = (weights[rows] / chances[drawn]).astype(np.float32)
    cells = [known, nodes, truth[drawn].astype(np.float32), stands_for]
    size = max(xla.bucket(len(rows)), 1 << 14)  # so that few sizes are compiled
    cells = [xla.filled_up(item, size) for item in cells]
    start = new_network(random, known.shape[1], len(tree))
    network = fit_network(start, *cells, random.integers(len(rows), size=(_STEPS, _BATCH)))
    return dataclasses.replace(calibrator, network=network)


def _standardised(calibrator: Calibrator, scores: np.ndarray) -> np.ndarray:
    standard = (scores - np.asarray(calibrator.centre)) / np.asarray(calibrator.spread)
    return np.clip(standard, -_LIMIT, _LIMIT).astype(np.float32, copy=False)


def _scales(scores: np.ndarray, truth: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    centre, spread = np.zeros(scores.shape[-1], np.float32), np.ones(scores.shape[-1], np.float32)
    for at, values in enumerate(np.moveaxis(scores, -1, 0)):
        false, true = (values[side & np.isfinite(values)] for side in (~truth, truth))
        if len(false) and len(true):
            low = np.median(false)
            if (gap := max(true.mean() - low, true.std(), false.std())) > 1e-6:
                centre[at], spread[at] = low + gap / 2, gap / 2
    return centre, spread


def _chances(scores: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """Each cell's chance to be learnt from. Most are plainly false, and a few stand for those."""
    ranks = np.empty(scores.size, np.float32)
    ranks[np.argsort(-scores, axis=None, kind="stable")] = np.arange(1, scores.size + 1)
    of_true = np.float32(_TRUE_CELLS / max(truth.sum(), 1))
    return np.minimum(np.where(truth, of_true, _HARD_CELLS / ranks.reshape(truth.shape)), 1)
