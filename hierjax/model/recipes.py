"""The learners that `train` and the command know by name."""

import dataclasses
import inspect
from collections.abc import Callable
from typing import Any

import numpy as np

from hierjax.engine.learner import Learner
from hierjax.errors import HierjaxError, check_choice, listing
from hierjax.learners.crf import crf
from hierjax.learners.hieron import hieron
from hierjax.learners.hm3 import hm3
from hierjax.learners.hrls import hrls
from hierjax.learners.multihieron import multihieron
from hierjax.learners.svm import flat_svm, hsvm
from hierjax.learners.transformations import serial_rows, single_label_rows


@dataclasses.dataclass(frozen=True)
class Recipe:
    """A factory, the settings that its name stands for, and how long to train by default.

    `defaults` replace the factory's own, and the user may change them.
    """

    factory: Callable[..., Learner]
    fixed: dict[str, Any] = dataclasses.field(default_factory=dict)
    epochs: int = 1
    tol: float | None = None
    transformation: Callable[..., tuple[np.ndarray, np.ndarray]] | None = None
    defaults: dict[str, Any] = dataclasses.field(default_factory=dict)


RECIPES = {
    "hieron": Recipe(hieron, {"batch": False}, epochs=3),
    "hieron_sl": Recipe(hieron, {"batch": False}, epochs=3, transformation=single_label_rows),
    "hieron_serial": Recipe(hieron, {"batch": False}, epochs=3, transformation=serial_rows),
    "hieron_batch": Recipe(hieron, {"batch": True}, epochs=3),
    "multihieron": Recipe(multihieron, epochs=3),
    "multihieron_batch": Recipe(multihieron, {"batch": True}, epochs=3),
    "hm3": Recipe(hm3, epochs=20, tol=0.1),
    "hm3_edge": Recipe(hm3, {"loss": "edge"}, epochs=20, tol=0.1),
    "crf": Recipe(crf, {"normalisation": "parent"}, epochs=50, tol=0.01, defaults={"c": 30.0}),
    "crf_global": Recipe(
        crf, {"normalisation": "global"}, epochs=50, tol=0.01, defaults={"c": 10.0}
    ),
    "flat_svm": Recipe(flat_svm, epochs=100, tol=0.01),
    "hsvm": Recipe(hsvm, epochs=100, tol=0.01),
    "hrls": Recipe(hrls, tol=1e-3),
}
FACTORIES = {recipe.factory.__name__: recipe.factory for recipe in RECIPES.values()}
AUTO = "auto"
NAMES = (AUTO, *RECIPES)


def canonical(name: str) -> str:
    """A learner's name as `NAMES` spells it."""
    name = name.lower().replace("-", "_") if isinstance(name, str) else name
    check_choice("learner", name, NAMES)
    return name


def adjustable(name: str) -> dict[str, Any]:
    """The settings of a named learner that the user may change, with their defaults."""
    if name == AUTO:
        return {"c": None, "budget": None}
    recipe = RECIPES[name]
    parameters = inspect.signature(recipe.factory).parameters
    closed = {"tree", "candidates", "optimizer", *recipe.fixed}
    own = {key: value.default for key, value in parameters.items() if key not in closed}
    return own | recipe.defaults


def all_settings(name: str, given: dict[str, Any]) -> dict[str, Any]:
    """Every argument of the factory, so that a saved model does not depend on later defaults."""
    check_settings(name, given)
    plain = {key: np.asarray(value).tolist() for key, value in given.items()}
    return adjustable(name) | plain | RECIPES[name].fixed


def check_settings(name: str, given: dict[str, Any]) -> None:
    """Raises if the learner lacks one of them."""
    if unknown := sorted(given.keys() - (known := adjustable(name)).keys()):
        others = [other for other in NAMES if {*unknown} <= adjustable(other).keys()]
        hint = f". Name a learner that has it: {listing(others)}" if others else ""
        raise HierjaxError(
            f"{name} has no setting {listing(unknown)}; it has {listing(known)}{hint}"
        )
