"""Choosing the exemplars' kernel and penalty, by leave-one-out ridge regression on a sample."""

import dataclasses
import functools
from typing import Any

import scipy.sparse

from hierjax.exemplars import Likeness, Products
from hierjax.model.auto.budget import Budget
from hierjax.model.auto.trials import LEAST_ROWS, RidgeProblem, Trials
from hierjax.model.examples import Examples

# Here gamma is relative to one over the mean of what it multiplies.
_FOR_SPARSE_ROWS = [Likeness("cosine"), Likeness("rbf", 1.0, penalty=0.3)]
_FOR_DENSE_ROWS = [
    Likeness("exponential", 1.0, unit=False, penalty=0.3),
    Likeness("exponential", 1.0, unit=True, penalty=0.3),
    Likeness("rbf", 1.0, unit=False, penalty=0.3),
    Likeness("rbf", 1.0, unit=True, penalty=0.3),
]
_FACTORS = {"penalty": 3.0, "gamma": 2.0}
_MOST_STEPS = 3
_LEAST_GAIN = 0.0005


def choose_likeness(data: Examples, budget: Budget, trials: Trials) -> Likeness:
    """The best kind of kernel; then its penalty and its gamma move for as long as that helps."""
    x, *labels = data.take(trials.sample(len(data), budget.trial_rows)).merged()
    stored, problem = Products(x), RidgeProblem(*labels)
    products, norms = stored.of(x), stored.squared_norms

    def scaled(likeness: Likeness) -> Likeness:
        if likeness.kernel == "cosine":
            return likeness
        typical = float(likeness.separation(products.copy(), norms, norms).mean())
        return dataclasses.replace(likeness, gamma=_rounded(likeness.gamma / (typical or 1)))

    @functools.cache
    def merit(likeness: Likeness) -> float:
        outcome = problem.outcome(likeness.of(products.copy(), norms, norms), likeness.penalty)
        return trials.judge("kernel", dataclasses.asdict(likeness), *outcome)

    kinds = _FOR_SPARSE_ROWS if scipy.sparse.issparse(x) else _FOR_DENSE_ROWS
    if len(norms) < LEAST_ROWS:
        return scaled(kinds[0])
    best = max(map(scaled, kinds), key=merit)
    for name in ["penalty"] if best.kernel == "cosine" else ["penalty", "gamma", "penalty"]:
        for factor in (_FACTORS[name], 1 / _FACTORS[name]):
            for _ in range(_MOST_STEPS):
                change: dict[str, Any] = {name: _rounded(getattr(best, name) * factor)}
                moved = dataclasses.replace(best, **change)
                if not merit(moved) > merit(best) + _LEAST_GAIN:
                    break
                best = moved
    return best


def _rounded(value: float) -> float:
    return float(f"{value:.3g}")
