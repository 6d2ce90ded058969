"""The state of a fit in a file, from which a run that was killed goes on to the same model.

The file is an uncompressed zip archive of NumPy arrays, with a manifest. It is no model: it serves
only the run that wrote it. Of several processes, only the first has the file.
"""

import dataclasses
import functools
import hashlib
import itertools
import json
import time
import tokenize
import zipfile
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Annotated, Any

import jax
import msgspec
import numpy as np
import scipy.sparse
from jax.experimental import multihost_utils

from hierjax.engine.epochs import Progress
from hierjax.errors import HierjaxError, counted, warn
from hierjax.io.files import PathLike
from hierjax.io.writing import check_writable, whole_file
from hierjax.version import __version__

_MANIFEST = "hierjax-checkpoint.json"
_LONGEST_MANIFEST = 1 << 24
# What reading a damaged archive may raise.
_DAMAGE = (
    *(zipfile.BadZipFile, OSError, EOFError, RuntimeError, ValueError, KeyError),
    *(SyntaxError, tokenize.TokenError, MemoryError),  # from the header of an array
)


@dataclasses.dataclass(frozen=True)
class CheckpointFile:
    """Where checkpoints go, and the least seconds between two. They are written as epochs end."""

    path: PathLike
    seconds: float = 60.0

    def remove(self) -> None:
        """Deletes the file if it is a checkpoint. Call it once the model is safe."""
        if jax.process_index() == 0 and _read_manifest(self.path) is not None:
            Path(self.path).unlink()


class _Manifest(msgspec.Struct):
    identity: str
    epochs: Annotated[int, msgspec.Meta(ge=1, lt=2**31)]
    figure: float
    arrays: list[tuple[list[int], str]]  # each one's shape and type


class Checkpointer:
    """Saves and restores one fit, if there is a file for it. All processes must make each call.

    `inputs` gives the settings and the arrays that the fit depends on. It is called only if needed.
    """

    def __init__(self, file: CheckpointFile | None, inputs: Callable[[], Iterable[Any]]) -> None:
        self._file, self._inputs, self._saved_at = file, inputs, time.monotonic()

    def resume(self, first: Progress) -> Progress:
        """The progress in the checkpoint, or `first` if there is none."""
        self._layout, manifest = (first.run.layout, first.run.figure_names), None
        self._saved_at = time.monotonic()
        if jax.process_count() > 1:
            _check_agreement(self._identity, first.most_epochs, first.run.tol, not self._file)
        if self._file is None:
            return first
        path = self._file.path
        if jax.process_index() == 0:
            check_writable(path)
            manifest = self._checked_manifest(path) if Path(path).exists() else None
        if (manifest := _from_first_process(manifest, _Manifest | None)) is None:
            return first
        try:
            progress = _restored(first, path, manifest)
        except (*_DAMAGE, StopIteration) as error:
            raise HierjaxError(
                f"{path}: the checkpoint is damaged ({str(error) or 'it has too few arrays'}); "
                "delete it to start again"
            ) from None
        warn(f"{path}: going on from this checkpoint, after {counted(manifest.epochs, 'epoch')}")
        return progress

    def save_if_due(self, progress: Progress) -> None:
        """Writes a checkpoint, whole or not at all, if one is due and the fit is not over."""
        if self._file is None or not progress.is_unfinished():
            return
        if not _from_first_process(time.monotonic() - self._saved_at >= self._file.seconds, bool):
            return
        arrays = progress.run.to_arrays(progress.state)
        if jax.process_index() == 0:
            figure = next(iter(progress.figures.values()))
            _write(
                self._file.path, arrays, _Manifest(self._identity, int(progress.epoch), figure, [])
            )
        self._saved_at = time.monotonic()

    @functools.cached_property
    def _identity(self) -> str:
        """A digest of all that the fit depends on."""
        digest = hashlib.sha256()
        items: Iterable[Any] = itertools.chain([__version__, self._layout], self._inputs())
        for item in items:
            is_sparse = scipy.sparse.issparse(item)
            for part in (item.indptr, item.indices, item.data) if is_sparse else (item,):
                is_array = isinstance(part, np.ndarray | jax.Array)
                digest.update(np.ascontiguousarray(part).data if is_array else repr(part).encode())
        return digest.hexdigest()

    def _checked_manifest(self, path: PathLike) -> _Manifest:
        if (manifest := _read_manifest(path)) is None:
            raise HierjaxError(
                f"{path}: this is not a hierjax checkpoint, or it is damaged; move it away, or "
                "name another file with --checkpoint"
            )
        if manifest.identity != self._identity:
            raise HierjaxError(
                f"{path}: this checkpoint is from a run with other rows, settings or devices, or "
                "another hierjax; delete it to start again, or name another with --checkpoint"
            )
        return manifest


