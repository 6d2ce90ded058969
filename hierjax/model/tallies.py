"""Learning the features and the labels of rows that go by in pieces."""

import collections
import dataclasses
import itertools
from collections.abc import Hashable
from typing import Any, Protocol

import numpy as np
import scipy.sparse

from hierjax.errors import HierjaxError, listing
from hierjax.io.corpus import Corpus, Occurrences
from hierjax.labels.space import LabelSpace, Taxonomy, learn_counted_labels
from hierjax.model.pipeline import Encoder, UsedColumns
from hierjax.model.prepared import check_labelled, unlabelled
from hierjax.model.spool import with_width
from hierjax.text.analysis import Analysis
from hierjax.text.hashing import HashedColumns, HashedTally, checked_size
from hierjax.text.tfidf import TermTally, count_terms


class Tally(Protocol):
    """Learns an encoder in one pass, and leaves rows that it can encode without their inputs."""

    def add(self, inputs: Any, /) -> scipy.sparse.csr_array:
        """Notes these inputs, and returns them as raw rows."""

    def finish(self) -> Encoder:
        """The encoder for all that was added."""

    def encoded(self, rows: scipy.sparse.csr_array, /) -> scipy.sparse.csr_array:
        """After `finish`: what the encoder would make of those rows' inputs."""


def tally_for(is_text: bool, hash_features: int | None = None, **of_text: Any) -> Tally:
    """The options are those of `train`."""
    size = None if hash_features is None else checked_size(hash_features)
    if is_text:
        analysis = Analysis.of(**of_text)
        return TermTally(analysis) if size is None else HashedTally(analysis, size)
    if of_text:
        raise HierjaxError(f"{listing(of_text)} is for texts, but the inputs are features")
    return _ColumnTally() if size is None else _Folding(HashedColumns(size))


class _ColumnTally:
    def __init__(self) -> None:
        self._used = UsedColumns(1, np.zeros(0, np.int64))

    def add(self, x: Any) -> scipy.sparse.csr_array:
        width = max(self._used.width, int(x.shape[1]))
        self._used = UsedColumns(width, np.union1d(self._used.columns, x.indices))
        return x

    def finish(self) -> UsedColumns:
        return self._used

    def encoded(self, rows: scipy.sparse.csr_array) -> scipy.sparse.csr_array:
        return self._used.transform(with_width(rows, self._used.width))


@dataclasses.dataclass(frozen=True)
class _Folding:
    """Hashed columns have nothing to learn."""

    encoder: HashedColumns

    def add(self, x: Any) -> scipy.sparse.csr_array:
        return self.encoder.transform(x)

    def finish(self) -> HashedColumns:
        return self.encoder

    def encoded(self, rows: scipy.sparse.csr_array) -> scipy.sparse.csr_array:
        return with_width(rows, self.encoder.size)


class LabelTally:
    """The same for labels. It keeps each spelling once, with its count and its first place."""

    def __init__(self) -> None:
        self._numbers: dict[Hashable, int] = {}
        self._places: list[str] = []
        self._counts: collections.Counter[Hashable] = collections.Counter()
        self._unlabelled = Occurrences()

    def add(self, piece: Corpus) -> scipy.sparse.csr_array:
        """Notes the piece's labels, and returns them with a column for each spelling."""
        rows = list(zip(piece.labels, piece.places, strict=True))
        for row, place in rows:
            for label in row:
                if self._numbers.setdefault(label, len(self._numbers)) == len(self._places):
                    self._places.append(place)
        self._counts.update(itertools.chain.from_iterable(piece.labels))
        unlabelled(piece.labels, piece.places, self._unlabelled)
        return count_terms(piece.labels, lambda row: map(self._numbers.__getitem__, row))

    def finish(self, taxonomy: Taxonomy | None, separator: str | None) -> LabelSpace:
        """The label space that `prepare` learns from the same rows, with its warnings."""
        check_labelled(self._unlabelled, bool(self._numbers))
        places = dict(zip(self._numbers, self._places, strict=True))
        space = learn_counted_labels(self._counts, places, taxonomy, separator)
        self._nodes = space.sparse([[label] for label in self._numbers], self._places)
        return space

    def encoded(self, rows: scipy.sparse.csr_array) -> scipy.sparse.csr_array:
        """After `finish`: CSR bool[m, k], closed under ancestors."""
        return (with_width(rows, len(self._numbers)).astype(bool) @ self._nodes).sorted_indices()
