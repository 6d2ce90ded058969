"""The front door: from texts and labels to a model."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import numpy as np

from hierjax.errors import HierjaxError, counted, warn
from hierjax.hierarchy.named import Hierarchy
from hierjax.io.corpus import Columns
from hierjax.io.files import PathLike
from hierjax.io.read import Taxonomy, read_taxonomy
from hierjax.model.arguments import as_inputs, as_label_rows, count_rows, row_numbers
from hierjax.model.features import OPTIONS, fit_pipeline
from hierjax.model.fitting import fit_named
from hierjax.model.labels import LabelSpace, Rows, learn_labels
from hierjax.model.model import Model
from hierjax.model.pipeline import Pipeline
from hierjax.model.recipes import DEFAULT
from hierjax.model.saving import Parts

_ROWS_TO_EXPECT_REPEATS = 20


def train(
    inputs: Any,
    labels: Any,
    *,
    hierarchy: Hierarchy | PathLike | None = None,
    learner: str | None = None,
    seed: int = 0,
    epochs: int | None = None,
    tol: float | None = None,
    path_separator: str | None = None,
    progress: bool = True,
    **settings: Any,
) -> Model:
    """Trains a model on texts, a table or a feature matrix.

    Args:
        inputs: a text for each row, a pandas DataFrame of numbers and categories, or a dense or
            sparse matrix [m, d]. A dense one may have NaN for missing values.
        labels: for each row, a list of labels or one string with `;` between them. A label is a
            path such as `A: B`, or the id or name of a node of `hierarchy`. With a hierarchy, an
            indicator matrix will do too.
        hierarchy: a `Hierarchy`, or an edge list or OBO file. By default the labels' paths.
        learner: a name such as "hm3" or "multihieron". The default may improve between releases.
        seed: for the order of the rows. The same seed gives the same model.
        epochs, tol: as in `fit`. Without either, each learner has a suitable stopping rule.
        path_separator: what stands between the levels of a path. By default `:` or `>`.
        progress: show a progress bar, if standard error is a terminal.
        **settings: for the learner's factory, such as `c` or `loss`, and for the features:
            abbreviations, thesaurus, stem, word_ngrams, char_ngrams: as in `text.fit_tfidf`.
            encoder: a pretrained ONNX encoder's Hugging Face name or folder, to add embeddings.
            scale: whether to centre and scale columns. By default, of tables and dense matrices.
            features: how many to keep.
            reduce: how to get there: "gain", "max_gain", "hierarchical_gain", "frequency" or "lsa".
            kernel: "linear", "polynomial", "rbf", "exponential", "precomputed", or a JAX function
                of two vectors.
            gamma, degree, offset: of the kernel. By default gamma suits the scale of the rows.

    >>> texts = ["the tap drips", "a pipe drips", "the fuse blew", "a socket sparks"]
    >>> model = train(texts, ["Water: Leak", "Water: Leak", "Power: Fuse", "Power"])
    >>> model.predict(["my tap drips"])
    [['Water: Leak']]
    """
    if isinstance(hierarchy, Hierarchy):
        taxonomy: Taxonomy | None = Taxonomy(hierarchy)
    else:
        taxonomy = None if hierarchy is None else read_taxonomy(hierarchy)
    inputs = as_inputs(inputs)
    rows = as_label_rows(labels, count_rows(inputs), taxonomy.hierarchy if taxonomy else None)
    options = {name: settings.pop(name, None) for name in OPTIONS}
    data = prepare(inputs, rows, row_numbers(rows), taxonomy, path_separator, **options)
    return data.train(learner, seed=seed, epochs=epochs, tol=tol, progress=progress, **settings)


@dataclasses.dataclass(frozen=True, eq=False)
class Prepared:
    """Training rows as arrays, with what made them so. Several learners can share them."""

    labels: LabelSpace
    pipeline: Pipeline
    x: Any
    y: np.ndarray
    columns: Columns = dataclasses.field(default_factory=Columns)

    def train(self, learner: str | None, **options: Any) -> Model:
        """Trains the learner with this name, or else the default one."""
        name = DEFAULT if learner is None else learner
        tree, pipeline = self.labels.hierarchy.graph, self.pipeline
        is_kernel = pipeline.support is not None
        fitted = fit_named(name, tree, self.x, self.y, is_kernel=is_kernel, **options)
        if is_kernel:
            kept, fitted = fitted.without_idle_rows()
            pipeline = pipeline.with_support_rows(kept)
        return Model(Parts(self.labels, pipeline, fitted, self.columns))


def prepare(
    inputs: Any,
    rows: Rows,
    places: Sequence[str],
    taxonomy: Taxonomy | None,
    separator: str | None,
    **options: Any,
) -> Prepared:
    """Learns the labels and the features of the training rows."""
    unlabelled = [place for place, row in zip(places, rows, strict=True) if not row]
    if len(unlabelled) == len(rows):
        raise HierjaxError(f"no row has a label, from {places[0]} on")
    if unlabelled:
        warn(
            f"{counted(len(unlabelled), 'row')} without a label, the first at {unlabelled[0]}, "
            "will be learnt as belonging to no class"
        )
    space = learn_labels(rows, places, taxonomy, separator)
    y = space.encode(rows, places)
    if len(y) >= _ROWS_TO_EXPECT_REPEATS and y.sum(axis=0).max() == 1:
        warn("no label occurs twice, so there is little to learn; are these ids?")
    return Prepared(space, *fit_pipeline(inputs, space.hierarchy.graph, y, **options), y)
