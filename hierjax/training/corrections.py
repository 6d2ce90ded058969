"""Making a model give the labels of the rows that it has just been taught.

A row that corrects an earlier one would otherwise only tie with it. The model cannot tell which
rows those are, so it takes those that it contradicts most, and moves their scores a step at a time
until their labels are right. The weights move where earlier rows have the least stake in them,
which in a text is at its rarest terms.

Without a calibration, those are the learner's weights. A calibrator may not follow one of its
scores far, so there they are further weights, whose products are added to its log-odds.
"""

import dataclasses
from typing import Any

import jax
import numpy as np
import scipy.sparse

from hierjax import xla
from hierjax.classifier.classifier import Classifier
from hierjax.hierarchy.indicators import dense
from hierjax.text.weights import with_largest
from hierjax.training.data import Examples
from hierjax.training.further import Whitening, as_stored

_MOST_ROWS, _FEWEST_ROWS = 1000, 4
# Steps and harm are in units of the scores' spread: the root of their total variance, or so many
# log-odds.
_LOG_ODDS = 8.0
_ROUNDS, _FIRST_STEP, _GROWTH = 14, 0.03, 1.3
_TERMS = 20  # of a row, that further weights are for
_SURE, _RULED_OUT = 0.6, 0.3
# Twice the usual power of the whitening puts a change on the rarest terms.
_STIFFNESS, _POWER, _COLUMNS, _DAMPING = 30.0, 1.0, 128, 0.01
# The harm allowed for a fair sample, and for corrections. The rows that are corrected are among the
# earlier ones, so there is an allowance for those, too.
_LEAST_HARM, _MOST_HARM, _OWN_HARM = 0.003, 0.25, 5.0
_DENSE_HARM = 0.001  # A linear function of a few numbers cannot change at one row alone.


def insist(
    classifier: Classifier, rows: Examples, given_before: np.ndarray, surprise: float
) -> Classifier:
    """The classifier with the labels of these rows, as far as that spares the earlier ones.

    Args:
        classifier: one that has just learnt the rows.
        rows: of those with equal features, the last counts.
        given_before: bool[m, k], what it predicted for them before.
        surprise: from 0 to 1, how much they look like corrections.
    """
    newest = rows.newest[rows.weights[rows.newest] >= min(rows.weights.max(), 1) / 2]
    rows = rows.take(newest)
    errors = _errors(classifier, rows)
    # A learner that always gives several labels only puts others in the place of those it loses.
    watched = rows.y | given_before[newest] | (errors != 0)
    worst = np.argsort(-np.abs(errors).sum(axis=1), kind="stable")
    count = min(int(errors.any(axis=1).sum()), _MOST_ROWS)
    limit = _LEAST_HARM * (_MOST_HARM / _LEAST_HARM) ** surprise
    limit += _OWN_HARM * (1 + 9 * surprise) / classifier.record.rows
    if not classifier.ridges and (moments := classifier.linear.moments) and len(moments.spread):
        limit = _DENSE_HARM
    while count:
        some = worst[:count]
        pushed, is_harmless = _pushed(
            classifier, rows.take(some), errors[some], watched[some], limit
        )
        if is_harmless or count < _FEWEST_ROWS:
            return pushed
        count //= 2
    return classifier


def _pushed(
    classifier: Classifier, rows: Examples, errors: np.ndarray, watched: np.ndarray, limit: float
) -> tuple[Classifier, bool]:
    """Pushes against the errors until none is left, or (False) until that would do harm."""
    lever, push = _Lever(classifier, rows.x), np.zeros(errors.shape, np.float32)
    for step in _FIRST_STEP * _GROWTH ** np.arange(_ROUNDS, dtype=np.float32):
        push += step * np.sign(errors)
        if (pushed := lever.pushed(push, limit)) is None:
            return classifier, False
        classifier, errors = pushed, _errors(pushed, rows) * watched
        if not errors.any():
            break
    return classifier, True


def _errors(classifier: Classifier, rows: Examples) -> np.ndarray:
    """float[m, k]: above 0 for the nodes that are missed, and below for those wrongly given."""
    on, scores = classifier.predict_all(rows.x)
    if not classifier.has_probabilities:
        return rows.y - np.float32(on)
    is_wrong = np.where(rows.y, ~on | (scores < _SURE), on | (scores > _RULED_OUT))
    return (rows.y - scores) * is_wrong


class _Lever:
    """Moves a classifier's scores for some rows, by the least change of its weights."""

    def __init__(self, classifier: Classifier, x: Any) -> None:
        from scipy.linalg import cho_factor  # slow to import

        self._classifier, self._scorer = classifier, classifier.weighted[-1]
        assert self._scorer.moments
        x, self._moments = self._scorer.input.transform(x), self._scorer.moments
        if classifier.calibration and scipy.sparse.issparse(x):  # or the weights would show rows
            x = with_largest(
                x, np.full(x.shape[0], _TERMS), 1 / (1 + _STIFFNESS * self._moments.squares)
            )
        self._whitening = Whitening(self._moments, _STIFFNESS, x, _POWER, _COLUMNS)
        self._rows = self._whitening.rows(x)
        gram = np.array(dense(self._rows @ self._rows.T), float)
        gram[np.diag_indices(len(gram))] *= 1 + _DAMPING
        self._factor = cho_factor(gram + 1e-30 * np.eye(len(gram)))
        self._unit, self._weights = _LOG_ODDS, classifier.corrections
        if classifier.calibration is None:
            self._weights = self._scorer.weights
            self._unit = self._moments.variance(np.asarray(self._weights)) ** 0.5 or 1.0

    def pushed(self, push: np.ndarray, limit: float) -> Classifier | None:
        """The classifier with the rows' scores moved by `push`, [m, k], or None if that does harm.

        The harm is the mean over the earlier rows of the sum of their scores' squared changes.
        """
        from scipy.linalg import cho_solve

        nodes, moments = np.flatnonzero(push.any(axis=0)), self._moments
        coefficients = cho_solve(self._factor, push[:, nodes]).astype(np.float32)
        change = self._whitening.restored(self._rows.T @ coefficients)
        harm = moments.variance(change) + np.sum((moments.sums @ change / moments.weight) ** 2)
        if not harm <= limit:
            return None
        shape, classifier = (len(change), xla.padded(push.shape[1])), self._classifier
        weights = np.zeros(shape, np.float32) if self._weights is None else np.array(self._weights)
        weights[:, nodes] += self._unit * change
        stored = jax.device_put(as_stored(self._scorer, weights))
        if classifier.calibration:
            return dataclasses.replace(classifier, corrections=stored)
        return dataclasses.replace(classifier, linear=classifier.linear.with_weights(stored))
