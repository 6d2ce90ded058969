import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from sklearn.impute import SimpleImputer
from sklearn.preprocessing import StandardScaler

import hierjax
from hierjax import HierjaxError, HierjaxWarning
from hierjax.features.fit import FeatureOptions, fit_featurizer
from hierjax.io.arguments import as_inputs

RANDOM = np.random.default_rng(0)
X = RANDOM.normal([1e9, 0, 5], [10, 1e-3, 1], (60, 3))
LABELS = np.where(X[:, 1] > 0, "A: B", "C").tolist()
X[::7, 0] = np.nan
FRAME = pd.DataFrame({"time": X[:, 0], "size": X[:, 1], "colour": ["red", "blue", None] * 20})


def fitted(inputs, **options):
    tree = hierjax.Hierarchy.from_paths(LABELS)
    y = tree.encode([[label] for label in LABELS])
    return fit_featurizer(as_inputs(inputs), tree.graph, y, FeatureOptions(**options))


def features(featurizer, inputs):
    return featurizer.transform(featurizer.check(as_inputs(inputs)))


def test_a_dense_matrix_is_imputed_and_scaled_as_by_scikit_learn():
    featurizer, x = fitted(np.c_[np.full(60, 0.1), X, np.full(60, np.nan)])
    expected = StandardScaler().fit_transform(SimpleImputer().fit_transform(X)) / np.sqrt(3)
    np.testing.assert_allclose(x, expected, atol=1e-5)
    assert x.dtype == np.float32
    assert featurizer.names == ["feature 1", "feature 2", "feature 3"]
    assert featurizer.is_dense


def test_without_scaling_values_are_only_filled_and_encoded():
    frame = pd.DataFrame({"age": [1, None, 5] * 20, "colour": ["red", "red", "blue"] * 20})
    featurizer, x = fitted(frame, scale=False)
    assert featurizer.names == ["age", "colour=red", "colour=blue"]
    assert x[:3].tolist() == [[1, 1, 0], [3, 1, 0], [5, 0, 1]]


def test_sparse_matrices_are_scaled_only_on_request():
    sparse = scipy.sparse.csr_array(X[:, 1:])
    featurizer, x = fitted(sparse)
    assert not featurizer.is_dense
    np.testing.assert_array_equal(x.toarray(), X[:, 1:])
    featurizer, x = fitted(sparse, scale=True)
    np.testing.assert_array_equal(x, fitted(X[:, 1:])[1])
    np.testing.assert_array_equal(features(featurizer, sparse), x)


def test_a_rare_value_is_not_blown_up():
    featurizer, x = fitted(FRAME.assign(colour=["pink", *["red"] * 29, *["blue"] * 30]))
    jumps = dict(zip(featurizer.names, np.ptp(x, axis=0), strict=True))
    [pink] = [name for name in jumps if name.startswith("colour=(rare value")]
    assert jumps[pink] == pytest.approx(jumps["colour=blue"])
    assert np.mean(np.sum(x**2, axis=1)) == pytest.approx(1)


def test_columns_of_very_many_values_stay_small():
    rows = np.arange(6000)
    frame = pd.DataFrame({"town": [f"t{n // 2}" for n in rows], "key": [f"k{n}" for n in rows]})
    with pytest.warns(HierjaxWarning) as caught:
        featurizer, x = fitted(frame)
    assert "'town' has 3,000 values" in str(caught[0].message)
    assert "'key' is not used" in str(caught[1].message)
    assert x.shape == (6000, 256)
    np.testing.assert_array_equal(features(featurizer, as_inputs(frame[:5])), x[:5])


def test_reduction_finds_the_telling_column():
    featurizer, x = fitted(FRAME, features=1)
    assert featurizer.names == ["size"]
    assert np.mean(x**2) == pytest.approx(1)
    np.testing.assert_allclose(features(featurizer, as_inputs(FRAME)), x, rtol=1e-5)
    assert fitted(FRAME, features=2, reduce="lsa")[0].names is None


@pytest.mark.parametrize("options", [{}, {"scale": False}, {"kernel": "rbf"}])
def test_a_saved_model_matches_columns_by_name(options, tmp_path):
    frame = FRAME.drop(columns="time").assign(size=FRAME["size"] * 1000)
    model = hierjax.train(frame, LABELS, learner="hsvm", **options)
    model.save(tmp_path / "m.hjx")
    shuffled = frame.assign(more=1)[["more", "colour", "size"]].rename(columns=str.upper)
    scores = hierjax.load(tmp_path / "m.hjx").scores(shuffled)
    np.testing.assert_allclose(scores, model.scores(frame), atol=1e-6)
    assert model.evaluate(frame, LABELS)["micro_f1"] > 0.9


