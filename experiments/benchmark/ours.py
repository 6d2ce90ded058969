"""Our side of the races. Each class runs in a process of its own, and waits for its results."""

import functools
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jax
import jax.monitoring
import numpy as np

import hierjax
from hierjax.classifier.recipes import RECIPES, all_settings
from hierjax.learners.hm3 import update_direction


def named_learner(name: str, tree: hierjax.Hierarchy, **settings: Any) -> hierjax.Learner:
    """With the settings that `hierjax.train` gives it."""
    return RECIPES[name].factory(tree, **all_settings(name, settings))


class Fit:
    """One call of `hierjax.fit`, with any further `options` of that.

    With `ready`, x gets the engine's form beforehand. Without a `seed`, rows keep their order.
    """

    def __init__(
        self,
        name: str,
        tree: hierjax.Hierarchy,
        x: Any,
        y: Any,
        *,
        settings: dict[str, Any] | None = None,
        x_test: Any = None,
        ready: bool = True,
        seed: int | None = 0,
        **options: Any,
    ) -> None:
        self.learner, self.x_test = named_learner(name, tree, **settings or {}), x_test
        x = jax.block_until_ready(hierjax.as_features(x)) if ready else x
        key = None if seed is None else jax.random.key(seed)
        self.fit = functools.partial(hierjax.fit, self.learner, x, y, key=key, **options)

    def before_train(self) -> None:
        self.params: Any = None

    def train(self) -> None:
        self.params = jax.block_until_ready(self.fit()).params

    def weights(self) -> np.ndarray:
        return np.asarray(hierjax.weight_matrix(self.learner, self.params))

    def predict(self) -> None:
        on = hierjax.predict(self.learner, self.params, self.x_test)
        self.predicted = jax.block_until_ready(on)

    def on(self) -> np.ndarray:
        """bool[m, k], from the last `predict`."""
        return np.asarray(self.predicted)


class Sweep:
    """H-M³ for each value of c: under one `vmap`, or in a loop of fits."""

    def __init__(
        self, tree: hierjax.Hierarchy, x: Any, y: Any, values: np.ndarray, together: bool
    ) -> None:
        self.tree, self.x, self.y, self.key = tree, hierjax.as_features(x), y, jax.random.key(0)
        self.values, self.together = values, together

    def before_train(self) -> None:
        self.params: Any = None

    def train(self) -> None:
        def with_c(c: Any) -> Any:
            return hierjax.fit(hierjax.hm3(self.tree, c=c), self.x, self.y, key=self.key).params

        found = jax.vmap(with_c)(self.values) if self.together else [*map(with_c, self.values)]
        self.params = jax.block_until_ready(found)


class Directions:
    """H-M³'s best rival for one gradient after another, as in training."""

    def __init__(self, tree: hierjax.Hierarchy, gradients: np.ndarray, direction: str) -> None:
        self.learner = hierjax.hm3(tree, direction=direction)
        self.gradients = jax.device_put(gradients)

    def find(self) -> np.ndarray:
        return np.asarray(_directions(self.learner, self.gradients))


@jax.jit
def _directions(learner: hierjax.Learner, gradients: jax.Array) -> jax.Array:
    return jax.lax.map(functools.partial(update_direction, learner), gradients)


class Predictor:
    """A saved model."""

    def __init__(self, path: Path) -> None:
        self.model = hierjax.load(path)

    def one_by_one(self, texts: Sequence[str]) -> None:
        for text in texts:
            self.model.predict([text])

    def compilations(self, inputs: Sequence[Sequence[str]]) -> int:
        """How often XLA compiles while these are predicted."""
        events = []

        def listen(event: str, start_time: float, end_time: float, **_: str | int) -> None:
            events.append(event)

        jax.monitoring.register_event_time_span_listener(listen)
        try:
            for texts in inputs:
                self.model.predict(texts)
        finally:
            jax.monitoring.unregister_event_time_span_listener(listen)
        return events.count("/jax/core/compile/backend_compile_duration")


FIT, SWEEP, DIRECTIONS, PREDICTOR = (
    f"{__name__}:{job.__name__}" for job in (Fit, Sweep, Directions, Predictor)
)
