"""Writing a file whole or not at all."""

import contextlib
import os
import re
import secrets
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any, BinaryIO

from hierjax.errors import HierjaxError, one_line
from hierjax.io.files import PathLike

_OPEN_FILES = Path("/proc/self/fd")


def check_writable(path: PathLike) -> None:
    """Raises if a file plainly cannot be written there, before any work is spent on it."""
    with _writing(path):
        target = Path(os.path.realpath(path))
        if not target.parent.is_dir():
            raise HierjaxError(f"{path}: cannot be written: there is no folder {target.parent}")
        if any(name.exists() and not name.is_file() for name in (target, Path(path))):
            raise HierjaxError(f"{path}: cannot be written: it is a folder or a device")
        if not os.access(target.parent, os.W_OK):
            raise HierjaxError(f"{path}: cannot be written: no permission in {target.parent}")


def write_whole(path: PathLike, content: bytes) -> None:
    """Replaces a file in one step, so that a failure leaves the old one as it was."""
    with whole_file(path) as file:
        file.write(content)


@contextlib.contextmanager
def whole_file(path: PathLike) -> Iterator[BinaryIO]:
    """`write_whole` for content that comes in pieces.

    On Linux the draft has no name until it is complete, so that not even a kill leaves it behind.
    Elsewhere it lies in a scratch folder, which the next save beside it clears.
    """
    check_writable(path)
    target = Path(os.path.realpath(path))
    outcome = "; the old file is unchanged" if target.exists() else ""
    with _writing(path, outcome), contextlib.ExitStack() as stack:

        def draft_name() -> Path:
            return stack.enter_context(new_folder(target.parent)) / "draft"

        nameless = _nameless_file(target.parent)
        with nameless or (draft := draft_name()).open("xb") as file:
            try:
                yield file
                file.flush()
                os.fsync(file.fileno())
            except KeyboardInterrupt as stop:
                stop.add_note(f"{one_line(path)} was not written{outcome}")
                raise
            if nameless:
                _give_name(file, draft := draft_name())
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)


@contextlib.contextmanager
def _writing(path: PathLike, outcome: str = "") -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:  # A warning met a closed standard error.
        raise
    except OSError as error:
        raise HierjaxError(f"{path}: cannot be written: {error.strerror}{outcome}") from None


def _nameless_file(folder: Path) -> BinaryIO | None:
    """If the system and the disk have such."""
    if hasattr(os, "O_TMPFILE") and _OPEN_FILES.is_dir():
        with contextlib.suppress(OSError):
            return os.fdopen(os.open(folder, os.O_TMPFILE | os.O_WRONLY, 0o666), "wb")
    return None


def _give_name(file: BinaryIO, name: Path) -> None:
    # The path is absolute. But Python follows the link in it only if it is given some descriptor.
    os.link(_OPEN_FILES / str(file.fileno()), name, src_dir_fd=file.fileno())


_PREFIX = ".hierjax-scratch-"
_LOCK = "lock"


@contextlib.contextmanager
def scratch_folder(beside: PathLike) -> Iterator[Path]:
    """A `new_folder` beside a file. The system's own temporary one may lie in memory."""
    parent = Path(beside).resolve().parent
    with contextlib.ExitStack() as stack:
        with disk_errors(parent):
            folder = stack.enter_context(new_folder(parent))
        yield folder


@contextlib.contextmanager
def new_folder(parent: Path) -> Iterator[Path]:
    """A hidden folder, removed at the end.

    A run holds a lock in its folder, which dies with the process. So those of killed runs can be
    told from those in use, and are removed first.
    """
    for folder in parent.glob(f"{_PREFIX}*"):
        if re.fullmatch("[0-9a-f]{12}", folder.name.removeprefix(_PREFIX)):
            _remove_if_abandoned(folder)
    folder, lock = _claimed(parent)
    try:
        yield folder
    finally:
        lock.close()
        shutil.rmtree(folder, ignore_errors=True)


@contextlib.contextmanager
def disk_errors(folder: Path) -> Iterator[None]:
    """Explains a failure in such a folder, most likely a full disk."""
    try:
        yield
    except OSError as error:
        raise HierjaxError(
            f"{folder}: cannot keep temporary files: {error.strerror or error}; they lie beside "
            "the model, so save that on a disk with more room"
        ) from None


def _claimed(parent: Path) -> tuple[Path, IO[Any]]:
    while True:  # Another run may take the folder for abandoned before it is locked.
        folder = parent / f"{_PREFIX}{secrets.token_hex(6)}"
        folder.mkdir(mode=0o700)
        with contextlib.suppress(FileNotFoundError):
            lock = (folder / _LOCK).open("ab")
            _take(lock, wait=True)
            if (folder / _LOCK).exists():
                return folder, lock
            lock.close()


def _remove_if_abandoned(folder: Path) -> None:
    if not folder.is_symlink():
        with contextlib.suppress(OSError), (folder / _LOCK).open("ab") as lock:
            if _take(lock, wait=False):
                shutil.rmtree(folder)


def _take(lock: IO[Any], *, wait: bool) -> bool:
    """Whether the lock was got. Where there are no locks, no folder counts as abandoned."""
    if sys.platform == "win32":
        return False
    import fcntl

    try:
        fcntl.flock(lock, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
    except OSError:
        return False
    return True
