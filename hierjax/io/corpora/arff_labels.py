"""The examples in an ARFF file: which attributes are the labels, and which the inputs."""

import dataclasses
import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from hierjax import limits
from hierjax.errors import HierjaxError, counted, listing, warn
from hierjax.hierarchy.named import Hierarchy
from hierjax.io.cells import Label, LabelCells
from hierjax.io.columns import ALL, Columns
from hierjax.io.corpora.arff import Attribute, Table, as_frame, as_matrix, read_arff
from hierjax.io.corpus import Corpus
from hierjax.io.files import read_text
from hierjax.io.frame import fold
from hierjax.io.taxonomies.builder import check_depth
from hierjax.io.taxonomies.read import read_taxonomy

_USUAL_LABELS = ("class", "labels", "label")

# The chosen columns, each row's labels, their hierarchy, and in words how they were read.
Labelling = tuple[Columns, list[list[Label]], Hierarchy | None, str]


class Indicators(NamedTuple):
    """The attributes that are labels, what says so, and any hierarchy that came with that."""

    names: list[str]
    origin: str
    tree: Hierarchy | None = None


def read_arff_corpus(text: str, path: str, columns: Columns) -> Corpus:
    """Reads an ARFF file's examples.

    By default the features are all attributes but the labels, the id and the strings.
    """
    table = read_arff(text, path)
    if indicators := find_indicators(table, path, columns):
        chosen = _chosen(table, path, columns, [], hidden=indicators.names)
        chosen, labels, tree, how = _indicated(table, indicators, chosen, columns.need_labels)
    else:
        chosen = _chosen(table, path, columns, _label_names(table, path, columns), hidden=[])
        chosen, labels, tree, how = _in_cells(table, path, chosen)
    inputs: object
    if not chosen.features:
        inputs = ["\n".join(cells) for cells in _cells(table, chosen.text)]
    elif _stays_sparse(table, columns):
        inputs = as_matrix(table, chosen.features)
    else:
        inputs = as_frame(table, chosen.features)
    return Corpus(
        inputs=inputs,
        labels=labels,
        ids=[cells[0] if cells else None for cells in _cells(table, chosen.id)],
        places=table.places,
        sources=[f"{path}: {'sparse ' * table.is_sparse}ARFF; {chosen.describe()}{how}"],
        columns=chosen,
        hierarchies={} if tree is None else {path: tree},
    )


def _indicated(table: Table, indicators: Indicators, chosen: Columns, is_read: bool) -> Labelling:
    names = indicators.names if is_read else []
    chosen = dataclasses.replace(chosen, labels=names, need_labels=is_read)
    how = f"; each label is a 0/1 attribute, according to {indicators.origin}"
    return chosen, read_indicators(table, names), indicators.tree, how


def _in_cells(table: Table, path: str, chosen: Columns) -> Labelling:
    if len(chosen.labels) == 1 and table.attributes[chosen.labels[0]].kind == "hierarchical":
        return chosen, *read_classes(table, chosen.labels[0], path), ""
    reader = LabelCells(chosen)
    labels = reader.read(_cells(table, chosen.labels), table.places)
    return reader.columns, labels, None, f" {reader.describe()}".rstrip()


def _stays_sparse(table: Table, columns: Columns) -> bool:
    """A model that knows the attributes of its labels, but of no features, learnt from a matrix."""
    if columns.features or columns.trained.features:
        return False
    return table.is_sparse or bool(columns.trained.labels)


def _cells(table: Table, names: Sequence[str]) -> list[list[str]]:
    frame = as_frame(table, names)
    columns = [frame.cells(name) for name in names]
    return [[column[row] or "" for column in columns] for row in range(len(frame))]


def _label_names(table: Table, path: str, columns: Columns) -> Sequence[str]:
    """The attributes that hold labels, even if those are not read."""
    classes, earlier = table.named("hierarchical"), columns.trained.labels
    if columns.labels or len(classes) == 1:
        return columns.labels or classes
    has_earlier = {*map(fold, earlier)} <= {*map(fold, table.attributes)}
    if earlier and (has_earlier or not columns.need_labels):
        return earlier
    if not classes and (usual := _usual_label(table)):
        return [usual]
    if not columns.need_labels:
        return []
    if classes:
        raise HierjaxError(
            f"{path}: has {counted(len(classes), 'hierarchical attribute')}, {listing(classes)}; "
            "choose with --label_column"
        )
    raise HierjaxError(
        f"{path}: nothing says which attributes are the labels. If each label is a 0/1 attribute, "
        "give Mulan's XML file with --hierarchy; otherwise choose with --label_column. The last "
        f"attributes are {listing(list(table.attributes)[-5:])}"
    )


