"""Kaggle's files of the LSHTC challenge: LIBSVM under a heading, and test rows with their ids."""

import dataclasses
import re
from collections.abc import Iterator, Sequence

from hierjax.errors import HierjaxError, warn
from hierjax.io.corpora.libsvm import looks_like_libsvm, pieces_of, rows_among
from hierjax.io.corpora.lines import Line, first_lines, placed_lines
from hierjax.io.corpus import Corpus
from hierjax.io.files import Text
from hierjax.labels.paths import written

_HEADING = re.compile(r"\s*+(?P<id>id, ?)?data\s*+", re.I)
_TEST_ROW = re.compile(r"([0-9]{1,18}), ?0\s")
_ROWS_TO_TELL_IDS = 5
_UNKNOWN = ("0",)  # the label of every test row


def looks_like_lshtc(lines: Sequence[str]) -> bool:
    """Whether a file's first lines are rows under `Data` or `Id,Data`, or numbered test rows."""
    if lines and _HEADING.fullmatch(lines[0]):
        return looks_like_libsvm(lines[1:])
    return _are_numbered(lines) and looks_like_libsvm(lines)


def lshtc_pieces(text: Text, path: str, size: int | None) -> Iterator[Corpus]:
    """The rows, `in_pieces`. A test row has an id and no label."""
    start, lines = first_lines(text.head), placed_lines(text.lines(), path)
    if heading := _HEADING.fullmatch(start[0]):
        next(line for _, line in lines if line.strip())
        start = start[1:]
    if not (heading and heading["id"]):
        if not _are_numbered(start):
            return pieces_of(rows_among(lines), f"{path}: LSHTC", size)
        warn(
            f"{path}: the rows count up from {start[0].split(',')[0]} and all have the label 0, so "
            "they are read as LSHTC's test rows, with ids and no labels; a first line `Id,Data` "
            "confirms that, and a first line `# labels` denies it"
        )
    rows = map(_checked, rows_among(lines))
    return map(_with_ids, pieces_of(rows, f"{path}: LSHTC, with ids", size))


def _are_numbered(lines: Sequence[str]) -> bool:
    numbers = [int(match[1]) for match in map(_TEST_ROW.match, lines) if match]
    if len(numbers) < max(len(lines), _ROWS_TO_TELL_IDS):
        return False
    return numbers == [*range(numbers[0], numbers[0] + len(numbers))]


def _checked(row: Line) -> Line:
    if not re.match(r"\s*+[^\s,:#]++,", row[1]):
        raise HierjaxError(f"{row[0]}: expected an id and a comma, but found {row[1]!r:.60}")
    return row


def _with_ids(piece: Corpus) -> Corpus:
    return dataclasses.replace(
        piece,
        ids=[written(row[0]) for row in piece.labels],
        labels=[[] if labels == [_UNKNOWN] else labels for _, *labels in piece.labels],
    )
