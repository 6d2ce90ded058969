"""Weka's ARFF: the header, the dense or sparse rows, and which attributes are the labels."""

import array
import collections
import dataclasses
import functools
import math
import os
import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse

from hierjax import limits
from hierjax.engine.inputs import LARGEST_VALUE
from hierjax.errors import HierjaxError, counted, listing, warn
from hierjax.hierarchy.named import Hierarchy
from hierjax.io.cells import Blank, Label, LabelCells
from hierjax.io.columns import ALL, Columns
from hierjax.io.corpus import Corpus, Occurrences
from hierjax.io.files import Line, placed_lines, read_text
from hierjax.io.frame import Frame, as_cells, fold
from hierjax.io.taxonomies.builder import check_depth
from hierjax.io.taxonomies.read import read_taxonomy

# The header ---------------------------------------------------------------------------------------

_QUOTED = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
# A quote within a word is an apostrophe. That also keeps the search for its end linear.
_QUOTED_WORD = rf"(?<![^\s,{{])(?:{_QUOTED})"
_ATTRIBUTE = re.compile(rf"@attribute\s++({_QUOTED}|[^\s{{]++)\s*+(\{{.*\}}|\w++)\s*+(.*)", re.I)
_UP_TO_COMMENT = re.compile(rf"(?:{_QUOTED_WORD}|[^%])*+")
_UP_TO_COMMA = re.compile(rf"(?:{_QUOTED_WORD}|[^,])*+")
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t"}
_KINDS = {
    "numeric": "numeric",
    "real": "numeric",
    "integer": "numeric",
    "string": "string",
    "date": "string",
    "key": "string",
    "hierarchical": "hierarchical",
}


class Attribute(NamedTuple):
    """A column: "numeric", "nominal", "string" or "hierarchical", and the values it declares."""

    name: str
    kind: str
    values: tuple[str, ...] = ()

    @property
    def is_binary(self) -> bool:
        """Whether it is nominal with the values 0 and 1."""
        return self.kind == "nominal" and self.values in (("0", "1"), ("1", "0"))

    @property
    def is_number(self) -> bool:
        """Whether it is numeric, or else binary."""
        return self.kind == "numeric" or self.is_binary


def looks_like_arff(head: str) -> bool:
    """Whether a declaration is the first thing after any comments, or after a stray title."""
    usual, titled = r"(?:\s|%.*)*+@(relation|attribute)\s", r"(.*\n){1,3}@relation .*\s++@attribute"
    return bool(re.match(f"{usual}|{titled}", head, re.I))


def _content_lines(text: str, path: str) -> Iterator[Line]:
    """The lines without their comments, unless nothing is left."""
    for place, line in placed_lines(text.split("\n"), path):
        if "%" in line and (match := _UP_TO_COMMENT.match(line)):
            line = match[0]
        if line := line.strip():
            yield place, line


def _read_header(lines: Iterator[Line], path: str) -> tuple[str, dict[str, Attribute]]:
    """The relation's name and the attributes. It consumes the lines up to `@data`."""
    relation = ""
    attributes: dict[str, Attribute] = {}
    for place, line in lines:
        if line.lower() == "@data" and attributes:
            return relation, attributes
        if line.lower().startswith("@relation"):
            relation = _unquoted(line[len("@relation") :].strip())
            continue
        attribute = _attribute(line, place)
        if attributes.setdefault(attribute.name, attribute) is not attribute:
            raise HierjaxError(f"{place}: the attribute {attribute.name!r:.60} is declared twice")
    raise HierjaxError(f"{path}: there is no @data line, so this is not a whole ARFF file")


def _between_commas(line: str) -> list[str]:
    """What stands between the commas that are outside quotes."""
    if "'" not in line and '"' not in line:
        return [piece.strip() for piece in line.split(",")]
    pieces, start = [], 0
    while start <= len(line) and (match := _UP_TO_COMMA.match(line, start)):
        pieces.append(match[0].strip())
        start = match.end() + 1
    return pieces


def _unquoted(piece: str) -> str:
    """The value that a piece spells."""
    if piece[:1] not in ("'", '"') or not re.fullmatch(_QUOTED, piece):
        return piece
    return re.sub(r"\\(.)", lambda match: _ESCAPES.get(match[1], match[1]), piece[1:-1])


