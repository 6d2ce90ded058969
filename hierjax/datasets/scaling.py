"""Dense measurements as feature rows that suit the learners' defaults."""

import numpy as np
import scipy.sparse

_VALUES_AT_ONCE = 1 << 22


def standardised(x: np.ndarray, train: np.ndarray) -> scipy.sparse.csr_array:
    """Centres and scales the columns of x[m, d] by the rows where `train` is true.

    A NaN becomes the column's mean. Columns that are constant in training become 0. The others
    get equal variance, such that the training rows have a mean squared length of 1.
    """
    # In blocks, since images come as bytes, and would take eight times the room as floats.
    step = max(_VALUES_AT_ONCE // x.shape[1], 1)
    blocks = [slice(start, start + step) for start in range(0, len(x), step)]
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
    varies = (least < most) & (squares > 0)
    scale = np.zeros(x.shape[1])
    scale[varies] = np.sqrt(train.sum() / (squares[varies] * varies.sum()))

    values = np.empty(x.shape, np.float32)
    for block in blocks:
        values[block] = np.nan_to_num((x[block] - mean) * scale)
    index = np.int32 if x.size < 2**31 else np.int64
    columns = np.tile(np.arange(x.shape[1], dtype=index), len(x))
    starts = np.arange(len(x) + 1, dtype=index) * x.shape[1]
    matrix = scipy.sparse.csr_array((values.ravel(), columns, starts), x.shape)
    matrix.eliminate_zeros()
    return matrix
