"""Making room in a pipeline for the terms or columns that further rows bring."""

import dataclasses
from typing import Any

import numpy as np
import scipy.sparse

from hierjax.model.embedded import Embedded
from hierjax.model.pipeline import Pipeline, UsedColumns
from hierjax.text.tfidf import Tfidf


def grown(pipeline: Pipeline, inputs: Any, earlier_rows: int) -> tuple[Pipeline, np.ndarray]:
    """The wider pipeline, and where its earlier features now are. Tables and projections stay."""
    encoder, columns = pipeline.encoder, np.arange(pipeline.features - 1)
    if pipeline.basis is not None:
        return pipeline, columns
    if isinstance(encoder, Tfidf):
        encoder = encoder.extended(inputs, earlier_rows)
    elif isinstance(encoder, Embedded) and encoder.tfidf is not None:
        terms = encoder.tfidf.extended(inputs, earlier_rows)
        columns[len(encoder.tfidf.words) :] += len(terms.words) - len(encoder.tfidf.words)
        encoder = Embedded(terms, encoder.embedder)
    elif isinstance(encoder, UsedColumns) and inputs.shape[1] == encoder.width:
        used = np.union1d(encoder.columns, inputs.nonzero()[1])
        encoder, columns = UsedColumns(encoder.width, used), np.searchsorted(used, encoder.columns)
    return dataclasses.replace(pipeline, encoder=encoder), columns


def moved(x: Any, columns: np.ndarray, width: int) -> Any:
    """Earlier rows among the wider features. Dense ones never gain any."""
    if not scipy.sparse.issparse(x):
        return x
    return scipy.sparse.csr_array((x.data, columns[x.indices], x.indptr), (x.shape[0], width))
