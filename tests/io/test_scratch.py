import subprocess
import sys

import pytest

from hierjax.io.writing import scratch_folder

_KILLED = """
import os, sys
from hierjax.io.writing import scratch_folder
with scratch_folder(sys.argv[1]) as folder:
    (folder / "rows").write_text("rows")
    os._exit(9)
"""


@pytest.mark.slow
def test_a_killed_runs_folder_is_removed_and_a_running_ones_is_not(tmp_path):
    (own := tmp_path / ".hierjax-scratch-notes").mkdir()
    with scratch_folder(tmp_path / "a.hjx") as running:
        assert subprocess.run([sys.executable, "-c", _KILLED, tmp_path / "a.hjx"]).returncode == 9
        assert len([*tmp_path.iterdir()]) == 3
        with scratch_folder(tmp_path / "b.hjx") as folder:
            assert {*tmp_path.iterdir()} == {own, running.parent, folder.parent}
    assert [*tmp_path.iterdir()] == [own]
