"""From a model's inputs to the feature vectors that its learner sees."""

import dataclasses
import functools
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import scipy.sparse

from hierjax.errors import HierjaxError
from hierjax.features.table import TableEncoder
from hierjax.io.frame import Frame
from hierjax.model.arguments import as_matrix, only_texts
from hierjax.model.embedded import Embedded
from hierjax.model.support import Support
from hierjax.text.hashing import Hashed, HashedTerms
from hierjax.text.tfidf import UNKNOWN, Tfidf, unit_rows, with_rest
from hierjax.text.weights import Emphasis

REST = -1


@dataclasses.dataclass(frozen=True, eq=False)
class UsedColumns:
    """Of a matrix with `width` columns, those that the model reads.

    If the first is `REST`, it holds the length of the others.
    """

    width: int
    columns: np.ndarray

    def keep(self, features: np.ndarray) -> "UsedColumns":
        """With only some of those."""
        return UsedColumns(self.width, self.columns[features])

    def transform(self, x: Any) -> Any:
        """Those columns of x. Time and memory do not depend on the width of a sparse one."""
        if x.shape[1] != self.width:
            raise HierjaxError(f"the model takes {self.width} features, but got {x.shape[1]}")
        if REST in self.columns[:1]:
            x = scipy.sparse.csr_array(x)
            places = np.searchsorted(self.columns, x.indices) * np.isin(x.indices, self.columns)
            return with_rest(x, places, len(self.columns))
        if not scipy.sparse.issparse(x):
            return x[:, self.columns]
        entries = x.tocoo()
        used = np.isin(entries.col, self.columns)
        places = (entries.row[used], np.searchsorted(self.columns, entries.col[used]))
        return scipy.sparse.csr_array((entries.data[used], places), (x.shape[0], len(self.columns)))


Encoder = Tfidf | Embedded | UsedColumns | TableEncoder | Hashed


@dataclasses.dataclass(frozen=True, eq=False)
class Pipeline:
    """An encoder and perhaps a projection, which encode rows; then the steps for the learner.

    That is perhaps a kernel or an emphasis, and a constant that gives each node a bias.
    """

    encoder: Encoder
    constant: float
    basis: np.ndarray | None = None
    support: Support | None = None
    emphasis: Emphasis | None = None

    @property
    def takes_text(self) -> bool:
        """Whether the inputs are texts, and not a matrix or a table."""
        return isinstance(self.encoder, Tfidf | Embedded | HashedTerms)

    @property
    def features(self) -> int:
        """The number of features, with the constant, before any kernel."""
        if self.basis is not None:
            return self.basis.shape[1] + 1
        if isinstance(self.encoder, Hashed):
            return self.encoder.size + 1
        return len(self.feature_names or ()) + 1

    @functools.cached_property
    def feature_names(self) -> Sequence[str] | None:
        """Those of the columns before the constant and any kernel, unless latent or hashed."""
        encoder = self.encoder
        if self.basis is not None or isinstance(encoder, Hashed):
            return None
        if isinstance(encoder, UsedColumns):
            return [UNKNOWN if at == REST else f"feature {at}" for at in encoder.columns.tolist()]
        return encoder.words if isinstance(encoder, Tfidf) else encoder.feature_names

    @property
    def is_dense(self) -> bool:
        """Whether those columns are dense, whatever form the inputs have."""
        if isinstance(self.encoder, Embedded) and self.encoder.tfidf is None:
            return True
        return self.basis is not None or isinstance(self.encoder, TableEncoder)

    @property
    def width(self) -> int:
        """The number of columns that come out."""
        if self.support is None:
            return self.features if self.emphasis is None else len(self.emphasis.columns) + 1
        return self.features - 1 if self.support.rows is None else self.support.rows.shape[0]

    @property
    def table_columns(self) -> list[str]:
        """The names of the columns that it reads, if it reads a table."""
        return [*(self.encoder.names or ())] if isinstance(self.encoder, TableEncoder) else []

    def accepted(self, inputs: Any) -> Any:
        """What has been through `as_inputs`, checked and in the form that the encoder takes.

        Do this before cutting inputs into batches, so that all is reported once, with its row.
        """
        if isinstance(inputs, Frame) and self.takes_text:
            texts = only_texts(inputs)
            inputs = inputs if texts is None else texts
        if isinstance(inputs, list) != self.takes_text:
            other = "a table" if isinstance(inputs, Frame) else "a feature matrix"
            if isinstance(self.encoder, TableEncoder) and self.encoder.names:
                other = "a table"
            kinds = ["texts", other][:: 1 if self.takes_text else -1]
            raise HierjaxError(f"the model was trained on {kinds[0]}, but got {kinds[1]}")
        if isinstance(self.encoder, TableEncoder):
            return self.encoder.matched(inputs)
        return inputs if self.takes_text else as_matrix(inputs)

    def transform(self, inputs: Any) -> Any:
        """Features, or kernel values, for inputs that have been through `as_inputs`."""
        return self.finished(self.encoded(inputs))

    def encoded(self, inputs: Any) -> Any:
        """The same, before they are finished."""
        return self.projected(self.encoder.transform(self.accepted(inputs)))

    def projected(self, x: Any) -> Any:
        """Encoded rows in the latent basis, if there is one. Texts keep a length of 1."""
        if self.basis is None:
            return x
        return unit_rows(x @ self.basis) if self.takes_text else x @ self.basis

    def finished(self, x: Any) -> Any:
        """x with the constant as its last column, which under a kernel adds its square."""
        if self.support is not None:
            return self.support.transform(x) + np.float32(self.constant**2)
        x = x if self.emphasis is None else self.emphasis.transform(x)
        column = np.full((x.shape[0], 1), self.constant, np.float32)
        if scipy.sparse.issparse(x):
            return scipy.sparse.hstack([x, scipy.sparse.csr_array(column)], format="csr")
        return np.hstack([x, column])

    def with_support_rows(self, kept: np.ndarray) -> Self:
        """A kernel pipeline that gives only some of its columns."""
        support, encoder = self.support, self.encoder
        assert support is not None
        if support.rows is None and isinstance(encoder, UsedColumns):
            return dataclasses.replace(self, encoder=encoder.keep(kept))
        support = dataclasses.replace(support, rows=support.rows[kept])
        return dataclasses.replace(self, support=support)
