"""A named data set as the arrays that the engine takes."""

import dataclasses
from typing import Any

import numpy as np

import hierjax
from hierjax.classifier.learner_input import LearnerInput, SupportRows
from hierjax.engine.storage import Features
from hierjax.features.fit import FeatureOptions, fit_featurizer
from hierjax.text.tfidf import VocabularyRules


@dataclasses.dataclass(frozen=True)
class Problem:
    """Features and label matrices. Under a kernel, x holds its values against the training rows."""

    tree: hierjax.Hierarchy
    x: Any
    y: np.ndarray
    x_test: Any
    y_test: np.ndarray
    is_kernel: bool = False

    def stored(self, x: Any) -> Features:
        """`x` or `x_test` as the engine stores it."""
        return hierjax.kernels.precomputed(x) if self.is_kernel else hierjax.as_features(x)

    def on_rows(self, rows: np.ndarray, y: np.ndarray) -> "Problem":
        """With these training rows, which may repeat, and these labels for them."""
        if not self.is_kernel:
            return dataclasses.replace(self, x=self.x[rows], y=y)
        return dataclasses.replace(
            self, x=self.x[np.ix_(rows, rows)], y=y, x_test=self.x_test[:, rows]
        )

    def describe(self) -> str:
        """Its sizes, in words."""
        inputs = "a kernel" if self.is_kernel else f"{self.features:,} features"
        return (
            f"{len(self.y):,} training rows, {len(self.y_test):,} test rows, "
            f"{len(self.tree):,} nodes, {inputs}"
        )

    @property
    def features(self) -> int:
        """The number of features that some training row has."""
        return int(np.count_nonzero((self.x != 0).sum(axis=0)))


def load_data(name: str, data_dir: str | None, rows: int | None) -> hierjax.datasets.Dataset:
    """A data set under its customary split, perhaps with only so many rows drawn from each side."""
    data = hierjax.datasets.load(name, data_dir=data_dir)

    def drawn(inputs: Any, y: np.ndarray) -> tuple[Any, np.ndarray]:
        kept = np.sort(np.random.default_rng(0).permutation(len(y))[:rows])
        return [inputs[at] for at in kept] if isinstance(inputs, list) else inputs[kept], y[kept]

    inputs, y = drawn(data.train_inputs, data.train_y)
    test_inputs, test_y = drawn(data.test_inputs, data.test_y)
    return dataclasses.replace(
        data, train_inputs=inputs, train_y=y, test_inputs=test_inputs, test_y=test_y
    )


def as_problem(data: hierjax.datasets.Dataset, **options: Any) -> Problem:
    """Learns the features on the training rows, with the options of `train` and a `constant`."""
    bias = options.pop("constant", 0.0)
    tree, asked = data.hierarchy, FeatureOptions(**options)
    featurizer, x = fit_featurizer(
        data.train_inputs, tree, data.train_y, asked, VocabularyRules(spell_rare=True)
    )
    x_test = featurizer.transform(featurizer.check(data.test_inputs))
    steps = LearnerInput(bias, support=SupportRows.fit(x, asked))
    x, x_test = steps.transform(x), steps.transform(x_test)
    return Problem(tree, x, data.train_y, x_test, data.test_y, steps.support is not None)
