"""A checkpoint restores what was saved, or else says that it is damaged."""

import io
import json
import warnings
import zipfile
from pathlib import Path
from random import Random

import numpy as np
import pytest

from hierjax import HierjaxError
from hierjax.engine.epochs import HostRun, run_epochs
from hierjax.training.checkpoint import Checkpointer, CheckpointFile
from tests.corpus import damaged

FIRST = [np.arange(600, dtype=np.float32).reshape(20, 30).T, np.array(3), np.array([1, 0], "B")]
MANIFEST = "hierjax-checkpoint.json"


class Counting(HostRun):
    """Each epoch adds 1 to some arrays."""

    tol, figure_names, layout = None, ("loss",), ()

    def __init__(self):
        self.epochs = 0

    def first_state(self):
        return FIRST

    def epoch(self, state):
        self.epochs += 1
        return [np.asarray(array + 1) for array in state], {"loss": 1 / state[1]}

    def to_arrays(self, state):
        return iter(state)

    def from_arrays(self, first, arrays):
        return [next(arrays) for _ in first]


def run_until(epochs, run=None, save=False):
    checkpointer = Checkpointer(CheckpointFile("state", 0), lambda: ["the run"])
    with warnings.catch_warnings(action="ignore"):
        on_epoch = checkpointer.save_if_due if save else None
        return run_epochs(run or Counting(), epochs, checkpointer.resume, on_epoch)


@pytest.fixture
def saved(write):
    """The file after two epochs. The last epoch writes none."""
    run_until(3, save=True)
    return Path("state").read_bytes()


@pytest.mark.parametrize(("epochs", "further"), [(5, 3), (2, 0), (1, 0)])
def test_a_run_goes_on_from_its_checkpoint(epochs, further, saved):
    end = run_until(epochs, run := Counting())
    assert (run.epochs, end.epoch) == (further, 2 + further)
    assert end.figures == {"loss": pytest.approx(1 / (4 + further))}
    np.testing.assert_equal(end.state, [array + 2 + further for array in FIRST])


def test_damage_never_gives_other_arrays(saved, write):
    random, messages = Random(0), []
    for _ in range(300):
        write("state", damaged(saved, random))
        try:
            np.testing.assert_equal(run_until(2).state, [array + 2 for array in FIRST])
        except HierjaxError as error:
            messages.append(str(error))
    assert len(messages) > 200
    assert all(text.startswith("state: ") for text in messages)
    assert all("delete it" in text or "move it away" in text for text in messages)


def as_npy(array):
    np.save(file := io.BytesIO(), array, allow_pickle=True)
    return file.getvalue()


@pytest.mark.parametrize(
    ("facts", "members", "message"),
    [
        ({"epochs": 0}, {}, "not a hierjax checkpoint"),
        ({"figure": "x"}, {}, "not a hierjax checkpoint"),
        ({"identity": "x"}, {}, "from a run with other rows"),
        ({"arrays": []}, {}, "its arrays are not those of this run"),
        ({}, {"1.npy": None}, "is damaged"),
        ({}, {"1.npy": as_npy(np.zeros(2))}, "array 1 is not as listed"),
        ({}, {"0.npy": as_npy(FIRST[0] * np.nan)}, "array 0 .* holds NaN"),
        ({}, {"1.npy": as_npy(np.array(None))}, "is damaged .*allow_pickle"),
    ],
)
def test_a_sound_archive_with_other_content_is_refused(facts, members, message, saved):
    with zipfile.ZipFile("state") as archive:
        members = {name: archive.read(name) for name in archive.namelist()} | members
    members[MANIFEST] = json.dumps(json.loads(members[MANIFEST]) | facts)
    with zipfile.ZipFile("state", "w") as archive:
        for name in filter(members.get, members):
            archive.writestr(name, members[name])
    with pytest.raises(HierjaxError, match=f"^state: .*{message}"):
        run_until(2)


@pytest.mark.parametrize("content", [b"[" * 10**5, b" " * 10**7 + b"{}", b"[]"], ids=len)
def test_a_foreign_archive_is_refused_and_kept(content, write):
    with zipfile.ZipFile("state", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(MANIFEST, content)
    with pytest.raises(HierjaxError, match="move it away"):
        run_until(2)
    CheckpointFile("state").remove()
    assert Path("state").exists()
