import dataclasses

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import hierjax
from hierjax import Example, HierjaxError
from hierjax.learners import hieron_update, label_scores, serial_rows, single_label_rows
from tests.examples import (
    FIGURE,
    LEAVES,
    marked,
    random_dag,
    random_problem,
    random_tree,
    slow,
    valued,
)
from tests.learners import loops

A1, A2, B1 = map(FIGURE.index, ["a1", "a2", "b1"])
X = np.float32([3, 4])
W = np.stack([valued(FIGURE, A=1), valued(FIGURE, a1=0.25, b1=0.5)])


def step(learner, label):
    example = Example(
        labels=FIGURE.encode([label])[0],
        specific=marked(FIGURE, label),
        squared_norm=X @ X,
        weight=1.0,
        survey={"candidates": LEAVES},
    )
    return jax.jit(learner.step)(learner, jnp.asarray(X @ W), example, None)


def test_figure_1_takes_six_updates_in_series():
    first = hieron_update(FIGURE, np.zeros(6, np.float32), A1, A2, 1.0)
    np.testing.assert_allclose(first.change, valued(FIGURE, a1=0.707107, a2=-0.707107), atol=1e-6)
    assert np.argmax(label_scores(FIGURE, first.change)) == A1

    second = hieron_update(FIGURE, first.change, B1, A1, 1.0)
    assert second.loss == pytest.approx(2.707107)
    assert np.count_nonzero(first.change) + np.count_nonzero(second.change) == 6
    final = valued(FIGURE, A=-0.676777, B=0.676777, a1=0.030330, a2=-0.707107, b1=0.676777)
    np.testing.assert_allclose(first.change + second.change, final, atol=1e-6)


def test_worked_step():
    assert label_scores(FIGURE, X @ W)[LEAVES].tolist() == [4, 3, 2, 0]
    update = step(hierjax.hieron(FIGURE), "b1")
    assert update.loss == 4
    new = W + np.outer(X, update.change)
    expected = [(0.88, -0.16), (0.12, 0.16), (-0.12, 0.09), (0, 0), (0.12, 0.66), (0, 0)]
    np.testing.assert_allclose(new.T, expected, atol=1e-6)
    np.testing.assert_allclose(label_scores(FIGURE, X @ new)[LEAVES], [2, 2, 4, 1], atol=1e-5)


def test_only_the_batch_version_updates_on_a_correct_prediction():
    assert not step(hierjax.hieron(FIGURE), "a1").change.any()
    update = step(hierjax.hieron(FIGURE, batch=True), "a1")
    assert update.loss == pytest.approx(0.414214, abs=1e-6)
    np.testing.assert_array_equal(np.sign(update.change), valued(FIGURE, a1=1, a2=-1))


@pytest.mark.parametrize("batch", [False, True])
@pytest.mark.parametrize(
    ("make", "most_labels"), [(random_tree, 1), (random_tree, 3), slow(random_dag, 3)]
)
def test_it_equals_a_numpy_loop(batch, make, most_labels):
    tree, x, y = random_problem(1, make=make, most_labels=most_labels)
    x[3], y[5] = 0, False
    learner = hierjax.hieron(tree, batch=batch)
    weights = hierjax.weight_matrix(learner, hierjax.fit(learner, x, y, epochs=2).params)
    np.testing.assert_allclose(weights, loops.hieron(tree, x, y, epochs=2, batch=batch), atol=1e-4)


def test_serial_rows_are_labels_taken_in_turn():
    tree, x, y = random_problem(2)
    rows, single = serial_rows(tree, y)
    assert tree.decode(single) == [[label] for row in tree.decode(y) for label in row]
    learner = hierjax.hieron(tree)
    weights = hierjax.weight_matrix(learner, hierjax.fit(learner, x[rows], single).params)
    np.testing.assert_allclose(weights, loops.hieron(tree, x, y, epochs=1, batch=False), atol=1e-4)


def test_single_label_rows():
    y = FIGURE.encode([["a1", "b1"], ["A", "a2"], [], ["B"]])
    rows, labels = single_label_rows(FIGURE, y)
    assert (rows.tolist(), FIGURE.decode(labels)) == ([1, 3], [["a2"], ["B"]])
    with pytest.raises(HierjaxError, match="exactly one label"):
        single_label_rows(FIGURE, y[:1])


def test_only_labels_of_training_rows_are_candidates():
    x, y = np.eye(3), FIGURE.encode(["a1", "B", "b2"])
    learner = hierjax.hieron(FIGURE)
    scores = hierjax.scores(learner, hierjax.fit(learner, x, y, weights=[1, 1, 0]).params, x)
    np.testing.assert_array_equal(np.isfinite(scores), [marked(FIGURE, "a1 B")] * 3)
    assert (scores[:, A2] == -np.inf).all()

    learner = hierjax.hieron(FIGURE, candidates=LEAVES)
    scores = hierjax.scores(learner, hierjax.fit(learner, x, y).params, x)
    np.testing.assert_array_equal(np.isfinite(scores), [LEAVES] * 3)


@pytest.mark.parametrize(("threshold", "labels"), [(0, ["a1"]), (0.6, ["a1"]), (0.9, ["a1", "a2"])])
def test_predictions_follow_the_threshold_and_hold_the_best_label(threshold, labels):
    learner = dataclasses.replace(hierjax.hieron(FIGURE), settings={"threshold": threshold})
    scores = jnp.float32([[-np.inf, -np.inf, 2, 1, 0, -1]])
    np.testing.assert_array_equal(jax.jit(learner.decode)(learner, scores), FIGURE.encode([labels]))
