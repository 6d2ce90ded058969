"""Times the learners on real data, with compilation set apart.

    python -m experiments.benchmark --dataset=asrs --data_dir=DIR

Every target is a ratio of two times from this one run.
"""

import dataclasses
import functools
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import scipy.sparse
from absl import app, flags, logging

import hierjax
from experiments import c_baseline, report
from experiments.benchmark_report import plot, tables
from experiments.problem import Problem, as_problem, load_data
from experiments.timing import race
from hierjax.cli.stopwatch import stopwatch
from third_party import liblinear

_DATASET = flags.DEFINE_string("dataset", None, "By default asrs with a data_dir, else hpo.")
_DATA_DIR = flags.DEFINE_string("data_dir", os.environ.get("HIERJAX_DATA"), "Holds asrs/exports.")
_OUTPUT_DIR = flags.DEFINE_string("output_dir", "results/benchmark", "Where the results go.")
_REPEATS = flags.DEFINE_integer("repeats", 9, "Timed rounds of each race.", lower_bound=1)
_DEVICES = flags.DEFINE_integer("devices", os.cpu_count(), "CPU devices for sweeps.", lower_bound=1)
_ROWS = flags.DEFINE_integer("rows", None, "Use only so many training rows.", lower_bound=10)

LEARNERS: dict[str, Callable[..., hierjax.Learner]] = {
    "hieron": hierjax.hieron,
    "hieron_batch": functools.partial(hierjax.hieron, batch=True),
    "multihieron": hierjax.multihieron,
    "multihieron_batch": functools.partial(hierjax.multihieron, batch=True),
    "hm3": hierjax.hm3,
    "hm3_edge": functools.partial(hierjax.hm3, loss="edge"),
    "flat_svm": hierjax.flat_svm,
    "hsvm": hierjax.hsvm,
    "hrls": hierjax.hrls,
}


@dataclasses.dataclass(frozen=True)
class Ratio:
    """Our time against a reference, and the most that their ratio should be."""

    work: str
    reference: str
    seconds: float
    reference_seconds: float
    target: float | None


def epoch_times(problem: Problem, repeats: int) -> dict[str, dict[str, float]]:
    """Each learner's compilation, and its time per row for one shuffled epoch."""
    x, key, times = hierjax.as_features(problem.x), jax.random.key(0), {}
    for name, factory in LEARNERS.items():
        epoch = functools.partial(hierjax.fit, factory(problem.tree), x, problem.y, key=key)
        with stopwatch() as first:
            jax.block_until_ready(epoch())
        [seconds] = race(1 if name == "hrls" else repeats, epoch)
        times[name] = {
            "microseconds_per_row": 1e6 * seconds / len(problem.y),
            "compile_seconds": first.compiling,
        }
    return times


def against_c(problem: Problem, repeats: int) -> Iterator[Ratio]:
    """One epoch in the given order, after checking that both learn the same weights."""
    tree, x, y = problem.tree, hierjax.as_features(problem.x), problem.y
    learner = hierjax.multihieron(tree)
    ours = functools.partial(hierjax.fit, learner, x, y)
    theirs = c_baseline.compile_epoch(tree, problem.x, y)
    weights = hierjax.weight_matrix(learner, ours().params)
    # One near tie that rounds the other way changes all later steps a little.
    if np.corrcoef(np.ravel(weights), theirs().ravel())[0, 1] < 0.8:
        raise RuntimeError("the C baseline and the library learnt different weights")
    seconds, reference = race(5 * repeats, ours, theirs)
    yield Ratio("MultiHieron, one epoch", "plain C", seconds, reference, 3)


def sweeps(problem: Problem, repeats: int) -> Iterator[Ratio]:
    """`vmap` over 16 members, against a Python loop."""
    tree, x, y, key = problem.tree, hierjax.as_features(problem.x), problem.y, jax.random.key(0)

    def with_c(c: jax.Array) -> Any:
        return hierjax.fit(hierjax.hm3(tree, c=c), x, y, key=key).params

    def with_key(key: jax.Array) -> Any:
        return hierjax.fit(hierjax.multihieron(tree), x, y, key=key).params

    def compare(work: str, one: Callable, members: jax.Array) -> Ratio:
        each = list(members)
        seconds, reference = race(
            repeats, lambda: jax.vmap(one)(members), lambda: [*map(one, each)]
        )
        return Ratio(work, "16 fits", seconds, reference, 1)

    yield compare("H-M³, vmap over 16 values of c", with_c, jnp.logspace(-2, 1, 16))
    yield compare("MultiHieron, vmap over 16 keys", with_key, jax.random.split(key, 16))


