"""A CPU device for each core, and XLA's flags. The library never changes JAX's configuration."""

import contextlib
import errno
import os
import signal
import sys
import traceback
from collections.abc import Callable
from typing import NoReturn

import jax
import jaxlib.version

from hierjax.cli.output import say

_MOST_DEVICES = 16  # Each costs time to start, and few fits can use more.
# XLA aborts on a flag that it does not know, so each has the last JAX that is known to take it.
_FLAGS = {
    # By default, XLA aborts when one device waits 40 s for another.
    "--xla_cpu_collective_call_terminate_timeout_seconds=86400": (0, 12),
    # The older emitters compile in two thirds of the time, and their loops are as fast.
    "--xla_cpu_use_fusion_emitters=false": (0, 10),
}


def count_cores() -> int:
    """Those that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def add_xla_flags() -> None:
    """Sets our flags for XLA, unless the environment does. Call it before JAX computes anything."""
    flags = os.environ.get("XLA_FLAGS", "")
    known = [flag for flag, last in _FLAGS.items() if jaxlib.version.__version_info__[:2] <= last]
    ours = [flag for flag in known if flag.partition("=")[0] not in flags]
    if not flags or flags.lstrip().startswith("-"):  # Otherwise it names a file.
        os.environ["XLA_FLAGS"] = " ".join([flags, *ours]).strip()


def use_every_core(devices: int | None = None) -> None:
    """Makes a CPU device for each core, unless the environment asks for another number."""
    add_xla_flags()
    is_set = "JAX_NUM_CPU_DEVICES" in os.environ or "device_count" in os.getenv("XLA_FLAGS", "")
    if devices or not is_set:
        jax.config.update("jax_num_cpu_devices", devices or min(count_cores(), _MOST_DEVICES))


_SIGNALLED = 128  # plus the signal's number, as shells report it
_CLOSED_PIPE = 141
# Whatever opens a file explains these itself. If one gets here, it came from a standard stream.
_UNWRITABLE = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EIO, errno.EBADF)


class _Terminated(KeyboardInterrupt):
    """SIGTERM, which then clears up as Ctrl-C does."""


def exit_after(command: Callable[[], int]) -> NoReturn:
    """Runs a command that returns its exit status, and ends the process."""
    _prepare_streams()
    if signal.getsignal(signal.SIGTERM) == signal.SIG_DFL:
        signal.signal(signal.SIGTERM, _terminate)
    try:
        status = command()
        sys.stdout.flush()
    except KeyboardInterrupt as stop:
        cause = signal.SIGTERM if isinstance(stop, _Terminated) else signal.SIGINT
        _end(_SIGNALLED + cause, "; ".join(["interrupted", *getattr(stop, "__notes__", ())]))
    except BrokenPipeError:
        _end(_CLOSED_PIPE, None)
    except Exception as error:
        if isinstance(error, OSError) and error.errno in _UNWRITABLE and not error.filename:
            _end(2, f"error: standard output cannot be written: {error.strerror}")
        _end(1, traceback.format_exc().rstrip())  # Python's own report would not be made printable.
    sys.exit(status)


def _prepare_streams() -> None:
    for name in ("stdout", "stderr"):
        if getattr(sys, name) is None:  # closed from the start, as by `2>&-`
            setattr(sys, name, open(os.devnull, "w"))  # noqa: PTH123, SIM115
        getattr(sys, name).reconfigure(encoding="utf-8", errors="backslashreplace")


def _terminate(*_: object) -> NoReturn:
    raise _Terminated


def _end(status: int, message: str | None) -> NoReturn:
    """At once. An orderly exit would wait for computing threads, and complain of the streams."""
    with contextlib.suppress(OSError):
        if message:
            say(message)
    os._exit(status)
