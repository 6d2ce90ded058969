"""Ridge regression by steps, and on random features, against NumPy's solutions."""

import jax
import numpy as np
import pytest

import hierjax
from hierjax import random_features
from hierjax.learners.ridge import ridge
from tests.examples import random_problem


@pytest.mark.parametrize("block_size", [1, 8])
def test_the_steps_reach_the_normal_equations_solution(block_size):
    tree, x, y = random_problem(0, rows=40)
    learner, weights = ridge(tree, c=0.5), np.arange(40) % 3
    options = {"weights": weights, "key": jax.random.key(0), "block_size": block_size}
    result = hierjax.fit(learner, x, y, tol=1e-6, **options)
    expected = np.linalg.solve((x.T * weights) @ x + 2 * np.eye(x.shape[1]), (x.T * weights) @ y)
    assert result.converged
    np.testing.assert_allclose(hierjax.weight_matrix(learner, result.params), expected, atol=2e-3)


def test_on_signs_and_children_it_is_hrls():
    tree, x, y = random_problem(1, rows=40)
    stepping, solving = ridge(tree, off=-1.0, touches="children"), hierjax.hrls(tree)
    found = hierjax.fit(stepping, x, y, tol=1e-6, key=jax.random.key(0)).params
    np.testing.assert_allclose(found.weights, hierjax.fit(solving, x, y).params.weights, atol=3e-3)


@pytest.mark.parametrize("lean", [0.0, 0.65])
def test_random_features_learn_what_no_line_separates(lean):
    random = np.random.default_rng(0)
    x = np.float32(random.normal(size=(1500, 3)) * 1000 + 5000)
    y, weights = ((x[:, :1] > 5000) ^ (x[:, 1:2] > 5000)), np.float32(np.arange(1500) < 1200)
    noise = tuple(np.float32(random.normal(size=shape)) for shape in ((3, 64), (1, 64), 64))
    features = random_features.fit_random_features(x, y, weights, noise, lean)
    found = random_features.solve_ridge(
        *random_features.normal_equations(features, x, y, weights, 0.5), 0.1
    )
    z = np.pad(np.float64(features.transform(x)), [(0, 0), (0, 1)], constant_values=0.5)
    expected = np.linalg.solve(z[:1200].T @ z[:1200] + 0.1 * np.eye(65), z[:1200].T @ y[:1200])
    np.testing.assert_allclose(z @ found, z @ expected, atol=2e-3)
    assert np.mean((z @ found > 0.5)[1200:] == y[1200:]) > 0.85

    unseen = random_features.fit_random_features(
        x, y ^ (weights == 0)[:, None], weights, noise, lean
    )
    np.testing.assert_array_equal(unseen.directions, features.directions)
