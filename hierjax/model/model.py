"""A trained model, from inputs to named labels."""

import functools
from collections.abc import Iterator, Sequence
from typing import Any

import jax
import numpy as np

from hierjax import xla
from hierjax.engine.learner import Learner
from hierjax.engine.predict import scores
from hierjax.hierarchy.named import Hierarchy
from hierjax.hierarchy.passes import close
from hierjax.io.files import PathLike
from hierjax.model import saving
from hierjax.model.arguments import as_inputs, as_label_rows, count_rows, row_numbers
from hierjax.model.evaluation import Truth
from hierjax.model.support import filled_up

_CELLS_AT_ONCE = 1 << 22


class Model:
    """What `train` and `load` return. Inputs are texts, a table or a matrix, as in training."""

    def __init__(self, parts: saving.Parts) -> None:
        self._parts = parts

    def __repr__(self) -> str:
        return f"Model({self._parts.fitted.record['learner']}, {self.hierarchy})"

    @property
    def hierarchy(self) -> Hierarchy:
        """The nodes, in the order of the columns of `scores`."""
        return self._parts.labels.hierarchy

    @property
    def settings(self) -> dict[str, Any]:
        """The learner's name and settings, any kernel's, and how the training ended."""
        fitted, pipeline = self._parts.fitted, self._parts.pipeline
        settings = fitted.record | fitted.settings
        if support := pipeline.support:
            settings |= {"kernel": support.kernel, **support.arguments}
            settings |= {"support_rows": pipeline.width}
        return settings

    def predict(self, inputs: Any) -> list[list[Any]]:
        """Each row's most specific labels, spelled as in training. A row may get none."""
        return [row for on, _ in self._apply(inputs) for row in self._parts.labels.decode(on)]

    def scores(self, inputs: Any) -> np.ndarray:
        """float[m, k], where higher is surer and no child is above a parent.

        They are not probabilities. A node that the model can never predict may score -inf.
        """
        return self._judge(inputs)[1]

    def evaluate(self, inputs: Any, labels: Any) -> dict[str, Any]:
        """`micro_f1`, `macro_f1`, `average_precision` and more, over all nodes.

        A label that training did not have counts as missed, unless the hierarchy was given: then
        it is an error.
        """
        inputs = as_inputs(inputs)
        rows = as_label_rows(labels, count_rows(inputs), self.hierarchy)
        return self._evaluate(inputs, rows, row_numbers(rows))

    def save(self, path: PathLike) -> None:
        """Writes one file, whole or not at all, which later versions of hierjax will open."""
        saving.save_parts(path, self._parts)

    @functools.cached_property
    def _learner(self) -> Learner:
        return self._parts.fitted.predictor(self.hierarchy)

    def _evaluate(self, inputs: Any, rows: Sequence, places: Sequence[str]) -> dict[str, Any]:
        return Truth.of(self._parts.labels, rows, places).judge(*self._judge(inputs))

    def _judge(self, inputs: Any) -> tuple[np.ndarray, np.ndarray]:
        nothing = np.zeros((0, len(self.hierarchy)), np.float32)
        on, confidence = zip((nothing > 0, nothing), *self._apply(inputs), strict=True)
        return np.concatenate(on), np.concatenate(confidence)

    def _apply(self, inputs: Any) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """The closed predictions and their confidences, for a bounded number of rows at a time."""
        inputs = as_inputs(inputs)
        if count_rows(inputs):
            inputs = self._parts.pipeline.accepted(inputs)
        most = min(xla.bucket(_CELLS_AT_ONCE // len(self.hierarchy)), 1024)
        size = min(most, xla.bucket(count_rows(inputs)))
        for start in range(0, count_rows(inputs), size):
            x = self._parts.pipeline.transform(inputs[start : start + size])
            values = scores(self._learner, self._parts.fitted.params, filled_up(x, size))
            results = _decide(self._learner, values)
            on, confidence = (np.asarray(result)[: x.shape[0]] for result in results)
            yield on, confidence


def load(path: PathLike) -> Model:
    """Opens a saved model. Nothing in the file is run as code."""
    return Model(saving.load_parts(path))


@jax.jit
def _decide(learner: Learner, values: jax.Array) -> tuple[jax.Array, jax.Array]:
    return close(learner.tree, learner.decode(learner, values)), learner.confidence(learner, values)
