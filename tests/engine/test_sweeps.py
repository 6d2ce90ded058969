import chex
import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
import scipy.sparse

import hierjax
from tests.examples import cases, on_three_devices, random_problem

TREE, DENSE, Y = random_problem(0)
X = scipy.sparse.csr_array(DENSE)
# Four members do not divide evenly among three devices.
KEYS = jax.random.split(jax.random.key(0), 4)
CS = jnp.array([0.1, 0.3, 1.0, 3.0])
FOLDS = jnp.float32(np.arange(len(Y)) % 4 != np.arange(4)[:, None])


def trained(learner, x=X, **options):
    result = hierjax.fit(learner, x, Y, **options)
    scores = hierjax.scores(learner, result.params, x)
    return scores, hierjax.predict(learner, result.params, x), result.epochs


LBFGS = optax.lbfgs()
SWEEPS = {
    "c": (lambda c: trained(hierjax.hm3(TREE, c=c), epochs=2, key=KEYS[0]), CS),
    "c_with_tol": (lambda c: trained(hierjax.hsvm(TREE, c=c), DENSE, tol=0.01, epochs=10**6), CS),
    "c_of_a_solver": (lambda c: trained(hierjax.hrls(TREE, c=c)), CS),
    "c_of_the_crf": (lambda c: trained(hierjax.crf(TREE, c=c), tol=0.01), CS),
    "c_under_optax": (lambda c: trained(hierjax.crf(TREE, c=c, optimizer=LBFGS), tol=0.01), CS),
    "threshold": (lambda t: trained(hierjax.hieron(TREE, threshold=t)), CS / 4),
    "keys": (lambda key: trained(hierjax.multihieron(TREE, batch=True), key=key), KEYS),
    "folds": (lambda weights: trained(hierjax.multihieron(TREE), weights=weights), FOLDS),
}


def one_by_one(function, members):
    return jax.tree.map(lambda *leaves: np.stack(leaves), *map(function, members))


@pytest.mark.parametrize("sweep", cases(SWEEPS, quick="c"))
def test_vmap_equals_a_loop(sweep):
    function, members = sweep
    swept = jax.vmap(function)(members)
    chex.assert_trees_all_close(swept, one_by_one(function, members), atol=1e-4)


@pytest.mark.slow
def test_vmap_of_vmap_under_jit():
    def over_folds(c):
        return jax.vmap(lambda fold: trained(hierjax.flat_svm(TREE, c=c), weights=fold))(FOLDS)

    grid = jax.jit(jax.vmap(over_folds))(CS)
    chex.assert_trees_all_close(grid, one_by_one(over_folds, CS), atol=1e-4)


def test_a_sweeps_params_need_vmap_to_be_applied():
    def params_for(c):
        return hierjax.fit(hierjax.hm3(TREE, c=c), X, Y, epochs=2, key=KEYS[0]).params

    params = jax.vmap(params_for)(CS)
    assert hierjax.weight_matrix(hierjax.hm3(TREE), params).shape == (4, 12, 9)
    with pytest.raises(hierjax.HierjaxError, match="vmap"):
        hierjax.scores(hierjax.hm3(TREE), params, X)


SHARED = {name: SWEEPS[name] for name in ("c", "c_with_tol", "c_of_a_solver", "keys", "folds")}


@on_three_devices
@pytest.mark.parametrize("sweep", cases(SHARED, quick="c_with_tol folds"))
def test_vmap_on_several_devices_equals_a_loop(sweep):
    function, members = sweep
    assert "shard_map" in str(jax.make_jaxpr(jax.vmap(function))(members))
    test_vmap_equals_a_loop(sweep)


@pytest.mark.slow
@on_three_devices
def test_vmap_of_vmap_under_jit_on_several_devices():
    test_vmap_of_vmap_under_jit()
