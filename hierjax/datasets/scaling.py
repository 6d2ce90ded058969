"""Dense measurements as feature rows that suit the learners' defaults."""

import numpy as np
import scipy.sparse

from hierjax.features.table import moments, row_blocks, unit_scale


def standardised(x: np.ndarray, train: np.ndarray) -> scipy.sparse.csr_array:
    """Centres and scales the columns of x[m, d] by the rows where `train` is true.

    A NaN becomes the column's mean. Columns that are constant in training become 0. The others
    get equal variance, such that the training rows have a mean squared length of 1.
    """
    mean, variance = moments(x, train)
    scale = unit_scale(variance, variance)
    values = np.empty(x.shape, np.float32)
    for block in row_blocks(*x.shape):
        values[block] = np.nan_to_num((x[block] - mean) * scale)
    index = np.int32 if x.size < 2**31 else np.int64
    columns = np.tile(np.arange(x.shape[1], dtype=index), len(x))
    starts = np.arange(len(x) + 1, dtype=index) * x.shape[1]
    matrix = scipy.sparse.csr_array((values.ravel(), columns, starts), x.shape)
    matrix.eliminate_zeros()
    return matrix
