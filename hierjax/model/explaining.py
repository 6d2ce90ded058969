"""Which words or features stand behind a node, and behind one prediction."""

import dataclasses
import re
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import scipy.sparse

from hierjax.errors import HierjaxError
from hierjax.features.table import TableEncoder
from hierjax.hierarchy.row_blocks import dense
from hierjax.model.parts import Parts, log_odds
from hierjax.text.analysis import tokens
from hierjax.text.hashing import Hashed, HashedColumns
from hierjax.text.tfidf import UNKNOWN


def top_features(parts: Parts, node: int, top: int) -> dict[str, float]:
    """The features with the highest linear weights for the node. In a table, of either sign."""
    names = _feature_names(parts)
    weights = _weights(parts, node)
    if parts.pipeline.basis is not None:
        weights = parts.pipeline.basis @ weights
    if parts.pipeline.takes_text:  # Substrings and embeddings mean little to a reader.
        is_word = np.array([not re.match(r"#|embedding \d+$", name) for name in names])
        weights = weights * is_word if is_word.any() else weights
    sizes = abs(weights) if isinstance(parts.pipeline.encoder, TableEncoder) else weights
    order = np.argsort(-sizes, kind="stable")[:top]
    return {names[at]: float(weights[at]) for at in order if sizes[at] > 0}


def effects(parts: Parts, row: Any, nodes: Sequence[int], top: int) -> list[dict[str, float]]:
    """For each node, how far its score falls without each word or feature of one row.

    A probability is scored by its log-odds. The largest effects of either sign are kept.
    """
    pipeline = parts.pipeline
    blocks: Iterator[Any]
    if pipeline.takes_text:
        names = [*dict.fromkeys(tokens(row[0]))]
        blocks = (
            pipeline.encoded([_without(row[0], word) for word in [None, *names][at]])
            for at in parts.blocks(len(names) + 1)
        )
    elif isinstance(pipeline.encoder, HashedColumns):
        x = scipy.sparse.csr_array(row)
        names = [f"feature {at}" for at in x.indices]
        blocks = _without_each(parts, x, pipeline.encoded)
    else:
        x = scipy.sparse.csr_array(pipeline.encoder.transform(row))
        names = [_feature_names(parts)[at] for at in x.indices]
        blocks = _without_each(parts, x, pipeline.projected)
    scores = np.concatenate([parts.judge(block)[1][:, nodes] for block in blocks])
    scores = log_odds(scores) if parts.has_probabilities else np.nan_to_num(scores, neginf=0)
    found = []
    for falls in (scores[0] - scores[1:]).T:
        kept = sorted(np.argsort(-abs(falls), kind="stable")[:top], key=lambda at: -falls[at])
        found.append({names[at]: float(falls[at]) for at in kept if abs(falls[at]) > 1e-4})
        found[-1].pop(UNKNOWN, None)
    return found


def _weights(parts: Parts, node: int) -> np.ndarray:
    """For each encoded feature. Under a kernel, those of the linear one with equal coefficients."""
    pipeline, stored = parts.pipeline, parts.exemplars
    if stored is not None and scipy.sparse.issparse(stored.rows):
        return stored.rows.T @ stored.coefficients[:, node]
    learner, params = parts.fitted.learner(parts.labels.hierarchy), parts.fitted.params
    products = np.vstack([params.weights[:, : learner.width], np.zeros(learner.width, np.float32)])
    scores = np.asarray(learner.read_out(learner, products, params.survey)[:, node])
    weights = scores[:-1] - scores[-1] if np.isfinite(scores[-1]) else np.zeros(len(scores) - 1)
    return weights[:-1] if pipeline.support is None else pipeline.support.rows.T @ weights


def _feature_names(parts: Parts) -> Sequence[str]:
    support = parts.pipeline.support
    if support is not None and support.rows is None:
        raise HierjaxError("a model on a precomputed kernel has no features to explain it by")
    if isinstance(parts.pipeline.encoder, Hashed):
        raise HierjaxError(
            "a model with hashed features keeps no names for them, so it cannot list those of a "
            "node; explain a text or a row instead"
        )
    return dataclasses.replace(parts.pipeline, basis=None).feature_names or ()


def _without(text: str, word: str | None) -> str:
    text = unicodedata.normalize("NFKC", text).casefold()
    if word is None:
        return text
    shorter, found = re.subn(rf"(?<!\w){re.escape(word)}(?!\w)", " ", text)
    return shorter if found else text.replace(word, " ")  # in a script without spaces


def _without_each(parts: Parts, x: Any, encode: Callable) -> Iterator[Any]:
    """One row as it is, and then with each of its values at 0, which is a scaled column's mean."""
    for at in parts.blocks(x.nnz + 1):
        dropped = np.arange(-1, x.nnz)[at]
        copies = x[np.zeros(len(dropped), int)]
        copies.data[(copies.indptr[:-1] + dropped)[dropped >= 0]] = 0
        copies = encode(copies)
        yield dense(copies) if parts.pipeline.is_dense else copies