def test_unseen_categories_are_counted_once_and_read_as_missing():
    model = hierjax.train(FRAME, LABELS, learner="hsvm")
    many = pd.concat([FRAME] * 20)
    with pytest.warns(
        HierjaxWarning, match="1,200 rows with a value of 'colour'.*'teal'"
    ) as caught:
        scores = model.scores(many.assign(colour="teal"))
    assert len(caught) == 1
    np.testing.assert_array_equal(scores, model.scores(many.assign(colour=None)))


def test_the_types_of_pandas():
    frame = pd.DataFrame(
        {
            "count": pd.array([1, None, 3] * 20, dtype="Int64"),
            "zone": pd.Categorical([7, 8, 8] * 20),
            "done": [True, False, False] * 20,
            "written": ["1.5", "?", "2"] * 20,
        }
    )
    featurizer, x = fitted(frame, scale=False)
    assert featurizer.names == ["count", "zone=8", "zone=7", "done", "written"]
    assert x[:2].tolist() == [[1, 0, 1, 1, 1.5], [2, 1, 0, 0, 1.75]]
    floats = as_inputs(frame.assign(zone=[7.0, 8.0, 8.0] * 20))
    np.testing.assert_array_equal(features(featurizer, floats), x)


def test_one_column_of_free_text_is_taken_as_texts():
    texts = [f"the tap {n} drips" for n in range(60)]
    featurizer, x = fitted(pd.DataFrame({"note": texts}))
    assert (x != fitted(texts)[1]).nnz == 0
    assert (features(featurizer, as_inputs(pd.DataFrame({"a": texts[:1]}))) != x[:1]).nnz == 0
    assert fitted(FRAME[["colour"]])[0].names == ["colour=blue", "colour=red"]


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        (FRAME.rename(columns={"size": "sise"}), "no column 'size'; did you mean 'sise'"),
        (FRAME.assign(size=[1, "big"] * 30), "row 1: the column 'size' has 'big', but must be a"),
        (FRAME.assign(size=np.inf), "row 0: the column 'size' has 'inf', but must be finite"),
        (FRAME.assign(size=[[1]] * 60), "row 0: expected a string or a number, but .*'size'"),
        (FRAME[["size", "size"]], "several columns are called 'size'"),
        (X, "a table with categories, but got a feature matrix"),
        (["a text"], "trained on a table, but got texts"),
    ],
)
def test_bad_new_rows(inputs, message):
    with pytest.raises(HierjaxError, match=message):
        features(fitted(FRAME)[0], inputs)


@pytest.mark.parametrize(
    ("inputs", "options", "message"),
    [
        (["a b"] * 60, {"scale": True}, "'scale' is for tables"),
        (X, {"scale": "no"}, "True or False"),
        (np.eye(60), {"scale": True, "kernel": "precomputed"}, "cannot be used with 'scale'"),
        (np.full((60, 60), np.nan), {"kernel": "precomputed"}, "NaN in row 0"),
        (FRAME, {"stem": "english"}, "'stem' is for texts"),
    ],
)
def test_bad_options(inputs, options, message):
    with pytest.raises(HierjaxError, match=message):
        fitted(inputs, **options)


def test_other_spellings_of_a_gap_and_of_an_accent_change_nothing():
    plain = pd.DataFrame({"age": ["1", "", "5", ""] * 15, "place": ["café", "café", "bar"] * 20})
    typed = pd.DataFrame(
        {"age": ["1", "n/a", "5", "#N/A"] * 15, "place": ["café", "cafe\u0301", "bar"] * 20}
    )
    np.testing.assert_array_equal(fitted(typed)[1], fitted(plain)[1])


@pytest.mark.parametrize("slip", ["GAS", "gas.", "ｇａｓ"])
def test_categories_that_look_alike_are_reported(slip):
    with pytest.warns(HierjaxWarning, match=f"'fuel' has both 'gas' and '{slip}'"):
        fitted(pd.DataFrame({"age": range(60), "fuel": [slip, *["gas"] * 59]}))
