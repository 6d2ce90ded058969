"""Latent semantic analysis, which merges the terms that occur together."""

from typing import Any

import numpy as np
from scipy.sparse import issparse

from hierjax.errors import HierjaxError

_SPARE_DIRECTIONS = 20
_POWER_ITERATIONS = 2


def latent_basis(x: Any, size: int) -> np.ndarray:
    """float32[d, size]: the leading right singular vectors of x, so `x @ basis` are the features.

    They come from a seeded random subspace, refined by power iterations. ARPACK takes minutes for a
    thousand of them. The last ones are approximate, but span nearly as much of x.
    """
    import scipy.linalg  # slow to import

    x = (x if issparse(x) else np.asarray(x)).astype(np.float32)
    if not isinstance(size, int | np.integer) or not 1 <= size <= min(x.shape):
        raise HierjaxError(
            f"latent semantic analysis of {x.shape[0]:,} rows and {x.shape[1]:,} features gives "
            f"from 1 to {min(x.shape):,} features; got {size!r}"
        )
    width = min(size + _SPARE_DIRECTIONS, *x.shape)
    image = np.random.default_rng(0).standard_normal((x.shape[0], width), np.float32)
    for _ in range(1 + _POWER_ITERATIONS):
        basis = scipy.linalg.qr(x.T @ image, mode="economic", overwrite_a=True)[0]
        image = x @ basis
    rotation = np.linalg.eigh(image.T @ image)[1][:, ::-1]
    return basis @ rotation[:, :size]
