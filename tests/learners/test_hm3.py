import itertools

import jax
import numpy as np
import pytest

import hierjax
from hierjax import Hierarchy, HierjaxError
from hierjax.learners import edge_marginals, line_search, update_direction
from tests.examples import is_closed, random_problem, random_tree, slow, valid_labelings
from tests.learners import loops

TREE = Hierarchy.from_parents([-1, -1, 0, 0], ids=[1, 2, 3, 4])
X = np.array([(1, 0, 0), (0, 1, 0), (0, 0, 1), (1, 1, 0), (0, 1, 1), (1, 0, 1)])
Y = TREE.encode([[1, 3], [1, 4], [2], [1, 3, 4], [1, 2, 4], []])


# From a general solver on the dual with one variable for each row and valid labeling.
@pytest.mark.parametrize(
    ("loss", "scaling", "c", "optimum"),
    [
        ("hamming", "uniform", 0.1, 1.77380435),
        ("hamming", "uniform", 1, 7.08152174),
        ("edge", "uniform", 0.1, 1.24545455),
        ("edge", "uniform", 1, 4.82161742),
        ("edge", "sibling", 0.1, 0.38937500),
        ("edge", "sibling", 1, 1.07604167),
        ("edge", "subtree", 0.1, 0.27500000),
        ("edge", "subtree", 1, 0.46100000),
    ],
)
def test_it_reaches_the_brute_force_optima(loss, scaling, c, optimum):
    learner = hierjax.hm3(TREE, c=c, loss=loss, scaling=scaling)
    result = hierjax.fit(learner, X, Y, epochs=50_000, tol=3e-4)
    primal, dual = (
        np.asarray(result.history[name])[: result.epochs] for name in ("primal", "dual")
    )
    assert result.converged
    assert dual[-1] == pytest.approx(optimum, rel=3e-4)
    assert dual.max() - 1e-4 <= optimum <= primal.min() + 1e-4  # float32, over many epochs
    assert np.diff(dual, prepend=0).min() > -1e-5


OPTIMA_OVER_ALL_LABELINGS = {
    ("hamming", "uniform"): [2.40805085, 8.29551304],
    ("edge", "uniform"): [1.44571429, 5.21246496],
    ("edge", "sibling"): [0.49351010, 1.19865703],
    ("edge", "subtree"): [0.42174987, 0.69902136],
}


@pytest.mark.parametrize(("loss", "scaling"), OPTIMA_OVER_ALL_LABELINGS)
@pytest.mark.parametrize(("steps", "tol"), [slow("plain", 3e-4), ("pairwise", 1e-5)])
def test_over_all_labelings_it_reaches_their_optima(loss, scaling, steps, tol):
    optima = OPTIMA_OVER_ALL_LABELINGS[loss, scaling]
    for c, optimum in zip([0.1, 1], optima, strict=True):
        learner = hierjax.hm3(TREE, c=c, loss=loss, scaling=scaling, labelings="all", steps=steps)
        result = hierjax.fit(learner, X, Y, epochs=50_000, tol=tol)
        assert result.history["dual"][result.epochs - 1] == pytest.approx(optimum, rel=tol + 1e-5)
        marginals = np.asarray(jax.jit(edge_marginals)(learner, result.state))
        assert marginals.min() > -1e-4
        np.testing.assert_allclose(marginals.sum(axis=(2, 3)), 1, atol=1e-5)
        assert is_closed(TREE, hierjax.predict(learner, result.params, X - 0.5))


@pytest.mark.slow
def test_pairwise_steps_close_the_gap_in_fewer_epochs():
    tree, x, y = random_problem(2)
    plain, pairwise = (
        hierjax.fit(hierjax.hm3(tree, steps=steps), x, y, tol=1e-3, epochs=20_000)
        for steps in ("plain", "pairwise")
    )
    assert plain.converged
    assert 3 * pairwise.epochs < plain.epochs
    duals = [np.asarray(result.history["dual"])[: result.epochs] for result in (plain, pairwise)]
    assert duals[0][-1] == pytest.approx(duals[1][-1], rel=1e-3)
    assert np.diff(duals[1]).min() > -1e-3


