"""Labels come back in the form and type in which they were given."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse
from sklearn.model_selection import cross_val_predict

from hierjax import Hierarchy, HierjaxError, metrics
from hierjax.sklearn import HierarchicalClassifier
from tests.examples import LABELS, TEXTS

PATHS = [row[0] for row in LABELS]
CELLS = ["; ".join(row) for row in LABELS]
LEVELS = [path.split(": ") for path in PATHS]
TREE = Hierarchy.from_paths(PATHS)
MATRIX = TREE.encode(LABELS)
LEAVES = pd.DataFrame(MATRIX, columns=TREE.ids).filter(like=":")
NUMBERED = Hierarchy.from_parents(TREE.parents, ids=range(10, 16))
NUMBERS = [10 + TREE.index(path) for path in PATHS]


def fitted(y, hierarchy=None, texts=TEXTS, **settings):
    """One that reproduces its training rows."""
    classifier = HierarchicalClassifier(hierarchy, learner="hsvm", c=100, optimize=None, **settings)
    return classifier.fit(texts, y)


@pytest.mark.parametrize(
    ("y", "hierarchy"),
    [
        (LABELS, None),
        (tuple(map(tuple, LABELS)), None),
        ([*map(set, LABELS)], None),
        (PATHS, None),
        ([path.replace(": ", " > ") for path in PATHS], None),
        (CELLS, None),
        ([path.split(": ")[1] for path in PATHS], TREE),
        (NUMBERS, NUMBERED),
        ([[number] for number in NUMBERS], NUMBERED),
        (MATRIX.astype(int).tolist(), TREE),
    ],
)
def test_python_containers_come_back_equal(y, hierarchy):
    found = fitted(y, hierarchy).predict(TEXTS)
    assert found == y
    assert [*map(type, found)] == [*map(type, y)]


@pytest.mark.parametrize(
    ("y", "hierarchy"),
    [
        (np.array(PATHS), None),
        (np.array(CELLS, object), None),
        (np.arange(8) < 4, None),
        (np.fromiter(LABELS, object), None),
        (np.array(NUMBERS, np.int16), NUMBERED),
        (np.array(LEVELS), None),
        (np.array([*LEVELS[:-2], ["Power", ""], ["Power", ""]]), None),
        (np.array(LEVELS, object), TREE),
        (MATRIX, TREE),
        (MATRIX.astype(np.int8), None),
        (np.where(MATRIX, 1.0, -1.0), TREE),
    ],
)
def test_arrays_come_back_equal(y, hierarchy):
    found = fitted(y, hierarchy).predict(TEXTS)
    assert found.tolist() == y.tolist()
    assert found.dtype == y.dtype or found.dtype.kind == y.dtype.kind == "U"


@pytest.mark.parametrize(
    "y",
    [
        pl.Series("kind", PATHS, pl.Enum(sorted({*PATHS}))),
        pl.Series(LABELS),
        pl.Series(NUMBERS, dtype=pl.Int16),
        pl.DataFrame([*LEVELS[:-2], ["Power", None], ["Power", None]], orient="row"),
        pl.DataFrame(LEAVES.to_dict("list")),
    ],
)
def test_polars_comes_back_equal(y):
    found = fitted(y, texts=pl.DataFrame({"text": TEXTS})).predict(TEXTS)
    assert found.equals(y)


@pytest.mark.parametrize("kind", [scipy.sparse.csr_matrix, scipy.sparse.coo_array])
def test_sparse_matrices_come_back_equal(kind):
    found = fitted(kind(MATRIX.astype(np.int8)), TREE).predict(TEXTS)
    assert (type(found), found.dtype) == (kind, np.int8)
    np.testing.assert_array_equal(found.toarray(), MATRIX)


@pytest.mark.parametrize(
    "y",
    [
        pd.Series(LABELS, name="labels"),
        pd.Series(CELLS),
        pd.Series(PATHS, dtype="category"),
        pd.DataFrame(LEVELS, columns=["area", "fault"]),
        pd.DataFrame([*LEVELS[:-2], ["Power", None], ["Power", None]]),
        LEAVES.astype(int),
        LEAVES.iloc[:, ::-1],
    ],
)
def test_pandas_comes_back_equal_under_the_index_of_the_inputs(y):
    texts = pd.Series(TEXTS, index=[*"abcdefgh"])
    y = y.set_axis(texts.index)
    check = pd.testing.assert_series_equal if y.ndim == 1 else pd.testing.assert_frame_equal
    check(fitted(y, texts=texts).predict(texts), y)


@pytest.mark.parametrize("dtype", ["Int64", float])
def test_integers_with_gaps_come_back_with_gaps(dtype):
    y = pd.Series([*NUMBERS[:-2], None, None], dtype=dtype)
    classifier = fitted(y, unlabelled="no_class")
    pd.testing.assert_series_equal(classifier.predict(TEXTS), y)


def test_a_list_of_indicator_arrays_is_a_matrix():
    assert fitted([*MATRIX.astype(int)]).predict(TEXTS) == MATRIX.astype(int).tolist()


def test_a_table_of_one_column_is_that_column():
    assert fitted(np.array(NUMBERS)[:, None]).predict(TEXTS).tolist() == NUMBERS
    assert fitted(pd.DataFrame({"label": PATHS})).predict(TEXTS).tolist() == PATHS


def test_cross_validated_probabilities_have_the_sorted_classes_as_columns():
    y = np.arange(48) % 12
    classifier = HierarchicalClassifier(classes=y, learner="crf", optimize=None)
    found = cross_val_predict(classifier, np.eye(12)[y], y, cv=2, method="predict_proba")
    np.testing.assert_array_equal(found.argmax(axis=1), y)


def test_named_columns_give_the_hierarchy_and_the_order_of_the_probabilities():
    classifier = HierarchicalClassifier(learner="crf", optimize=None).fit(TEXTS, LEAVES)
    assert set(classifier.model_.hierarchy.ids) == set(TREE.ids)
    assert classifier.classes_.tolist() == LEAVES.columns.tolist()
    assert classifier.classes_[classifier.predict_proba(TEXTS).argmax(axis=1)].tolist() == PATHS
    assert classifier.score(TEXTS, LEAVES.iloc[:, ::-1]) == classifier.score(TEXTS, LEAVES)
    with pytest.raises(HierjaxError, match="these differ: 'Power: Fuse'"):
        classifier.score(TEXTS, LEAVES.drop(columns="Power: Fuse"))


def test_one_label_in_each_row_means_one_in_each_prediction():
    texts = ["", "zebra", "the tap drips and the socket sparks"]
    for settings in [{"learner": "hsvm"}, {"learner": "crf"}]:
        classifier = HierarchicalClassifier(optimize=None, **settings).fit(TEXTS, PATHS)
        assert set(classifier.predict(texts)) <= set(PATHS)
    classifier.set_params(min_confidence=1.0).fit(TEXTS, PATHS)
    assert classifier.predict(TEXTS) == [top for top, _ in LEVELS]


@pytest.mark.parametrize("row", [["Water: Leak", "Power"], ["", "Leak"]])
def test_a_table_of_strings_that_is_not_levels_is_refused(row):
    with pytest.raises(HierjaxError, match=r"row 7: .* a column for each level"):
        fitted(np.array([*LEVELS[:-1], row]))


@pytest.mark.parametrize(
    ("y", "hierarchy"),
    [
        (LABELS, None),
        (pd.Series(CELLS), None),
        (np.array(NUMBERS), NUMBERED),
        (scipy.sparse.csr_array(MATRIX), TREE),
    ],
)
def test_metrics_take_each_form(y, hierarchy):
    classifier = fitted(y, hierarchy)
    found = classifier.predict(TEXTS[::-1])
    expected = classifier.score(TEXTS[::-1], y)
    assert 0 <= expected < 0.5
    assert metrics.micro_f1(classifier.model_.hierarchy, y, found) == pytest.approx(expected)
    assert metrics.micro_f1(classifier.model_.hierarchy, y, classifier.predict(TEXTS)) == 1
