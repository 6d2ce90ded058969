import gc
import json
import os
from pathlib import Path
from typing import NamedTuple

import jax
import pytest

from hierjax.cli.main import main
from hierjax.cli.process import add_xla_flags

ROOT = Path(__file__).parent
# These need more than `make test` installs, so a quick run does not even import them.
SLOW = [
    ROOT / name
    for name in (
        *("experiments", "third_party", "report/test_browser.py", "text/test_embedding.py"),
        *("datasets/test_real_data.py", "datasets/test_tfds.py"),
    )
]


def pytest_ignore_collect(collection_path, config):
    return ("not slow" in config.option.markexpr and collection_path in SLOW) or None


def pytest_itemcollected(item):
    if "data_dir" in item.fixturenames or any(map(item.path.is_relative_to, SLOW)):
        item.add_marker(pytest.mark.slow)


def pytest_collection_finish():
    gc.freeze()  # The collector need not walk through all that was imported, time and again.


def pytest_configure(config):
    """Nearly all of a test's time is compilation, so tests and their processes share a cache."""
    add_xla_flags()
    os.environ["XDG_CACHE_HOME"] = str(config.cache.mkdir("user"))
    folder = os.environ.setdefault("JAX_COMPILATION_CACHE_DIR", str(config.cache.mkdir("jax")))
    jax.config.update("jax_compilation_cache_dir", folder)
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)


@pytest.fixture(scope="session")
def data_dir():
    """The folder of real corpora, which are not part of the repository."""
    if not os.environ.get("HIERJAX_DATA"):
        pytest.skip("needs the real corpora: set HIERJAX_DATA")
    return Path(os.environ["HIERJAX_DATA"]).resolve()


@pytest.fixture
def write(tmp_path, monkeypatch):
    """Writes a file in a new working folder, and returns its name."""
    monkeypatch.chdir(tmp_path)

    def write(name, content):
        Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return name

    return write


class Outcome(NamedTuple):
    status: int
    out: str
    err: str

    def json(self):
        assert self.status == 0, self.err
        return json.loads(self.out)

    def json_lines(self):
        assert self.status == 0, self.err
        return [json.loads(line) for line in self.out.splitlines()]


@pytest.fixture
def command(capsys):
    """Runs `hierjax` in this process."""

    def command(*arguments):
        status = main([*map(str, arguments)])
        return Outcome(status, *capsys.readouterr())

    return command
