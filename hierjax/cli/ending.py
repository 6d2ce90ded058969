"""How the process ends when its surroundings fail: streams that are closed or full, and signals."""

import contextlib
import errno
import os
import signal
import sys
import traceback
from collections.abc import Callable
from typing import NoReturn

from hierjax.cli.output import say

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
