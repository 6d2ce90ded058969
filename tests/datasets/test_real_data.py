"""The named corpora. The figures were counted independently of this library."""

import numpy as np
import pytest

from experiments.benchmark import load_problem, truncated_f
from hierjax.datasets import load_dataset

pytestmark = pytest.mark.filterwarnings("ignore:left out:hierjax.HierjaxWarning")


def test_hpo():
    corpus, taxonomy = load_dataset("hpo")
    tree = taxonomy.hierarchy
    assert np.bincount(corpus.test).tolist() == [11_719, 3_838]
    assert (len(tree), tree.is_tree) == (231, False)


def test_the_asrs_exports(data_dir, command):
    facts = command("inspect", *(data_dir / "asrs/exports").iterdir(), "--format=json").json()
    assert (facts["rows"], facts["top_nodes"]) == (14_010, 15)
    assert facts["labels_per_row"] == pytest.approx(2.89, abs=0.005)
    assert facts["label_counts"]["Conflict: NMAC"] == 1_675
    assert facts["label_counts"]["Conflict: Ground Conflict, Critical"] == 398


def test_on_asrs_one_epoch_of_multihieron_beats_its_baselines(data_dir):
    problem = load_problem("asrs", data_dir, None)
    assert (len(problem.y), len(problem.y_test)) == (9_428, 4_582)
    figures = truncated_f(problem, seeds=2)
    assert min(figures["MultiHieron"]) >= 0.52
    assert min(figures["MultiHieron"]) > max(figures["Hieron-SL"] + figures["Hieron-serial"])


def test_the_default_model_on_asrs_is_as_good_as_an_svm_per_node(data_dir, command, tmp_path):
    flags = "--dataset=asrs", f"--data_dir={data_dir}", f"--model={tmp_path / 'm.hjx'}"
    assert command("train", *flags, "--format=json").json()["rows"] == 9_428
    figures = command("evaluate", *flags, "--format=json").json()
    assert figures["rows"] == 4_582
    assert figures["micro_f1"] >= 0.684  # LinearSVC per node, with its defaults
    assert figures["macro_f1"] >= 0.367
