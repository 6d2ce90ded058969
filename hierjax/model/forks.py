"""Refusing to compute in a process that was forked after JAX had started, where it would hang."""

import os

# JAX has no public way to ask whether it has started without starting it.
from jax._src.xla_bridge import backends_are_initialized

from hierjax.errors import HierjaxError

_had_started = _is_forked = False


def is_forked() -> bool:
    """Whether this process is a fork of one in which JAX had started its threads."""
    return _is_forked


def check_not_forked() -> None:
    """Raises in such a process."""
    if _is_forked:
        raise HierjaxError(
            "this process was forked after JAX had started, and JAX would hang in it; start "
            "workers with the 'spawn' method, as in multiprocessing.get_context('spawn').Pool()"
        )


def _before_fork() -> None:
    global _had_started
    _had_started = _is_forked or backends_are_initialized()


def _in_child() -> None:
    global _is_forked
    _is_forked = _had_started


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before_fork, after_in_child=_in_child)
