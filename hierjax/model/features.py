"""Learning a pipeline from training rows."""

import dataclasses
from typing import Any

import numpy as np
import scipy.sparse

from hierjax.errors import HierjaxError, check_choice, listing
from hierjax.features.table import TableEncoder, fit_table
from hierjax.hierarchy.graph import Graph
from hierjax.hierarchy.passes import most_specific
from hierjax.io.frame import Frame
from hierjax.model.arguments import as_matrix, is_free_text, only_texts
from hierjax.model.embedded import Embedded, fit_embedded
from hierjax.model.pipeline import REST, Encoder, Pipeline, UsedColumns
from hierjax.model.support import Support
from hierjax.text import hierarchical_gain, information_gain, latent_basis
from hierjax.text.analysis import Analysis
from hierjax.text.hashing import Hashed, HashedColumns, HashedTally, checked_size
from hierjax.text.tfidf import Tfidf, fit_terms, unit_rows

TEXT_OPTIONS = ("abbreviations", "thesaurus", "stem", "word_ngrams", "char_ngrams", "encoder")
KERNEL_OPTIONS = ("gamma", "degree", "offset")
OPTIONS = (*TEXT_OPTIONS, "hash_features", "scale", "features", "reduce", "kernel", *KERNEL_OPTIONS)

MERITS: dict[str, Any] = {
    "gain": lambda tree, x, y: information_gain(x, most_specific(tree, y)),
    "max_gain": lambda tree, x, y: information_gain(x, most_specific(tree, y), combine="max"),
    "hierarchical_gain": hierarchical_gain,
    "frequency": lambda tree, x, y: (x != 0).sum(axis=0),
}

# Rows of tf-idf have length 1. A larger constant slows the dual solvers and gains no accuracy.
CONSTANT = 0.5
_MOST_CELLS_TO_SCALE = 1 << 29


def fit_pipeline(inputs: Any, tree: Graph, y: np.ndarray, **options: Any) -> tuple[Pipeline, Any]:
    """A pipeline for inputs that have been through `as_inputs`, and what it makes of them.

    The options are those that `train` documents. One that is None keeps its default.
    """
    pipeline, x = fit_encoding(inputs, tree, y, **options)
    return pipeline, pipeline.finished(x)


def texts_or_features(inputs: Any, options: dict[str, Any]) -> Any:
    """The inputs, but as a list if they are a table of one column that stands for texts."""
    for_text = any(options.get(name) is not None for name in TEXT_OPTIONS)
    if isinstance(inputs, Frame) and (for_text or is_free_text(inputs)):
        return only_texts(inputs) or inputs
    return inputs


def fit_encoding(
    inputs: Any,
    tree: Graph,
    y: np.ndarray,
    *,
    constant: float = CONSTANT,
    is_open: bool = False,
    **options: Any,
) -> tuple[Pipeline, Any]:
    """`fit_pipeline`, with the rows left unfinished.

    `is_open` asks for a first column with the length of whatever a new sparse row has that no
    training row had. Calibration needs that; see `Tfidf`. Reduced features do without.
    """
    options = {name: value for name, value in options.items() if value is not None}
    of_text, of_kernel = (
        {name: options[name] for name in names if name in options}
        for names in (TEXT_OPTIONS, KERNEL_OPTIONS)
    )
    kernel, scale = options.get("kernel"), options.pop("scale", None)
    if not isinstance(scale, bool | np.bool_ | None):
        raise HierjaxError(f"scale must be True or False; got {scale!r}")
    inputs = texts_or_features(inputs, options)
    if of_kernel and kernel is None:
        raise HierjaxError(f"{listing(of_kernel)} needs a kernel")
    if kernel == "precomputed":
        if others := sorted(options.keys() - {"kernel"}) + ["scale"] * bool(scale):
            raise HierjaxError(f"a precomputed kernel cannot be used with {listing(others)}")
        encoder, x = _kernel_columns(inputs)
    elif "hash_features" in options:
        encoder, x = _hashed(inputs, of_text, scale, checked_size(options["hash_features"]))
    else:
        is_open = is_open and not options.keys() & {"features", "reduce"}
        encoder, x = _encoded(inputs, of_text, scale, is_open)
    pipeline = Pipeline(encoder, constant)
    if options.keys() & {"features", "reduce"}:
        reduce, size = options.get("reduce", "gain"), options.get("features")
        pipeline, x = _reduced(pipeline, x, tree, y, reduce, size)
    if kernel is not None:
        pipeline = dataclasses.replace(pipeline, support=Support.of(kernel, x, of_kernel))
    return pipeline, x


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
    encoder = pipeline.encoder
    if isinstance(encoder, Hashed):
        raise HierjaxError(
            "hashed features have no terms to choose from; lower hash_features, or use reduce='lsa'"
        )
    if isinstance(encoder, Embedded):
        if encoder.tfidf is None:
            raise HierjaxError("an embedding alone has no terms to choose from; use reduce='lsa'")
        merits = MERITS[reduce](tree, x[:, : len(encoder.tfidf.words)], y)
        kept = np.sort(np.argsort(-merits, kind="stable")[:size])
        return dataclasses.replace(pipeline, encoder=encoder.keep(kept)), encoder.cut(x, kept)
    scale = encoder.scale if isinstance(encoder, TableEncoder) else None
    # A centred feature is hardly ever 0, so it counts as present where it is above its mean.
    merits = MERITS[reduce](tree, x if scale is None else x > 0, y)
    kept = np.sort(np.argsort(-merits, kind="stable")[:size])
    encoder, x = encoder.keep(kept), x[:, kept]
    if isinstance(encoder, Tfidf):
        x = unit_rows(x)
    elif isinstance(encoder, TableEncoder) and scale is not None and x.size:
        length = float(np.linalg.norm(x)) / len(x) ** 0.5
        encoder, x = dataclasses.replace(encoder, scale=scale[kept] / length), x / length
    return dataclasses.replace(pipeline, encoder=encoder), x


