"""Reading files of examples: recognising each one's format, and joining their rows."""

import dataclasses
import re
import statistics
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from hierjax.errors import HierjaxError, listing, warn
from hierjax.hierarchy.named import Hierarchy
from hierjax.io.columns import Columns
from hierjax.io.corpora import arff, libsvm, short_texts
from hierjax.io.corpus import Corpus, concatenate
from hierjax.io.files import (
    PathLike,
    Text,
    decode,
    file_and_sheet,
    first_lines,
    named,
    open_text,
    read_start,
    read_unpacked,
)
from hierjax.io.sheets import WORKBOOKS, Sheet, is_workbook, read_sheets
from hierjax.io.tables import asrs, parquet
from hierjax.io.tables.delimited import delimited_grid, plain_texts
from hierjax.io.tables.examples import LabelRowJoiner
from hierjax.io.tables.grid import (
    HEADER_WITHIN,
    Grid,
    Header,
    Record,
    find_header,
    has_columns,
    read_grid,
)
from hierjax.io.tables.json import json_pieces, looks_like_json
from hierjax.io.taxonomies.read import is_taxonomy
from hierjax.labels.space import Taxonomy

# The formats that a file's first lines settle, so that they are tried before tables.
_LINE_FORMATS = (
    (libsvm.looks_like_extreme, libsvm.extreme_pieces),
    (libsvm.looks_like_lshtc, libsvm.lshtc_pieces),
    (short_texts.looks_like_annif, short_texts.annif_pieces),
    (short_texts.looks_like_fasttext, short_texts.fasttext_pieces),
)


class TaxonomyAsCorpusError(HierjaxError):
    """A taxonomy was given where examples belong."""


def read_corpus(paths: Sequence[PathLike], columns: Columns) -> Corpus:
    """Reads files of examples as one corpus. Each is recognised by its content.

    Without `columns.need_labels`, no row is left out or joined to another: a blank row and a
    repeated header become empty rows, so that there is a prediction for each row of the file.
    Rows with blank labels are kept either way; see `io.blanks`.
    """
    return concatenate(list(read_pieces(paths, columns, None)))


def read_pieces(paths: Sequence[PathLike], columns: Columns, size: int | None) -> Iterator[Corpus]:
    """The rows of `read_corpus`, about `size` characters at a time, or else a file at a time.

    A piece may be empty. Warnings come with their totals, so only once the rows have gone by.
    """
    if size is not None and (columns.features or columns.trained.features):
        raise HierjaxError("a table of features cannot be streamed; leave out --stream")
    kind, rows = None, 0
    coded, joiner = asrs.CodedReports(), LabelRowJoiner()
    for path in map(named, paths):
        is_empty = True
        for piece in _read_file(path, columns, size):
            kind = kind or piece.kind
            if piece.kind != kind:
                raise HierjaxError(
                    f"{path} and {paths[0]} do not go together: one holds {piece.kind}, and the "
                    f"other {kind}"
                )
            is_empty &= not len(piece)
            if columns.need_labels:
                piece = piece.reading_blanks(columns.unlabelled)
                is_export = piece.test is not None  # No other file marks its test rows.
                piece = coded.keep(piece) if is_export else joiner.join(piece)
            rows += len(piece)
            yield piece
        if is_empty:
            warn(f"{path}: has no rows")
    coded.report()
    joiner.report()
    if not rows:
        raise HierjaxError(f"there are no rows in {listing(map(named, paths))}")


def declared_taxonomy(corpus: Corpus) -> Taxonomy | None:
    """The hierarchy in the files' headers, if they have one. They must agree."""
    if not corpus.hierarchies:
        return None
    (first, tree), *others = corpus.hierarchies.items()
    for path, other in others:
        if _links(other) != _links(tree):
            raise HierjaxError(
                f"{path}: declares other classes than {first}; give one taxonomy with --hierarchy"
            )
    return Taxonomy(tree)


def _links(tree: Hierarchy) -> set[Any]:
    return {*tree.ids, *((tree.ids[up], tree.ids[down]) for up, down in np.transpose(tree.edges))}


# Recognising one file -----------------------------------------------------------------------------


