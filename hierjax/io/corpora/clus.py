"""The `hierarchical` attribute that Clus adds to ARFF."""

from hierjax import limits
from hierjax.errors import HierjaxError
from hierjax.hierarchy.named import Hierarchy
from hierjax.io.cells import Label
from hierjax.io.corpora.arff import Table
from hierjax.io.taxonomies.draft import check_depth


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
