"""Probabilities from one or more learners' scores, learnt on rows that those did not train on.

A *cell* is one node of one row. Its scores are standardised, `evidence` adds those of the nodes
around it, and one small network turns that into log-odds. The parameters and probabilities are
float32, whether or not JAX is in 64-bit mode.
"""

import dataclasses
import functools

import jax
import jax.numpy as jnp
import numpy as np

from hierjax import xla
from hierjax.hierarchy.graph import Graph
from hierjax.hierarchy.indicators import sparse_closure
from hierjax.hierarchy.passes import downward, upward
from hierjax.xla import Array

Network = dict[str, jax.Array]

_MISSING_SCORE = -3.0  # stands for the score of a relative that does not exist
_SCORE_LIMIT = 8.0  # of a standardised score, which may have been infinite

HIDDEN = 32
_LEARNING_RATE = 0.02
# The precisions of the priors, against the summed loss.
_PRIORS = {"input": 6.0, "output": 6.0, "direct": 1.0, "node_hidden": 10.0, "node_bias": 10.0}
OF_NODES = ("node_hidden", "node_bias")

_DOUBTFUL, _UNLIKELY = -0.4, -2.5  # a standardised score, and the log-odds that it should get
_SURE, _TRUST = 0.8, 0.6
_TRUE_CELLS, _HARD_CELLS = 60_000, 30_000  # sampled whole: true cells, and those that score best
_STEPS, _BATCH = 1500, 1024


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True, eq=False)
class Calibrator:
    """What turns n scores for each of k nodes into probabilities.

    Attributes:
        centre, spread: float[n], which put a typical false cell at -1 and a true one near 1.
        counts: float[k + 1], the training rows of each node and, last, of the root.
        network: the parameters of `log_odds`.
    """

    centre: Array
    spread: Array
    counts: Array
    network: Network

    def with_rows(self, counts: np.ndarray) -> "Calibrator":
        """Adds the `row_counts` of further training rows, which may bring new nodes at the end."""
        new = len(counts) - len(self.counts)
        before = np.insert(self.counts, -1, np.zeros(new))
        network = dict(self.network)
        for name in OF_NODES:
            own = np.pad(network[name], [(0, new), (0, 0)][: network[name].ndim])
            own[first_rows(before, counts)] = 0  # They had only learnt that the node is never on.
            network[name] = jax.device_put(own)
        counts = (before + counts).astype(np.float32)
        return dataclasses.replace(self, counts=counts, network=network)


def first_rows(before: Array, added: Array) -> np.ndarray:
    """bool[k]: the nodes that get their first rows, from the `row_counts` before and of those."""
    return (np.pad(before[:-1], (0, len(added) - len(before))) == 0) & (np.asarray(added[:-1]) > 0)


def wary_of_only_children(tree: Graph, calibrator: Calibrator, is_new: np.ndarray) -> Calibrator:
    """Lowers each new node, bool[k], that is the first child of a node with earlier rows.

    In training, a node without a rival was on whenever its parent was. This one must not take over
    its parent's rows, so it gets a bias that keeps it off unless its own scores speak for it.
    """
    parents, is_old = np.asarray(tree.parents), ~is_new & (np.asarray(calibrator.counts[:-1]) > 0)
    nodes = np.flatnonzero(
        is_new & (parents >= 0) & is_old[parents] & ~np.isin(parents, parents[is_old])
    )
    if not len(nodes):
        return calibrator
    own, bias = nodes[:, None] == np.arange(len(tree)), np.array(calibrator.network["node_bias"])
    levels = np.where(own, _DOUBTFUL, np.where(sparse_closure(tree, own)[0].toarray(), 1.5, -1))
    scores = np.repeat(levels.astype(np.float32)[..., None], len(calibrator.centre), axis=-1)
    counts = np.broadcast_to(calibrator.counts, (len(nodes), len(tree) + 1))
    for rows, inputs in xla.by_blocks(functools.partial(evidence, tree), scores, counts):
        odds = log_odds(calibrator.network, inputs[own[rows]], nodes[rows])
        bias[nodes[rows]] -= np.maximum(np.asarray(odds) - _UNLIKELY, 0)
    network = calibrator.network | {"node_bias": jax.device_put(bias)}
    return dataclasses.replace(calibrator, network=network)


def row_counts(y: np.ndarray) -> np.ndarray:
    """The number of rows that have each node and, last, of all rows: float32[k + 1]."""
    return np.append(y.sum(axis=0), len(y)).astype(np.float32)


