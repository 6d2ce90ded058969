"""What the default learner chooses on the training rows: terms, a learner, and rows to store.

Candidates are compared by the pooled average precision of their held-out scores. Terms and kernels
are tried by leave-one-out ridge regression on a sample, and learners by cross-validation.
"""

import dataclasses
import functools
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import jax
import numpy as np
import scipy.sparse

from hierjax import kernels
from hierjax.classifier.recipes import RECIPES
from hierjax.classifier.scorers import StoredRows
from hierjax.engine.fit import fit
from hierjax.engine.inputs import as_features
from hierjax.engine.predict import scores
from hierjax.engine.storage import Features
from hierjax.exemplars import (
    SCORE_NAMES,
    Products,
    Similarity,
    fit_exemplars,
    kernel_matrix,
    leave_one_out,
)
from hierjax.features.fit import TERM_OPTIONS, FeatureOptions, fit_sparse
from hierjax.hierarchy.graph import Graph
from hierjax.metrics.ranking import pooled_precision
from hierjax.training.config import AUTO_EPOCHS, Budget, TrainConfig
from hierjax.training.data import Choices, Examples, TrainingData
from hierjax.training.folds import held_out_folds
from hierjax.training.linear import fit_weighted_input, uses_term_weights

_LEAST_ROWS = 100  # on fewer, a choice would be chance, and the defaults stand
_MOST_TRIAL_NODES = 512

_TERM_STEPS = {"stem": "english", "word_ngrams": 2, "char_ngrams": [4]}
_TERM_PENALTIES = (1.0, 0.3)  # More terms make rows less alike, and then want less.
_LEAST_TERM_GAIN = 0.001  # for which more terms are worth their time

# H-SVM ranks worse than one of these on each of eight corpora, so it is not worth compiling.
_GRIDS = {"flat_svm": (0.15, 0.5, 1.5), "crf": (3.0, 10.0, 30.0)}
_WITHOUT_TRIALS = "hsvm", 1.0
_LEARNER_FOLDS, _LEARNER_SHARE = 2, 0.07  # the share is of the budget
_MOST_TRIAL_CELLS = 2_000_000
_ROWS_FOR_ONE_FOLD = 6000  # whose quarter tells the candidates apart

# Here gamma is relative to one over the mean of what it multiplies.
_KERNELS_FOR_SPARSE_ROWS = [Similarity("cosine"), Similarity("rbf", 1.0, penalty=0.3)]
_KERNELS_FOR_DENSE_ROWS = [
    Similarity("exponential", 1.0, unit=False, penalty=0.3),
    Similarity("exponential", 1.0, unit=True, penalty=0.3),
    Similarity("rbf", 1.0, unit=False, penalty=0.3),
    Similarity("rbf", 1.0, unit=True, penalty=0.3),
]
_KERNEL_FACTORS = {"penalty": 3.0, "gamma": 2.0}
_MOST_KERNEL_STEPS = 3
_LEAST_KERNEL_GAIN = 0.0005


def choose_features(inputs: Any, y: Any, weights: np.ndarray, config: TrainConfig) -> Choices:
    """Values for the `FeatureOptions` that the user left open."""
    if isinstance(inputs, list):
        return _choose_terms(inputs, y, weights, config)
    is_table = scipy.sparse.issparse(inputs) and inputs.nnz > inputs.shape[0] * inputs.shape[1] / 2
    is_settled = config.features.given("scale", "kernel", "hash_features")
    return Choices({"scale": True} if is_table and not is_settled else {})


def _choose_terms(texts: list[str], y: Any, weights: np.ndarray, config: TrainConfig) -> Choices:
    """Tries stems, pairs of words and substrings in turn, and keeps each that helps."""
    given, budget = config.features.given(*TERM_OPTIONS), _budget(config)
    steps = {name: value for name, value in _TERM_STEPS.items() if name not in given}
    if sum(map(len, texts)) > budget.characters:
        steps.pop("char_ngrams", None)
    if len(texts) < _LEAST_ROWS or not steps or given.get("word_ngrams") == 0:
        return Choices()
    rows, trials = _sample(len(texts), budget.trial_rows, config.seed), _Trials("terms")
    sample, labels = [texts[row] for row in rows], y[rows].toarray()

    def merit(options: dict[str, Any]) -> float:
        _, terms = fit_sparse(sample, FeatureOptions(**given, **options), count_unknown=True)
        x, *targets = Examples(terms, labels, weights[rows]).merged()
        problem, kernel = _RidgeProblem(*targets), kernel_matrix(Similarity(), x)
        return max(
            trials.judge(options | {"penalty": penalty}, *problem.outcome(kernel.copy(), penalty))
            for penalty in _TERM_PENALTIES
        )

    chosen: dict[str, Any] = {}
    best = merit(chosen)
    for name, value in steps.items():
        if (found := merit(chosen | {name: value})) > best + _LEAST_TERM_GAIN:
            chosen, best = chosen | {name: value}, found
    return Choices(chosen, trials.record)