@pytest.mark.parametrize("labelings", ["closed", "all"])
@pytest.mark.parametrize("seed", [0, 1, slow(2)])
def test_both_directions_have_the_value_of_the_best_labeling(labelings, seed):
    rng = np.random.default_rng(seed)
    tree = random_tree(rng, 8) if seed else Hierarchy.from_parents([-1] * 8)
    every = valid_labelings(tree)
    if labelings == "all":
        states = np.array([*itertools.product([False, True], repeat=9)])  # the root is last
        every = np.hstack([states[:, :8], states[:, :8] & ~states[:, tree.parents], states[:, 8:]])
    for direction in ("dp", "lp"):
        learner = hierjax.hm3(tree, labelings=labelings, direction=direction)
        gradients = rng.normal(size=(20, learner.width))
        found = np.asarray(jax.jit(jax.vmap(update_direction, (None, 0)))(learner, gradients))
        assert {*map(tuple, found)} <= {*map(tuple, every)}
        best = (gradients @ every.T).max(axis=1)
        np.testing.assert_allclose((found * gradients).sum(axis=1), best, atol=1e-5)


@pytest.mark.slow
def test_training_by_linear_programs_climbs_the_same_dual():
    tree, x, y = random_problem(1)
    duals = [
        hierjax.fit(hierjax.hm3(tree, direction=direction), x, y, epochs=3, tol=0).history["dual"]
        for direction in ("dp", "lp")
    ]
    np.testing.assert_allclose(*duals, rtol=0.02)  # ties may fall differently


def test_the_worked_path_to_the_optimum():
    learner = hierjax.hm3(TREE)
    result = hierjax.fit(learner, X, Y, epochs=10_000, tol=0)
    duals = np.asarray(result.history["dual"])[[9, 99, 999]]
    np.testing.assert_allclose(duals, [6.98636, 7.07350, 7.08069], atol=2e-5)
    weights = [
        (-0.548913, 2.320652, -1.679348),
        (-2, 0, 1),
        (1.777174, -0.777174, -1.483696),
        (-0.679348, 1.679348, -0.320652),
    ]
    np.testing.assert_allclose(hierjax.weight_matrix(learner, result.params).T, weights, atol=0.02)


@pytest.mark.parametrize("loss", ["hamming", "edge"])
def test_it_equals_a_numpy_loop_over_edge_marginals(loss):
    tree, x, y = random_problem(5, nodes=7)
    x[3], y[5] = 0, False
    learner = hierjax.hm3(tree, c=0.7, loss=loss)
    result = hierjax.fit(learner, x, y, epochs=2)
    w, marginals = loops.hm3(tree, x, y, epochs=2, c=0.7, loss=loss)
    np.testing.assert_allclose(jax.jit(edge_marginals)(learner, result.state), marginals, atol=1e-4)

    valid = valid_labelings(tree)
    theirs = x @ w @ loops.edge_states(tree, valid).reshape(len(valid), -1).T
    ours = np.asarray(hierjax.scores(learner, result.params, x)) @ valid.T
    np.testing.assert_allclose(ours, theirs - theirs[:, :1], atol=1e-4)
    best = valid[theirs.argmax(axis=1)]
    np.testing.assert_array_equal(hierjax.predict(learner, result.params, x), best)


def test_confidence_is_the_lead_of_the_best_labeling_with_a_node_on():
    tree, _, _ = random_problem(6)
    learner, valid = hierjax.hm3(tree), valid_labelings(tree)
    scores = np.float32(np.random.default_rng(0).normal(size=(20, len(tree))))
    totals = np.asarray(scores @ valid.T)
    leads = [totals[:, on].max(axis=1) - totals[:, ~on].max(axis=1) for on in valid.T]
    found = jax.jit(learner.confidence)(learner, scores)
    np.testing.assert_allclose(np.transpose(found), leads, atol=1e-5)


@pytest.mark.parametrize(
    ("slope", "curvature", "step"), [(1, 4, 0.25), (5, 4, 1), (-1, 4, 0), (1, 0, 1), (0, 0, 0)]
)
def test_line_search(slope, curvature, step):
    assert line_search(slope, curvature) == step


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"c": 0}, "c must be positive"),
        ({"c": np.nan}, "c must be positive"),
        ({"c": [1, 2]}, "jax.vmap"),
        ({"loss": "path"}, "'hamming', 'edge'; got 'path'"),
        ({"scaling": "depth"}, "'uniform', 'sibling', 'subtree'"),
    ],
)
def test_bad_settings(options, message):
    with pytest.raises(HierjaxError, match=message):
        hierjax.hm3(TREE, **options)


def test_other_learners_have_no_edge_marginals():
    learner = hierjax.hsvm(TREE)
    with pytest.raises(HierjaxError, match="only H-M³"):
        edge_marginals(learner, hierjax.fit(learner, X, Y).state)
