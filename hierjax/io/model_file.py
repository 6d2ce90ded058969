"""The container of a saved model: typed components in one safetensors file, with a checksum.

`docs/model-file.md` specifies it. What the components mean is in `hierjax.model.saving`.
"""

import hashlib
import io
import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import safetensors
import safetensors.numpy

from hierjax import limits
from hierjax.errors import HierjaxError
from hierjax.io.component import Component, canonical, is_of_kind
from hierjax.io.files import PathLike
from hierjax.io.system import free_bytes
from hierjax.io.tensors import pieces, read_header, serialised
from hierjax.io.writing import whole_file

FORMAT_VERSION = 1
START = 4096  # the bytes by which a model is recognised

_ENTRY = {"type": str, "version": int, "settings": dict, "tensors": dict[str, str]}
_MALFORMED = (safetensors.SafetensorError, ValueError, LookupError, TypeError, RecursionError)


def write_components(path: PathLike, components: Sequence[Component]) -> None:
    """Writes the file whole or not at all."""
    with whole_file(path) as file:
        file.writelines(_content(components))


def as_bytes(components: Sequence[Component]) -> bytes:
    """The file's content. Equal components give equal bytes."""
    content = io.BytesIO()
    content.writelines(_content(components))
    return content.getvalue()


def _content(components: Sequence[Component]) -> Iterator[bytes]:
    tensors: dict[str, np.ndarray] = {}
    entries = []
    for number, component in enumerate(components):
        keys = {name: f"{number}.{component.type}.{name}" for name in component.tensors}
        tensors |= {keys[name]: np.asarray(value) for name, value in component.tensors.items()}
        entries.append({**vars(component), "tensors": keys})
    manifest = {"format_version": FORMAT_VERSION, "components": entries}
    manifest["checksum"] = _checksum(manifest, tensors)
    return serialised(tensors, {"hierjax": canonical(manifest)})


def read_components(path: PathLike) -> list[Component]:
    """Reads a file, and checks it. Of one that is foreign, newer or cut off, only the start."""
    try:
        with Path(path).open("rb") as file:
            return _read(file if file.seekable() else _from_pipe(file), path)
    except OSError as error:
        raise HierjaxError(f"{path}: cannot be read: {error.strerror}") from None


def from_bytes(content: bytes, path: PathLike) -> list[Component]:
    """The same for a file's content. The path is for messages."""
    return _read(io.BytesIO(content), path)


def is_model_file(start: bytes) -> bool:
    """Whether a file's first bytes are those of a model, whole or not."""
    return start[8:9] == b"{" and b'"hierjax"' in start[:START]


def _from_pipe(pipe: BinaryIO) -> BinaryIO:
    start = pipe.read(START)
    return io.BytesIO(start + pipe.read() if is_model_file(start) else start)


def _read(file: BinaryIO, path: PathLike) -> list[Component]:
    if not is_model_file(start := file.read(START)):
        raise HierjaxError(
            f"{path}: this is not a hierjax model file{'' if start else ': it is empty'}"
        )
    try:
        header, size = read_header(file)
        manifest = _manifest(header, path)
        if file.seek(0, io.SEEK_END) != size:
            raise ValueError("another size than the header's")
        _check_room(size, path)
        file.seek(0)
        tensors = safetensors.numpy.load(file.read())
        if manifest.pop("checksum", None) != _checksum(manifest, tensors):
            raise HierjaxError(f"{path}: the model file is damaged: its checksum does not match")
        return [_component(entry, tensors) for entry in manifest["components"]]
    except HierjaxError:
        raise
    except _MALFORMED:
        raise HierjaxError(f"{path}: the model file is truncated or damaged") from None


def _manifest(header: dict[str, Any], path: PathLike) -> dict[str, Any]:
    manifest = json.loads(header["__metadata__"]["hierjax"])
    version = manifest["format_version"]
    if not isinstance(version, int) or version < 1:
        raise ValueError("no version")
    if version > FORMAT_VERSION:
        raise HierjaxError(
            f"{path}: the model has format version {version}, and this hierjax reads up to "
            f"{FORMAT_VERSION}; upgrade to a newer hierjax"
        )
    _check_nesting(manifest, limits.NESTING)
    return manifest


def _check_nesting(value: Any, levels: int) -> None:
    if isinstance(value, dict | list):
        if not levels:
            raise ValueError("nested too deeply")
        for item in value.values() if isinstance(value, dict) else value:
            _check_nesting(item, levels - 1)


def _check_room(size: int, path: PathLike) -> None:
    needed, free = 2 * size, free_bytes()  # for the bytes, and for the tensors made of them
    if free is not None and needed > free:
        raise HierjaxError(
            f"{path}: opening the model takes {needed >> 20:,} MiB of memory, and {free >> 20:,} "
            "MiB are free"
        )


def _component(entry: dict[str, Any], tensors: dict[str, np.ndarray]) -> Component:
    if not all(is_of_kind(entry[field], kind) for field, kind in _ENTRY.items()):
        raise ValueError("not a component")
    own = {name: tensors[key] for name, key in entry["tensors"].items()}
    return Component(entry["type"], entry["version"], entry["settings"], own)


def _checksum(manifest: dict[str, Any], tensors: dict[str, np.ndarray]) -> str:
    digest = hashlib.sha256(canonical(manifest).encode())
    for key, tensor in sorted(tensors.items()):
        digest.update(canonical([key, tensor.dtype.name, tensor.shape]).encode())
        for piece in pieces(tensor):
            digest.update(piece)
    return f"sha256:{digest.hexdigest()}"
