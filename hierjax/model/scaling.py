"""Centring and scaling dense columns, so that rows suit the learners' defaults."""

import numpy as np

_VALUES_AT_ONCE = 1 << 22


def row_blocks(rows: int, width: int) -> list[slice]:
    """Images come as bytes, and would take eight times the room if all became floats at once."""
    step = max(_VALUES_AT_ONCE // max(width, 1), 1)
    return [slice(start, start + step) for start in range(0, rows, step)]


def moments(x: np.ndarray, train: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mean and variance of each column of x[m, d], over the rows where `train` is true.

    A NaN counts as the mean. The variance of a constant column is exactly 0.
    """
    blocks = row_blocks(*x.shape)
    known, total, squares = np.zeros((3, x.shape[1]))
    least, most = np.full(x.shape[1], np.inf), np.full(x.shape[1], -np.inf)
    for block in blocks:
        rows = x[block][train[block]].astype(float)
        known += np.sum(~np.isnan(rows), axis=0)
        total += np.nansum(rows, axis=0)
        least = np.fmin(least, np.fmin.reduce(rows, axis=0, initial=np.inf))
        most = np.fmax(most, np.fmax.reduce(rows, axis=0, initial=-np.inf))
    mean = total / np.maximum(known, 1)
    for block in blocks:
        squares += np.nansum((x[block][train[block]] - mean) ** 2, axis=0)
    return mean, np.where(least < most, squares / max(train.sum(), 1), 0)


def unit_scale(variance: np.ndarray, nominal_variance: np.ndarray) -> np.ndarray:
    """Factors that give centred rows a mean squared length of 1. A constant column gets 0.

    Each is in proportion to one over the root of the column's nominal variance.
    """
    varies, scale = variance > 0, np.zeros(len(variance))
    total = np.sum(variance[varies] / nominal_variance[varies])
    scale[varies] = 1 / np.sqrt(nominal_variance[varies] * total)
    return scale