def _attribute(line: str, place: str) -> Attribute:
    if not (match := _ATTRIBUTE.fullmatch(line)):
        raise HierjaxError(f"{place}: expected `@attribute NAME TYPE`, but found {line!r:.60}")
    name, kind, rest = _unquoted(match[1]), match[2], match[3]
    if kind.startswith("{"):
        kind, rest = "nominal", kind[1:-1]
    elif kind.lower() in _KINDS:
        kind = _KINDS[kind.lower()]
    else:
        raise HierjaxError(
            f"{place}: the type of {name!r:.60} is {kind!r:.60}, but must be {{values}} or one of "
            f"{listing(_KINDS)}"
        )
    if kind in ("numeric", "string"):
        return Attribute(name, kind)
    values = tuple(dict.fromkeys(_unquoted(piece) for piece in _between_commas(rest) if piece))
    if not values:
        raise HierjaxError(f"{place}: the {kind} attribute {name!r:.60} lists no values")
    return Attribute(name, kind, values)


# The rows -----------------------------------------------------------------------------------------

_WEIGHT = re.compile(r",\s*+\{\s*+[-+.\deE]++\s*+\}$")
_ENTRY = re.compile(r"([0-9]{1,9})\s++(.+)")


@dataclasses.dataclass(frozen=True, eq=False)
class Table:
    """An ARFF file's values, neither encoded nor imputed.

    Attributes:
        relation: the table's name.
        attributes: the columns by name, as the header declares them.
        values: float[m, attributes], NaN where missing. A nominal value is its index among those
            declared, so that one which a sparse row leaves out is the first, as in Weka.
        strings: what the values of string and hierarchical attributes index. The first is None.
        places: each row's file and line, for messages.
        is_sparse: whether any row is written in the sparse form.
    """

    relation: str
    attributes: dict[str, Attribute]
    values: scipy.sparse.csc_array
    strings: list[str | None]
    places: list[str]
    is_sparse: bool

    def named(self, kind: str) -> list[str]:
        """The attributes of one kind."""
        return [name for name, attribute in self.attributes.items() if attribute.kind == kind]

    def entries(self, name: str) -> tuple[np.ndarray, np.ndarray]:
        """The rows in which an attribute is not 0, and its values there."""
        at = self.positions[name]
        own = slice(self.values.indptr[at], self.values.indptr[at + 1])
        return self.values.indices[own], self.values.data[own]

    def column(self, name: str) -> Any:
        """A value for each row.

        Numeric: float[m], NaN where missing. Nominal: int[m], an index into its values, -1 where
        missing. Otherwise a list of strings, with None where missing.
        """
        rows, values = self.entries(name)
        column, kind = np.zeros(len(self.places)), self.attributes[name].kind
        column[rows] = values
        if kind == "numeric":
            return column
        codes = np.nan_to_num(column, nan=-1).astype(int)
        return codes if kind == "nominal" else [self.strings[code] for code in codes.clip(0)]

    @functools.cached_property
    def positions(self) -> dict[str, int]:
        """Each attribute's column in `values`."""
        return {name: at for at, name in enumerate(self.attributes)}


def read_arff(text: str, path: str) -> Table:
    """Reads dense and sparse rows. Time and memory grow with the values that are written.

    >>> text = "@attribute x numeric\\n@attribute c {a,b}\\n@data\\n1.5,a\\n{1 b}"
    >>> table = read_arff(text, "tiny.arff")
    >>> table.column("x"), table.column("c")
    (array([1.5, 0. ]), array([0, 1]))
    """
    lines = _content_lines(text, path)
    relation, attributes = _read_header(lines, path)
    strings: list[str | None] = [None]
    readers = [_reader(attribute, strings) for attribute in attributes.values()]
    columns, values, starts = array.array("i"), array.array("d"), [0]
    places, weighted, is_sparse = [], Occurrences(), False
    for place, line in lines:
        if line.endswith("}") and (weight := _WEIGHT.search(line)):
            line = line[: weight.start()].rstrip()
            weighted.add([place])
        split = _dense_row
        if line.startswith("{"):
            split, is_sparse = _sparse_row, True
        try:
            indices, pieces = split(line, len(readers))
            values.extend(
                math.nan if piece == "?" else readers[at](piece)
                for at, piece in zip(indices, pieces, strict=True)
            )
        except HierjaxError as error:
            raise HierjaxError(f"{place}: {error}") from None
        columns.extend(indices)
        starts.append(len(columns))
        places.append(place)
    if weighted.count:
        warn(f"{weighted.first}: the weights of {counted(weighted.count, 'row')} are not used")
    rows = scipy.sparse.csr_array((values, columns, starts), (len(places), len(attributes)))
    rows.eliminate_zeros()
    return Table(relation, attributes, rows.tocsc(), strings, places, is_sparse)


