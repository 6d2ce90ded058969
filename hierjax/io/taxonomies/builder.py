"""Collecting the nodes and edges that a reader finds, and checking that they form a taxonomy."""

import collections
import dataclasses
from collections.abc import Container

from hierjax import limits
from hierjax.errors import HierjaxError, listing, warn
from hierjax.hierarchy.named import Hierarchy
from hierjax.labels.paths import normal
from hierjax.labels.space import Taxonomy

_ROOTS = {"root", "none", "null", "<root>", "[root]", "(root)", "_root_", "__root__"}


@dataclasses.dataclass
class Builder:
    """A taxonomy while it is read.

    Attributes:
        path: the file.
        form: in words, how the file is understood.
        is_typed: whether ids are names that people type. Then a sole top node with a name such as
            `Root` is the implicit root, and ids that are spelled nearly alike are reported.
        root: what the file calls the root.
        nodes: each node's display name by its id, in the order of the columns.
        edges: (parent, child) pairs of ids.
        aliases: the nodes for which each other id may stand.
    """

    path: str
    form: str
    is_typed: bool = True
    root: str = ""
    nodes: dict[str, str] = dataclasses.field(default_factory=dict)
    edges: list[tuple[str, str]] = dataclasses.field(default_factory=list)
    aliases: dict[str, set[str]] = dataclasses.field(
        default_factory=lambda: collections.defaultdict(set)
    )
    _id_characters: int = 0  # the characters of all ids that `add_by_path` has made
    _name_characters: int = 0  # and of the names that they were made of

    def add(self, parent: str | None, node: str, name: str = "") -> None:
        """Adds a node and its parent, unless they are known, and the edge between them."""
        if parent is not None:
            self.nodes.setdefault(parent, parent)
            self.edges.append((parent, node))
        self.nodes[node] = name or self.nodes.get(node, node)
        check_count(len(self.nodes), self.path)

    def add_by_path(self, parent: str | None, name: str, separator: str = ": ") -> str:
        """Adds a node whose id is its whole path, so that names may repeat. Returns the id."""
        node = name if parent is None else parent + separator + name
        self._id_characters += len(node)
        self._name_characters += len(name)
        if self._id_characters > max(limits.UNPACKED, limits.EXPANSION * self._name_characters):
            raise HierjaxError(
                f"{self.path}: written out, its paths have more than the limit of "
                f"{limits.UNPACKED:,} characters"
            )
        if node not in self.nodes:
            self.add(parent, node, name)
        elif self.nodes[node] != name:
            raise HierjaxError(f"{self.path}: {node!r:.80} is both a name and a path; rename one")
        return node

    def warn_of_undefined(self, defined: Container[str]) -> None:
        """Reports parents that the file names, but does not define."""
        parents = {parent for parent, _ in self.edges if not is_root(parent)}
        if undefined := sorted(parent for parent in parents if parent not in defined):
            warn(f"{self.path}: undefined parents became top nodes: {listing(undefined)}")

    def build(self) -> Taxonomy:
        """The taxonomy. A cycle, or more levels than the limit, is an error."""
        if self.is_typed:
            self._leave_out_root()
            self._warn_of_spellings()
        try:
            tree = Hierarchy.from_edges(
                [*((None, node) for node in self.nodes), *self.edges], names=self.nodes
            )
        except HierjaxError as error:
            raise HierjaxError(f"{self.path}: {error}") from None
        check_depth(int(tree.depths.max()), self.path)
        root = f", under the root {self.root!r}" if self.root else ""
        return Taxonomy(tree, self._unique_aliases(), f"{self.path}: {self.form}{root}", self.root)

    def _leave_out_root(self) -> None:
        for _ in range(2):  # `Root` may itself have the parent `None`
            tops = self.nodes.keys() - {child for _, child in self.edges}
            if len(tops) != 1 or not self.edges:
                return
            if not is_root(top := tops.pop()) and not is_root(self.nodes[top]):
                return
            self.root = top
            del self.nodes[top]
            self.edges = [edge for edge in self.edges if edge[0] != top]

    def _warn_of_spellings(self) -> None:
        firsts: dict[str, str] = {}
        keys = (normal(node).rstrip(".") for node in self.nodes)
        pairs = zip(map(firsts.setdefault, keys, self.nodes), self.nodes, strict=True)
        if alike := [pair for pair in pairs if pair[0] != pair[1]]:
            warn(
                f"{self.path}: these are spelled nearly alike, but are two nodes: {listing(alike)}"
            )

    def _unique_aliases(self) -> dict[str, str]:
        """The aliases that stand for one node, and are not what another node is called."""
        if not self.aliases:
            return {}
        called = collections.defaultdict(set)
        for node, name in self.nodes.items():
            called[normal(name)].add(node)
        return {
            alias: node
            for alias, (node, *others) in self.aliases.items()
            if not others and node in self.nodes and alias not in self.nodes
            if alias != self.nodes[node] and called.get(normal(alias), {node}) == {node}
        }


def is_root(name: str) -> bool:
    """Whether a name is plainly that of an artificial root."""
    return name.casefold() in _ROOTS


def check_count(count: int, path: str, things: str = "nodes") -> None:
    """Raises if the file has more nodes than the limit, or more lines that could each be one."""
    if count > limits.NODES:
        raise HierjaxError(f"{path}: has more than the limit of {limits.NODES:,} {things}")


def check_depth(depth: int, place: str) -> None:
    """Raises if a node lies deeper than the limit."""
    if depth > limits.DEPTH:
        raise HierjaxError(
            f"{place}: the hierarchy has more than the limit of {limits.DEPTH} levels"
        )


def ambiguity(place: str, cause: str, **meanings: str) -> HierjaxError:
    """The error for a file that may be read in several forms, given what each would mean."""
    choices = ", or ".join(f"--hierarchy_format={form} if {it}" for form, it in meanings.items())
    return HierjaxError(f"{place}: {cause}; give {choices}")
