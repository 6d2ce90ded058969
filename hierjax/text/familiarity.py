"""Whether a text is like the training texts at all, by the share of its words that those have."""

from typing import Any

import numpy as np

_HIGHEST_CUT = 0.6
_QUANTILE, _MARGIN = 0.005, 0.8
_FEW_ROWS = 10  # So many say little about the least familiar text to come, and halve the cut.
_ROWS_OF_A_PIECE, _MOST_ROWS = 2000, 20_000


def familiarity(counts: Any, known: np.ndarray, is_word: np.ndarray) -> np.ndarray:
    """float[m]: (known words + 1) / (words + 1), and 0 for a row without any known term.

    The ones spare a short text with a new name in it. Each word of a row counts once.

    Args:
        counts: CSR [m, terms].
        known, is_word: [terms], from 0 to 1.
    """
    rows, size = np.repeat(np.arange(counts.shape[0]), np.diff(counts.indptr)), counts.shape[0]
    kinds = known, is_word, known * is_word
    terms, words, known_words = (np.bincount(rows, each[counts.indices], size) for each in kinds)
    return (terms > 0) * (known_words + 1) / (words + 1)


class CutFinder:
    """Keeps a sample of the training rows' counts, to learn how unfamiliar such a text can be."""

    def __init__(self) -> None:
        self._pieces: list[Any] = []

    def add(self, counts: Any) -> None:
        """Notes some of these rows."""
        if sum(piece.shape[0] for piece in self._pieces) < _MOST_ROWS:
            rows = np.flatnonzero(np.diff(counts.indptr))
            self._pieces.append(counts[rows[:: max(len(rows) // _ROWS_OF_A_PIECE, 1)]])

    def cut(self, shared: np.ndarray, is_word: np.ndarray) -> float:
        """The familiarity at or below which a text is unfamiliar. Nearly no training text is.

        `shared` marks the terms that several texts have, and so each would know from the others.
        """
        for piece in self._pieces:
            piece.resize(piece.shape[0], len(shared))
        found = np.concatenate([familiarity(piece, shared, is_word) for piece in self._pieces])
        if not len(found):
            return 0.0
        least = min(_MARGIN * float(np.quantile(found, _QUANTILE)), _HIGHEST_CUT)
        return round(least * len(found) / (len(found) + _FEW_ROWS), 4)
