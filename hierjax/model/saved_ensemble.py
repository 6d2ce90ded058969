"""Exemplars and a calibration as components of a model file, and back."""

import dataclasses

import jax
import numpy as np
import scipy.sparse

from hierjax.decisions.calibration import Calibrator
from hierjax.decisions.thresholds import OBJECTIVES, Rule
from hierjax.errors import check_choice
from hierjax.exemplars import Exemplars, Likeness
from hierjax.io.component import LARGEST, Component
from hierjax.model.calibration import Calibration
from hierjax.model.saved_matrix import matrix_from, matrix_tensors

TYPES = ("exemplars", "calibrator", "thresholds")
_SCALES = ("centre", "spread", "counts")


def exemplars_component(stored: Exemplars) -> Component:
    """The rows, their labels and the ridge regression."""
    tensors = matrix_tensors(stored.rows) | matrix_tensors(stored.masses, "mass_")
    for name in ("weights", "coefficients", "squared_lengths"):
        tensors[name] = getattr(stored, name)
    return Component("exemplars", 1, dataclasses.asdict(stored.likeness), tensors)


def exemplars(component: Component, features: int, nodes: int) -> Exemplars:
    """The inverse of `exemplars_component`."""
    likeness = Likeness(
        kernel=component.setting("kernel", str),
        gamma=component.number("gamma", int | float, 0, LARGEST),
        unit=component.setting("unit", bool),
        penalty=component.number("penalty", int | float, 0, LARGEST),
    )
    rows, masses = matrix_from(component, features), matrix_from(component, nodes, "mass_")
    count = rows.shape[0]
    component.require(masses.shape[0] == count, "mass_starts", f"be of {count} rows")
    weights = component.floats("weights", (count,))
    component.require((weights > 0).all(), "weights", "be positive")
    return Exemplars(
        likeness,
        rows,
        weights,
        scipy.sparse.csc_array(masses),
        component.floats("coefficients", (count, nodes)),
        component.floats("squared_lengths", (nodes,)),
    )


def calibration_components(calibration: Calibration) -> list[Component]:
    """The second stage, and the rules."""
    calibrator = calibration.calibrator
    tensors = {name: getattr(calibrator, name) for name in _SCALES} | calibrator.network
    rules = {
        f"{objective}_{field}": np.asarray(value)
        for objective, rule in calibration.rules.items()
        for field, value in vars(rule).items()
    }
    return [
        Component("calibrator", tensors=jax.device_get(tensors)),
        Component("thresholds", 1, {"objective": calibration.objective}, rules),
    ]


def calibration(found: dict[str, Component], scores: int, nodes: int) -> Calibration:
    """The inverse of `calibration_components`."""
    cuts = found["thresholds"]
    rules = {
        name: Rule(
            cuts.floats(f"{name}_thresholds", (nodes,)), cuts.marks(f"{name}_obliged", nodes)
        )
        for name in OBJECTIVES
    }
    check_choice("objective", objective := cuts.setting("objective", str), rules)
    return Calibration(_calibrator(found["calibrator"], scores, nodes), rules, objective)


def _calibrator(component: Component, scores: int, nodes: int) -> Calibrator:
    centre, spread = (component.floats(name, (scores,)) for name in ("centre", "spread"))
    counts = component.floats("counts", (nodes + 1,))
    component.require((spread != 0).all(), "spread", "not be 0")
    component.require((counts >= 0).all(), "counts", "not be negative")
    inputs, hidden = 6 * scores + 5, len(component.floats("hidden_bias", (None,)))  # see `evidence`
    shapes = {
        "input": (inputs, hidden),
        "hidden_bias": (hidden,),
        "output": (hidden,),
        "direct": (inputs,),
        "bias": (),
        "node_hidden": (nodes, hidden),
        "node_bias": (nodes,),
    }
    network = {name: component.floats(name, shape) for name, shape in shapes.items()}
    return Calibrator(centre, spread, counts, jax.device_put(network))
