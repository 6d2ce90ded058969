import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


@pytest.fixture
def experiment(tmp_path):
    """Runs one in a process of its own, since flags are global, and returns its results."""

    def experiment(name, *flags, plots=(), status=0):
        run = subprocess.run(
            [sys.executable, "-m", f"experiments.{name}", *flags, f"--output_dir={tmp_path}"],
            cwd=ROOT,
            env={**os.environ, "PYTHONPATH": str(tmp_path), "PYTHONUTF8": "1"},
            capture_output=True,
            encoding="utf-8",
        )
        assert run.returncode == status, run.stderr
        if status:
            return run.stderr
        assert "| --- |" in run.stdout
        assert (tmp_path / "results.md").read_text(encoding="utf-8").startswith(run.stdout.strip())
        for plot in plots:
            assert (tmp_path / f"{plot}.png").read_bytes().startswith(b"\x89PNG")
        results = json.loads((tmp_path / "results.json").read_text())
        assert "jax" in results["versions"]
        return results

    return experiment
