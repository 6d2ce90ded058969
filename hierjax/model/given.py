"""The examples that a Python caller gives, of which a data frame may hold either part or both."""

import dataclasses
from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np

from hierjax.errors import HierjaxError, listing, warn
from hierjax.hierarchy.named import Hierarchy
from hierjax.io.columns import Columns
from hierjax.io.frame import fold
from hierjax.io.tables.examples import Examples
from hierjax.io.tables.frames import PLACE, as_frame, is_data_frame, names_of, values_of
from hierjax.model.arguments import (
    as_inputs,
    as_label_rows,
    count_rows,
    is_missing,
    row_numbers,
)

_WORDS_OF_A_TEXT = 3  # on average; a category has fewer


class Given(NamedTuple):
    """Inputs as `as_inputs` gives them, each row's labels, and the columns that they came from."""

    inputs: Any
    rows: Sequence[Sequence[Hashable]]
    columns: Columns


def as_names(names: str | Sequence[str] | None) -> list[str]:
    """An argument that names one column or several."""
    return [] if names is None else [*map(str, [names] if isinstance(names, str | int) else names)]


def given_examples(inputs: Any, labels: Any, asked: Columns, tree: Hierarchy | None) -> Given:
    """Without `labels`, the inputs are a data frame that has them, and is read as a file is."""
    asked = asked.within(tree)
    if labels is None:
        if not is_data_frame(inputs):
            raise HierjaxError("give the labels too, or a data frame that has a column of them")
        chosen = asked.settle(names_of(inputs), PLACE)
        found = _inputs_in(inputs, chosen)
        return Given(found, *_labels_in(values_of(inputs, chosen.labels), chosen, tree))
    if asked.labels:
        raise HierjaxError("give either the labels or label_column, and not both")
    found, chosen = given_inputs(inputs, asked)
    rows, count = None, count_rows(found)
    if is_data_frame(labels) and not _is_matrix_of(labels, tree):
        chosen = dataclasses.replace(chosen, labels=names_of(labels))
        rows, chosen = _labels_in(values_of(labels, chosen.labels), chosen, tree)
    elif _are_cells(labels):
        one = dataclasses.replace(chosen, labels=["labels"], label_form=None)
        rows, one = _labels_in({"labels": [*labels]}, one, tree)
        chosen = dataclasses.replace(chosen, label_separator=one.label_separator)
    elif _is_array_of_cells(labels):
        values = {f"column {at}": column for at, column in enumerate(labels.T.tolist())}
        rows, _ = _labels_in(values, dataclasses.replace(chosen, labels=[*values]), tree)
    elif is_data_frame(labels):
        labels = labels.to_numpy()
    if rows is None or len(rows) != count or not count:
        rows = as_label_rows(labels if rows is None else rows, count, tree)
    return Given(found, rows, chosen)


def given_inputs(inputs: Any, asked: Columns) -> tuple[Any, Columns]:
    """Of a data frame, the columns that were asked for or trained on; else texts, or else all."""
    if not is_data_frame(inputs):
        if asked.text or asked.features:
            raise HierjaxError("only a data frame has columns to choose from")
        return as_inputs(inputs), asked
    names, unlabelled = names_of(inputs), dataclasses.replace(asked, need_labels=False)
    if not (asked.text or asked.features):
        if asked.trained.features or len(names) == 1:
            asked.warn_of_missing_texts(names, PLACE)
            return as_frame(inputs), asked
        if not asked.trained.text:
            if not (text := _free_texts(inputs, names)):
                return as_frame(inputs), asked
            unlabelled = dataclasses.replace(unlabelled, text=text)
    chosen = unlabelled.settle(names, PLACE)
    return _inputs_in(inputs, chosen), dataclasses.replace(chosen, need_labels=True)


def _free_texts(table: Any, names: list[str]) -> list[str]:
    """The column `text`, or else all of them, if they are strings and one is long and varied."""
    if "text" in map(fold, names):
        if others := [name for name in names if fold(name) not in ("text", "id", "labels")]:
            warn(f"read the column 'text', and not {listing(others)}; see text_column")
        return ["text"]
    columns = [[*filter(None, each)] for each in values_of(table[:1000], names).values()]
    if not all(isinstance(cell, str) for column in columns for cell in column):
        return []
    is_varied = all(len({*column}) > len(column) / 2 for column in columns)
    words = max(len(" ".join(column).split()) / max(len(column), 1) for column in columns)
    return names if is_varied and words >= _WORDS_OF_A_TEXT else []


def _inputs_in(table: Any, chosen: Columns) -> Any:
    if chosen.features:
        return as_frame(table, chosen.features)
    examples = Examples(PLACE, "a data frame", Columns(chosen.text))
    return examples.of(values_of(table, chosen.text), row_numbers(table)).inputs


def _labels_in(
    values: dict[str, list[Any]], chosen: Columns, tree: Hierarchy | None
) -> tuple[Sequence[Sequence[Hashable]], Columns]:
    first, *others = values.values()
    if not others and not _are_cells(first):  # whose integers stay integers
        return as_label_rows(first, len(first), tree), chosen
    cells = [None if is_missing(value) else value for value in first]
    only_labels = dataclasses.replace(chosen, text=(), features=(), id=())
    examples = Examples(PLACE, "a data frame", only_labels)
    corpus = examples.of(values | {chosen.labels[0]: cells}, row_numbers(first))
    return corpus.labels, dataclasses.replace(corpus.columns, text=chosen.text)


def _are_cells(labels: Any) -> bool:
    """Whether each row's labels are one string, or missing."""
    is_column = hasattr(labels, "__len__") and getattr(labels, "ndim", 1) == 1
    if not is_column or isinstance(labels, str):
        return False
    return all(isinstance(row, str) or is_missing(row) for row in labels)


def _is_array_of_cells(labels: Any) -> bool:
    is_table = isinstance(labels, np.ndarray) and labels.ndim == 2 and labels.dtype.kind in "OU"
    return is_table and labels.size > 0 and _are_cells(labels.ravel())


def _is_matrix_of(table: Any, tree: Hierarchy | None) -> bool:
    """Whether its columns stand for the nodes by position, and not by name."""
    names = names_of(table)
    if tree is None or len(names) != len(tree) or {*names} == {*map(str, tree.ids)}:
        return False
    return table.to_numpy().dtype.kind in "biuf"
