import itertools

import numpy as np
import pytest

from hierjax.decisions.thresholds import Rule, decide, f1_thresholds, fit_rules
from tests.examples import FIGURE, is_closed, random_dag, valued
from tests.examples import unoptimised as unoptimised


def expected_f1(probabilities, on, axis=None):
    return np.mean(2 * np.sum(probabilities * on, axis) / np.sum(probabilities + on, axis))


@pytest.mark.parametrize(("share", "axis"), [(0.0, None), (1.0, 0)])
@pytest.mark.parametrize("seed", range(3))
def test_the_thresholds_reach_the_best_of_all_labelings(seed, share, axis):
    probabilities = np.random.default_rng(seed).random((6, 2), np.float32) ** np.array([1, 4])
    cuts = f1_thresholds(probabilities, np.ones(6), np.ones(2, bool), share)
    every = np.reshape([*itertools.product([0, 1], repeat=12)], (-1, 6, 2))
    best = max(expected_f1(probabilities, on, axis) for on in every)
    assert expected_f1(probabilities, probabilities >= cuts[None], axis) == pytest.approx(best)


def test_balanced_lies_between_and_an_unseen_node_gets_the_pooled_cut():
    probabilities = np.random.default_rng(0).random((500, 3)) ** np.array([1, 30, 30]) * [1, 0.3, 1]
    seen = np.array([True, True, False])
    micro, balanced, macro = (
        f1_thresholds(probabilities, np.ones(500), seen, share).tolist()
        for share in (0.0, 0.5, 1.0)
    )
    assert macro[1] < balanced[1] < micro[1] == pytest.approx(micro[0])
    assert macro[2] == pytest.approx(micro[2], abs=0.01)


def test_a_weight_counts_as_copies():
    probabilities, copies = np.random.default_rng(0).random((9, 4)), np.arange(9)
    seen = np.ones(4, bool)
    np.testing.assert_allclose(
        f1_thresholds(probabilities, copies, seen, 0.5),
        f1_thresholds(np.repeat(probabilities, copies, axis=0), np.ones(36), seen, 0.5),
        rtol=1e-5,
    )


@pytest.mark.parametrize("seed", range(3))
def test_any_rule_gives_closed_predictions(seed):
    rng = np.random.default_rng(seed)
    tree, probabilities = random_dag(rng, 12), rng.random((30, 12))
    rule = Rule(rng.random(12) ** 0.3, rng.random(12) < 0.5)
    on = np.asarray(decide(tree, rule, probabilities))
    assert is_closed(tree, on)
    assert on[probabilities >= rule.thresholds].all()
    assert not on.all()


def test_exact_goes_on_to_a_leaf_where_no_training_path_stops():
    truth = FIGURE.encode([["a1"], ["a2"], ["b1"], ["B"]])
    rule = fit_rules(FIGURE, truth * 0.9, truth, np.ones(4), truth.any(axis=0))["exact"]
    unsure = [
        valued(FIGURE, A=0.4, a1=0.1, a2=0.2, B=0.3),
        valued(FIGURE, B=0.9, b1=0.3),
    ]
    assert FIGURE.decode(decide(FIGURE, rule, np.array(unsure))) == [["a2"], ["B"]]
