"""Recognising what a file holds, and joining several files."""

import dataclasses
import itertools
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import scipy.sparse

from hierjax.errors import HierjaxError, listing, warn
from hierjax.hierarchy.named import Hierarchy
from hierjax.io.columns import Columns
from hierjax.io.corpora.read import likely_pieces, sure_pieces
from hierjax.io.corpus import Corpus
from hierjax.io.files import (
    PathLike,
    Text,
    decoded,
    file_and_sheet,
    named,
    open_text,
    read_start,
    read_unpacked,
)
from hierjax.io.frame import Frame
from hierjax.io.sheets import WORKBOOKS, is_workbook
from hierjax.io.tables import asrs, parquet
from hierjax.io.tables.delimited import delimited_grid
from hierjax.io.tables.grid import Grid, find_header, read_grid
from hierjax.io.tables.json_rows import json_pieces, looks_like_json
from hierjax.io.tables.plain import plain_texts
from hierjax.io.tables.spread import SpreadRows
from hierjax.io.tables.workbook import workbook_grid
from hierjax.io.taxonomies.read import is_taxonomy
from hierjax.labels.space import Taxonomy


class TaxonomyAsCorpusError(HierjaxError):
    """A taxonomy was given where examples belong."""


def read_corpus(paths: Sequence[PathLike], columns: Columns) -> Corpus:
    """Reads files of examples as one corpus. Each is recognised by its content."""
    return _joined(list(read_pieces(paths, columns, None)))


def read_pieces(paths: Sequence[PathLike], columns: Columns, size: int | None) -> Iterator[Corpus]:
    """The rows of `read_corpus`, about `size` characters at a time, or else a file at a time.

    A piece may be empty. Warnings come with their totals, so only once the rows have gone by.
    """
    if size is not None and (columns.features or columns.trained.features):
        raise HierjaxError("a table of features cannot be streamed; leave out --stream")
    kind, rows, coded = None, 0, asrs.CodedReports()
    spread = SpreadRows()
    for path in map(named, paths):
        pieces, is_export = _read_file(path, columns, size)
        is_empty = True
        for piece in pieces:
            kind = kind or piece.kind
            if piece.kind != kind:
                raise HierjaxError(
                    f"{path} and {paths[0]} do not go together: one holds {piece.kind}, and the "
                    f"other {kind}"
                )
            is_empty &= not len(piece)
            kept = (coded if is_export else spread).of(piece) if columns.need_labels else piece
            rows += len(kept)
            yield kept
        if is_empty:
            warn(f"{path}: has no rows")
    coded.report()
    spread.report()
    if not rows:
        raise HierjaxError(f"there are no rows in {listing(map(named, paths))}")


def _read_file(path: str, columns: Columns, size: int | None) -> tuple[Iterator[Corpus], bool]:
    """The pieces, and whether they are an ASRS export's."""
    path, sheet = file_and_sheet(path)
    columns = dataclasses.replace(columns, sheet=sheet or columns.sheet)
    content = read_unpacked(path) if size is None else read_start(path)
    if content.startswith(parquet.SIGNATURE):
        return parquet.parquet_pieces(content if size is None else None, path, columns, size), False
    if size is not None and content.startswith(WORKBOOKS):
        raise HierjaxError(f"{path}: a workbook cannot be streamed; leave out --stream")
    if is_workbook(content, path):
        return _read_grid(workbook_grid(content, path, columns), columns, None)
    if size is None:
        return _read_text(Text.of(decoded(content, path, columns.encoding)), path, columns, None)
    return _read_text(open_text(path, columns.encoding), path, columns, size)


def _read_text(
    text: Text, path: str, columns: Columns, size: int | None
) -> tuple[Iterator[Corpus], bool]:
    if is_taxonomy(text.head):
        raise TaxonomyAsCorpusError(
            f"{path}: is a taxonomy without examples; give it as --hierarchy"
        )
    if sure := sure_pieces(text, path, columns, size):
        return sure, False
    if looks_like_json(text.head, path):
        return json_pieces(text, path, columns, size), False
    grid = delimited_grid(text, path)
    try:
        return _read_grid(grid, columns, size)
    except HierjaxError:
        if other := likely_pieces(text, path, columns, size) or plain_texts(text, grid, columns):
            return other, False
        raise


def _read_grid(grid: Grid, columns: Columns, size: int | None) -> tuple[Iterator[Corpus], bool]:
    """Raises at once if it has no header."""
    for header in filter(asrs.is_asrs, grid.headers):
        return asrs.read_asrs(grid, header, columns, size), True
    return read_grid(grid, find_header(grid, columns), columns, size), False


def _joined(parts: list[Corpus]) -> Corpus:
    def chained(field: str) -> list:
        return list(itertools.chain.from_iterable(getattr(part, field) for part in parts))

    if parts[0].is_text:
        inputs: Any = chained("inputs")
    elif isinstance(parts[0].inputs, Frame):
        inputs = Frame.stacked([part.inputs for part in parts])
    else:
        width = max(part.inputs.shape[1] for part in parts)
        for part in parts:
            part.inputs.resize(len(part), width)
        inputs = scipy.sparse.vstack([part.inputs for part in parts], format="csr")
    has_split = all(part.test is not None for part in parts)
    return Corpus(
        inputs=inputs,
        labels=chained("labels"),
        ids=chained("ids"),
        places=chained("places"),
        sources=chained("sources"),
        columns=parts[0].columns,
        test=np.array(chained("test"), bool) if has_split else None,
        hierarchies={path: tree for part in parts for path, tree in part.hierarchies.items()},
    )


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
