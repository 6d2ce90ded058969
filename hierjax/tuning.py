"""Cross-validation of a grid of settings, as one `vmap`."""

import dataclasses
import inspect
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from hierjax.engine.fit import fit
from hierjax.engine.inputs import as_features, as_labels
from hierjax.engine.learner import Learner
from hierjax.engine.predict import predict, scores
from hierjax.engine.storage import Features
from hierjax.errors import HierjaxError, listing
from hierjax.hierarchy.passes import close
from hierjax.kernels import Kernel
from hierjax.metrics import micro_f1


@dataclasses.dataclass(frozen=True, kw_only=True, eq=False)
class Sweep:
    """What `sweep` returns.

    Attributes:
        grid: each setting's values.
        scores: the metric on the held-out rows, with an axis for each setting, then one for the
            seeds and one for the folds.
        best: the settings with the highest mean score.
        chunk: how many fits ran in one `vmap`.
    """

    grid: dict[str, np.ndarray]
    scores: np.ndarray
    best: dict[str, float]
    chunk: int


def sweep(
    factory: Callable[..., Learner],
    x: Any,
    y: Any,
    *,
    grid: Mapping[str, Sequence[float] | np.ndarray | jax.Array],
    kernel: Callable[..., Kernel] | None = None,
    seeds: Sequence[int] = (0,),
    folds: int = 5,
    epochs: int | None = None,
    tol: float | None = None,
    metric: Callable[..., jax.Array] = micro_f1,
    on_scores: bool = False,
    memory: float = 2**31,
) -> Sweep:
    """Trains and scores every combination of settings, seed and fold.

    Args:
        factory: from settings to a learner, such as `functools.partial(hierjax.hm3, tree)`.
        x, y: the training rows, as for `fit`.
        grid: the values of each numeric setting.
        kernel: a factory such as `kernels.rbf`, which gets the settings that it names.
        seeds: each draws its own folds and orders of the rows.
        folds: each row is held out once in so many fits.
        epochs, tol: as for `fit`.
        metric: `(tree, truth, predicted, weights=...)`, in JAX, and better when higher.
        on_scores: give the metric the learner's scores, in place of its closed predictions.
        memory: about the most bytes that the fits of one chunk may take, beside x and y.

    >>> import functools, hierjax
    >>> data = np.random.default_rng(0).normal(size=(60, 2))
    >>> tree = hierjax.Hierarchy.from_parents([-1, -1])
    >>> factory = functools.partial(hierjax.flat_svm, tree)
    >>> sweep(factory, data, data > 0, grid={"c": [0.001, 10]}, folds=3, epochs=5).best
    {'c': 10.0}
    """
    axes = _axes(grid)
    for_kernel = axes.keys() & inspect.signature(kernel).parameters.keys() if kernel else set()

    def build(settings: Mapping[str, Any]) -> tuple[Learner, Kernel | None]:
        own = {name: value for name, value in settings.items() if name not in for_kernel}
        if unknown := _unknown(factory, own):
            raise HierjaxError(f"the learner has no setting {listing(unknown)}")
        return factory(**own), kernel(**{n: settings[n] for n in for_kernel}) if kernel else None

    def train(settings: dict, seed: jax.Array, fold: jax.Array, x: Features, y: jax.Array) -> Any:
        learner, member_kernel = build(settings)
        x = member_kernel(x) if member_kernel else x
        fold_key, key = jax.random.split(jax.random.key(seed))
        held_out = jax.random.permutation(fold_key, len(y)) % folds == fold
        result = fit(learner, x, y, epochs=epochs, tol=tol, key=key, weights=~held_out)
        if on_scores:
            output = scores(learner, result.params, x)
        else:
            output = close(learner.tree, predict(learner, result.params, x))
        score = metric(learner.tree, close(learner.tree, y), output, weights=held_out)
        return score, (result, x if member_kernel else None, jnp.float32(output))

    # Traced values go unchecked, so let the factories see the ends of each axis first.
    for end in (np.min, np.max):
        learner, _ = build({name: end(values) for name, values in axes.items()})
    x = as_features(x)
    y = jnp.asarray(as_labels(learner.tree, y, x.shape[0]))
    if not isinstance(folds, int | np.integer) or not 2 <= folds <= len(y) or not len(seeds):
        raise HierjaxError(f"a sweep needs a seed, and from 2 to {len(y)} folds; got {folds!r}")

    mesh = np.meshgrid(*axes.values(), np.array(seeds, np.uint32), np.arange(folds), indexing="ij")
    *columns, seed_of, fold_of = map(np.ravel, mesh)
    members = (dict(zip(axes, map(np.float32, columns), strict=True)), seed_of, fold_of)
    one = jax.eval_shape(train, *_at(members, 0), x, y)
    chunk, total = _chunk_size(one, memory, len(seed_of)), len(seed_of)

    run = jax.jit(jax.vmap(lambda *args: train(*args)[0], (0, 0, 0, None, None)))
    found = np.zeros(total, np.float32)
    for at in _chunks(total, chunk):
        found[at] = run(*_at(members, at), x, y)
    table = found.reshape(mesh[0].shape)
    means = np.nan_to_num(table.mean(axis=(-2, -1)), nan=-np.inf)
    top = np.unravel_index(np.argmax(means), means.shape)
    best = {name: float(axes[name][at]) for name, at in zip(axes, top, strict=True)}
    return Sweep(grid=axes, scores=table, best=best, chunk=chunk)


def _axes(grid: Mapping[str, Any]) -> dict[str, np.ndarray]:
    for name, values in grid.items():
        if np.ndim(values) != 1 or not len(values) or np.asarray(values).dtype.kind not in "iuf":
            raise HierjaxError(f"the grid's {name!r} must be a list of numbers; got {values!r}")
    return {name: np.asarray(values, float) for name, values in grid.items()}


def _unknown(factory: Callable, settings: Mapping[str, Any]) -> list[str]:
    parameters = inspect.signature(factory).parameters
    takes_any = any(parameter.kind == parameter.VAR_KEYWORD for parameter in parameters.values())
    return [] if takes_any else sorted(settings.keys() - parameters.keys())


def _at(members: Any, index: Any) -> Any:
    return jax.tree.map(lambda column: column[index], members)


def _chunks(total: int, size: int) -> np.ndarray:
    """int[chunks, size]. The last member fills up the last chunk, so there is one compilation."""
    chunks = np.minimum(np.arange(total + -total % size), total - 1).reshape(-1, size)
    # Each device takes one stretch of a chunk. Give each its share of the slow settings.
    return chunks[:, np.argsort(np.arange(size) % jax.local_device_count(), kind="stable")]


def _chunk_size(one_fit: Any, memory: float, total: int) -> int:
    """The size of the fewest equal chunks that fit. Training holds about two of each array."""
    size = 2 * sum(math.prod(leaf.shape) * leaf.dtype.itemsize for leaf in jax.tree.leaves(one_fit))
    if not size <= memory:
        raise HierjaxError(
            f"one fit needs about {size / 2**20:,.1f} MiB, but the memory budget is "
            f"{memory / 2**20:,.1f} MiB; raise it"
        )
    most, devices = int(min(memory, total * size) // size), jax.local_device_count()
    if devices <= most < total:
        most -= most % devices  # so that no device idles
    even = math.ceil(total / math.ceil(total / most))
    return min(even + -even % devices, most)
