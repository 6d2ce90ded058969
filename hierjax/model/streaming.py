"""Training on more rows than memory holds: read once, deal into chunks on disk, fit on those."""

import dataclasses
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import tqdm

from hierjax.classifier.recipes import AUTO, NAMES, RECIPES, adjustable, canonical, outline
from hierjax.engine.chunks import Chunked, chunk_rows
from hierjax.errors import HierjaxError, listing
from hierjax.io.columns import Columns
from hierjax.io.corpus import Corpus
from hierjax.io.files import PathLike
from hierjax.io.writing import scratch_folder
from hierjax.labels.space import LabelSpace, Taxonomy
from hierjax.model import fitting, memory
from hierjax.model.course import check_running
from hierjax.model.features import CONSTANT, TEXT_OPTIONS
from hierjax.model.parts import Parts, check_decision
from hierjax.model.pipeline import Pipeline
from hierjax.model.prepared import check_repeats
from hierjax.model.spool import RowFile, Shelf, StoredChunks, deal
from hierjax.model.tallies import LabelTally, Tally, tally_for
from hierjax.text.hashing import checked_size

DEFAULT_LEARNER = "crf"
PIECE = 1 << 21  # the characters that are read at a time

_ENTRIES_IN_A_CHUNK = 1 << 21  # on average, so that long rows come in smaller chunks
_FEATURE_OPTIONS = {*TEXT_OPTIONS, "hash_features"} - {"encoder"}


@dataclasses.dataclass(frozen=True, eq=False)
class Spooled:
    """`Prepared`, for rows that lie on disk as finished features."""

    labels: LabelSpace
    pipeline: Pipeline
    chunked: Chunked
    columns: Columns


def train_streamed(
    pieces: Iterable[Corpus],
    taxonomy: Taxonomy | None,
    separator: str | None,
    features: dict[str, Any],
    learner: str | None,
    *,
    beside: PathLike,
    optimize: str | None = None,
    min_confidence: float | None = None,
    seed: int = 0,
    epochs: int | None = None,
    tol: float | None = None,
    progress: bool = True,
    **settings: Any,
) -> Parts:
    """`prepare` and `train_parts` for a stream, with temporary files in the folder of `beside`.

    `features` holds the options of the pipeline. `settings` go to `fit_chunked`.
    """
    name = DEFAULT_LEARNER if learner is None else canonical(learner)
    features = {key: value for key, value in features.items() if value is not None}
    if features.get("scale") is False:  # as sparse rows are anyway
        del features["scale"]
    # Reading may take hours, so whatever can be refused is refused first.
    check_running(seed, epochs, tol)
    check_decision(optimize, min_confidence)
    of_learner = _checked_settings(name, settings)
    _check_options(name, features, optimize, min_confidence)
    if "hash_features" in features:
        nodes = len(taxonomy.hierarchy) if taxonomy else 1  # at the least
        memory.check_weights(checked_size(features["hash_features"]) + 1, nodes, name, **of_learner)
    with scratch_folder(beside) as folder:
        data = spool(pieces, taxonomy, separator, features, folder, seed, progress)
        tree = data.labels.hierarchy
        memory.check_weights(data.pipeline.features, len(tree), name, **of_learner)
        settings |= {"seed": seed, "epochs": epochs, "tol": tol, "progress": progress}
        fitted = fitting.fit_chunked(name, tree.graph, data.chunked, **settings)
    return Parts(data.labels, data.pipeline, fitted, data.columns).deciding(None, min_confidence)


def spool(
    pieces: Iterable[Corpus],
    taxonomy: Taxonomy | None,
    separator: str | None,
    features: dict[str, Any],
    folder: Path,
    seed: int,
    progress: bool,
) -> Spooled:
    """Learns the labels and the features, and leaves the rows in chunks in the folder."""
    raw, labels, hide = RowFile(folder / "rows"), LabelTally(), None if progress else True
    tally: Tally | None = None
    columns, rows, entries = Columns(), 0, 0
    with tqdm.tqdm(desc="reading", unit="row", leave=False, disable=hide) as bar:
        for piece in pieces:
            if tally is None:
                tally, columns = tally_for(piece.is_text, **features), piece.columns
            x = tally.add(piece.inputs)
            raw.add(x, labels.add(piece))
            rows, entries = rows + len(piece), entries + x.nnz
            bar.update(len(piece))
    if tally is None or not rows:
        raise HierjaxError("there are no rows")
    space, pipeline = labels.finish(taxonomy, separator), Pipeline(tally.finish(), CONSTANT)
    if pipeline.takes_text and pipeline.features == 1:
        raise HierjaxError("the texts have no words to learn from")

    nodes, random = len(space.hierarchy), np.random.default_rng(seed)
    count = min(max(-(-rows // chunk_rows(nodes)), -(-entries // _ENTRIES_IN_A_CHUNK)), rows)
    files = [RowFile(folder / f"chunk-{number}") for number in range(count)]
    deal(raw, files, random)
    raw.remove()
    most_entries, rows_with = 0, np.zeros(nodes, np.int64)
    for file in tqdm.tqdm(files, "making features", unit="chunk", leave=False, disable=hide):
        x, y = file.whole()
        order = random.permutation(x.shape[0])
        x, y = pipeline.finished(tally.encoded(x[order])), labels.encoded(y[order])
        file.remove()
        file.add(x, y)
        most_entries = max(most_entries, x.nnz)
        rows_with += np.bincount(y.indices, minlength=nodes)
    check_repeats(rows, rows_with)
    chunked = Chunked(
        chunks=StoredChunks(files, pipeline.features, nodes),
        rows=-(-rows // count),
        entries=most_entries,
        shelf=Shelf(folder),
    )
    return Spooled(space, pipeline, chunked, columns)


def _can_stream(name: str) -> bool:
    return name != AUTO and RECIPES[name].transformation is None and outline(name).solve is None


def _checked_settings(name: str, settings: dict[str, Any]) -> dict[str, Any]:
    """Those that are for the factory, which tries them on a tiny tree."""
    if not _can_stream(name):
        raise HierjaxError(
            f"{name} needs all rows in memory; with --stream, the learner is one of "
            f"{listing([other for other in NAMES if _can_stream(other)], most=40)}"
        )
    of_learners = {key for other in NAMES for key in adjustable(other)}
    given = {key: value for key, value in settings.items() if key in of_learners}
    outline(name, given)
    return given


def _check_options(
    name: str, features: dict[str, Any], optimize: str | None, min_confidence: float | None
) -> None:
    refused = sorted(features.keys() - _FEATURE_OPTIONS) + ["optimize"] * (optimize is not None)
    if refused:
        hint = "; --hash_features also limits the features" * ("features" in refused)
        raise HierjaxError(f"--{refused[0]} cannot be used with --stream{hint}")
    if min_confidence is not None and not RECIPES[name].has_probabilities:
        raise HierjaxError(
            f"--min_confidence needs probabilities, and {name} cannot be calibrated with --stream; "
            "use --learner=crf"
        )
