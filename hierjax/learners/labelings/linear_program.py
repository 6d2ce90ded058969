"""H-M³'s update direction from a general solver: the slow way that the slides compare against."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
import scipy.sparse

from hierjax.hierarchy.graph import Graph


def best(tree: Graph, gradient: jax.Array) -> jax.Array:
    """The marginals with the highest gradient·p, by HiGHS on the host.

    The gradient's length says which labelings are meant. A vertex is always one labeling.
    """
    result = jax.ShapeDtypeStruct(gradient.shape, jnp.float32)
    return jax.pure_callback(_solve, result, tree.parents, gradient, vmap_method="sequential")


def _solve(parents: np.ndarray, gradient: np.ndarray) -> np.ndarray:
    from scipy.optimize import linprog  # a third of a second to import

    matrix, limits = _constraints(tuple(np.asarray(parents).tolist()), len(gradient))
    cost = -np.asarray(gradient, np.float64)
    solution = linprog(cost, A_ub=matrix, b_ub=limits, bounds=(0, 1), method="highs")
    if not solution.success:
        raise RuntimeError(f"HiGHS found no update direction: {solution.message}")
    return np.round(solution.x).astype(np.float32)


@functools.lru_cache(maxsize=4)
def _constraints(parents: tuple[int, ...], width: int) -> tuple[scipy.sparse.csr_array, np.ndarray]:
    """A and b in A p ≤ b, which say that no state of an edge has a negative mass."""
    nodes, above = len(parents), np.array(parents)
    entries = scipy.sparse.eye_array(width, format="csr")
    if width == nodes:
        below = np.flatnonzero(above >= 0)
        return entries[below] - entries[above[below]], np.zeros(len(below))
    # A parent of -1 picks the last entry, which is the root's.
    parent, child, orphan = entries[above], entries[:nodes], entries[nodes : 2 * nodes]
    matrix = scipy.sparse.vstack([parent + orphan, child - parent - orphan, orphan - child])
    return matrix.tocsr(), np.repeat([1.0, 0.0, 0.0], nodes)
