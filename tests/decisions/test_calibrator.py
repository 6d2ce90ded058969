import chex
import jax
import numpy as np
import pytest
from scipy.special import expit

from hierjax import Hierarchy
from hierjax.decisions import calibration
from hierjax.decisions.calibration import evidence, fit_calibrator, probabilities, row_counts
from hierjax.decisions.thresholds import decide, fit_rules
from tests.examples import random_dag, random_tree


@pytest.fixture
def few_steps(monkeypatch):
    """For properties that hold for any network, however well it is fitted."""
    monkeypatch.setattr(calibration, "_STEPS", 100)


def calibrated(tree, scores, truth, weights=None):
    counts = row_counts(truth)
    behind = np.tile(counts, (len(truth), 1))
    weights = np.ones(len(truth), np.float32) if weights is None else weights
    return fit_calibrator(tree, np.float32(scores), truth, weights, counts, behind, seed=0)


def test_the_evidence_equals_a_plain_loop():
    rng = np.random.default_rng(0)
    tree = random_tree(rng, 9)
    scores, counts = rng.integers(-4, 5, (4, 9)) / 2, rng.integers(50, size=(4, 10))
    found = np.asarray(evidence(tree, scores[..., None], counts))
    parents, depths = tree.parents, tree.depths
    for row, node in np.ndindex(scores.shape):
        own, parent, others = scores[row], parents[node], np.arange(9) != node
        expected = [
            own[node],
            own[parent] if parent >= 0 else 3,
            own[parents == node].max(initial=-3),
            own[(parents == parent) & others].max(initial=-3),
            own[(depths == depths[node]) & others].max(initial=-3),
            np.log1p(own[depths == depths[node]].clip(0).sum()),
            np.log1p(counts[row, node]) / 4 - 1,
            np.log((1 + counts[row, node]) / (1 + counts[row, parent])) / 2 + 1,
            np.log(depths[node]),
            np.log1p(np.sum(parents == node)),
            np.log(np.sum(parents == parent)) - 1,
        ]
        np.testing.assert_allclose(found[row, node], expected, atol=1e-5)


def test_it_recovers_known_probabilities_from_distorted_scores():
    rng, tree = np.random.default_rng(0), Hierarchy.from_parents([-1] * 8)
    log_odds = 2 * rng.normal(size=(4000, 8)) - np.linspace(0, 4, 8)
    truth = rng.random(log_odds.shape) < expit(log_odds)
    scores = np.stack([np.tanh(log_odds / 5) * 100 + 7, rng.normal(size=truth.shape)], axis=-1)
    found = probabilities(tree, calibrated(tree, scores[:3000], truth[:3000]), scores[3000:])
    assert np.abs(found - expit(log_odds[3000:])).mean() < 0.02


def test_weights_change_the_base_rate():
    tree, truth = Hierarchy.from_parents([-1]), np.arange(1000)[:, None] < 500
    scores, weights = np.zeros((1000, 1, 1)), np.where(truth[:, 0], 3, 1)
    found = probabilities(tree, calibrated(tree, scores, truth, weights), scores[:1])
    assert found.item() == pytest.approx(0.75, abs=0.02)


def test_no_child_is_above_any_parent_even_for_wild_scores(few_steps):
    rng = np.random.default_rng(0)
    tree = random_dag(rng, 10)
    truth = tree.encode(rng.integers(10, size=(200, 2)))
    calibrator = calibrated(tree, (truth + rng.normal(size=truth.shape))[..., None], truth)
    wild = rng.choice([-np.inf, -1e9, 0, 1, 1e9], (50, 10, 1))
    found = probabilities(tree, calibrator, wild)
    assert ((found >= 0) & (found <= 1)).all()
    assert (found[:, tree.edges.parents] >= found[:, tree.edges.children]).all()


@pytest.mark.slow
def test_64_bit_mode_changes_neither_types_nor_values(few_steps):
    rng = np.random.default_rng(0)
    tree = random_dag(rng, 10)
    truth = tree.encode(rng.integers(10, size=(200, 2)))
    scores, weights = (truth + rng.normal(size=truth.shape))[..., None], np.ones(len(truth))

    def applied(calibrator):
        found = probabilities(tree, calibrator, scores)
        rules = fit_rules(tree, np.float64(found), truth, weights, truth.any(axis=0))
        grown = (
            calibrator.with_rows(np.ones(12)),
            rules["macro"].with_nodes(np.arange(11) == 10, np.arange(11.0)),
        )
        return found, rules, grown, decide(tree, rules["balanced"], found)

    calibrator = calibrated(tree, scores, truth, weights)
    expected = calibrator, applied(calibrator)
    with jax.enable_x64(True):
        found = calibrated(tree, scores, truth, weights), applied(calibrator)
    assert {leaf.dtype.name for leaf in jax.tree.leaves(found)} == {"float32", "bool"}
    chex.assert_trees_all_close(found, expected, atol=1e-4)
