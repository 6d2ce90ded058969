"""Our learners side by side, in the benchmark's own process."""

import functools
from collections.abc import Callable, Iterator
from typing import Any

import jax
import numpy as np
import scipy.sparse

import hierjax
from experiments.benchmark.findings import Cost, Finding, Ratio, Table
from experiments.benchmark.setting import Setting
from experiments.problem import Problem
from experiments.timing import race
from hierjax.cli.compare import stopwatch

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


def epochs(setting: Setting) -> Iterator[Finding]:
    """Each learner's compilation, and its time per row for one shuffled epoch."""
    problem, key = setting.problem(), jax.random.key(0)
    jax.clear_caches()  # of what earlier contests compiled
    x = hierjax.as_features(problem.x)
    rows: list[list[str | float]] = []
    for name, factory in LEARNERS.items():
        epoch = functools.partial(hierjax.fit, factory(problem.tree), x, problem.y, key=key)
        with stopwatch() as first:
            jax.block_until_ready(epoch())
        [seconds] = race(1 if name == "hrls" else setting.repeats, epoch)
        rows.append([name, 1e6 * seconds / len(problem.y), first.compiling])
    yield Table(["Learner", "µs per row and epoch", "Compilation, s"], rows)


def growth(setting: Setting) -> Iterator[Finding]:
    """One epoch on ten copies of the rows, against ten epochs on one: the same steps."""
    problem = setting.problem()
    many = hierjax.as_features(scipy.sparse.vstack([problem.x] * 10)), np.tile(problem.y, (10, 1))
    few = hierjax.as_features(problem.x), problem.y
    titles = {"multihieron": "MultiHieron", "hm3": "H-M³", "flat_svm": "Flat SVM"}
    for name, title in titles.items():
        fit = functools.partial(hierjax.fit, LEARNERS[name](problem.tree), key=jax.random.key(0))
        runners = functools.partial(fit, *many), functools.partial(fit, *few, epochs=10)
        seconds, reference = race(setting.few_repeats, *runners)
        work = f"{title}, one epoch on ten times the rows"
        yield Ratio(work, "ten epochs", Cost(seconds), Cost(reference))


def paper_f(setting: Setting) -> Iterator[Finding]:
    """`truncated_f` as a table."""
    rows: list[list[str | float]] = [
        [name, float(np.mean(figures)), min(figures), max(figures)]
        for name, figures in truncated_f(setting.problem()).items()
    ]
    yield Table(["One epoch", "Truncated F, mean", "Lowest", "Highest"], rows)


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
