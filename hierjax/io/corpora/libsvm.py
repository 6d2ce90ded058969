"""LIBSVM's multi-label format, `label,label index:value index:value`, and two of its variants."""

import dataclasses
import itertools
import re
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import scipy.sparse

from hierjax import limits
from hierjax.engine.inputs import LARGEST_VALUE
from hierjax.errors import HierjaxError, counted, warn
from hierjax.io.cells import Blank
from hierjax.io.columns import Columns
from hierjax.io.corpus import Corpus, Example, in_pieces, line_pieces
from hierjax.io.files import Line, Text, first_lines, mostly, placed_lines
from hierjax.labels.paths import written

_FIRST_FEATURE = re.compile(r"(?:^|\s)(?:qid:\d|-?\d++:)")
_SOME_PAIRS = re.compile(r"(?:\s*+(?:qid|\d++):[-+.\deEnaif]++)++\s*+")
_EMPTY_ROW = " "  # how a row with neither labels nor features is written


def looks_like_libsvm(lines: Sequence[str]) -> bool:
    """Whether most of a file's first lines are labels and features."""
    lines = [line for raw in lines if (line := _uncommented(raw).strip())]
    return mostly(_has_features, [line for line in lines if ":" in line or " " in line] or lines)


def libsvm_pieces(text: Text, path: str, columns: Columns, size: int | None) -> Iterator[Corpus]:
    """A LIBSVM file's rows, `in_pieces`. Each piece is only as wide as its own rows.

    An index is used as the column, so files may count from 0 or from 1.
    """
    return _pieces(_rows(text, path, columns), f"{path}: LIBSVM", size)


def _rows(text: Text, path: str, columns: Columns, *, has_heading: bool = False) -> Iterator[Line]:
    """The lines that are no comments. A blank one is a row only for prediction."""
    lines = enumerate(placed_lines(text.lines(), path), 1)
    if has_heading:
        next(line for _, (_, line) in lines if line.strip())
    for number, (place, line) in lines:
        is_kept_blank = not columns.need_labels and number < text.last_line and not line.strip()
        if is_kept_blank or line == _EMPTY_ROW or line.lstrip()[:1] not in "#":
            yield place, line


def _pieces(rows: Iterable[Line], source: str, size: int | None) -> Iterator[Corpus]:
    """Parses these rows, `in_pieces`. The source says how their file was understood."""
    for piece in line_pieces(rows, _parse_row, source, size):
        pairs = [*zip(piece.places, piece.inputs, strict=True)]
        yield dataclasses.replace(piece, inputs=_read_pairs(pairs))


def _uncommented(line: str) -> str:
    return re.split(r"(?:^|\s)#", line, maxsplit=1)[0] if "#" in line else line


def _halves(line: str) -> tuple[list[str], str]:
    """The names of the labels, and the features as they are written."""
    first = _FIRST_FEATURE.search(line)
    end = first.start() if first else len(line)
    return [*filter(None, map(str.strip, line[:end].split(",")))], line[end:]


def _has_features(line: str) -> bool:
    names, pairs = _halves(line)
    is_prose = re.search(r'[\s"]', joined := "".join(names)) and re.search(r"[^\d\s]", joined)
    return bool(_SOME_PAIRS.fullmatch(pairs)) and not is_prose


def _parse_row(line: str, place: str) -> Example:
    names, pairs = _halves(_uncommented(line))
    for name in names:
        if len(name.split()) > 1 or ";" in name:
            raise HierjaxError(
                f"{place}: cannot read {name!r:.60}; a line is labels with commas between them, "
                "then index:value pairs"
            )
    return pairs, [(name,) for name in names]


# From `index:value` pairs to a sparse matrix ------------------------------------------------------

_PLAIN_PAIRS = re.compile(r"(?:\s*+[0-9]++:[-+.0-9eE]++)*+\s*+", re.ASCII)
_BATCH = 1 << 18  # characters, whose words are in memory at once


def _read_pairs(lines: Sequence[Line]) -> scipy.sparse.csr_array:
    """A row for each line. An index is the column, and the largest one gives the width."""
    batches = [*map(_batch, in_pieces(lines, _BATCH, lambda line: len(line[1])))]
    width = max(batch.shape[1] for batch in batches)
    for batch in batches:
        batch.resize(batch.shape[0], width)
    return scipy.sparse.vstack(batches, format="csr")


def _batch(lines: list[Line]) -> scipy.sparse.csr_array:
    if (x := _all_at_once([content for _, content in lines])) is not None:
        return x
    rows = [_one_by_one(content, place) for place, content in lines]
    pairs = np.array([pair for row in rows for pair in row.items()], float).reshape(-1, 2)
    return _matrix(pairs, [*map(len, rows)])


def _all_at_once(lines: list[str]) -> scipy.sparse.csr_array | None:
    """None unless every pair is plain and valid."""
    if not all(map(_PLAIN_PAIRS.fullmatch, lines)):
        return None
    try:
        pairs = np.array(" ".join(lines).replace(":", " ").split(), float).reshape(-1, 2)
    except ValueError:
        return None
    if np.any(pairs[:, 0] > limits.FEATURE_INDEX) or np.any(np.abs(pairs[:, 1]) >= LARGEST_VALUE):
        return None
    x = _matrix(pairs, [line.count(":") for line in lines])
    return x if x.nnz == len(pairs) else None


def _matrix(pairs: np.ndarray, sizes: list[int]) -> scipy.sparse.csr_array:
    columns, values = pairs[:, 0].astype(np.int32), pairs[:, 1].astype(np.float32)
    starts = np.cumsum([0, *sizes], dtype=np.int32)
    shape = len(sizes), int(columns.max(initial=0)) + 1
    x = scipy.sparse.csr_array((values, columns, starts), shape)
    x.sum_duplicates()
    return x


