"""Featurizers for texts: tf-idf of terms, hashed terms, and a pretrained embedding."""

import dataclasses
import functools
import zlib
from collections.abc import Sequence
from typing import Any

import numpy as np
import scipy.sparse

from hierjax.errors import HierjaxError
from hierjax.features.featurizer import Choose, Featurizer
from hierjax.io.corpus import TEXTS
from hierjax.text.analysis import Analysis
from hierjax.text.embedding import Embedder
from hierjax.text.familiarity import CutFinder, familiarity
from hierjax.text.tfidf import (
    Tfidf,
    VocabularyCounter,
    count_terms,
    inverse_frequencies,
    unit_rows,
    weighed,
)

_NO_WORDS = "the texts have no words to learn from"


@dataclasses.dataclass(frozen=True, eq=False)
class Terms(Featurizer):
    """Tf-idf, with a feature for each term of a vocabulary."""

    tfidf: Tfidf
    input_kind = TEXTS

    @property
    def width(self) -> int:
        return len(self.tfidf.words)

    @property
    def names(self) -> Sequence[str]:
        return self.tfidf.words

    def transform(self, inputs: Sequence[str]) -> scipy.sparse.csr_array:
        return self.tfidf.transform(inputs)

    def read(self, inputs: Sequence[str]) -> tuple[scipy.sparse.csr_array, np.ndarray]:
        return self.tfidf.read(inputs)

    def extend(self, inputs: Sequence[str], earlier_rows: int) -> tuple["Terms", np.ndarray]:
        tfidf = self.tfidf.extended(inputs, earlier_rows)
        return Terms(tfidf), tfidf.columns_of(self.tfidf.words)

    def select(self, x: Any, choose: Choose) -> tuple["Terms", Any]:
        kept = choose(x)
        return Terms(self.tfidf.keep(kept)), unit_rows(x[:, kept])


class TermCounter(VocabularyCounter):
    """The `FeatureCounter` for `Terms`."""

    def finish(self) -> Terms:
        if not (terms := Terms(self.vocabulary())).width:
            raise HierjaxError(_NO_WORDS)
        return terms


@dataclasses.dataclass(frozen=True, eq=False)
class HashedTerms(Featurizer):
    """Tf-idf in which a term's column is the CRC-32 of its UTF-8, modulo the number of columns.

    A term that training did not have counts like any other. Saved models depend on these rules.
    `least_familiarity` is as in `Tfidf`.
    """

    idf: np.ndarray
    analysis: Analysis = dataclasses.field(default_factory=Analysis)
    least_familiarity: float | None = None
    input_kind = TEXTS

    @property
    def width(self) -> int:
        return len(self.idf)

    def transform(self, inputs: Sequence[str]) -> scipy.sparse.csr_array:
        return weighed(_hashed_counts(inputs, self.analysis, self.width), self.idf)

    def read(self, inputs: Sequence[str]) -> tuple[scipy.sparse.csr_array, np.ndarray]:
        x = self.transform(inputs)
        if self.least_familiarity is None:
            return x, np.zeros(len(inputs), bool)
        columns, places = np.unique(x.indices, return_inverse=True)
        used = scipy.sparse.csr_array((x.data, places, x.indptr), (len(inputs), len(columns)))
        found = familiarity(used, self._is_known[columns], np.ones(len(columns)))
        return x, found <= self.least_familiarity

    def extend(self, inputs: Sequence[str], earlier_rows: int) -> tuple["HashedTerms", np.ndarray]:
        """The columns stay. Those that get their first rows get an idf, and so become known."""
        counts = _hashed_counts(inputs, self.analysis, self.width)
        rows_with = np.bincount(counts.indices, minlength=self.width)
        idf = inverse_frequencies(earlier_rows + len(inputs), rows_with)
        idf = np.minimum(idf, np.nextafter(self.idf.max(), np.float32(1)))
        idf = np.where(self._is_known | (rows_with == 0), self.idf, idf)
        return dataclasses.replace(self, idf=idf), np.arange(self.width)

    @functools.cached_property
    def _is_known(self) -> np.ndarray:
        """The columns that no training row had share the highest idf."""
        return (self.idf < self.idf.max()) | (self.idf == self.idf.min())


class HashedTermCounter:
    """The `FeatureCounter` for `HashedTerms`. Its memory does not grow with the texts."""

    def __init__(self, analysis: Analysis, width: int) -> None:
        self._analysis, self._rows, self._frequencies = analysis, 0, np.zeros(width, np.int64)
        self._sample = CutFinder()

    def add(self, texts: Sequence[str]) -> scipy.sparse.csr_array:
        counts = _hashed_counts(texts, self._analysis, len(self._frequencies))
        np.add.at(self._frequencies, counts.indices, 1)
        self._rows += len(texts)
        self._sample.add(counts)
        return counts

    def finish(self) -> HashedTerms:
        if not self._frequencies.any():
            raise HierjaxError(_NO_WORDS)
        self._idf = inverse_frequencies(self._rows, self._frequencies)
        cut = self._sample.cut(self._frequencies > 1, np.ones(len(self._idf), bool))
        return HashedTerms(self._idf, self._analysis, cut)

    def transform(self, counts: scipy.sparse.csr_array) -> scipy.sparse.csr_array:
        counts.resize(counts.shape[0], len(self._idf))
        return weighed(counts, self._idf)


def _hashed_counts(texts: Sequence[str], analysis: Analysis, width: int) -> scipy.sparse.csr_array:
    counts = count_terms(analysis.numbered(texts, lambda term: zlib.crc32(term.encode()) % width))
    counts.resize(len(texts), width)
    return counts


@dataclasses.dataclass(frozen=True, eq=False)
class Embeddings(Featurizer):
    """A pretrained encoder's vector, alone or after the terms.

    The two blocks have equal length, and a row has length 1.
    """

    embedder: Embedder
    terms: Terms | None
    input_kind = TEXTS

    @property
    def width(self) -> int:
        return (self.terms.width if self.terms else 0) + self.embedder.size

    @property
    def names(self) -> list[str]:
        terms = self.terms.names if self.terms else ()
        return [*terms, *(f"embedding {at}" for at in range(self.embedder.size))]

    @property
    def is_dense(self) -> bool:
        return self.terms is None

    def transform(self, inputs: Sequence[str]) -> Any:
        vectors = self.embedder.transform(inputs)
        return side_by_side(self.terms.transform(inputs), vectors) if self.terms else vectors

    def extend(self, inputs: Sequence[str], earlier_rows: int) -> tuple["Embeddings", np.ndarray]:
        if self.terms is None:
            return self, np.arange(self.width)
        terms, moved = self.terms.extend(inputs, earlier_rows)
        vectors = terms.width + np.arange(self.embedder.size)
        return Embeddings(self.embedder, terms), np.concatenate([moved, vectors])

    def select(self, x: Any, choose: Choose) -> tuple["Embeddings", Any]:
        """Chooses among the terms, and keeps the whole embedding."""
        if self.terms is None:
            raise HierjaxError("an embedding alone has no terms to choose from; use reduce='lsa'")
        terms, kept = self.terms.select(x[:, : self.terms.width], choose)
        vectors = unit_rows(x[:, self.terms.width :])
        return Embeddings(self.embedder, terms), side_by_side(kept, vectors)


def side_by_side(terms: Any, vectors: Any) -> scipy.sparse.csr_array:
    """Joins the features of terms with those of an embedding, in rows of length 1."""
    return unit_rows(scipy.sparse.hstack([terms, scipy.sparse.csr_array(vectors)], format="csr"))
