"""Timing for ratios, on a machine whose speed may drift."""

import time
from collections.abc import Callable
from typing import Any

import jax
import numpy as np


def race(repeats: int, *runners: Callable[[], Any]) -> list[float]:
    """Each runner's median seconds. They take turns, after one round that compiles and warms up."""

    def seconds(runner: Callable[[], Any]) -> float:
        started = time.perf_counter()
        jax.block_until_ready(runner())
        return time.perf_counter() - started

    rounds = [[seconds(runner) for runner in runners] for _ in range(repeats + 1)]
    return np.median(rounds[1:], axis=0).tolist()
