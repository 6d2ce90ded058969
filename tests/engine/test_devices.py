"""One fit on several devices. JAX fixes their number as it starts, so most need a second run."""

import functools

import jax
import numpy as np
import pytest
import scipy.sparse

import hierjax
from hierjax import HierjaxError
from hierjax.engine import plans
from tests.examples import assert_close, on_three_devices, random_problem, slow

TREE, DENSE, Y = random_problem(0, rows=50, nodes=19)
X = scipy.sparse.csr_array(DENSE)
OPTIONS = {"key": jax.random.key(0), "weights": np.float32(np.arange(len(Y)) % 4) / 2}


@on_three_devices
@pytest.mark.parametrize(
    ("factory", "block_size"),
    [(hierjax.flat_svm, 1), slow(hierjax.crf, 1), slow(hierjax.hrls, 1), slow(hierjax.hsvm, 16)],
)
def test_by_nodes_nothing_changes(factory, block_size):
    fit = functools.partial(hierjax.fit, factory(TREE), X, Y, block_size=block_size, **OPTIONS)
    one, three = (fit(shard=shard, epochs=2, tol=0.0) for shard in ("none", "nodes"))
    assert_close((three.params, three.history), (one.params, one.history))
    assert_close(three.state.memory, one.state.memory)
    assert three.params.weights.devices() == {jax.devices()[0]}


@pytest.mark.slow
@on_three_devices
def test_by_tiles_nothing_changes():
    data = hierjax.datasets.synthetic(rows=120, nodes=300, depth=4, features=60, words=9)
    learner = hierjax.hsvm(data.hierarchy)
    fit = functools.partial(hierjax.fit, learner, data.train_inputs, data.train_y, tol=0.0)
    one, three = (fit(shard=shard, epochs=1, key=OPTIONS["key"]) for shard in ("none", "nodes"))
    assert three.state.form == "tiles"
    assert_close((three.params, three.history), (one.params, one.history))
    went_on = [fit(shard="nodes", epochs=1, start=one), fit(shard="none", epochs=1, start=three)]
    assert_close(*(result.params for result in went_on))


@pytest.mark.slow
@on_three_devices
def test_a_large_fit_spreads_by_itself_but_not_under_jit(monkeypatch):
    monkeypatch.setattr(plans, "_WORK_TO_SHARE", 0)
    monkeypatch.setattr(plans, "_COLUMNS_TO_SHARE", 6)
    job = plans.as_job(hierjax.flat_svm(TREE), X, Y, None, None)
    assert len(plans.choose_plan(job, None, None, form=None, is_traced=False).devices) == 3
    fit = functools.partial(hierjax.fit, job.learner, X, Y, **OPTIONS)
    assert_close(fit(start=fit()).params, jax.jit(lambda: fit(epochs=2).params)())


@on_three_devices
@pytest.mark.parametrize(
    ("factory", "block_size"), [(hierjax.hm3, 1), slow(hierjax.hm3, 4), slow(hierjax.crf, 1)]
)
def test_by_examples_the_dual_rises_to_the_same_optimum(factory, block_size):
    fit = functools.partial(hierjax.fit, factory(TREE), X, Y, tol=0.01, **OPTIONS)
    shared = functools.partial(fit, shard="examples", rounds=2, block_size=block_size)
    three = shared()
    duals = np.asarray(three.history["dual"])[: three.epochs]
    assert three.converged
    assert (np.diff(duals) > -1e-5 * duals[-1]).all()
    # One device takes up the memory, makes the weights from it anew, and finds the same gap.
    again = fit(start=three, epochs=0)
    assert_close(again.params, three.params)
    one = fit()
    assert duals[-1] <= one.history["primal"][one.epochs - 1] <= duals[-1] * 1.03
    assert_close(shared(start=one, epochs=0).params, one.params)


@pytest.mark.parametrize(
    ("learner", "options", "message"),
    [
        (hierjax.hm3(TREE), {"shard": "nodes"}, "take shard='examples'"),
        (hierjax.multihieron(TREE), {"shard": "examples"}, "depend on their order"),
        (hierjax.hm3(TREE), {"shard": "examples", "average": True}, "cannot be averaged"),
        (hierjax.hm3(TREE), {"shard": "rows"}, "shard must be one of"),
        (hierjax.hm3(TREE), {"rounds": 2}, "rounds is for"),
        (hierjax.hm3(TREE), {"block_size": 0}, "block_size must be"),
    ],
)
def test_what_cannot_be_shared_is_refused(learner, options, message):
    with pytest.raises(HierjaxError, match=message):
        hierjax.fit(learner, X, Y, **options)


def test_sharding_is_refused_under_jit():
    with pytest.raises(HierjaxError, match="under jit or vmap"):
        jax.jit(lambda: hierjax.fit(hierjax.hsvm(TREE), X, Y, shard="nodes"))()
