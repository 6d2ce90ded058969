"""Running a recipe on features, with the Hieron family's threshold from held-out rows."""

import dataclasses
import itertools
from collections.abc import Sequence
from typing import Any

import jax
import numpy as np

from hierjax import kernels
from hierjax.classifier.recipes import RECIPES
from hierjax.engine.chunks import Chunk, Chunked, ChunkedRun
from hierjax.engine.fit import start_run
from hierjax.engine.inputs import as_features
from hierjax.engine.plans import as_job, for_blocks
from hierjax.engine.predict import scores
from hierjax.engine.state import Params, State
from hierjax.errors import HierjaxError
from hierjax.hierarchy.graph import Graph
from hierjax.hierarchy.passes import close
from hierjax.hierarchy.row_blocks import dense
from hierjax.learners.hieron import hieron
from hierjax.learners.hieron_family import entry_levels
from hierjax.model.course import PLAINLY, Course, Running
from hierjax.model.fitted import Fitted

_FOLDS = 5
_ENOUGH_HELD_OUT_ROWS = 1000
_MOST_HELD_OUT_CELLS = 20_000_000

_entry_levels = jax.jit(entry_levels)


def fit_named(
    name: str,
    tree: Graph,
    x: Any,
    y: Any,
    *,
    weights: np.ndarray | None = None,
    earlier: tuple[Params, int] | None = None,
    seed: int = 0,
    epochs: int | None = None,
    tol: float | None = None,
    progress: bool = True,
    is_kernel: bool = False,
    running: Running = PLAINLY,
    **given: Any,
) -> Fitted:
    """Trains the learner with this name. See `train` for the arguments.

    y is dense or CSR. With `is_kernel`, x is the kernel matrix of the rows. `earlier` holds the
    parameters that other rows gave, and their number of steps.
    """
    course = Course.of(name, given, seed, epochs, tol, progress)
    recipe, count = RECIPES[course.name], y.shape[0]
    learner = recipe.factory(tree, **course.settings)
    order = np.random.default_rng(seed).permutation(count)

    if recipe.transformation is None:
        rows, chosen, labels, key = np.arange(count), x, y, jax.random.key(seed)
    else:
        # Shuffled first and then left in order, so that a row's serial copies stay together.
        rows, labels = recipe.transformation(tree, dense(y[order]))
        rows = order[rows]
        chosen, key = x[np.ix_(rows, rows)] if is_kernel else x[rows], None
    features = kernels.precomputed(chosen) if is_kernel else as_features(chosen)
    of_rows = np.ones(len(rows)) if weights is None else weights[rows]
    start = None if earlier is None else State.of_weights(*earlier)

    def trained(course: Course, weights: np.ndarray, running: Running) -> Fitted:
        job = as_job(learner, features, labels, weights, running.block_size)
        run = start_run(job, key, course.tol, start, shard=running.shard, rounds=running.rounds)
        fitted = course.follow(run, count, running, lambda: (chosen, labels, weights))
        if not is_kernel:
            return fitted
        # Each copy of a row gives its coefficients back to the original.
        merged = jax.ops.segment_sum(fitted.params.weights, rows, count)
        return dataclasses.replace(fitted, params=Params(merged, fitted.params.survey))

    def levels_on(held_out: np.ndarray) -> jax.Array:
        others = of_rows * ~np.isin(rows, held_out)
        trial = trained(course.as_trial(), others, running.as_trial()).params
        return _entry_levels(tree, scores(hieron(tree), trial, x[held_out]))

    if _needs_threshold(course, given, count):
        folds = _held_out_folds(order, len(tree))
        levels = np.concatenate([levels_on(fold) for fold in folds])
        course.settings["threshold"] = best_threshold(levels, dense(y[folds.ravel()]))
    return trained(course, of_rows, running)


def fit_chunked(
    name: str,
    tree: Graph,
    data: Chunked,
    *,
    seed: int = 0,
    epochs: int | None = None,
    tol: float | None = None,
    progress: bool = True,
    running: Running = PLAINLY,
    **given: Any,
) -> Fitted:
    """`fit_named` on rows that are read a chunk at a time, and were dealt at random."""
    course = Course.of(name, given, seed, epochs, tol, progress)
    if running.shard not in (None, "none") or running.rounds:
        raise HierjaxError("a streamed corpus is trained on one device, so it cannot be sharded")
    learner = RECIPES[course.name].factory(tree, **course.settings)
    learner, block_size = for_blocks(learner, running.block_size)
    count = sum(len(chunk.weights) for chunk in data.chunks)

    def trained(course: Course, data: Chunked, running: Running) -> Fitted:
        key = jax.random.key(seed)
        run = ChunkedRun(learner, data, block_size, key, course.tol, learner.average)
        return course.follow(
            run, count, running, lambda: itertools.chain.from_iterable(data.chunks)
        )

    if _needs_threshold(course, given, count):
        x, y, weights = data.chunks[0]
        held_out = np.arange(min(len(weights), count // _FOLDS))
        others = Chunk(x, y, weights * (np.arange(len(weights)) >= len(held_out)))
        chunks = _WithFirst(others, data.chunks)
        trial = trained(
            course.as_trial(), dataclasses.replace(data, chunks=chunks), running.as_trial()
        )
        levels = _entry_levels(tree, scores(hieron(tree), trial.params, x[held_out]))
        truth = np.asarray(close(tree, dense(y[held_out])))
        course.settings["threshold"] = best_threshold(np.asarray(levels), truth)
    return trained(course, data, running)


@dataclasses.dataclass(frozen=True)
class _WithFirst(Sequence[Chunk]):
    """Chunks, with another in the first place."""

    first: Chunk
    chunks: Sequence[Chunk]

    def __len__(self) -> int:
        return len(self.chunks)

    def __getitem__(self, at: Any) -> Any:
        return self.chunks[at] if at else self.first


def _needs_threshold(course: Course, given: dict[str, Any], rows: int) -> bool:
    return RECIPES[course.name].ranks_labels and "threshold" not in given and rows >= _FOLDS


def _held_out_folds(order: np.ndarray, nodes: int) -> np.ndarray:
    """int[folds, rows]: a fifth of the rows, and further fifths while they are too few to trust."""
    most = max(_MOST_HELD_OUT_CELLS // nodes, 1)
    size = min(len(order) // _FOLDS, most)
    folds = min(_FOLDS, -(-_ENOUGH_HELD_OUT_ROWS // size), most // size)
    return order[: folds * size].reshape(folds, size)


def best_threshold(levels: np.ndarray, truth: np.ndarray) -> float:
    """The threshold with the best micro-F1, if each node comes on at its level.

    It lies midway between two levels. Every cut is tried, since with many labels even the best
    one's share is below any fixed grid.
    """
    everything, true = np.sort(levels[levels <= 1]), np.sort(levels[truth & (levels <= 1)])
    if not len(true):
        return 0.0
    accepted = np.searchsorted(everything, true, side="right")
    f1 = np.searchsorted(true, true, side="right") / (accepted + truth.sum())
    cut = accepted[np.argmax(f1)]
    return float(np.mean(everything[cut - 1 : cut + 1]))
