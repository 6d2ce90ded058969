"""Training rows in chunks, for when there are too many to hold their labels dense."""

import dataclasses
import functools
import math
from collections.abc import Iterator, MutableMapping, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import scipy.sparse

from hierjax import xla
from hierjax.engine.blocks import path_of
from hierjax.engine.epochs import Run, check_alike, gap_report
from hierjax.engine.inputs import as_examples, filled_up, in_room
from hierjax.engine.learner import Learner
from hierjax.engine.plans import Job
from hierjax.engine.rows import Rows
from hierjax.engine.state import State
from hierjax.errors import HierjaxError

_CELLS, _MOST_ROWS = 1 << 22, 8192


class Chunk(NamedTuple):
    """Checked features [n, d], dense or CSR; labels as CSR bool [n, k]; and weights float32[n]."""

    x: Any
    y: Any
    weights: np.ndarray


@dataclasses.dataclass(frozen=True, eq=False)
class Chunked:
    """Training rows in chunks.

    Attributes:
        chunks: they may be made or read whenever they are asked for.
        rows, entries: the most rows, and the most non-zeros of x, that any has.
        shelf: where each chunk's memory is kept. It may be on disk.
    """

    chunks: Sequence[Chunk]
    rows: int
    entries: int
    shelf: MutableMapping[int, list[np.ndarray]]


