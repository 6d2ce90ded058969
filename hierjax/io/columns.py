"""What a reader of examples is asked: which columns to read, and how."""

import dataclasses
from collections.abc import Hashable, Sequence
from typing import Any

from hierjax.errors import HierjaxError, listing, warn
from hierjax.hierarchy.named import Hierarchy
from hierjax.io import guesses
from hierjax.io.frame import fold

ALL = ["*"]  # as features: every column but the labels and the id


class NoColumnError(HierjaxError):
    """A table lacks a column that is wanted."""


@dataclasses.dataclass(frozen=True)
class TrainedColumns:
    """The columns that a model was trained on, which are looked for first in a new table.

    The features must be there. The others are used if they are.
    """

    text: Sequence[str] = ()
    labels: Sequence[str] = ()
    id: Sequence[str] = ()
    features: Sequence[str] = ()


@dataclasses.dataclass(frozen=True)
class Columns:
    """Which columns to read, by name.

    Attributes:
        text, labels, id: what the user asked for, which must exist. Several text columns are
            joined, and several label columns are the levels of a path.
        trained: the columns of training, when the rows are for a model.
        need_labels: whether labels are read at all.
        features: the columns of a table, which are read in place of a text.
        label_separator: what stands between the labels of a cell; None to find it.
        label_form: what several label columns are; None to find it. See `LabelCells`.
        nodes: the ids of a given taxonomy's nodes, which may name columns of indicators.
        node_names: their names. A cell that is an id or a name is never split.
        sheet, encoding, decimal: a workbook's sheet, a text's encoding, and a table's decimal
            mark; None to find them.
    """

    text: Sequence[str] = ()
    labels: Sequence[str] = ()
    id: Sequence[str] = ()
    trained: TrainedColumns = dataclasses.field(default_factory=TrainedColumns)
    need_labels: bool = True
    features: Sequence[str] = ()
    label_separator: str | None = None
    label_form: str | None = None
    nodes: Sequence[Hashable] = ()
    node_names: Sequence[str] = ()
    sheet: str | None = None
    encoding: str | None = None
    decimal: str | None = None

    def within(self, tree: Hierarchy | None) -> "Columns":
        """For labels that are the nodes of a given taxonomy, if there is one."""
        return dataclasses.replace(self, nodes=tree.ids, node_names=tree.names) if tree else self

    def after(self, trained: "Columns") -> "Columns":
        """For further rows, which are read as those of training were unless asked otherwise."""
        return dataclasses.replace(
            self,
            trained=TrainedColumns(trained.text, trained.labels, trained.id, trained.features),
            label_separator=self.label_separator or trained.label_separator,
            label_form=self.label_form or trained.label_form,
        )

    def choose(self, header: Sequence[str], place: str) -> "Columns":
        """The columns to read from a file with this header, spelled as it spells them."""
        is_table = bool(self.features or self.trained.features)
        if is_table and self.text:
            raise HierjaxError(
                f"{place}: a model reads either texts or a table of features, so leave out "
                f"--text_column{' or --feature_column' * (not self.trained.features)}"
            )
        text: Sequence[str] = ()
        if not is_table:
            text = _find(header, place, "text", self.text, self._usual_text)
        labels: Sequence[str] = ()
        if self.need_labels:
            labels = _find(header, place, "label", self.labels, self._usual_labels)
        identifier = _find(header, place, "id", self.id, self._usual_id)
        features = self.trained.features or self.features
        if not self.trained.features and list(features) == ALL:
            unread = [name for names in self._usual_labels for name in names]
            others = {*map(fold, [*(labels or unread), *identifier, ""])}
            features = [name for name in header if fold(name) not in others]
            if not features:
                raise HierjaxError(f"{place}: there is no column besides the labels and the id")
        if features:
            features = _find(header, place, "feature", list(dict.fromkeys(features)), [])
        if both := {*text, *features} & set(labels):
            role = "a feature" if is_table else "the text"
            raise HierjaxError(f"{place}: {listing(both)} cannot be both {role} and the labels")
        now = dataclasses.replace(self, text=text, labels=labels, id=identifier, features=features)
        return dataclasses.replace(now, trained=TrainedColumns())

    def guess(self, header: Sequence[str]) -> dict[str, Any]:
        """The likely columns, by field, of those that were not named and have no usual name."""

        def is_open(asked: Sequence[str], usual: list[Sequence[str]]) -> bool:
            return not asked and all(_lacking(header, names) for names in usual if names)

        taken = {*map(fold, [*self.text, *self.labels, *self.features, *self.trained.features])}
        free, found = [name for name in header if fold(name) not in taken], {}
        if self.need_labels and is_open(self.labels, self._usual_labels):
            found["labels"] = guesses.label_columns(free)
        if not (self.features or self.trained.features):
            if is_open(self.text, self._usual_text):
                found["text"] = guesses.text_columns(free)
            if is_open(self.id, self._usual_id):
                found["id"] = guesses.id_columns(free)
        return {field: names for field, names in found.items() if names}

    def settle(self, header: Sequence[str], place: str) -> "Columns":
        """`choose` with the help of `guess`, which is reported."""
        guessed = self.guess(header)
        chosen = dataclasses.replace(self, **guessed).choose(header, place)
        if guessed.keys() - {"id"}:  # An id changes no result, and `inspect` shows it.
            flags = " or ".join(f"--{field.removesuffix('s')}_column" for field in guessed)
            warn(f"{place}: guessed {Columns(**guessed).describe()}; choose others with {flags}")
        self.warn_of_missing_texts(header, place)
        if self.need_labels and not self.labels:
            _warn_of_unread_labels(header, chosen, place)
        return chosen

    def warn_of_missing_texts(self, header: Sequence[str], place: str) -> None:
        """Reports a table that has some of the text columns of training, but not all."""
        missing = _lacking(header, self.trained.text)
        if not self.text and 0 < len(missing) < len(self.trained.text):
            warn(
                f"{place}: training read its texts from {listing(self.trained.text)}, but there is "
                f"no column {listing(missing)}; choose with --text_column"
            )

    def describe(self, label_form: str = "") -> str:
        """The chosen columns, in words."""
        roles = {
            "text": listing(self.text),
            "features": listing(self.features),
            "labels": f"{listing(self.labels)} {label_form}".strip(),
            "ids": listing(self.id),
        }
        return "; ".join(f"{role} from {names}" for role, names in roles.items() if names)

    @property
    def _usual_text(self) -> list[Sequence[str]]:
        return [self.trained.text, ["text"]]

    @property
    def _usual_labels(self) -> list[Sequence[str]]:
        return [self.trained.labels, ["labels"], ["label"]]

    @property
    def _usual_id(self) -> list[Sequence[str]]:
        return [self.trained.id or ["id"], ["id"], []]


