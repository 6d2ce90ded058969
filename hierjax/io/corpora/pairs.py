"""From lines of `index:value` pairs to a sparse matrix."""

import re
from collections.abc import Sequence

import numpy as np
import scipy.sparse

from hierjax import limits
from hierjax.engine.inputs import LARGEST_VALUE
from hierjax.errors import HierjaxError
from hierjax.io.corpora.lines import Line
from hierjax.io.corpus import in_pieces

_PLAIN_PAIRS = re.compile(r"(?:\s*+[0-9]++:[-+.0-9eE]++)*+\s*+", re.ASCII)
_BATCH = 1 << 18  # characters, whose words are in memory at once


def read_pairs(lines: Sequence[Line]) -> scipy.sparse.csr_array:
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