def _write(path: PathLike, arrays: Iterator[np.ndarray], manifest: _Manifest) -> None:
    with whole_file(path) as file, zipfile.ZipFile(file, "w") as archive:
        for number, array in enumerate(arrays):
            with archive.open(f"{number}.npy", "w", force_zip64=True) as member:
                np.lib.format.write_array(member, array, allow_pickle=False)
            manifest.arrays.append(_shape_and_type(array))
        archive.writestr(_MANIFEST, json.dumps(msgspec.to_builtins(manifest)))


def _read_manifest(path: PathLike) -> _Manifest | None:
    """A checkpoint's manifest, or None if the file is no checkpoint."""
    try:
        with zipfile.ZipFile(path) as archive, archive.open(_MANIFEST) as member:
            return msgspec.convert(json.loads(member.read(_LONGEST_MANIFEST)), _Manifest)
    except (*_DAMAGE, msgspec.ValidationError):
        return None


def _restored(first: Progress, path: PathLike, manifest: _Manifest) -> Progress:
    # Chunks have no memory before their first epoch, so the manifest may list more.
    expected = [*map(_shape_and_type, first.run.to_arrays(first.state))]
    if manifest.arrays[: len(expected)] != expected:
        raise ValueError("its arrays are not those of this run")
    arrays: Iterator[np.ndarray] = (np.zeros(*kind) for kind in manifest.arrays)
    if jax.process_index() == 0:
        arrays = _read_arrays(path, manifest)
    if jax.process_count() > 1:
        arrays = map(multihost_utils.broadcast_one_to_all, arrays)
    return first.restored(arrays, manifest.epochs, manifest.figure)


def _read_arrays(path: PathLike, manifest: _Manifest) -> Iterator[np.ndarray]:
    with Path(path).open("rb") as file, np.load(file, allow_pickle=False) as archive:
        for number, listed in enumerate(manifest.arrays):
            array = np.asarray(archive[str(number)])
            if _shape_and_type(array) != listed or np.isnan(array.max(initial=0)):
                raise ValueError(f"array {number} is not as listed, or holds NaN")
            yield array


def _shape_and_type(array: np.ndarray) -> tuple[list[int], str]:
    return list(array.shape), array.dtype.name


def _check_agreement(*facts: Any) -> None:
    if _from_first_process(repr(facts), str) != repr(facts):
        raise HierjaxError(
            f"process {jax.process_index()} has other rows or flags than process 0; give each the "
            "same files, and the same flags but for --process_id"
        )


def _from_first_process(value: Any, kind: Any) -> Any:
    """The value that the first process has, which is of this kind."""
    if jax.process_count() == 1:
        return value
    content = np.frombuffer(msgspec.msgpack.encode(value), np.uint8)
    size = int(multihost_utils.broadcast_one_to_all(np.int32(len(content))))
    content = multihost_utils.broadcast_one_to_all(np.resize(content, size))
    return msgspec.msgpack.decode(content.tobytes(), type=kind)
