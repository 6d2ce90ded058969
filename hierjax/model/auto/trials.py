"""Comparing candidates by their held-out scores, and keeping a record of it."""

import dataclasses
from typing import Any

import numpy as np

from hierjax.exemplars import leave_one_out
from hierjax.model.evaluation import average_precision

LEAST_ROWS = 100  # on fewer, a choice would be chance, and the defaults stand
_MOST_NODES = 512


@dataclasses.dataclass(frozen=True, eq=False)
class Trials:
    """The candidates so far, each with what it was for and its pooled average precision."""

    seed: int
    record: list[dict[str, Any]] = dataclasses.field(default_factory=list)

    def sample(self, rows: int, most: int) -> np.ndarray:
        """At most so many of the rows, in order."""
        return np.sort(np.random.default_rng(self.seed).permutation(rows)[:most])

    def judge(self, stage: str, candidate: dict, truth: np.ndarray, scores: np.ndarray) -> float:
        """Records and returns a candidate's merit."""
        merit = average_precision(truth, scores)
        self.record.append({"stage": stage, **candidate, "average_precision": round(merit, 4)})
        return merit


class RidgeProblem:
    """The commonest nodes of some distinct rows, on which to try kernels."""

    def __init__(self, weights: np.ndarray, masses: Any) -> None:
        nodes = np.argsort(-masses.sum(axis=0), kind="stable")[:_MOST_NODES]
        self.weights = weights.astype(np.float32)
        self.targets = (masses[:, nodes].toarray() / weights[:, None]).astype(np.float32)

    def outcome(self, kernel: np.ndarray, penalty: float) -> tuple[np.ndarray, np.ndarray]:
        """The truth, and each row's prediction from the others. The kernel is overwritten."""
        return self.targets >= 0.5, leave_one_out(kernel, self.targets, penalty / self.weights)[1]
