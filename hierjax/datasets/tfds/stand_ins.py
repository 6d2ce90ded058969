"""What TFDS needs of TensorFlow to prepare the usual data sets, done without it."""

import contextlib
import importlib.util
import io
import sys
import types
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
import PIL.Image
import tensorflow_datasets as tfds


def has_tensorflow() -> bool:
    """Whether TensorFlow is installed. It is not imported."""
    return importlib.util.find_spec("tensorflow") is not None


@contextlib.contextmanager
def stand_ins(builder: Any) -> Iterator[None]:
    """For its duration, a builder can open files and store images, as trec's and cifar100's do."""
    with contextlib.ExitStack() as stack:
        if not has_tensorflow():
            module = vars(sys.modules[type(builder).__module__])
            if "tf" in module:
                files = _Partial(io=_Partial(gfile=_Partial(GFile=_open)))
                stack.enter_context(mock.patch.dict(module, tf=files))
            encode = tfds.features.Image.encode_example
            stack.enter_context(
                mock.patch.object(
                    tfds.features.Image,
                    "encode_example",
                    lambda feature, image: encode(feature, _encoded(image, feature)),
                )
            )
        yield


class _Partial(types.SimpleNamespace):
    def __getattr__(self, name: str) -> Any:
        raise ImportError("its builder needs TensorFlow, for this step only; install that")


def _open(name: Any, mode: str = "r") -> Any:
    return Path(name).open(mode, encoding=None if "b" in mode else "utf-8")


def _encoded(image: Any, feature: Any) -> Any:
    """An array of bytes as an image file, which TFDS stores as it is."""
    if not isinstance(image, np.ndarray) or image.dtype != np.uint8:
        return image
    file = io.BytesIO()
    pixels = image[..., 0] if image.shape[2:] == (1,) else image
    PIL.Image.fromarray(pixels).save(file, feature.encoding_format or "png", quality=95)
    return file.getvalue()
