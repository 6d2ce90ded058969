"""Text options, reduction and kernels, through `train` and the model file."""

import pickle

import jax.numpy as jnp
import numpy as np
import pytest

import hierjax
from hierjax import HierjaxError
from hierjax.features.matrix import OTHER_COLUMNS, MatrixColumns
from tests.examples import LABELS, TEXTS, random_problem, slow

TREE, X, Y = random_problem(0)
QUERIES = ["the taps are dripping", "a blown FS", ""]


@pytest.mark.parametrize(
    "options",
    [
        {"abbreviations": {"FS": "fuse"}, "thesaurus": {"tap": ["pipe"]}, "stem": "english"},
        {"word_ngrams": 2, "char_ngrams": 3, "features": 60, "reduce": "hierarchical_gain"},
        {"features": 6, "reduce": "lsa"},
        {"features": 6, "reduce": "lsa", "kernel": "exponential"},
        {"kernel": "polynomial", "degree": 3},
        slow({"features": 6, "reduce": "lsa", "learner": "auto"}),
        slow({"kernel": "rbf", "learner": "auto"}),
        {"kernel": "rbf", "learner": "hieron_serial", "threshold": 0},
    ],
    ids=str,
)
def test_a_model_learns_and_survives_saving(options, tmp_path):
    model = hierjax.train(TEXTS, LABELS, **{"learner": "hsvm"} | options)
    assert model.evaluate(TEXTS, LABELS)["micro_f1"] > 0.8
    assert not np.isnan(model.scores(QUERIES)).any()
    model.save(tmp_path / "m")
    for copy in (hierjax.load(tmp_path / "m"), pickle.loads(pickle.dumps(model))):
        np.testing.assert_allclose(copy.scores(QUERIES), model.scores(QUERIES), atol=1e-6)
        assert copy.settings == model.settings


@pytest.mark.parametrize("learner", [slow("hieron_sl"), "hieron_serial", slow("hm3")])
def test_linear_and_precomputed_kernels_give_the_primal_model(learner, tmp_path):
    def trained(x, **options):
        hierjax.train(x, Y, hierarchy=TREE, learner=learner, epochs=2, scale=False, **options).save(
            tmp_path / "m"
        )
        return hierjax.load(tmp_path / "m")

    new = X[:5] + 0.1
    expected = trained(X).scores(new)
    np.testing.assert_allclose(trained(X, kernel="linear").scores(new), expected, atol=2e-3)
    precomputed = trained(X @ X.T, kernel="precomputed")
    np.testing.assert_allclose(precomputed.scores(new @ X.T), expected, atol=2e-3)


@pytest.mark.parametrize("reduce", ["gain", "max_gain", "hierarchical_gain"])
def test_selection_finds_the_one_telling_feature(reduce):
    x = np.random.default_rng(0).random((60, 20)) < 0.5
    labels = np.where(x[:, 13], "on", "off").tolist()
    model = hierjax.train(x, labels, features=1, reduce=reduce, learner="hsvm")
    assert model.predict(np.eye(20)[[13, 0]]) == [["on"], ["off"]]


def test_a_kernel_of_ones_own_works_but_is_not_saved(tmp_path):
    x, labels = np.array([[0, 0], [0, 1], [1, 0], [1, 1]]), ["even", "odd", "odd", "even"]
    model = hierjax.train(x, labels, learner="hsvm", kernel=lambda a, b: jnp.prod(a == b))
    assert model.predict(x) == [[label] for label in labels]
    with pytest.raises(HierjaxError, match="holds no code"):
        model.save(tmp_path / "m")
    assert not [*tmp_path.iterdir()]


def test_kernels_from_the_command_line(command, write):
    rows = write("a.svm", "even 1:0\nodd 2:1\nodd 1:1\neven 1:1 2:1\n")
    gram = write(
        "b.svm", "".join(f"{y} 0:{n} {n}:1\n" for n, y in enumerate("even odd odd even".split(), 1))
    )
    for file, flags in [(rows, ["--kernel=rbf", "--gamma=3"]), (gram, ["--kernel=precomputed"])]:
        assert (
            "kernel keeps 4 rows"
            in command("train", file, "--model=m.hjx", "--learner=hsvm", *flags).out
        )
        assert command("evaluate", file, "--model=m.hjx", "--format=json").json()["micro_f1"] == 1


@pytest.mark.parametrize(
    ("inputs", "options", "message"),
    [
        (TEXTS, {"gamma": 1}, "'gamma' needs a kernel"),
        (TEXTS, {"kernel": "rbf", "degree": 2}, "no setting 'degree'"),
        (TEXTS, {"kernel": "sigmoid"}, "kernel must be one of"),
        (TEXTS, {"kernel": "precomputed"}, "a column for each training row; got texts"),
        (TEXTS, {"reduce": "lsa"}, "features must say how many"),
        (X[:8], {"stem": "english"}, "'stem' is for texts"),
    ],
)
def test_bad_options(inputs, options, message):
    with pytest.raises(HierjaxError, match=message):
        hierjax.train(inputs, LABELS, **options)


def test_columns_that_training_lacked_give_their_length():
    x = np.float32([[1, -3, 2, 4], [0, 0, 5, 0]])
    found = MatrixColumns(4, np.array([OTHER_COLUMNS, 0, 2])).transform(x)
    assert found.toarray().tolist() == [[5, 1, 2], [0, 0, 5]]
