"""From the features of TFDS examples to texts, feature rows and labels."""

from typing import Any

import numpy as np
import scipy.sparse
import tensorflow_datasets as tfds

from hierjax.datasets.scaling import standardised
from hierjax.engine.inputs import LARGEST_VALUE
from hierjax.errors import HierjaxError, counted, listing, warn
from hierjax.hierarchy.named import Hierarchy
from hierjax.io.cells import Label, paths_of
from hierjax.labels.space import Taxonomy

Example = dict[str, Any]


class Levels:
    """Labels from a feature for each level. They spell paths, so there is no taxonomy."""

    taxonomy = None

    def __init__(self, features: dict[str, Any], title: str) -> None:
        self._names = {}
        for name, feature in features.items():
            if _kind(feature) not in ("text", "whole") or feature.shape != ():
                raise HierjaxError(
                    f"{title}: the feature {name!r} cannot be a level, since it is not one class, "
                    "text or integer for each row"
                )
            is_class = isinstance(feature, tfds.features.ClassLabel)
            self._names[name] = feature.names if is_class and feature.num_classes else None

    def of(self, example: Example, place: str) -> list[Label]:
        """The row's one path. TFDS writes an unknown class as -1, which ends the path."""
        cells = []
        for name, classes in self._names.items():
            if isinstance(value := example[name], bytes | str):
                cells.append(value.decode(errors="replace") if isinstance(value, bytes) else value)
            else:
                cells.append("" if value == -1 else classes[value] if classes else str(value))
        try:
            return [*paths_of([[cell] for cell in cells])]
        except HierjaxError as error:
            raise HierjaxError(f"{place}: {error}") from None


class Nodes:
    """Labels as our own builders write them."""

    def __init__(self, ids: list[str], names: list[str], edges: list[list[int]]) -> None:
        self._ids = ids
        pairs: list[tuple[str | None, str]] = [(None, node) for node in ids]
        pairs += [(ids[parent], ids[child]) for parent, child in edges]
        self.taxonomy = Taxonomy(
            Hierarchy.from_edges(pairs, names=dict(zip(ids, names, strict=True)))
        )

    def of(self, example: Example, place: str) -> list[Label]:
        """The ids of the row's nodes."""
        return [self._ids[node] for node in example["labels"]]


class Inputs:
    """Gathers texts, which are joined, or else images and tensors, which are flattened."""

    def __init__(self, features: dict[str, Any], size: int, title: str) -> None:
        self._rows: list[Any] = []
        self._damaged: list[str] = []
        self._are_texts = all(_kind(feature) == "text" for feature in features.values())
        self._sizes: dict[str, list[int] | None] = dict.fromkeys(features)
        for name, feature in features.items():
            if isinstance(feature, tfds.features.Image):
                self._sizes[name] = [min(side or size, size) for side in feature.shape[:2]]
            elif not self._are_texts and _kind(feature) not in ("whole", "real"):
                raise HierjaxError(
                    f"{title}: the inputs must be all texts, or all images and numbers; "
                    f"{listing(features)} are not"
                )

    def add(self, example: Example, place: str) -> None:
        """Takes one more row."""
        if self._are_texts:
            parts = [part for name in self._sizes for part in np.array(example[name], object).flat]
            self._rows.append("\n".join(self._text(part, place) for part in parts))
            return
        values = [
            np.ravel(example[name] if size is None else _resized(example[name], size))
            for name, size in self._sizes.items()
        ]
        row = np.concatenate(values, dtype=float)
        if np.any(np.abs(row) >= LARGEST_VALUE):
            raise HierjaxError(f"{place}: a value is infinite or too large")
        if not len(row) or (self._rows and len(row) != len(self._rows[0])):
            raise HierjaxError(
                f"{place}: has {counted(len(row), 'value')}, but all rows must have the same "
                "number, and at least one"
            )
        self._rows.append(row.astype(np.float32))

    def joined(self, train: np.ndarray) -> Any:
        """The texts, or a matrix that is scaled by the rows where `train` is true."""
        if self._damaged:
            warn(
                f"replaced bytes that are not UTF-8 in {counted(len(self._damaged), 'text')}, "
                f"the first at {self._damaged[0]}"
            )
        return self._rows if self._are_texts else standardised(np.stack(self._rows), train)

    def _text(self, value: bytes | str, place: str) -> str:
        try:
            return value if isinstance(value, str) else value.decode()
        except UnicodeDecodeError:
            self._damaged.append(place)
            assert isinstance(value, bytes)
            return value.decode(errors="replace")


class SparseInputs:
    """Gathers feature rows as our own builders write them."""

    def __init__(self, width: int) -> None:
        self._width = width
        self._indices: list[np.ndarray] = []
        self._values: list[np.ndarray] = []

    def add(self, example: Example, place: str) -> None:
        """Takes one more row."""
        self._indices.append(np.asarray(example["indices"], np.int32))
        self._values.append(np.asarray(example["values"], np.float32))

    def joined(self, train: np.ndarray) -> Any:
        """The matrix, as it was before it was stored."""
        starts = np.cumsum([0, *map(len, self._values)], dtype=np.int32)
        entries = np.concatenate(self._values), np.concatenate(self._indices), starts
        return scipy.sparse.csr_array(entries, (len(self._values), self._width))


def _kind(feature: Any) -> str | None:
    """Whether a feature holds "text", "whole" numbers or "real" ones; None if it is nested."""
    if isinstance(feature.np_dtype, dict):
        return None
    kinds = {"OSU": "text", "biu": "whole", "f": "real"}
    letter = np.dtype(feature.np_dtype).kind
    return next((kind for letters, kind in kinds.items() if letter in letters), None)


def _resized(image: np.ndarray, size: list[int]) -> np.ndarray:
    """Each new pixel is the mean of a block of the old ones, or the nearest where they are few."""
    for axis, wanted in enumerate(size):
        starts = np.arange(wanted) * image.shape[axis] // wanted
        counts = np.maximum(np.diff(starts, append=image.shape[axis]), 1)
        sums = np.add.reduceat(image, starts, axis, dtype=float)
        image = sums / counts.reshape(-1, *[1] * (image.ndim - axis - 1))
    return image
