import inspect

import jax.numpy as jnp
import numpy as np
import pytest

import hierjax
from hierjax import HierjaxError
from hierjax.classifier.recipes import RECIPES, Recipe, abstract_learner, adjustable
from hierjax.features.fit import FEATURE_OPTIONS


def test_an_abstract_learner_tells_the_kind_of_learner():
    assert abstract_learner("crf").touches == "children"
    assert abstract_learner("crf_global").touches is None
    assert abstract_learner("multihieron", {"batch": True}).average
    with pytest.raises(HierjaxError, match="c must be positive"):
        abstract_learner("hm3", {"c": -1})


@pytest.mark.parametrize("name", RECIPES)
def test_no_setting_has_a_name_that_train_takes_for_itself(name):
    assert (
        adjustable(name)
        .keys()
        .isdisjoint([*FEATURE_OPTIONS, *inspect.signature(hierjax.train).parameters])
    )


def step(learner, scores, example, memory):
    return hierjax.Update(change=example.labels - scores)


def seen_nodes(learner, examples):
    return {"seen": jnp.any(examples.labels, axis=0)}


def above_threshold(learner, scores, survey):
    return jnp.where(survey["seen"][None], scores - learner.settings["threshold"], -1)


def own(hierarchy, *, threshold=0.5):
    parts = {"survey": seen_nodes, "read_out": above_threshold}
    return hierjax.Learner(tree=hierarchy, step=step, settings={"threshold": threshold}, **parts)


def with_a_list(tree, *, rates=(1, 2)):
    return hierjax.Learner(tree=tree, step=step)


def with_one_fact(tree):
    return hierjax.Learner(tree=tree, step=step, survey=lambda _, rows: {"any": rows.labels.any()})


@pytest.fixture
def register(monkeypatch):
    """As a line in `RECIPES` does."""

    def register(factory):
        name = factory.__name__
        monkeypatch.setitem(RECIPES, name, Recipe(factory))
        return name

    return register


TEXTS, LABELS = ["the tap drips", "the fuse blew"], ["Water", "Power"]


def test_a_forks_learner_is_saved_with_its_survey_and_its_settings(register, tmp_path):
    model = hierjax.train(TEXTS, LABELS, learner=register(own), threshold=0.25)
    model.save(tmp_path / "own.hjx")
    loaded = hierjax.load(tmp_path / "own.hjx")
    assert loaded.settings["threshold"] == 0.25
    np.testing.assert_array_equal(loaded.scores(TEXTS), model.scores(TEXTS))


@pytest.mark.parametrize(
    ("factory", "message"),
    [(with_a_list, "as the default of 'rates'"), (with_one_fact, "'any' must be a bool for each")],
)
def test_a_learner_whose_model_would_not_open_is_refused_at_once(register, factory, message):
    with pytest.raises(HierjaxError, match=message):
        hierjax.train(TEXTS, LABELS, learner=register(factory))
