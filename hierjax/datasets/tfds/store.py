"""Finding and preparing TFDS data sets in `DATA_DIR/tfds`, without TensorFlow."""

import contextlib
import io
import re
import shlex
import sys
import types
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
import PIL.Image
import tensorflow_datasets as tfds

from hierjax.datasets.tfds.builders import CorpusBuilder, has_tensorflow
from hierjax.errors import HierjaxError

# The one format that TFDS both reads without TensorFlow and writes whole: in Parquet it loses rows.
_FORMAT = tfds.core.FileFormat.ARRAY_RECORD
# Without a `namespace:`, for which TFDS would ask the network.
_NAME = re.compile(r"[A-Za-z]\w*(/[\w.+-]+)?(:[\d*]+\.[\d*]+\.[\d*]+)?")


def prepared(name: str, root: Path) -> Any:
    """The builder of a data set that is ready to read. Only our own are prepared on demand."""
    builder = _builder(name, root)
    if not _is_prepared(builder):
        if isinstance(builder, CorpusBuilder):
            return prepare(name, root)
        raise HierjaxError(
            f"the TFDS data set {name!r} is not in {root / 'tfds'}. To download it there from its "
            f"publisher ({builder.info.homepage}), run\n    {_command(name, root)}\n"
            "or name another data folder with --data_dir"
        )
    if _FORMAT not in builder.info.available_file_formats():
        raise HierjaxError(
            f"{builder.data_dir}: is not in the format {_FORMAT.value}. Move it away, and run\n"
            f"    {_command(name, root)}"
        )
    return builder


def prepare(name: str, root: Path) -> Any:
    """Downloads a data set if it must, and converts it. Files got by hand lie in `root`."""
    builder = _builder(name, root)
    if _is_prepared(builder):
        return prepared(name, root)
    config = tfds.download.DownloadConfig(manual_dir=root, try_download_gcs=False)
    try:
        # TFDS reports its progress on standard output, where the command's results go.
        with contextlib.redirect_stdout(sys.stderr), _without_tensorflow(builder):
            builder.download_and_prepare(download_config=config, file_format=_FORMAT)
    except HierjaxError:
        raise
    except Exception as error:  # a builder is other people's code, and may raise anything
        raise HierjaxError(
            f"cannot prepare {name!r} in {root / 'tfds'}: {_briefly(error)}"
        ) from error
    return builder


def _builder(name: str, root: Path) -> Any:
    if not _NAME.fullmatch(name):
        raise HierjaxError(
            f"{name!r} is not the name of a TFDS data set, such as trec or NAME/CONFIG:1.0.0"
        )
    try:
        return tfds.builder(name, data_dir=root / "tfds")
    except tfds.core.registered.DatasetNotFoundError:
        raise HierjaxError(
            f"there is no data set {name!r} in the catalogue of TFDS, nor in {root / 'tfds'}"
        ) from None
    except Exception as error:
        raise HierjaxError(f"cannot open {name!r} in {root / 'tfds'}: {_briefly(error)}") from error


def _is_prepared(builder: Any) -> bool:
    return builder.data_path.exists() and builder.is_prepared()  # which warns of a missing folder


def _command(name: str, root: Path) -> str:
    return shlex.join(["python", "-m", "hierjax.datasets.tfds", name, f"--data_dir={root}"])


def _briefly(error: Exception) -> str:
    """TFDS puts whole examples between what failed and why."""
    lines = str(error).strip().splitlines() or [repr(error)]
    return "\n".join(lines if len(lines) <= 12 else [lines[0], "...", *lines[-2:]])


# What TFDS needs of TensorFlow to prepare the usual data sets, done without it --------------------


@contextlib.contextmanager
def _without_tensorflow(builder: Any) -> Iterator[None]:
    """Lets a builder open files and store images without TensorFlow, as trec and cifar100 do."""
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