def choose_learner(data: TrainingData, config: TrainConfig) -> Choices:
    """A learner, and its c unless that is given. The values of c are tried under `vmap`."""
    budget, c, nodes = _budget(config), config.settings.get("c"), len(data.tree)
    grids = _GRIDS if c is None else dict.fromkeys(_GRIDS, (c,))
    passes = _LEARNER_FOLDS * AUTO_EPOCHS * sum(map(len, grids.values()))
    affordable = len(data) * budget.passes(_LEARNER_SHARE, data.x, nodes) / passes
    rows = _sample(len(data), int(min(affordable, _MOST_TRIAL_CELLS / nodes)), config.seed)
    if len(rows) < 2 * _LEAST_ROWS:
        return Choices({"learner": _WITHOUT_TRIALS[0], "c": _WITHOUT_TRIALS[1] if c is None else c})

    def features(training: np.ndarray) -> Features:
        if uses_term_weights(data, config):
            steps = fit_weighted_input(data.examples, training, budget)
            return as_features(steps.transform(data.x[rows]))
        steps, x = data.for_learner
        return kernels.precomputed(x[np.ix_(rows, rows)]) if steps.support else as_features(x[rows])

    sample, key = data.examples.take(rows), jax.random.key(config.seed)
    folds = held_out_folds(
        sample, config.seed, 1 if len(rows) >= _ROWS_FOR_ONE_FOLD else _LEARNER_FOLDS
    )
    found: dict[str, list[np.ndarray]] = {name: [] for name in grids}
    for fold in folds:
        is_training = ~np.isin(np.arange(len(rows)), fold)
        problem = features(rows[is_training]), sample.y, sample.weights * is_training, key
        for name, grid in grids.items():
            confidences = _confidences(name, data.tree, np.array(grid, np.float32), *problem)
            found[name].append(np.asarray(confidences)[:, fold])
    truth, trials = sample.y[np.concatenate(folds)], _Trials("learner")
    merits = {
        (name, c): trials.judge({"learner": name, "c": c}, truth, confidences)
        for name, grid in grids.items()
        for c, confidences in zip(grid, np.concatenate(found[name], axis=1), strict=True)
    }
    name, c = max(merits, key=merits.__getitem__)
    return Choices({"learner": name, "c": c}, trials.record)


def with_chosen_learner(config: TrainConfig, choices: Choices) -> TrainConfig:
    """The config of the learner that auto chose. It runs a few epochs, unless told otherwise."""
    epochs = AUTO_EPOCHS if config.epochs is None and config.tol is None else config.epochs
    learner, settings = choices.chosen["learner"], {"c": choices.chosen["c"]}
    return dataclasses.replace(
        config, learner=learner, settings=settings, epochs=epochs, progress=False
    )


@functools.partial(jax.jit, static_argnames="name")
def _confidences(
    name: str, tree: Graph, grid: Any, x: Features, y: Any, weights: Any, key: jax.Array
) -> jax.Array:
    """float[values of c, m, k]: the named learner's confidences, after training with each c."""

    def with_c(c: jax.Array) -> jax.Array:
        learner = RECIPES[name].factory(tree, c=c)
        params = fit(learner, x, y, epochs=AUTO_EPOCHS, key=key, weights=weights).params
        return learner.confidence(learner, scores(learner, params, x))

    return jax.vmap(with_c)(grid)


def start_storing_rows(
    data: TrainingData, config: TrainConfig, folds: list[np.ndarray]
) -> Future[tuple[StoredRows, np.ndarray, Choices]] | None:
    """Fits the stored rows in a second thread. Under a kernel of the user's, there are none.

    The learner is compiled and trained on one core, which leaves the others to this work. The
    result has the scores of the folds' rows too, as if each were not stored.
    """
    if data.options.kernel is not None:
        return None
    thread = ThreadPoolExecutor(1)
    future = thread.submit(_store_rows, data.examples, np.concatenate(folds), config)
    thread.shutdown(wait=False)
    return future


