"""`fit` with a callback goes through the same epochs as the compiled loop."""

import jax
import numpy as np
import pytest

import hierjax
from tests.examples import random_problem

TREE, X, Y = random_problem(0)
LEARNER, KEY = hierjax.hsvm(TREE), jax.random.key(0)


def test_each_epoch_is_reported_with_its_figures_and_parameters():
    seen = []

    def note(progress):
        seen.append((progress.epoch, progress.figures["gap"], progress.params))

    result = hierjax.fit(LEARNER, X, Y, key=KEY, epochs=50, tol=0.05, on_epoch=note)
    compiled = hierjax.fit(LEARNER, X, Y, key=KEY, epochs=50, tol=0.05)
    epochs, gaps, params = zip(*seen, strict=True)
    assert result.converged
    assert 2 < len(epochs) == result.epochs == compiled.epochs
    assert epochs == tuple(range(1, len(epochs) + 1))
    np.testing.assert_allclose(gaps, compiled.history["gap"][: len(gaps)], rtol=1e-3)
    np.testing.assert_allclose(result.history["gap"], gaps, rtol=1e-6)
    np.testing.assert_allclose(params[-1].weights, compiled.params.weights, atol=1e-5)
    second = hierjax.fit(LEARNER, X, Y, key=KEY, epochs=50, tol=gaps[1] * 1.001)
    np.testing.assert_allclose(params[1].weights, second.params.weights, atol=1e-5)


def test_it_is_refused_where_it_could_not_be_called():
    with pytest.raises(hierjax.HierjaxError, match="on_epoch cannot be used under jit"):
        jax.jit(lambda key: hierjax.fit(LEARNER, X, Y, key=key, on_epoch=print))(KEY)