def _one_by_one(line: str, place: str) -> dict[int, float]:
    features = {}
    for item in line.split():
        index, _, number = item.partition(":")
        if index == "qid":
            continue
        try:
            # Python would read 1_2 as 12.
            column, value = int(index.replace("_", "?")), float(number.replace("_", "?"))
        except ValueError:
            raise HierjaxError(f"{place}: {item!r:.60} is not an index:value pair") from None
        if not 0 <= column <= limits.FEATURE_INDEX:
            raise HierjaxError(
                f"{place}: the index {index:.60} is not between 0 and {limits.FEATURE_INDEX:,}"
            )
        if not abs(value) < LARGEST_VALUE:
            raise HierjaxError(
                f"{place}: feature {column} is {number:.60}: NaN, infinite or too large"
            )
        if column in features:
            raise HierjaxError(f"{place}: feature {column} is given twice")
        features[column] = value
    return features


# The Extreme Classification Repository: a first line `rows features labels` -----------------------

_COUNT = "[0-9]{1,18}"
_COUNTS = re.compile(rf"\s*+{_COUNT}\s++{_COUNT}\s++{_COUNT}\s*+")
_ADVICE = "correct or remove that line"


def looks_like_extreme(lines: Sequence[str]) -> bool:
    """Whether a file's first lines are three counts, and then rows if anything."""
    if not lines or not _COUNTS.fullmatch(lines[0]):
        return False
    return len(lines) == 1 or looks_like_libsvm(lines[1:])


def extreme_pieces(text: Text, path: str, columns: Columns, size: int | None) -> Iterator[Corpus]:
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
    if text.last_line - top == rows:
        lines = itertools.islice(lines, rows)
    else:
        lines = _rows(text, path, Columns(), has_heading=True)
    declared = f"{counted(features, 'feature')} and {counted(labels, 'label')}"
    found = 0
    for piece in _pieces(lines, f"{path}: LIBSVM that declares {declared}", size):
        _check_counts(piece, features, labels)
        piece.inputs.resize(len(piece), max(features, piece.inputs.shape[1]))
        found += len(piece)
        yield piece
    if found != rows:
        advice = f"it was cut short, or else {_ADVICE}" if found < rows else _ADVICE
        raise HierjaxError(
            f"{path}: has {counted(found, 'row')}, but its first line declares {rows:,}; {advice}"
        )


def _check_counts(piece: Corpus, features: int, labels: int) -> None:
    """An index may equal the count, since some files count from 1."""
    x = piece.inputs
    for entry in np.flatnonzero(x.indices > features)[:1]:
        place = piece.places[int(np.searchsorted(x.indptr, entry, side="right")) - 1]
        raise HierjaxError(
            f"{place}: has feature {x.indices[entry]}, but the first line declares "
            f"{features:,}; {_ADVICE}"
        )
    for row, place in zip(piece.labels, piece.places, strict=True):
        for name in map(str, map(written, row)):
            if name.isdecimal() and float(name) > labels:
                raise HierjaxError(
                    f"{place}: has label {name:.60}, but the first line declares {labels:,}; "
                    f"{_ADVICE}"
                )


# Kaggle's LSHTC: a heading, and test rows with their ids ------------------------------------------

_HEADING = re.compile(r"\s*+(?P<id>id, ?)?data\s*+", re.I)
_TEST_ROW = re.compile(r"([0-9]{1,18}), ?0\s")
_ROWS_TO_TELL_IDS = 5
_UNKNOWN = ("0",)  # the label of every test row


def looks_like_lshtc(lines: Sequence[str]) -> bool:
    """Whether a file's first lines are rows under `Data` or `Id,Data`, or numbered test rows."""
    if lines and _HEADING.fullmatch(lines[0]):
        return looks_like_libsvm(lines[1:])
    return _are_numbered(lines) and looks_like_libsvm(lines)


def lshtc_pieces(text: Text, path: str, columns: Columns, size: int | None) -> Iterator[Corpus]:
    """The rows, `in_pieces`. A test row has an id and no label."""
    start = first_lines(text.head)
    if heading := _HEADING.fullmatch(start[0]):
        start = start[1:]
    rows = _rows(text, path, columns, has_heading=bool(heading))
    if not (heading and heading["id"]):
        if not _are_numbered(start):
            return _pieces(rows, f"{path}: LSHTC", size)
        warn(
            f"{path}: the rows count up from {start[0].split(',')[0]} and all have the label 0, so "
            "they are read as LSHTC's test rows, with ids and no labels; a first line `Id,Data` "
            "confirms that, and a first line `# labels` denies it"
        )
    return map(_with_ids, _pieces(map(_checked, rows), f"{path}: LSHTC, with ids", size))


def _are_numbered(lines: Sequence[str]) -> bool:
    numbers = [int(match[1]) for match in map(_TEST_ROW.match, lines) if match]
    if len(numbers) < max(len(lines), _ROWS_TO_TELL_IDS):
        return False
    return numbers == [*range(numbers[0], numbers[0] + len(numbers))]


def _checked(row: Line) -> Line:
    if row[1].strip() and not re.match(r"\s*+[^\s,:#]++,", row[1]):
        raise HierjaxError(f"{row[0]}: expected an id and a comma, but found {row[1]!r:.60}")
    return row


def _with_ids(piece: Corpus) -> Corpus:
    return dataclasses.replace(
        piece,
        ids=[written(row[0]) if row else None for row in piece.labels],
        labels=[Blank() if row[1:] == [_UNKNOWN] else row[1:] for row in piece.labels],
    )
