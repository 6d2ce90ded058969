"""When a row gets exactly one label, and when it gets none."""

import csv
import io

import numpy as np
import pandas as pd
import pytest

import hierjax
from hierjax import HierjaxWarning
from hierjax.decisions.thresholds import one_label
from tests.corpus import PATHS, as_csv, texts_and_labels
from tests.examples import DAG, FIGURE, slow

TEXTS, LABELS = texts_and_labels(150)
ONE = [row[:1] if row[0] != "A: A1" else ["A"] for row in LABELS]
TEST = texts_and_labels(300, seed=1)[0]
FOREIGN = "Das Fahrwerk ließ sich nicht ausfahren, cue0"


@pytest.mark.parametrize("learner", ["auto", "hsvm", slow("crf"), slow("multihieron"), slow("hm3")])
def test_one_label_in_gives_one_label_out(learner):
    model, ends = hierjax.train(TEXTS, ONE, learner=learner), {label for (label,) in ONE}
    found = model.predict(TEST)
    assert {*map(len, found)} == {1}
    assert {"A", "A: A0"} <= {label for (label,) in found} <= ends
    if learner == "auto":
        assert model.predict(TEST, optimize="macro") == found
        careful = model.predict(TEST, min_confidence=0.8)
        on = model.hierarchy.encode(found) & (model.probabilities(TEST) >= 0.8)
        assert careful == model.hierarchy.decode(on) != found


def test_a_row_with_two_labels_ends_that():
    model = hierjax.train(TEXTS, ONE, learner="flat_svm")
    assert model.update(["cue2 cue2"], [["A: A2"]]).settings["one_label"]
    model.update(["cue0 cue4"], [["A: A0", "B: B0"]])
    assert model.predict(["cue0 cue4"]) == [["A: A0", "B: B0"]]


@pytest.mark.slow
def test_pruning_does_not_change_the_one_label():
    tree = hierjax.Hierarchy.from_paths([*PATHS, *(f"Z: {at}" for at in range(300))])
    model = hierjax.train(TEXTS, ONE, learner="hsvm", hierarchy=tree)
    assert model.classifier.linear.prunes
    assert model.predict(TEST) == tree.decode(model.classifier.rank_all(TEST).on)


def test_the_likeliest_end_is_not_always_below_the_likeliest_top():
    scores = np.float32([[0.6, 0.4, 0.3, 0.3, 0.35, 0.05], [0.9, 0.1, 0.3, 0.2, 0.1, 0.0]])
    ends = np.array([0, 2, 3, 4, 5])
    assert one_label(FIGURE, ends, scores > 0.5, scores, are_probabilities=True).tolist() == [4, 0]
    on = DAG.encode([["pump"]])
    assert one_label(DAG, np.arange(5), on, on * 1.0, are_probabilities=True) == DAG.index("pump")


@pytest.mark.parametrize(
    "options",
    [
        {"learner": "multihieron", "threshold": 0},
        {"learner": "hsvm", "hash_features": 4096},
        slow({"learner": "hsvm", "features": 5, "reduce": "lsa"}),
        slow({}),
    ],
)
def test_blank_and_foreign_texts_get_no_label(options):
    model = hierjax.train(TEXTS, ONE, **options)
    texts = ["", " \n", None, FOREIGN, "水管漏水", "?!", "cue0 Smith"]
    assert model.predict(texts) == [[]] * 6 + [["A: A0"]]
    assert model.unfamiliar(texts).tolist() == [False] * 3 + [True] * 3 + [False]
    assert model.unfamiliar(TEST).mean() <= 0.02
    if "features" not in options:  # whose terms an update does not add to
        assert model.update([FOREIGN], ["B: B0"]).predict([FOREIGN]) == [["B: B0"]]


def test_a_table_row_without_values_gets_no_label_and_one_of_zeros_does():
    x = np.array([[0.0, 0.0], [0.1, 0.0], [1.0, 1.0], [0.9, 1.0]])
    rows = np.array([[np.nan, np.nan], [0.0, 0.0], [np.nan, 1.0]])
    for form in np.asarray, pd.DataFrame:
        model = hierjax.train(form(x), ["A", "A", "B", "B"], learner="hsvm")
        assert model.predict(form(rows)) == [[], ["A"], ["B"]]


def test_the_command_marks_such_rows(write, command):
    command("train", write("a.csv", as_csv(TEXTS, ONE)), "--model=m.hjx", "--learner=hsvm")
    path = write("b.csv", f'id,text,labels\n1,cue0,A\n2,,A\n3,"{FOREIGN}",A\n')
    outcome = command("predict", path, "--model=m.hjx", "--format=jsonl")
    assert "no label to 1 text unlike those of training, the first at b.csv, line 4" in outcome.err
    first, blank, foreign = outcome.json_lines()
    assert first.keys() == {"id", "labels", "scores"}
    assert blank == {"id": "2", "labels": [], "scores": {}, "empty": True}
    assert foreign == {"id": "3", "labels": [], "scores": {}, "unfamiliar": True}
    rows = csv.DictReader(io.StringIO(command("predict", path, "--model=m.hjx").out))
    assert [row["note"] for row in rows] == ["", "empty", "unfamiliar"]
    assert "3 rows (1 unfamiliar" in command("evaluate", path, "--model=m.hjx").out
    assert (
        "unlike those of training" in command("explain", "--model=m.hjx", f"--text={FOREIGN}").out
    )


def test_evaluating_the_training_rows_says_so_and_gives_the_held_out_figure():
    model = hierjax.train(TEXTS, ONE)
    with pytest.warns(HierjaxWarning, match=r"training rows.* held out .* micro-F1 of 0\.\d{3}"):
        figures = model.evaluate(TEXTS[::-1], ONE[::-1])
    assert figures["are_training_rows"]
    assert figures["held_out"] == model.settings["held_out"]
    assert figures["held_out"]["micro_f1"] < figures["micro_f1"]
    assert not model.evaluate(TEST[:150], ONE)["are_training_rows"]


@pytest.mark.parametrize("form", [list, np.array, pd.DataFrame])
def test_the_rows_of_an_update_are_training_rows_too(form):
    x = TEXTS if form is list else form(np.random.default_rng(0).normal(size=(150, 3)))
    model = hierjax.train(x[:100], ONE[:100], learner="hsvm").update(x[100:], ONE[100:])
    parts = slice(100), slice(100, 150), slice(150), slice(50, 120)
    found = [model.evaluate(x[rows], ONE[rows])["are_training_rows"] for rows in parts]
    assert found == [True, True, True, False]