def _dense_row(line: str, width: int) -> tuple[Sequence[int], list[str]]:
    pieces = _between_commas(line)
    if len(pieces) != width:
        raise HierjaxError(
            f"the row has {counted(len(pieces), 'value')}, but the header declares "
            f"{counted(width, 'attribute')}; values have commas between them"
        )
    return range(width), pieces


def _sparse_row(line: str, width: int) -> tuple[Sequence[int], list[str]]:
    if not line.endswith("}"):
        raise HierjaxError("the row starts with {, but does not end with }; was it cut short?")
    given: dict[int, str] = {}
    for piece in filter(None, _between_commas(line[1:-1])):
        match = _ENTRY.fullmatch(piece)
        if not match or (at := int(match[1])) >= width:
            raise HierjaxError(
                f"{piece!r:.60} is not an index from 0 to {width - 1}, a space and a value"
            )
        if at in given:
            raise HierjaxError(f"the index {at} is given twice")
        given[at] = match[2]
    return list(given), list(given.values())


def _reader(attribute: Attribute, strings: list[str | None]) -> Callable[[str], float]:
    """From a value as it is written to its entry in `Table.values`."""
    if attribute.kind == "numeric":
        return functools.partial(_number, attribute.name)
    if attribute.kind == "nominal":
        codes = {value: code for code, value in enumerate(attribute.values)}
        return functools.partial(_code, attribute.name, codes)
    return functools.partial(_kept, strings)


def _number(name: str, piece: str) -> float:
    try:
        number = float(piece.strip("'\""))
    except ValueError:
        number = math.nan
    if "_" in piece or not abs(number) < LARGEST_VALUE:  # Python reads 1_2 as 12
        raise HierjaxError(
            f"{name!r:.60} is {_unquoted(piece)!r:.60}, but must be a number below "
            f"{LARGEST_VALUE:g} in size, or ? for a missing one"
        )
    return number


def _code(name: str, codes: dict[str, int], piece: str) -> int:
    if (value := _unquoted(piece)) not in codes:
        raise HierjaxError(f"{name!r:.60} is {value!r:.60}, but must be one of {listing(codes)}")
    return codes[value]


def _kept(strings: list[str | None], piece: str) -> int:
    strings.append(_unquoted(piece))
    return len(strings) - 1


# Attributes as inputs: a table with names, or a sparse matrix -------------------------------------

_MOST_CELLS_TO_FILL = 1 << 28


def _as_frame(table: Table, names: Sequence[str]) -> Frame:
    """These attributes as a table. One with the values 0 and 1 is a number, so one feature."""
    if table.is_sparse and len(table.places) * len(names) > _MOST_CELLS_TO_FILL:
        raise HierjaxError(
            f"{table.places[0]}: {len(table.places):,} sparse rows of {len(names):,} attributes "
            "are too many for a table; train without --feature_column, and they stay sparse"
        )
    attributes = [table.attributes[name] for name in names]
    return Frame(
        {name: _column(table, name) for name in names},
        np.array(table.places, object),
        frozenset(one.name for one in attributes if one.kind == "nominal" and not one.is_number),
    )


