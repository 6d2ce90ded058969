"""The estimator."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from hierjax.hierarchy.named import Hierarchy
from hierjax.hierarchy.passes import child_sums, close, most_specific
from hierjax.io.files import PathLike
from hierjax.io.taxonomies.read import read_taxonomy
from hierjax.labels.space import LabelSpace, Rows, fit_labels
from hierjax.model.train import train
from hierjax.sklearn.forms import LEVELS, Form, as_column
from hierjax.sklearn.scoring import scorer

_ONE_PATH = ("single", "optional", "levels")


class HierarchicalClassifier(ClassifierMixin, BaseEstimator):
    """`hierjax.train` as an estimator. X is texts, a DataFrame, or a dense or sparse matrix.

    y is a list of labels for each row; a string for each row, with `;` between labels; a table of
    strings with a column for each level; or an indicator matrix. `predict` answers in the same form
    and type. If every row of y is one label or one path, so is every prediction.

    The arguments are those of `train`, with `random_state` for its seed, and `settings` for any
    others, such as `{"stem": "english"}`. With `optimize=None`, a named learner decides by its own
    rule and trains several times as fast, but only a CRF then has `predict_proba`.

    Attributes:
        model_: the `hierjax.Model`.
        classes_: the label of each column of `predict_proba`.

    >>> texts = ["the tap drips", "a pipe drips", "the fuse blew", "a socket sparks"]
    >>> labels = ["Water: Leak", "Water: Leak", "Power: Fuse", "Power"]
    >>> HierarchicalClassifier().fit(texts, labels).predict(["my tap drips"])
    ['Water: Leak']
    """

    def __init__(
        self,
        hierarchy: Hierarchy | PathLike | None = None,
        *,
        learner: str = "auto",
        optimize: str | None = "balanced",
        min_confidence: float | None = None,
        c: float | None = None,
        budget: float | None = None,
        epochs: int | None = None,
        tol: float | None = None,
        path_separator: str | None = None,
        random_state: int | np.random.RandomState | None = 0,
        settings: dict[str, Any] | None = None,
    ) -> None:
        self.hierarchy = hierarchy
        self.learner = learner
        self.optimize = optimize
        self.min_confidence = min_confidence
        self.c = c
        self.budget = budget
        self.epochs = epochs
        self.tol = tol
        self.path_separator = path_separator
        self.random_state = random_state
        self.settings = settings

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Trains anew."""
        arguments = {name: value for name, value in self.get_params().items() if value is not None}
        seed = arguments.pop("random_state", 0)
        seed = seed.randint(2**31) if isinstance(seed, np.random.RandomState) else seed
        arguments |= arguments.pop("settings", {}) | {"seed": seed}
        tree, y = arguments.get("hierarchy"), as_column(y)
        if tree is not None and not isinstance(tree, Hierarchy):
            tree = read_taxonomy(tree).hierarchy
        form = Form.of(y, tree)
        if form.kind == "levels":
            arguments["path_separator"] = LEVELS
        elif form.kind == "indicator" and tree is None:
            tree = arguments["hierarchy"] = self._hierarchy_of_columns(form, y)
        rows = form.read(y, tree)
        arguments.setdefault("progress", False)
        self.model_ = train(X, rows, weights=sample_weight, **arguments)
        self._form, self._ends = form, np.zeros(0, int)
        return self._noting(X, rows)

    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """`fit` at first, and then `Model.update`. Labels may be new, so `classes` is unused."""
        if not hasattr(self, "model_"):
            return self.fit(X, y, sample_weight)
        rows = self._rows(y)
        self.model_.update(X, rows, weights=sample_weight)
        sizes = {"single": {1}, "optional": {0, 1}}.get(self._form.kind)
        if sizes and {*map(len, rows)} - sizes:
            self._form = Form.of(as_column(y), self.model_.hierarchy)
        return self._noting(X, rows)

    def predict(self, X: Any) -> Any:
        """Labels in the form and type of y."""
        check_is_fitted(self)
        on, confidence = self.model_.classifier.rank_all(self.model_._checked(X))
        if self._form.kind in _ONE_PATH:
            has_one = on.any(axis=1, keepdims=True) | (self._form.kind != "optional")
            on = self._likeliest_path(on, confidence) & has_one
        return self._form.written(self._space, on, self._nodes, X)

    def predict_proba(self, X: Any) -> np.ndarray:
        """float[m, classes]: each node's own probability. A row need not sum to 1."""
        check_is_fitted(self)
        return self.model_.probabilities(X)[:, self._nodes]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Micro-F1 over all nodes."""
        return scorer("micro_f1")(self, X, y, sample_weight)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.string = tags.input_tags.sparse = tags.input_tags.allow_nan = True
        tags.target_tags.multi_output = tags.classifier_tags.multi_label = True
        if not hasattr(self, "model_"):
            # Given a classifier and `cv=3`, scikit-learn stratifies, and refuses lists of labels.
            tags.estimator_type = None
        return tags

    @property
    def _space(self) -> LabelSpace:
        return self.model_.classifier.labels

    def _rows(self, y: Any) -> Rows:
        form = self._form if self._form.kind in ("indicator", "levels") else None
        tree, y = self.model_.hierarchy, as_column(y)
        return (form or Form.of(y, tree)).read(y, tree)

    def _hierarchy_of_columns(self, form: Form, y: Any) -> Hierarchy:
        if names := form.columns():
            return fit_labels([names], ["y"], None, self.path_separator).hierarchy
        return Hierarchy.from_parents([-1] * (len(y[0]) if isinstance(y, list) else y.shape[1]))

    def _noting(self, X: Any, rows: Rows) -> Self:
        space, names = self._space, self._form.columns()
        self._nodes = np.arange(len(space.hierarchy))
        if names:
            self._nodes = np.array([*map(space.column_by_any_name, names)])
        self.classes_ = np.array(names or space.spellings)
        if self._form.kind == "single":  # scikit-learn takes such classes to be sorted.
            self.classes_, self._nodes = np.unique(self.classes_, return_index=True)
        if self._form.kind in _ONE_PATH:
            labels = {label for row in rows for label in row}
            ends = np.fromiter(map(space.column_by_any_name, labels), int)
            self._ends = np.union1d(self._ends, ends)
        if getattr(X, "ndim", 1) == 2:
            self.n_features_in_ = X.shape[1]
        return self

    def _likeliest_path(self, on: np.ndarray, confidence: np.ndarray) -> np.ndarray:
        """To one of the nodes at which a training row ends, but no further than is sure enough."""
        tree, classifier = self.model_.hierarchy, self.model_.classifier
        if classifier.has_probabilities:
            merit = confidence - child_sums(tree, confidence)
        else:
            ranks = np.argsort(np.argsort(confidence, axis=1), axis=1) / len(tree)
            merit = most_specific(tree, on) + ranks
        end = self._ends[np.argmax(merit[:, self._ends], axis=1)]
        for _ in range(np.max(tree.depths) if classifier.min_confidence else 0):
            is_unsure = confidence[np.arange(len(end)), end] < classifier.min_confidence
            end = np.where(is_unsure & (tree.parents[end] >= 0), tree.parents[end], end)
        return np.asarray(close(tree, end[:, None] == np.arange(len(tree))))