def _lacking(header: Sequence[str], names: Sequence[str]) -> list[str]:
    present = {*map(fold, header)}
    return [name for name in names if fold(name) not in present]


def _warn_of_unread_labels(header: Sequence[str], chosen: Columns, place: str) -> None:
    """Such as `sublabel` beside `label`, or a new column among a model's indicators."""
    read = {*chosen.text, *chosen.features, *chosen.labels, *chosen.id, ""}
    if chosen.label_form == "indicators" and len(chosen.labels) > 1:
        places = [*map(header.index, chosen.labels)]
        likely = header[min(places) : max(places) + 2]
    else:
        likely = guesses.relatives(header, chosen.labels)
    if unread := [name for name in likely if name not in read]:
        warn(
            f"{place}: the labels are read from {listing(chosen.labels, most=4)}, and not from "
            f"{listing(unread)}; name all their columns with --label_column"
        )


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
    begun = (names for names in choices if len(_lacking(header, names)) < len(names))
    missing = _lacking(header, asked or next(begun, [role + "s" * (role == "label")]))
    advice = {
        "text": "; choose with --text_column, or with --feature_column for numbers and categories",
        "feature": "",
    }.get(role, f"; choose with --{role}_column")
    raise NoColumnError(
        f"{place}: there is no column {listing(missing)}. The columns are "
        f"{listing(dict.fromkeys(header), most=30)}{advice}"
    )


def _only(found: list[str], name: str, place: str) -> str:
    if len(found) > 1 and found.count(name) != 1:
        raise HierjaxError(f"{place}: {len(found)} columns are called {name!r}; rename all but one")
    return name if name in found else found[0]
