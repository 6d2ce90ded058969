"""The command's cache of compilations is bounded, and heals."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from hierjax.cli.process import CACHE_BYTES, trim_cache
from tests.corpus import SAMPLE


def test_the_entries_used_longest_ago_go_first(tmp_path):
    for name, read, written in [("old", 1, 1), ("read", 9, 0), ("new", 0, 5), ("older", 0, 0)]:
        (tmp_path / name).write_bytes(bytes(100))
        os.utime(tmp_path / name, (read, written))
    trim_cache(tmp_path, 400)
    assert len([*tmp_path.iterdir()]) == 4
    trim_cache(tmp_path, 299)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["new", "read"]


@pytest.mark.slow
def test_a_real_cache_is_trimmed_and_its_cut_entries_are_replaced(write, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(Path.cwd()))
    monkeypatch.delenv("JAX_COMPILATION_CACHE_DIR")
    arguments = "-m", "hierjax", "predict", write("a.csv", "text\ndrips\n"), f"--model={SAMPLE}"

    def predict():
        ended = subprocess.run([sys.executable, *arguments], capture_output=True, check=True)
        return ended.stdout, ended.stderr

    expected = predict()
    sizes = {path: path.stat().st_size for path in Path("hierjax").iterdir()}
    assert sizes
    for path, size in sizes.items():
        os.truncate(path, size // 2)
    os.truncate(write("hierjax/old-cache", ""), CACHE_BYTES)
    os.utime("hierjax/old-cache", (0, 0))
    assert predict() == expected
    assert {*Path("hierjax").iterdir()} == {*sizes}
    assert all(path.stat().st_size > 0.9 * size for path, size in sizes.items())
