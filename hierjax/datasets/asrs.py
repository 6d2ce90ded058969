"""Reports from NASA's Aviation Safety Reporting System, as its database exports them."""

from pathlib import Path

from hierjax.datasets.folders import missing
from hierjax.errors import HierjaxError
from hierjax.io.blanks import without_blanks
from hierjax.io.columns import Columns
from hierjax.io.corpus import Corpus
from hierjax.io.read import read_corpus

ADVICE = (
    "Search NASA's ASRS Database Online (https://asrs.arc.nasa.gov/search/database.html), "
    "and export the results as CSV, in as many files as it takes"
)


def load_asrs(root: Path) -> Corpus:
    """Every coded report in the exports, once. It is a test row if its ACN is divisible by 3."""
    folder = root / "asrs" / "exports"
    exports = sorted(folder.glob("[!.]*"))
    if not exports:
        raise missing(f"there are no files in {folder}", ADVICE, folder)
    corpus = read_corpus(exports, Columns())
    if corpus.test is None:
        raise HierjaxError(
            f"{folder}: holds a file that is no ASRS export, since it has no columns ACN and "
            "Narrative; move it elsewhere"
        )
    return without_blanks(corpus)