# Applying a calibrator.


def probabilities(
    tree: Graph,
    calibrator: Calibrator,
    scores: np.ndarray,
    behind: np.ndarray | None = None,
    offsets: np.ndarray | None = None,
) -> np.ndarray:
    """Each node's probability, float32[m, k], from scores [m, k, n]. None exceeds a parent's.

    For held-out rows, `behind`, float[m, k + 1], counts the training rows behind each one's scores.
    `offsets`, float[m, k], are added to the log-odds.
    """
    if behind is None:
        behind = np.broadcast_to(calibrator.counts, (len(scores), len(tree) + 1))

    if offsets is None:
        offsets = np.broadcast_to(np.float32(0), scores.shape[:2])

    def of_block(scores: np.ndarray, behind: np.ndarray, offsets: np.ndarray) -> jax.Array:
        inputs = evidence(tree, _standardised(calibrator, scores), behind)  # compiled for the fit
        return _probabilities(tree, calibrator, inputs, behind, offsets)

    return np.concatenate([block for _, block in xla.by_blocks(of_block, scores, behind, offsets)])


@jax.jit
def _probabilities(
    tree: Graph, calibrator: Calibrator, inputs: Array, behind: Array, offsets: Array
) -> jax.Array:
    odds = log_odds(calibrator.network, inputs, jnp.arange(len(tree)))
    unconstrained = jax.nn.sigmoid(odds + offsets)
    unconstrained *= ~_is_leaked(calibrator.counts, behind)
    # Where a child and a parent disagree, neither is known to be the wrong one.
    return (
        downward(tree.edges, unconstrained, jnp.minimum)
        + upward(tree.edges, unconstrained, jnp.maximum)
    ) / 2


def _is_leaked(counts: Array, behind: Array) -> Array:
    """bool[m, k]: where a node is known only from the held-out row, and so is sure to be true."""
    return (behind[:, :-1] == 0) & (counts[None, :-1] > 0)


def _standardised(calibrator: Calibrator, scores: np.ndarray) -> np.ndarray:
    standard = (scores - np.asarray(calibrator.centre)) / np.asarray(calibrator.spread)
    return np.clip(standard, -_SCORE_LIMIT, _SCORE_LIMIT).astype(np.float32, copy=False)


@jax.jit
def evidence(tree: Graph, scores: Array, counts: Array) -> jax.Array:
    """The network's inputs, float32[m, k, 6 n + 5], from n standardised scores, float[m, k, n].

    Saved models depend on this order. For each score: the node's own, its parent's, its best
    child's, its best sibling's, the best of the others at its depth, and the row's total at that
    depth. Then facts about the node, from `counts`, float[m, k + 1]: the training rows behind the
    scores that have each node and, last, the root.
    """
    nodes = len(tree)
    by_node = jnp.moveaxis(jnp.float32(scores), 1, 0)
    parents = jnp.where(tree.parents < 0, nodes, tree.parents)
    best_child, best_sibling = _best_and_best_other(by_node, parents)
    total = jax.ops.segment_sum(jnp.maximum(by_node, 0), tree.depths, nodes + 1)
    relatives = [
        by_node,
        jnp.pad(by_node, [(0, 1), (0, 0), (0, 0)], constant_values=-_MISSING_SCORE)[parents],
        best_child[:nodes],
        best_sibling,
        _best_and_best_other(by_node, tree.depths)[1],
        jnp.log1p(total)[tree.depths],
    ]
    children = jnp.float32(jnp.bincount(parents, length=nodes + 1))
    logs = jnp.log1p(jnp.float32(counts.T))
    facts = [
        logs[:nodes] / 4 - 1,
        (logs[:nodes] - logs[parents]) / 2 + 1,
        jnp.log(jnp.float32(tree.depths))[:, None],
        jnp.log1p(children[:nodes, None]),
        jnp.log(children[parents, None]) - 1,
    ]
    of_node = jnp.stack(jnp.broadcast_arrays(*facts), axis=-1)
    return jnp.moveaxis(jnp.concatenate([*relatives, of_node], axis=-1), 0, 1)


