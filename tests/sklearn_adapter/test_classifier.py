"""The estimator within scikit-learn's own tools."""

import pickle

import numpy as np
import pytest
import sklearn.metrics
from sklearn.base import clone, is_classifier
from sklearn.exceptions import NotFittedError
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.model_selection import GridSearchCV, KFold, cross_val_score
from sklearn.pipeline import make_pipeline

import hierjax
from hierjax.sklearn import HierarchicalClassifier, scorer
from tests.examples import LABELS, TEXTS, random_problem


@pytest.mark.slow
def test_a_grid_search_in_two_processes_over_a_pipeline_with_lists_of_labels():
    steps = TfidfVectorizer(), HierarchicalClassifier(learner="hsvm", optimize=None)
    grid = {"hierarchicalclassifier__c": [1e-4, 10]}
    search = GridSearchCV(
        make_pipeline(*steps),
        grid,
        scoring=scorer("macro_f1"),
        cv=KFold(2),
        n_jobs=2,
        error_score="raise",
    )
    search.fit(TEXTS * 2, LABELS * 2)
    assert search.best_params_ == {"hierarchicalclassifier__c": 10}
    assert search.best_score_ == 1
    assert search.predict(TEXTS) == LABELS
    assert scorer("neg_zero_one_loss")(search, TEXTS, LABELS) == 0


def test_a_clone_has_the_settings_and_a_pickle_has_the_model():
    tree = hierjax.Hierarchy.from_paths(row[0] for row in LABELS)
    classifier = HierarchicalClassifier(tree, optimize="macro", settings={"stem": "english"})
    copy = clone(classifier.fit(TEXTS, LABELS))
    assert copy.get_params() == classifier.get_params()
    with pytest.raises(NotFittedError):
        copy.predict(TEXTS)
    back = pickle.loads(pickle.dumps(classifier))
    assert is_classifier(back)
    assert back.predict(["dripping taps"]) == [["Water: Leak"]]
    np.testing.assert_array_equal(back.predict_proba(TEXTS), classifier.predict_proba(TEXTS))


def test_it_is_train_with_the_same_arguments():
    tree, x, y = random_problem(0)
    weights = np.random.default_rng(0).integers(3, size=len(x))
    shared = {"hierarchy": tree, "learner": "crf", "optimize": None, "c": 2.0, "epochs": 3}
    model = hierjax.train(x, y, seed=4, weights=weights, **shared)
    classifier = HierarchicalClassifier(random_state=4, **shared).fit(x, y, sample_weight=weights)
    np.testing.assert_array_equal(classifier.predict_proba(x), model.probabilities(x))
    assert classifier.n_features_in_ == x.shape[1]
    assert not np.allclose(classifier.fit(x, y).predict_proba(x), model.probabilities(x))


def test_scorers_agree_with_those_of_scikit_learn():
    tree, x, y = random_problem(1, rows=60)
    classifier = HierarchicalClassifier(tree, learner="crf", optimize=None).fit(x[:30], y[:30])
    x, y, weights = x[30:], y[30:], np.linspace(0.1, 2, 30)
    for ours, theirs in [("micro_f1", "f1_micro"), ("micro_recall", "recall_micro")]:
        expected = sklearn.metrics.get_scorer(theirs)(classifier, x, y, sample_weight=weights)
        assert scorer(ours)(classifier, x, y, weights) == pytest.approx(expected)
    exact = sklearn.metrics.accuracy_score(y, classifier.predict(x), sample_weight=weights)
    assert scorer("neg_zero_one_loss")(classifier, x, y, weights) == pytest.approx(exact - 1)
    pooled = sklearn.metrics.average_precision_score(y.ravel(), classifier.predict_proba(x).ravel())
    assert scorer("average_precision")(classifier, x, y) == pytest.approx(pooled)
    assert scorer("neg_calibration_error")(classifier, x, y) < 0


def test_a_label_that_a_fold_lacks_counts_as_missed():
    classifier = HierarchicalClassifier(learner="hsvm", c=100, optimize=None)
    labels = [*LABELS, *LABELS[:-1], ["Power: Socket", "Gas"]]
    recalls = cross_val_score(
        classifier, TEXTS * 2, labels, scoring=scorer("micro_recall"), cv=KFold(2)
    )
    assert recalls[1] == pytest.approx(17 / 18)


@pytest.mark.slow
def test_partial_fit_starts_and_then_adds_labels():
    classifier = HierarchicalClassifier().partial_fit(TEXTS[:4], LABELS[:4])
    assert classifier.classes_.tolist() == ["Water", "Water: Drain", "Water: Leak"]
    classifier.partial_fit(TEXTS[4:], LABELS[4:])
    assert classifier.predict_proba(TEXTS).shape == (8, 6) == (8, len(classifier.classes_))
    assert classifier.predict(["the tap drips", "a socket sparks"]) == [LABELS[0], LABELS[-1]]


def test_mistakes_are_named():
    with pytest.raises(hierjax.HierjaxError, match="macro_f1"):
        scorer("f1_macro")
    with pytest.raises(hierjax.HierjaxError, match="y must hold the labels"):
        hierjax.sklearn.HierarchicalClassifier().fit(TEXTS, None)
    with pytest.raises(hierjax.HierjaxError, match="unlabelled must be one of"):
        HierarchicalClassifier(unlabelled="drop").fit(TEXTS, LABELS)
    with pytest.raises(AttributeError) as raised:
        HierarchicalClassifier(learner="hsvm", optimize=None).fit(TEXTS, LABELS).predict_proba([""])
    assert "needs a calibrated model" in str(raised.value.__cause__)