def against_liblinear(problem: Problem, repeats: int) -> Iterator[Ratio]:
    """H-M³ with the measuring of its gap, against `LinearSVC` as it comes."""
    learner, x = hierjax.hm3(problem.tree, c=0.3), hierjax.as_features(problem.x)
    ours = functools.partial(hierjax.fit, learner, x, problem.y, tol=0.02, key=jax.random.key(0))
    theirs = functools.partial(liblinear.fit_per_node, liblinear.in_own_form(problem.x), problem.y)
    if not (result := ours()).converged:
        raise RuntimeError("H-M³ did not reach a gap of 2%")
    seconds, reference = race(-(-repeats // 3), ours, theirs)
    work = f"H-M³, c = 0.3, to a 2% gap ({result.epochs} epochs)"
    yield Ratio(work, "one LinearSVC per node", seconds, reference, 1)


def growth(problem: Problem, repeats: int) -> Iterator[Ratio]:
    """One epoch on ten copies of the rows, against ten epochs on one: the same steps."""
    many = hierjax.as_features(scipy.sparse.vstack([problem.x] * 10)), np.tile(problem.y, (10, 1))
    few = hierjax.as_features(problem.x), problem.y
    for name, title in {
        "multihieron": "MultiHieron",
        "hm3": "H-M³",
        "flat_svm": "Flat SVM",
    }.items():
        fit = functools.partial(hierjax.fit, LEARNERS[name](problem.tree), key=jax.random.key(0))
        seconds, reference = race(
            repeats, functools.partial(fit, *many), functools.partial(fit, *few, epochs=10)
        )
        yield Ratio(
            f"{title}, one epoch on ten times the rows", "ten epochs", seconds, reference, None
        )


def truncated_f(problem: Problem, seeds: int = 5) -> dict[str, list[float]]:
    """The paper's comparison, with one epoch on each of several orders of the rows."""
    tree = problem.tree
    methods: dict[str, tuple[hierjax.Learner, Any]] = {
        "Hieron-SL": (hierjax.hieron(tree), hierjax.learners.single_label_rows),
        "Hieron-serial": (hierjax.hieron(tree), hierjax.learners.serial_rows),
        "MultiHieron": (hierjax.multihieron(tree), None),
        "batch MultiHieron": (hierjax.multihieron(tree, batch=True), None),
    }
    figures: dict[str, list[float]] = {name: [] for name in methods}
    for seed in range(seeds):
        order = np.random.default_rng(seed).permutation(len(problem.y))
        x, y = problem.x[order], problem.y[order]
        for name, (learner, transformation) in methods.items():
            rows, labels = transformation(tree, y) if transformation else (slice(None), y)
            params = hierjax.fit(learner, x[rows], labels).params
            scores = hierjax.scores(learner, params, problem.x_test)
            figures[name].append(float(hierjax.metrics.truncated_f1(tree, problem.y_test, scores)))
    return figures


def main(arguments: Sequence[str]) -> None:
    """Measures, prints the tables, and writes them with `results.json` and a plot."""
    if len(arguments) > 1:
        raise app.UsageError("the benchmark takes flags only")
    logging.set_verbosity(logging.WARNING)  # or JAX lists each back end that it lacks
    jax.config.update("jax_num_cpu_devices", _DEVICES.value)
    name = _DATASET.value or ("asrs" if _DATA_DIR.value else "hpo")
    try:
        problem = as_problem(load_data(name, _DATA_DIR.value, _ROWS.value))
    except hierjax.HierjaxError as error:
        raise app.UsageError(str(error), exitcode=2) from None
    folder = Path(_OUTPUT_DIR.value)
    folder.mkdir(parents=True, exist_ok=True)
    epochs, ratios = epoch_times(problem, _REPEATS.value), []
    for contest in (against_c, sweeps, against_liblinear, growth):
        print(f"timing: {contest.__name__}", file=sys.stderr)
        ratios += [dataclasses.asdict(ratio) for ratio in contest(problem, _REPEATS.value)]
    results = {
        "dataset": name,
        "rows": len(problem.y),
        "features": problem.features,
        "nodes": len(problem.tree),
        "repeats": _REPEATS.value,
        "devices": jax.device_count(),
        "versions": report.versions(),
        "epochs": epochs,
        "ratios": ratios,
        "truncated_f": truncated_f(problem),
    }
    report.write(folder, results, tables(results), {"benchmark": plot(results)})
    print(tables(results))


if __name__ == "__main__":
    app.run(main)
