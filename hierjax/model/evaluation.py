"""The figures that `evaluate` and `compare` report."""

import collections
import dataclasses
from collections.abc import Sequence
from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np

from hierjax import losses, metrics
from hierjax.errors import counted, listing, warn
from hierjax.hierarchy.graph import Graph
from hierjax.model.labels import LabelSpace, Rows

_METRICS: tuple[Any, ...] = (
    metrics.micro_f1,
    metrics.micro_precision,
    metrics.micro_recall,
    metrics.macro_f1,
    metrics.macro_precision,
    metrics.macro_recall,
)
_LOSSES: tuple[Any, ...] = (losses.zero_one, losses.hamming, losses.path)


@dataclasses.dataclass(frozen=True, eq=False)
class Truth:
    """The labels of test rows. The model's nodes come first, then those that it never saw."""

    labels: LabelSpace
    y: np.ndarray
    known: int

    @property
    def tree(self) -> Graph:
        """Of all those nodes."""
        return self.labels.hierarchy.graph

    @classmethod
    def of(cls, space: LabelSpace, rows: Rows, places: Sequence[str]) -> Self:
        """Reads labels as written, and reports the new ones."""
        whole, known = space.extended(rows), len(space.hierarchy)
        y = whole.encode(rows, places)
        if len(with_new := np.flatnonzero(y[:, known:].any(axis=1))):
            new = whole.hierarchy.ids[known:]
            warn(
                f"{counted(len(new), 'node')} that training did not have will count as missed, in "
                f"{counted(len(with_new), 'row')} from {places[with_new[0]]} on: {listing(new)}"
            )
        return cls(whole, y, known)

    def widened(self, on: np.ndarray, confidence: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """A model's answers, with columns for the nodes that it never saw."""
        new_columns = [(0, 0), (0, len(self.tree) - self.known)]
        return np.pad(on, new_columns), np.pad(confidence, new_columns, constant_values=-np.inf)

    def judge(
        self, on: np.ndarray, confidence: np.ndarray, *, are_probabilities: bool
    ) -> dict[str, Any]:
        """The figures for a model's closed predictions and their confidences."""
        on, confidence = self.widened(on, confidence)
        calibration = {}
        if are_probabilities:
            error = metrics.calibration_error(self.tree, self.y, np.maximum(confidence, 0))
            calibration = {"calibration_error": float(error)}
        return {
            "rows": len(self.y),
            **{name: float(value) for name, value in _figures(self.tree, self.y, on).items()},
            "average_precision": average_precision(self.y, confidence),
            **calibration,
            "levelwise_f1": metrics.levelwise_f1(self.tree, self.y, on).tolist(),
            "new_labels": len(self.tree) - self.known,
            "rows_with_new_labels": int(self.y[:, self.known :].any(axis=1).sum()),
        }


@jax.jit
def _figures(tree: Graph, truth: jax.Array, on: jax.Array) -> Any:
    figures = collections.OrderedDict(
        (metric.__name__, metric(tree, truth, on)) for metric in _METRICS
    )
    for loss in _LOSSES:
        figures[f"{loss.__name__}_loss"] = jnp.mean(loss(tree, truth, on))
    return figures


def average_precision(truth: np.ndarray, confidence: np.ndarray) -> float:
    """`metrics.average_precision` without weights. NumPy sorts many times as fast as XLA."""
    everything, true = np.sort(-confidence, axis=None), np.sort(-confidence[truth])
    hits, accepted = (np.searchsorted(keys, true, side="right") for keys in (true, everything))
    return float(np.sum(hits / accepted) / max(len(true), 1))
