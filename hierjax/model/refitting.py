"""Training a model's learner again, with its settings: from its weights, or from nothing."""

import dataclasses
from typing import Any

import jax
import numpy as np
import scipy.sparse

from hierjax import xla
from hierjax.classifier.recipes import RECIPES, adjustable
from hierjax.engine.state import Params
from hierjax.model.auto.learner import EPOCHS
from hierjax.model.examples import Examples
from hierjax.model.fitted import Fitted
from hierjax.model.fitting import fit_named
from hierjax.model.parts import Parts
from hierjax.model.pipeline import Pipeline
from hierjax.text.hashing import HashedTerms
from hierjax.text.tfidf import Tfidf


def refitted(old: Parts, parts: Parts, data: Examples) -> Fitted:
    """The learner of `old` on these rows alone, with the labels and the pipeline of `parts`."""
    return _trained(old.fitted, parts, parts.pipeline.finished(data.x), data)


def gone_on(old: Parts, parts: Parts, columns: np.ndarray, data: Examples) -> Fitted:
    """The same, but from its weights, which move to `columns`."""
    x, record = parts.pipeline.finished(data.x), old.fitted.record
    scales = _freedom(parts.pipeline, x, columns, record["rows"])
    start = _rescaled(_widened(old, parts, columns), 1 / scales)
    earlier = start, record["rows"] * record["epochs"]
    after = _trained(old.fitted, parts, x @ scipy.sparse.diags_array(scales), data, earlier)
    return dataclasses.replace(after, params=_rescaled(after.params, scales))


def _trained(old: Fitted, parts: Parts, x: Any, data: Examples, earlier: Any = None) -> Fitted:
    record = old.record
    name = record["chosen"]["learner"] if "chosen" in record else record["learner"]
    settings = {key: old.settings[key] for key in adjustable(name) if key in old.settings}
    after = fit_named(
        name,
        parts.labels.hierarchy.graph,
        x,
        data.y,
        weights=data.weights,
        earlier=earlier,
        seed=record["seed"],
        epochs=min(RECIPES[name].epochs, EPOCHS),
        progress=False,
        **settings,
    )
    record = {key: value for key, value in record.items() if key not in ("gap", "mean_loss")}
    return dataclasses.replace(after, record=record)


def _freedom(pipeline: Pipeline, x: Any, columns: np.ndarray, earlier_rows: int) -> np.ndarray:
    """float[d]: a scale for each feature, so that a weight moves less the more rows have set it.

    That is a diagonal prior, whose precision grows with the feature's sum of squares in the earlier
    rows. Those are gone, so it is estimated from the idf, or else from the new rows.
    """
    rows_with = np.asarray((x != 0).sum(axis=0))
    shares, known = np.zeros(x.shape[1]), np.append(columns, -1)
    shares[known] = np.maximum(rows_with[known] - 1, 0) / max(x.shape[0] - 1, 1)
    encoder = pipeline.encoder
    if isinstance(encoder, Tfidf | HashedTerms) and pipeline.emphasis is pipeline.basis is None:
        shares[columns] = np.exp(1 - encoder.idf[columns])
    shares[slice(None) if pipeline.is_dense else -1] = 1
    squares = earlier_rows * shares * (x * x).sum(axis=0) / np.maximum(rows_with, 1)
    return ((1 + squares) ** -0.5).astype(np.float32)


def _rescaled(params: Params, scales: np.ndarray) -> Params:
    return dataclasses.replace(params, weights=params.weights * scales[:, None])


def _widened(old: Parts, parts: Parts, columns: np.ndarray) -> Params:
    """The old parameters, with room for the new features and nodes."""
    fitted, before, now = old.fitted, len(old.labels.hierarchy), len(parts.labels.hierarchy)
    width = fitted.learner(old.labels.hierarchy).width
    weights = np.zeros((parts.pipeline.width, width + now - before), np.float32)
    weights[np.append(columns, -1), :width] = np.asarray(fitted.params.weights)[:, :width]
    weights[-1, width:] = fitted.recipe.new_node_score / parts.pipeline.constant
    survey = {
        name: np.pad(facts, (0, now - before), constant_values=name == "negatives")
        for name, facts in fitted.params.survey.items()
    }
    return Params(xla.pad(weights), jax.device_put(survey))
