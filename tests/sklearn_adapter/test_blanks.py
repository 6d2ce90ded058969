"""A blank label is unknown, unless it is said to mean no class."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse

from hierjax import HierjaxError, HierjaxWarning
from hierjax.sklearn import HierarchicalClassifier, scorer
from tests.examples import LABELS, TEXTS

PATHS = [row[0] for row in LABELS]
LEVELS = [path.split(": ") for path in PATHS]
MORE = ["the tap sparks", *TEXTS, "a fuse drips"]
LEFT_OUT = "left out 2 rows without a label, the first at row 0"


def crf(**settings):
    return HierarchicalClassifier(learner="crf", optimize=None, **settings)


@pytest.mark.parametrize(
    ("y", "complete"),
    [
        ([None, *PATHS, " "], PATHS),
        (np.array(["", *PATHS, ""]), PATHS),
        (pd.Series([np.nan, *LABELS, None], index=range(10, 0, -1)), LABELS),
        (pl.Series([None, *PATHS, ""]), PATHS),
        (pd.DataFrame([[None, None], *LEVELS, ["", None]]), np.array(LEVELS)),
        (pl.DataFrame([[None, None], *LEVELS, ["", None]], orient="row"), np.array(LEVELS)),
    ],
)
def test_fit_and_the_scorers_leave_blank_rows_out(y, complete):
    weights = np.linspace(1, 2, 10)
    expected = crf().fit(TEXTS, complete, weights[1:-1])
    with pytest.warns(HierjaxWarning, match=LEFT_OUT) as caught:
        found = crf().fit(MORE, y, weights)
    assert len(caught) == 1
    np.testing.assert_array_equal(found.predict_proba(MORE), expected.predict_proba(MORE))
    for score in scorer("micro_f1"), scorer("neg_calibration_error"):
        with pytest.warns(HierjaxWarning, match=LEFT_OUT):
            assert score(found, MORE, y, weights) == score(expected, TEXTS, complete, weights[1:-1])


@pytest.mark.slow
def test_partial_fit_leaves_blank_rows_out():
    x, found, expected = scipy.sparse.coo_array(np.eye(10)), crf(), crf()
    for _ in range(2):
        with pytest.warns(HierjaxWarning, match=LEFT_OUT) as caught:
            found.partial_fit(x, [None, *PATHS, ""])
        assert len(caught) == 1
        expected.partial_fit(x.tocsr()[1:-1], PATHS)
    np.testing.assert_array_equal(found.predict_proba(x), expected.predict_proba(x))


def test_a_blank_that_scikit_learn_has_numbered_is_left_out():
    classes, y = np.unique(["", *PATHS, ""], return_inverse=True)
    with pytest.warns(HierjaxWarning, match=LEFT_OUT):
        found = crf(classes=classes).fit(MORE, y)
    assert classes[found.predict(TEXTS)].tolist() == crf().fit(TEXTS, PATHS).predict(TEXTS)


@pytest.mark.filterwarnings("ignore:.*belonging to no class")
def test_a_blank_may_mean_no_class_as_an_empty_list_does():
    blanks, lists = [None, *LABELS, ""], [[], *LABELS, []]
    found, expected = crf(unlabelled="no_class").fit(MORE, blanks), crf().fit(MORE, lists)
    np.testing.assert_array_equal(found.predict_proba(MORE), expected.predict_proba(MORE))
    assert found.score(MORE[::-1], blanks) == expected.score(MORE[::-1], lists)


def test_only_blanks_are_refused():
    with pytest.raises(HierjaxError, match="no row has a label"):
        crf().fit(TEXTS, [None] * 8)
