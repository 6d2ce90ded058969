"""Training: epochs, averaging, stopping and going on."""

import dataclasses
import functools
from collections.abc import Callable, Iterator
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike

from hierjax import xla
from hierjax.engine.descent import Descent
from hierjax.engine.epoch import Report, Rows
from hierjax.engine.features import Features, as_features
from hierjax.engine.inputs import as_examples
from hierjax.engine.learner import Example, Learner
from hierjax.engine.state import Params, Result, State
from hierjax.engine.sweeps import across_devices
from hierjax.errors import HierjaxError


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
        epochs = 1 if tol is None else 1000
    if not isinstance(epochs, int | np.integer) or epochs < 0:
        raise HierjaxError(
            f"epochs must be a whole number, at least 0 and not traced; got {epochs}"
        )
    if average is None:
        average = learner.average if start is None else start.state.moments is not None
    if average and learner.solve is not None:
        raise HierjaxError("a learner that solves for its weights has no steps to average")
    x = as_features(x)
    examples = as_examples(learner.tree, x, y, weights)
    tol = None if tol is None else jnp.asarray(tol, jnp.float32)
    earlier = None if start is None else start.state
    state, history, ran, converged = _compiled(
        learner, x, examples, earlier, key, tol, epochs=int(epochs), average=bool(average)
    )
    state = dataclasses.replace(state, problem=_problem(learner, examples))
    params = params_of(state)
    return Result(params=params, state=state, history=history, epochs=ran, converged=converged)


def _check_kinds(learner: Any, key: Any, tol: Any, start: Any) -> None:
    if not isinstance(learner, Learner):
        raise HierjaxError(f"learner must be a Learner, such as hm3(tree); got {learner!r}")
    if isinstance(key, int):
        raise HierjaxError(f"key must be a JAX key, such as jax.random.key({key})")
    if isinstance(tol, int | float) and not tol >= 0:
        raise HierjaxError(f"tol must be at least 0; got {tol}")
    if not isinstance(start, Result | None):
        raise HierjaxError(f"start must be a whole Result; got {type(start).__name__}")


def epoch_by_epoch(
    learner: Learner,
    x: Features,
    y: Any,
    key: jax.Array | None,
    weights: Any,
    tol: float | None,
    earlier: tuple[Params, int] | None = None,
) -> Iterator[tuple[State, str, float]]:
    """`fit` without end, for a caller that shows progress and stops when it likes.

    After each epoch it yields the state, and the name and value of the figure that `tol` is for.

    `earlier` holds the parameters that other rows gave, and their number of steps. The penalty of a
    dual learner is then on the distance from those, and its duality gap means nothing.
    """
    examples = as_examples(learner.tree, x, y, weights)
    state, figure = _first_state(learner, x, examples), _reported(learner, tol)[0]
    if earlier is not None:
        params, steps = earlier
        survey = jax.tree.map(jnp.logical_or, state.survey, params.survey)
        changes = {"weights": params.weights, "survey": survey, "steps": jnp.int32(steps)}
        state = dataclasses.replace(state, **changes)
    while True:
        state, report = _next_state(learner, x, examples, state, key, tol)
        yield state, figure, float(report[figure])


def params_of(state: State) -> Params:
    """The last weights, or their mean if that was kept."""
    return Params(state.weights if state.moments is None else _mean_weights(state), state.survey)


@jax.jit
def _first_state(learner: Learner, x: Features, examples: Example) -> State:
    return dataclasses.replace(_fresh(Rows(learner, x, examples), learner.average), problem=None)


@jax.jit
def _next_state(learner: Learner, x: Features, examples: Example, *rest: Any) -> Any:
    return _epoch(Rows(learner, x, examples), *rest)


@functools.partial(jax.jit, static_argnames=("epochs", "average"))
def _compiled(*args: Any, **static: Any) -> tuple[State, Report, jax.Array, jax.Array]:
    return across_devices(functools.partial(_train, **static))(*args)


def _train(
    learner: Learner,
    x: Features,
    examples: Example,
    earlier: State | None,
    key: jax.Array | None,
    tol: jax.Array | None,
    *,
    epochs: int,
    average: bool,
    on_any_device: Callable[[jax.Array], jax.Array] | None = None,
) -> tuple[State, Report, jax.Array, jax.Array]:
    rows = Rows(learner, x, examples)
    state = _fresh(rows, average)
    if earlier is not None:
        state = _resumed(rows, state, earlier)
    state = dataclasses.replace(state, problem=None)  # `fit` puts it back, without a copy
    names = _reported(learner, tol)

    def goes_on(carry: Any) -> jax.Array:
        *_, ran, converged = carry
        return (ran < epochs) & ~converged

    def advance(carry: Any) -> Any:
        state, history, ran, converged = carry
        state, report = _epoch(rows, state, key, tol)
        history = {name: xla.put(history[name], ran, report[name]) for name in names}
        converged = converged if tol is None else jnp.abs(report[names[0]]) <= tol
        return state, history, ran + 1, converged

    history = {name: jnp.full(epochs, jnp.nan, jnp.float32) for name in names}
    carry = (state, history, jnp.int32(0), jnp.bool_(False))
    if not epochs:
        return carry
    if on_any_device is None:
        return jax.lax.while_loop(goes_on, advance, carry)
    # A device that is done idles through the others' epochs, and so never waits for long.
    return jax.lax.while_loop(
        lambda carry: on_any_device(goes_on(carry)),
        advance if tol is None else lambda now: jax.lax.cond(goes_on(now), advance, tuple, now),
        carry,
    )


