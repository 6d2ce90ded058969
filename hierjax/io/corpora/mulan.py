"""ARFF files with a 0/1 attribute for each label, as Mulan and MEKA keep them."""

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from hierjax.errors import HierjaxError, counted, listing, warn
from hierjax.hierarchy.named import Hierarchy
from hierjax.io.cells import Label
from hierjax.io.columns import Columns
from hierjax.io.corpora.arff import Table
from hierjax.io.corpora.arff_header import Attribute
from hierjax.io.files import read_text
from hierjax.io.frame import fold
from hierjax.io.taxonomies.read import read_taxonomy

USUAL_LABELS = ("class", "labels", "label")

_MEKA_COUNT = re.compile(r"[:\s]-[Cc]\s++(-?[0-9]{1,9})(?!\S)")
_TRUTH = {"0": 0.0, "1": 1.0, "false": 0.0, "true": 1.0, "no": 0.0, "yes": 1.0}


class Indicators(NamedTuple):
    """The attributes that are labels, what says so, and any hierarchy that came with that."""

    names: list[str]
    origin: str
    tree: Hierarchy | None = None


def find_indicators(table: Table, path: str, columns: Columns) -> Indicators | None:
    """Those of a table that keeps its labels so. They are found even if no labels are read."""
    if columns.labels:
        return _listed(table, columns.labels, "--label_column")
    if table.named("hierarchical"):
        return None
    if not columns.nodes and not _has_class(table) and (found := _beside(table, path)):
        return found
    return (
        _counted_by_meka(table, path)
        or _listed(table, columns.trained.labels, "the model")
        or _named_as_nodes(table, path, columns)
    )


def read_indicators(table: Table, names: Sequence[str]) -> list[list[Label]]:
    """For each row, the names that are on."""
    labels: list[list[Label]] = [[] for _ in table.places]
    missing = []
    for name in names:
        rows, values = _as_truth(table, table.attributes[name])
        missing += rows[np.isnan(values)].tolist()
        for row in rows[values == 1].tolist():
            labels[row].append((name,))
    if missing:
        first = table.places[min(missing)]
        warn(f"read {counted(len(missing), 'missing label')} (?) as 0, the first at {first}")
    return labels


def _as_truth(table: Table, attribute: Attribute) -> tuple[np.ndarray, np.ndarray]:
    """Some rows, among them all in which the attribute is not off; and there 0, 1 or NaN."""
    name, kind, declared = attribute
    rows, values = table.entries(name)
    if kind == "numeric":
        for at in np.flatnonzero(~np.isnan(values) & (values != 1))[:1]:
            place = table.places[rows[at]]
            raise HierjaxError(f"{place}: the label {name!r} is {values[at]:g}, but must be 0 or 1")
        return rows, values
    if kind != "nominal" or not {*map(fold, declared)} <= _TRUTH.keys():
        place = table.places[0] if table.places else "the table"
        raise HierjaxError(
            f"{place}: the label {name!r} must be 0 or 1, but is declared as "
            f"{listing(declared) or kind}"
        )
    truth = np.array([*(_TRUTH[fold(value)] for value in declared), np.nan])
    if truth[0]:  # so it is on wherever a sparse row leaves it out
        return np.arange(len(table.places)), truth[table.column(name)]
    return rows, truth[np.nan_to_num(values, nan=-1).astype(int)]


def _has_class(table: Table) -> bool:
    """Whether one attribute holds the labels. A count of the word "class" does not."""
    return any(
        fold(name) in USUAL_LABELS and not attribute.is_number
        for name, attribute in table.attributes.items()
    )


def _listed(table: Table, names: Sequence[str], origin: str) -> Indicators | None:
    """Several attributes that are not all 0/1 are the levels of a path."""
    attributes = [table.attributes.get(name) for name in names]
    if len(names) > 1 and all(attribute and attribute.is_binary for attribute in attributes):
        return Indicators(list(dict.fromkeys(names)), origin)
    return None


def _counted_by_meka(table: Table, path: str) -> Indicators | None:
    """`-C 6` in the relation's name means the first six attributes, and `-C -6` the last six."""
    if not (match := _MEKA_COUNT.search(table.relation)) or ":" not in table.relation:
        return None
    count, names = int(match[1]), list(table.attributes)
    if not 0 < abs(count) < len(names):
        raise HierjaxError(
            f"{path}: @relation says -C {count}, but there are "
            f"{counted(len(names), 'attribute')}; choose the labels with --label_column"
        )
    names = names[:count] if count > 0 else names[count:]
    flat = Hierarchy.from_edges((None, name) for name in names)
    return Indicators(names, f"MEKA's -C {count}", flat)


def _named_as_nodes(table: Table, path: str, columns: Columns) -> Indicators | None:
    nodes = {*map(str, columns.nodes)} - {*columns.trained.features}
    names = [name for name in table.attributes if name in nodes]
    is_model_of_a_class = columns.trained.labels and nodes.isdisjoint(columns.trained.labels)
    if not names or is_model_of_a_class or _has_class(table):
        return None
    expected = {*columns.trained.labels} or nodes
    if columns.need_labels and (absent := sorted(expected - {*names})):
        warn(
            f"{path}: has no attribute for {counted(len(absent), 'node')} of the hierarchy, "
            f"which only a descendant can turn on: {listing(absent)}"
        )
    return Indicators(names, "the hierarchy")


def _beside(table: Table, path: str) -> Indicators | None:
    """Those that Mulan's XML names, if it lies next to the file."""
    for xml in _xml_files(Path(path)):
        if re.search(r"<(\w+:)?labels[\s>]", read_text(xml)):
            tree = read_taxonomy(xml).hierarchy
            if absent := [node for node in tree.ids if node not in table.attributes]:
                raise HierjaxError(
                    f"{path}: has no attribute for {listing(absent)}, which {xml} lists as labels; "
                    "give the right file with --hierarchy"
                )
            return Indicators(list(tree.ids), str(xml), tree)
    return None


def _xml_files(path: Path) -> Iterator[Path]:
    """For `a-b-train.arff`, those of `a-b-train.xml`, `a-b.xml` and `a.xml` that exist."""
    ends = [match.start() for match in re.finditer(r"(?<=.)[-_. ]|$", path.name)]
    for end in reversed(ends):
        forms = (path.parent / f"{path.name[:end]}.xml{suffix}" for suffix in ("", ".gz"))
        yield from filter(os.path.isfile, forms)
