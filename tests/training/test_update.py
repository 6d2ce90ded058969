"""Learning from further rows."""

import numpy as np
import pytest
import scipy.sparse

import hierjax
from hierjax import HierjaxError
from hierjax.training.data import Examples
from tests.corpus import PATHS, texts_and_labels
from tests.examples import DAG, LABELS, TEXTS, random_problem, slow

NEW = ["gas hisses from the meter", "a hiss and a smell of gas"], ["Gas: Leak", "Gas: Leak"]


@pytest.mark.parametrize(
    "learner", ["hsvm", *map(slow, ["auto", "flat_svm", "crf", "hm3", "multihieron"])]
)
def test_new_words_and_labels_are_learnt_and_old_ones_kept(learner, tmp_path):
    settings = {"threshold": 0} if learner == "multihieron" else {}
    hierjax.train(TEXTS * 3, LABELS * 3, learner=learner, **settings).save(tmp_path / "m.hjx")
    model = hierjax.load(tmp_path / "m.hjx")
    earlier = model.hierarchy.ids
    assert model.update(NEW[0] * 3, NEW[1] * 3) is model
    assert model.hierarchy.ids == (*earlier, "Gas", "Gas: Leak")
    assert model.settings["rows"] == 30
    model.save(tmp_path / "m.hjx")
    queries = ["the meter hisses gas", "the drain is blocked and smells", "the socket sparks"]
    for each in model, hierjax.load(tmp_path / "m.hjx"):
        assert each.predict(queries) == [["Gas: Leak"], ["Water: Drain"], ["Power: Socket"]]


@pytest.mark.parametrize("options", [{}, {"budget": 0.00002}, {"learner": "crf"}])
@pytest.mark.slow
def test_updates_come_close_to_training_on_all_rows(options):
    (texts, labels), test = texts_and_labels(150), texts_and_labels(1000, seed=1)
    model = hierjax.train(texts[:20], labels[:20], **options)
    assert len(model.hierarchy) < 3 + len(PATHS)
    for rows in slice(20, 95), slice(95, 150):
        model.update(texts[rows], labels[rows])
    whole = hierjax.train(texts, labels, **options).evaluate(*test)
    assert model.evaluate(*test)["average_precision"] > whole["average_precision"] - 0.04


@pytest.mark.parametrize("form", [np.asarray, scipy.sparse.csr_array])
@pytest.mark.slow
def test_a_matrix_whose_later_rows_use_further_columns(form):
    tree, x, y = random_problem(0, rows=90)
    x[:50, 6:] = 0
    model = hierjax.train(form(x[:50]), y[:50], hierarchy=tree)
    before = model.evaluate(form(x[50:]), y[50:])["micro_f1"]
    assert model.update(form(x[50:]), y[50:]).evaluate(form(x[50:]), y[50:])["micro_f1"] > before


def test_stored_rows_give_back_the_rows_that_they_stand_for():
    x, y = np.array([[1.0], [2.0], [1.0]]), np.array([[1, 1], [0, 1], [1, 0]], bool)
    back = Examples.unmerged(*Examples(x, y, np.float32([1, 2, 3])).merged())
    rows = sorted(zip(back.x[:, 0], back.y.tolist(), back.weights, strict=True))
    assert rows == [(1, [True, False], 3), (1, [True, True], 1), (2, [False, True], 2)]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"learner": "hrls"}, "solves for all rows at once"),
        ({"learner": "hsvm", "kernel": "rbf"}, "has a kernel"),
        ({"learner": "hsvm", "hierarchy": DAG}, "row 0: the hierarchy has no label 'Gas: Leak'"),
    ],
)
def test_a_refused_update_changes_nothing(options, message):
    model = hierjax.train(TEXTS, ["pump", "fuse"] * 4, **options)
    before = model.scores(TEXTS)
    with pytest.raises(HierjaxError, match=message):
        model.update(*NEW)
    np.testing.assert_array_equal(model.scores(TEXTS), before)


@pytest.mark.parametrize("learner", ["flat_svm", "hsvm", "crf"])
@pytest.mark.slow
def test_one_further_row_moves_the_scores_of_others_little(learner):
    (texts, labels), test = texts_and_labels(400), texts_and_labels(300, seed=1)[0]
    model = hierjax.train(texts, labels, learner=learner, optimize="balanced")
    before = model.probabilities(test)
    model.update(["cue0 noise1 noise2 noise3"], [["C: C3"]])
    assert 0 < abs(model.probabilities(test) - before).mean() < 0.005


@pytest.mark.slow
def test_further_rows_may_all_be_without_a_label():
    model = hierjax.train(TEXTS, LABELS)
    assert model.predict(["thanks for the tap"]) != [[]]
    model.update(["thanks for the tap", "many thanks"], [[], []])
    assert model.predict(["thanks for the tap", "the tap drips"]) == [[], ["Water: Leak"]]
