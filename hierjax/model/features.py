"""Learning a pipeline from training rows."""

import dataclasses
from typing import Any

import numpy as np
import scipy.sparse

from hierjax.errors import HierjaxError, check_choice, listing
from hierjax.hierarchy.graph import Graph
from hierjax.hierarchy.passes import most_specific
from hierjax.model.pipeline import Pipeline, UsedColumns
from hierjax.model.support import Support
from hierjax.text import fit_tfidf, hierarchical_gain, information_gain, latent_basis
from hierjax.text.tfidf import Tfidf, unit_rows

TEXT_OPTIONS = ("abbreviations", "thesaurus", "stem", "word_ngrams", "char_ngrams")
KERNEL_OPTIONS = ("gamma", "degree", "offset")
OPTIONS = (*TEXT_OPTIONS, "features", "reduce", "kernel", *KERNEL_OPTIONS)

MERITS: dict[str, Any] = {
    "gain": lambda tree, x, y: information_gain(x, most_specific(tree, y)),
    "max_gain": lambda tree, x, y: information_gain(x, most_specific(tree, y), combine="max"),
    "hierarchical_gain": hierarchical_gain,
    "frequency": lambda tree, x, y: (x != 0).sum(axis=0),
}

# Rows of tf-idf have length 1. A larger constant slows the dual solvers and gains no accuracy.
_CONSTANT = 0.5


def fit_pipeline(
    inputs: Any, tree: Graph, y: np.ndarray, *, constant: float = _CONSTANT, **options: Any
) -> tuple[Pipeline, Any]:
    """A pipeline for inputs that have been through `as_inputs`, and what it makes of them.

    The options are those that `train` documents. One that is None keeps its default.
    """
    options = {name: value for name, value in options.items() if value is not None}
    of_text, of_kernel = (
        {name: options[name] for name in names if name in options}
        for names in (TEXT_OPTIONS, KERNEL_OPTIONS)
    )
    kernel = options.get("kernel")
    if of_kernel and kernel is None:
        raise HierjaxError(f"{listing(of_kernel)} needs a kernel")
    if kernel == "precomputed":
        if others := sorted(options.keys() - {"kernel"}):
            raise HierjaxError(f"a precomputed kernel cannot be used with {listing(others)}")
        encoder, x = _kernel_columns(inputs)
    else:
        encoder, x = _encoded(inputs, of_text)
    pipeline = Pipeline(encoder, constant)
    if options.keys() & {"features", "reduce"}:
        reduce, size = options.get("reduce", "gain"), options.get("features")
        pipeline, x = _reduced(pipeline, x, tree, y, reduce, size)
    if kernel is not None:
        pipeline = dataclasses.replace(pipeline, support=Support.of(kernel, x, of_kernel))
    return pipeline, pipeline.finished(x)


def _reduced(
    pipeline: Pipeline, x: Any, tree: Graph, y: np.ndarray, reduce: str, size: int | None
) -> tuple[Pipeline, Any]:
    """The pipeline and its encoded training rows, with at most so many features."""
    check_choice("reduce", reduce, [*MERITS, "lsa"])
    if not isinstance(size, int | np.integer) or size < 1:
        raise HierjaxError(f"features must say how many to keep, at least 1; got {size!r}")
    if reduce == "lsa":
        pipeline = dataclasses.replace(pipeline, basis=latent_basis(x, min(size, *x.shape)))
        return pipeline, pipeline.projected(x)
    kept = np.sort(np.argsort(-MERITS[reduce](tree, x, y), kind="stable")[:size])
    encoder = pipeline.encoder
    if isinstance(encoder, Tfidf):
        return dataclasses.replace(pipeline, encoder=encoder.keep(kept)), unit_rows(x[:, kept])
    encoder = UsedColumns(encoder.width, encoder.columns[kept])
    return dataclasses.replace(pipeline, encoder=encoder), x[:, kept]


def _encoded(inputs: Any, of_text: dict[str, Any]) -> tuple[Tfidf | UsedColumns, Any]:
    if isinstance(inputs, list):
        tfidf, x = fit_tfidf(inputs, **of_text)
        if not tfidf.words:
            raise HierjaxError("the texts have no words to learn from")
        return tfidf, x
    if of_text:
        raise HierjaxError(f"{listing(of_text)} is for texts, but the inputs are features")
    sparse = scipy.sparse.issparse(inputs)
    used = np.unique(inputs.indices) if sparse else np.flatnonzero(inputs.any(axis=0))
    encoder = UsedColumns(int(inputs.shape[1]), used.astype(np.int64))
    return encoder, encoder.transform(inputs)


def _kernel_columns(inputs: Any) -> tuple[Tfidf | UsedColumns, Any]:
    """LIBSVM's form of a kernel matrix has one more column, the first, with the rows' numbers."""
    rows, width = (0, -1) if isinstance(inputs, list) else inputs.shape
    if width - rows not in (0, 1):
        found = "texts" if width < 0 else f"{rows:,} rows of {width:,}"
        raise HierjaxError(
            f"a precomputed kernel needs a column for each training row; got {found}"
        )
    encoder = UsedColumns(width, np.arange(width - rows, width, dtype=np.int64))
    return encoder, encoder.transform(inputs)
