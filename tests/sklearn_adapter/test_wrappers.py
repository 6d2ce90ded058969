"""The estimator within scikit-learn's ensembles, cross-validation and metrics.

What is expected comes from estimators that are fitted to the labels directly.
"""

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import BaggingClassifier, StackingClassifier, VotingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import get_scorer, log_loss, roc_auc_score
from sklearn.model_selection import (
    GridSearchCV,
    KFold,
    StratifiedKFold,
    TunedThresholdClassifierCV,
    cross_val_predict,
    cross_val_score,
    learning_curve,
)
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from hierjax import Hierarchy, HierjaxError, HierjaxWarning, metrics
from hierjax.sklearn import HierarchicalClassifier, scorer
from tests.examples import slow

# Not in sorted order, so that a node's column is not its position among the classes.
LEAVES = np.array(["Water: Leak", "Water: Drain", "Power: Socket", "Power: Fuse"])
TREE = Hierarchy.from_paths(LEAVES.tolist())
NUMBERED = Hierarchy.from_parents(TREE.parents)
KINDS = np.arange(48) % 4
X = 2 * np.eye(4)[KINDS] + np.random.default_rng(0).normal(size=(48, 4))
PATHS = LEAVES[KINDS]
WITH_PARENT = np.where(KINDS == 1, "Water", PATHS)
IDS = np.array([*map(TREE.index, PATHS)])
TWO = np.where(KINDS == 0, "Water: Leak", "Power: Fuse")
FOLDS = KFold(2)


def crf(hierarchy=None, **settings):
    return HierarchicalClassifier(hierarchy, **{"learner": "crf", "optimize": None} | settings)


def by_hand(classifier, y, method="predict_proba"):
    folds = FOLDS.split(X)
    return np.concatenate(
        [getattr(clone(classifier).fit(X[a], y[a]), method)(X[b]) for a, b in folds]
    )


@pytest.mark.parametrize("method", ["predict", "predict_proba"])
@pytest.mark.parametrize(
    ("y", "hierarchy"),
    [
        (PATHS, None),
        (PATHS, TREE),
        (IDS, NUMBERED),
        (np.array([path.split(": ")[1] for path in PATHS]), TREE),
        slow(WITH_PARENT, None),
        slow(10 * KINDS, None),
    ],
)
def test_cross_val_predict_is_folds_made_by_hand(y, hierarchy, method):
    found = cross_val_predict(crf(hierarchy, classes=y), X, y, cv=FOLDS, method=method)
    np.testing.assert_array_equal(found, by_hand(crf(hierarchy), y, method))


@pytest.mark.parametrize("method", ["predict", "predict_proba"])
def test_cross_val_predict_keeps_the_columns_of_an_indicator_matrix(method):
    y = TREE.encode(PATHS).astype(int)
    found = cross_val_predict(crf(TREE), X, y, cv=FOLDS, method=method)
    np.testing.assert_array_equal(found, by_hand(crf(TREE), y, method))
    y = pd.DataFrame(np.eye(4, dtype=int)[KINDS], columns=LEAVES)
    found = cross_val_predict(crf(classes=y.columns), X, y, cv=FOLDS, method=method)
    expected = [getattr(crf().fit(X[a], y.iloc[a]), method)(X[b]) for a, b in FOLDS.split(X)]
    np.testing.assert_array_equal(found, np.concatenate(expected))


@pytest.mark.parametrize("hierarchy", [TREE, slow(None)])
def test_a_class_that_a_fold_lacks_has_no_probability(hierarchy):
    y = np.where((KINDS == 3) & (np.arange(48) >= 24), "Power: Socket", PATHS)
    with pytest.warns(RuntimeWarning, match="Number of classes in training fold"):
        found = cross_val_predict(crf(hierarchy, classes=y), X, y, cv=FOLDS, method="predict_proba")
    expected = crf(hierarchy).fit(X[24:], y[24:]).predict_proba(X[:24])
    np.testing.assert_array_equal(found[:24], np.c_[np.zeros(24), expected])


def test_without_classes_the_leaves_of_a_hierarchy_are_assumed_with_a_warning():
    with pytest.warns(HierjaxWarning, match="sorted leaves: 'Power: Fuse', .*classes=y"):
        found = cross_val_predict(crf(TREE), X, PATHS, cv=FOLDS, method="predict_proba")
    np.testing.assert_array_equal(found, by_hand(crf(TREE), PATHS))


@pytest.mark.parametrize(
    ("classifier", "y", "message"),
    [
        (crf(), KINDS, "the model is flat"),
        (crf(NUMBERED), KINDS, "read as ids"),
        (crf(classes=range(1, 6)), KINDS + 1, "may be positions"),
    ],
)
def test_integers_that_may_hide_labels_give_a_warning(classifier, y, message):
    with pytest.warns(HierjaxWarning, match=message):
        clone(classifier).fit(X, y)


