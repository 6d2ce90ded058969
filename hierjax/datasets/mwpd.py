"""The product offers of the MWPD 2020 contest, each with one path of GS1's classification."""

import dataclasses
import re
from pathlib import Path

from hierjax.datasets.folders import read_split
from hierjax.io.cells import Label
from hierjax.io.columns import Columns
from hierjax.io.corpus import Corpus

_ADVICE = (
    "It is a split of the product classification task of https://github.com/ir-ischool-uos/mwpd, "
    "as JSON Lines with the keys ID, Name, Description, CategoryText and lvl1 to lvl3"
)
_TEXT, _LEVELS = ["Name", "Description", "CategoryText"], ["lvl1", "lvl2", "lvl3"]


def load_mwpd(root: Path) -> Corpus:
    """The training and test offers. A level such as `64010100_Jewellery` loses its number."""
    columns = Columns(_TEXT, _LEVELS, ["ID"], label_separator="none", label_form="levels")
    corpus = read_split(root / "mwpd", "jsonl", columns, _ADVICE)
    labels: list[list[Label]] = [
        [tuple(re.sub(r"^\d+_", "", name) for name in path) for path in row if type(path) is tuple]
        or row
        for row in corpus.labels
    ]
    # A model must not take the files' levels for its labels, since they are spelled otherwise.
    return dataclasses.replace(corpus, labels=labels, columns=Columns(_TEXT, id=["ID"]))
