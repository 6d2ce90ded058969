"""Running a recipe on features: epochs under a progress bar, and the Hieron family's threshold."""

import dataclasses
from typing import Any

import jax
import numpy as np
import tqdm

from hierjax.engine.features import as_features
from hierjax.engine.fit import fit
from hierjax.engine.learner import Learner
from hierjax.engine.predict import scores
from hierjax.engine.state import Params, Result
from hierjax.errors import HierjaxError, counted, warn
from hierjax.hierarchy.graph import Graph
from hierjax.learners.hieron import entry_levels
from hierjax.model.recipes import FACTORIES, RECIPES, all_settings, canonical

_FOLDS = 5
_ENOUGH_HELD_OUT_ROWS = 1000
_MOST_HELD_OUT_CELLS = 20_000_000

_entry_levels = jax.jit(entry_levels)


@dataclasses.dataclass(frozen=True, eq=False)
class Fitted:
    """A trained learner, as the name of its factory, its arguments, and its parameters.

    `record` says how it was trained, and has no effect on what it predicts.
    """

    factory: str
    settings: dict[str, Any]
    params: Params
    record: dict[str, Any]

    def learner(self, tree: Graph) -> Learner:
        """The learner that the parameters belong to."""
        return FACTORIES[self.factory](tree, **self.settings)


def fit_named(
    name: str,
    tree: Graph,
    x: Any,
    y: np.ndarray,
    *,
    seed: int = 0,
    epochs: int | None = None,
    tol: float | None = None,
    progress: bool = True,
    **given: Any,
) -> Fitted:
    """Trains the learner with this name. See `train` for the arguments."""
    name = canonical(name)
    recipe, settings = RECIPES[name], all_settings(name, given)
    if not isinstance(seed, int | np.integer) or not 0 <= seed < 2**32:
        raise HierjaxError(f"seed must be a whole number from 0 to 2**32 - 1; got {seed!r}")
    if epochs is not None and (not isinstance(epochs, int | np.integer) or epochs < 1):
        raise HierjaxError(f"epochs must be a whole number, at least 1; got {epochs!r}")
    asked_for_tol = tol is not None
    if epochs is None:
        epochs, tol = (recipe.epochs, recipe.tol) if tol is None else (1000, tol)
    learner = recipe.factory(tree, **settings)
    order = np.random.default_rng(seed).permutation(len(y))

    if recipe.transformation is None:
        rows, features, labels, key = np.arange(len(y)), as_features(x), y, jax.random.key(seed)
    else:
        # Shuffled first and then left in order, so that a row's serial copies stay together.
        rows, labels = recipe.transformation(tree, y[order])
        rows = order[rows]
        features, key = as_features(x[rows]), None

    def run(title: str, weights: np.ndarray | None) -> tuple[Result, int]:
        options: dict[str, Any] = {"key": key, "weights": weights, "tol": tol}
        result = fit(learner, features, labels, epochs=0, **options)
        hide = None if progress else True  # None: unless standard error is a terminal
        with tqdm.trange(epochs, desc=title, unit="epoch", leave=False, disable=hide) as bar:
            for epoch in bar:
                result = fit(learner, features, labels, epochs=1, start=result, **options)
                if result.converged:
                    return result, epoch + 1
                bar.set_postfix(_headline(result), refresh=False)
        return result, epochs

    def levels_on(held_out: np.ndarray) -> jax.Array:
        trial, _ = run(f"{name}, for its threshold", ~np.isin(rows, held_out))
        return _entry_levels(learner.tree, scores(learner, trial.params, x[held_out]))

    if "threshold" in settings and "threshold" not in given and len(y) >= _FOLDS:
        folds = _held_out_folds(order, len(tree))
        levels = np.concatenate([levels_on(fold) for fold in folds])
        settings["threshold"] = best_threshold(levels, y[folds.ravel()])
    result, ran = run(name, None)
    if asked_for_tol and not result.converged:
        [(figure, value)] = _headline(result).items()
        warn(f"{name} missed tol={tol} after {counted(ran, 'epoch')}: its {figure} is {value:.3g}")
    record = {"learner": name, "seed": int(seed), "rows": len(y), "epochs": ran}
    return Fitted(recipe.factory.__name__, settings, result.params, record | _headline(result))


def _held_out_folds(order: np.ndarray, nodes: int) -> np.ndarray:
    """int[folds, rows]: a fifth of the rows, and further fifths while they are too few to trust."""
    most = max(_MOST_HELD_OUT_CELLS // nodes, 1)
    size = min(len(order) // _FOLDS, most)
    folds = min(_FOLDS, -(-_ENOUGH_HELD_OUT_ROWS // size), most // size)
    return order[: folds * size].reshape(folds, size)


def _headline(result: Result) -> dict[str, float]:
    name = next(name for name in ("gap", "residual", "loss") if name in result.history)
    return {name: float(np.asarray(result.history[name])[-1])}


def best_threshold(levels: np.ndarray, truth: np.ndarray) -> float:
    """The threshold with the best micro-F1, if each node comes on at its level.

    It lies midway between two levels. Every cut is tried, since with many labels even the best
    one's share is below any fixed grid.
    """
    everything, true = np.sort(levels[levels <= 1]), np.sort(levels[truth & (levels <= 1)])
    if not len(true):
        return 0.0
    accepted = np.searchsorted(everything, true, side="right")
    f1 = np.searchsorted(true, true, side="right") / (accepted + truth.sum())
    cut = accepted[np.argmax(f1)]
    return float(np.mean(everything[cut - 1 : cut + 1]))
