"""Learning from further rows, without the earlier ones.

A learner goes on from its weights. But where the stored rows are all the earlier rows, it is
trained again on those and the new ones, and nothing is forgotten.
"""

import dataclasses
from typing import Any

import jax
import numpy as np
import scipy.sparse

from hierjax import xla
from hierjax.classifier.classifier import Classifier, TrainingRecord
from hierjax.classifier.learner_input import LearnerInput
from hierjax.classifier.recipes import AUTO, adjustable
from hierjax.classifier.scorers import Linear, StoredRows
from hierjax.engine.state import Params, State
from hierjax.errors import HierjaxError, listing, warn
from hierjax.exemplars import fit_exemplars
from hierjax.features.fit import FeatureOptions
from hierjax.hierarchy.named import Hierarchy
from hierjax.io.corpus import Corpus
from hierjax.labels.paths import normal
from hierjax.labels.space import LabelSpace
from hierjax.training.auto import rows_to_store
from hierjax.training.config import AUTO_EPOCHS, Budget, TrainConfig
from hierjax.training.data import Choices, Examples, TrainingData, weighted_rows
from hierjax.training.linear import LearnerRows, fit_linear, fit_params
from hierjax.training.train import fit_classifier

_GROWTH_TO_RECALIBRATE = 2


def update_classifier(old: Classifier, corpus: Corpus) -> Classifier:
    """The classifier after these rows too. Its labels and its terms grow by those that are new."""
    labels, record = old.labels.extend(corpus.labels, corpus.places), old.record
    _check_updatable(old.linear, labels)
    _warn_of_bare_names(old.labels.hierarchy, labels.hierarchy)
    inputs = old.featurizer.check(corpus.inputs)
    y = labels.encode_sparse(corpus.labels, corpus.places)
    inputs, y, weights = weighted_rows(inputs, y.toarray(), corpus.weights)
    if corpus.weights is not None:
        weights = weights / np.float32(record.mean_weight or 1)
    featurizer, columns = old.featurizer, np.arange(old.featurizer.width)
    if not record.reduced:
        featurizer, columns = featurizer.extend(inputs, record.rows)
    new = Examples(featurizer.transform(inputs), y, weights)
    record = dataclasses.replace(record, rows=record.rows + len(new), updates=record.updates + 1)

    rows = new
    if old.stored_rows is not None:  # They stand for the earlier rows.
        stored = old.stored_rows.exemplars
        x = _moved(stored.rows, columns, featurizer.width)
        rows = (earlier := Examples.unmerged(x, stored.weights, stored.masses)).followed_by(new)
    choices = Choices(record.chosen or {}, mean_weight=record.mean_weight or 1.0)
    data = TrainingData(
        labels, featurizer, rows.x, rows.y, rows.weights, FeatureOptions(), old.columns, choices
    )
    config = _learner_config(old)
    if old.stored_rows is None or record.rows_left_out:
        linear = _go_on(old, data, columns, config)
    elif _calibration_is_stale(record, earlier, new):
        return _train_anew(old, data, config, record)
    else:
        linear, _ = fit_linear(data, config)
    classifier = dataclasses.replace(
        old,
        labels=labels,
        featurizer=featurizer,
        linear=linear,
        calibration=old.calibration.with_rows(y) if old.calibration else None,
        record=dataclasses.replace(record, last_figure={}),
    )
    return _store_rows_anew(classifier, data.examples, config)


def _train_anew(
    old: Classifier, data: TrainingData, config: TrainConfig, record: TrainingRecord
) -> Classifier:
    """Lets auto make all its choices again, but for the terms. `record` has the new counts."""
    objective = old.calibration.objective if old.calibration else None
    config = dataclasses.replace(config, learner=AUTO, settings={}, epochs=None, optimize=objective)
    anew = fit_classifier(data, config).with_decision(None, old.min_confidence)
    kept: dict[str, Any] = {
        "rows": record.rows,
        "updates": record.updates,
        "reduced": record.reduced,
    }
    record = dataclasses.replace(anew.record, calibrated_at=record.rows, **kept)
    return dataclasses.replace(anew, record=record)


def _store_rows_anew(classifier: Classifier, examples: Examples, config: TrainConfig) -> Classifier:
    """Draws the stored rows again from these examples, if the classifier has any."""
    if classifier.stored_rows is None:
        return classifier
    record, similarity = classifier.record, classifier.stored_rows.exemplars.similarity
    x, weights, masses = examples.merged()
    kept = rows_to_store(masses, config.budget or Budget(), record.seed + record.rows)
    exemplars, _ = fit_exemplars(similarity, x[kept], weights[kept], masses[kept])
    left_out = record.rows_left_out or len(kept) < len(weights)
    record = dataclasses.replace(record, rows_left_out=left_out)
    return dataclasses.replace(classifier, stored_rows=StoredRows(exemplars), record=record)


