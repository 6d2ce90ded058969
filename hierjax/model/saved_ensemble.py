"""Exemplars and a calibration as components of a model file, and back."""

import dataclasses

import jax
import numpy as np

from hierjax.decisions.calibration import Calibrator
from hierjax.decisions.thresholds import OBJECTIVES, Rule
from hierjax.errors import check_choice
from hierjax.exemplars.likeness import Likeness
from hierjax.exemplars.store import Exemplars
from hierjax.io.model_file import Component
from hierjax.model.calibration import Calibration
from hierjax.model.saved_pipeline import matrix_from, matrix_tensors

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
    tensors = component.tensors
    rows, masses = matrix_from(tensors, features), matrix_from(tensors, nodes, "mass_").tocsc()
    weights, coefficients = tensors["weights"], tensors["coefficients"]
    if not coefficients.shape == masses.shape == (rows.shape[0], nodes) == (len(weights), nodes):
        raise ValueError(f"exemplars with coefficients of shape {coefficients.shape}")
    likeness = Likeness(**component.settings)
    return Exemplars(likeness, rows, weights, masses, coefficients, tensors["squared_lengths"])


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
    network, tensors = dict(found["calibrator"].tensors), found["thresholds"].tensors
    centre, spread, counts = map(network.pop, _SCALES)
    if (len(centre), len(counts)) != (scores, nodes + 1):
        raise ValueError(f"a calibrator for {len(centre)} scores of {len(counts) - 1} nodes")
    rules = {
        name: Rule(tensors[f"{name}_thresholds"], tensors[f"{name}_obliged"]) for name in OBJECTIVES
    }
    check_choice("objective", objective := found["thresholds"].settings["objective"], rules)
    return Calibration(
        Calibrator(centre, spread, counts, jax.device_put(network)), rules, objective
    )
