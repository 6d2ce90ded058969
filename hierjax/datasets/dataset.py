"""A corpus as arrays, split for training and testing."""

import dataclasses
from typing import Any

import numpy as np

from hierjax.hierarchy.named import Hierarchy
from hierjax.io.corpus import Corpus
from hierjax.io.read import Taxonomy
from hierjax.model.labels import learn_labels


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Dataset:
    """Training and test rows over one hierarchy.

    Attributes:
        hierarchy: the k nodes, including any that only test rows have.
        train_inputs, test_inputs: a list of texts, or a SciPy CSR matrix [m, d].
        train_y, test_y: bool[m, k], closed under ancestors.
    """

    hierarchy: Hierarchy
    train_inputs: Any
    train_y: np.ndarray
    test_inputs: Any
    test_y: np.ndarray

    def __repr__(self) -> str:
        rows = f"{len(self.train_y):,} training rows, {len(self.test_y):,} test rows"
        return f"Dataset({rows}, {self.hierarchy!r})"


def as_dataset(corpus: Corpus, taxonomy: Taxonomy | None) -> Dataset:
    """Splits a named corpus and encodes its labels."""
    assert corpus.test is not None
    space = learn_labels(corpus.labels, corpus.places, taxonomy)
    train, test = (corpus.take(np.flatnonzero(side)) for side in (~corpus.test, corpus.test))
    return Dataset(
        hierarchy=space.hierarchy,
        train_inputs=train.inputs,
        train_y=space.encode(train.labels, train.places),
        test_inputs=test.inputs,
        test_y=space.encode(test.labels, test.places),
    )
