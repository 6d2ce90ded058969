"""All that a trained model consists of, and the way from inputs to labels."""

import copy
import dataclasses
import functools
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from hierjax import xla
from hierjax.classifier.scorers import Linear, NodeNames, Scorer, StoredRows
from hierjax.decisions.calibration import Calibrator, probabilities, row_counts
from hierjax.decisions.thresholds import OBJECTIVES, Rule, decide
from hierjax.errors import HierjaxError, check_choice
from hierjax.features.featurizer import Featurizer
from hierjax.io.arguments import count_rows
from hierjax.io.columns import Columns
from hierjax.io.corpus import TEXTS
from hierjax.labels.space import LabelSpace


@dataclasses.dataclass(frozen=True, kw_only=True)
class TrainingRecord:
    """The facts of a training, and of any updates since.

    Attributes:
        learner: the name that the user gave, or "auto".
        rows: how many were learnt from, in all.
        epochs: how many the learner's fit on all rows ran.
        last_figure: the name and the last value of the figure that `tol` applies to.
        reduced: whether features were selected or projected. Updates then add none.
        held_out: the micro-F1 and macro-F1 of held-out rows, if there were enough of them.
        budget: the seconds that auto was given.
        chosen, trials: what auto chose, and every candidate with its average precision.
        mean_weight: what auto divided the rows' weights by, unless that was 1.
        calibrated_at: the number of rows when auto last made its choices and its calibration.
        rows_left_out: whether the stored rows are fewer than those that were learnt from.
    """

    learner: str
    seed: int
    rows: int
    epochs: int
    last_figure: dict[str, float]
    updates: int = 0
    reduced: bool = False
    held_out: dict[str, float] | None = None
    budget: float | None = None
    chosen: dict[str, Any] | None = None
    trials: list[dict[str, Any]] | None = None
    mean_weight: float | None = None
    calibrated_at: int | None = None
    rows_left_out: bool | None = None

    def as_settings(self, is_calibrated: bool) -> dict[str, Any]:
        """The facts that apply, under the keys that `Model.settings` has for them."""
        facts = {
            "learner": self.learner,
            "seed": self.seed,
            "rows": self.rows,
            "epochs": self.epochs,
            **self.last_figure,
            "budget": self.budget,
            "rows_left_out": self.rows_left_out,
            "chosen": self.chosen,
            "calibrated_at": self.calibrated_at,
            "trials": self.trials,
            "mean_weight": self.mean_weight,
            "reduced": self.reduced or None,
            "updates": self.updates or None,
        }
        facts = {key: value for key, value in facts.items() if value is not None}
        return facts | ({"held_out": self.held_out} if is_calibrated else {})


_CELLS_AT_ONCE, _MOST_ROWS_AT_ONCE = 1 << 22, 1024


class Prediction(NamedTuple):
    """For m rows and k nodes: the labels bool[m, k], closed under ancestors, and their scores."""

    on: np.ndarray
    scores: np.ndarray


@dataclasses.dataclass(frozen=True, eq=False)
class Calibration:
    """From scores to probabilities, with thresholds for each objective, and the one in use."""

    calibrator: Calibrator
    rules: dict[str, Rule]
    objective: str

    def with_rows(self, y: np.ndarray) -> "Calibration":
        """The calibration after further training rows with these labels, perhaps of new nodes."""
        rules = {name: rule.widened(y.shape[1]) for name, rule in self.rules.items()}
        return Calibration(self.calibrator.with_rows(row_counts(y)), rules, self.objective)