def _reported(learner: Learner, tol: ArrayLike | None) -> tuple[str, ...]:
    """The names in the history, led by the one that `tol` applies to."""
    if isinstance(learner.solve, Descent):
        return ("gap", "primal", "dual")
    if learner.solve is not None:
        return ("residual",)
    if learner.dual is not None and tol is not None:
        return ("gap", "primal", "dual", "loss", "updates")
    return ("loss", "updates")


def _epoch(
    rows: Rows, state: State, key: jax.Array | None, tol: jax.Array | None
) -> tuple[State, Report]:
    learner = rows.learner
    start = state.weights[:, : learner.width]
    if isinstance(learner.solve, Descent):
        weights, memory, report = learner.solve(rows, start, state.memory)
        state = dataclasses.replace(state, weights=xla.pad(weights), memory=memory)
    elif learner.solve is not None:
        weights, residual = learner.solve(learner, rows.x, rows.examples, start, tol)
        state, report = dataclasses.replace(state, weights=xla.pad(weights)), {"residual": residual}
    else:
        epoch_key = None if key is None else jax.random.fold_in(key, state.epochs)
        state, report = rows.train(state, epoch_key)
        if "gap" in _reported(learner, tol):
            report |= rows.objectives(state)
    return dataclasses.replace(state, epochs=state.epochs + 1), report


def _problem(learner: Learner, examples: Example) -> Any:
    return None if learner.dual is None else (dict(learner.settings), examples)


def _fresh(rows: Rows, average: bool) -> State:
    learner, examples = rows.learner, rows.examples
    zeros = jnp.zeros((rows.x.shape[1], xla.padded(learner.width)), jnp.float32)
    if isinstance(learner.solve, Descent):
        memory = learner.solve.start(rows, zeros[:, : learner.width])
    else:
        memory = jax.vmap(lambda example: learner.init_memory(learner, example))(examples)
    return State(
        weights=zeros,
        moments=zeros if average else None,
        memory=memory,
        survey=learner.survey(learner, examples),
        problem=_problem(learner, examples),
        steps=jnp.int32(0),
        epochs=jnp.int32(0),
    )


def _resumed(rows: Rows, fresh: State, earlier: State) -> State:
    """The earlier state, brought up to date with the present rows and settings."""
    _check_resumable(fresh, earlier)
    survey = jax.tree.map(jnp.logical_or, fresh.survey, earlier.survey)
    state = dataclasses.replace(earlier, survey=survey)
    if isinstance(solve := rows.learner.solve, Descent):
        memory = solve.start(rows, state.weights[:, : rows.learner.width], state.memory)
        return dataclasses.replace(state, memory=memory)
    if rows.learner.dual is None:
        return state
    # Dual variables are a valid start for another c or other row weights, but they then stand
    # for other weights.
    equal = jax.tree.leaves(jax.tree.map(jnp.array_equal, fresh.problem, earlier.problem))
    weights = jax.lax.cond(
        jnp.all(jnp.stack(equal)), lambda state: state.weights, rows.weights_from_memory, state
    )
    return dataclasses.replace(state, weights=weights)


def _check_resumable(fresh: State, earlier: State) -> None:
    if (fresh.moments is None) != (earlier.moments is None):
        raise HierjaxError("averaging cannot be switched on or off when going on from start")
    if len({jax.tree.structure(fresh), jax.tree.structure(earlier)}) > 1:
        raise HierjaxError("start is the result of another kind of learner")
    if len(fresh.weights) != len(earlier.weights):
        raise HierjaxError(
            f"start was trained on {len(earlier.weights)} features, but x has {len(fresh.weights)}"
        )
    for now, before in zip(jax.tree.leaves(fresh), jax.tree.leaves(earlier), strict=True):
        if now.shape != before.shape:
            raise HierjaxError(
                f"start holds an array of shape {before.shape} where this call needs {now.shape}: "
                "the hierarchy must stay the same, and for a learner with a memory, the rows too"
            )


@jax.jit
def _mean_weights(state: State) -> jax.Array:
    """The mean of w_1 = 0, ..., w_{T+1}, which is w_{T+1} - Σ t Δ_t / (T + 1)."""
    assert state.moments is not None
    return state.weights - state.moments / (state.steps + 1)