def _best_and_best_other(values: jax.Array, groups: Array) -> tuple[jax.Array, jax.Array]:
    """For values [k, ...]: the best of each group, and for each node the best of the others."""

    def best_of(values: jax.Array) -> jax.Array:
        return jnp.maximum(jax.ops.segment_max(values, groups, len(values) + 1), _MISSING_SCORE)

    best = best_of(values)
    leads = values >= best[groups]
    is_tied = jax.ops.segment_sum(jnp.float32(leads), groups, len(best)) > 1
    second = jnp.where(is_tied, best, best_of(jnp.where(leads, _MISSING_SCORE, values)))
    return best, jnp.where(leads, second[groups], best[groups])


def log_odds(network: Network, evidence: Array, nodes: Array) -> jax.Array:
    """The network's log-odds, float[...], from evidence [..., f] about the nodes int[...].

    It has one hidden layer, and is shared by all nodes, which is how a rare node borrows strength.
    A node's own parameters have a Gaussian prior, so they matter only once it has rows enough.
    """
    first = xla.matmul(evidence, network["input"])
    hidden = jax.nn.silu(first + network["hidden_bias"] + network["node_hidden"][nodes])
    shared = jnp.sum(hidden * network["output"], -1) + jnp.sum(evidence * network["direct"], -1)
    return shared + network["bias"] + network["node_bias"][nodes]


# Fitting a calibrator.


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
    calibrator = Calibrator(*_scales(scores, truth), np.asarray(counts, np.float32), {})
    standard = _standardised(calibrator, scores)
    rates = _sampling_rates(standard.mean(axis=-1), truth)
    drawn = (random.random(truth.shape, np.float32) < rates) & ~_is_leaked(counts, behind)
    blocks = xla.by_blocks(functools.partial(evidence, tree), standard, behind)
    inputs = np.concatenate([block[drawn[rows]] for rows, block in blocks])
    rows, nodes = np.nonzero(drawn)
    cell_weights = (weights[rows] / rates[drawn]).astype(np.float32)
    cells = [inputs, nodes, truth[drawn].astype(np.float32), cell_weights]
    size = max(xla.bucket(len(rows)), 1 << 14)  # so that few sizes are compiled
    cells = [xla.filled_up(item, size) for item in cells]
    start = new_network(random, inputs.shape[1], len(tree))
    network = fit_network(start, *cells, random.integers(len(rows), size=(_STEPS, _BATCH)))
    return dataclasses.replace(calibrator, network=network)


def fit_doubt(found: np.ndarray, truth: np.ndarray, weights: np.ndarray) -> float:
    """What to take off a probability of 1, from held-out probabilities and labels [m, k].

    A few rows cannot show that anything is nearly certain. Laplace's rule of succession likewise
    leaves a doubt of about one over the number of successes, here the rows with a sure, true node.
    """
    successes = float(weights @ np.any(truth & (found > _SURE), axis=1))
    return round(1 / (4 + _TRUST * successes), 5)


def doubted(found: np.ndarray, doubt: float) -> np.ndarray:
    """The probabilities p - doubt p⁴. For a doubt of at most 1/4, they keep their order."""
    exact = found.astype(float)  # so that rounding keeps it too
    return (exact - doubt * np.square(np.square(exact))).astype(np.float32)


def _scales(scores: np.ndarray, truth: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    centre, spread = np.zeros(scores.shape[-1], np.float32), np.ones(scores.shape[-1], np.float32)
    for at, values in enumerate(np.moveaxis(scores, -1, 0)):
        false, true = (values[side & np.isfinite(values)] for side in (~truth, truth))
        if len(false) and len(true):
            low = np.median(false)
            if (gap := max(true.mean() - low, true.std(), false.std())) > 1e-6:
                centre[at], spread[at] = low + gap / 2, gap / 2
    return centre, spread


def _sampling_rates(scores: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """Each cell's chance to be sampled. Most are plainly false, and a few stand for those."""
    ranks = np.empty(scores.size, np.float32)
    ranks[np.argsort(-scores, axis=None, kind="stable")] = np.arange(1, scores.size + 1)
    of_true = np.float32(_TRUE_CELLS / max(truth.sum(), 1))
    return np.minimum(np.where(truth, of_true, _HARD_CELLS / ranks.reshape(truth.shape)), 1)


def new_network(random: np.random.Generator, features: int, nodes: int) -> Network:
    """The starting parameters, which give every cell the same low probability."""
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

    optimizer = optax.adam(optax.cosine_decay_schedule(_LEARNING_RATE, len(batches)), b2=0.99)
    cells = jnp.count_nonzero(weights).astype(jnp.int32)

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
