import numpy as np
import pytest
import scipy.sparse

import hierjax
from hierjax import HierjaxError

TEXTS = ["the tap drips", "a pipe drips", "the fuse blew", "a socket sparks"]
LABELS = ["Water: Leak", "Water: Leak", "Power: Fuse", "Power"]
X = scipy.sparse.csr_array(([1.0] * 4, [5, 5, 10**9, 77], range(5)), (4, 10**9 + 1))


def test_a_hashed_text_model_predicts_explains_and_learns_new_words():
    model = hierjax.train(TEXTS, LABELS, learner="hsvm", hash_features=512, stem="english")
    assert model.predict(["dripping taps"]) == [["Water: Leak"]]
    assert next(iter(model.explain(["it drips"])[0]["Water: Leak"])) == "drips"
    with pytest.raises(HierjaxError, match="hashed features keeps no names"):
        model.top_features("Water")
    model.update(["radiator cold", "boiler cold", *TEXTS[1:3]], ["Heat", "Heat", *LABELS[1:3]])
    assert model.predict(["cold radiator", "the tap drips"]) == [["Heat"], ["Water: Leak"]]
    assert model.classifier.featurizer.width == 512


def test_hashed_columns_are_explained_by_their_own_numbers():
    model = hierjax.train(X, LABELS, learner="hsvm", hash_features=512)
    assert model.predict(X) == [[label] for label in LABELS]
    assert list(model.explain(X[[2]])[0]["Power: Fuse"]) == ["feature 1000000000"]


@pytest.mark.parametrize(
    ("inputs", "options", "message"),
    [
        (TEXTS, {"hash_features": 0}, "hash_features must be .* got 0"),
        (TEXTS, {"hash_features": True}, "hash_features must be .* got True"),
        (TEXTS, {"hash_features": 2**40}, "hash_features must be"),
        (TEXTS, {"features": 3}, "no terms to choose from"),
        (TEXTS, {"encoder": "any"}, "cannot be used with 'encoder'"),
        (["?"] * 4, {}, "no words"),
        (X, {"scale": True}, "cannot be used with 'scale'"),
        (X, {"stem": "english"}, "is for texts"),
        (np.eye(4), {}, "the inputs are dense"),
    ],
)
def test_what_hashing_cannot_do_is_refused(inputs, options, message):
    with pytest.raises(HierjaxError, match=message):
        hierjax.train(inputs, LABELS, learner="hsvm", **{"hash_features": 8} | options)
