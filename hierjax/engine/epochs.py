"""On any path: the state to start from, one epoch, and when to stop."""

import abc
import dataclasses
import functools
from collections.abc import Callable, Iterator
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from hierjax import xla
from hierjax.engine import devices
from hierjax.engine.learner import Learner
from hierjax.engine.plans import Plan
from hierjax.engine.rows import Report, Rows
from hierjax.engine.solvers import Descent
from hierjax.engine.state import Params, State
from hierjax.errors import HierjaxError


def first_state(path: Rows, earlier: State | None, *, average: bool) -> State:
    """Zero weights, or an earlier state brought up to date with the present rows and settings."""
    learner = path.learner
    zeros = jnp.zeros((path.x.shape[1], xla.padded(learner.width)), jnp.float32)
    if isinstance(learner.solve, Descent):
        memory = learner.solve.start(path, zeros[:, : learner.width])
    else:
        memory = jax.vmap(functools.partial(learner.init_memory, learner))(path.examples)
    fresh = State(
        weights=zeros,
        moments=zeros if average else None,
        memory=memory,
        survey=path.survey(),
        problem=None,  # the caller puts it in at the end, without a copy
        steps=jnp.int32(0),
        epochs=jnp.int32(0),
    )
    return fresh if earlier is None else _resumed(path, fresh, earlier)


def next_state(
    path: Rows, state: State, key: jax.Array | None, tol: jax.Array | None
) -> tuple[State, Report]:
    """After one more epoch, with the figures that `reported` names."""
    learner = path.learner
    start = state.weights[:, : learner.width]
    if isinstance(learner.solve, Descent):
        weights, memory, report = learner.solve(path, start, state.memory)
        state = dataclasses.replace(state, weights=xla.pad(weights), memory=memory)
    elif learner.solve is not None:
        weights, residual = learner.solve(learner, path.x, path.examples, start, tol)
        report = {"residual": devices.largest(residual) if path.is_share else residual}
        state = dataclasses.replace(state, weights=xla.pad(weights))
    else:
        epoch_key = None if key is None else jax.random.fold_in(key, state.epochs)
        state, report = path.train(state, epoch_key)
        if "gap" in reported(learner, tol):
            report |= gap_report(*path.objectives(state))
    return dataclasses.replace(state, epochs=state.epochs + 1), report


def run_epochs(
    path: Rows,
    earlier: State | None,
    key: jax.Array | None,
    tol: jax.Array | None,
    *,
    epochs: int,
    average: bool,
    on_any_device: Callable[[jax.Array], jax.Array] | None = None,
) -> tuple[State, Report, jax.Array, jax.Array]:
    """All epochs as one loop: the state, the history, how many ran, and whether they converged."""
    names = reported(path.learner, tol)

    def goes_on(carry: Any) -> jax.Array:
        *_, ran, converged = carry
        return (ran < epochs) & ~converged

    def advance(carry: Any) -> Any:
        state, history, ran, converged = carry
        state, report = next_state(path, state, key, tol)
        history = {name: xla.put(history[name], ran, report[name]) for name in names}
        return state, history, ran + 1, converged | has_converged(report[names[0]], tol)

    history = {name: jnp.full(epochs, jnp.nan, jnp.float32) for name in names}
    carry = (first_state(path, earlier, average=average), history, jnp.int32(0), jnp.bool_(False))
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


def reported(learner: Learner, tol: Any) -> tuple[str, ...]:
    """The names in the history, led by the one that `tol` applies to."""
    if isinstance(learner.solve, Descent):
        return ("gap", "primal", "dual")
    if learner.solve is not None:
        return ("residual",)
    if learner.dual is not None and tol is not None:
        return ("gap", "primal", "dual", "loss", "updates")
    return ("loss", "updates")


def has_converged(figure: Any, tol: Any) -> Any:
    """The stopping rule. A gap below 0 is rounding, or else means nothing."""
    return tol is not None and abs(figure) <= tol


def gap_report(primal: Any, dual: Any) -> Report:
    """The two objectives, and the gap between them relative to the primal."""
    return {"primal": primal, "dual": dual, "gap": (primal - dual) / (primal + (primal <= 0))}


def params_of(state: State) -> Params:
    """The last weights, or their mean if that was kept."""
    return Params(state.weights if state.moments is None else _mean_weights(state), state.survey)


