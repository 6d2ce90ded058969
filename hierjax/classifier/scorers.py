"""The scorers of a model. Each gives one or more scores to every node of a row."""

import dataclasses
import functools
from typing import Any, Protocol

import jax
import numpy as np
import scipy.sparse

from hierjax import xla
from hierjax.classifier.learner_input import LearnerInput
from hierjax.classifier.recipes import RECIPES, Recipe
from hierjax.engine.inputs import check_matrix, in_room
from hierjax.engine.learner import Learner, Survey
from hierjax.engine.plans import for_blocks
from hierjax.engine.predict import pruned_scores, prunes, walk_of
from hierjax.engine.state import Params
from hierjax.exemplars import SCORE_NAMES, Exemplars, Products
from hierjax.features.featurizer import Featurizer
from hierjax.hierarchy.graph import Graph
from hierjax.hierarchy.passes import close
from hierjax.learners.hieron import hieron
from hierjax.text.tfidf import UNKNOWN

_ENTRIES = 1 << 15  # A block has room for so many non-zeros, so that few need another shape.
_SUREST = 1e-7  # the distance from 0 and 1 at which float32 stops telling probabilities apart


class Scorer(Protocol):
    """What a calibration reads."""

    @property
    def score_names(self) -> tuple[str, ...]:
        """The names of its s scores, as a model file lists them."""

    def score(self, x: Any, /) -> np.ndarray:
        """float[m, k, s] for a batch of features [m, d]."""


@dataclasses.dataclass(frozen=True, eq=False)
class Linear:
    """A trained learner. SciPy takes the products, and JAX decodes blocks of one size.

    So it compiles once, for any number of rows of any length.

    Attributes:
        name: the learner's, in `RECIPES`.
        settings: all the arguments of its factory.
    """

    tree: Graph
    name: str
    settings: dict[str, Any]
    params: Params
    input: LearnerInput
    score_names = ("learner",)

    @property
    def recipe(self) -> Recipe:
        """What is known of the learner by its name."""
        return RECIPES[self.name]

    @functools.cached_property
    def learner(self) -> Learner:
        """The learner that the parameters belong to."""
        return self.recipe.factory(self.tree, **self.settings)

    @property
    def device_tree(self) -> Graph:
        """The tree on the device, in the form that passes take there."""
        return self._predictor.tree

    def score(self, x: Any) -> np.ndarray:
        """float[m, k, 1]: the learner's confidences, as log-odds if they are probabilities."""
        confidence = self.predict(x)[1][..., None]
        return log_odds(confidence) if self.recipe.has_probabilities else confidence

    def predict(self, x: Any, *, prune: bool = False) -> tuple[np.ndarray, np.ndarray]:
        """The closed labels by the learner's own rule, and its confidences, each [m, k].

        With `prune`, nodes below one that is off may go unscored, and get a lower confidence.
        """
        x, learner = self.input.transform(x), self._predictor
        if prune and prunes(learner) and scipy.sparse.issparse(x):
            size = xla.block_rows(len(self.tree))
            found = [self._pruned(x[at : at + size], size) for at in range(0, x.shape[0], size)]
        else:
            products = x.astype(np.float32, copy=False) @ self._weights
            if not np.isfinite(products).all():
                check_matrix(x)
            decode = functools.partial(_decode_products, learner, self.params.survey)
            found = [block for _, block in xla.by_blocks(decode, products)]
        on, confidence = map(np.concatenate, zip(*found, strict=True))
        return on[: x.shape[0]], confidence[: x.shape[0]]

    def _pruned(self, x: Any, size: int) -> tuple[np.ndarray, np.ndarray]:
        rows = in_room(x, size, _ENTRIES)
        scores = pruned_scores(self._predictor, self.params, rows, self._walk)
        return jax.device_get(_decode_scores(self._predictor, scores))

    @functools.cached_property
    def _predictor(self) -> Learner:
        """The plainest learner that predicts the same, so that models share their compilations."""
        if self.recipe.ranks_labels:
            learner = hieron(self.tree, threshold=self.settings["threshold"])
        else:
            learner = self.learner
        return jax.device_put(for_blocks(learner, None)[0])

    @functools.cached_property
    def _weights(self) -> np.ndarray:
        return np.asarray(self.params.weights)

    @functools.cached_property
    def _walk(self) -> Any:
        return walk_of(self.device_tree)


@dataclasses.dataclass(frozen=True, eq=False)
class StoredRows:
    """Scores from a row's similarity to stored training rows."""

    exemplars: Exemplars
    score_names = SCORE_NAMES

    def score(self, x: Any) -> np.ndarray:
        return self.exemplars.scores(x)


@dataclasses.dataclass(frozen=True, eq=False)
class NodeNames:
    """The cosine between a text and each node's name."""

    featurizer: Featurizer
    names: tuple[Any, ...]
    score_names = ("name",)

    def score(self, x: Any) -> np.ndarray:
        return self._products.of(x)[..., None]

    @functools.cached_property
    def _products(self) -> Products:
        x = self.featurizer.transform([*map(str, self.names)])
        if UNKNOWN in (self.featurizer.names or ())[:1]:  # Two unknown words are not alike.
            x.data[x.indices == 0] = 0
        return Products(x)


def log_odds(probability: np.ndarray) -> np.ndarray:
    """The log-odds of probabilities, which are finite even for 0 and 1."""
    return np.log(probability + _SUREST) - np.log(1 - probability + _SUREST)


@jax.jit
def _decode_products(learner: Learner, survey: Survey, products: jax.Array) -> Any:
    return _decode_scores(learner, learner.read_out(learner, products[:, : learner.width], survey))


@jax.jit
def _decode_scores(learner: Learner, scores: jax.Array) -> tuple[jax.Array, jax.Array]:
    return close(learner.tree, learner.decode(learner, scores)), learner.confidence(learner, scores)