@dataclasses.dataclass(frozen=True, eq=False, kw_only=True)
class Classifier:
    """A featurizer, scorers of its features, and perhaps a calibration over their scores.

    Attributes:
        linear: the trained learner. Without a calibration, it decides by its own rule.
        stored_rows: the further scorer that auto has.
        min_confidence: the least probability of a node that is predicted.
        columns: those of the file that it was trained on.
    """

    labels: LabelSpace
    featurizer: Featurizer
    linear: Linear
    stored_rows: StoredRows | None = None
    calibration: Calibration | None = None
    min_confidence: float = 0.0
    columns: Columns
    record: TrainingRecord

    def rank(self, inputs: Any, *, prune: bool = False) -> Iterator[Prediction]:
        """The predictions for inputs that the featurizer has checked, a batch of rows at a time.

        `prune` says that the scores of nodes that are off are not needed.
        """
        for rows in self.batches(count_rows(inputs)):
            yield self.predict(self.featurizer.transform(inputs[rows]), prune=prune)

    def rank_all(self, inputs: Any) -> Prediction:
        """The predictions of `rank`, joined into one for all rows."""
        nothing = np.zeros((0, len(self.labels.hierarchy)), np.float32)
        batches = Prediction(nothing > 0, nothing), *self.rank(inputs)
        return Prediction(*map(np.concatenate, zip(*batches, strict=True)))

    def predict(self, x: Any, *, prune: bool = False) -> Prediction:
        """The prediction for one batch of features."""
        if (calibration := self.calibration) is None:
            on, scores = self.linear.predict(x, prune=prune)
        else:
            tree = self.linear.device_tree
            scores = probabilities(tree, calibration.calibrator, score_all(self.scorers, x))
            rule = functools.partial(decide, tree, calibration.rules[calibration.objective])
            on = np.concatenate([block for _, block in xla.by_blocks(rule, scores)])
        if self.min_confidence:  # No child is above a parent, so this stays closed.
            on = on & (scores >= self.min_confidence)
        return Prediction(on, scores)

    @functools.cached_property
    def scorers(self) -> list[Scorer]:
        """Those whose scores the calibration reads, in order."""
        if self.stored_rows is None:
            return [self.linear]
        if self.featurizer.input_kind != TEXTS:
            return [self.linear, self.stored_rows]
        names = NodeNames(self.featurizer, self.labels.hierarchy.names)
        return [self.linear, self.stored_rows, names]

    def batches(self, rows: int) -> Iterator[slice]:
        """Cuts so many rows into batches whose scores fit in memory."""
        return batches(rows, len(self.labels.hierarchy))

    @property
    def has_probabilities(self) -> bool:
        """Whether the scores are probabilities."""
        return self.calibration is not None or self.linear.recipe.has_probabilities

    def check_probabilities(self, purpose: str) -> None:
        """Raises unless the scores are probabilities, which `purpose` needs."""
        if not self.has_probabilities:
            raise self._uncalibrated(purpose)

    def with_decision(self, optimize: str | None, min_confidence: float | None) -> Self:
        """The classifier with another objective or least confidence. None keeps the present one."""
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

    def columns_for(self, asked: Columns) -> Columns:
        """What to look for in a new table: the columns asked for, or else those of training."""
        trained = dataclasses.replace(self.columns, features=self.featurizer.input_columns)
        tree = self.labels.hierarchy
        names = tree.names if self.labels.given else ()
        return dataclasses.replace(asked.after(trained), nodes=tree.ids, node_names=names)

    @property
    def feature_count(self) -> int:
        """The number of features with the bias, as the command reports it."""
        return self.featurizer.width + 1

    @property
    def settings(self) -> dict[str, Any]:
        """A new dictionary with the learner's settings, any kernel's, and the record."""
        settings = self.record.as_settings(self.calibration is not None) | self.linear.settings
        if support := self.linear.input.support:
            settings |= {"kernel": support.kernel, **support.arguments}
            settings["support_rows"] = self.linear.input.width(self.featurizer.width)
        if self.calibration:
            settings["optimize"] = self.calibration.objective
        if self.min_confidence:
            settings["min_confidence"] = self.min_confidence
        return copy.deepcopy(settings)

    def _uncalibrated(self, purpose: str) -> HierjaxError:
        return HierjaxError(
            f"{purpose} needs a calibrated model, and this {self.record.learner} is not; "
            "train it with optimize set, such as to 'micro'"
        )


def score_all(scorers: Sequence[Scorer], x: Any) -> np.ndarray:
    """float[m, k, s]: the scores that all these scorers give one batch of features."""
    return np.dstack([scorer.score(x) for scorer in scorers])


def batches(rows: int, nodes: int) -> Iterator[slice]:
    """Cuts so many rows into batches whose scores for so many nodes fit in memory."""
    size = min(xla.bucket(_CELLS_AT_ONCE // nodes), _MOST_ROWS_AT_ONCE)
    return (slice(start, start + size) for start in range(0, rows, size))


def check_decision(optimize: Any, min_confidence: Any) -> None:
    """Raises unless each is None or valid."""
    if optimize is not None:
        check_choice("optimize", optimize, OBJECTIVES)
    is_number = isinstance(min_confidence, int | float | np.floating)
    if min_confidence is not None and not (is_number and 0 <= min_confidence <= 1):
        raise HierjaxError(f"min_confidence must be a number from 0 to 1; got {min_confidence!r}")
