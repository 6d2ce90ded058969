"""Synthetic data sets of any shape, which a linear learner can learn."""

import dataclasses
import inspect
import itertools
import math
import numbers
from typing import Any

import numpy as np
import scipy.sparse

from hierjax.datasets.dataset import Dataset, as_dataset, read_settings
from hierjax.errors import HierjaxError
from hierjax.hierarchy.named import Hierarchy
from hierjax.io.corpus import Corpus
from hierjax.labels.space import Taxonomy

_FEATURES_PER_NODE = 5
_LARGEST = 2**31 - 1

# Unlike a Generator, RandomState gives the same numbers in every release of NumPy.
Random = np.random.RandomState


def synthetic(
    *,
    rows: int = 2000,
    nodes: int = 50,
    depth: int = 3,
    features: int = 1000,
    labels: float = 2.0,
    words: int = 40,
    noise: float = 0.5,
    ragged: float = 0.0,
    dag: float = 0.0,
    seed: int = 0,
) -> Dataset:
    """Sparse rows of length 1, like tf-idf, under a random hierarchy. The last quarter is for test.

    Each node owns five features. A row draws leaves as its labels, the r-th commonest with weight
    1/√r, and then draws its words from the features of those leaves and their ancestors.

    Args:
        rows: training and test rows together.
        nodes, depth: the size of the hierarchy. Its levels grow by a constant factor.
        features: the width of a row.
        labels: the mean number of leaves that a row draws, at least 1. Repeats count once.
        words: the number of features that a row draws. Repeats add up.
        noise: the share of the words that are drawn from all features alike.
        ragged: the share of each upper level's nodes that are leaves.
        dag: the chance that a node has a second parent, where the level above has one to offer.
        seed: the same arguments give the same data.

    >>> data = synthetic(rows=400, nodes=30, dag=0.3)
    >>> data.hierarchy, data.train_inputs.shape, data.test_y.shape
    (Hierarchy(30 nodes, a DAG), (300, 1000), (100, 30))
    """
    shape = _Shape(rows, nodes, depth, features, labels, words, noise, ragged, dag, seed)
    return as_dataset(*_generate(shape))


def load_synthetic(settings: str) -> tuple[Corpus, Taxonomy]:
    """From `synthetic`'s arguments as a name spells them: `rows=5000,nodes=300`."""
    defaults = {name: one.default for name, one in inspect.signature(synthetic).parameters.items()}
    given: dict[str, Any] = {}
    for name, value in read_settings(settings, defaults, "synthetic").items():
        try:
            given[name] = type(defaults[name])(value)
        except ValueError:
            given[name] = value  # which _Shape rejects, saying what is allowed
    return _generate(_Shape(**defaults | given))


@dataclasses.dataclass(frozen=True)
class _Shape:
    rows: int
    nodes: int
    depth: int
    features: int
    labels: float
    words: int
    noise: float
    ragged: float
    dag: float
    seed: int

    def __post_init__(self) -> None:
        self._check("rows", numbers.Integral, 4, _LARGEST)
        self._check("seed", numbers.Integral, 0, 2**32 - 1)
        for name in ("nodes", "features", "words"):
            self._check(name, numbers.Integral, 1, _LARGEST)
        self._check("depth", numbers.Integral, 1, self.nodes)
        self._check("labels", numbers.Real, 1, max(self.nodes, 2))
        for name in ("noise", "ragged", "dag"):
            self._check(name, numbers.Real, 0, 1)

    def _check(self, name: str, kind: type, least: int, most: int) -> None:
        value: Any = getattr(self, name)
        allowed = isinstance(value, kind) and not isinstance(value, bool)
        if not (allowed and least <= value <= most):
            what = "a whole number" if kind is numbers.Integral else "a number"
            raise HierjaxError(
                f"synthetic: {name} must be {what} from {least} to {most:,}; got {value!r}"
            )


