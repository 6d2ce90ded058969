"""Fewer features: the most informative ones, or a projection on latent directions."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import numpy as np

from hierjax.features.featurizer import Featurizer
from hierjax.hierarchy.graph import Graph
from hierjax.hierarchy.passes import most_specific
from hierjax.io.corpus import TEXTS
from hierjax.text.tfidf import unit_rows
from hierjax.text.weights import hierarchical_gain, information_gain, latent_basis

# Each gives a merit for every feature, from the tree, the features and the dense labels.
_MERITS: dict[str, Any] = {
    "gain": lambda tree, x, y: information_gain(x, most_specific(tree, y)),
    "max_gain": lambda tree, x, y: information_gain(x, most_specific(tree, y), combine="max"),
    "hierarchical_gain": hierarchical_gain,
    "frequency": lambda tree, x, y: (x != 0).sum(axis=0),
}
REDUCTIONS = (*_MERITS, "lsa")
WITHOUT_LABELS = ("frequency", "lsa")


def reduce_features(
    featurizer: Featurizer, x: Any, tree: Graph, y: Any, method: str, size: int
) -> tuple[Featurizer, Any]:
    """A featurizer with at most `size` features, and the training features x as it gives them."""
    if method == "lsa":
        projection = Projection(featurizer, latent_basis(x, min(size, *x.shape)))
        return projection, projection.project(x)

    def choose(candidates: Any) -> np.ndarray:
        merits = _MERITS[method](tree, candidates, y)
        return np.sort(np.argsort(-merits, kind="stable")[:size])

    return featurizer.select(x, choose)


@dataclasses.dataclass(frozen=True, eq=False)
class Projection(Featurizer):
    """The features of another featurizer, times a basis float32[its width, width]."""

    source: Featurizer
    basis: np.ndarray
    is_dense = True

    @property
    def input_kind(self) -> str:
        return self.source.input_kind

    @property
    def input_columns(self) -> Sequence[str]:
        return self.source.input_columns

    @property
    def input_width(self) -> int | None:
        return self.source.input_width

    @property
    def width(self) -> int:
        return self.basis.shape[1]

    def check(self, inputs: Any) -> Any:
        return self.source.check(inputs)

    def transform(self, inputs: Any) -> np.ndarray:
        return self.project(self.source.transform(inputs))

    def read(self, inputs: Any) -> tuple[np.ndarray, np.ndarray]:
        x, unfamiliar = self.source.read(inputs)
        return self.project(x), unfamiliar

    def project(self, x: Any) -> np.ndarray:
        """The source's features in the latent basis. Texts keep a length of 1."""
        return unit_rows(x @ self.basis) if self.input_kind == TEXTS else x @ self.basis
