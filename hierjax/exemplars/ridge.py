"""Kernel ridge regression, with each row's prediction from all the others."""

import numpy as np

CONSTANT = 0.25  # added to the kernel, which gives each node a bias
_LEAST_PENALTY = 1e-6  # for each row; float32 cannot factorise with less


def leave_one_out(
    kernel: np.ndarray, targets: np.ndarray, penalties: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The coefficients A⁻¹ t, and the predictions t - A⁻¹ t / diag(A⁻¹), each float[n, k].

    A is the kernel matrix [n, n], which is overwritten, plus the constant and diag(penalties).
    """
    from scipy.linalg import blas, lapack  # slow to import

    kernel += CONSTANT
    kernel[np.diag_indices(len(kernel))] += np.maximum(penalties, _LEAST_PENALTY * len(kernel))
    factor, failure = lapack.spotrf(kernel.T, lower=True, overwrite_a=True)
    if failure:
        raise np.linalg.LinAlgError("the kernel matrix is not positive definite")
    inverse = lapack.strtri(factor, lower=True, overwrite_c=True)[0]
    halfway = blas.strmm(1, inverse, targets, lower=True)
    coefficients = blas.strmm(1, inverse, halfway, lower=True, trans_a=True, overwrite_b=True)
    diagonal = np.einsum("ij,ij->j", inverse, inverse)
    return np.ascontiguousarray(coefficients), targets - coefficients / diagonal[:, None]