def _check_updatable(linear: Linear, labels: LabelSpace) -> None:
    nodes = len(linear.tree)
    obstacles = {
        "a kernel, whose weights belong to its training rows": linear.input.support is not None,
        "a learner that solves for all rows at once": linear.learner.solve is not None,
        "weights for all labelings, which leave no room for new labels": (
            linear.learner.width != nodes and len(labels.hierarchy) > nodes
        ),
    }
    for obstacle, holds in obstacles.items():
        if holds:
            raise HierjaxError(f"this model has {obstacle}; train it again on the old and new rows")


def _warn_of_bare_names(old: Hierarchy, new: Hierarchy) -> None:
    """Warns where a label such as `Leak`, meant as `Water: Leak`, becomes a node of its own."""
    known = {*map(normal, old.names)}
    tops = (new.names[at] for at in range(len(old), len(new)) if new.parents[at] < 0)
    if again := [name for name in tops if normal(name) in known]:
        warn(
            f"these become new top nodes, though deeper nodes have their names: {listing(again)}; "
            "to mean those, give their whole paths"
        )


def _calibration_is_stale(record: TrainingRecord, earlier: Examples, new: Examples) -> bool:
    """Whether the rows have doubled since the calibration, or the first unlabelled row has come.

    A calibration that saw only labelled rows takes low scores all round as a sign for each label.
    """
    is_first = earlier.y.any(axis=1).all() and not new.y.any(axis=1).all()
    return record.rows >= _GROWTH_TO_RECALIBRATE * (record.calibrated_at or 0) or bool(is_first)


def _learner_config(old: Classifier) -> TrainConfig:
    """The config of a few more epochs of the classifier's learner."""
    linear, seconds = old.linear, old.record.budget
    return TrainConfig(
        learner=linear.name,
        settings={
            key: linear.settings[key] for key in adjustable(linear.name).keys() & linear.settings
        },
        seed=old.record.seed,
        epochs=min(linear.recipe.epochs, AUTO_EPOCHS),
        budget=None if seconds is None else Budget(seconds),
        progress=False,
    )


def _go_on(old: Classifier, data: TrainingData, columns: np.ndarray, config: TrainConfig) -> Linear:
    """Trains the learner further from its weights, whose features have moved to `columns`."""
    steps = old.linear.input
    if (term_weights := steps.term_weights) is not None:
        term_weights = dataclasses.replace(term_weights, columns=columns[term_weights.columns])
        steps = dataclasses.replace(steps, term_weights=term_weights)
        columns = np.arange(len(term_weights.columns))
    x = steps.transform(data.x)
    scales = _step_scales(data, steps, x, columns, old.record.rows)
    params = _rescaled(_widened(old.linear, x.shape[1], len(data.tree), columns), 1 / scales)
    start = State.of_weights(params, old.record.rows * old.record.epochs)
    rows = LearnerRows(data.tree, x @ scipy.sparse.diags_array(scales), data.y, data.weights)
    params = _rescaled(fit_params(rows, config, config.learner, start)[0], scales)
    return dataclasses.replace(old.linear, tree=data.tree, params=params, input=steps)


def _step_scales(
    data: TrainingData, steps: LearnerInput, x: Any, columns: np.ndarray, earlier_rows: int
) -> np.ndarray:
    """float[d]: a scale for each feature, so that a weight moves less the more rows have set it.

    That is a diagonal prior, whose precision grows with the feature's sum of squares in the earlier
    rows. Those are gone, so it is estimated from the idf, or else from the new rows.
    """
    rows_with = np.asarray((x != 0).sum(axis=0))
    shares, known = np.zeros(x.shape[1]), np.append(columns, -1)
    shares[known] = np.maximum(rows_with[known] - 1, 0) / max(x.shape[0] - 1, 1)
    if steps.term_weights is None and (term_shares := data.featurizer.term_shares) is not None:
        shares[columns] = term_shares[columns]
    shares[slice(None) if data.featurizer.is_dense else -1] = 1
    squares = earlier_rows * shares * (x * x).sum(axis=0) / np.maximum(rows_with, 1)
    return ((1 + squares) ** -0.5).astype(np.float32)


def _rescaled(params: Params, scales: np.ndarray) -> Params:
    return dataclasses.replace(params, weights=params.weights * scales[:, None])


def _widened(linear: Linear, features: int, nodes: int, columns: np.ndarray) -> Params:
    """The learner's parameters, with room for so many features and nodes."""
    width, new_nodes = linear.learner.width, nodes - len(linear.tree)
    weights = np.zeros((features, width + new_nodes), np.float32)
    weights[np.append(columns, -1), :width] = np.asarray(linear.params.weights)[:, :width]
    weights[-1, width:] = linear.recipe.new_node_score / linear.input.bias
    survey = {
        name: np.pad(facts, (0, new_nodes), constant_values=name == "negatives")
        for name, facts in linear.params.survey.items()
    }
    return Params(xla.pad(weights), jax.device_put(survey))


def _moved(x: Any, columns: np.ndarray, width: int) -> Any:
    """Earlier rows, with their features moved to these columns. Dense rows never gain any."""
    if not scipy.sparse.issparse(x):
        return x
    return scipy.sparse.csr_array((x.data, columns[x.indices], x.indptr), (x.shape[0], width))
