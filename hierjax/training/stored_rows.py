"""For `keep_rows`: choosing the training rows to store, and the kernel that compares them."""

import dataclasses
import functools
from typing import Any

import numpy as np
import scipy.sparse

from hierjax.classifier.scorers import StoredRows
from hierjax.exemplars import SCORE_NAMES, Products, Similarity, fit_exemplars
from hierjax.training.config import Budget, TrainConfig
from hierjax.training.data import Choices, Examples, TrainingData
from hierjax.training.trials import (
    LEAST_ROWS,
    FurtherScorers,
    RidgeProblem,
    Trials,
    budget_of,
    sample_rows,
)

# Here gamma is relative to one over the mean of what it multiplies.
_KERNELS_FOR_SPARSE_ROWS = [Similarity("cosine"), Similarity("rbf", 1.0, penalty=0.3)]
_KERNELS_FOR_DENSE_ROWS = [
    Similarity("exponential", 1.0, unit=False, penalty=0.3),
    Similarity("exponential", 1.0, unit=True, penalty=0.3),
    Similarity("rbf", 1.0, unit=False, penalty=0.3),
    Similarity("rbf", 1.0, unit=True, penalty=0.3),
]
_KERNEL_FACTORS = {"penalty": 3.0, "gamma": 2.0}
_MOST_KERNEL_STEPS = 3
_LEAST_KERNEL_GAIN = 0.0005


def store_rows(data: TrainingData, config: TrainConfig, folds: list[np.ndarray]) -> FurtherScorers:
    """The stored rows, with the scores of the folds' rows as if each were not stored."""
    examples, held_out, trials = data.examples, np.concatenate(folds), Trials("kernel")
    similarity = _choose_kernel(examples, config, trials)
    x, weights, masses = examples.merged()
    kept = rows_to_store(masses, budget_of(config), config.seed)
    exemplars, left_out = fit_exemplars(similarity, x[kept], weights[kept], masses[kept])
    groups = examples.groups[held_out]
    is_stored = np.isin(groups, kept)
    found = np.empty((len(held_out), examples.y.shape[1], len(SCORE_NAMES)), np.float32)
    found[is_stored] = left_out[np.searchsorted(kept, groups[is_stored])]
    others = np.flatnonzero(~is_stored)
    for block in np.split(others, range(1024, len(others), 1024)) if len(others) else ():
        found[block] = exemplars.scores(examples.x[held_out[block]])
    choices = Choices(_described(similarity), trials.record, rows_left_out=len(kept) < len(weights))
    return FurtherScorers({"stored_rows": StoredRows(exemplars)}, found, choices)


def rows_to_store(masses: Any, budget: Budget, seed: int) -> np.ndarray:
    """As many rows as the budget allows. One with a rare node is the likelier to be kept."""
    has = scipy.sparse.csr_array(masses > 0)
    rarity = has @ (1 / np.maximum(has.sum(axis=0), 1)) + 1 / has.shape[0]
    waits = np.random.default_rng(seed).exponential(size=len(rarity)) / np.sqrt(rarity)
    return np.sort(np.argsort(waits, kind="stable")[: budget.stored_rows(masses.shape[1])])


def _choose_kernel(examples: Examples, config: TrainConfig, trials: Trials) -> Similarity:
    """The best kind of kernel; then its penalty and its gamma move for as long as that helps."""
    rows = sample_rows(len(examples), budget_of(config).trial_rows, config.seed)
    x, *targets = examples.take(rows).merged()
    stored, problem = Products(x), RidgeProblem(*targets)
    products, norms = stored.of(x), stored.squared_norms

    def scaled(similarity: Similarity) -> Similarity:
        if similarity.kernel == "cosine":
            return similarity
        typical = float(similarity.separation(products.copy(), norms, norms).mean())
        return dataclasses.replace(similarity, gamma=_rounded(similarity.gamma / (typical or 1)))

    @functools.cache
    def merit(similarity: Similarity) -> float:
        kernel = similarity.of(products.copy(), norms, norms)
        return trials.judge(_described(similarity), *problem.outcome(kernel, similarity.penalty))

    kinds = _KERNELS_FOR_SPARSE_ROWS if scipy.sparse.issparse(x) else _KERNELS_FOR_DENSE_ROWS
    if len(norms) < LEAST_ROWS:
        return scaled(kinds[0])
    best = max(map(scaled, kinds), key=merit)
    for name in ["penalty"] if best.kernel == "cosine" else ["penalty", "gamma", "penalty"]:
        for factor in (_KERNEL_FACTORS[name], 1 / _KERNEL_FACTORS[name]):
            for _ in range(_MOST_KERNEL_STEPS):
                change: dict[str, Any] = {name: _rounded(getattr(best, name) * factor)}
                moved = dataclasses.replace(best, **change)
                if not merit(moved) > merit(best) + _LEAST_KERNEL_GAIN:
                    break
                best = moved
    return best


def _described(similarity: Similarity) -> dict[str, Any]:
    """A kernel of the stored rows, under the keys that `Model.settings` has for it."""
    return {
        "kernel": similarity.kernel,
        "gamma": similarity.gamma,
        "unit": similarity.unit,
        "penalty": similarity.penalty,
    }


def _rounded(value: float) -> float:
    return float(f"{value:.3g}")
