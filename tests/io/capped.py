"""Reads files under caps on memory and CPU time: `python -m tests.io.capped FILE...`.

It prints a line for each file. The imports are paid for once, and each file gets a fork.
"""

import os
import re
import resource
import sys
import warnings
from pathlib import Path

import pyarrow.parquet  # noqa: F401

from hierjax import HierjaxError
from hierjax.io.columns import Columns
from hierjax.io.lists import read_thesaurus
from hierjax.io.read import read_corpus, read_pieces
from hierjax.io.taxonomies.read import read_taxonomy

MEMORY, SECONDS = 1 << 29, 10  # beyond what the imports took

READERS = {
    "rows": lambda path: read_corpus([path], Columns()),
    "stream": lambda path: list(read_pieces([path], Columns(), 1 << 20)),
    "taxonomy": read_taxonomy,
    "terms": read_thesaurus,
}


def outcome(path):
    """The file's name starts with that of its reader."""
    used = int(re.search(r"VmData:\s+(\d+)", Path("/proc/self/status").read_text())[1]) << 10
    for kind, most in {"DATA": used + MEMORY, "CPU": SECONDS, "CORE": 0}.items():
        resource.setrlimit(getattr(resource, f"RLIMIT_{kind}"), (most, most))
    try:
        READERS[Path(path).name.partition("-")[0]](path)
    except HierjaxError as error:
        return f"refused: {error}"
    except BaseException as error:
        return f"crashed: {error!r:.200}"
    return "read"


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for path in sys.argv[1:]:
        if not (child := os.fork()):
            print(outcome(path), flush=True)
            os._exit(0)
        if status := os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]):
            print(f"ended with status {status}", flush=True)
