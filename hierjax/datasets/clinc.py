"""CLINC150: short requests to an assistant, each with one intent of one domain."""

from pathlib import Path
from typing import Any

import numpy as np

from hierjax.datasets.folders import read_object, require
from hierjax.errors import HierjaxError
from hierjax.io.cells import Label
from hierjax.io.corpus import Corpus

_ADVICE = "Download data/{} from https://github.com/clinc/oos-eval"


def load_clinc(root: Path) -> Corpus:
    """The splits `train` and `test`, which have no out-of-scope requests."""
    path, domains = (
        require(root / "clinc" / name, _ADVICE.format(name))
        for name in ("data_full.json", "domains.json")
    )
    splits, paths = read_object(path, "from splits to their rows"), _paths(domains)
    texts, labels, places = [], [], []
    for side in ("train", "test"):
        if not isinstance(rows := splits.get(side), list) or not rows:
            raise HierjaxError(f"{path}: there is no list of rows under {side!r}")
        for number, row in enumerate(rows, 1):
            places.append(f"{path}, {side}, item {number}")
            text, intent = _text_and_intent(row, places[-1])
            if intent not in paths:
                raise HierjaxError(f"{places[-1]}: {domains} has no intent {intent!r:.60}")
            texts.append(text)
            labels.append([paths[intent]])
    return Corpus(
        inputs=texts,
        labels=labels,
        ids=[None] * len(places),
        places=places,
        sources=[f"{path}: requests with their domains and intents"],
        test=np.arange(len(places)) >= len(splits["train"]),
    )


def _paths(path: str) -> dict[str, Label]:
    """Each intent's domain and own name, with spaces for underscores."""
    paths: dict[str, Label] = {}
    for domain, intents in read_object(path, "from domains to their intents").items():
        if not isinstance(intents, list) or not all(isinstance(name, str) for name in intents):
            raise HierjaxError(f"{path}: the domain {domain!r:.60} needs a list of intents' names")
        paths |= {name: (domain.replace("_", " "), name.replace("_", " ")) for name in intents}
    return paths


def _text_and_intent(row: Any, place: str) -> tuple[str, str]:
    match row:
        case [str(text), str(intent)]:
            return text, intent
    raise HierjaxError(f"{place}: expected a text and its intent, but found {row!r:.60}")
