"""Writing files safely: whole or not at all, and one writer at a time."""

import contextlib
import os
import shutil
import stat
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import BinaryIO

import filelock

from hierjax.errors import HierjaxError, one_line
from hierjax.io.files import PathLike

_PREFIX, _SUFFIX = ".hierjax-scratch-", ".tmp"
_LOCK = "lock"
_WRITABLE = stat.S_IWUSR | stat.S_IWGRP | stat.S_IWOTH


def check_writable(path: PathLike) -> None:
    """Raises if a file plainly cannot or may not be written there, before any work is spent."""
    with _write_errors(path):
        target = Path(os.path.realpath(path))
        if not target.parent.is_dir():
            raise HierjaxError(f"{path}: cannot be written: there is no folder {target.parent}")
        if any(name.exists() and not name.is_file() for name in (target, Path(path))):
            raise HierjaxError(f"{path}: cannot be written: it is a folder or a device")
        if not os.access(target.parent, os.W_OK):
            raise HierjaxError(f"{path}: cannot be written: no permission in {target.parent}")
        # Replacing a file needs no permission for it, and root has every permission.
        if target.exists() and not (
            target.stat().st_mode & _WRITABLE and os.access(target, os.W_OK)
        ):
            raise HierjaxError(
                f"{path}: is read-only, and will not be replaced; make it writable, or name "
                "another file"
            )


def write_whole(path: PathLike, content: bytes) -> None:
    """Replaces a file in one step, so that a failure leaves the old one as it was."""
    with whole_file(path) as file:
        file.write(content)


@contextlib.contextmanager
def whole_file(path: PathLike) -> Iterator[BinaryIO]:
    """An open file that replaces `path` in one step, if the block ends without an error."""
    with draft_of(path) as draft, draft.open("wb") as file:
        yield file


@contextlib.contextmanager
def draft_of(path: PathLike) -> Iterator[Path]:
    """The name of a temporary file that replaces `path`, if the block ends without an error."""
    check_writable(path)
    target = Path(os.path.realpath(path))
    outcome = "; the old file is unchanged" if target.exists() else ""
    with _write_errors(path, outcome), _new_folder(target.parent) as folder:
        (draft := folder / "draft").touch()
        mode = (target if target.exists() else draft).stat().st_mode
        try:
            yield draft
            with draft.open("r+b") as file:
                os.fsync(file.fileno())
        except KeyboardInterrupt as stop:
            stop.add_note(f"{one_line(path)} was not written{outcome}")
            raise
        draft.chmod(stat.S_IMODE(mode))
        draft.replace(target)


@contextlib.contextmanager
def locked(path: PathLike, on_wait: Callable[[], object]) -> Iterator[None]:
    """Waits for others who have locked this file, and keeps them out until the block ends.

    The lock is a hidden file beside it, and dies with the process that holds it.
    """
    target = Path(os.path.realpath(path))
    lock = filelock.FileLock(target.with_name(f".{target.name[:200]}.lock"))
    if not _acquire(lock):
        on_wait()
        lock.acquire()
    try:
        yield
    finally:
        with contextlib.suppress(OSError):  # filelock notices that a file was removed
            Path(lock.lock_file).unlink()
        lock.release()


@contextlib.contextmanager
def scratch_folder(beside: PathLike) -> Iterator[Path]:
    """A hidden, temporary folder beside a file. The system's own one may lie in memory."""
    parent = Path(beside).resolve().parent
    with contextlib.ExitStack() as stack:
        with disk_errors(parent):
            folder = stack.enter_context(_new_folder(parent))
        yield folder


@contextlib.contextmanager
def disk_errors(folder: Path) -> Iterator[None]:
    """Explains a failure in a scratch folder, most likely a full disk."""
    try:
        yield
    except OSError as error:
        raise HierjaxError(
            f"{folder}: cannot keep temporary files: {error.strerror or error}; they lie beside "
            "the model, so save that on a disk with more room"
        ) from None


@contextlib.contextmanager
def _new_folder(parent: Path) -> Iterator[Path]:
    """A temporary folder, which not even a killed run leaves behind for good.

    A run holds a lock beside its files, which dies with the process. So the folders of killed runs
    can be told from those in use, and are removed first.
    """
    # A folder has files only once its lock is held, so one that was just made is left alone.
    for files in parent.glob(f"{_PREFIX}*{_SUFFIX}/files"):
        if not files.parent.is_symlink():
            with contextlib.suppress(OSError), filelock.FileLock(files.with_name(_LOCK), timeout=0):
                shutil.rmtree(files.parent)
    with tempfile.TemporaryDirectory(
        _SUFFIX, _PREFIX, parent, ignore_cleanup_errors=True
    ) as folder:
        _acquire(lock := filelock.FileLock(Path(folder, _LOCK)))
        (files := Path(folder, "files")).mkdir()
        try:
            yield files
        finally:
            shutil.rmtree(files, ignore_errors=True)
            lock.release()


def _acquire(lock: filelock.BaseFileLock) -> bool:
    """False if another has the lock. On a file system without locks, the work just goes on."""
    try:
        lock.acquire(blocking=False)
    except OSError as error:
        return not isinstance(error, filelock.Timeout)
    return True


@contextlib.contextmanager
def _write_errors(path: PathLike, outcome: str = "") -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:  # A warning met a closed standard error.
        raise
    except OSError as error:
        reason = error.strerror or error
        raise HierjaxError(f"{path}: cannot be written: {reason}{outcome}") from None
