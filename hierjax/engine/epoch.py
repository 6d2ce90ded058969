"""Passes over the rows, one row at a time."""

import dataclasses
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp

from hierjax import xla
from hierjax.engine.features import Features
from hierjax.engine.fusion import one_kernel
from hierjax.engine.learner import Example, Learner, Update
from hierjax.engine.state import State
from hierjax.errors import HierjaxError

Report = dict[str, jax.Array]


@dataclasses.dataclass(frozen=True)
class Rows:
    """A learner on its training rows, within one trace."""

    learner: Learner
    x: Features
    examples: Example

    def train(self, state: State, key: jax.Array | None) -> tuple[State, Report]:
        """One epoch, in an order drawn from `key`, or else in the given order."""

        def visit(carry: Any, row: jax.Array, example: Example, memory: Any) -> tuple[Any, Any]:
            weights, moments, steps = carry
            present = example.weight > 0
            example = dataclasses.replace(example, step=steps + 1, survey=state.survey)
            change, loss, new_memory = self._step(self._scores(row, weights), example, memory)
            change, loss, memory = jax.tree.map(
                lambda new, old: jnp.where(present, new, old).astype(jnp.result_type(old)),
                (change, loss, new_memory),
                (jnp.float32(0), jnp.float32(0), memory),
            )
            weights = self._add(row, weights, change)
            if moments is not None:
                moments = self._add(row, moments, (steps + 1).astype(jnp.float32) * change)
            outcome = (memory, example.weight * loss, jnp.any(change != 0))
            return (weights, moments, steps + present), outcome

        order, memory = jnp.arange(self.x.shape[0]), state.memory
        if key is not None:
            order = xla.shuffled(key, len(order))
            memory = jax.tree.map(lambda leaf: leaf[order], memory)
        (weights, moments, steps), (memory, losses, changed) = self._scan(
            visit, (state.weights, state.moments, state.steps), order, memory
        )
        if key is not None:
            places = jnp.zeros_like(order).at[order].set(jnp.arange(len(order), dtype=order.dtype))
            memory = jax.tree.map(lambda leaf: leaf[places], memory)
        total_weight = jnp.sum(self.examples.weight)
        report = {
            "loss": jnp.sum(losses) / jnp.where(total_weight > 0, total_weight, 1),
            "updates": jnp.sum(changed, dtype=jnp.float32),
        }
        changes = {"weights": weights, "moments": moments, "memory": memory, "steps": steps}
        return dataclasses.replace(state, **changes), report

    def objectives(self, state: State) -> Report:
        """A dual learner's two objectives, and the gap between them relative to the primal."""
        dual = self.learner.dual
        assert dual is not None

        def visit(_: None, row: jax.Array, example: Example, memory: Any) -> tuple[None, Any]:
            return None, dual.terms(self.learner, self._scores(row, state.weights), example, memory)

        _, terms = self._scan(visit, None, jnp.arange(self.x.shape[0]), state.memory)
        upper, lower = (jnp.sum(term, dtype=jnp.float32) for term in terms)
        gap = (upper - lower) / jnp.where(upper > 0, upper, 1)
        return {"primal": upper, "dual": lower, "gap": gap}

    def weights_from_memory(self, state: State) -> jax.Array:
        """W = Σ x ⊗ b, with each row's coefficients b from a dual learner's memory."""
        dual = self.learner.dual
        assert dual is not None

        def visit(total: jax.Array, row: jax.Array, example: Example, memory: Any) -> Any:
            return self._add(row, total, dual.coefficients(self.learner, example, memory)), None

        zeros = jnp.zeros_like(state.weights)
        return self._scan(visit, zeros, jnp.arange(self.x.shape[0]), state.memory)[0]

    def _step(self, scores: jax.Array, example: Example, memory: Any) -> tuple[Any, Any, Any]:
        assert self.learner.step is not None
        update = self.learner.step(self.learner, scores, example, memory)
        if not isinstance(update, Update) or (update.memory is None) != (memory is None):
            raise HierjaxError(
                "the learner's step must return an Update, with a memory if it has an init_memory"
            )
        if jnp.shape(update.change) != scores.shape:
            raise HierjaxError(
                f"the learner's step returned a change of shape {jnp.shape(update.change)}, "
                f"but its scores have shape {scores.shape}"
            )
        return update.change, update.loss, update.memory

    def _scan(self, visit: Callable, carry: Any, order: jax.Array, memory: Any) -> tuple[Any, Any]:
        # Memory goes in and out as the scan's sequences. Were it carried, XLA would copy all of
        # it whenever one row of it changes.
        def body(carry: Any, item: tuple[jax.Array, Any]) -> tuple[Any, Any]:
            row, memory = item
            example = jax.tree.map(lambda leaf: xla.take(leaf, row), self.examples)
            return visit(carry, row, example, memory)

        def scan(carry: Any, order: jax.Array, memory: Any) -> tuple[Any, Any]:
            return jax.lax.scan(body, carry, (order, memory))

        return one_kernel(scan)(carry, order, memory)

    def _scores(self, row: jax.Array, weights: jax.Array) -> jax.Array:
        return self.x.dot_row(row, weights)[: self.learner.width]

    def _add(self, row: jax.Array, weights: jax.Array, change: jax.Array) -> jax.Array:
        return self.x.add_row(row, weights, xla.pad(change))
