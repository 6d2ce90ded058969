"""A learner's predictions for any number of rows, with one compilation for all."""

import functools
from typing import Any

import jax
import numpy as np
import scipy.sparse

from hierjax import xla
from hierjax.engine.inputs import check_matrix, in_room
from hierjax.engine.learner import Learner, Survey
from hierjax.engine.plans import for_blocks
from hierjax.engine.predict import pruned_scores, prunes, walk_of
from hierjax.engine.state import Params
from hierjax.hierarchy.passes import close

_ENTRIES = 1 << 15  # A block has room for so many non-zeros, so that few need another shape.


class Scorer:
    """SciPy takes the products, which suits rows of any length. JAX decodes blocks of one size."""

    def __init__(self, learner: Learner, params: Params) -> None:
        self.learner: Learner = jax.device_put(for_blocks(learner, None)[0])
        self._params = params

    def judge(self, x: Any, *, prune: bool = False) -> tuple[np.ndarray, np.ndarray]:
        """Closed predictions and confidences. Pruning may lower those of nodes that are off."""
        if prune and prunes(self.learner) and scipy.sparse.issparse(x):
            size = xla.block_rows(len(self.learner.tree))
            found = [self._pruned(x[at : at + size], size) for at in range(0, x.shape[0], size)]
        else:
            products = x.astype(np.float32, copy=False) @ self._weights
            if not np.isfinite(products).all():
                check_matrix(x)
            decided = functools.partial(_from_products, self.learner, self._params.survey)
            found = [block for _, block in xla.by_blocks(decided, products)]
        on, confidence = map(np.concatenate, zip(*found, strict=True))
        return on[: x.shape[0]], confidence[: x.shape[0]]

    def _pruned(self, x: Any, size: int) -> tuple[np.ndarray, np.ndarray]:
        scores = pruned_scores(self.learner, self._params, in_room(x, size, _ENTRIES), self._walk)
        return jax.device_get(_from_scores(self.learner, scores))

    @functools.cached_property
    def _weights(self) -> np.ndarray:
        return np.asarray(self._params.weights)

    @functools.cached_property
    def _walk(self) -> Any:
        return walk_of(self.learner.tree)


@jax.jit
def _from_products(learner: Learner, survey: Survey, products: jax.Array) -> Any:
    return _from_scores(learner, learner.read_out(learner, products[:, : learner.width], survey))


@jax.jit
def _from_scores(learner: Learner, scores: jax.Array) -> tuple[jax.Array, jax.Array]:
    return close(learner.tree, learner.decode(learner, scores)), learner.confidence(learner, scores)
