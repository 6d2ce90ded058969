"""From a model's inputs to the feature vectors that its learner sees."""

import dataclasses
from typing import Any

import numpy as np
import scipy.sparse

from hierjax.errors import HierjaxError
from hierjax.text.tfidf import Tfidf, fit_tfidf

# Rows of tf-idf have length 1. A larger constant slows the dual solvers and gains no accuracy.
_CONSTANT = 0.5


@dataclasses.dataclass(frozen=True, eq=False)
class UsedColumns:
    """Of a matrix with `width` columns, those that are not all zero in the training rows."""

    width: int
    columns: np.ndarray

    def transform(self, x: Any) -> Any:
        """Those columns of x. Time and memory do not depend on the width of a sparse one."""
        if x.shape[1] != self.width:
            raise HierjaxError(f"the model takes {self.width} features, but got {x.shape[1]}")
        if not scipy.sparse.issparse(x):
            return x[:, self.columns]
        entries = x.tocoo()
        used = np.isin(entries.col, self.columns)
        places = (entries.row[used], np.searchsorted(self.columns, entries.col[used]))
        return scipy.sparse.csr_array((entries.data[used], places), (x.shape[0], len(self.columns)))


@dataclasses.dataclass(frozen=True, eq=False)
class Pipeline:
    """An encoder, and then a constant feature, whose weights are the nodes' biases."""

    encoder: Tfidf | UsedColumns
    constant: float

    @property
    def takes_text(self) -> bool:
        """Whether the inputs are texts, and not a matrix."""
        return isinstance(self.encoder, Tfidf)

    @property
    def width(self) -> int:
        """The number of features that come out."""
        encoder = self.encoder
        return len(encoder.words if isinstance(encoder, Tfidf) else encoder.columns) + 1

    def transform(self, inputs: Any) -> Any:
        """Features for inputs that have been through `as_inputs`."""
        if isinstance(inputs, list) != self.takes_text:
            kinds = ["texts", "a feature matrix"][:: 1 if self.takes_text else -1]
            raise HierjaxError(f"the model was trained on {kinds[0]}, but got {kinds[1]}")
        return self.with_constant(self.encoder.transform(inputs))

    def with_constant(self, x: Any) -> Any:
        """x with the constant as its last column."""
        column = np.full((x.shape[0], 1), self.constant, np.float32)
        if scipy.sparse.issparse(x):
            return scipy.sparse.hstack([x, scipy.sparse.csr_array(column)], format="csr")
        return np.hstack([x, column])


def fit_pipeline(inputs: Any) -> tuple[Pipeline, Any]:
    """A pipeline for inputs that have been through `as_inputs`, and their features."""
    if isinstance(inputs, list):
        tfidf, x = fit_tfidf(inputs)
        if not tfidf.words:
            raise HierjaxError("the texts have no words to learn from")
        pipeline = Pipeline(tfidf, _CONSTANT)
        return pipeline, pipeline.with_constant(x)
    sparse = scipy.sparse.issparse(inputs)
    used = np.unique(inputs.indices) if sparse else np.flatnonzero(inputs.any(axis=0))
    pipeline = Pipeline(UsedColumns(int(inputs.shape[1]), used.astype(np.int64)), _CONSTANT)
    return pipeline, pipeline.transform(inputs)
