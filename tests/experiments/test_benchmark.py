import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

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


def test_a_quick_run_writes_its_results(tmp_path):
    flags = ["--dataset=hpo", "--rows=100", "--repeats=1", f"--output_dir={tmp_path}"]
    run = subprocess.run(
        [sys.executable, "-m", "experiments.benchmark", *flags],
        cwd=Path(__file__).parents[2],
        capture_output=True,
        encoding="utf-8",
    )
    assert run.returncode == 0, run.stderr
    results = json.loads((tmp_path / "results.json").read_text())
    assert [ratio["target"] for ratio in results["ratios"]] == [3, 1, 1, 1, None, None, None]
    assert (tmp_path / "results.md").read_text(encoding="utf-8").strip() == run.stdout.strip()
    assert (tmp_path / "benchmark.png").read_bytes().startswith(b"\x89PNG")
