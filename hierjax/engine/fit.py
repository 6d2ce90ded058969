"""Training: the arguments, and the way from them to a result."""

import dataclasses
import functools
import hashlib
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike

from hierjax import xla
from hierjax.engine.blocks import Blocks
from hierjax.engine.chunks import ChunkedRun, Dealt
from hierjax.engine.devices import across_devices
from hierjax.engine.epochs import PlannedRun, Run, has_converged, params_of, run_epochs
from hierjax.engine.learner import Learner
from hierjax.engine.plans import Job, Plan, as_job, choose_plan, needs_chunks
from hierjax.engine.rows import Report, Rows
from hierjax.engine.state import Result, State
from hierjax.errors import HierjaxError

MOST_EPOCHS = 1000  # where `tol` alone is given
_RULE_COST = 100  # A rule takes as long as so many entries of a row.


def fit(
    learner: Learner,
    x: Any,
    y: Any,
    *,
    epochs: int | None = None,
    key: jax.Array | None = None,
    weights: ArrayLike | None = None,
    tol: ArrayLike | None = None,
    average: bool | None = None,
    start: Result | None = None,
    block_size: int | None = None,
    shard: str | None = None,
    rounds: int | None = None,
) -> Result:
    """Trains a learner. Works under `jit`, and under `vmap` over settings, keys and weights.

    Args:
        learner: from a factory such as `hm3`, or your own.
        x: [m, d] features: sparse, dense, or from `as_features`. No bias term is added.
        y: [m, k] indicators, dense or sparse. Missing ancestors are switched on.
        epochs: how many passes to make: exactly, or with `tol` at most. By default 1, or with
            `tol` 1,000.
        key: shuffles the rows anew in each epoch. Without it they come in the given order.
        weights: float[m]. A row of weight 0 is as good as absent, which is how to make folds.
        tol: stop after the first epoch that ends with a relative duality gap of at most this.
            Measuring the gap takes another pass. Learners without a dual go by their mean loss.
        average: return the mean of the weights over all steps, with the zero start among them.
            By default, as the learner prefers.
        start: an earlier result to go on from. With the same key, two calls give what one longer
            call would. A learner with a memory per row needs as many rows as before.
        block_size: the rows that are taken at once. By default 1 on the CPU, and 128 on a GPU or
            TPU. Learners with a dual then step on them in parallel; others learn the same.
        shard: how to share the work between all devices, those of other processes too: by "nodes",
            by "examples", or "none". By default, a large fit whose nodes learn apart goes by nodes
            to this process's CPU devices, which does not change the result.
        rounds: with `shard="examples"`, how often in an epoch the devices exchange their weights.

    >>> import hierjax
    >>> tree = hierjax.Hierarchy.from_parents([-1, 0, 0])
    >>> x, y = np.eye(2), tree.encode([[1], [2]])
    >>> learner = hierjax.hm3(tree, c=10.0)
    >>> result = fit(learner, x, y, tol=0.01)
    >>> tree.decode(hierjax.predict(learner, result.params, x))
    [[1], [2]]
    """
    _check_kinds(learner, key, tol, start)
    if epochs is None:
        epochs = 1 if tol is None else MOST_EPOCHS
    if not isinstance(epochs, int | np.integer) or epochs < 0:
        raise HierjaxError(
            f"epochs must be a whole number, at least 0 and not traced; got {epochs}"
        )
    if average is None:
        average = learner.average if start is None else start.state.moments is not None
    job = as_job(learner, x, y, weights, block_size)
    earlier = None if start is None else start.state
    is_traced = xla.is_traced(learner, job.x, job.y, job.weights, key, tol, earlier)
    plan = _plan(job, bool(average), earlier, shard, rounds, is_traced)
    if plan is not None and len(plan.devices) == 1:
        tol = None if tol is None else jnp.asarray(tol, jnp.float32)
        arguments = plan.path(0), earlier and plan.split(earlier, 0), key, tol
        state, history, ran, converged = _compiled(
            *arguments, epochs=int(epochs), average=bool(average)
        )
        state = plan.joined([state])
    else:
        run = _run(job, plan, key, tol, bool(average), earlier)
        history, ran, converged = _driven(run, int(epochs), tol)
        state = run.state()
    if plan is None:
        state = dataclasses.replace(state, problem=chunk_digest(job, key))
    else:
        problem = dict(learner.settings), job.examples if type(plan) is Plan else None
        state = dataclasses.replace(state, problem=learner.dual and problem, form=plan.form)
    params = params_of(state)
    return Result(params=params, state=state, history=history, epochs=ran, converged=converged)


def start_run(
    job: Job,
    key: jax.Array | None,
    tol: float | None,
    earlier: State | None = None,
    *,
    shard: str | None = None,
    rounds: int | None = None,
) -> Run:
    """`fit` without end, for a caller that shows progress and stops when it likes.

    If the form of `earlier` is "weights", they are from other rows. The penalty of a dual learner
    is then on the distance from those, and its duality gap means nothing.
    """
    average = job.learner.average
    return _run(job, _plan(job, average, earlier, shard, rounds, False), key, tol, average, earlier)


