"""Cross-validating a model on its training rows, for its probabilities and its thresholds."""

import dataclasses
from collections.abc import Callable
from typing import Any

import numpy as np

from hierjax.decisions.calibration import Calibrator, fit_calibrator, probabilities, row_counts
from hierjax.decisions.thresholds import Rule, decide, fit_rules
from hierjax.hierarchy.graph import Graph
from hierjax.model.examples import Examples

FOLDS = 4
_MOST_CELLS, _MOST_ROWS = 12_000_000, 20_000
# A handful of rows tells nothing about each other. So the calibrator also sees some rows that
# were trained on, with a weight that fades as the corpus grows.
_FAMILIAR_ROWS = 32
_LEAST_WEIGHT = 100.0  # of all rows together, or the priors would outweigh a tiny corpus


@dataclasses.dataclass(frozen=True, eq=False)
class Calibration:
    """From scores to probabilities, with a rule for each objective, and the one in use."""

    calibrator: Calibrator
    rules: dict[str, Rule]
    objective: str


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
        folds += [rows] * bool(len(rows))
        room -= len(rows)
    return folds


def calibrate(
    tree: Graph,
    data: Examples,
    rows: np.ndarray,
    held_out: np.ndarray,
    trained: Callable[[Any], np.ndarray],
    objective: str,
    seed: int,
) -> tuple[Calibration, dict[str, float]]:
    """Learns the second stage and the rules. Also returns the F1 that the held-out rows get.

    Args:
        tree: the hierarchy.
        data: all training rows.
        rows, held_out: some of them, and their scores [rows, k, n] from models that lacked them.
        trained: from features to the finished model's scores.
        objective: the one to use.
        seed: for the second stage.
    """
    # Each distinct row was new once. Its copies stand for future rows that training has seen.
    novelty = 1 / np.bincount(data.groups)[data.groups[rows]]
    familiarity = 1 - novelty
    familiarity[:_FAMILIAR_ROWS] += min(1, _FAMILIAR_ROWS / len(data))
    familiar = np.flatnonzero(familiarity)
    scores = np.concatenate([held_out, trained(data.x[rows[familiar]])])
    rows = np.concatenate([rows, rows[familiar]])
    weights = data.weights[rows] * np.concatenate([novelty, familiarity[familiar]])
    weights = (weights * max(len(novelty), _LEAST_WEIGHT) / weights.sum()).astype(np.float32)

    truth = data.y[rows]
    calibrator = fit_calibrator(tree, scores, truth, weights, row_counts(data.y), seed)
    found = probabilities(tree, calibrator, scores)
    rules = fit_rules(tree, found, truth, weights, data.y.sum(axis=0) > 0)
    on = np.asarray(decide(tree, rules[objective], found))
    figures = _f1(truth[: len(novelty)], on[: len(novelty)], weights[: len(novelty)])
    return Calibration(calibrator, rules, objective), figures


def _f1(truth: np.ndarray, on: np.ndarray, weights: np.ndarray) -> dict[str, float]:
    hits, true, predicted = (weights @ cells for cells in (truth & on, truth, on))
    by_node = 2 * hits[true > 0] / (true + predicted)[true > 0]
    return {
        "micro_f1": float(2 * hits.sum() / max(true.sum() + predicted.sum(), 1e-9)),
        "macro_f1": float(by_node.sum() / max(len(by_node), 1)),
    }