def _as_matrix(table: Table, names: Sequence[str]) -> scipy.sparse.csr_array:
    """A column for each numeric attribute, and for each value of a nominal one but its first."""
    attributes = [table.attributes[name] for name in names]
    sizes = [len(one.values) - 1 if one.kind == "nominal" else 1 for one in attributes]
    is_nominal = np.array([one.kind == "nominal" for one in attributes])
    starts = np.cumsum([0, *sizes])
    entries = table.values[:, [table.positions[name] for name in names]].tocoo()
    is_missing = np.isnan(entries.data)
    if is_missing.any():
        warn(
            f"read {counted(int(is_missing.sum()), 'missing value')} (?) as left out, the first at "
            f"{table.places[entries.row[is_missing].min()]}; --feature_column='*' in training "
            "reads a table instead, where they get the mean"
        )
    rows, at, values = (part[~is_missing] for part in (entries.row, entries.col, entries.data))
    columns = starts[at] + np.where(is_nominal[at], values - 1, 0).astype(int)
    values = np.where(is_nominal[at], 1, values).astype(np.float32)
    shape = len(table.places), max(int(starts[-1]), 1)
    return scipy.sparse.csr_array((values, (rows, columns)), shape)


def _column(table: Table, name: str) -> np.ndarray:
    attribute, values = table.attributes[name], table.column(name)
    if attribute.kind == "numeric":
        return values
    # Only ? is missing here, so a declared NA stays a value. The code -1 takes the last.
    if attribute.is_binary:
        return np.array([*attribute.values, np.nan], float)[values]
    if attribute.kind == "nominal":
        spellings = zip(as_cells(attribute.values), attribute.values, strict=True)
        return np.array([*(cell or value for cell, value in spellings), None], object)[values]
    return as_cells(value or "" for value in values)


# The examples: which attributes are the labels, and which the inputs ------------------------------

_USUAL_LABELS = ("class", "labels", "label")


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
    tree, how = None, ""
    if indicators := _find_indicators(table, path, columns):
        chosen = _chosen(table, path, columns, [], hidden=indicators.names)
        names = indicators.names if columns.need_labels else []
        chosen = dataclasses.replace(chosen, labels=names, need_labels=columns.need_labels)
        labels, tree = _read_indicators(table, names), indicators.tree
        how = f"; each label is a 0/1 attribute, according to {indicators.origin}"
    else:
        chosen = _chosen(table, path, columns, _label_names(table, path, columns), hidden=[])
        if [table.attributes[name].kind for name in chosen.labels] == ["hierarchical"]:
            labels, tree = read_classes(table, chosen.labels[0], path)
        else:
            reader = LabelCells(chosen)
            labels = reader.read(_cells(table, chosen.labels), table.places)
            chosen, how = reader.columns, f" {reader.describe()}".rstrip()
    form = "sparse ARFF" if table.is_sparse else "ARFF"
    inputs: object
    if not chosen.features:
        inputs = ["\n".join(cells) for cells in _cells(table, chosen.text)]
    elif _stays_sparse(table, columns):
        inputs = _as_matrix(table, chosen.features)
    else:
        inputs = _as_frame(table, chosen.features)
    return Corpus(
        inputs=inputs,
        labels=labels,
        ids=[cells[0] if cells else None for cells in _cells(table, chosen.id)],
        places=table.places,
        sources=[f"{path}: {form}; {chosen.describe()}{how}"],
        columns=chosen,
        hierarchies={} if tree is None else {path: tree},
    )


def _stays_sparse(table: Table, columns: Columns) -> bool:
    """A model that knows the attributes of its labels, but of no features, learnt from a matrix."""
    if columns.features or columns.trained.features:
        return False
    return table.is_sparse or bool(columns.trained.labels)


def _cells(table: Table, names: Sequence[str]) -> list[list[str]]:
    frame = _as_frame(table, names)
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
    return [row or Blank() for row in labels], tree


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


def _find_indicators(table: Table, path: str, columns: Columns) -> Indicators | None:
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


def _read_indicators(table: Table, names: Sequence[str]) -> list[list[Label]]:
    """For each row, the names that are on. A row in which all are missing is `Blank`."""
    labels: list[list[Label]] = [[] for _ in table.places]
    missing: collections.Counter[int] = collections.Counter()
    for name in names:
        rows, values = _as_truth(table, table.attributes[name])
        missing.update(rows[np.isnan(values)].tolist())
        for row in rows[values == 1].tolist():
            labels[row].append((name,))
    for row in [row for row, count in missing.items() if count == len(names)]:
        labels[row] = Blank()
        del missing[row]
    if missing:
        first = table.places[min(missing)]
        warn(f"read {counted(missing.total(), 'missing label')} (?) as 0, the first at {first}")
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
