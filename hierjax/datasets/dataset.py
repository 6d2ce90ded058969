"""A corpus as arrays, split for training and testing."""

import dataclasses
from typing import Any

import numpy as np
import scipy.sparse

from hierjax.hierarchy.named import Hierarchy
from hierjax.hierarchy.row_blocks import dense
from hierjax.io.corpus import Corpus
from hierjax.labels.space import Taxonomy, learn_labels


class _DenseOnDemand:
    """A field that may be given a sparse matrix, and is made dense when it is first read."""

    def __set_name__(self, owner: type, name: str) -> None:
        self._name, self._as_given = name, f"_{name}"

    def __set__(self, dataset: object, y: Any) -> None:
        vars(dataset)[self._as_given] = y

    def __get__(self, dataset: object, owner: type) -> np.ndarray:
        if dataset is None:
            raise AttributeError(self._name)  # which tells `dataclass` that there is no default
        y = vars(dataset)[self._as_given] = dense(vars(dataset)[self._as_given])
        return y


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Dataset:
    """Training and test rows over one hierarchy.

    Attributes:
        hierarchy: the k nodes, including any that only test rows have.
        train_inputs, test_inputs: a list of texts, or a SciPy CSR matrix [m, d].
        train_y, test_y: bool[m, k], closed under ancestors. Each is made when it is first read.
    """

    hierarchy: Hierarchy
    train_inputs: Any
    train_y: _DenseOnDemand = _DenseOnDemand()
    test_inputs: Any  # type: ignore[misc]  # mypy takes the descriptor above for a default
    test_y: _DenseOnDemand = _DenseOnDemand()

    @property
    def sparse_train_y(self) -> scipy.sparse.csr_array:
        """`train_y` as CSR, without making the dense one."""
        return scipy.sparse.csr_array(vars(self)["_train_y"])

    @property
    def sparse_test_y(self) -> scipy.sparse.csr_array:
        """`test_y` as CSR, without making the dense one."""
        return scipy.sparse.csr_array(vars(self)["_test_y"])

    def __repr__(self) -> str:
        train, test = (np.shape(vars(self)[name])[0] for name in ("_train_y", "_test_y"))
        rows = f"{train:,} training rows, {test:,} test rows"
        return f"Dataset({rows}, {self.hierarchy!r})"


def as_dataset(corpus: Corpus, taxonomy: Taxonomy | None) -> Dataset:
    """Splits a named corpus and encodes its labels."""
    assert corpus.test is not None
    space = learn_labels(corpus.labels, corpus.places, taxonomy)
    train, test = (corpus.take(np.flatnonzero(side)) for side in (~corpus.test, corpus.test))
    return Dataset(
        hierarchy=space.hierarchy,
        train_inputs=train.inputs,
        train_y=space.sparse(train.labels, train.places),
        test_inputs=test.inputs,
        test_y=space.sparse(test.labels, test.places),
    )
