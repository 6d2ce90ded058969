"""How auto compares candidates: by the pooled average precision of their held-out scores."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from hierjax.exemplars import leave_one_out
from hierjax.metrics.ranking import pooled_precision
from hierjax.training.config import Budget, TrainConfig
from hierjax.training.data import Choices

LEAST_ROWS = 100  # on fewer, a choice would be chance, and the defaults stand
_MOST_TRIAL_NODES = 512
_LEAST_GAIN = 0.001  # Less is chance, and a middling setting is the safer.


class FurtherScorers(NamedTuple):
    """Auto's scorers beside its learner: as fields of a `Classifier`, with held-out scores."""

    fields: dict[str, Any]
    held_out: np.ndarray
    choices: Choices


@dataclasses.dataclass(frozen=True, eq=False)
class Trials:
    """The candidates of one stage, each with its pooled average precision."""

    stage: str
    record: list[dict[str, Any]] = dataclasses.field(default_factory=list)

    def judge(self, candidate: dict[str, Any], truth: np.ndarray, found: np.ndarray) -> float:
        """Records and returns the merit of a candidate's held-out scores."""
        merit = pooled_precision(truth, found)
        self.record.append({"stage": self.stage, **candidate, "average_precision": round(merit, 4)})
        return merit


class RidgeProblem:
    """The commonest nodes of some distinct rows, on which to try kernels."""

    def __init__(self, weights: np.ndarray, masses: Any) -> None:
        nodes = np.argsort(-masses.sum(axis=0), kind="stable")[:_MOST_TRIAL_NODES]
        self.weights = weights.astype(np.float32)
        self.targets = (masses[:, nodes].toarray() / weights[:, None]).astype(np.float32)

    def outcome(self, kernel: np.ndarray, penalty: float) -> tuple[np.ndarray, np.ndarray]:
        """The truth, and each row's prediction from the others. The kernel is overwritten."""
        return self.targets >= 0.5, leave_one_out(kernel, self.targets, penalty / self.weights)[1]


def climb(values: Sequence[float], merit: Callable[[float], float]) -> float:
    """From the middle one, steps through the values for as long as the merit rises."""
    best = len(values) // 2
    merits = {values[best]: merit(values[best])}
    for step in (1, -1):
        while 0 <= best + step < len(values) and (value := values[best + step]) not in merits:
            merits[value] = merit(value)
            best += step * (merits[value] > merits[values[best]] + _LEAST_GAIN)
    return values[best]


def budget_of(config: TrainConfig) -> Budget:
    """Auto's budget, or else the default one."""
    return config.budget or Budget()


def sample_rows(rows: int, most: int, seed: int) -> np.ndarray:
    """The rising numbers of at most so many rows, drawn at random."""
    return np.sort(np.random.default_rng(seed).permutation(rows)[:most])
