"""Cross-validating a classifier on its training rows, for its probabilities and its thresholds."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import numpy as np
import scipy.sparse

from hierjax.classifier.classifier import Calibration, Classifier, batches, score_all
from hierjax.classifier.scorers import Linear, Scorer
from hierjax.decisions.calibration import fit_calibrator, probabilities, row_counts
from hierjax.decisions.thresholds import decide, fit_rules
from hierjax.hierarchy.graph import Graph
from hierjax.hierarchy.passes import most_specific
from hierjax.training.config import AUTO_EPOCHS, TrainConfig
from hierjax.training.data import Examples, TrainingData
from hierjax.training.linear import fit_linear

FOLDS = 4
_FOLDS_SHARE = 0.25  # of auto's budget
_MOST_CELLS, _MOST_ROWS = 12_000_000, 20_000
# Rows that share no label tell nothing about each other. So the calibrator also sees some rows that
# were trained on, with a weight that fades as more rows share one.
_FAMILIAR_ROWS, _FAMILIAR_WEIGHT, _FADING_ROWS = 32, 100.0, 4
_BLANK_ROWS, _BLANK_WEIGHT, _BLANK_SHARE = 128, 4.0, 0.002
_ROWS_FOR_FIGURES = 50


def calibration_folds(data: TrainingData, config: TrainConfig) -> list[np.ndarray]:
    """The rows to hold out, fold by fold. There are none if the model is not to be calibrated."""
    if not config.optimize:
        return []
    most = FOLDS
    if config.budget:
        affordable = config.budget.passes(_FOLDS_SHARE, data.x, len(data.tree)) / AUTO_EPOCHS
        most = int(np.clip(affordable, 1, FOLDS))
    return held_out_folds(data.examples, config.seed, most)


def held_out_folds(data: Examples, seed: int, most: int = FOLDS) -> list[np.ndarray]:
    """The rows of at most so many folds: quarters, or as much of them as is worth scoring."""
    places = np.random.default_rng(seed).permutation(data.groups.max() + 1)[data.groups]
    order = np.argsort(places, kind="stable")
    room = max(min(_MOST_CELLS // data.y.shape[1], _MOST_ROWS), 1)
    folds: list[np.ndarray] = []
    for fold in range(most):
        rows = order[places[order] % FOLDS == fold]
        if len(rows) > room:  # by whole groups, but for one that is too large by itself
            rows = rows[places[rows] < max(places[rows[room]], fold + 1)] if not folds else rows[:0]
        if len(rows):
            folds.append(rows)
        room -= len(rows)
    return folds


def held_out_scores(
    data: TrainingData, config: TrainConfig, linear: Linear, folds: list[np.ndarray]
) -> np.ndarray:
    """float[rows, k, 1]: for each fold, the scores of a learner that was trained without it."""
    settings = config.settings
    if linear.recipe.ranks_labels:  # so that the folds do not each look for a threshold
        settings = settings | {"threshold": linear.settings["threshold"]}
    trial = config.for_trial(settings=settings)
    return np.concatenate(
        [_scores([fit_linear(data, trial, fold)[0]], data.x[fold], data.tree) for fold in folds]
    )


def fit_calibration(
    classifier: Classifier,
    training: TrainingData,
    config: TrainConfig,
    folds: list[np.ndarray],
    held_out: list[np.ndarray],
) -> Classifier:
    """The classifier with a calibration, and with the F1 of the held-out rows if they are many.

    `held_out` has the folds' scores [rows, k, s] from the classifier's first scorers, each trained
    without them. Any further scorers learn nothing from the rows, and score them as they are.
    """
    tree, data, rows = training.tree, training.examples, np.concatenate(folds)
    objective, scorers = str(config.optimize), classifier.scorers
    if untrained := scorers[len(held_out) :]:
        held_out = [*held_out, _scores(untrained, data.x[rows], tree)]
    # Each distinct row was new once. Its copies stand for future rows that training has seen.
    novelty = 1 / np.bincount(data.groups)[data.groups[rows]]
    familiarity = 1 - novelty
    familiarity[:_FAMILIAR_ROWS] += _familiar_weight(tree, data) / len(rows[:_FAMILIAR_ROWS])
    familiar = np.flatnonzero(familiarity)
    # A row without a known term says nothing, so it should get the nodes' base rates.
    blank = rows[: _BLANK_ROWS * scipy.sparse.issparse(data.x)]
    blankness = np.full(len(blank), (_BLANK_WEIGHT + _BLANK_SHARE * len(rows)) / max(len(blank), 1))

    x = data.x[rows[familiar]]
    x = scipy.sparse.vstack([x, 0 * data.x[:1]], format="csr") if len(blank) else x
    scored_as = np.minimum(np.arange(len(familiar) + len(blank)), len(familiar))  # blanks are alike
    scores = np.concatenate([np.dstack(held_out), _scores(scorers, x, tree)[scored_as]])
    counts, held = row_counts(data.y), slice(len(rows))
    behind = counts - np.pad(_own_counts(data, rows), [(0, len(scores) - len(rows)), (0, 0)])
    rows = np.concatenate([rows, rows[familiar], blank])
    shares = np.concatenate([novelty, familiarity[familiar], blankness])
    weights = (shares * data.weights[rows] / data.weights.mean()).astype(np.float32)

    truth = data.y[rows]
    calibrator = fit_calibrator(tree, scores, truth, weights, counts, behind, config.seed)
    found = probabilities(tree, calibrator, scores, behind)
    weights[len(rows) - len(blank) :] = 0
    rules = fit_rules(tree, found, truth, weights, counts[:-1] > 0)
    on = np.asarray(decide(tree, rules[objective], found))
    is_telling = novelty.sum() >= _ROWS_FOR_FIGURES
    figures = _f1(truth[held], on[held], weights[held]) if is_telling else None
    return dataclasses.replace(
        classifier,
        calibration=Calibration(calibrator, rules, objective),
        record=dataclasses.replace(classifier.record, held_out=figures),
    )


def _scores(scorers: Sequence[Scorer], x: Any, tree: Graph) -> np.ndarray:
    return np.concatenate([score_all(scorers, x[at]) for at in batches(x.shape[0], len(tree))])


def _familiar_weight(tree: Graph, data: Examples) -> float:
    """The total weight, for the calibrator, of the rows that it sees after they were trained on."""
    shared = data.y[np.unique(data.groups, return_index=True)[1]].sum(axis=0) > 1
    sharing = np.any(np.asarray(most_specific(tree, data.y)) & shared, axis=1)
    return _FAMILIAR_WEIGHT / (1 + len(np.unique(data.groups[sharing])) / _FADING_ROWS) ** 2


def _own_counts(data: Examples, rows: np.ndarray) -> np.ndarray:
    """float[rows, k + 1]: what each row and its copies add to `row_counts`."""
    members = data.members(np.ones(len(data)))
    with_root = scipy.sparse.csr_array(np.pad(data.y, [(0, 0), (0, 1)], constant_values=True))
    return (members @ with_root)[data.groups[rows]].astype(np.float32).toarray()


def _f1(truth: np.ndarray, on: np.ndarray, weights: np.ndarray) -> dict[str, float]:
    hits, true, predicted = (weights @ cells for cells in (truth & on, truth, on))
    by_node = 2 * hits[true > 0] / (true + predicted)[true > 0]
    return {
        "micro_f1": float(2 * hits.sum() / max(true.sum() + predicted.sum(), 1e-9)),
        "macro_f1": float(by_node.sum() / max(len(by_node), 1)),
    }
