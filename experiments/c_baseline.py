"""Builds and calls `multihieron.c`."""

import ctypes
import os
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

import hierjax
from hierjax import xla

FLAGS = ("-O3", "-march=native")


def compile_epoch(tree: hierjax.Hierarchy, x: Any, y: np.ndarray) -> Callable[[], np.ndarray]:
    """A function that runs one epoch from zero weights and returns them. All else is prepared."""
    stride = xla.padded(len(tree))
    with tempfile.TemporaryDirectory() as folder:
        source, built = Path(__file__).with_name("multihieron.c"), f"{folder}/multihieron.so"
        command = [os.environ.get("CC", "cc"), *FLAGS, f"-DSTRIDE={stride}", "-shared", "-fPIC"]
        subprocess.run([*command, source, "-o", built, "-lm"], check=True)
        library = ctypes.CDLL(built)
    labels = np.ascontiguousarray(hierjax.hierarchy.most_specific(tree, y))
    arrays: list[Any] = [
        x.indptr.astype(np.int32),
        x.indices.astype(np.int32),
        x.data.astype(np.float32),
        np.asarray(hierjax.as_features(x).squared_norms),
        np.asarray(tree.parents, np.int32),
        np.argsort(tree.depths, kind="stable").astype(np.int32),
        labels,
        labels.any(axis=0),
    ]

    def epoch() -> np.ndarray:
        weights = _aligned_zeros(x.shape[1] * stride).reshape(-1, stride)
        pointers = (ctypes.c_void_p(array.ctypes.data) for array in [*arrays, weights])
        library.epoch(x.shape[0], len(tree), *pointers)
        return weights[:, : len(tree)]

    return epoch


def _aligned_zeros(size: int) -> np.ndarray:
    """On a cache line, as XLA's arrays are."""
    room = np.zeros(size + 16, np.float32)
    return room[-room.ctypes.data % 64 // 4 :][:size]
