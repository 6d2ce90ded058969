"""Tiles, chunks and pruning, against the plain row path."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import scipy.sparse

import hierjax
from hierjax import HierjaxError
from hierjax.engine import chunks, plans, predict
from tests.examples import assert_close, random_problem, slow

KEY = jax.random.key(0)
WIDE = hierjax.datasets.synthetic(rows=120, nodes=300, depth=4, features=60, words=9, dag=0.05)
TREE, X, Y = WIDE.hierarchy, WIDE.train_inputs, WIDE.train_y
WEIGHTS = np.float32(np.arange(len(Y)) % 4) / 2
TOP_DOWN = pytest.mark.parametrize("factory", [hierjax.hsvm, slow(hierjax.crf), slow(hierjax.hrls)])

cpu_only = pytest.mark.skipif(jax.default_backend() != "cpu", reason="accelerators take blocks")


@cpu_only
@TOP_DOWN
def test_tiles_learn_what_whole_rows_do(factory, monkeypatch):
    fit = functools.partial(hierjax.fit, factory(TREE), X, key=KEY, weights=WEIGHTS, tol=0.0)
    tiled = fit(scipy.sparse.csr_array(hierjax.hierarchy.most_specific(TREE, Y)), epochs=2)
    monkeypatch.setattr(plans, "NODES_FOR_TILES", 1000)
    whole = fit(Y, epochs=2)
    assert (tiled.state.form, whole.state.form) == ("tiles", "rows")
    assert_close((tiled.params, tiled.history), (whole.params, whole.history))
    assert all(leaf.size < Y.size / 2 for leaf in jax.tree.leaves(tiled.state.memory))


@pytest.mark.slow
@cpu_only
def test_tiles_go_on_and_sweep():
    def fit(c, y=Y, **options):
        return hierjax.fit(hierjax.hsvm(TREE, c=c), X, y, key=KEY, **options)

    first = fit(1.0)
    assert_close(fit(1.0, start=first).params, fit(1.0, epochs=2).params)
    swept = jax.vmap(lambda c: fit(c, start=first).params.weights)(jnp.array([0.3, 1.0]))
    assert_close(swept[0], fit(0.3, start=first).params.weights)
    with pytest.raises(HierjaxError, match="their labels"):
        fit(1.0, Y & (np.arange(len(Y)) > 9)[:, None], start=first)
    with pytest.raises(HierjaxError, match="in tiles"):
        jax.jit(lambda y: fit(1.0, y, start=first))(Y)


@cpu_only
@TOP_DOWN
def test_pruning_predicts_what_all_scores_do(factory):
    learner = factory(TREE, c=30.0)
    params = hierjax.fit(learner, X, Y, key=KEY, tol=0.0, epochs=2).params
    scores = hierjax.scores(learner, params, X)
    expected = learner.decode(learner, scores)
    assert expected.sum() > 3 * len(Y)
    np.testing.assert_array_equal(hierjax.predict(learner, params, X), expected)
    pruned = np.asarray(predict.scores_to_decode(learner, params, hierjax.as_features(X)))
    is_scored = pruned > -np.inf
    assert is_scored.mean() < 0.2
    np.testing.assert_allclose(pruned[is_scored], np.asarray(scores)[is_scored], atol=1e-5)


def test_many_rows_are_predicted_in_parts(monkeypatch):
    learner = hierjax.hm3(TREE, c=30.0)
    params = hierjax.fit(learner, X, Y).params
    expected = hierjax.predict(learner, params, X)
    monkeypatch.setattr(predict, "_CELLS_AT_ONCE", 16 * len(TREE))
    np.testing.assert_array_equal(hierjax.predict(learner, params, X), expected)


SMALL, DENSE, LABELS = random_problem(0, rows=50)
SPARSE = scipy.sparse.csr_array(DENSE), scipy.sparse.csr_array(LABELS)


@pytest.fixture
def in_chunks(monkeypatch):
    def fit(*arguments, **options):
        with monkeypatch.context() as patch:
            patch.setattr(plans, "DENSE_CELLS", 0)
            patch.setattr(chunks, "_MOST_ROWS", 16)
            result = hierjax.fit(*arguments, **options)
        assert result.state.form == "chunks"
        return result

    return fit


@cpu_only
@pytest.mark.parametrize(
    "learner",
    [
        hierjax.hm3(SMALL),
        slow(hierjax.crf(SMALL, normalisation="global")),
        slow(hierjax.multihieron(SMALL, batch=True)),
    ],
    ids=["hm3", "crf_global", "multihieron_batch"],
)
def test_chunks_learn_what_all_rows_at_once_do(learner, in_chunks):
    options = {"epochs": 3, "tol": 0.0, "weights": np.arange(50) % 3}
    chunked, whole = (
        in_chunks(learner, *SPARSE, **options),
        hierjax.fit(learner, *SPARSE, **options),
    )
    assert_close((chunked.params, chunked.history), (whole.params, whole.history))


@pytest.mark.slow
def test_chunks_keep_only_the_marginals_that_differ_from_the_truth(in_chunks):
    learner = hierjax.hm3(SMALL, c=10.0)
    kept = in_chunks(learner, *SPARSE, epochs=2, block_size=1).state.memory.values()
    marginals = np.asarray(hierjax.fit(learner, *SPARSE, epochs=2, block_size=1).state.memory)
    assert_close(np.concatenate([values for _, values in kept]), marginals[marginals != LABELS])


def test_shuffled_chunks_converge_and_go_on(in_chunks):
    fit = functools.partial(in_chunks, hierjax.hm3(SMALL), SPARSE[0], key=KEY)
    first = fit(LABELS)
    assert_close(fit(LABELS, start=first).params, fit(LABELS, epochs=2).params)
    assert_close(first.params, fit(LABELS).params)  # going on has left it as it was
    assert fit(LABELS, tol=0.02).converged
    with pytest.raises(HierjaxError, match="same learner, rows and labels"):
        fit(LABELS[::-1], start=first)
