"""A TFDS data set as a corpus: which splits and features it is made of."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow_datasets as tfds

from hierjax.datasets.settings import read_settings
from hierjax.datasets.tfds.builders import CorpusBuilder
from hierjax.datasets.tfds.conversion import Inputs, Levels, Nodes, SparseInputs
from hierjax.datasets.tfds.store import prepared
from hierjax.errors import HierjaxError, listing
from hierjax.io.corpus import Corpus
from hierjax.labels.space import Taxonomy

_LEVELS = {"trec": "label-coarse+label-fine", "cifar100": "coarse_label+label"}
_SETTINGS = ("labels", "inputs", "train", "test", "size")
_IMAGE_SIZE = 16


def load_tfds(root: Path, spec: str) -> tuple[Corpus, Taxonomy | None]:
    """From a spec such as `trec`, or `NAME:labels=family+genus,inputs=image,test=validation`."""
    name, *rest = re.split(r"[:,](?=\s*\w+\s*=)", spec, maxsplit=1)
    title = f"tfds:{name}"
    settings = read_settings("".join(rest), _SETTINGS, title)
    builder = prepared(name, root)
    labels, inputs = _readers(builder, settings, title)
    splits = _splits(builder.info, settings, title)
    rows, ids, places, sides = [], [], [], []
    for side, split in enumerate(splits):
        for number, example in enumerate(_examples(builder, split, title)):
            place = f"{title}, {split}, row {number}"
            inputs.add(example, place)
            rows.append(labels.of(example, place))
            ids.append(_identifier(example.get("id")))
            places.append(place)
            sides.append(side)
    test = np.array(sides, bool) if len(splits) == 2 else np.arange(len(rows)) % 4 == 0
    for side, split in enumerate(splits):
        if not any(row for row, at in zip(rows, sides, strict=True) if at == side):
            raise HierjaxError(
                f"{title}: no row of the split {split!r} has a label. Choose from "
                f"{listing(builder.info.splits)}, as in {title}:test=validation"
            )
    if test.all():
        raise HierjaxError(f"{title}: one row is too few to split")
    source = f"{title}: {builder.data_dir}, {' and '.join(splits)}"
    return Corpus(inputs.joined(~test), rows, ids, places, [source], test=test), labels.taxonomy


def _readers(
    builder: Any, settings: dict[str, str], title: str
) -> tuple[Levels | Nodes, Inputs | SparseInputs]:
    info = builder.info
    if not isinstance(info.features, tfds.features.FeaturesDict):
        raise HierjaxError(f"{title}: its examples have no named features")
    features = dict(info.features.items())
    size = settings.get("size", str(_IMAGE_SIZE))
    if not re.fullmatch(r"[1-9]\d{0,3}", size):
        raise HierjaxError(f"{title}: size must be a whole number from 1 to 9,999; got {size!r}")

    def chosen(setting: str, usual: str | None) -> dict[str, Any]:
        names = [name.strip() for name in settings.get(setting, usual or "").split("+")]
        if not features.keys() >= {*names}:
            problem = f"{setting}={settings[setting]} is wrong" if setting in settings else None
            raise HierjaxError(
                f"{title}: {problem or f'its {setting} are not known'}. Name them, as in "
                f"{title}:{setting}=FIRST+SECOND, from {listing(features, most=30)}"
            )
        return {name: features[name] for name in names}

    # By its metadata, since a builder that TFDS restores from files is not of our class.
    metadata = info.metadata if isinstance(info.metadata, dict) else {}
    is_ours = isinstance(builder, CorpusBuilder) or {"edges", "names", "sources"} <= {*metadata}
    if is_ours:
        if unused := sorted(settings.keys() - {"train", "test"}):
            raise HierjaxError(f"{title}: has only the settings train and test; got {unused[0]}")
        nodes = Nodes(features["labels"].feature.names, metadata["names"], metadata["edges"])
        if "width" in metadata:
            return nodes, SparseInputs(metadata["width"])
        return nodes, Inputs({"text": features["text"]}, int(size), title)
    levels = chosen("labels", _LEVELS.get(builder.name))
    others = [name for name in features if name not in levels and name != "id"]
    supervised = [name for name in others if name == (info.supervised_keys or [None])[0]]
    usual = supervised or others
    inputs = chosen("inputs", usual[0] if len(usual) == 1 else None)
    return Levels(levels, title), Inputs(inputs, int(size), title)


def _splits(info: Any, settings: dict[str, str], title: str) -> list[str]:
    """The training split, and the test split if there is one."""
    usual = next((split for split in ("test", "validation") if split in info.splits), None)
    train, test = settings.get("train", "train"), settings.get("test", usual)
    if train == test:
        raise HierjaxError(f"{title}: train and test are both the split {train!r}")
    return [train] if test is None else [train, test]


def _examples(builder: Any, split: str, title: str) -> Iterator[dict[str, Any]]:
    try:
        yield from builder.as_data_source(split=split)
    except Exception as error:  # TFDS and its file readers have no family of exceptions
        raise HierjaxError(
            f"{title}: cannot read the split {split!r} in {builder.data_dir}: {error}"
        ) from error


def _identifier(value: Any) -> Any:
    if isinstance(value, bytes):
        return value.decode(errors="replace") or None
    return int(value) if isinstance(value, int | np.integer) else None
