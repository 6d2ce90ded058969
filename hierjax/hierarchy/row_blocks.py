"""Working through matrices [m, k] some rows at a time, so that no large one is made dense."""

import functools
import operator
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

import jax
import scipy.sparse

from hierjax import xla
from hierjax.errors import check_shape
from hierjax.hierarchy.graph import Graph

Result = TypeVar("Result")

CELLS_AT_ONCE = 1 << 23


def dense(values: Any) -> Any:
    """A SciPy sparse matrix as an array, and anything else as it is."""
    return values.toarray() if scipy.sparse.issparse(values) else values


def spans(rows: int, nodes: int) -> list[slice]:
    """Slices that cut the rows into blocks of at most `CELLS_AT_ONCE` cells, or of one row."""
    step = max(CELLS_AT_ONCE // max(nodes, 1), 1)
    return [slice(start, start + step) for start in range(0, rows, step)]


def blocks(tree: Graph, truth: Any, other: Any, weights: Any = None) -> Iterator[tuple]:
    """Yields dense (truth, other, weights) in blocks of rows; whole if small, batched or traced."""
    if not _is_large(truth) or xla.has_tracers(tree, truth, other, weights):
        yield dense(truth), dense(other), weights
        return
    tree.check_pair(truth, other)
    check_weights(truth, weights)
    truth, other = (
        each.tocsr() if scipy.sparse.issparse(each) else each for each in (truth, other)
    )
    for rows in spans(*truth.shape):
        yield dense(truth[rows]), dense(other[rows]), None if weights is None else weights[rows]


def summed(
    totals: Callable[..., Result], tree: Graph, truth: Any, other: Any, weights: Any
) -> Result:
    """`totals(tree, truth, other, weights)`, a pytree of sums over rows, added up by `blocks`."""

    def add(so_far: Result, more: Result) -> Result:
        return finished(jax.tree.map(operator.add, so_far, more))

    found = (totals(tree, *block) for block in blocks(tree, truth, other, weights))
    return functools.reduce(add, found)


def finished(result: Result) -> Result:
    """Waits for a block's result. Otherwise blocks would queue up, each holding its memory."""
    return result if xla.has_tracers(result) else jax.block_until_ready(result)


def check_weights(truth: Any, weights: Any) -> None:
    """Raises unless the weights are None, [m] or [..., m], for a truth of shape [..., m, k]."""
    if weights is not None:
        rows = truth.shape[-2:-1] if weights.ndim == 1 else truth.shape[:-1]
        message = f"weights has shape {weights.shape}, but truth has {truth.shape}"
        check_shape(weights, rows, message)


def _is_large(values: Any) -> bool:
    shape: tuple[int, ...] = getattr(values, "shape", ())
    return len(shape) == 2 and shape[0] * shape[1] > CELLS_AT_ONCE