@pytest.mark.parametrize(
    ("classifier", "y", "message"),
    [
        (crf(TREE), KINDS % 3, "not all ids of the hierarchy.*classes=y"),
        (crf(classes=LEAVES[:3]), KINDS, "more than 3 distinct"),
        (crf(classes=["A; B", "A", "B", "C"]), KINDS, "takes 'A; B' for one class"),
        (crf(classes=["", "A", "B", "C"], unlabelled="no_class"), KINDS, "takes a blank for"),
        (crf(classes=LEAVES[:3]), np.eye(4)[KINDS], "each of the 4 columns"),
    ],
)
def test_integers_that_cannot_be_read_are_refused(classifier, y, message):
    with pytest.raises(HierjaxError, match=message):
        clone(classifier).fit(X, y)


def test_a_parent_that_has_no_number_is_refused():
    with pytest.raises(HierjaxError, match="min_confidence gives 'Power', 'Water'"):
        crf(classes=LEAVES, min_confidence=1.0).fit(X, KINDS).predict(X)


def test_scorers_read_positions_as_fit_does():
    positions = np.unique(PATHS, return_inverse=True)[1]
    classifier, direct = crf(classes=PATHS).fit(X, positions), crf().fit(X, PATHS)
    assert classifier.score(X, positions) == direct.score(X, PATHS)


def test_stacking_learns_from_folds_made_by_hand():
    stack = StackingClassifier([("tree", crf(classes=PATHS))], cv=FOLDS).fit(X, PATHS)
    final = LogisticRegression().fit(by_hand(crf(), PATHS), PATHS)
    features = crf().fit(X, PATHS).predict_proba(X)
    np.testing.assert_allclose(stack.predict_proba(X), final.predict_proba(features))
    np.testing.assert_array_equal(stack.predict(X), final.predict(features))


@pytest.mark.parametrize(("y", "hierarchy"), [(PATHS, None), (IDS, NUMBERED)])
def test_voting_counts_the_model_that_the_labels_give(y, hierarchy):
    members = [("tree", crf(hierarchy, classes=y)), ("flat", LogisticRegression())]
    ours, theirs = crf(hierarchy).fit(X, y), LogisticRegression().fit(X, y)
    soft = VotingClassifier(members, voting="soft").fit(X, y)
    mean = (ours.predict_proba(X) + theirs.predict_proba(X)) / 2
    np.testing.assert_allclose(soft.predict_proba(X), mean)
    hard = VotingClassifier(members, weights=[2, 1]).fit(X, y)
    np.testing.assert_array_equal(hard.predict(X), ours.predict(X))


@pytest.mark.slow
def test_bagging_averages_models_of_samples_that_may_lack_a_class():
    bag = BaggingClassifier(crf(classes=PATHS), 3, max_samples=8, random_state=0).fit(X, PATHS)
    assert any(len({*PATHS[rows]}) < 4 for rows in bag.estimators_samples_)
    expected = np.zeros((48, 4))
    for member, rows in zip(bag.estimators_, bag.estimators_samples_, strict=True):
        rows, counts = np.unique(rows, return_counts=True)
        direct = crf(random_state=member.random_state).fit(X[rows], PATHS[rows], counts)
        expected[:, np.searchsorted(bag.classes_, direct.classes_)] += direct.predict_proba(X) / 3
    np.testing.assert_allclose(bag.predict_proba(X), expected, atol=1e-5)


@pytest.mark.parametrize("y", [PATHS, slow(WITH_PARENT), slow(TWO)])
@pytest.mark.parametrize(
    "wrap",
    [
        lambda inner: CalibratedClassifierCV(inner, cv=2),
        slow(lambda inner: CalibratedClassifierCV(inner, cv=2, ensemble=False)),
        slow(lambda inner: StackingClassifier([("inner", inner)], cv=2)),
        slow(OneVsRestClassifier),
    ],
)
@pytest.mark.parametrize("learner", ["crf", slow("hsvm")])
def test_wrappers_agree_with_those_of_logistic_regression(learner, wrap, y):
    ours, theirs = wrap(crf(learner=learner, classes=y)), wrap(LogisticRegression())
    assert np.mean(ours.fit(X, y).predict(X) == theirs.fit(X, y).predict(X)) > 0.8


def test_a_tuned_threshold_cuts_the_probability_of_the_second_class():
    tuned = TunedThresholdClassifierCV(crf(), cv=2).fit(X, TWO)
    is_leak = crf().fit(X, TWO).predict_proba(X)[:, 1] >= tuned.best_threshold_
    np.testing.assert_array_equal(tuned.predict(X) == "Water: Leak", is_leak)
    assert tuned.best_score_ > 0.7


