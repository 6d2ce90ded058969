"""Training rows with their labels read, which several learners can share."""

import dataclasses
import functools
from collections.abc import Sequence
from typing import Any

import numpy as np
import scipy.sparse

from hierjax.errors import HierjaxError, counted, warn
from hierjax.io.columns import Columns
from hierjax.io.corpus import Occurrences
from hierjax.labels.space import LabelSpace, Rows, Taxonomy, learn_labels
from hierjax.model import memory
from hierjax.model.arguments import weighted_rows
from hierjax.model.examples import Examples
from hierjax.model.features import fit_encoding, texts_or_features
from hierjax.model.pipeline import Pipeline

_ROWS_TO_EXPECT_REPEATS = 20


@dataclasses.dataclass(frozen=True, eq=False)
class Prepared:
    """`options` are the user's, for the features. `columns` are those of the file."""

    labels: LabelSpace
    inputs: Any
    sparse_y: scipy.sparse.csr_array
    weights: np.ndarray
    options: dict[str, Any]
    columns: Columns = dataclasses.field(default_factory=Columns)

    @functools.cached_property
    def y(self) -> np.ndarray:
        """The labels as dense bool[m, k], for the steps that cannot do without."""
        return self.sparse_y.toarray()

    def encoded(self, **further: Any) -> tuple[Pipeline, Any]:
        """The pipeline for the user's options and these, and the rows as it encodes them."""
        if not further:
            return self._as_asked
        return self._encoded(self.options | further)

    def examples(self, x: Any) -> Examples:
        """Encoded rows with their dense labels."""
        return Examples(x, self.y, self.weights)

    @functools.cached_property
    def _as_asked(self) -> tuple[Pipeline, Any]:
        return self._encoded(self.options)

    def _encoded(self, options: dict[str, Any]) -> tuple[Pipeline, Any]:
        y: Any = self.sparse_y
        if "kernel" in options:
            memory.check_kernel(y.shape[0])
        if "features" in options and options.get("reduce") not in ("frequency", "lsa"):
            memory.check_dense_labels("selection", *y.shape)
            y = y.toarray()  # and not kept, since training may need the room
        return fit_encoding(self.inputs, self.labels.hierarchy.graph, y, **options)


def prepare(
    inputs: Any,
    rows: Rows,
    places: Sequence[str],
    taxonomy: Taxonomy | None,
    separator: str | None,
    weights: Any = None,
    **options: Any,
) -> Prepared:
    """Learns the labels of the training rows. An option that is None keeps its default."""
    check_labelled(unlabelled(rows, places), any(rows))
    space = learn_labels(rows, places, taxonomy, separator)
    y = space.sparse(rows, places)
    check_repeats(len(rows), y.sum(axis=0))
    options = {name: value for name, value in options.items() if value is not None}
    return Prepared(space, *weighted_rows(texts_or_features(inputs, options), y, weights), options)


def unlabelled(rows: Rows, places: Sequence[str], found: Occurrences | None = None) -> Occurrences:
    """The rows that have no label, after any that were found before."""
    found = Occurrences() if found is None else found
    found.add([place for place, row in zip(places, rows, strict=True) if not row])
    return found


def check_labelled(without: Occurrences, any_has_labels: bool = True) -> None:
    """Reports the rows without a label."""
    if not any_has_labels:
        raise HierjaxError(f"no row has a label, from {without.first} on")
    if without.count:
        warn(
            f"{counted(without.count, 'row')} without a label, the first at {without.first}, "
            "will be learnt as belonging to no class"
        )


def check_repeats(rows: int, rows_of_nodes: np.ndarray) -> None:
    """Warns of labels that look like ids."""
    if rows >= _ROWS_TO_EXPECT_REPEATS and rows_of_nodes.max() == 1:
        warn("no label occurs twice, so there is little to learn; are these ids?")