def chunk_rows(nodes: int) -> int:
    """The most rows that a chunk should have."""
    return int(np.clip(_CELLS // nodes, 16, _MOST_ROWS))


class Dealt(Sequence[Chunk]):
    """Rows in memory as chunks: in their order, or with `shuffle` mixed, always in the same way."""

    def __init__(self, job: Job, *, shuffle: bool) -> None:
        self._x, self._y, self._weights = job.x.on_host(), job.y, np.asarray(job.weights)
        rows = len(self._weights)
        order = np.random.RandomState(0).permutation(rows) if shuffle else np.arange(rows)
        self._rows = np.array_split(order, math.ceil(rows / chunk_rows(job.learner.width)))

    def __len__(self) -> int:
        return len(self._rows)

    def __getitem__(self, at: Any) -> Any:
        rows = self._rows[at]
        return Chunk(self._x[rows], scipy.sparse.csr_array(self._y[rows]), self._weights[rows])

    def chunked(self, shelf: MutableMapping[int, list[np.ndarray]]) -> Chunked:
        """With their sizes."""
        lengths = np.diff(self._x.indptr) if scipy.sparse.issparse(self._x) else None
        entries = 0 if lengths is None else max(lengths[rows].sum() for rows in self._rows)
        return Chunked(self, len(self._rows[0]), int(entries), shelf)


class ChunkedRun(Run):
    """With a key, each epoch shuffles the chunks, and the rows within each."""

    def __init__(
        self,
        learner: Learner,
        data: Chunked,
        block_size: int,
        key: jax.Array | None,
        tol: Any,
        average: bool,
        earlier: State | None = None,
    ) -> None:
        super().__init__(learner, key, tol)
        if learner.step is None:
            raise HierjaxError("a learner that solves for its weights needs all rows at once")
        self._learner, self._data, self._block_size = learner, data, block_size
        self.layout = ("chunks", len(data.chunks), data.rows)
        survey = functools.reduce(_either, (_survey(self._path(at)) for at in self._numbers))
        shape = data.chunks[0].x.shape[1], xla.padded(learner.width)
        moments = jnp.zeros(shape, jnp.float32) if average else None
        zero = functools.partial(jnp.zeros, (), jnp.int32)
        self._state = State(
            jnp.zeros(shape, jnp.float32), moments, None, survey, None, zero(), zero()
        )
        if earlier is not None:
            self._go_on_from(earlier)

    def advance(self) -> dict[str, Any]:
        order, keys = np.array(self._numbers), [None] * len(self._numbers)
        if self._key is not None:
            key, *keys = jax.random.split(
                jax.random.fold_in(self._key, self._state.epochs), len(order) + 1
            )
            order = np.asarray(xla.shuffled(key, len(order)))
        sums = np.zeros(3)
        for at in order.tolist():
            path = self._path(at)
            state, memory, figures = _train(path, self._state, self._unpacked(at, path), keys[at])
            self._state, self._data.shelf[at] = state, _packed(memory)
            sums += np.asarray(figures)
        self._state = dataclasses.replace(self._state, epochs=self._state.epochs + 1)
        report: dict[str, Any] = {"loss": sums[0] / (sums[1] or 1), "updates": sums[2]}
        if "gap" in self.names:
            terms = [np.asarray(self._with(_objectives, at), float) for at in self._numbers]
            report |= gap_report(*np.sum(terms, axis=0))
        return report

    def state(self, *, memory: bool = True) -> State:
        shelf = dict(self._data.shelf) if memory else None
        return dataclasses.replace(self._state, memory=shelf, form="chunks")

    def arrays(self) -> Iterator[np.ndarray]:
        yield from map(np.asarray, jax.tree.leaves(self._state))
        for at in self._numbers:
            yield from self._data.shelf[at]

    def restore(self, arrays: Iterator[np.ndarray]) -> None:
        self._state = jax.tree.map(lambda _: jnp.array(next(arrays)), self._state)
        count = 2 * len(jax.tree.leaves(_memory_shapes(self._path(0))))
        for at in self._numbers:
            self._data.shelf[at] = [next(arrays) for _ in range(count)]

    def _go_on_from(self, earlier: State) -> None:
        state = dataclasses.replace(earlier, memory=None, problem=None, form="rows")
        if earlier.form == "weights":
            state = dataclasses.replace(state, moments=self._state.moments)
        check_alike(self._state, state)
        state = dataclasses.replace(state, survey=_either(state.survey, self._state.survey))
        self._state = jax.tree.map(jnp.array, state)  # a copy, since epochs overwrite it
        if earlier.form == "chunks" and self._learner.dual is not None:
            self._state = dataclasses.replace(self._state, weights=0 * self._state.weights)
            for at in self._numbers:
                self._state = self._with(_add_coefficients, at)

    @property
    def _numbers(self) -> range:
        return range(len(self._data.chunks))

    def _with(self, function: Any, at: int) -> Any:
        path = self._path(at)
        return jax.block_until_ready(function(path, self._state, self._unpacked(at, path)))

    def _path(self, at: int) -> Rows:
        (x, y, weights), rows = self._data.chunks[at], self._data.rows
        x = in_room(x, rows, self._data.entries)
        x = x if self._block_size == 1 else x.in_blocks()
        examples = as_examples(self._learner, x, *(filled_up(part, rows) for part in (y, weights)))
        return path_of(self._learner, x, examples, self._block_size)

    def _unpacked(self, at: int, path: Rows) -> list[tuple[np.ndarray, np.ndarray]]:
        """For each leaf of a chunk's memory: where it differs from the first, and its values."""
        packed, leaves = self._data.shelf.get(at), []
        for number, leaf in enumerate(jax.tree.leaves(_memory_shapes(path))):
            differs, values = np.zeros(leaf.shape, bool), np.zeros(leaf.shape, leaf.dtype)
            if packed:
                differs = np.unpackbits(packed[2 * number], count=values.size).view(bool)
                values.ravel()[np.flatnonzero(differs)] = packed[2 * number + 1]
            leaves.append((differs.reshape(leaf.shape), values))
        return leaves


def _packed(leaves: list[tuple[jax.Array, jax.Array]]) -> list[np.ndarray]:
    packed = []
    for differs, values in jax.tree.map(np.asarray, leaves):
        packed += [np.packbits(differs), values.ravel()[np.flatnonzero(differs)]]
    return packed


@jax.jit
def _first_memory(path: Rows) -> Any:
    return jax.vmap(functools.partial(path.learner.init_memory, path.learner))(path.examples)


_memory_shapes = _first_memory.eval_shape


def _whole(path: Rows, state: State, unpacked: list[tuple[jax.Array, jax.Array]]) -> State:
    firsts, structure = jax.tree.flatten(_first_memory(path))
    leaves = [jnp.where(*pair, first) for pair, first in zip(unpacked, firsts, strict=True)]
    return dataclasses.replace(state, memory=jax.tree.unflatten(structure, leaves))


def _either(left: Any, right: Any) -> Any:
    return jax.tree.map(np.logical_or, left, right)


@jax.jit
def _survey(path: Rows) -> Any:
    return path.survey()


@functools.partial(jax.jit, donate_argnums=1)
def _train(path: Rows, state: State, unpacked: Any, key: jax.Array | None) -> Any:
    state, report = path.train(_whole(path, state, unpacked), key)
    pairs = zip(*map(jax.tree.leaves, (state.memory, _first_memory(path))), strict=True)
    weight = jnp.sum(path.examples.weight)
    figures = jnp.stack([report["loss"] * weight, weight, report["updates"]])
    memory = [(values != first, values) for values, first in pairs]
    return dataclasses.replace(state, memory=None), memory, figures


@jax.jit
def _objectives(path: Rows, state: State, unpacked: Any) -> Any:
    return jnp.stack(path.objectives(_whole(path, state, unpacked)))


@functools.partial(jax.jit, donate_argnums=1)
def _add_coefficients(path: Rows, state: State, unpacked: Any) -> State:
    own = path.weights_from_memory(_whole(path, state, unpacked))
    return dataclasses.replace(state, weights=state.weights + own)
