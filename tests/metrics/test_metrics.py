import functools

import jax
import numpy as np
import pytest
import sklearn.metrics

from hierjax import HierjaxError, metrics
from tests.examples import FIGURE, marked, random_problem

ALL = [getattr(metrics, name) for name in metrics.__all__]
TREE, _, TRUTH = random_problem(0, rows=60)
TRUTH[:, np.argmax(TREE.depths)] = False  # a node that is never true
RNG = np.random.default_rng(0)
SCORES = np.round(TRUTH + RNG.normal(size=TRUTH.shape), 1).astype(np.float32)  # with ties
PREDICTED = SCORES > 0.7
WEIGHTS = RNG.integers(0, 4, len(TRUTH))


@pytest.mark.parametrize("weights", [None, WEIGHTS])
@pytest.mark.parametrize("average", ["micro", "macro"])
@pytest.mark.parametrize("name", ["precision", "recall", "f1"])
def test_counts_equal_scikit_learns(name, average, weights):
    nodes = np.flatnonzero(TRUTH.any(axis=0)) if average == "macro" else None
    expected = getattr(sklearn.metrics, f"{name}_score")(
        TRUTH, PREDICTED, labels=nodes, average=average, sample_weight=weights
    )
    metric = getattr(metrics, f"{average}_{name}")
    assert metric(TREE, TRUTH, PREDICTED, weights=weights) == pytest.approx(expected)


def test_levelwise_f1_is_micro_f1_at_each_depth():
    expected = [
        sklearn.metrics.f1_score(TRUTH[:, level].ravel(), PREDICTED[:, level].ravel())
        for level in (TREE.depths == depth for depth in range(1, TREE.depths.max() + 1))
    ]
    np.testing.assert_allclose(metrics.levelwise_f1(TREE, TRUTH, PREDICTED), expected, rtol=1e-6)


@pytest.mark.parametrize("weights", [None, WEIGHTS])
def test_average_precision_equals_scikit_learns(weights):
    expected = sklearn.metrics.average_precision_score(
        TRUTH, SCORES, average="micro", sample_weight=weights
    )
    found = metrics.average_precision(TREE, TRUTH, SCORES, weights=weights)
    assert found == pytest.approx(expected, rel=1e-5)


def test_worked_example_of_closed_label_sets():
    pair = FIGURE.encode([["a1", "b1"]]), FIGURE.encode([["a1", "a2", "b2"]])
    assert metrics.micro_precision(FIGURE, *pair) == pytest.approx(3 / 5)
    assert metrics.micro_recall(FIGURE, *pair) == pytest.approx(3 / 4)
    assert metrics.micro_f1(FIGURE, *pair) == pytest.approx(2 / 3)


def test_truncated_f1_gives_no_credit_for_ancestors():
    truth = np.stack([marked(FIGURE, "A a1 B b1"), marked(FIGURE, "A a2")])
    scores = np.tile(np.float32([-np.inf, -np.inf, 2, 1, 0, -1]), (2, 1))
    assert metrics.truncated_f1(FIGURE, truth, scores) == pytest.approx(1 / 3)


@pytest.mark.parametrize("metric", ALL)
def test_laws_of_every_metric(metric):
    measure = functools.partial(metric, TREE)
    other = PREDICTED.astype(np.float32)
    weighted = measure(TRUTH, other, weights=WEIGHTS)
    repeated = measure(*(np.repeat(array, WEIGHTS, axis=0) for array in (TRUTH, other)))
    np.testing.assert_allclose(weighted, repeated, rtol=1e-5)

    batch = np.stack([TRUTH, TRUTH[::-1]]), np.stack([other, other])
    np.testing.assert_allclose(measure(*batch), jax.jit(jax.vmap(measure))(*batch), rtol=1e-5)

    assert not measure(np.zeros_like(TRUTH), np.zeros_like(other)).any()
    with pytest.raises(HierjaxError, match="shape"):
        measure(TRUTH, other[:1])
    with pytest.raises(HierjaxError, match="weights has shape"):
        measure(TRUTH, other, weights=WEIGHTS[:3])
