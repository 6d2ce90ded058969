"""Labels stay sparse from the user's matrix or the corpus to the learner."""

import dataclasses
import tracemalloc

import numpy as np
import pytest
import scipy.sparse

import hierjax
from hierjax import HierjaxError
from hierjax.hierarchy import indicators
from hierjax.training import linear

DATA = hierjax.datasets.synthetic(rows=40, nodes=15, features=30, dag=0.5)


def test_sparse_decoding_is_the_dense_one(monkeypatch):
    tree, y = DATA.hierarchy, np.random.default_rng(0).integers(-1, 2, (20, 15))  # not closed
    expected = tree.decode(y)
    monkeypatch.setattr(indicators, "CELLS_AT_ONCE", 150)
    assert tree.decode(y) == expected
    for form in (scipy.sparse.csr_array, scipy.sparse.coo_matrix, scipy.sparse.lil_array):
        assert tree.decode(form(y)) == expected


def test_sparse_matrices_that_are_no_indicators():
    twice = scipy.sparse.csr_array(([1, 1], [3, 3], [0] + [2] * 30), (30, 15))
    with pytest.raises(HierjaxError, match="must hold 0 and 1"):
        DATA.hierarchy.decode(twice)
    with pytest.raises(HierjaxError, match="2 in row 0, column 3"):
        hierjax.train(DATA.train_inputs, twice, hierarchy=DATA.hierarchy)
    with pytest.raises(HierjaxError, match=r"must have shape \(30, 15\)"):
        hierjax.train(DATA.train_inputs, twice[:5], hierarchy=DATA.hierarchy)


def test_a_dataset_has_dense_labels_when_asked():
    data = hierjax.datasets.synthetic(rows=40, nodes=15, features=30)
    sparse = data.sparse_train_y
    assert data.train_y is data.train_y
    assert data.train_y.dtype == bool
    np.testing.assert_array_equal(data.train_y, sparse.toarray())
    fewer = dataclasses.replace(data, test_y=data.test_y[:3])
    assert (fewer.sparse_test_y.shape, len(fewer.test_y)) == ((3, 15), 3)


@pytest.mark.slow
def test_nothing_is_dense_on_the_way_to_a_named_learner(monkeypatch):
    class Reached(Exception):
        pass

    def fit(learner, x, y, **options):
        raise Reached(y)

    monkeypatch.setattr(linear, "fit", fit)
    tracemalloc.start()
    data = hierjax.datasets.synthetic(rows=8000, nodes=8000, features=50, words=4)
    repr(data)
    with pytest.raises(Reached) as reached:
        hierjax.train(
            data.train_inputs, data.sparse_train_y, hierarchy=data.hierarchy, learner="hm3"
        )
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 6000 * 8000 / 2
    assert not (reached.value.args[0] != data.sparse_train_y).nnz
