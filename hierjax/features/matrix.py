"""Featurizers for sparse matrices: the columns that training used, or hashed columns."""

import dataclasses
import functools
from typing import Any

import numpy as np
import scipy.sparse

from hierjax.engine.inputs import check_matrix
from hierjax.errors import HierjaxError
from hierjax.features.featurizer import Choose, Featurizer
from hierjax.io.corpus import FEATURES
from hierjax.io.frame import Frame
from hierjax.text.tfidf import UNKNOWN, with_rest

OTHER_COLUMNS = -1


class _MatrixFeaturizer(Featurizer):
    input_kind = FEATURES

    def check(self, inputs: Any) -> Any:
        x = super().check(inputs)
        if not scipy.sparse.issparse(x):
            x = check_matrix(x.matrix() if isinstance(x, Frame) else x)
        if self.input_width not in (None, x.shape[1]):
            raise HierjaxError(f"the model takes {self.input_width} features, but got {x.shape[1]}")
        return x


@dataclasses.dataclass(frozen=True, eq=False)
class MatrixColumns(_MatrixFeaturizer):
    """Some columns of a matrix. Time and memory do not depend on the width of a sparse one.

    Attributes:
        matrix_width: the number of columns of the inputs.
        columns: those that become features, rising. If the first is `OTHER_COLUMNS`, that feature
            is the length of all the rest.
    """

    matrix_width: int
    columns: np.ndarray

    @property
    def input_width(self) -> int:
        return self.matrix_width

    @property
    def width(self) -> int:
        return len(self.columns)

    @functools.cached_property
    def names(self) -> list[str]:
        return [UNKNOWN if at == OTHER_COLUMNS else f"feature {at}" for at in self.columns.tolist()]

    def transform(self, inputs: Any) -> Any:
        if OTHER_COLUMNS in self.columns[:1]:
            x = scipy.sparse.csr_array(inputs)
            places = np.searchsorted(self.columns, x.indices) * np.isin(x.indices, self.columns)
            return with_rest(x, places, self.width)
        if not scipy.sparse.issparse(inputs):
            return inputs[:, self.columns]
        entries = inputs.tocoo()
        used = np.isin(entries.col, self.columns)
        places = (entries.row[used], np.searchsorted(self.columns, entries.col[used]))
        return scipy.sparse.csr_array((entries.data[used], places), (inputs.shape[0], self.width))

    def extend(self, inputs: Any, earlier_rows: int) -> tuple["MatrixColumns", np.ndarray]:
        used = np.union1d(self.columns, inputs.nonzero()[1])
        return MatrixColumns(self.matrix_width, used), np.searchsorted(used, self.columns)

    def select(self, x: Any, choose: Choose) -> tuple["MatrixColumns", Any]:
        kept = choose(x)
        return MatrixColumns(self.matrix_width, self.columns[kept]), x[:, kept]


class ColumnCounter:
    """The `FeatureCounter` for `MatrixColumns`. The pieces may differ in width."""

    def __init__(self, count_unknown: bool) -> None:
        self._seen = MatrixColumns(1, np.array([OTHER_COLUMNS] if count_unknown else [], np.int64))

    def add(self, x: Any) -> scipy.sparse.csr_array:
        width = max(self._seen.matrix_width, int(x.shape[1]))
        self._seen = MatrixColumns(width, np.union1d(self._seen.columns, x.indices))
        return x

    def finish(self) -> MatrixColumns:
        return self._seen

    def transform(self, raw: scipy.sparse.csr_array) -> scipy.sparse.csr_array:
        return self._seen.transform(with_width(raw, self._seen.matrix_width))


@dataclasses.dataclass(frozen=True, eq=False)
class HashedColumns(_MatrixFeaturizer):
    """Folds a matrix of any width into `size` columns. Saved models depend on these rules.

    With h the first output of SplitMix64 from the seed j, column j is added to column h mod `size`,
    or subtracted if h's top bit is set. The signs keep inner products right on average.
    """

    size: int

    @property
    def width(self) -> int:
        return self.size

    def transform(self, inputs: Any) -> scipy.sparse.csr_array:
        x = scipy.sparse.csr_array(inputs, dtype=np.float32)
        hashes = _split_mix(x.indices.astype(np.uint64))
        values = np.where(hashes >> np.uint64(63), -x.data, x.data)
        columns = (hashes % np.uint64(self.size)).astype(np.int32)
        folded = scipy.sparse.csr_array((values, columns, x.indptr.copy()), (x.shape[0], self.size))
        folded.sum_duplicates()
        folded.eliminate_zeros()
        return folded


@dataclasses.dataclass(frozen=True)
class HashedColumnCounter:
    """The `FeatureCounter` for `HashedColumns`, which have nothing to learn."""

    featurizer: HashedColumns

    def add(self, x: Any) -> scipy.sparse.csr_array:
        return self.featurizer.transform(x)

    def finish(self) -> HashedColumns:
        return self.featurizer

    def transform(self, raw: scipy.sparse.csr_array) -> scipy.sparse.csr_array:
        return with_width(raw, self.featurizer.size)


def with_width(x: Any, width: int) -> scipy.sparse.csr_array:
    """The entries of a CSR matrix in one of this width, within which they must lie."""
    return scipy.sparse.csr_array((x.data, x.indices, x.indptr), (x.shape[0], width))


def _split_mix(seeds: np.ndarray) -> np.ndarray:
    mixed = seeds + np.uint64(0x9E3779B97F4A7C15)
    mixed = (mixed ^ (mixed >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    mixed = (mixed ^ (mixed >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return mixed ^ (mixed >> np.uint64(31))
