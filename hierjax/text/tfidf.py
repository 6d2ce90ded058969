"""Sublinear tf-idf, with rows of unit length."""

import array
import collections
import dataclasses
import functools
import itertools
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
import scipy.sparse

from hierjax.text.analysis import Abbreviations, Analysis, Thesaurus

# A small corpus cannot spare the words that it has only once.
_ROWS_TO_DROP_SINGLE_WORDS = 1000
_MOST_TERMS_TO_KEEP_ALL = 250_000
UNKNOWN = ""


@dataclasses.dataclass(frozen=True, eq=False)
class Tfidf:
    """A vocabulary and its idf = 1 + ln((1 + m) / (1 + df)). A word weighs (1 + ln tf) idf.

    A vocabulary may count unknown terms. It then has every training term, and first `UNKNOWN`,
    whose column holds the length of all other terms. So a new text is like a held-out one, whose
    own terms count in its length. Without that, new texts look more like the training texts than
    those do like each other.
    """

    words: Sequence[str]
    idf: np.ndarray
    analysis: Analysis = dataclasses.field(default_factory=Analysis)

    @property
    def counts_unknown_terms(self) -> bool:
        """Whether unknown words have a column."""
        return UNKNOWN in self.words[:1]

    def transform(self, texts: Sequence[str]) -> scipy.sparse.csr_array:
        """The texts' vectors as CSR [m, words]. Unknown words are ignored, unless they count."""
        if self.counts_unknown_terms:
            return self._with_unknown(texts)
        unknown = len(self.words)
        counts = count_terms(
            map(self.analysis.terms, texts),
            lambda words: map(self._columns.get, words, itertools.repeat(unknown)),
        )
        counts.resize(len(texts), unknown)
        return weighed(counts, self.idf)

    def keep(self, columns: np.ndarray) -> "Tfidf":
        """A vocabulary of only these words. Rows then have length 1 over those."""
        return Tfidf([self.words[at] for at in columns], self.idf[columns], self.analysis)

    def extended(self, texts: Sequence[str], earlier_rows: int) -> "Tfidf":
        """A vocabulary with the new words of further texts at its end. The old idf stays."""
        rows = earlier_rows + len(texts)
        terms = (term for text in texts for term in dict.fromkeys(self.analysis.terms(text)))
        counts = collections.Counter(term for term in terms if term not in self._columns)
        least = 1 if self.counts_unknown_terms else _least_rows(len(texts))
        new = {word: count for word, count in counts.items() if count >= least}
        idf = inverse_frequencies(rows, np.array([*new.values()]))
        return Tfidf([*self.words, *new], np.concatenate([self.idf, idf]), self.analysis)

    @functools.cached_property
    def _columns(self) -> dict[str, int]:
        return {word: column for column, word in enumerate(self.words)}

    def _with_unknown(self, texts: Sequence[str]) -> scipy.sparse.csr_array:
        known, find = len(self.words), self._columns.get
        others: dict[str, int] = collections.defaultdict(itertools.count(known).__next__)
        x = count_terms(
            map(self.analysis.terms, texts), lambda words: (find(w) or others[w] for w in words)
        )
        columns = np.where(x.indices < known, x.indices, 0)
        x.data = (1 + np.log(x.data)) * self.idf[columns]
        return unit_rows(with_rest(x, columns, known))


def weighed(counts: scipy.sparse.csr_array, idf: np.ndarray) -> scipy.sparse.csr_array:
    """Turns counts into tf-idf with rows of length 1, in place."""
    counts.data = (1 + np.log(counts.data)) * idf[counts.indices]
    return unit_rows(counts)


def unit_rows(x: Any) -> Any:
    """Scales the rows of a dense or CSR matrix to length 1, in place. Rows of zeros stay."""
    if not scipy.sparse.issparse(x):
        lengths = np.linalg.norm(x, axis=1, keepdims=True)
        return np.divide(x, lengths, out=x, where=lengths > 0)
    rows = np.repeat(np.arange(x.shape[0]), np.diff(x.indptr))
    x.data /= np.sqrt(np.bincount(rows, x.data**2))[rows]
    return x


def with_rest(x: Any, columns: np.ndarray, width: int) -> scipy.sparse.csr_array:
    """CSR x with its entries moved to these columns. Those for column 0 give their length."""
    rows = np.repeat(np.arange(x.shape[0]), np.diff(x.indptr))
    values = np.where(columns == 0, np.square(x.data, dtype=float), x.data)
    moved = scipy.sparse.csr_array((values, (rows, columns)), (x.shape[0], width))
    np.sqrt(moved.data, out=moved.data, where=moved.indices == 0)
    return moved.astype(np.float32)


