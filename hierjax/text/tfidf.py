"""Sublinear tf-idf, with rows of unit length."""

import collections
import dataclasses
import functools
import itertools
from collections.abc import Callable, Iterable, Sequence

import numpy as np
import scipy.sparse

from hierjax.text.tokens import tokens

# A small corpus cannot spare the words that it has only once.
_ROWS_TO_DROP_SINGLE_WORDS = 1000


@dataclasses.dataclass(frozen=True, eq=False)
class Tfidf:
    """A vocabulary and its idf = 1 + ln((1 + m) / (1 + df)). A word weighs (1 + ln tf) idf."""

    words: Sequence[str]
    idf: np.ndarray

    def transform(self, texts: Sequence[str]) -> scipy.sparse.csr_array:
        """The texts' vectors. Unknown words are ignored, and a text without others is all zeros."""
        unknown = len(self.words)
        counts = _count(
            texts, lambda words: map(self._columns.get, words, itertools.repeat(unknown))
        )
        counts.resize(len(texts), unknown)
        return self._weigh(counts)

    @functools.cached_property
    def _columns(self) -> dict[str, int]:
        return {word: column for column, word in enumerate(self.words)}

    def _weigh(self, x: scipy.sparse.csr_array) -> scipy.sparse.csr_array:
        x.data = (1 + np.log(x.data)) * self.idf[x.indices]
        rows = np.repeat(np.arange(x.shape[0]), np.diff(x.indptr))
        x.data /= np.sqrt(np.bincount(rows, x.data**2))[rows]
        return x


def fit_tfidf(texts: Sequence[str]) -> tuple[Tfidf, scipy.sparse.csr_array]:
    """Learns a vocabulary from the texts, and returns it with their vectors."""
    columns: dict[str, int] = collections.defaultdict(itertools.count().__next__)
    counts = _count(texts, lambda words: map(columns.__getitem__, words))
    frequencies = np.bincount(counts.indices, minlength=len(columns))
    least = 2 if len(texts) >= _ROWS_TO_DROP_SINGLE_WORDS else 1
    # Common words come first, so that the weights most often read lie together in memory.
    kept = np.argsort(-frequencies, kind="stable")[: np.count_nonzero(frequencies >= least)]
    idf = 1 + np.log((1 + len(texts)) / (1 + frequencies[kept]))
    words = list(columns)
    tfidf = Tfidf([words[column] for column in kept], idf.astype(np.float32))
    return tfidf, tfidf._weigh(counts[:, kept].sorted_indices())


def _count(
    texts: Sequence[str], columns_of: Callable[[list[str]], Iterable[int]]
) -> scipy.sparse.csr_array:
    columns: list[int] = []
    starts = [0]
    for text in texts:
        columns += columns_of(tokens(text))
        starts.append(len(columns))
    indices = np.array(columns, np.int32)
    counts = scipy.sparse.csr_array(
        (np.ones(len(indices), np.float32), indices, starts),
        shape=(len(texts), indices.max(initial=0) + 1),
    )
    counts.sum_duplicates()
    return counts
