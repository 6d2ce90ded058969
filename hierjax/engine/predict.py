"""From parameters to scores and labels."""

from typing import Any

import jax

from hierjax import xla
from hierjax.engine.features import Features, as_features
from hierjax.engine.learner import Learner
from hierjax.engine.state import Params
from hierjax.errors import HierjaxError


def scores(learner: Learner, params: Params, x: Any) -> jax.Array:
    """The learner's own numbers for each row and node: float[m, k].

    These are label scores for the Hieron family (-inf for a node that is no candidate), node
    potentials for H-M³, and margins for the baselines.
    """
    return _scores(learner, params, as_features(x))


def predict(learner: Learner, params: Params, x: Any) -> jax.Array:
    """The nodes that are on for each row: bool[m, k].

    They are closed under ancestors, except for the flat SVM, which knows no hierarchy.
    """
    return _predict(learner, params, as_features(x))


def weight_matrix(learner: Learner, params: Params) -> jax.Array:
    """W, with a column of weights for each node: float[d, k]."""
    return params.weights[..., : learner.width]


@jax.jit
def _scores(learner: Learner, params: Params, x: Features) -> jax.Array:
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
        )
    return learner.read_out(learner, x.matmul(params.weights)[:, : learner.width], params.survey)


@jax.jit
def _predict(learner: Learner, params: Params, x: Features) -> jax.Array:
    return learner.decode(learner, _scores(learner, params, x))
