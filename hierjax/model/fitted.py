"""A trained learner."""

import dataclasses
from typing import Any

import jax
import numpy as np

from hierjax.classifier.recipes import BY_FACTORY, Recipe
from hierjax.engine.learner import Learner
from hierjax.engine.state import Params
from hierjax.hierarchy.graph import Graph
from hierjax.learners.hieron import hieron


@dataclasses.dataclass(frozen=True, eq=False)
class Fitted:
    """A trained learner, as the name of its factory, its arguments, and its parameters.

    `record` says how it was trained, and has no effect on what it predicts.
    """

    factory: str
    settings: dict[str, Any]
    params: Params
    record: dict[str, Any]

    @property
    def recipe(self) -> Recipe:
        """One that has this factory, for the facts on which all those agree."""
        return BY_FACTORY[self.factory]

    def learner(self, tree: Graph) -> Learner:
        """The learner that the parameters belong to."""
        return self.recipe.factory(tree, **self.settings)

    def predictor(self, tree: Graph) -> Learner:
        """The plainest learner that predicts the same, so that models share their compilations."""
        if self.recipe.ranks_labels:
            return hieron(tree, threshold=self.settings["threshold"])
        return self.learner(tree)

    def noting(self, facts: dict[str, Any]) -> "Fitted":
        """With these in its record."""
        return dataclasses.replace(self, record=self.record | facts)

    def without_idle_rows(self) -> tuple[np.ndarray, "Fitted"]:
        """Under a kernel: the training rows that have any weight, and the fit on those alone."""
        weights = np.asarray(self.params.weights)
        kept = np.flatnonzero(weights.any(axis=1)) if weights.any() else np.zeros(1, int)
        params = dataclasses.replace(self.params, weights=jax.device_put(weights[kept]))
        return kept, dataclasses.replace(self, params=params)
