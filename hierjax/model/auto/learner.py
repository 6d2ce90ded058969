"""Choosing the learner and its c, by cross-validation under `vmap`."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from hierjax import kernels
from hierjax.classifier.recipes import RECIPES
from hierjax.engine.fit import fit
from hierjax.engine.inputs import as_features
from hierjax.engine.predict import scores
from hierjax.engine.storage import Features
from hierjax.hierarchy.graph import Graph
from hierjax.model.auto.budget import Budget
from hierjax.model.auto.trials import LEAST_ROWS, Trials
from hierjax.model.calibration import held_out_folds
from hierjax.model.examples import Examples

EPOCHS = 6
# H-SVM ranks worse than one of these on each of eight corpora, so it is not worth compiling.
_GRIDS = {"flat_svm": (0.15, 0.5, 1.5), "crf": (3.0, 10.0, 30.0)}
_WITHOUT_TRIALS = "hsvm", 1.0
_FOLDS, _SHARE = 2, 0.07
_MOST_CELLS = 2_000_000
_ROWS_FOR_ONE_FOLD = 6000  # whose quarter tells the candidates apart


def choose_learner(
    tree: Graph,
    data: Examples,
    features: Callable[[np.ndarray, np.ndarray], Any],
    is_kernel: bool,
    c: float | None,
    budget: Budget,
    trials: Trials,
) -> tuple[str, float]:
    """A learner's name and its c, unless that is given.

    `features(rows, training)` gives those rows' features, as learnt from the training ones alone.
    """
    grids = _GRIDS if c is None else dict.fromkeys(_GRIDS, (c,))
    passes = _FOLDS * EPOCHS * sum(map(len, grids.values()))
    affordable = len(data) * budget.passes(_SHARE, data.x, len(tree)) / passes
    rows = trials.sample(len(data), int(min(affordable, _MOST_CELLS / len(tree))))
    if len(rows) < 2 * LEAST_ROWS:
        return _WITHOUT_TRIALS[0], _WITHOUT_TRIALS[1] if c is None else c

    sample, key = data.take(rows), jax.random.key(trials.seed)
    folds = held_out_folds(sample, trials.seed, 1 if len(rows) >= _ROWS_FOR_ONE_FOLD else _FOLDS)
    found: dict[str, list[np.ndarray]] = {name: [] for name in grids}
    for fold in folds:
        is_training = ~np.isin(np.arange(len(rows)), fold)
        x = features(rows, rows[is_training])
        x = kernels.precomputed(x[:, rows]) if is_kernel else as_features(x)
        weights = sample.weights * is_training
        for name, grid in grids.items():
            arguments = tree, np.array(grid, np.float32), x, sample.y, weights, key
            found[name].append(np.asarray(_confidences(name, *arguments))[:, fold])
    truth = sample.y[np.concatenate(folds)]
    merits = {
        (name, c): trials.judge("learner", {"learner": name, "c": c}, truth, confidences)
        for name, grid in grids.items()
        for c, confidences in zip(grid, np.concatenate(found[name], axis=1), strict=True)
    }
    return max(merits, key=merits.__getitem__)


@functools.partial(jax.jit, static_argnames="name")
def _confidences(
    name: str, tree: Graph, grid: Any, x: Features, y: Any, weights: Any, key: jax.Array
) -> jax.Array:
    """float[values of c, m, k]."""

    def with_c(c: jax.Array) -> jax.Array:
        learner = RECIPES[name].factory(tree, c=c)
        params = fit(learner, x, y, epochs=EPOCHS, key=key, weights=weights).params
        return learner.confidence(learner, scores(learner, params, x))

    return jax.vmap(with_c)(grid)
