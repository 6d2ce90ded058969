"""The examples in an ARFF file: which attributes are the labels, and which the inputs."""

import dataclasses
from collections.abc import Sequence

from hierjax.errors import HierjaxError, counted, listing, warn
from hierjax.hierarchy.named import Hierarchy
from hierjax.io.cells import Label, LabelCells
from hierjax.io.columns import ALL, Columns
from hierjax.io.corpora.arff import Table, read_arff
from hierjax.io.corpora.arff_features import as_frame, as_matrix
from hierjax.io.corpora.clus import read_classes
from hierjax.io.corpora.mulan import USUAL_LABELS, Indicators, find_indicators, read_indicators
from hierjax.io.corpus import Corpus
from hierjax.io.frame import fold


def read_arff_corpus(text: str, path: str, columns: Columns) -> Corpus:
    """By default the features are all attributes but the labels, the id and the strings."""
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


# The columns with the labels' among them, each row's labels, their hierarchy, and how it was read.
Labelling = tuple[Columns, list[list[Label]], Hierarchy | None, str]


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
        if fold(name) in USUAL_LABELS
        and not (may_be_mulan and attribute.is_number and name not in (names[0], names[-1]))
    ]
    return min(found, key=lambda name: USUAL_LABELS.index(fold(name)), default=None)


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
