"""A text on each line, with no header: the quickest thing to give to `predict`."""

import itertools
import re
from collections.abc import Iterator

from hierjax.errors import warn
from hierjax.io.columns import Columns
from hierjax.io.corpus import Corpus
from hierjax.io.files import Text
from hierjax.io.tables.examples import Examples
from hierjax.io.tables.grid import Grid, is_rectangular


def plain_texts(text: Text, grid: Grid, columns: Columns) -> Iterator[Corpus] | None:
    """The lines, if only texts are wanted and nothing suggests a table."""
    is_asked = columns.text or columns.id or columns.features or columns.trained.features
    if columns.need_labels or is_asked or re.search(r"\.[ct]sv(\.\w+)?$", grid.name, re.I):
        return None
    if is_rectangular(grid):
        return None
    warn(f"{grid.name}: has no header with a column of texts, so each line is read as one text")
    lines = [*itertools.islice(text.lines(), text.last_line)]
    examples = Examples(grid.name, "plain lines", Columns(["line"], need_labels=False))
    return iter([examples.of({"line": lines}, [*map(grid.place, range(1, len(lines) + 1))])])
