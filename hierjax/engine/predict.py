"""From parameters to scores and labels."""

from typing import Any

import jax

from hierjax import xla
from hierjax.engine.features import Features, as_features
from hierjax.engine.kernel_rows import KernelRows
from hierjax.engine.learner import Learner, Survey
from hierjax.engine.state import Params
from hierjax.errors import HierjaxError


def scores(learner: Learner, params: Params, x: Any) -> jax.Array:
    """The learner's own numbers for each row and node: float[m, k].

    These are label scores for the Hieron family (-inf for a node that is no candidate), node
    potentials for H-M³ and the CRF, and margins for the baselines.
    """
    return _read_out(learner, _product(learner, params, x), params.survey)


def predict(learner: Learner, params: Params, x: Any) -> jax.Array:
    """The nodes that are on for each row: bool[m, k].

    They are closed under ancestors, except for the flat SVM, which knows no hierarchy.
    """
    return _decode(learner, scores(learner, params, x))


def weight_matrix(learner: Learner, params: Params) -> jax.Array:
    """W, with a column of weights for each node: float[d, k].

    Under a kernel, it has a row of coefficients for each training row.
    """
    return params.weights[..., : learner.width]


def _product(learner: Learner, params: Params, x: Any) -> jax.Array:
    x = as_features(x)
    if not isinstance(params, Params):
        raise HierjaxError(f"params must be a result's .params; got {type(params).__name__}")
    if params.weights.shape[1:] != (xla.padded(learner.width),):
        raise HierjaxError(
            f"params hold weights of shape {params.weights.shape}, which are not one fit's "
            f"weights for {learner.width} nodes; apply a sweep's params with jax.vmap"
        )
    if x.shape[1] != len(params.weights):
        raise HierjaxError(
            f"x has {x.shape[1]} features, but the learner was trained on {len(params.weights)}"
            + "; to predict, use kernel(x, training_rows)" * isinstance(x, KernelRows)
        )
    return _matmul(x, params.weights)


# Compiled apart, so that learners share the first, and inputs of any density the others.


@jax.jit
def _matmul(x: Features, weights: jax.Array) -> jax.Array:
    return x.matmul(weights)


@jax.jit
def _read_out(learner: Learner, product: jax.Array, survey: Survey) -> jax.Array:
    return learner.read_out(learner, product[:, : learner.width], survey)


@jax.jit
def _decode(learner: Learner, scores: jax.Array) -> jax.Array:
    return learner.decode(learner, scores)
