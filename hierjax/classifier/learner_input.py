"""From features to what a learner reads: term weights, random features, a bias, a kernel."""

import dataclasses
import functools
import inspect
from collections.abc import Callable
from typing import Any, Self

import numpy as np
import scipy.sparse

from hierjax import kernels, xla
from hierjax.engine.inputs import as_features, in_room
from hierjax.engine.storage import Features
from hierjax.errors import HierjaxError, check_choice, listing
from hierjax.features.fit import KERNEL_OPTIONS, FeatureOptions
from hierjax.hierarchy.indicators import dense
from hierjax.random_features import RandomFeatures
from hierjax.text.weights import TermWeights

KERNELS: dict[str, Callable[..., kernels.Kernel]] = {
    "linear": kernels.linear,
    "polynomial": kernels.polynomial,
    "rbf": kernels.rbf,
    "exponential": kernels.exponential,
}
# Rows of tf-idf have length 1. A larger bias slows the dual solvers and gains no accuracy.
BIAS = 0.5


@dataclasses.dataclass(frozen=True, eq=False)
class SupportRows:
    """A kernel, with the training rows that it compares new ones to.

    Attributes:
        kernel: a name, or a user's own `Kernel`.
        arguments: all those of a named kernel.
        rows: features [n, d], or None if the kernel is precomputed.
    """

    kernel: str | kernels.Kernel
    arguments: dict[str, Any]
    rows: Any

    @classmethod
    def fit(cls, x: Any, options: FeatureOptions) -> Self | None:
        """The kernel that the options ask for, if any, over these training rows."""
        kernel, given = options.kernel, options.given(*KERNEL_OPTIONS)
        if kernel is None:
            return None
        if not callable(kernel):
            check_choice("kernel", kernel, [*KERNELS, "precomputed"])
        elif not isinstance(kernel, kernels.Kernel):
            kernel = kernels.custom(kernel)
        parameters = inspect.signature(KERNELS[kernel]).parameters if kernel in KERNELS else {}
        if unknown := sorted(given.keys() - parameters.keys()):
            raise HierjaxError(f"this kernel has no setting {listing(unknown)}")
        arguments = {name: parameter.default for name, parameter in parameters.items()}
        if "gamma" in arguments:
            arguments["gamma"] = _typical_gamma(kernel, x)
        arguments |= {name: np.asarray(value).tolist() for name, value in given.items()}
        return cls(kernel, arguments, None if kernel == "precomputed" else x)

    def transform(self, x: Any) -> np.ndarray:
        """float[m, n]: the kernel between each row of x and each support row."""
        if self.rows is None:
            return np.asarray(dense(x), np.float32)
        kernel = self.kernel
        if isinstance(kernel, str):
            kernel = KERNELS[kernel](**self.arguments)
        others = None if x is self.rows else _padded(x)
        return np.asarray(kernel.matrix(self._features, others)).T[: x.shape[0]]

    @functools.cached_property
    def _features(self) -> Features:
        return as_features(self.rows)


@dataclasses.dataclass(frozen=True, eq=False)
class LearnerInput:
    """The last steps before a learner.

    Attributes:
        bias: the value of a last, constant column. Under a kernel, its square is added.
        term_weights: the features that the learner reads, with a factor for each. None for all.
        random_features: non-linear features, which it reads in place of dense ones.
        support: a kernel, whose values the learner reads in place of the features.
    """

    bias: float = BIAS
    term_weights: TermWeights | None = None
    support: SupportRows | None = None
    random_features: RandomFeatures | None = None

    @property
    def has_unit_scale(self) -> bool:
        """Whether rows come out with a length of about 1, so that weights fit half precision."""
        return self.term_weights is not None or self.random_features is not None

    def width(self, features: int) -> int:
        """The number of columns that come out, if so many go in."""
        if self.support is not None:
            return features if self.support.rows is None else self.support.rows.shape[0]
        if self.random_features is not None:
            return len(self.random_features.means) + 1
        return (features if self.term_weights is None else len(self.term_weights.columns)) + 1

    def transform(self, x: Any) -> Any:
        """What the learner reads for the features x."""
        if self.support is not None:
            return self.support.transform(x) + np.float32(self.bias**2)
        x = x if self.term_weights is None else self.term_weights.transform(x)
        if self.random_features is not None:
            blocks = xla.by_blocks(self.random_features.transform, np.asarray(dense(x), np.float32))
            x = np.concatenate([block for _, block in blocks])
        if not scipy.sparse.issparse(x):
            return np.hstack([x, np.full((len(x), 1), self.bias, np.float32)])
        # SciPy's own `hstack` would take a fifth of the time to predict one text.
        x = x.tocsr().astype(np.result_type(x.dtype, np.float32), copy=False)
        (rows, width), ends = x.shape, x.indptr[1:]
        values, columns = np.insert(x.data, ends, self.bias), np.insert(x.indices, ends, width)
        starts = x.indptr + np.arange(rows + 1, dtype=x.indptr.dtype)
        return scipy.sparse.csr_array((values, columns, starts), (rows, width + 1))


def _padded(x: Any) -> Features:
    """The rows with empty ones after them, so that few sizes are compiled."""
    x = x.tocsr() if scipy.sparse.issparse(x) else np.asarray(x)
    return as_features(in_room(x, xla.bucket(x.shape[0]), 0))


def _typical_gamma(kernel: str, x: Any) -> float:
    """One over the mean of what gamma multiplies."""
    squared_norm = float((x.astype(float) ** 2).sum() / x.shape[0])
    squared_distance = max(2 * (squared_norm - float(np.sum(x.mean(axis=0, dtype=float) ** 2))), 0)
    scales = {"rbf": squared_distance, "exponential": squared_distance**0.5}
    scale = scales.get(kernel, squared_norm)
    return 1 / scale if scale > 1e-6 * min(squared_norm, 1) else 1.0