def test_one_label_in_each_row_gives_the_probability_of_ending_at_each():
    classifier = crf().fit(X, WITH_PARENT)
    nodes = dict(zip(classifier.model_.hierarchy.ids, classifier.model_.scores(X).T, strict=True))
    nodes["Water"] = nodes["Water"] - nodes["Water: Leak"]
    assert classifier.classes_.tolist() == sorted({*WITH_PARENT})
    expected = np.transpose([nodes[label] for label in classifier.classes_])
    found = classifier.predict_proba(X)
    np.testing.assert_allclose(found, expected / expected.sum(axis=1, keepdims=True), atol=1e-5)
    np.testing.assert_array_equal(classifier.classes_[found.argmax(axis=1)], classifier.predict(X))
    loss = log_loss(WITH_PARENT, found)
    assert get_scorer("neg_log_loss")(classifier, X, WITH_PARENT) == -loss > -np.log(4)


def test_two_spellings_of_a_label_share_its_probability():
    y = np.where(np.arange(48) == 0, "water: leak", PATHS)
    with pytest.warns(HierjaxWarning, match="differ only in case"):
        found = crf().fit(X, y).predict_proba(X)
    np.testing.assert_allclose(found[:, 3:].sum(axis=1), crf().fit(X, PATHS).predict_proba(X)[:, 3])


@pytest.mark.parametrize(
    ("name", "y", "hierarchy"),
    [
        ("roc_auc", TWO, None),
        ("roc_auc", TWO, TREE),
        ("roc_auc", KINDS == 0, None),
        ("roc_auc", TREE.encode(PATHS), TREE),
        ("roc_auc_ovr", PATHS, None),
        ("roc_auc_ovo", IDS, NUMBERED),
        ("average_precision", (KINDS == 0).astype(int), None),
        ("average_precision", TREE.encode(PATHS), TREE),
    ],
)
def test_rankings_are_scored_as_those_of_logistic_regression(name, y, hierarchy):
    theirs = LogisticRegression() if y.ndim == 1 else OneVsRestClassifier(LogisticRegression())
    found, expected = (
        cross_val_score(each, X, y, scoring=name, cv=FOLDS, error_score="raise")
        for each in (crf(hierarchy), theirs)
    )
    np.testing.assert_allclose(found, expected, atol=0.1)


@pytest.mark.slow
@pytest.mark.parametrize("y", [TWO, np.where(KINDS == 0, "Water: Leak", "Water")])
def test_a_model_without_probabilities_ranks_by_its_scores(y):
    classifier = crf(learner="hsvm")
    assert not hasattr(classifier, "predict_proba")
    assert not hasattr(crf(), "decision_function")
    scores = classifier.fit(X, y).decision_function(X)
    assert get_scorer("roc_auc")(classifier, X, y) == roc_auc_score(y, scores) > 0.85
    np.testing.assert_array_equal(classifier.classes_[1 * (scores > 0)], classifier.predict(X))


def test_our_scorers_of_probabilities_count_every_node():
    pipeline = make_pipeline(StandardScaler(), crf()).fit(X, WITH_PARENT)
    model = pipeline[-1].model_
    nodes = model.probabilities(pipeline[0].transform(X))
    expected = metrics.average_precision(model.hierarchy, WITH_PARENT, nodes)
    assert scorer("average_precision")(pipeline, X, WITH_PARENT) == pytest.approx(expected)


def test_voting_needs_no_classes_for_plain_labels():
    y = np.array([path.startswith("Water") for path in PATHS])
    voting = VotingClassifier([("tree", crf())], voting="soft").fit(X, y)
    np.testing.assert_allclose(voting.predict_proba(X), crf().fit(X, y).predict_proba(X))


def test_an_integer_cv_stratifies():
    order = np.argsort(PATHS)
    x, y = X[order], PATHS[order]
    found = cross_val_score(crf(), x, y, cv=2)
    np.testing.assert_array_equal(found, cross_val_score(crf(), x, y, cv=StratifiedKFold(2)))


def test_plain_folds_take_lists_of_labels():
    y = [[path, "Power"] if path == "Water: Leak" else [path] for path in PATHS]
    search = GridSearchCV(crf(), {"c": [1.0]}, cv=FOLDS, refit=False, error_score="raise").fit(X, y)
    assert search.best_score_ == cross_val_score(crf(c=1.0), X, y, cv=FOLDS).mean()


@pytest.mark.slow
@pytest.mark.parametrize("incremental", [False, True])
def test_a_learning_curve_of_the_log_loss(incremental):
    sizes = {"train_sizes": [12, 24], "exploit_incremental_learning": incremental}
    *_, found = learning_curve(crf(), X, PATHS, cv=2, scoring="neg_log_loss", **sizes)
    first = crf().fit(X[24:36], PATHS[24:36])
    assert found[0, 0] == pytest.approx(-log_loss(PATHS[:24], first.predict_proba(X[:24])))
    assert np.isfinite(found).all()


@pytest.mark.slow
def test_partial_fit_keeps_a_column_for_a_class_that_is_yet_to_come():
    classifier = crf().partial_fit(X[KINDS > 0], PATHS[KINDS > 0], [*LEAVES, "", "A; B"])
    assert classifier.classes_.tolist() == sorted(LEAVES)
    assert not classifier.predict_proba(X)[:, -1].any()
    assert classifier.partial_fit(X, PATHS).predict_proba(X)[:, -1].all()
