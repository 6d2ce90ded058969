import os
import shutil

import numpy as np
import pytest
import scipy.sparse

from experiments.c_baseline import compile_epoch
from tests.examples import random_problem
from tests.learners import loops

pytestmark = pytest.mark.skipif(
    not shutil.which(os.environ.get("CC", "cc")), reason="needs a C compiler"
)


def test_the_c_baseline_equals_the_numpy_loop():
    tree, x, y = random_problem(3, nodes=13, most_labels=5)
    weights = compile_epoch(tree, scipy.sparse.csr_array(x), y)()
    np.testing.assert_allclose(weights, loops.multihieron(tree, x, y, epochs=1), atol=1e-4)


def test_a_quick_run_writes_its_results(experiment):
    flags = "--dataset=hpo", "--rows=100", "--repeats=1"
    results = experiment("benchmark", *flags, plots=["benchmark"])
    assert [ratio["target"] for ratio in results["ratios"]] == [3, 1, 1, 1, None, None, None]