def _read_file(path: str, columns: Columns, size: int | None) -> Iterator[Corpus]:
    """One file's rows in pieces."""
    path, sheet = file_and_sheet(path)
    columns = dataclasses.replace(columns, sheet=sheet or columns.sheet)
    content = read_unpacked(path) if size is None else read_start(path)
    if content.startswith(parquet.SIGNATURE):
        return parquet.parquet_pieces(content if size is None else None, path, columns, size)
    if size is not None and content.startswith(WORKBOOKS):
        raise HierjaxError(f"{path}: a workbook cannot be streamed; leave out --stream")
    if is_workbook(content, path):
        return _read_grid(_choose_sheet(content, path, columns), columns, None)
    encoding = columns.encoding
    text = decode(content, path, encoding) if size is None else open_text(path, encoding)
    pieces = _read_text(text, path, columns, size)
    if text.encoding:
        note = f"; encoded as {text.encoding}"
        pieces = (dataclasses.replace(one, sources=[one.sources[0] + note]) for one in pieces)
    return pieces


def _read_text(text: Text, path: str, columns: Columns, size: int | None) -> Iterator[Corpus]:
    grid = delimited_grid(text, path)
    # Taxonomies, ARFF and JSON are known by their first word, which may as well name a column.
    is_table = _starts_with_header(text, grid, columns)
    if not is_table and is_taxonomy(text.head):
        raise TaxonomyAsCorpusError(
            f"{path}: is a taxonomy without examples; give it as --hierarchy"
        )
    if (not is_table and arff.looks_like_arff(text.head)) or re.search(r"\.arff(\.\w+)?$", path):
        if size is not None:
            raise HierjaxError(f"{path}: an ARFF file cannot be streamed; leave out --stream")
        return iter([arff.read_arff_corpus(text.head, path, columns)])
    lines = first_lines(text.head)
    if not re.match(r'\s*+(\[\s*+)?\{\s*+"', text.head):  # JSON's texts may hold anything
        for fits, read in _LINE_FORMATS:
            if fits(lines):
                return read(text, path, columns, size)
    if not is_table and looks_like_json(text.head, path):
        return json_pieces(text, path, columns, size)
    try:
        return _read_grid(grid, columns, size)
    except HierjaxError:
        if libsvm.looks_like_libsvm(lines) or re.search(r"\.(lib)?svm(\.\w+)?$", path):
            return libsvm.libsvm_pieces(text, path, columns, size)
        if plain := plain_texts(text, grid, columns):
            return plain
        raise


def _starts_with_header(text: Text, grid: Grid, columns: Columns) -> bool:
    """Whether the first line has no quotes and names the columns, over rows of as many cells."""
    if not grid.headers or any(re.search("[\"']", line) for line in first_lines(text.head)[:1]):
        return False
    first = grid.headers[0]
    widths = [len(one.names) for one in grid.headers if one.separator == first.separator]
    if len(widths) < 2 or not statistics.mode(widths[1:]) == len(first.names) > 1:
        return False
    return has_columns(first, columns, may_guess=True)


def _read_grid(grid: Grid, columns: Columns, size: int | None) -> Iterator[Corpus]:
    """A table's rows in pieces. Raises at once if it has no header."""
    if header := asrs.export_header(grid):
        return asrs.read_asrs(grid, header, columns, size)
    return read_grid(grid, find_header(grid, columns), columns, size)


def _choose_sheet(content: bytes, path: str, columns: Columns) -> Grid:
    """The sheet that was asked for, or else the first with the fewest guessed columns."""
    sheets = read_sheets(content, path, columns.sheet)
    fitting, problems = [], []
    for sheet in sheets:
        grid = _as_grid(sheet, path)
        try:
            is_export = asrs.export_header(grid) is not None
            guessed = {} if is_export else columns.guess(find_header(grid, columns).names)
            fitting.append((len(guessed.keys() - {"id"}), sheet.name, grid))
        except HierjaxError as error:
            problems.append(error)
    if not fitting:
        others = listing(sheet.name for sheet in sheets[1:])
        advice = f". Nor has {others}; see --sheet" if others else ""
        raise HierjaxError(f"{problems[0]}{advice}")
    (_, first, grid), *rest = sorted(fitting, key=lambda found: found[0])
    if rest:
        left = listing(name for _, name, _ in rest)
        warn(f"{path}: read the sheet {first!r}, and not {left}; choose with --sheet")
    return grid


def _as_grid(sheet: Sheet, path: str) -> Grid:
    filled = [number for number, cells in enumerate(sheet.rows, 1) if any(cells)]
    headers = [
        Header("", number, number, [cell.strip() for cell in sheet.rows[number - 1]])
        for number in filled[:HEADER_WITHIN]
    ]

    def records(header: Header) -> Iterator[Record]:
        return enumerate(sheet.rows[header.line : filled[-1]], header.line + 1)

    return Grid(f"{path}, sheet {sheet.name!r}", headers, records, filled[-1], "row")
