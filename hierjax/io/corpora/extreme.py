"""The Extreme Classification Repository's form: LIBSVM under the line `rows features labels`."""

import itertools
import re
from collections.abc import Iterator, Sequence

import numpy as np

from hierjax import limits
from hierjax.errors import HierjaxError, counted
from hierjax.io.corpora.libsvm import looks_like_libsvm, pieces_of, rows_among
from hierjax.io.corpora.lines import placed_lines
from hierjax.io.corpus import Corpus
from hierjax.io.files import Text
from hierjax.labels.paths import written

_COUNT = "[0-9]{1,18}"
_COUNTS = re.compile(rf"\s*+{_COUNT}\s++{_COUNT}\s++{_COUNT}\s*+")
_ADVICE = "correct or remove that line"


def looks_like_extreme(lines: Sequence[str]) -> bool:
    """Whether a file's first lines are three counts, and then rows if anything."""
    if not lines or not _COUNTS.fullmatch(lines[0]):
        return False
    return len(lines) == 1 or looks_like_libsvm(lines[1:])


def extreme_pieces(text: Text, path: str, size: int | None) -> Iterator[Corpus]:
    """The rows, `in_pieces`, checked against the counts and as wide as those say."""
    lines = placed_lines(text.lines(), path)
    top, counts = next((at, line) for at, (_, line) in enumerate(lines, 1) if line.strip())
    rows, features, labels = map(int, counts.split())
    if features > limits.FEATURE_INDEX + 1:
        raise HierjaxError(
            f"{path}, line {top}: declares {features:,} features, and the limit is "
            f"{limits.FEATURE_INDEX + 1:,}"
        )
    # Where the count says so, a blank line is a row without labels and features.
    lines = itertools.islice(lines, rows) if text.last_line - top == rows else rows_among(lines)
    declared = f"{counted(features, 'feature')} and {counted(labels, 'label')}"
    found = 0
    for piece in pieces_of(lines, f"{path}: LIBSVM that declares {declared}", size):
        _check_features(piece, features)
        _check_labels(piece, labels)
        piece.inputs.resize(len(piece), max(features, piece.inputs.shape[1]))
        found += len(piece)
        yield piece
    if found != rows:
        raise HierjaxError(
            f"{path}: has {counted(found, 'row')}, but its first line declares {rows:,}; "
            f"{'it was cut short, or else ' * (found < rows)}{_ADVICE}"
        )


def _check_features(piece: Corpus, features: int) -> None:
    """An index may equal the count, since some files count from 1."""
    x = piece.inputs
    for entry in np.flatnonzero(x.indices > features)[:1]:
        place = piece.places[int(np.searchsorted(x.indptr, entry, side="right")) - 1]
        raise HierjaxError(
            f"{place}: has feature {x.indices[entry]}, but the first line declares "
            f"{features:,}; {_ADVICE}"
        )


def _check_labels(piece: Corpus, labels: int) -> None:
    for row, place in zip(piece.labels, piece.places, strict=True):
        for name in map(str, map(written, row)):
            if name.isdecimal() and float(name) > labels:
                raise HierjaxError(
                    f"{place}: has label {name:.60}, but the first line declares {labels:,}; "
                    f"{_ADVICE}"
                )