def fit_tfidf(
    texts: Sequence[str],
    *,
    abbreviations: Abbreviations | None = None,
    thesaurus: Thesaurus | None = None,
    stem: str | None = None,
    word_ngrams: int = 1,
    char_ngrams: int | Sequence[int] = (),
) -> tuple[Tfidf, scipy.sparse.csr_array]:
    """Learns a vocabulary. Returns it, with `words` and `transform(texts)`, and the texts' vectors.

    Args:
        texts: the training texts.
        abbreviations: a file, or a mapping from abbreviations to their expansions.
        thesaurus: a file, or a mapping from preferred terms to their synonyms.
        stem: a language, such as "english", or "none".
        word_ngrams: the most adjacent words in a term; 0 leaves only the substrings.
        char_ngrams: the lengths of the substrings that are terms too.
    """
    counter = VocabularyCounter(
        Analysis.of(abbreviations, thesaurus, stem, word_ngrams, char_ngrams)
    )
    counts = counter.add(texts)
    return counter.vocabulary(), counter.transform(counts)


class VocabularyCounter:
    """Learns a vocabulary from texts that come in pieces, and tokenises each only once.

    With `count_unknown`, the vocabulary counts unknown terms, unless it would be too large.
    """

    def __init__(self, analysis: Analysis, count_unknown: bool = False) -> None:
        self._analysis, self._count_unknown = analysis, count_unknown
        self._columns: dict[str, int] = collections.defaultdict(itertools.count().__next__)
        self._rows, self._frequencies = 0, np.zeros(0, np.int64)

    def add(self, texts: Sequence[str]) -> scipy.sparse.csr_array:
        """Counts these texts. Returns their counts, in columns that only `transform` knows."""
        find = self._columns.__getitem__
        counts = count_terms(map(self._analysis.terms, texts), lambda words: map(find, words))
        frequencies = np.bincount(counts.indices, minlength=len(self._columns))
        frequencies[: len(self._frequencies)] += self._frequencies
        self._rows, self._frequencies = self._rows + len(texts), frequencies
        return counts

    def vocabulary(self) -> Tfidf:
        """The vocabulary of all that was added. Call it once."""
        columns, frequencies = self._columns, self._frequencies
        keeps_all = self._count_unknown and 0 < len(columns) <= _MOST_TERMS_TO_KEEP_ALL
        least = 1 if keeps_all else _least_rows(self._rows)
        # Common words come first, so that the weights most often read lie together in memory.
        kept = np.argsort(-frequencies, kind="stable")[: np.count_nonzero(frequencies >= least)]
        if keeps_all:
            kept, frequencies = np.append(columns[UNKNOWN], kept), np.append(frequencies, 1)
        words = list(columns)
        columns.clear()  # The dropped terms are often most of them.
        self._width, self._kept = len(words), kept
        self._idf = inverse_frequencies(self._rows, frequencies[kept])
        return Tfidf([words[column] for column in kept], self._idf, self._analysis)

    def transform(self, counts: scipy.sparse.csr_array) -> scipy.sparse.csr_array:
        """After `vocabulary`: the vectors of rows that `add` returned, which it overwrites."""
        counts.resize(counts.shape[0], self._width)
        return weighed(counts[:, self._kept].sorted_indices(), self._idf)


def _least_rows(rows: int) -> int:
    return 2 if rows >= _ROWS_TO_DROP_SINGLE_WORDS else 1


def inverse_frequencies(rows: int, frequencies: np.ndarray) -> np.ndarray:
    """The idf of terms that so many of the rows have."""
    return (1 + np.log((1 + rows) / (1 + frequencies))).astype(np.float32)


def count_terms(
    rows: Iterable[list], columns_of: Callable[[list], Iterable[int]]
) -> scipy.sparse.csr_array:
    """How often each row has each column, up to the last that any has."""
    columns, starts = array.array("i"), [0]
    for terms in rows:
        columns.fromlist([*columns_of(terms)])
        starts.append(len(columns))
    indices = np.array(columns, np.int32)
    counts = scipy.sparse.csr_array(
        (np.ones(len(indices), np.float32), indices, starts),
        shape=(len(starts) - 1, indices.max(initial=0) + 1),
    )
    counts.sum_duplicates()
    return counts
