"""Kernels, for every learner.

A kernel turns rows into what `fit`, `scores` and `predict` take as x:

>>> import hierjax
>>> tree = hierjax.Hierarchy.from_paths(["equal", "unequal"])
>>> x = jnp.array([[0, 0], [0, 1], [1, 0], [1, 1]])
>>> y = tree.encode(["equal", "unequal", "unequal", "equal"])
>>> kernel, learner = rbf(gamma=2.0), hierjax.hm3(tree, c=10.0)
>>> params = hierjax.fit(learner, kernel(x), y, epochs=10).params
>>> tree.decode(hierjax.predict(learner, params, kernel([[0.9, 0.1]], x)))
[['unequal']]
"""

import dataclasses
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike

from hierjax.engine.inputs import as_features, check_matrix
from hierjax.engine.learner import positive
from hierjax.engine.storage import Features, inner_products, kernel_rows, pairwise
from hierjax.errors import HierjaxError, check_count, check_shape
from hierjax.hierarchy.indicators import dense

__all__ = ["Kernel", "custom", "exponential", "linear", "polynomial", "precomputed", "rbf"]

_ROUNDING = 1e-6  # of a squared distance, relative to the squared norms that it comes from


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True, eq=False)
class Kernel:
    """A kernel function K(x, x') with its settings: a pytree, whose settings may be traced."""

    settings: dict[str, Any]
    formula: Callable[..., jax.Array] = dataclasses.field(metadata={"static": True})
    options: tuple[Any, ...] = dataclasses.field(default=(), metadata={"static": True})

    def __call__(self, x: Any, training_rows: Any = None) -> Features:
        """The rows of x for training, or with `training_rows`, for prediction."""
        return kernel_rows(self.matrix(x, training_rows), is_training_set=training_rows is None)

    def matrix(self, x: Any, others: Any = None) -> jax.Array:
        """K between each row of x and each of `others`, or else of x: float[m, n]."""
        x = as_features(x)
        others = x if others is None else as_features(others)
        message = f"x has {x.shape[1]} features, but the training rows have {others.shape[1]}"
        check_shape(x, (x.shape[0], others.shape[1]), message)
        return _checked(_matrix(self, x, others))


def linear() -> Kernel:
    """The linear kernel, K(x, x') = x·x', which gives the same model as x itself."""
    return Kernel({}, inner_products)


def polynomial(*, degree: int = 2, gamma: ArrayLike = 1.0, offset: ArrayLike = 1.0) -> Kernel:
    """The polynomial kernel, K(x, x') = (gamma x·x' + offset)^degree. `degree` is static."""
    check_count("degree", degree)
    if np.ndim(offset) or not (isinstance(offset, jax.core.Tracer) or np.asarray(offset) >= 0):
        raise HierjaxError(f"offset must be one number, at least 0; got {offset}")
    settings = {"gamma": positive("gamma", gamma), "offset": offset}
    return Kernel(settings, _polynomial, (int(degree),))


def rbf(*, gamma: ArrayLike = 1.0) -> Kernel:
    """The Gaussian kernel, K(x, x') = exp(-gamma ‖x - x'‖²)."""
    return Kernel({"gamma": positive("gamma", gamma)}, _rbf)


def exponential(*, gamma: ArrayLike = 1.0) -> Kernel:
    """The exponential kernel, K(x, x') = exp(-gamma ‖x - x'‖)."""
    return Kernel({"gamma": positive("gamma", gamma)}, _exponential)


def custom(function: Callable[..., jax.Array], **settings: ArrayLike) -> Kernel:
    """`function(a, b, **settings)`: any JAX function from two dense vectors to a number.

    It must be symmetric and positive semidefinite. Each pair costs time in proportion to d.
    """
    return Kernel(settings, _custom, (function,))


def precomputed(matrix: Any) -> Features:
    """Rows from their kernel values: [m, m] for training, and [rows, m] for prediction."""
    if isinstance(matrix, jax.core.Tracer):
        check_shape(matrix, (None, None), f"a kernel must be a matrix; got shape {matrix.shape}")
    else:
        matrix = check_matrix(np.asarray(dense(matrix)))
    square = matrix.shape == matrix.shape[::-1]
    return kernel_rows(jnp.asarray(matrix, jnp.float32), is_training_set=square)


@jax.jit
def _matrix(kernel: Kernel, x: Features, others: Features) -> jax.Array:
    return kernel.formula(x, others, *kernel.options, **kernel.settings).astype(jnp.float32)


def _checked(matrix: jax.Array) -> jax.Array:
    if not isinstance(matrix, jax.core.Tracer) and not np.isfinite(matrix).all():
        raise HierjaxError("the kernel gave NaN or infinity; scale the features, or lower gamma")
    return matrix


def _polynomial(
    x: Features, others: Features, degree: int, gamma: jax.Array, offset: jax.Array
) -> jax.Array:
    return (gamma * inner_products(x, others) + offset) ** degree


def _rbf(x: Features, others: Features, gamma: jax.Array) -> jax.Array:
    return jnp.exp(-gamma * _squared_distances(x, others))


def _exponential(x: Features, others: Features, gamma: jax.Array) -> jax.Array:
    return jnp.exp(-gamma * jnp.sqrt(_squared_distances(x, others)))


def _custom(x: Features, others: Features, function: Callable, **settings: jax.Array) -> jax.Array:
    def on_pair(a: jax.Array, b: jax.Array) -> jax.Array:
        value = function(a, b, **settings)
        check_shape(value, (), f"a kernel must give one number; got shape {jnp.shape(value)}")
        return value

    return pairwise(on_pair, x, others)


def _squared_distances(x: Features, others: Features) -> jax.Array:
    norms = x.squared_norms[:, None] + others.squared_norms[None]
    distances = norms - 2 * inner_products(x, others)
    return jnp.where(distances > _ROUNDING * norms, distances, 0)  # a root would magnify it
