"""What every reader of examples is asked, and what it returns."""

import ast
import dataclasses
import warnings
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import scipy.sparse

from hierjax.errors import HierjaxError, listing

# A string may be a path, whose separator is found later. A tuple is a path that is already split.
Label = str | int | tuple[str, ...]


@dataclasses.dataclass(frozen=True)
class Columns:
    """Which columns to read, by name.

    Attributes:
        text, labels, id: what the user asked for, which must exist. Several text columns are
            joined, and several label columns are the levels of a path.
        earlier_text, earlier_labels: what a model was trained on, to be used if it exists.
        need_labels: whether labels are read at all.
    """

    text: Sequence[str] = ()
    labels: Sequence[str] = ()
    id: Sequence[str] = ()
    earlier_text: Sequence[str] = ()
    earlier_labels: Sequence[str] = ()
    need_labels: bool = True

    def choose(self, header: Sequence[str], place: str) -> "Columns":
        """The columns to read from a file with this header, spelled as it spells them."""
        text = _find(header, place, "text", self.text, [self.earlier_text, ["text"]])
        labels: Sequence[str] = ()
        if self.need_labels:
            usual = [self.earlier_labels, ["labels"], ["label"]]
            labels = _find(header, place, "label", self.labels, usual)
        if both := set(text) & set(labels):
            raise HierjaxError(f"{place}: {listing(both)} cannot be both the text and the labels")
        identifier = _find(header, place, "id", self.id, [["id"], []])
        return Columns(text, labels, identifier, need_labels=self.need_labels)

    def describe(self) -> str:
        """The chosen columns, in words."""
        roles = {"text": self.text, "labels": self.labels, "ids": self.id}
        return "; ".join(f"{role} from {listing(names)}" for role, names in roles.items() if names)


def fold(name: str) -> str:
    """A column's name without regard to case and outer spaces."""
    return name.strip().casefold()


def _find(
    header: Sequence[str], place: str, role: str, asked: Sequence[str], usual: list[Sequence[str]]
) -> Sequence[str]:
    spellings: dict[str, list[str]] = {}
    for name in header:
        spellings.setdefault(fold(name), []).append(name)
    if fold(",".join(asked)) in spellings and asked:
        asked = [",".join(asked)]  # one name with a comma in it, which the flag took apart
    choices = [asked] if asked else [names for names in usual if names or role == "id"]
    for names in choices:
        if all(fold(name) in spellings for name in names):
            return [_only(spellings[fold(name)], name, place) for name in names]
    missing = [
        name for name in asked or [role + "s" * (role == "label")] if fold(name) not in spellings
    ]
    raise HierjaxError(
        f"{place}: there is no column {listing(missing)}. The columns are "
        f"{listing(dict.fromkeys(header), most=30)}; choose with --{role}_column"
    )


def _only(found: list[str], name: str, place: str) -> str:
    if len(found) > 1 and found.count(name) != 1:
        raise HierjaxError(f"{place}: {len(found)} columns are called {name!r}; rename all but one")
    return name if name in found else found[0]


@dataclasses.dataclass(frozen=True, eq=False)
class Corpus:
    """Examples as they were read.

    Attributes:
        inputs: a text for each row, or a sparse matrix.
        labels: each row's labels as written; empty where labels were not read.
        ids: each row's id, or None.
        places: each row's file and line, for messages.
        sources: how each file was understood.
        columns: the columns that were read.
        test: bool[m], the customary test rows, if the corpus has such.
    """

    inputs: Any
    labels: list[list[Label]]
    ids: list[Any]
    places: list[str]
    sources: list[str]
    columns: Columns = Columns()
    test: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.places)

    @property
    def is_text(self) -> bool:
        """Whether the inputs are texts."""
        return not scipy.sparse.issparse(self.inputs)

    def empty_rows(self) -> list[int]:
        """The rows without text, or without features."""
        if self.is_text:
            return [row for row, text in enumerate(self.inputs) if not text.strip()]
        return np.flatnonzero(np.diff(self.inputs.indptr) == 0).tolist()

    def take(self, rows: Sequence[int] | np.ndarray) -> Self:
        """Some of the rows, by number."""
        rows = np.asarray(rows, int)

        def pick(values: list) -> list:
            return [values[row] for row in rows]

        return dataclasses.replace(
            self,
            inputs=pick(self.inputs) if self.is_text else self.inputs[rows],
            labels=pick(self.labels),
            ids=pick(self.ids),
            places=pick(self.places),
            test=None if self.test is None else self.test[rows],
        )


def labels_in_cell(cell: str) -> list[Label]:
    """The labels of one cell: separated by semicolons, or a list as Python or JSON writes it."""
    cell = cell.strip()
    if cell.startswith("[") and cell.endswith("]"):
        try:
            with warnings.catch_warnings(action="ignore"):  # about backslashes in the names
                items = ast.literal_eval(cell)
        except (ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
            items = None
        if isinstance(items, list) and all(isinstance(item, str | int) for item in items):
            return [str(item).strip() for item in items if str(item).strip()]
    return [label.strip() for label in cell.split(";") if label.strip()]


def labels_in_levels(cells: Sequence[str], place: str) -> list[Label]:
    """The one label that a column for each level spells. A blank cell ends the path."""
    names = [cell.strip() for cell in cells]
    while names and not names[-1]:
        names.pop()
    if not all(names):
        raise HierjaxError(f"{place}: the label {names[-1]!r} has a blank level above it")
    return [tuple(names)] if names else []
