"""Wall time, with JAX's compilation set apart."""

import contextlib
import dataclasses
import time
from collections.abc import Iterator

import jax.monitoring


@dataclasses.dataclass
class Seconds:
    """Filled in when the block ends."""

    running: float = 0.0
    compiling: float = 0.0


@contextlib.contextmanager
def stopwatch() -> Iterator[Seconds]:
    """Times a block, which must wait for its own results. Tracing counts as compiling."""
    spans = []

    def listen(event: str, start_time: float, end_time: float, **_: str | int) -> None:
        if event.startswith("/jax/core/compile/"):
            spans.append((start_time, end_time))

    seconds, started = Seconds(), time.perf_counter()
    jax.monitoring.register_event_time_span_listener(listen)
    try:
        yield seconds
    finally:
        jax.monitoring.unregister_event_time_span_listener(listen)
    covered = 0.0  # Spans nest, so count each moment once.
    for start, end in sorted(spans):
        seconds.compiling += max(0, end - max(start, covered))
        covered = max(covered, end)
    seconds.running = max(0, time.perf_counter() - started - seconds.compiling)
