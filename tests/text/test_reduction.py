"""Information gain and latent semantic analysis."""

import numpy as np
import pytest
import scipy.sparse
from sklearn.metrics import mutual_info_score

from hierjax import Hierarchy, HierjaxError
from hierjax.text import hierarchical_gain, information_gain, latent_basis
from hierjax.text import weights as gain
from tests.examples import random_problem

TREE, X, Y = random_problem(0, rows=50, nodes=7)


def bits(term, label):
    return mutual_info_score(term != 0, label) / np.log(2) if len(term) else 0


def test_the_worked_example():
    assert information_gain([[1], [1], [1], [0]], [[1], [1], [0], [0]]) == pytest.approx(
        [0.311278], abs=1e-6
    )


@pytest.mark.parametrize("combine", ["sum", "max"])
def test_both_gains_equal_scikit_learns_mutual_information(combine, monkeypatch):
    monkeypatch.setattr(gain, "_CELLS_AT_ONCE", 150)
    x, reduce = scipy.sparse.csr_array(X), getattr(np, combine)
    flat = [reduce([bits(term, label) for label in Y.T]) for term in X.T]
    np.testing.assert_allclose(information_gain(x, Y, combine=combine), flat, atol=1e-9)

    among = [Y[:, parent] | (parent < 0) for parent in TREE.parents]
    nested = [
        reduce([rows.mean() * bits(term[rows], Y[rows, node]) for node, rows in enumerate(among)])
        for term in X.T
    ]
    np.testing.assert_allclose(hierarchical_gain(TREE, x, Y, combine=combine), nested, atol=1e-9)


def test_a_term_for_the_parent_earns_nothing_at_its_children():
    tree = Hierarchy.from_parents([-1, 0, 0])
    x, y = np.array([[1], [1], [0], [0]]), tree.encode([[1], [2], [], []])
    assert hierarchical_gain(tree, x, y) == pytest.approx([1])
    assert information_gain(x, y) == pytest.approx([1 + 2 * 0.311278], abs=1e-5)


def test_the_latent_basis_spans_the_leading_singular_vectors():
    rng = np.random.default_rng(0)
    x = (
        rng.normal(size=(90, 60))
        * 0.9 ** np.arange(60)
        @ np.linalg.qr(rng.normal(size=(60, 60)))[0]
    )
    basis = latent_basis(scipy.sparse.csr_array(x), 5)
    np.testing.assert_allclose(np.abs(np.linalg.svd(x)[2][:5] @ basis), np.eye(5), atol=1e-3)
    with pytest.raises(HierjaxError, match="from 1 to 60 features"):
        latent_basis(x, 61)
