"""The named corpora. The figures were counted independently of this library."""

import gzip
import itertools
import json

import numpy as np
import pytest

import hierjax
from experiments.benchmark import truncated_f
from experiments.problem import as_problem, load_data
from hierjax.datasets import load, load_dataset

pytestmark = [
    pytest.mark.slow,
    pytest.mark.filterwarnings("ignore:left out:hierjax.HierjaxWarning"),
]


def test_hpo():
    corpus, taxonomy = load_dataset("hpo")
    tree = taxonomy.hierarchy
    assert np.bincount(corpus.test).tolist() == [11_719, 3_838]
    assert (len(tree), tree.is_tree) == (231, False)


@pytest.mark.parametrize(
    ("name", "train", "test", "nodes"),
    [
        ("rcv1", 3_000, 3_000, 103),
        ("ccat", 2_500, 5_000, 34),
        ("wipo", 1_352, 358, 188),
        ("patents", 7_151, 2_384, 706),
        ("patents_groups", 7_151, 2_384, 4_772),
        ("mesh", 750, 250, 5_272 + 46),  # with and without a tree number
        ("clinc", 15_000, 4_500, 10 + 150),
        ("mwpd", 10_012, 3_107, 37 + 76 + 284),
        ("tram", 3_468, 725, 213),
        ("clus/Diatoms", 2_065, 1_054, 398),
        ("clus/Enron_corr", 988, 660, 56),
        ("clus/ImCLEF07A", 10_000, 1_006, 96),
        ("clus/seq_FUN", 1_701 + 879, 1_339, 499),
        ("clus/cellcycle_GO", 1_625 + 848, 1_278, 4_125),
    ],
)
def test_sizes(data_dir, name, train, test, nodes):
    data = load(name, data_dir=data_dir)
    assert (data.train_y.shape, data.test_y.shape) == ((train, nodes), (test, nodes))


def test_the_topic_codes_spell_the_hierarchy_that_reuters_published(data_dir):
    tree = load("rcv1", data_dir=data_dir).hierarchy
    lines = (data_dir / "rcv1/rcv1.topics.hier.orig").read_text().splitlines()
    published = {line.split()[3]: line.split()[1] for line in lines[1:]}
    ids = [*tree.ids, "Root"]
    assert {ids[node]: ids[up] for node, up in enumerate(tree.parents)} == published


def test_the_asrs_exports(data_dir, command):
    facts = command("inspect", *(data_dir / "asrs/exports").iterdir(), "--format=json").json()
    assert (facts["rows"] - facts["rows_with_blank_labels"], facts["top_nodes"]) == (14_010, 15)
    assert facts["labels_per_row"] == pytest.approx(2.89, abs=0.005)
    assert facts["label_counts"]["Conflict: NMAC"] == 1_675
    assert facts["label_counts"]["Conflict: Ground Conflict, Critical"] == 398


def test_on_asrs_one_epoch_of_multihieron_beats_its_baselines(data_dir):
    problem = as_problem(load_data("asrs", data_dir, None))
    assert (len(problem.y), len(problem.y_test)) == (9_428, 4_582)
    figures = truncated_f(problem, seeds=2)
    assert min(figures["MultiHieron"]) >= 0.52
    assert min(figures["MultiHieron"]) > max(figures["Hieron-SL"] + figures["Hieron-serial"])


def test_the_default_model_on_asrs_beats_the_tuned_peers(data_dir, command, tmp_path):
    flags = "--dataset=asrs", f"--data_dir={data_dir}", f"--model={tmp_path / 'm.hjx'}"
    assert command("train", *flags, "--format=json").json()["rows"] == 9_428
    figures = command("evaluate", *flags, "--format=json").json()
    assert figures["rows"] == 4_582
    assert figures["micro_f1"] >= 0.72  # No peer passes 0.712, even at its best cut.
    assert figures["macro_f1"] >= 0.51  # LibMultiLabel has 0.494.
    assert figures["calibration_error"] <= 0.03
    assert figures["unfamiliar_rows"] <= 0.02 * 4_582
    assert (tmp_path / "m.hjx").stat().st_size <= 10**7
    with gzip.open(data_dir / "tib" / "dev.jsonl.gz") as file:
        abstracts = [json.loads(line)["abstract"] for line in itertools.islice(file, 1000)]
    german = [text.split(". ")[0] for text in abstracts if " und " in text and " the " not in text]
    assert hierjax.load(tmp_path / "m.hjx").unfamiliar(german).mean() >= 0.9
