import jax
import numpy as np
import pytest
from sklearn.svm import LinearSVC

import hierjax
from tests.examples import FIGURE, is_closed, random_problem
from tests.learners import loops

pytestmark = pytest.mark.parametrize("loss", ["hinge", "squared_hinge"])


def objective(w, x, v, c, loss):
    hinge = np.maximum(0, 1 - v * (x @ w))
    return w @ w / 2 + c * np.sum(hinge if loss == "hinge" else hinge**2)


@pytest.mark.parametrize("factory", [hierjax.flat_svm, hierjax.hsvm])
def test_it_reaches_liblinears_objective(factory, loss):
    tree, x, y = random_problem(7, rows=120)
    importance = np.random.default_rng(0).uniform(0.5, 2, len(y))
    learner = factory(tree, c=0.5, loss=loss)
    options = {"tol": 1e-5, "epochs": 5000, "key": jax.random.key(0)}
    result = hierjax.fit(learner, x, y, **options)
    weighted = hierjax.fit(learner, x, y, weights=importance, **options)
    assert result.converged
    ours = np.asarray(hierjax.weight_matrix(learner, result.params))
    ours_weighted = np.asarray(hierjax.weight_matrix(learner, weighted.params))
    total = 0
    for node in range(len(tree)):
        rows = loops.rows_of(tree, y, node, factory is hierjax.hsvm)
        problem = x[rows], np.where(y[rows, node], 1, -1)
        total += (reached := objective(ours[:, node], *problem, 0.5, loss))
        if len(set(problem[1])) == 2:
            peer = LinearSVC(C=0.5, loss=loss, fit_intercept=False, tol=1e-8, max_iter=10**6)
            best = objective(peer.fit(*problem).coef_[0], *problem, 0.5, loss)
            assert reached == pytest.approx(best, rel=3e-4)
            peer.fit(*problem, sample_weight=importance[rows])
            np.testing.assert_allclose(ours_weighted[:, node], peer.coef_[0], atol=0.02)
    assert result.history["primal"][result.epochs - 1] == pytest.approx(total, rel=1e-4)


@pytest.mark.parametrize("factory", [hierjax.flat_svm, hierjax.hsvm])
def test_it_equals_a_numpy_loop(factory, loss):
    tree, x, y = random_problem(8)
    learner = factory(tree, c=2.0, loss=loss)
    params = hierjax.fit(learner, x, y, epochs=2).params
    ours = np.asarray(hierjax.weight_matrix(learner, params))
    for node in range(len(tree)):
        rows = loops.rows_of(tree, y, node, factory is hierjax.hsvm)
        expected = loops.svm(x[rows], np.where(y[rows, node], 1, -1), epochs=2, c=2, loss=loss)
        np.testing.assert_allclose(ours[:, node], expected, atol=1e-4)


def test_only_the_flat_svm_may_violate_the_hierarchy(loss):
    tree, x, y = random_problem(8)
    queries = np.random.default_rng(0).normal(size=(200, x.shape[1]))
    for factory, closed in [(hierjax.flat_svm, False), (hierjax.hsvm, True)]:
        learner = factory(tree, loss=loss)
        params = hierjax.fit(learner, x, y, epochs=2).params
        assert is_closed(tree, hierjax.predict(learner, params, queries)) == closed


def test_nodes_with_one_class_are_constant_and_those_without_rows_are_off(loss):
    x, y = np.eye(2), FIGURE.encode(["a1", "a1"])
    learner = hierjax.hsvm(FIGURE, loss=loss)
    queries = np.array([[-5, -5], [0, 0], [5, 5]])
    predicted = hierjax.predict(learner, hierjax.fit(learner, x, y).params, queries)
    assert FIGURE.decode(predicted) == [["a1"]] * 3
