"""Finding and preparing TFDS data sets in `DATA_DIR/tfds`, without TensorFlow."""

import contextlib
import re
import shlex
import sys
from pathlib import Path
from typing import Any

import tensorflow_datasets as tfds

from hierjax.datasets.tfds.builders import CorpusBuilder
from hierjax.datasets.tfds.stand_ins import stand_ins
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
        with contextlib.redirect_stdout(sys.stderr), stand_ins(builder):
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
