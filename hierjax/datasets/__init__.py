"""Real corpora by name, each with its customary split. Not public."""

import os
from pathlib import Path

from hierjax.datasets.hpo import load_hpo
from hierjax.errors import HierjaxError, check_choice
from hierjax.io.corpus import Columns, Corpus
from hierjax.io.read import Taxonomy, read_corpus

DATASETS = ("hpo", "asrs")


def load_dataset(name: str, data_dir: str | None = None) -> tuple[Corpus, Taxonomy | None]:
    """A corpus, and its taxonomy if it has one. `data_dir` defaults to `$HIERJAX_DATA`."""
    check_choice("dataset", name, DATASETS)
    if name == "hpo":
        return load_hpo()
    folder = Path(data_dir or os.environ.get("HIERJAX_DATA") or "data") / "asrs" / "exports"
    exports = sorted(folder.glob("[!.]*"))
    if not exports:
        raise HierjaxError(
            f"there are no files in {folder}. Export reports as CSV from NASA's ASRS Database "
            "Online and put them there, or name another folder with --data_dir"
        )
    return read_corpus(exports, Columns()), None
