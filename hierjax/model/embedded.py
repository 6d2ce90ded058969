"""Texts as a pretrained embedding, alone or after their tf-idf."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import numpy as np
import scipy.sparse

from hierjax.errors import HierjaxError, listing
from hierjax.text.embedding import Embedder
from hierjax.text.tfidf import Tfidf, fit_terms, unit_rows


@dataclasses.dataclass(frozen=True, eq=False)
class Embedded:
    """The two blocks have equal length, and a row has length 1."""

    tfidf: Tfidf | None
    embedder: Embedder

    @property
    def feature_names(self) -> list[str]:
        """The terms, and then `embedding 0` and so on."""
        terms = self.tfidf.words if self.tfidf else ()
        return [*terms, *(f"embedding {at}" for at in range(self.embedder.size))]

    def transform(self, texts: Sequence[str]) -> Any:
        """CSR with tf-idf, and dense without."""
        vectors = self.embedder.transform(texts)
        return _joined(self.tfidf.transform(texts), vectors) if self.tfidf else vectors

    def keep(self, terms: np.ndarray) -> "Embedded":
        """With only some of the terms, and the whole embedding."""
        return Embedded(self.tfidf.keep(terms) if self.tfidf else None, self.embedder)

    def cut(self, x: Any, terms: np.ndarray) -> Any:
        """What `keep(terms)` would make of the texts of x, without embedding them again."""
        return _joined(unit_rows(x[:, terms]), unit_rows(x[:, -self.embedder.size :]))


def fit_embedded(
    texts: Sequence[str], encoder: Any, is_open: bool = False, **of_text: Any
) -> tuple[Embedded, Any]:
    """The encoder and the texts' vectors. The other options are those of `fit_terms`."""
    if of_text.get("word_ngrams") == 0 and not of_text.get("char_ngrams"):
        if others := sorted(of_text.keys() - {"word_ngrams", "char_ngrams"}):
            raise HierjaxError(f"{listing(others)} is for terms, but word_ngrams=0 leaves none")
        alone = Embedded(None, Embedder.named(encoder))
        return alone, alone.transform(texts)
    tfidf, x = fit_terms(texts, is_open=is_open, **of_text)
    embedder = Embedder.named(encoder)
    return Embedded(tfidf, embedder), _joined(x, embedder.transform(texts))


def _joined(terms: Any, vectors: Any) -> Any:
    return unit_rows(scipy.sparse.hstack([terms, scipy.sparse.csr_array(vectors)], format="csr"))
