"""The stored rows' scores, against scikit-learn, plain loops, and really leaving a row out."""

import numpy as np
import pytest
import scipy.sparse
from scipy.spatial.distance import cdist
from sklearn.kernel_ridge import KernelRidge
from sklearn.metrics.pairwise import cosine_similarity, rbf_kernel
from sklearn.preprocessing import normalize

from hierjax.exemplars import CONSTANT, Products, Similarity, fit_exemplars
from tests.examples import random_problem

KERNELS = {
    Similarity("cosine", penalty=0.5): cosine_similarity,
    Similarity("rbf", 0.7, penalty=0.1): lambda a, b: rbf_kernel(
        *map(normalize, (a, b)), gamma=0.7
    ),
    Similarity("exponential", 0.4, unit=False): lambda a, b: np.exp(-0.4 * cdist(a, b)),
}


def problem(rows=50):
    _, x, y = random_problem(0, rows=rows)
    return abs(x), y, np.random.default_rng(0).uniform(0.5, 2, rows)


@pytest.mark.parametrize("form", [np.asarray, scipy.sparse.csr_array])
@pytest.mark.parametrize("similarity", KERNELS, ids=lambda similarity: similarity.kernel)
def test_the_four_scores_follow_their_definitions(similarity, form):
    x, y, weights = problem()
    (new, x), y, weights = np.split(x, [5]), y[5:], weights[5:]
    masses = y * weights[:, None]
    ridge, votes, nearest, centroid = np.moveaxis(
        fit_exemplars(similarity, form(x), weights, masses)[0].scores(form(new)), -1, 0
    )
    alike, among = KERNELS[similarity](new, x), KERNELS[similarity](x, x)
    theirs = KernelRidge(alpha=similarity.penalty, kernel="precomputed")
    theirs.fit(among + CONSTANT, y.astype(float), sample_weight=weights)
    np.testing.assert_allclose(ridge, theirs.predict(alike + CONSTANT), atol=2e-4)
    for row, node in np.ndindex(ridge.shape):
        voters = np.argsort(-alike[row])[:30]
        share = np.average(y[voters, node], weights=weights[voters] * alike[row, voters] ** 3)
        mass = masses[:, node]
        cosine = alike[row] @ mass / np.sqrt(mass @ among @ mass) if mass.any() else 0
        expected = [share, alike[row, y[:, node]].max(initial=0), cosine]
        found = [scores[row, node] for scores in (votes, nearest, centroid)]
        np.testing.assert_allclose(found, expected, atol=1e-4)


@pytest.mark.parametrize("similarity", KERNELS, ids=lambda similarity: similarity.kernel)
def test_leave_one_out_equals_training_without_the_row(similarity):
    x, y, weights = problem()
    y[:, 0] = np.arange(len(y)) == 3  # a node that only one row has
    masses = y * weights[:, None]
    _, left_out = fit_exemplars(similarity, x, weights, masses)
    for row in range(6):
        others = np.arange(len(x)) != row
        store, _ = fit_exemplars(similarity, x[others], weights[others], masses[others])
        np.testing.assert_allclose(left_out[row], store.scores(x[[row]])[0], atol=5e-4)


def test_products_over_common_and_rare_columns():
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(200, 60)) * (rng.random((200, 60)) < np.geomspace(0.002, 0.9, 60))
    found = Products(scipy.sparse.csr_array(rows)).of(scipy.sparse.csr_array(rows[:9]))
    np.testing.assert_allclose(found, rows[:9] @ rows.T, atol=1e-5)
