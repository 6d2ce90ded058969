"""A learner and exemplars on the same features, with a second stage over both."""

import dataclasses
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import scipy.sparse
import tqdm

from hierjax.exemplars import SCORES, Exemplars, fit_exemplars
from hierjax.labels.space import LabelSpace
from hierjax.model.auto.budget import Budget
from hierjax.model.auto.kernel import choose_likeness
from hierjax.model.auto.learner import EPOCHS, choose_learner
from hierjax.model.auto.trials import Trials
from hierjax.model.calibration import FOLDS, calibrate, held_out_folds
from hierjax.model.examples import Examples
from hierjax.model.fitting import fit_named
from hierjax.model.parts import Parts
from hierjax.model.pipeline import Pipeline
from hierjax.text.weights import fit_emphasis

STEPS = 4  # that `fit_ensemble` reports to its bar
_FOLDS_SHARE = 0.25
# The most weights of the learner. It needs few where the exemplars hold every row.
_FEW_WEIGHTS, _MANY_WEIGHTS = 1 << 23, 1 << 27


def fit_ensemble(
    space: LabelSpace,
    pipeline: Pipeline,
    data: Examples,
    objective: str,
    budget: Budget,
    trials: Trials,
    bar: tqdm.tqdm,
    *,
    c: float | None = None,
    **stopping: Any,
) -> Parts:
    """Chooses, trains and calibrates. Under a kernel of the user's, there are no exemplars."""
    tree, seed, is_kernel = space.hierarchy.graph, trials.seed, pipeline.support is not None

    def step(title: str) -> None:
        bar.set_description(title)
        bar.update()

    def features(rows: np.ndarray, training: np.ndarray) -> Any:
        return emphasised(pipeline, data, training, budget).finished(data.x[rows])

    affordable = budget.passes(_FOLDS_SHARE, data.x, len(tree)) / EPOCHS
    folds = held_out_folds(data, seed, int(np.clip(affordable, 1, FOLDS)))
    rows, kernel_trials = np.concatenate(folds), Trials(seed)
    # The learner is compiled and trained on one core, which leaves the others to the exemplars.
    helper = ThreadPoolExecutor(1)
    storing = None if is_kernel else helper.submit(_exemplars, data, rows, budget, kernel_trials)
    helper.shutdown(wait=False)

    step("choosing a learner")
    name, c = choose_learner(tree, data, features, is_kernel, c, budget, trials)
    options: dict[str, Any] = (stopping or {"epochs": EPOCHS}) | {
        "c": c,
        "seed": seed,
        "progress": False,
    }

    def trained_without(fold: np.ndarray) -> Parts:
        is_training = ~np.isin(np.arange(len(data)), fold)
        steps = emphasised(pipeline, data, np.flatnonzero(is_training), budget)
        x, weights = steps.finished(data.x), data.weights * is_training
        fitted = fit_named(name, tree, x, data.y, weights=weights, is_kernel=is_kernel, **options)
        return Parts(space, steps, fitted)

    step(f"cross-validating {name}")
    held_out = np.concatenate([trained_without(fold).evidence(data.x[fold]) for fold in folds])
    parts = trained_without(rows[:0])
    chosen: dict[str, Any] = {"learner": name, "c": c}
    record: dict[str, Any] = {"learner": "auto", "budget": float(budget.seconds)}

    step("storing rows")
    if storing is not None:
        exemplars, scores = storing.result()
        parts = dataclasses.replace(parts, exemplars=exemplars)
        held_out = np.dstack([held_out, scores, parts.name_scores(data.x[rows])])
        chosen |= dataclasses.asdict(exemplars.likeness)
        record["rows_left_out"] = bool(len(exemplars.weights) <= data.groups.max())

    step("calibrating")
    calibration, figures = calibrate(tree, data, rows, held_out, parts.evidence, objective, seed)
    record |= {"chosen": chosen, "held_out": figures, "calibrated_at": len(data)}
    record |= {"trials": trials.record + kernel_trials.record}
    return dataclasses.replace(parts, fitted=parts.fitted.noting(record), calibration=calibration)


def emphasised(pipeline: Pipeline, data: Examples, rows: np.ndarray, budget: Budget) -> Pipeline:
    """The pipeline with term weights learnt from these rows, if its features are sparse."""
    if pipeline.support is not None or not scipy.sparse.issparse(data.x):
        return pipeline
    nodes = data.y.shape[1]
    weights = _FEW_WEIGHTS if len(data) <= budget.exemplars(nodes) else _MANY_WEIGHTS
    # The width does not depend on the rows, so that all folds share one compilation.
    width = min(weights // nodes, np.count_nonzero(np.bincount(data.x.indices)))
    emphasis = fit_emphasis(data.x[rows], data.y[rows], max(int(width), 1))
    return dataclasses.replace(pipeline, emphasis=emphasis)


def rows_to_store(masses: Any, most: int, seed: int) -> np.ndarray:
    """At most so many of the rows. One with a rare node is the likelier to be kept."""
    has = scipy.sparse.csr_array(masses > 0)
    rarity = has @ (1 / np.maximum(has.sum(axis=0), 1)) + 1 / has.shape[0]
    waits = np.random.default_rng(seed).exponential(size=len(rarity)) / np.sqrt(rarity)
    return np.sort(np.argsort(waits, kind="stable")[:most])


def _exemplars(
    data: Examples, rows: np.ndarray, budget: Budget, trials: Trials
) -> tuple[Exemplars, np.ndarray]:
    """The store, and these rows' scores as if each were not in it."""
    likeness = choose_likeness(data, budget, trials)
    x, weights, masses = data.merged()
    kept = rows_to_store(masses, budget.exemplars(masses.shape[1]), trials.seed)
    exemplars, left_out = fit_exemplars(likeness, x[kept], weights[kept], masses[kept])
    is_stored = np.isin(data.groups[rows], kept)
    scores = np.empty((len(rows), data.y.shape[1], SCORES), np.float32)
    scores[is_stored] = left_out[np.searchsorted(kept, data.groups[rows[is_stored]])]
    others = np.flatnonzero(~is_stored)
    for block in np.split(others, range(1024, len(others), 1024)) if len(others) else ():
        scores[block] = exemplars.scores(data.x[rows[block]])
    return exemplars, scores
