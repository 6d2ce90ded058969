"""Finding the files that a user has to download."""

import os
from pathlib import Path

from hierjax.errors import HierjaxError
from hierjax.io.files import PathLike

_COMPRESSED = ("", ".gz", ".bz2", ".xz", ".zip")


def data_folder(data_dir: PathLike | None) -> Path:
    """The folder that holds the corpora: the given one, or `$HIERJAX_DATA`, or `data`."""
    return Path(data_dir or os.environ.get("HIERJAX_DATA") or "data").expanduser()


def find(path: Path) -> str | None:
    """The file with this name, or its compressed form, if there is either."""
    forms = (path.with_name(path.name + suffix) for suffix in _COMPRESSED)
    return next((str(form) for form in forms if form.is_file()), None)


def require(path: Path, advice: str) -> str:
    """As `find`, but a missing file is an error. `advice` says how to get it."""
    if found := find(path):
        return found
    raise missing(f"there is no file {path}", advice, path.parent)


def missing(problem: str, advice: str, folder: Path) -> HierjaxError:
    """The error that says where data comes from and where it belongs."""
    return HierjaxError(
        f"{problem}. {advice}. The place for it is {folder}, compressed or not; "
        "or name another data folder with --data_dir"
    )
