"""A model's kernel, with the training rows that it compares new ones to."""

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
from hierjax.hierarchy.row_blocks import dense

NAMED: dict[str, Callable[..., kernels.Kernel]] = {
    factory.__name__: factory
    for factory in (kernels.linear, kernels.polynomial, kernels.rbf, kernels.exponential)
}


@dataclasses.dataclass(frozen=True, eq=False)
class Support:
    """`kernel` is a name, or a user's own `Kernel`. A precomputed one has no `rows`."""

    kernel: str | kernels.Kernel
    arguments: dict[str, Any]
    rows: Any

    @classmethod
    def of(cls, kernel: Any, x: Any, given: dict[str, Any]) -> Self:
        """For these training rows, with all the arguments that `given` leaves open."""
        if not callable(kernel):
            check_choice("kernel", kernel, [*NAMED, "precomputed"])
        elif not isinstance(kernel, kernels.Kernel):
            kernel = kernels.custom(kernel)
        parameters = inspect.signature(NAMED[kernel]).parameters if kernel in NAMED else {}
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
            kernel = NAMED[kernel](**self.arguments)
        others = None if x is self.rows else _filled_up(x)
        return np.asarray(kernel.matrix(self._features, others)).T[: x.shape[0]]

    @functools.cached_property
    def _features(self) -> Features:
        return as_features(self.rows)


def _filled_up(x: Any) -> Features:
    """With empty rows, so that few sizes are compiled."""
    x = x.tocsr() if scipy.sparse.issparse(x) else np.asarray(x)
    return as_features(in_room(x, xla.bucket(x.shape[0]), 0))


def _typical_gamma(kernel: str, x: Any) -> float:
    """One over the mean of what gamma multiplies."""
    squared_norm = float((x.astype(float) ** 2).sum() / x.shape[0])
    squared_distance = max(2 * (squared_norm - float(np.sum(x.mean(axis=0, dtype=float) ** 2))), 0)
    scales = {"rbf": squared_distance, "exponential": squared_distance**0.5}
    scale = scales.get(kernel, squared_norm)
    return 1 / scale if scale > 1e-6 * min(squared_norm, 1) else 1.0
