"""Running a recipe on features: epochs under a progress bar, and the Hieron family's threshold."""

import dataclasses
import numbers
from collections.abc import Iterator
from typing import Any

import jax
import numpy as np
import tqdm

from hierjax import kernels
from hierjax.engine.features import as_features
from hierjax.engine.fit import epoch_by_epoch, params_of
from hierjax.engine.learner import Learner
from hierjax.engine.predict import scores
from hierjax.engine.state import Params, State
from hierjax.errors import HierjaxError, counted, warn
from hierjax.hierarchy.graph import Graph
from hierjax.learners.hieron import entry_levels, hieron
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

    def predictor(self, tree: Graph) -> Learner:
        """The plainest learner that predicts the same, so that models share their compilations."""
        if self.factory in ("hieron", "multihieron"):
            return hieron(tree, threshold=self.settings["threshold"])
        return self.learner(tree)

    def noting(self, facts: dict[str, Any]) -> "Fitted":
        """With these in its record."""
        return dataclasses.replace(self, record=self.record | facts)

    def without_idle_rows(self) -> tuple[np.ndarray, "Fitted"]:
        """Under a kernel: the training rows that have any weight, and the fit on those alone."""
        weights = np.asarray(self.params.weights)
        kept = np.flatnonzero(weights.any(axis=1)) if weights.any() else np.zeros(1, int)
        params = dataclasses.replace(self.params, weights=jax.device_put(weights[kept]))
        return kept, dataclasses.replace(self, params=params)


def fit_named(
    name: str,
    tree: Graph,
    x: Any,
    y: np.ndarray,
    *,
    weights: np.ndarray | None = None,
    earlier: tuple[Params, int] | None = None,
    seed: int = 0,
    epochs: int | None = None,
    tol: float | None = None,
    progress: bool = True,
    is_kernel: bool = False,
    **given: Any,
) -> Fitted:
    """Trains the learner with this name. See `train` for the arguments.

    With `is_kernel`, x is the kernel matrix of the rows. `earlier` is as in `epoch_by_epoch`.
    """
    name = canonical(name)
    recipe, settings = RECIPES[name], all_settings(name, given)
    check_running(seed, epochs, tol)
    asked_tol = tol
    if epochs is None:
        epochs, tol = (recipe.epochs, recipe.tol) if tol is None else (1000, tol)
    learner = recipe.factory(tree, **settings)
    order = np.random.default_rng(seed).permutation(len(y))

    if recipe.transformation is None:
        rows, chosen, labels, key = np.arange(len(y)), x, y, jax.random.key(seed)
    else:
        # Shuffled first and then left in order, so that a row's serial copies stay together.
        rows, labels = recipe.transformation(tree, y[order])
        rows = order[rows]
        chosen, key = x[np.ix_(rows, rows)] if is_kernel else x[rows], None
    features = kernels.precomputed(chosen) if is_kernel else as_features(chosen)
    of_rows = np.ones(len(rows)) if weights is None else weights[rows]

    def run(title: str, weights: np.ndarray) -> tuple[Params, int, str, float]:
        steps = epoch_by_epoch(learner, features, labels, key, weights, tol, earlier)
        params, ran, figure, value = _follow(steps, epochs, tol, title if progress else None)
        if is_kernel:  # Each copy of a row gives its coefficients back to the original.
            merged = jax.ops.segment_sum(params.weights, rows, len(y))
            params = dataclasses.replace(params, weights=merged)
        return params, ran, figure, value

    def levels_on(held_out: np.ndarray) -> jax.Array:
        trial, *_ = run(f"{name}, for its threshold", of_rows * ~np.isin(rows, held_out))
        return _entry_levels(tree, scores(hieron(tree), trial, x[held_out]))

    if "threshold" in settings and "threshold" not in given and len(y) >= _FOLDS:
        folds = _held_out_folds(order, len(tree))
        levels = np.concatenate([levels_on(fold) for fold in folds])
        settings["threshold"] = best_threshold(levels, y[folds.ravel()])
    params, ran, figure, value = run(name, of_rows)
    if asked_tol is not None and value > asked_tol:
        warn(f"{name} missed tol={tol} after {counted(ran, 'epoch')}: its {figure} is {value:.3g}")
    figure = {"loss": "mean_loss"}.get(figure, figure)  # `loss` is a setting
    record = {"learner": name, "seed": int(seed), "rows": len(y), "epochs": ran, figure: value}
    return Fitted(recipe.factory.__name__, settings, params, record)


def check_running(seed: Any, epochs: Any, tol: Any) -> None:
    """Raises unless these are as `train` wants them."""
    if not isinstance(seed, int | np.integer) or not 0 <= seed < 2**32:
        raise HierjaxError(f"seed must be a whole number from 0 to 2**32 - 1; got {seed!r}")
    if epochs is not None and (not isinstance(epochs, int | np.integer) or epochs < 1):
        raise HierjaxError(f"epochs must be a whole number, at least 1; got {epochs!r}")
    if tol is not None and not (isinstance(tol, numbers.Real) and float(tol) >= 0):
        raise HierjaxError(f"tol must be a number, at least 0; got {tol!r}")


def _follow(
    steps: Iterator[tuple[State, str, float]], epochs: int, tol: float | None, title: str | None
) -> tuple[Params, int, str, float]:
    """Runs the epochs, under a bar if there is a title and standard error is a terminal."""
    hide = None if title else True
    with tqdm.tqdm(desc=title, total=epochs, unit="epoch", leave=False, disable=hide) as bar:
        for ran, (state, figure, value) in enumerate(steps, 1):
            if ran == epochs or (tol is not None and value <= tol):
                return params_of(state), ran, figure, value
            bar.set_postfix({figure: value}, refresh=False)
            bar.update()
    raise AssertionError("the epochs have no end")


def _held_out_folds(order: np.ndarray, nodes: int) -> np.ndarray:
    """int[folds, rows]: a fifth of the rows, and further fifths while they are too few to trust."""
    most = max(_MOST_HELD_OUT_CELLS // nodes, 1)
    size = min(len(order) // _FOLDS, most)
    folds = min(_FOLDS, -(-_ENOUGH_HELD_OUT_ROWS // size), most // size)
    return order[: folds * size].reshape(folds, size)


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
