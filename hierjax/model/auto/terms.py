"""Choosing the terms of texts, by leave-one-out ridge regression on a sample."""

from typing import Any

import numpy as np

from hierjax.exemplars import Likeness, kernel_matrix
from hierjax.model.auto.budget import Budget
from hierjax.model.auto.trials import LEAST_ROWS, RidgeProblem, Trials
from hierjax.model.examples import Examples
from hierjax.text.tfidf import fit_terms

_STEPS = {"stem": "english", "word_ngrams": 2, "char_ngrams": [4]}
_PENALTIES = (1.0, 0.3)  # More terms make rows less alike, and then want less.
_LEAST_GAIN = 0.001  # for which more terms are worth their time


def choose_terms(
    texts: list[str],
    y: np.ndarray,
    weights: np.ndarray,
    given: dict[str, Any],
    budget: Budget,
    trials: Trials,
) -> dict[str, Any]:
    """Options for `fit_tfidf` that `given` leaves open. Each step is kept if it helps."""
    steps = {name: value for name, value in _STEPS.items() if name not in given}
    if given.get("word_ngrams") == 0:
        return {}
    if sum(map(len, texts)) > budget.characters:
        steps.pop("char_ngrams", None)
    if len(texts) < LEAST_ROWS or not steps:
        return {}
    rows = trials.sample(len(texts), budget.trial_rows)
    sample = [texts[row] for row in rows]

    def merit(options: dict[str, Any]) -> float:
        _, x = fit_terms(sample, is_open=True, **given, **options)
        x, *labels = Examples(x, y[rows], weights[rows]).merged()
        problem, kernel = RidgeProblem(*labels), kernel_matrix(Likeness(), x)
        return max(
            trials.judge("terms", options | {"penalty": at}, *problem.outcome(kernel.copy(), at))
            for at in _PENALTIES
        )

    chosen: dict[str, Any] = {}
    best = merit(chosen)
    for name, value in steps.items():
        if (found := merit(chosen | {name: value})) > best + _LEAST_GAIN:
            chosen, best = chosen | {name: value}, found
    return chosen