def _resumed(path: Rows, fresh: State, earlier: State) -> State:
    """A state without a memory is from other rows, and lends only its weights."""
    learner = path.learner
    survey = jax.tree.map(jnp.logical_or, fresh.survey, earlier.survey)
    if earlier.form == "weights":
        return dataclasses.replace(
            fresh, weights=earlier.weights, survey=survey, steps=earlier.steps
        )
    state = dataclasses.replace(earlier, survey=survey, problem=None, form=fresh.form)
    check_alike(fresh, state)
    if isinstance(learner.solve, Descent):
        memory = learner.solve.start(path, state.weights[:, : learner.width], state.memory)
        return dataclasses.replace(state, memory=memory)
    if learner.dual is None:
        return state
    # Dual variables are a valid start for another c or other row weights, but they then stand
    # for other weights.
    if earlier.problem is None or earlier.problem[1] is None:
        return dataclasses.replace(state, weights=path.weights_from_memory(state))
    problem = dict(learner.settings), path.examples
    equal = jax.tree.leaves(jax.tree.map(jnp.array_equal, problem, earlier.problem))
    weights = jax.lax.cond(
        jnp.all(jnp.stack(equal)), lambda state: state.weights, path.weights_from_memory, state
    )
    return dataclasses.replace(state, weights=weights)


def check_alike(needed: Any, given: Any) -> None:
    """Raises unless a part of `start` has the structure and the shapes that are needed."""
    if jax.tree.structure(needed) != jax.tree.structure(given):  # type: ignore[operator]
        raise HierjaxError("start is the result of another kind of learner")
    for now, before in zip(jax.tree.leaves(needed), jax.tree.leaves(given), strict=True):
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


class Run(abc.ABC):
    """A fit under way. With several processes, all must make the same calls.

    Attributes:
        names: of the figures of an epoch, led by the one that `tol` applies to.
        layout: what `arrays` depend on, beside the learner and its rows.
    """

    layout: tuple[Any, ...]

    def __init__(self, learner: Learner, key: jax.Array | None, tol: Any) -> None:
        self.names = reported(learner, tol)
        self._key, self._tol = key, None if tol is None else np.float32(tol)

    @abc.abstractmethod
    def advance(self) -> dict[str, Any]:
        """Runs an epoch, and returns the figures in `names`."""

    @abc.abstractmethod
    def state(self, *, memory: bool = True) -> State:
        """The state so far, which further epochs may overwrite."""

    @abc.abstractmethod
    def arrays(self) -> Iterator[np.ndarray]:
        """All that has changed since the start, exactly."""

    @abc.abstractmethod
    def restore(self, arrays: Iterator[np.ndarray]) -> None:
        """Goes on from the `arrays` of a run that was started in the same way."""

    def params(self) -> Params:
        """Those so far."""
        return params_of(self.state(memory=False))


class PlannedRun(Run):
    """All rows are on the devices."""

    def __init__(
        self, plan: Plan, key: jax.Array | None, tol: Any, average: bool, earlier: State | None
    ) -> None:
        super().__init__(plan.job.learner, key, tol)
        self._plan, self.layout = plan, (type(plan).__name__, len(plan.devices))
        self._mesh = devices.mesh_of(plan.devices) if len(plan.devices) > 1 else None
        self._path = self._placed(plan.path)
        if self._mesh is not None and key is not None:
            self._key = np.asarray(jax.random.key_data(key))  # type: ignore[assignment]
        self._rest = self._placed(lambda _: (self._key, self._tol))
        start = None if earlier is None else self._placed(functools.partial(plan.split, earlier))
        self._state = _first_state(self._mesh, average, self._path, start)

    def advance(self) -> dict[str, Any]:
        self._state, report = _next_state(self._mesh, self._path, self._state, *self._rest)
        return jax.device_get(report) if self._mesh is None else devices.one_share(report)

    def state(self, *, memory: bool = True) -> State:
        state = self._state if memory else dataclasses.replace(self._state, memory=None)
        if self._mesh is not None and self._plan.shares_weights and not memory:
            return jax.device_put(devices.one_share(state))
        return jax.device_put(self._plan.joined(self._shares(state)))

    def arrays(self) -> Iterator[np.ndarray]:
        return map(np.asarray, jax.tree.leaves(self._shares(self._state)))

    def restore(self, arrays: Iterator[np.ndarray]) -> None:
        structure = jax.tree.structure([self._state] * len(self._plan.devices))
        self._state = self._placed(jax.tree.unflatten(structure, [*arrays]).__getitem__)

    def _placed(self, share: Any) -> Any:
        return jax.device_put(share(0)) if self._mesh is None else devices.spread(self._mesh, share)

    def _shares(self, state: State) -> list[State]:
        return [state] if self._mesh is None else devices.all_shares(self._mesh, state)


@functools.partial(jax.jit, static_argnums=(0, 1))
def _first_state(mesh: Any, average: bool, *arguments: Any) -> State:
    return _on(mesh, functools.partial(first_state, average=average), *arguments)


@functools.partial(jax.jit, static_argnums=0, donate_argnums=2)
def _next_state(mesh: Any, *arguments: Any) -> Any:
    return _on(mesh, next_state, *arguments)


def _on(mesh: Any, function: Any, *arguments: Any) -> Any:
    return function(*arguments) if mesh is None else devices.on_each(mesh, function, *arguments)
