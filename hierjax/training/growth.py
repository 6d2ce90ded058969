"""Making room in a trained model for the terms and the nodes that further rows bring."""

import dataclasses
from typing import Any

import jax
import numpy as np
import scipy.sparse

from hierjax import xla
from hierjax.classifier.classifier import Classifier
from hierjax.classifier.learner_input import LearnerInput
from hierjax.classifier.scorers import Centroids, Linear, Ridge, StoredRows
from hierjax.features.featurizer import Featurizer
from hierjax.labels.space import LabelSpace
from hierjax.text.weights import TermWeights, fit_term_weights
from hierjax.training.config import MOST_WEIGHTS
from hierjax.training.data import Examples


def with_room(
    old: Classifier, labels: LabelSpace, featurizer: Featurizer, columns: np.ndarray, new: Examples
) -> Classifier:
    """The classifier on a larger label space and featurizer, in which its features are `columns`.

    New terms have no weight yet, and new nodes are off. The calibration grows as it counts rows.
    """
    tree, width, linear = labels.hierarchy.graph, featurizer.width, old.linear
    nodes, added = len(tree), len(tree) - len(linear.tree)

    def grown(scorer: Linear | Ridge, used: int, start: float, factors: Any, **fields: Any) -> Any:
        steps, inputs = _grown_input(scorer.input, columns, factors, nodes)
        weights = np.zeros((steps.width(width), xla.padded(used + added)), np.float32)
        weights[inputs, :used] = np.asarray(scorer.weights)[:, :used]
        weights[-1, used : used + added] = start / steps.bias
        moments = scorer.moments and scorer.moments.moved(inputs, len(weights))
        return scorer.with_weights(weights, input=steps, moments=moments, **fields)

    def with_new_nodes(matrix: Any) -> Any:
        matrix = matrix.copy()
        matrix.resize(nodes, width)
        return matrix

    telling = present = None
    if linear.input.term_weights is not None:
        weighted, telling = fit_term_weights(new.x, new.y, width), np.zeros(width, np.float32)
        telling[weighted.columns] = weighted.factors
        present = np.float32(telling > 0)
    survey = {
        name: np.pad(facts, (0, added), constant_values=name == "negatives")
        for name, facts in linear.params.survey.items()
    }
    fields = {"tree": tree, "survey": jax.device_put(survey)}
    stored = old.stored_rows and old.stored_rows.exemplars
    if stored:
        masses = scipy.sparse.hstack([stored.masses, np.zeros((len(stored.weights), added))])
        rows = _moved(stored.rows, columns, width)
        stored = dataclasses.replace(stored, rows=rows, masses=masses.tocsc())
    learner = grown(linear, linear.learner.width, linear.recipe.new_node_score, telling, **fields)
    corrections = None
    if old.corrections is not None:
        last = old.weighted[-1].with_weights(old.corrections)
        corrections = grown(last, len(linear.tree), 0.0, present if old.ridges else telling).weights
    centroids = old.centroids and with_new_nodes(_moved(old.centroids.sums, columns, width))
    return dataclasses.replace(
        old,
        labels=labels,
        featurizer=featurizer,
        linear=learner,
        corrections=corrections,
        ridges=[grown(ridge, ridge.nodes, 0.0, present, nodes=nodes) for ridge in old.ridges],
        centroids=None if centroids is None else Centroids(centroids),
        stored_rows=StoredRows(stored) if stored else None,
        label_counts=None if old.label_counts is None else np.pad(old.label_counts, (0, added)),
    )


def _grown_input(
    steps: LearnerInput, columns: np.ndarray, factors: Any, nodes: int
) -> tuple[LearnerInput, np.ndarray]:
    """The steps for the larger featurizer, and where the present inputs are among theirs.

    Term weights gain the features that have `factors`, float[d], as long as their weights fit.
    """
    if steps.random_features is not None:
        return steps, np.arange(steps.width(0))
    if (terms := steps.term_weights) is None:
        return steps, np.append(columns, -1)
    known = columns[terms.columns]
    new = np.setdiff1d(np.flatnonzero(factors), known)
    new = new[
        np.argsort(-factors[new], kind="stable")[: max(MOST_WEIGHTS // nodes - len(known), 0)]
    ]
    kept, factors = np.union1d(known, new), factors.copy()
    factors[known] = terms.factors
    steps = dataclasses.replace(steps, term_weights=TermWeights(kept, factors[kept]))
    return steps, np.append(np.searchsorted(kept, known), -1)


def _moved(x: Any, columns: np.ndarray, width: int) -> Any:
    """Rows with their features moved to these columns. Dense rows never gain any."""
    if not scipy.sparse.issparse(x):
        return x
    return scipy.sparse.csr_array((x.data, columns[x.indices], x.indptr), (x.shape[0], width))
