"""A run's state in a file, from which a run that was killed goes on to the same model.

It is scratch, and no model: it serves only the run that wrote it, which its `identity` stands for.
"""

import contextlib
import dataclasses
import hashlib
import json
import time
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import jax
import numpy as np
import scipy.sparse
from jax.experimental import multihost_utils

from hierjax.engine.epochs import Run
from hierjax.errors import HierjaxError, counted, warn
from hierjax.io.files import PathLike
from hierjax.io.writing import check_writable
from hierjax.model.checkpoint_file import (
    DAMAGE,
    FORMAT_VERSION,
    kind_of,
    read_arrays,
    read_manifest,
    write_checkpoint,
)


@dataclasses.dataclass(frozen=True)
class Checkpoints:
    """Where they go, and the least seconds between two. They are written as an epoch ends."""

    path: PathLike
    seconds: float = 60.0

    def remove(self) -> None:
        """For when the model is safe."""
        if jax.process_index() == 0 and read_manifest(self.path) is not None:
            Path(self.path).unlink()


class Keeper:
    """Saves one run. Of several processes only the first has the file, but all must call."""

    def __init__(self, checkpoints: Checkpoints, run: Run, identity: Any) -> None:
        self._checkpoints, self._run, self._identity = checkpoints, run, identity
        self._saved_at = time.monotonic()

    def resume(self) -> tuple[int, float]:
        """Restores the run if there is a checkpoint. Returns its epochs, and its last figure."""
        path, manifest = self._checkpoints.path, None
        if jax.process_index() == 0:
            check_writable(path)
            manifest = self._checked_manifest() if Path(path).exists() else None
        if (manifest := from_first_process(manifest)) is None:
            return 0, np.inf
        try:
            self._restore(manifest)
        except DAMAGE as error:
            raise HierjaxError(
                f"{path}: the checkpoint is damaged ({error}); delete it to start again"
            ) from None
        warn(f"{path}: going on from this checkpoint, after {counted(manifest['epochs'], 'epoch')}")
        return manifest["epochs"], manifest["figure"]

    def after_epoch(self, epochs: int, figure: float) -> None:
        """Writes a checkpoint, whole or not at all, if one is due."""
        if not from_first_process(time.monotonic() - self._saved_at >= self._checkpoints.seconds):
            return
        arrays = self._run.arrays()
        if jax.process_index() == 0:
            facts = {"identity": self._identity(), "epochs": epochs, "figure": figure}
            write_checkpoint(self._checkpoints.path, arrays, facts)
        self._saved_at = time.monotonic()

    def _checked_manifest(self) -> dict[str, Any]:
        path = self._checkpoints.path
        if (manifest := read_manifest(path)) is None:
            raise HierjaxError(
                f"{path}: this is not a hierjax checkpoint, or it is damaged; move it away, or "
                "name another file with --checkpoint"
            )
        if manifest["format_version"] != FORMAT_VERSION or manifest["identity"] != self._identity():
            raise HierjaxError(
                f"{path}: this checkpoint is from a run with other rows, settings or devices, or "
                "another hierjax; delete it to start again, or name another with --checkpoint"
            )
        return manifest

    def _restore(self, manifest: dict[str, Any]) -> None:
        kinds = []
        with contextlib.suppress(KeyError):  # A stream's rows have no memory before an epoch.
            for array in self._run.arrays():
                kinds.append(kind_of(array))
        if manifest["arrays"][: len(kinds)] != kinds:
            raise ValueError("its arrays are not those of this run")
        try:
            self._run.restore(self._arrays(manifest))
        except StopIteration:
            raise ValueError("it has too few arrays") from None

    def _arrays(self, manifest: dict[str, Any]) -> Iterator[np.ndarray]:
        arrays: Iterator[np.ndarray] = (np.zeros(*kind) for kind in manifest["arrays"])
        if jax.process_index() == 0:
            arrays = read_arrays(self._checkpoints.path, manifest)
        is_alone = jax.process_count() == 1
        return arrays if is_alone else map(multihost_utils.broadcast_one_to_all, arrays)


def fingerprint(items: Iterable[Any]) -> str:
    """A digest of arrays, sparse matrices and plain values."""
    digest = hashlib.sha256()
    for item in items:
        parts = [item.indptr, item.indices, item.data] if scipy.sparse.issparse(item) else [item]
        for part in parts:
            is_array = isinstance(part, np.ndarray | jax.Array)
            digest.update(np.ascontiguousarray(part).data if is_array else repr(part).encode())
    return digest.hexdigest()


def from_first_process(value: Any) -> Any:
    """The first process's value, which must suit JSON."""
    if jax.process_count() == 1:
        return value
    text = np.frombuffer(json.dumps(value).encode(), np.uint8)
    size = int(multihost_utils.broadcast_one_to_all(np.int32(len(text))))
    return json.loads(multihost_utils.broadcast_one_to_all(np.resize(text, size)).tobytes())
