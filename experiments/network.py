"""A network with one hidden layer, trained with optax under each of the differentiable losses.

python -m experiments.network --dataset=clus/ImCLEF07A
"""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from absl import flags

import hierjax
from experiments import harness, report
from experiments.harness import FLAGS
from experiments.problem import Problem
from hierjax import losses, metrics
from hierjax.cli.output import say
from hierjax.engine.storage import Features
from hierjax.errors import HierjaxError, check_choice
from hierjax.hierarchy.graph import Graph

Network = dict[str, jax.Array]


@dataclasses.dataclass(frozen=True)
class Head:
    """A loss on the network's scores, and the learner that reads such scores out."""

    title: str
    loss: Callable[..., jax.Array]
    reader: Callable[..., hierjax.Learner]
    probabilities: Callable[[jax.Array], jax.Array] | None = None  # from the reader's confidence


def cross_entropy(tree: Graph, truth: jax.Array, scores: jax.Array) -> jax.Array:
    """The baseline, in which each node is on its own."""
    return jnp.sum(optax.sigmoid_binary_cross_entropy(scores, truth), axis=-1)


HEADS = {
    "parent": Head(
        "likelihood, per parent", losses.negative_log_likelihood, hierjax.crf, jnp.asarray
    ),
    "global": Head(
        "likelihood, global",
        functools.partial(losses.negative_log_likelihood, normalisation="global"),
        functools.partial(hierjax.crf, normalisation="global"),
        jnp.asarray,
    ),
    "hinge": Head("structured hinge", losses.structured_hinge, hierjax.hm3),
    "flat": Head("flat cross-entropy", cross_entropy, hierjax.flat_svm, jax.nn.sigmoid),
}
COLUMNS = ("micro-F1", "macro-F1", "average precision", "calibration error")

flags.adopt_module_key_flags(harness)
flags.DEFINE_list("losses", [*HEADS], "Those to train under.")
flags.DEFINE_integer("hidden", 128, "The number of hidden units.", lower_bound=1)
flags.DEFINE_integer("epochs", 40, "Passes over the rows; the best one is kept.", lower_bound=1)
flags.DEFINE_integer("batch", 128, "Rows in a step.", lower_bound=1)
flags.DEFINE_float("learning_rate", 0.01, "That of AdamW.", lower_bound=0)
flags.DEFINE_float("weight_decay", 0.1, "That of AdamW.", lower_bound=0)
FLAGS.set_default("seeds", 3)


def new_network(seed: int, features: int, nodes: int) -> Network:
    """Random hidden weights, and scores that start at 0."""
    shape = features, FLAGS.hidden
    return {
        "hidden": jax.nn.initializers.he_normal()(jax.random.key(seed), shape),
        "hidden_bias": jnp.zeros(FLAGS.hidden),
        "output": jnp.zeros((FLAGS.hidden, nodes)),
        "output_bias": jnp.zeros(nodes),
    }


@jax.jit
def forward(network: Network, x: Features) -> jax.Array:
    """The scores: float[m, k]."""
    hidden = jax.nn.relu(x.matmul(network["hidden"]) + network["hidden_bias"])
    return hidden @ network["output"] + network["output_bias"]


@functools.partial(jax.jit, static_argnames="head")
def step(head: Head, tree: Graph, network: Network, state: Any, x: Features, y: Any) -> Any:
    """One step on a batch's mean loss. Returns the network and the optimiser's state."""
    gradient = jax.grad(lambda network: head.loss(tree, y, forward(network, x)).mean())(network)
    updates, state = _optimizer().update(gradient, state, network)
    return optax.apply_updates(network, updates), state


def measure(head: Head, problem: Problem, seed: int) -> dict[str, Any]:
    """Trains on four fifths of the rows, and tests the epoch that is best on the other fifth."""
    tree, reader, rng = problem.tree.graph, head.reader(problem.tree), np.random.default_rng(seed)
    held_out, rows = np.split(rng.permutation(len(problem.y)), [len(problem.y) // 5])
    x_held_out, batch = hierjax.as_features(problem.x[held_out]), min(FLAGS.batch, len(rows))

    def decoded(scores: jax.Array) -> jax.Array:
        return hierjax.hierarchy.close(tree, reader.decode(reader, scores))

    best = network = new_network(seed, problem.x.shape[1], len(tree))
    state, curve = _optimizer().init(network), []
    for epoch in range(FLAGS.epochs):
        for chosen in rng.permutation(rows)[len(rows) % batch :].reshape(-1, batch):
            x = hierjax.as_features(problem.x[chosen])
            network, state = step(head, tree, network, state, x, problem.y[chosen])
        predicted = decoded(forward(network, x_held_out))
        curve.append(float(metrics.micro_f1(tree, problem.y[held_out], predicted)))
        best = network if np.argmax(curve) == epoch else best

    scores, truth = forward(best, hierjax.as_features(problem.x_test)), problem.y_test
    confidence, calibration = reader.confidence(reader, scores), np.nan
    if head.probabilities is not None:
        calibration = float(metrics.calibration_error(tree, truth, head.probabilities(confidence)))
    return {
        "micro-F1": metrics.micro_f1(tree, truth, decoded(scores)),
        "macro-F1": metrics.macro_f1(tree, truth, decoded(scores)),
        "average precision": metrics.average_precision(tree, truth, confidence),
        "calibration error": calibration,
        "best epoch": np.argmax(curve) + 1,
        "held-out micro-F1": curve,
    }


def experiment() -> harness.Findings:
    """The same network, from the same starts and on the same batches, under each loss."""
    if not FLAGS.losses:
        raise HierjaxError("--losses must name at least one loss")
    for name in FLAGS.losses:
        check_choice("--losses", name, HEADS)
    problem, results = harness.problem(), {}
    for name in FLAGS.losses:
        say(f"Training under the {HEADS[name].title}")
        runs = [measure(HEADS[name], problem, seed) for seed in harness.seeds()]
        results[name] = {key: np.array([run[key] for run in runs]) for key in runs[0]}
    rows = [
        [
            HEADS[name].title,
            *("" if np.isnan(found[key]).any() else report.spread(found[key]) for key in COLUMNS),
            f"{np.median(found['best epoch']):g}",
        ]
        for name, found in results.items()
    ]
    sections = [
        f"{problem.describe()}, {FLAGS.hidden} hidden units. On the test rows, after the epoch "
        "with the best micro-F1 on a held-out fifth of the training rows. "
        f"Mean ± standard deviation over {FLAGS.seeds} seeds.",
        report.table(["loss", *COLUMNS, "median best epoch"], rows),
    ]
    return harness.Findings({"losses": results}, sections, {"held_out_f1": _plot(results)})


def _optimizer() -> optax.GradientTransformation:
    return optax.adamw(FLAGS.learning_rate, weight_decay=FLAGS.weight_decay)


def _plot(results: dict[str, dict[str, np.ndarray]]) -> bytes:
    axes = report.new_plot(f"One hidden layer, {FLAGS.dataset}", "epoch", "held-out micro-F1")
    epochs = np.arange(1, FLAGS.epochs + 1)
    for name, found in results.items():
        middle, reach = (f(found["held-out micro-F1"], axis=0) for f in (np.mean, np.std))
        axes.plot(epochs, middle, ".-", label=HEADS[name].title)
        axes.fill_between(epochs, middle - reach, middle + reach, alpha=0.15)
    axes.locator_params(axis="x", integer=True)
    return report.png(axes)


if __name__ == "__main__":
    harness.run("network", experiment)
