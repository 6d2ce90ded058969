"""Labels that scikit-learn has replaced by their positions among the sorted classes.

`cross_val_predict` does so for probabilities, and the ensembles always. Only the integers reach
`fit`, so the labels, and the hierarchy that they belong to, must come from a parameter.
"""

from typing import Any

import numpy as np
from sklearn.preprocessing import LabelEncoder

from hierjax.errors import HierjaxError, listing, warn
from hierjax.io.arguments import as_label_rows
from hierjax.labels.lookup import Lookup
from hierjax.labels.space import Taxonomy

_ADVICE = (
    "scikit-learn's ensembles and cross_val_predict replace labels by such numbers; "
    "give HierarchicalClassifier(classes=y) to say what they stand for"
)


def labels_by_position(y: Any, classes: Any, taxonomy: Taxonomy | None) -> np.ndarray | None:
    """The label that each integer in y stands for, or None if y holds the labels themselves."""
    is_array = isinstance(y, np.ndarray) and y.ndim == 1 and y.dtype == np.intp
    if not is_array or not y.size or y.min() < 0:
        return None
    numbers = np.unique(y).tolist()
    return _inferred(numbers, taxonomy) if classes is None else _given(numbers, classes)


def _given(numbers: list[int], classes: Any) -> np.ndarray | None:
    labels = LabelEncoder().fit(classes).classes_
    are_labels = {*numbers} <= {*labels.tolist()}
    if numbers[-1] >= len(labels):
        if are_labels:
            return None
        raise HierjaxError(
            f"y has {numbers[-1]}, so classes must hold that or more than {numbers[-1]} distinct "
            f"labels; it has {len(labels)}"
        )
    if are_labels:
        if labels[numbers].tolist() != numbers:
            warn(
                f"read {listing(numbers)} in y as labels, but they may be positions among the "
                "classes; give the labels as strings to tell the two apart"
            )
        return None
    for label, row in zip(labels.tolist(), as_label_rows(labels, len(labels), None), strict=True):
        if len(row) > 1:
            raise HierjaxError(
                f"scikit-learn takes {label!r} for one class; for several labels in a row, give y "
                "as an indicator matrix, and the labels of its columns as classes"
            )
    return labels


def _inferred(numbers: list[int], taxonomy: Taxonomy | None) -> np.ndarray | None:
    """Warns or raises wherever the numbers look like positions and the model depends on that."""
    count = numbers[-1] + 1
    has_few_gaps = 2 * len(numbers) > count  # A fold may lack some classes.
    is_from_zero = has_few_gaps and numbers[0] == 0
    start = f"y holds integers from {numbers[0]} to {numbers[-1]}"
    if taxonomy is None:
        if is_from_zero and count > 2:
            warn(f"{start} and there is no hierarchy, so the model is flat. {_ADVICE}")
        return None
    tree = taxonomy.hierarchy
    lookup = Lookup(tree, taxonomy.aliases)
    leaves = np.setdiff1d(np.arange(len(tree)), tree.edges.parents).tolist()
    if all(lookup.find(number, "") for number in numbers):
        reached = {node for number in range(count) for node in lookup.find(number, "")}
        if is_from_zero and not reached >= {*leaves}:
            warn(f"{start}, which are read as ids of the hierarchy. {_ADVICE}")
        return None
    for noun, nodes in ("leaves", leaves), ("nodes", range(len(tree))):
        if has_few_gaps and len(nodes) == count:
            labels = np.unique([tree.ids[node] for node in nodes])
            shown = listing(labels.tolist(), most=3)
            warn(f"{start}, which are read as the hierarchy's sorted {noun}: {shown}. {_ADVICE}")
            return labels
    if count <= len(tree):
        raise HierjaxError(f"{start}, which are not all ids of the hierarchy. {_ADVICE}")
    return None
