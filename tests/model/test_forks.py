"""JAX hangs in a process that was forked after it had started, so a model refuses to run there."""

import multiprocessing
import subprocess
import sys

import pytest

import hierjax
from tests.corpus import SAMPLE

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs fork")
LOADED = []


def with_the_parents_model(texts):
    return LOADED[0].predict(texts)


def with_its_own_model(texts):
    return hierjax.load(SAMPLE).predict(texts)


def with_a_new_model(texts):
    return hierjax.train(texts, ["A"], learner="hsvm")


def with_arrays(texts):
    return hierjax.fit(LOADED[0].classifier.linear.learner, [[1.0]], [[1] * 6])


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_worker_fails_at_once_and_names_spawn():
    LOADED[:] = [hierjax.load(SAMPLE)]
    with multiprocessing.get_context("fork").Pool(1) as pool:
        functions = with_the_parents_model, with_its_own_model, with_a_new_model, with_arrays
        for work in *functions, LOADED[0].predict:
            with pytest.raises(hierjax.HierjaxError, match="'spawn'"):
                pool.apply_async(work, (["the tap drips"],)).get(timeout=60)
    assert with_the_parents_model(["the tap drips"]) == [["Water: Leak"]]


WORKING = """
import multiprocessing, sys, hierjax
def work(text):
    return hierjax.load(sys.argv[1]).predict([text])
with multiprocessing.get_context("fork").Pool(1) as pool:  # before JAX has started
    print(pool.apply_async(work, ["the tap drips"]).get(120))
with multiprocessing.get_context("spawn").Pool(1) as pool:
    print(pool.apply_async(hierjax.load(sys.argv[1]).predict, [["the tap drips"]]).get(120))
"""


@pytest.mark.slow
def test_an_early_fork_and_spawn_work():
    printed = subprocess.check_output([sys.executable, "-c", WORKING, SAMPLE], text=True)
    assert printed == "[['Water: Leak']]\n" * 2
