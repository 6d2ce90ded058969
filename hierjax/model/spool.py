"""Rows and arrays that wait on disk while a stream is trained on."""

import contextlib
import dataclasses
from collections.abc import Iterator, MutableMapping, Sequence
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import numpy as np
import scipy.sparse

from hierjax.engine.chunks import Chunk
from hierjax.io.writing import disk_errors

_ANY_WIDTH = 2**31 - 1


class _Entries(NamedTuple):
    """CSR without SciPy's checks, which would cost more than the few rows that a chunk is dealt."""

    lengths: np.ndarray
    columns: np.ndarray
    values: np.ndarray

    def matrix(self) -> scipy.sparse.csr_array:
        starts = np.append(np.int32(0), np.cumsum(self.lengths, dtype=np.int32))
        return scipy.sparse.csr_array(
            (self.values, self.columns, starts), (len(self.lengths), _ANY_WIDTH)
        )


@dataclasses.dataclass(frozen=True)
class RowFile:
    """Rows of CSR features and labels, which are added in batches. Their widths are not kept."""

    path: Path

    def add(self, x: Any, y: Any, start: int = 0, stop: int | None = None) -> None:
        """Appends the rows from `start` to `stop`."""
        with disk_errors(self.path.parent), self.path.open("ab") as file:
            for matrix in (x, y):
                starts = matrix.indptr[start : None if stop is None else stop + 1]
                span = slice(starts[0], starts[-1])
                file.write(np.array([len(starts) - 1, span.stop - span.start], np.int64).data)
                file.write(np.diff(starts).astype(np.int32).data)
                file.write(np.ascontiguousarray(matrix.indices[span], np.int32).data)
                file.write(np.ascontiguousarray(matrix.data[span], np.float32).data)

    def batches(self) -> Iterator[tuple[Any, Any]]:
        """The features and labels as they were added, but of the greatest width."""
        return ((x.matrix(), y.matrix()) for x, y in self._entries())

    def whole(self) -> tuple[Any, Any]:
        """All the batches as one."""
        x, y = (
            _Entries(*map(np.concatenate, zip(*batches, strict=True))).matrix()
            for batches in zip(*self._entries(), strict=True)
        )
        return x, y

    def remove(self) -> None:
        """Frees its room. It is then empty."""
        with disk_errors(self.path.parent):
            self.path.unlink()

    def _entries(self) -> Iterator[tuple[_Entries, _Entries]]:
        with disk_errors(self.path.parent), self.path.open("rb") as file:
            while file.peek(1):
                yield _read_entries(file), _read_entries(file)


def _read_entries(file: Any) -> _Entries:
    def read(count: int, dtype: Any) -> np.ndarray:
        values = np.empty(count, dtype)
        if file.readinto(values) != values.nbytes:
            raise OSError("one was cut short")
        return values

    rows, entries = read(2, np.int64)
    return _Entries(read(rows, np.int32), read(entries, np.int32), read(entries, np.float32))


def deal(source: RowFile, hands: Sequence[RowFile], random: np.random.Generator) -> None:
    """Deals the rows in rounds. Each gives one row to every hand, in a new random order.

    So the hands differ by at most one row in size, and each is spread evenly over the source, even
    if that is sorted. The outcome does not depend on the source's batches.
    """
    count, ahead = len(hands), np.zeros(0, int)
    for x, y in source.batches():
        rows = x.shape[0]
        rounds = max(-(-(rows - len(ahead)) // count), 0)
        lots = np.append(ahead, np.argsort(random.random((rounds, count)), axis=1))
        lots, ahead = lots[:rows], lots[rows:]
        order = np.argsort(lots, kind="stable")
        x, y, borders = x[order], y[order], np.searchsorted(lots[order], np.arange(count + 1))
        for hand in np.flatnonzero(np.diff(borders)).tolist():
            hands[hand].add(x, y, borders[hand], borders[hand + 1])


@dataclasses.dataclass(frozen=True)
class StoredChunks(Sequence[Chunk]):
    """Chunks that are read when they are asked for. Every row has the weight 1."""

    files: Sequence[RowFile]
    features: int
    nodes: int

    def __len__(self) -> int:
        return len(self.files)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return dataclasses.replace(self, files=self.files[index])
        [(x, y)] = self.files[index].batches()
        rows = x.shape[0]
        return Chunk(
            with_width(x, self.features),
            with_width(y, self.nodes).astype(bool),
            np.ones(rows, np.float32),
        )


def with_width(x: Any, width: int) -> scipy.sparse.csr_array:
    """The same CSR entries, which must lie within that width."""
    return scipy.sparse.csr_array((x.data, x.indices, x.indptr), (x.shape[0], width))


class Shelf(MutableMapping[int, list[np.ndarray]]):
    """Lists of arrays, each in a file of its own."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._lengths: dict[int, int] = {}

    def __getitem__(self, key: int) -> list[np.ndarray]:
        length = self._lengths[key]
        with self._opened(key, "rb") as file:
            return [np.load(file) for _ in range(length)]

    def __setitem__(self, key: int, arrays: list[np.ndarray]) -> None:
        with self._opened(key, "wb") as file:
            for array in arrays:
                np.save(file, array, allow_pickle=False)
        self._lengths[key] = len(arrays)

    def __delitem__(self, key: int) -> None:
        del self._lengths[key]
        self._path(key).unlink(missing_ok=True)

    def __contains__(self, key: object) -> bool:
        return key in self._lengths

    def __iter__(self) -> Iterator[int]:
        return iter(self._lengths)

    def __len__(self) -> int:
        return len(self._lengths)

    def _path(self, key: int) -> Path:
        return self._folder / f"state-{key}"

    @contextlib.contextmanager
    def _opened(self, key: int, mode: Any) -> Iterator[BinaryIO]:
        with disk_errors(self._folder), self._path(key).open(mode) as file:
            yield file
