"""What a seed fixes when the number of cores changes."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import hierjax
from tests.corpus import as_csv, texts_and_labels

CORES = sorted(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else []
pytestmark = [pytest.mark.slow, pytest.mark.skipif(len(CORES) < 2, reason="needs two cores")]


def train_on_one_core_and_on_two(*arguments):
    for count in 1, 2:
        code = f"import os; os.sched_setaffinity(0, {CORES[:count]})"
        code += "; from hierjax.cli.main import run; run()"
        command = [sys.executable, "-c", code, "train", *arguments, f"--model={count}.hjx"]
        subprocess.run(command, check=True, capture_output=True)


def test_a_named_learner_gives_the_same_file(write):
    """This corpus is large enough for its nodes to be shared between two devices."""
    train_on_one_core_and_on_two("--dataset=synthetic:rows=12000,nodes=200", "--learner=flat_svm")
    assert Path("1.hjx").read_bytes() == Path("2.hjx").read_bytes()


def test_auto_differs_only_by_rounding(write):
    texts, labels = texts_and_labels(190)
    train_on_one_core_and_on_two(write("a.csv", as_csv(texts, labels)))
    one, two = hierjax.load("1.hjx"), hierjax.load("2.hjx")
    assert one.settings["chosen"] == two.settings["chosen"]
    np.testing.assert_allclose(one.probabilities(texts), two.probabilities(texts), atol=0.01)