def _generate(shape: _Shape) -> tuple[Corpus, Taxonomy]:
    random = Random(shape.seed)
    try:
        parents, depths = _random_hierarchy(shape, random)
        leaves = random.permutation(np.setdiff1d(np.arange(shape.nodes), parents))
        weights = np.arange(1, len(leaves) + 1) ** -0.5
        counts = 1 + random.poisson(shape.labels - 1, shape.rows)
        drawn = random.choice(leaves, counts.sum(), p=weights / weights.sum())
        starts = np.cumsum(counts) - counts
        picks = starts[:, None] + random.randint(counts[:, None], size=(shape.rows, shape.words))
        x = _features(drawn[picks], parents, depths, shape, random)
    except MemoryError:
        raise HierjaxError("synthetic: this shape does not fit in memory") from None

    ids = [f"n{node}" for node in range(shape.nodes)]
    edges: list[tuple[str | None, str]] = [(None, node) for node in ids]
    edges += [
        (ids[up], ids[node]) for node, ups in enumerate(parents.tolist()) for up in ups if up >= 0
    ]
    settings = ",".join(f"{name}={value}" for name, value in vars(shape).items())
    return Corpus(
        inputs=x,
        labels=[[ids[leaf] for leaf in sorted({*row})] for row in np.split(drawn, starts[1:])],
        ids=[None] * shape.rows,
        places=[f"synthetic, row {row}" for row in range(shape.rows)],
        sources=[f"synthetic:{settings}"],
        test=np.arange(shape.rows) >= shape.rows - shape.rows // 4,
    ), Taxonomy(Hierarchy.from_edges(edges))


def _level_sizes(nodes: int, depth: int) -> np.ndarray:
    """About b, b², ... for the b at which they add up to `nodes`. They never shrink."""
    low, high = 1.0, math.pow(nodes, 1 / depth)
    powers = np.arange(1, depth + 1)
    for _ in range(60):
        middle = (low + high) / 2
        low, high = (middle, high) if np.sum(middle**powers) <= nodes else (low, middle)
    sizes = np.floor(low**powers + 1e-9).astype(int)
    sizes[depth - (nodes - sizes.sum()) :] += 1
    return sizes


def _random_hierarchy(shape: _Shape, random: Random) -> tuple[np.ndarray, np.ndarray]:
    """int[k, 2], each node's two parents, which are mostly the same one; and int[k], its depth."""
    sizes = _level_sizes(shape.nodes, shape.depth)
    levels = np.split(np.arange(shape.nodes), np.cumsum(sizes)[:-1])
    parents = np.full((shape.nodes, 2), -1)
    for above, level in itertools.pairwise(levels):
        count = max(len(above) - math.ceil(shape.ragged * len(above)), 1)
        inner = random.permutation(above)[:count]
        # Each of these gets one child, and the other children fall at random.
        first = np.sort(np.r_[np.arange(count), random.randint(count, size=len(level) - count)])
        offsets = random.randint(1, max(count, 2), len(level))
        second = (first + offsets * (random.random_sample(len(level)) < shape.dag)) % count
        parents[level] = inner[np.c_[first, second]]
    return parents, np.repeat(np.arange(1, shape.depth + 1), sizes)


def _features(
    leaves: np.ndarray, parents: np.ndarray, depths: np.ndarray, shape: _Shape, random: Random
) -> scipy.sparse.csr_array:
    """Rows from int[m, words], the leaf behind each word."""
    nodes = leaves.ravel()
    steps = random.randint(depths[nodes])
    for step in range(steps.max()):
        rising = np.flatnonzero(steps > step)
        nodes[rising] = parents[nodes[rising], random.randint(2, size=len(rising))]
    # Nodes share features only when there are too few to go round.
    slots = shape.nodes * _FEATURES_PER_NODE
    owned = random.permutation(max(slots, shape.features))[:slots] % shape.features
    columns = owned[
        nodes * _FEATURES_PER_NODE + random.randint(_FEATURES_PER_NODE, size=len(nodes))
    ]
    noisy = random.random_sample(len(nodes)) < shape.noise
    columns[noisy] = random.randint(shape.features, size=noisy.sum())

    index = np.int32 if len(columns) <= _LARGEST else np.int64
    starts = np.arange(shape.rows + 1, dtype=index) * shape.words
    x = scipy.sparse.csr_array(
        (np.ones(len(columns), np.float32), columns.astype(index), starts),
        (shape.rows, shape.features),
    )
    x.sum_duplicates()
    x.data /= np.repeat(np.sqrt(np.add.reduceat(x.data**2, x.indptr[:-1])), np.diff(x.indptr))
    return x
