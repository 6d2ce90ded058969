"""Learning from further rows."""

import functools

import numpy as np
import pytest
import scipy.sparse

import hierjax
from hierjax import HierjaxError
from hierjax.classifier.moments import Moments
from hierjax.training.data import Examples
from hierjax.training.further import Whitening
from tests.corpus import PATHS, texts_and_labels
from tests.examples import DAG, LABELS, TEXTS, random_problem, slow

NEW = ["gas hisses from the meter", "a hiss and a smell of gas"], ["Gas: Leak", "Gas: Leak"]


@pytest.mark.parametrize(
    "learner", ["hsvm", *map(slow, ["auto", "flat_svm", "crf", "hm3", "hrls", "multihieron"])]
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


@pytest.mark.parametrize(
    "options", [{}, {"keep_rows": True}, {"keep_rows": True, "budget": 0.00002}, {"learner": "crf"}]
)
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


LEARNERS = ["hsvm", *map(slow, ["auto", "flat_svm", "crf", "hm3", "hrls", "multihieron_batch"])]


def rows(count, seed):
    """Each text has some rare words too, and none has the last label."""
    texts, labels = texts_and_labels(count, seed, PATHS[:-1])
    rare = np.random.default_rng(seed).integers(3000, size=(count, 4))
    ends = [" ".join(f"rare{at}" for at in row) for row in rare]
    return [f"{text} {end}" for text, end in zip(texts, ends, strict=True)], labels


@functools.cache
def trained(learner):
    return hierjax.train(*rows(900, seed=0), learner=learner).classifier, *rows(900, seed=0)


@pytest.mark.parametrize("learner", LEARNERS)
def test_rows_that_all_have_one_label_do_no_harm(learner):
    classifier, texts, labels = trained(learner)
    more = [text for text, row in zip(*rows(4000, seed=2), strict=True) if row == ["A: A3"]]
    assert len(more) > 80
    test, same = rows(1500, seed=1), [["A: A3"]] * len(more)
    whole = hierjax.train(texts + more, labels + same, learner=learner).evaluate(*test)
    updated = hierjax.Model(classifier).update(more, same).evaluate(*test)
    assert updated["micro_f1"] > whole["micro_f1"] - 0.02


@pytest.mark.parametrize("count", [1, 10])
@pytest.mark.parametrize("learner", LEARNERS)
def test_the_newer_label_wins(learner, count):
    classifier, texts, labels = trained(learner)
    wrong = [text for text, row in zip(texts, labels, strict=True) if row == ["A: A0"]][:count]
    model, test = hierjax.Model(classifier), rows(1500, seed=1)
    before = model.evaluate(*test)["micro_f1"]
    for row in model.update(wrong, ["B: B1"] * count).predict(wrong):
        assert "B: B1" in row
        assert "A: A0" not in row
    assert model.evaluate(*test)["micro_f1"] > before - 0.02


@pytest.mark.slow
def test_the_newer_label_wins_over_a_stored_row_and_within_one_update():
    model = hierjax.train(TEXTS, LABELS, keep_rows=True)
    assert model.update(TEXTS[:1], ["Power: Fuse"]).predict(TEXTS[:1]) == [["Power: Fuse"]]
    assert len(model.classifier.stored_rows.exemplars.weights) == len(TEXTS)
    model = hierjax.train(TEXTS, LABELS).update(TEXTS[:1] * 2, ["Power: Socket", "Power: Fuse"])
    assert model.predict(TEXTS[:1]) == [["Power: Fuse"]]


@pytest.mark.parametrize("learner", LEARNERS)
def test_a_new_node_with_forty_rows_is_predicted(learner):
    noise = np.random.default_rng(3).integers(200, size=(140, 5))
    texts = [" ".join(["cue11 cue11 novel", *(f"noise{at}" for at in row)]) for row in noise]
    model = hierjax.Model(trained(learner)[0]).update(texts[:40], PATHS[-1:] * 40)
    assert np.mean([PATHS[-1] in row for row in model.predict(texts[40:])]) > 0.8
    others = rows(500, seed=1)[0]
    assert np.mean([PATHS[-1] in row for row in model.predict(others)]) < 0.1


@pytest.mark.slow
@pytest.mark.parametrize("count", [1, 40])
def test_a_first_child_does_not_take_over_its_parents_rows(count):
    model, texts = hierjax.Model(trained("auto")[0]), rows(500, seed=1)[0]
    before = sum("A: A0" in row for row in model.predict(texts))
    new = [f"cue0 cue0 zebra quartz noise{at}" for at in range(count + 1)]
    found = model.update(new[:-1], ["A: A0: Sub"] * count).predict([*texts, new[0], new[-1]])
    assert sum("A: A0" in row for row in found) > 0.9 * before
    assert found[-2] == ["A: A0: Sub"]
    assert count == 1 or found[-1] == ["A: A0: Sub"]


def test_taught_rows_are_familiar_even_if_their_rare_words_are_too_many_to_keep():
    model = hierjax.train(*texts_and_labels(100), learner="hsvm")
    new = ["neu ganz " + " ".join(f"wort{row}x{at}" for at in range(12)) for row in range(50)]
    assert model.update(new, ["Z"] * 50).predict(new) == [["Z"]] * 50


def test_a_correction_that_cannot_take_is_reported():
    x = np.random.default_rng(0).normal(size=(300, 2))
    model = hierjax.train(x, np.where(x[:, 0] > 0, "right", "left"), learner="hsvm")
    with pytest.warns(hierjax.HierjaxWarning, match="still does not give 1 new row of 1"):
        model.update([[1.0, 0.0]], ["left"])
    assert model.predict([[0.5, 0.0]]) == [["right"]]


def test_whitening_inverts_the_penalty_that_the_moments_stand_for():
    random = np.random.default_rng(0)
    x = np.float32(random.normal(size=(200, 6)) @ random.normal(size=(6, 6)) + 1)
    weights = random.uniform(0.5, 2, 200).astype(np.float32)
    whitening = Whitening(Moments.of(x, weights), 0.3, x)
    matrix = whitening.rows(np.eye(6, dtype=np.float32))
    expected = np.linalg.inv(np.eye(6) + 0.3 * (x.T * weights) @ x)
    np.testing.assert_allclose(matrix @ matrix.T, expected, atol=1e-4)
    np.testing.assert_allclose(whitening.restored(np.eye(6, dtype=np.float32)), matrix, atol=1e-5)
    np.testing.assert_allclose(whitening.whitened(matrix), np.eye(6), atol=1e-4)


def test_stored_rows_give_back_the_rows_that_they_stand_for():
    x, y = np.array([[1.0], [2.0], [1.0]]), np.array([[1, 1], [0, 1], [1, 0]], bool)
    back = Examples.unmerged(*Examples(x, y, np.float32([1, 2, 3])).merged())
    rows = sorted(zip(back.x[:, 0], back.y.tolist(), back.weights, strict=True))
    assert rows == [(1, [True, False], 3), (1, [True, True], 1), (2, [False, True], 2)]


@pytest.mark.parametrize(
    ("options", "message"),
    [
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
    model.update(["cue11 cue11 noise1 noise2 noise3"], [["C: C3"]])
    assert 0 < abs(model.probabilities(test) - before).mean() < 0.01


@pytest.mark.slow
def test_further_rows_may_all_be_without_a_label():
    model = hierjax.train(TEXTS, LABELS)
    assert model.predict(["thanks for the tap"]) != [[]]
    model.update(["thanks for the tap", "many thanks"], [[], []])
    assert model.predict(["thanks for the tap", "the tap drips"]) == [[], ["Water: Leak"]]
