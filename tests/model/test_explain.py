"""The words behind a node, and behind a prediction."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import logit

import hierjax
from hierjax import HierjaxError
from tests.corpus import PATHS, texts_and_labels
from tests.examples import slow

TEXTS, LABELS = texts_and_labels(95)


@pytest.mark.parametrize(
    "options",
    [
        slow({}),
        {"learner": "hsvm"},
        slow({"learner": "hm3"}),
        slow({"learner": "crf"}),
        slow({"learner": "multihieron_batch"}),
        slow({"learner": "flat_svm", "kernel": "rbf"}),
    ],
    ids=str,
)
def test_the_planted_word_leads(options):
    model = hierjax.train(TEXTS, LABELS, **options)
    for number, path in enumerate(PATHS[1:3], 1):
        words = model.top_features(path, top=3)
        assert [*words][:1] == [f"cue{number}"]
        assert [*words.values()] == sorted(words.values(), reverse=True)
    [found] = model.explain(["noise1 CUE1, noise2 cue1"], label="a1")
    assert next(iter(found["A: A1"])) == "cue1"


@pytest.mark.slow
def test_an_effect_is_the_fall_in_log_odds_without_the_word():
    model, text = hierjax.train(TEXTS, LABELS), "cue1 noise3 cue2"
    [found] = model.explain([text])
    assert [[*found]] == model.predict([text])
    for label, effects in found.items():
        assert effects
        for word, effect in effects.items():
            both = model.probabilities([text, text.replace(word, "")])
            odds = logit(both[:, model.hierarchy.index(label)])
            assert effect == pytest.approx(odds[0] - odds[1], abs=0.01)


def test_a_table_is_explained_by_its_columns():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(80, 3)), columns=["age", "pressure", "noise"])
    model = hierjax.train(
        table, np.where(table.pressure > 0, "Burst", "Fine").tolist(), learner="hsvm"
    )
    assert next(iter(model.top_features("Burst"))) == "pressure"
    assert model.top_features("Fine", top=1)["pressure"] < 0
    [found] = model.explain(table.nlargest(1, "pressure"), top=1)
    assert [*found["Burst"]] == ["pressure"]


def test_bad_questions_are_named():
    model = hierjax.train(TEXTS, LABELS, learner="hsvm")
    with pytest.raises(HierjaxError, match="has no label 'A: A9'; did you mean"):
        model.top_features("A: A9")
    with pytest.raises(HierjaxError, match="top must be"):
        model.explain(["cue1"], top=0)
