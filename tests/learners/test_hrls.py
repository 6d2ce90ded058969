import numpy as np
import pytest
import scipy.sparse
from sklearn.linear_model import Ridge

import hierjax
from tests.examples import FIGURE, ancestry, random_problem
from tests.learners import loops


@pytest.mark.parametrize("form", [np.asarray, scipy.sparse.csr_array])
@pytest.mark.parametrize("c", [1.0, 5.0])
def test_it_equals_ridge_regression(form, c):
    tree, x, y = random_problem(9)
    importance = np.random.default_rng(0).integers(1, 4, len(y))
    learner = hierjax.hrls(tree, c=c)
    params = hierjax.fit(learner, form(x), y, weights=importance).params
    for node, ours in enumerate(hierjax.weight_matrix(learner, params).T):
        rows = loops.rows_of(tree, y, node, True)
        peer = Ridge(alpha=1 / c, fit_intercept=False)
        peer.fit(np.float64(x[rows]), 2.0 * y[rows, node] - 1, importance[rows])
        np.testing.assert_allclose(ours, peer.coef_, atol=1e-4)


def test_its_decisions_are_those_of_the_original_which_adds_the_query():
    tree, x, y = random_problem(10, rows=60)
    x /= np.linalg.norm(x, axis=1, keepdims=True)
    x, y, queries = x[:40], y[:40], x[40:]
    scores = np.zeros((len(queries), len(tree)))
    for node in range(len(tree)):
        rows = loops.rows_of(tree, y, node, True)
        stored, v = np.float64(x[rows].T), 2.0 * y[rows, node] - 1
        for at, query in enumerate(queries):
            matrix = np.eye(len(query)) + stored @ stored.T + np.outer(query, query)
            scores[at, node] = query @ np.linalg.solve(matrix, stored @ v)
    learner = hierjax.hrls(tree)
    predicted = hierjax.predict(learner, hierjax.fit(learner, x, y).params, queries)
    np.testing.assert_array_equal(predicted, ~((scores <= 0) @ ancestry(tree).T))


def test_a_node_without_rows_stays_off():
    learner = hierjax.hrls(FIGURE)
    params = hierjax.fit(learner, np.ones((1, 1)), FIGURE.encode(["a1"])).params
    assert FIGURE.decode(hierjax.predict(learner, params, np.array([[-1], [0]]))) == [["B"], []]