def _usual_label(table: Table) -> str | None:
    """In the midst of a file that ends with 0/1 attributes, a count called "class" is a word's."""
    names = list(table.attributes)
    may_be_mulan = table.attributes[names[-1]].is_binary
    found = [
        name
        for name, attribute in table.attributes.items()
        if fold(name) in _USUAL_LABELS
        and not (may_be_mulan and attribute.is_number and name not in (names[0], names[-1]))
    ]
    return min(found, key=lambda name: _USUAL_LABELS.index(fold(name)), default=None)


def _chosen(
    table: Table, path: str, columns: Columns, labels: Sequence[str], hidden: Sequence[str]
) -> Columns:
    """The role of each attribute. The hidden ones have none."""
    identifier, unseen = columns.id or _usual_id(table), {*hidden}
    if both := unseen & {*columns.features, *columns.text}:
        raise HierjaxError(f"{path}: {listing(sorted(both))} cannot be both inputs and labels")
    header = [name for name in table.attributes if name not in unseen]
    features = columns.features
    is_settled = columns.text or columns.trained.text or columns.trained.features
    if not is_settled and list(features) in ([], ALL):
        taken = {*map(fold, [*labels, *identifier])}
        others = [name for name in header if fold(name) not in taken]
        features = _usable(table, others, path, with_strings=bool(features))
    need_labels = columns.need_labels and bool(labels)
    asked = dataclasses.replace(
        columns, labels=labels, id=identifier, features=features, need_labels=need_labels
    )
    chosen = asked.choose(header, path)
    return chosen if identifier else dataclasses.replace(chosen, id=())


def _usual_id(table: Table) -> list[str]:
    """In a bag of words, "id" is one of the words."""
    return [
        name
        for name, attribute in table.attributes.items()
        if fold(name) == "id" and not attribute.is_binary
        if not (table.is_sparse and attribute.is_number)
    ][:1]


def _usable(table: Table, names: list[str], path: str, *, with_strings: bool) -> list[str]:
    unused = {*table.named("hierarchical"), *([] if with_strings else table.named("string"))}
    features = [name for name in names if name not in unused]
    if not features:
        raise HierjaxError(
            f"{path}: has no numeric or nominal attribute to learn from; choose a string "
            "attribute with --text_column"
        )
    if others := [name for name in names if name in unused]:
        warn(f"{path}: attributes that hold strings or classes are not used: {listing(others)}")
    return features


# Clus: one `hierarchical` attribute ---------------------------------------------------------------


def read_classes(table: Table, name: str, path: str) -> tuple[list[list[Label]], Hierarchy]:
    """Each row's node ids, and the tree or DAG that the attribute declares."""
    cells = table.column(name)
    labels: list[list] = [[*filter(None, map(str.strip, (c or "").split("@")))] for c in cells]
    has_paths = any("/" in label for row in labels for label in row)
    try:
        tree = _declared(table.attributes[name].values, has_paths)
    except HierjaxError as error:
        raise HierjaxError(f"{path}: attribute {name!r:.60}: {error}") from None
    known = set(tree.ids)
    for row, place in zip(labels, table.places, strict=True):
        if unknown := [label for label in row if label not in known]:
            raise HierjaxError(f"{place}: the header does not declare the class {unknown[0]!r:.60}")
    return labels, tree


def _declared(values: tuple[str, ...], has_paths: bool) -> Hierarchy:
    """A tree declares paths, and a DAG declares parent/child edges from `root` down.

    Clus keeps the choice in another file. Here the rows tell: those of a DAG name nodes, not paths.
    """
    entries = [value.split("/") for value in values]
    if (depth := max(map(len, entries))) > limits.DEPTH:
        raise HierjaxError(f"a path has {depth:,} levels, and the limit is {limits.DEPTH:,}")
    if has_paths or any(len(entry) != 2 for entry in entries):
        return Hierarchy.from_paths(values, separator="/")
    tree = Hierarchy.from_edges((None if up == "root" else up, node) for up, node in entries)
    check_depth(int(tree.depths.max()), "its edges")
    return tree


# Mulan and MEKA: a 0/1 attribute for each label ---------------------------------------------------


_MEKA_COUNT = re.compile(r"[:\s]-[Cc]\s++(-?[0-9]{1,9})(?!\S)")
_TRUTH = {"0": 0.0, "1": 1.0, "false": 0.0, "true": 1.0, "no": 0.0, "yes": 1.0}


def find_indicators(table: Table, path: str, columns: Columns) -> Indicators | None:
    """The attributes that are 0/1 labels, if any. They are found even if no labels are read."""
    if columns.labels:
        return _listed(table, columns.labels, "--label_column")
    if table.named("hierarchical"):
        return None
    if not columns.nodes and not _has_class(table) and (found := _named_in_xml(table, path)):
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
        fold(name) in _USUAL_LABELS and not attribute.is_number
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


def _named_in_xml(table: Table, path: str) -> Indicators | None:
    """The indicators that Mulan's XML file names, if one lies next to the ARFF file."""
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
