"""Downloads a TFDS data set and prepares it for `--dataset=tfds:NAME`."""

import argparse
import sys
from collections.abc import Sequence

from hierjax.datasets.folders import data_folder
from hierjax.datasets.tfds.store import prepare
from hierjax.errors import HierjaxError


def main(arguments: Sequence[str] | None = None) -> int:
    """Returns the exit status."""
    parser = argparse.ArgumentParser(prog="python -m hierjax.datasets.tfds", description=__doc__)
    parser.add_argument("name", help="as in the catalogue of TFDS, such as trec")
    parser.add_argument("--data_dir", help="by default $HIERJAX_DATA, or else data")
    values = parser.parse_args(arguments)
    try:
        print(prepare(values.name, data_folder(values.data_dir)).data_dir)
    except HierjaxError as error:
        print(f"error: {error}", file=sys.stderr)
        return 2
    return 0


if __name__ == "__main__":
    sys.exit(main())
