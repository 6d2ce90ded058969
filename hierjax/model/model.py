"""A trained model, from inputs to named labels."""

import copy
import dataclasses
import functools
from collections.abc import Hashable, Iterator, Sequence
from typing import Any, Self

import numpy as np

from hierjax.errors import HierjaxError, check_count
from hierjax.hierarchy.named import Hierarchy
from hierjax.io import model_file
from hierjax.io.columns import Columns
from hierjax.io.files import PathLike
from hierjax.model import explaining, saving
from hierjax.model.arguments import as_inputs, count_rows, row_numbers
from hierjax.model.evaluation import Truth
from hierjax.model.given import given_examples, given_inputs
from hierjax.model.parts import Parts
from hierjax.model.updating import updated


class Model:
    """What `train` and `load` return. Inputs are texts, a table or a matrix, as in training.

    Of a data frame, the columns of training are read, and so may the labels be.
    Where a method takes `optimize` or `min_confidence`, they replace `train`'s for that call.
    """

    def __init__(self, parts: Parts) -> None:
        self._parts = parts

    def __repr__(self) -> str:
        return f"Model({self._parts.fitted.record['learner']}, {self.hierarchy})"

    def __getstate__(self) -> bytes | Parts:
        """A pickle holds the model file, so that later versions open it too."""
        try:
            return model_file.as_bytes(saving.as_components(self._parts))
        except HierjaxError:  # The file has no place for a kernel function, or for any id.
            return dataclasses.replace(self._parts)

    def __setstate__(self, state: bytes | Parts) -> None:
        if isinstance(state, bytes):
            state = saving.as_parts(model_file.from_bytes(state, "the pickle"), "the pickle")
        self._parts = state

    @property
    def hierarchy(self) -> Hierarchy:
        """The nodes, in the order of the columns of `scores`."""
        return self._parts.labels.hierarchy

    @property
    def settings(self) -> dict[str, Any]:
        """The learner's name and settings, any kernel's, and how the training went."""
        parts = self._parts
        settings = parts.fitted.record | parts.fitted.settings
        if support := parts.pipeline.support:
            settings |= {"kernel": support.kernel, **support.arguments}
            settings |= {"support_rows": parts.pipeline.width}
        if parts.calibration:
            settings["optimize"] = parts.calibration.objective
        if parts.min_confidence:
            settings["min_confidence"] = parts.min_confidence
        return copy.deepcopy(settings)

    def predict(
        self, inputs: Any, *, optimize: str | None = None, min_confidence: float | None = None
    ) -> list[list[Any]]:
        """Each row's most specific labels, spelled as in training. A row may get none."""
        answers = self._deciding(optimize, min_confidence)._apply(inputs, for_labels=True)
        return [row for on, _ in answers for row in self._parts.labels.decode(on)]

    def scores(self, inputs: Any) -> np.ndarray:
        """float[m, k], where higher is surer and no child is above a parent.

        They are the `probabilities`, if the model has those. If not, a node that the model can
        never predict may score -inf.
        """
        return self._judge(inputs)[1]

    def probabilities(self, inputs: Any) -> np.ndarray:
        """float[m, k]. They need "auto", a CRF, or any learner trained with `optimize`."""
        self._parts.check_probabilities("a probability")
        return self.scores(inputs)

    def evaluate(
        self,
        inputs: Any,
        labels: Any = None,
        *,
        optimize: str | None = None,
        min_confidence: float | None = None,
    ) -> dict[str, Any]:
        """`micro_f1`, `macro_f1`, `average_precision` and more, over all nodes.

        A label that training did not have counts as missed, unless the hierarchy was given: then
        it is an error.
        """
        model = self._deciding(optimize, min_confidence)
        inputs, rows, _ = given_examples(inputs, labels, self._earlier_columns, self.hierarchy)
        return model._figures(Truth.of(self._parts.labels, rows, row_numbers(rows)), inputs)

    def top_features(self, label: Hashable, *, top: int = 10) -> dict[str, float]:
        """The terms or features that speak most for a node, with their linear weights."""
        check_count("top", top)
        return explaining.top_features(self._parts, self._column(label), top)

    def explain(
        self, inputs: Any, *, label: Hashable | None = None, top: int = 10
    ) -> list[dict[Any, dict[str, float]]]:
        """For each row and each of its predicted labels, or else `label`: the words behind it.

        A word's number is how far the node's score falls without it, in log-odds if the model has
        probabilities. For a table, it is the fall with a feature at its mean.
        """
        check_count("top", top)
        asked = None if label is None else [self._column(label)]
        inputs, space, found = self._accepted(inputs), self._parts.labels, []
        for row, labels in enumerate(self.predict(inputs)):
            nodes = asked or [*map(space.spellings.index, labels)]
            effects = explaining.effects(self._parts, inputs[row : row + 1], nodes, top)
            found.append(dict(zip((space.spellings[at] for at in nodes), effects, strict=True)))
        return found

    def update(self, inputs: Any, labels: Any = None, *, weights: Any = None) -> Self:
        """Learns from further rows, which may have new words and labels. Returns this model.

        New nodes get columns after the earlier ones. If the rows are refused, nothing changes.
        """
        inputs, rows, _ = given_examples(inputs, labels, self._earlier_columns, self.hierarchy)
        return self._update(inputs, rows, row_numbers(rows), weights)

    def save(self, path: PathLike) -> None:
        """Writes one file, whole or not at all, which later versions of hierjax will open."""
        model_file.write_components(path, saving.as_components(self._parts))

    def _update(self, inputs: Any, rows: Sequence, places: Sequence[str], weights: Any) -> Self:
        self._parts = updated(self._parts, as_inputs(inputs), rows, places, weights)
        return self

    def _deciding(self, optimize: str | None, min_confidence: float | None) -> "Model":
        return Model(self._parts.deciding(optimize, min_confidence))

    def _columns_for(self, asked: Columns) -> Columns:
        """What to look for in a new table."""
        parts = self._parts
        return dataclasses.replace(
            asked.after(dataclasses.replace(parts.columns, features=parts.pipeline.table_columns)),
            nodes=self.hierarchy.ids,
            node_names=self.hierarchy.names if parts.labels.given else (),
        )

    @property
    def _earlier_columns(self) -> Columns:
        """The same for a data frame, in which texts that came without a column are `text`."""
        columns = self._columns_for(Columns())
        text = columns.trained.text or ["text"] * self._parts.pipeline.takes_text
        trained = dataclasses.replace(columns.trained, text=text, id=())
        return dataclasses.replace(columns, trained=trained)

    def _column(self, label: Hashable) -> int:
        return self._parts.labels.column_by_any_name(label)

    def _figures(self, truth: Truth, inputs: Any) -> dict[str, Any]:
        answers = functools.partial(self._answers, self._accepted(inputs))
        return truth.judge_blocks(answers, are_probabilities=self._parts.has_probabilities)

    def _judge(self, inputs: Any) -> tuple[np.ndarray, np.ndarray]:
        nothing = np.zeros((0, len(self.hierarchy)), np.float32)
        on, confidence = zip((nothing > 0, nothing), *self._apply(inputs), strict=True)
        return np.concatenate(on), np.concatenate(confidence)

    def _accepted(self, inputs: Any) -> Any:
        inputs, _ = given_inputs(inputs, self._earlier_columns)
        return self._parts.pipeline.accepted(inputs) if count_rows(inputs) else inputs

    def _apply(
        self, inputs: Any, *, for_labels: bool = False
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """The closed predictions and their confidences, for a bounded number of rows at a time."""
        return self._answers(self._accepted(inputs), for_labels)

    def _answers(
        self, inputs: Any, for_labels: bool = False
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """`_apply` to inputs that were accepted, so that what is odd in them is reported once."""
        parts = self._parts
        for rows in parts.blocks(count_rows(inputs)):
            yield parts.judge(parts.pipeline.encoded(inputs[rows]), for_labels=for_labels)


def load(path: PathLike) -> Model:
    """Opens a saved model. Nothing in the file is run as code."""
    return Model(saving.as_parts(model_file.read_components(path), path))