def _encoded(
    inputs: Any, of_text: dict[str, Any], scale: Any, is_open: bool
) -> tuple[Encoder, Any]:
    if isinstance(inputs, list):
        if scale:
            raise HierjaxError("'scale' is for tables and matrices, but the inputs are texts")
        if "encoder" in of_text:
            return fit_embedded(inputs, is_open=is_open, **of_text)
        tfidf, x = fit_terms(inputs, is_open=is_open, **of_text)
        if not tfidf.words:
            raise HierjaxError("the texts have no words to learn from")
        return tfidf, x
    _refuse_for_features(of_text)
    if not scipy.sparse.issparse(inputs):
        return fit_table(inputs, scale=scale is None or bool(scale))
    if scale:
        if inputs.shape[0] * inputs.shape[1] > _MOST_CELLS_TO_SCALE:
            raise HierjaxError(
                f"scaling would make {inputs.shape[0]:,} sparse rows of {inputs.shape[1]:,} "
                "features dense, which is too large; leave out 'scale'"
            )
        return fit_table(inputs.toarray(), scale=True)
    used = np.unique(inputs.indices).astype(np.int64)
    encoder = UsedColumns(int(inputs.shape[1]), np.append(REST, used) if is_open else used)
    return encoder, encoder.transform(inputs)


def _hashed(inputs: Any, of_text: dict[str, Any], scale: Any, size: int) -> tuple[Encoder, Any]:
    if scale:
        raise HierjaxError("hash_features cannot be used with 'scale'")
    if isinstance(inputs, list):
        if "encoder" in of_text:
            raise HierjaxError("hash_features cannot be used with 'encoder'")
        tally = HashedTally(Analysis.of(**of_text), size)
        counts = tally.add(inputs)
        return tally.finish(), tally.encoded(counts)
    _refuse_for_features(of_text)
    if not scipy.sparse.issparse(inputs):
        raise HierjaxError("hash_features is for texts and sparse rows, but the inputs are dense")
    encoder = HashedColumns(size)
    return encoder, encoder.transform(inputs)


def _refuse_for_features(of_text: dict[str, Any]) -> None:
    if of_text:
        raise HierjaxError(f"{listing(of_text)} is for texts, but the inputs are features")


def _kernel_columns(inputs: Any) -> tuple[Encoder, Any]:
    """LIBSVM's form of a kernel matrix has one more column, the first, with the rows' numbers."""
    rows, width = (0, -1) if isinstance(inputs, list) else inputs.shape
    if width - rows not in (0, 1):
        found = "texts" if width < 0 else f"{rows:,} rows of {width:,}"
        raise HierjaxError(
            f"a precomputed kernel needs a column for each training row; got {found}"
        )
    encoder = UsedColumns(width, np.arange(width - rows, width, dtype=np.int64))
    return encoder, encoder.transform(as_matrix(inputs))
