"""Hierarchical multi-label classification in JAX."""

import importlib
from types import ModuleType

from hierjax import datasets, decoding, hierarchy, kernels, learners, losses, metrics, text
from hierjax.engine.fit import fit
from hierjax.engine.inputs import as_features
from hierjax.engine.learner import Dual, Example, Learner, Update
from hierjax.engine.predict import predict, scores, weight_matrix
from hierjax.engine.state import Result
from hierjax.errors import HierjaxError, HierjaxWarning
from hierjax.hierarchy.named import Hierarchy
from hierjax.learners.crf import crf
from hierjax.learners.hieron import hieron
from hierjax.learners.hm3 import hm3
from hierjax.learners.hrls import hrls
from hierjax.learners.multihieron import multihieron
from hierjax.learners.svm import flat_svm, hsvm
from hierjax.model.model import Model, load
from hierjax.model.train import train
from hierjax.tuning import Sweep, sweep
from hierjax.version import __version__ as __version__

__all__ = [
    "Dual",
    "Example",
    "Hierarchy",
    "HierjaxError",
    "HierjaxWarning",
    "Learner",
    "Model",
    "Result",
    "Sweep",
    "Update",
    "as_features",
    "crf",
    "datasets",
    "decoding",
    "fit",
    "flat_svm",
    "hierarchy",
    "hieron",
    "hm3",
    "hrls",
    "hsvm",
    "kernels",
    "learners",
    "load",
    "losses",
    "metrics",
    "multihieron",
    "predict",
    "scores",
    "sweep",
    "text",
    "train",
    "weight_matrix",
]


def __getattr__(name: str) -> ModuleType:
    """`hierjax.sklearn` is imported on first use, since scikit-learn is an extra."""
    if name != "sklearn":
        raise AttributeError(f"module 'hierjax' has no attribute {name!r}")
    return importlib.import_module("hierjax.sklearn")
