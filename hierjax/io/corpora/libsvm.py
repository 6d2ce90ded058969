"""LIBSVM's multi-label form: `label,label index:value index:value`."""

import re
from collections.abc import Iterable, Iterator, Sequence

from hierjax.errors import HierjaxError
from hierjax.io.cells import Label
from hierjax.io.corpora.lines import Line, mostly, placed_lines
from hierjax.io.corpora.pairs import read_pairs
from hierjax.io.corpus import Corpus, in_pieces
from hierjax.io.files import Text

_FIRST_FEATURE = re.compile(r"(?:^|\s)(?:qid:\d|-?\d++:)")
_SOME_PAIRS = re.compile(r"(?:\s*+(?:qid|\d++):[-+.\deEnaif]++)++\s*+")
_EMPTY_ROW = " "  # how a row with neither labels nor features is written


def looks_like_libsvm(lines: Sequence[str]) -> bool:
    """Whether most of a file's first lines are labels and features."""
    lines = [line for raw in lines if (line := _uncommented(raw).strip())]
    return mostly(_has_features, [line for line in lines if ":" in line or " " in line] or lines)


def read_libsvm(text: str, path: str) -> Corpus:
    """Reads the rows. An index is used as the column, so files may count from 0 or from 1."""
    return next(libsvm_pieces(Text.of(text), path, None))


def libsvm_pieces(text: Text, path: str, size: int | None) -> Iterator[Corpus]:
    """The same, `in_pieces`. Each is only as wide as its own rows."""
    return pieces_of(rows_among(placed_lines(text.lines(), path)), f"{path}: LIBSVM", size)


def rows_among(lines: Iterable[Line]) -> Iterator[Line]:
    """Those that are neither blank nor comments."""
    return (line for line in lines if line[1] == _EMPTY_ROW or line[1].lstrip()[:1] not in "#")


def pieces_of(rows: Iterable[Line], source: str, size: int | None) -> Iterator[Corpus]:
    """These rows, `in_pieces`. The source says how their file was understood."""
    for piece in in_pieces(rows, size, lambda row: len(row[1])):
        labels, features = [], []
        for place, line in piece:
            names, pairs = _halves(_uncommented(line))
            labels.append(_labels(names, place))
            features.append((place, pairs))
        places = [place for place, _ in piece]
        yield Corpus(read_pairs(features), labels, [None] * len(places), places, [source])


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


def _labels(names: list[str], place: str) -> list[Label]:
    for name in names:
        if len(name.split()) > 1 or ";" in name:
            raise HierjaxError(
                f"{place}: cannot read {name!r:.60}; a line is labels with commas between them, "
                "then index:value pairs"
            )
    return [(name,) for name in names]
