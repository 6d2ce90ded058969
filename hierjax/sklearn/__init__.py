"""hierjax as a scikit-learn estimator. It needs the `sklearn` extra."""

import importlib.util

if importlib.util.find_spec("sklearn") is None:
    raise ImportError("hierjax.sklearn needs scikit-learn; run `pip install scikit-learn`")

from hierjax.sklearn.classifier import HierarchicalClassifier
from hierjax.sklearn.scoring import scorer

__all__ = ["HierarchicalClassifier", "scorer"]
