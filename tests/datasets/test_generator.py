import tracemalloc

import numpy as np
import pytest
import sklearn.linear_model
import sklearn.metrics

from hierjax import HierjaxError
from hierjax.datasets import load, load_dataset, synthetic


def leaf_depths(tree):
    return set(np.delete(tree.depths, tree.edges.parents).tolist())


@pytest.mark.parametrize("ragged", [0, 0.5, 1])
@pytest.mark.parametrize(
    ("nodes", "depth"), [(1, 1), (9, 1), (2, 2), (7, 7), (8, 7), (14, 3), (300, 4), (500, 60)]
)
def test_the_shape_is_as_asked(nodes, depth, ragged):
    data = synthetic(rows=41, nodes=nodes, depth=depth, features=17, ragged=ragged, dag=0.5)
    tree = data.hierarchy
    assert (len(tree), tree.depths.max()) == (nodes, depth)
    assert (data.train_inputs.shape, data.test_y.shape) == ((31, 17), (10, nodes))
    assert ragged or leaf_depths(tree) == {depth}
    y = data.train_y
    assert y.dtype == bool
    assert y.any(axis=1).all()
    assert (y[:, tree.edges.parents] >= y[:, tree.edges.children]).all()
    np.testing.assert_allclose(np.linalg.norm(data.train_inputs.toarray(), axis=1), 1, rtol=1e-6)


def test_each_setting_has_its_effect():
    shape = {"rows": 800, "nodes": 2000, "depth": 4}
    plain = synthetic(**shape, labels=3, words=7)
    assert plain.hierarchy.is_tree
    assert np.mean([*map(len, plain.hierarchy.decode(plain.train_y))]) == pytest.approx(3, abs=0.2)
    assert np.diff(plain.train_inputs.indptr).max() == 7
    assert leaf_depths(synthetic(**shape, ragged=0.3).hierarchy) == {1, 2, 3, 4}
    children = synthetic(**shape, dag=0.25).hierarchy.edges.children
    assert np.mean(np.bincount(children) == 2) == pytest.approx(0.25, abs=0.04)


def test_a_name_gives_the_same_data_and_a_seed_other_data():
    one, same = synthetic(rows=50, dag=0.5, seed=1), load("synthetic:seed=1, rows=50,dag=.5")
    assert not (one.train_inputs != same.train_inputs).nnz
    np.testing.assert_array_equal(one.test_y, same.test_y)
    assert (one.train_inputs != synthetic(rows=50, dag=0.5, seed=2).train_inputs).nnz


@pytest.mark.parametrize(("noise", "least", "most"), [(0.5, 0.85, 1), (1, 0, 0.55)])
def test_a_linear_model_learns_it_unless_it_is_all_noise(noise, least, most):
    data = synthetic(noise=noise, dag=0.2, ragged=0.2)
    ridge = sklearn.linear_model.Ridge().fit(data.train_inputs, data.train_y.astype(float))
    predicted = ridge.predict(data.test_inputs) > 0.4
    assert least < sklearn.metrics.f1_score(data.test_y, predicted, average="micro") <= most


def test_memory_follows_the_entries_and_not_the_shape():
    tracemalloc.start()
    try:
        corpus, _ = load_dataset("synthetic:rows=10000,nodes=10000,features=1000000")
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert corpus.inputs.shape == (10_000, 1_000_000)
    assert peak < 50e6  # a byte for each row and node would be twice that


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ("row=5", "one of 'rows'"),
        ("rows", "rows has no value"),
        ("rows=5.5", "rows must be a whole number"),
        ("rows=3", "from 4 to"),
        ("rows=9,rows=9", "twice"),
        ("nodes=3,depth=4", "depth must be .* to 3"),
        ("noise=nan", "noise must be"),
        ("seed=-1", "seed must be"),
    ],
)
def test_wrong_settings(settings, message):
    with pytest.raises(HierjaxError, match=message):
        load(f"synthetic:{settings}")