def _store_rows(
    examples: Examples, held_out: np.ndarray, config: TrainConfig
) -> tuple[StoredRows, np.ndarray, Choices]:
    trials = _Trials("kernel")
    similarity = _choose_kernel(examples, config, trials)
    x, weights, masses = examples.merged()
    kept = rows_to_store(masses, _budget(config), config.seed)
    exemplars, left_out = fit_exemplars(similarity, x[kept], weights[kept], masses[kept])
    groups = examples.groups[held_out]
    is_stored = np.isin(groups, kept)
    found = np.empty((len(held_out), examples.y.shape[1], len(SCORE_NAMES)), np.float32)
    found[is_stored] = left_out[np.searchsorted(kept, groups[is_stored])]
    others = np.flatnonzero(~is_stored)
    for block in np.split(others, range(1024, len(others), 1024)) if len(others) else ():
        found[block] = exemplars.scores(examples.x[held_out[block]])
    choices = Choices(_described(similarity), trials.record, rows_left_out=len(kept) < len(weights))
    return StoredRows(exemplars), found, choices


def rows_to_store(masses: Any, budget: Budget, seed: int) -> np.ndarray:
    """As many rows as the budget allows. One with a rare node is the likelier to be kept."""
    has = scipy.sparse.csr_array(masses > 0)
    rarity = has @ (1 / np.maximum(has.sum(axis=0), 1)) + 1 / has.shape[0]
    waits = np.random.default_rng(seed).exponential(size=len(rarity)) / np.sqrt(rarity)
    return np.sort(np.argsort(waits, kind="stable")[: budget.stored_rows(masses.shape[1])])


def _choose_kernel(examples: Examples, config: TrainConfig, trials: "_Trials") -> Similarity:
    """The best kind of kernel; then its penalty and its gamma move for as long as that helps."""
    rows = _sample(len(examples), _budget(config).trial_rows, config.seed)
    x, *targets = examples.take(rows).merged()
    stored, problem = Products(x), _RidgeProblem(*targets)
    products, norms = stored.of(x), stored.squared_norms

    def scaled(similarity: Similarity) -> Similarity:
        if similarity.kernel == "cosine":
            return similarity
        typical = float(similarity.separation(products.copy(), norms, norms).mean())
        return dataclasses.replace(similarity, gamma=_rounded(similarity.gamma / (typical or 1)))

    @functools.cache
    def merit(similarity: Similarity) -> float:
        kernel = similarity.of(products.copy(), norms, norms)
        return trials.judge(_described(similarity), *problem.outcome(kernel, similarity.penalty))

    kinds = _KERNELS_FOR_SPARSE_ROWS if scipy.sparse.issparse(x) else _KERNELS_FOR_DENSE_ROWS
    if len(norms) < _LEAST_ROWS:
        return scaled(kinds[0])
    best = max(map(scaled, kinds), key=merit)
    for name in ["penalty"] if best.kernel == "cosine" else ["penalty", "gamma", "penalty"]:
        for factor in (_KERNEL_FACTORS[name], 1 / _KERNEL_FACTORS[name]):
            for _ in range(_MOST_KERNEL_STEPS):
                change: dict[str, Any] = {name: _rounded(getattr(best, name) * factor)}
                moved = dataclasses.replace(best, **change)
                if not merit(moved) > merit(best) + _LEAST_KERNEL_GAIN:
                    break
                best = moved
    return best


def _described(similarity: Similarity) -> dict[str, Any]:
    """A kernel of the stored rows, under the keys that `Model.settings` has for it."""
    return {
        "kernel": similarity.kernel,
        "gamma": similarity.gamma,
        "unit": similarity.unit,
        "penalty": similarity.penalty,
    }


@dataclasses.dataclass(frozen=True, eq=False)
class _Trials:
    """The candidates of one stage, each with its pooled average precision."""

    stage: str
    record: list[dict[str, Any]] = dataclasses.field(default_factory=list)

    def judge(self, candidate: dict[str, Any], truth: np.ndarray, found: np.ndarray) -> float:
        """Records and returns the merit of a candidate's held-out scores."""
        merit = pooled_precision(truth, found)
        self.record.append({"stage": self.stage, **candidate, "average_precision": round(merit, 4)})
        return merit


class _RidgeProblem:
    """The commonest nodes of some distinct rows, on which to try kernels."""

    def __init__(self, weights: np.ndarray, masses: Any) -> None:
        nodes = np.argsort(-masses.sum(axis=0), kind="stable")[:_MOST_TRIAL_NODES]
        self.weights = weights.astype(np.float32)
        self.targets = (masses[:, nodes].toarray() / weights[:, None]).astype(np.float32)

    def outcome(self, kernel: np.ndarray, penalty: float) -> tuple[np.ndarray, np.ndarray]:
        """The truth, and each row's prediction from the others. The kernel is overwritten."""
        return self.targets >= 0.5, leave_one_out(kernel, self.targets, penalty / self.weights)[1]


def _budget(config: TrainConfig) -> Budget:
    return config.budget or Budget()


def _sample(rows: int, most: int, seed: int) -> np.ndarray:
    return np.sort(np.random.default_rng(seed).permutation(rows)[:most])


def _rounded(value: float) -> float:
    return float(f"{value:.3g}")
