"""Theorem 4.1: Σ L² ≤ ‖ω‖² γ_max R², for any ω that meets the margin condition."""

import itertools

import numpy as np
import pytest
import scipy.optimize

import hierjax
from hierjax import Hierarchy
from tests.examples import ancestry, marked, random_tree, slow, valued


def differences(tree, truth, leaves):
    """d and u against each other set of as many leaves."""
    paths = ancestry(tree) * 1.0
    a = paths[truth].sum(axis=0)
    for rival in itertools.combinations(leaves, len(truth)):
        if set(rival) != set(truth):
            b = paths[[*rival]].sum(axis=0)
            yield a - b, np.sign(a) - np.sign(b)


def smallest_comparator(constraints, margins):
    """‖ω‖² for the shortest ω with `constraints @ ω ≥ margins`, by Lawson and Hanson's method."""
    system = np.vstack([constraints.T, margins])
    target = np.eye(len(system))[-1]
    residual = system @ scipy.optimize.nnls(system, target)[0] - target
    omega = -residual[:-1] / residual[-1]
    assert (constraints @ omega >= margins - 1e-6).all()
    return omega @ omega


def squared_losses(learner, x, y, epochs):
    """Trains row by row, since the history holds only an epoch's mean loss."""
    result, total = hierjax.fit(learner, x[:1], y[:1], epochs=0), 0.0
    for row in [*range(len(x))] * epochs:
        result = hierjax.fit(learner, x[[row]], y[[row]], start=result)
        total += float(result.history["loss"][0]) ** 2
    return total


@pytest.mark.parametrize("reading", ["U", slow("M")])
def test_the_bound_holds_for_u_and_with_the_length_of_d_for_m(reading):
    rng, tightest = np.random.default_rng(0), 0
    for _ in range(80):
        tree = random_tree(rng, 7)
        is_leaf = ~np.isin(np.arange(7), tree.parents)
        leaves = np.flatnonzero(is_leaf)
        if len(leaves) < 3 or np.sum(tree.parents < 0) != 2:  # one shape, so one compilation
            continue
        x = rng.normal(size=(3, 4))  # independent rows, so any labels are separable
        labels = [rng.choice(leaves, rng.integers(1, 3), replace=False) for _ in x]
        constraints, margins, longest = [], [], 0
        for row, truth in zip(x, labels, strict=True):
            for d, u in differences(tree, truth, leaves):
                direction = u if reading == "U" else d
                constraints.append(np.outer(row, direction).ravel())
                margins.append(np.sqrt(u @ u))
                longest = max(longest, direction @ direction)
        norm = smallest_comparator(np.array(constraints), np.array(margins))
        learner = hierjax.multihieron(tree, reading=reading, candidates=is_leaf)
        total = squared_losses(learner, x, tree.encode(labels), epochs=8)
        tightest = max(tightest, total / (norm * longest * (x**2).sum(axis=1).max()))
    assert 0.2 < tightest <= 1  # near enough that steps of the wrong size would break it


def test_the_theorem_as_printed_has_a_counterexample():
    tree = Hierarchy.from_parents(
        [-1, 0, 0, 2, 3, 4, 4], ids=["T", "a", "B1", "B2", "B3", "b1", "b2"]
    )
    omega = valued(tree, T=-1 / 3, a=-2 / 3, B1=1 / 3, B2=1 / 3, B3=1 / 3, b1=0.1, b2=0.1)
    truth, score = marked(tree, "b1 b2"), ancestry(tree) @ omega
    for names in ("a", "a b1", "a b2", "a b1 b2"):
        rival = marked(tree, names)
        gamma = hierjax.losses.tree_distance(tree, truth, rival)
        assert score @ truth - score @ rival >= np.sqrt(gamma) - 1e-6

    learner = hierjax.multihieron(tree, candidates=marked(tree, "a b1 b2"))
    total = squared_losses(learner, np.ones((1, 1)), truth[None], epochs=1)
    assert total == pytest.approx(2)
    assert omega @ omega * 2 == pytest.approx(1.817778)