def _check_kinds(learner: Any, key: Any, tol: Any, start: Any) -> None:
    if not isinstance(learner, Learner):
        raise HierjaxError(f"learner must be a Learner, such as hm3(tree); got {learner!r}")
    if isinstance(key, int):
        raise HierjaxError(f"key must be a JAX key, such as jax.random.key({key})")
    if isinstance(tol, int | float) and not tol >= 0:
        raise HierjaxError(f"tol must be at least 0; got {tol}")
    if not isinstance(start, Result | None):
        raise HierjaxError(f"start must be a whole Result; got {type(start).__name__}")


def _plan(
    job: Job, average: bool, earlier: State | None, shard: Any, rounds: Any, is_traced: bool
) -> Plan | None:
    """None stands for chunks."""
    if average and job.learner.solve is not None:
        raise HierjaxError("a learner that solves for its weights has no steps to average")
    if average and shard == "examples":
        raise HierjaxError("the weights cannot be averaged with shard='examples'")
    form = earlier.form if earlier is not None and earlier.has_memory else None
    plan = choose_plan(job, shard, rounds, form="rows" if average else form, is_traced=is_traced)
    may_chunk = plan.form == "rows" and not is_traced and shard in (None, "none")
    chosen = None if may_chunk and form in (None, "chunks") and needs_chunks(job) else plan
    if earlier is not None and earlier.form != "weights":
        check_start(job, chosen, earlier, average, form)
    return chosen


def _run(job: Job, plan: Plan | None, key: Any, tol: Any, average: bool, earlier: Any) -> Run:
    if plan is not None:
        earlier = earlier and dataclasses.replace(earlier, problem=None)
        return PlannedRun(plan, key, tol, average, earlier)
    data = Dealt(job, shuffle=key is not None).chunked(chunk_memories(job, key, earlier))
    return ChunkedRun(job.learner, data, job.block_size, key, tol, average, earlier)


def _driven(run: Run, epochs: int, tol: Any) -> tuple[Report, jax.Array, jax.Array]:
    history = {name: np.full(epochs, np.nan, np.float32) for name in run.names}
    ran, converged = 0, False
    while ran < epochs and not converged:
        for name, value in run.advance().items():
            history[name][ran] = value
        ran, converged = ran + 1, has_converged(history[run.names[0]][ran], tol)
    return jax.device_put((history, np.int32(ran), np.bool_(converged)))


@functools.partial(jax.jit, static_argnames=("epochs", "average"))
def _compiled(path: Rows, *args: Any, **static: Any) -> tuple[State, Report, jax.Array, jax.Array]:
    train: Any = functools.partial(run_epochs, **static)
    if isinstance(path, Blocks):  # Matrix products gain from being batched, and row loops do not.
        return train(path, *args)
    entries = sum(leaf.size for leaf in jax.tree.leaves(path.x)) + _RULE_COST * path.x.shape[0]
    # A solver's epoch has an unknown number of passes.
    work = (
        static["epochs"] * entries * xla.padded(path.learner.width) if path.learner.step else np.inf
    )
    return across_devices(train, work)(path, *args)


def check_start(job: Job, plan: Plan | None, earlier: State, average: bool, form: Any) -> None:
    """Raises unless it fits the job. No plan stands for chunks, and no form for no memory."""
    if average != (earlier.moments is not None):
        raise HierjaxError("averaging cannot be switched on or off when going on from start")
    if len(earlier.weights) != job.x.shape[1]:
        raise HierjaxError(
            f"start was trained on {len(earlier.weights)} features, but x has {job.x.shape[1]}"
        )
    settings = earlier.problem[0].keys() if isinstance(earlier.problem, tuple) else None
    if form != "chunks" and settings != (job.learner.dual and job.learner.settings.keys()):
        raise HierjaxError("start is the result of another kind of learner")
    if form not in (None, "chunks" if plan is None else plan.form):
        raise HierjaxError(
            f"start keeps its memory in {form}, and this call cannot; give the same rows, labels "
            "and options, and in the same way, under jit or not"
        )
    if plan is None or type(plan) is Plan:
        return  # The shapes are checked when the states are made.
    rows = {len(leaf) for leaf in jax.tree.leaves(earlier.memory)} - {plan.memories}
    if rows or earlier.weights.shape[1] != xla.padded(job.learner.width):
        raise HierjaxError(
            "start does not fit: the hierarchy must stay the same, and for a learner with a "
            f"memory, the rows too{' and their labels' * (form == 'tiles')}"
        )


def chunk_memories(job: Job, key: jax.Array | None, earlier: State | None) -> dict[int, Any]:
    """What each chunk had kept, if the job is the one that it was kept for."""
    if earlier is None or not earlier.has_memory:
        return {}
    if not np.array_equal(earlier.problem, chunk_digest(job, key)):
        raise HierjaxError(
            "start keeps its memory as differences from the labels, so it needs the same learner, "
            "rows and labels, and a key if it had one"
        )
    return dict(earlier.memory)


def chunk_digest(job: Job, key: jax.Array | None) -> np.ndarray:
    """Of all that gives a chunk's memory its meaning."""
    facts = job.y.shape, key is None, job.learner.width, job.learner.init_memory.__qualname__
    cells = np.sort(np.ravel_multi_index(job.y.nonzero(), job.y.shape))
    return np.frombuffer(hashlib.sha256(repr(facts).encode() + cells.tobytes()).digest(), np.uint8)
