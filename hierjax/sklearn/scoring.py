"""Scorers for `GridSearchCV` and `cross_validate`."""

import dataclasses
from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from hierjax import losses, metrics
from hierjax.errors import HierjaxError, check_choice
from hierjax.io.corpus import row_numbers

_OF_LABELS = (
    *(f"{mean}_{name}" for mean in ("micro", "macro") for name in ("f1", "precision", "recall")),
    "augmented_precision",
    "augmented_recall",
    "label_accuracy",
    "lca_f1",
)
_OF_PROBABILITIES = ("average_precision", "au_prc", "neg_calibration_error")
_LOSSES = {f"neg_{name}_loss": getattr(losses, name) for name in ("zero_one", "hamming", "path")}


@dataclasses.dataclass(frozen=True)
class Scorer:
    """What `scorer` returns."""

    name: str

    def __call__(self, estimator: Any, X: Any, y: Any, sample_weight: Any = None) -> float:
        classifier, X = _classifier_and_inputs(estimator, X)
        X, y, sample_weight = classifier._labelled(X, y, sample_weight)
        rows = classifier._rows(y)
        space = classifier._space.extend(rows)
        tree, truth = space.hierarchy, space.encode(rows, row_numbers(rows))
        weights = None if sample_weight is None else np.asarray(sample_weight, np.float32)
        if self.name in _OF_PROBABILITIES:
            predicted = np.zeros(truth.shape, np.float32)
            predicted[:, : len(classifier.model_.hierarchy)] = classifier.model_.probabilities(X)
        else:
            predicted = space.encode(classifier._rows(classifier.predict(X)), row_numbers(rows))
        if self.name in _LOSSES:
            return -float(np.average(_LOSSES[self.name](tree, truth, predicted), weights=weights))
        metric = getattr(metrics, self.name.removeprefix("neg_"))
        value = float(metric(tree, truth, predicted, weights=weights))
        return -value if self.name.startswith("neg_") else value


def scorer(name: str) -> Scorer:
    """A value for `scoring=`, for a `HierarchicalClassifier` alone or at the end of a `Pipeline`.

    The name is that of a metric, such as "macro_f1" or "average_precision". Since higher must be
    better, the others are "neg_calibration_error", "neg_zero_one_loss", "neg_hamming_loss" and
    "neg_path_loss". A label that a fold's training rows lack counts as missed. Rows with a
    blank label are treated as in `fit`.
    """
    check_choice("name", name, [*_OF_LABELS, *_OF_PROBABILITIES, *_LOSSES])
    return Scorer(name)


def _classifier_and_inputs(estimator: Any, X: Any) -> tuple[Any, Any]:
    """The classifier within pipelines and searches, and X as it arrives there."""
    if hasattr(estimator, "steps"):
        X = estimator[:-1].transform(X) if len(estimator) > 1 else X
        return _classifier_and_inputs(estimator[-1], X)
    if hasattr(estimator, "best_estimator_"):
        return _classifier_and_inputs(estimator.best_estimator_, X)
    check_is_fitted(estimator)
    if not hasattr(estimator, "_space"):
        raise HierjaxError(f"this scorer is for a HierarchicalClassifier; got {estimator!r:.60}")
    return estimator, X
