"""All that a model consists of, and how it takes features to scores and labels."""

import dataclasses
import functools
from collections.abc import Iterator
from typing import Any

import numpy as np

from hierjax import xla
from hierjax.decisions.calibration import probabilities
from hierjax.decisions.thresholds import OBJECTIVES, decide
from hierjax.errors import HierjaxError, check_choice
from hierjax.exemplars import Exemplars, Products
from hierjax.io.columns import Columns
from hierjax.labels.space import LabelSpace
from hierjax.model.calibration import Calibration
from hierjax.model.fitted import Fitted
from hierjax.model.pipeline import Pipeline
from hierjax.model.scorer import Scorer
from hierjax.text.tfidf import UNKNOWN

_CELLS_AT_ONCE = 1 << 22
_SUREST = 1e-7  # the distance from 0 and 1 at which float32 stops telling probabilities apart


@dataclasses.dataclass(frozen=True, eq=False)
class Parts:
    """A learner, perhaps beside stored rows, and perhaps under a calibration.

    Attributes:
        columns: those of the file that it was trained on.
        min_confidence: the least probability of a node that is predicted.
    """

    labels: LabelSpace
    pipeline: Pipeline
    fitted: Fitted
    columns: Columns = dataclasses.field(default_factory=Columns)
    exemplars: Exemplars | None = None
    calibration: Calibration | None = None
    min_confidence: float = 0.0

    @property
    def has_probabilities(self) -> bool:
        """Whether the confidences are probabilities."""
        return self.calibration is not None or self.fitted.recipe.has_probabilities

    def check_probabilities(self, purpose: str) -> None:
        """Raises if they are not."""
        if not self.has_probabilities:
            raise self._uncalibrated(purpose)

    def deciding(self, optimize: str | None, min_confidence: float | None) -> "Parts":
        """With another objective or least confidence. None keeps the present one."""
        check_decision(optimize, min_confidence)
        changes: dict[str, Any] = {}
        if optimize is not None:
            if self.calibration is None:
                raise self._uncalibrated("optimize")
            changes["calibration"] = dataclasses.replace(self.calibration, objective=optimize)
        if min_confidence is not None:
            self.check_probabilities("min_confidence")
            changes["min_confidence"] = float(min_confidence)
        return dataclasses.replace(self, **changes) if changes else self

    def blocks(self, rows: int) -> Iterator[slice]:
        """Stretches of rows that fit in memory."""
        size = min(xla.bucket(_CELLS_AT_ONCE // len(self.labels.hierarchy)), 1024)
        return (slice(start, start + size) for start in range(0, rows, size))

    def judge(self, x: Any, *, for_labels: bool = False) -> tuple[np.ndarray, np.ndarray]:
        """Closed predictions and their confidences, for a block of encoded rows.

        `for_labels` says that the confidences of nodes that are off are not needed.
        """
        if self.calibration is None:
            on, confidence = self._scorer.judge(self.pipeline.finished(x), prune=for_labels)
        else:
            tree, calibration = self._scorer.learner.tree, self.calibration
            confidence = probabilities(tree, calibration.calibrator, self._evidence(x))
            rule = functools.partial(decide, tree, calibration.rules[calibration.objective])
            on = np.concatenate([block for _, block in xla.by_blocks(rule, confidence)])
        if self.min_confidence:  # No child is above a parent, so this stays closed.
            on = on & (confidence >= self.min_confidence)
        return on, confidence

    def evidence(self, x: Any) -> np.ndarray:
        """float[m, k, n]: what the calibrator reads. The learner's score comes first."""
        return np.concatenate([self._evidence(x[at]) for at in self.blocks(x.shape[0])])

    def name_scores(self, x: Any) -> np.ndarray:
        """float[m, k, 1], the cosines of texts with the nodes' names; without texts [m, k, 0]."""
        if not self.pipeline.takes_text:
            return np.zeros((x.shape[0], len(self.labels.hierarchy), 0), np.float32)
        return self._names.of(x)[..., None]

    @functools.cached_property
    def _names(self) -> Products:
        x = self.pipeline.encoded([*map(str, self.labels.hierarchy.names)])
        if UNKNOWN in (self.pipeline.feature_names or ())[:1]:  # Two unknown words are not alike.
            x.data[x.indices == 0] = 0
        return Products(x)

    def _evidence(self, x: Any) -> np.ndarray:
        own = self._scorer.judge(self.pipeline.finished(x))[1][..., None]
        own = log_odds(own) if self.fitted.recipe.has_probabilities else own
        if self.exemplars is None:
            return own
        return np.dstack([own, self.exemplars.scores(x), self.name_scores(x)])

    @functools.cached_property
    def _scorer(self) -> Scorer:
        return Scorer(self.fitted.predictor(self.labels.hierarchy), self.fitted.params)

    def _uncalibrated(self, purpose: str) -> HierjaxError:
        return HierjaxError(
            f"{purpose} needs a calibrated model, and this {self.fitted.record['learner']} is not; "
            "train it with optimize set, such as to 'micro'"
        )


def check_decision(optimize: Any, min_confidence: Any) -> None:
    """Raises unless each is None or valid."""
    if optimize is not None:
        check_choice("optimize", optimize, OBJECTIVES)
    is_number = isinstance(min_confidence, int | float | np.floating)
    if min_confidence is not None and not (is_number and 0 <= min_confidence <= 1):
        raise HierjaxError(f"min_confidence must be a number from 0 to 1; got {min_confidence!r}")


def log_odds(probability: np.ndarray) -> np.ndarray:
    """Finite, even for 0 and 1."""
    return np.log(probability + _SUREST) - np.log(1 - probability + _SUREST)
