"""Runs that are killed, and runs of several processes on the loopback interface."""

import os
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest

import hierjax
from hierjax.engine.chunks import ChunkedRun
from hierjax.engine.epochs import DeviceRun
from hierjax.training import stream
from tests.corpus import as_csv, texts_and_labels

TEXTS, LABELS = texts_and_labels(200)
EVERY_EPOCH = "--checkpoint_seconds=0"


@pytest.fixture
def rows(write):
    return write("rows.csv", as_csv(TEXTS, LABELS))


@pytest.fixture
def interrupted(command, monkeypatch):
    """Runs the command until it begins its third epoch, and counts the epochs of later runs."""

    def interrupted(*arguments):
        calls = []
        for kind in (DeviceRun, ChunkedRun):

            def epoch(run, state, epoch=kind.epoch):
                calls.append(run)
                if len(calls) == 3:
                    raise KeyboardInterrupt
                return epoch(run, state)

            monkeypatch.setattr(kind, "epoch", epoch)
        with pytest.raises(KeyboardInterrupt):
            command(*arguments)
        return lambda: len(calls) - 3

    return interrupted


@pytest.mark.parametrize(
    "flags",
    [
        ["--learner=hm3"],
        ["--learner=hm3", "--stream"],
        ["--learner=multihieron_batch", "--threshold=0.2", "--stream"],
    ],
    ids=" ".join,
)
def test_a_run_goes_on_to_the_same_bytes(flags, rows, command, interrupted, monkeypatch):
    monkeypatch.setattr(stream, "chunk_rows", lambda nodes: 64)
    train = "train", rows, "--epochs=5", EVERY_EPOCH, *flags
    assert command(*train, "--model=whole.hjx").status == 0
    further_epochs = interrupted(*train, "--model=m.hjx")
    assert not Path("m.hjx").exists()
    assert "going on from this checkpoint, after 2 epochs" in command(*train, "--model=m.hjx").err
    assert further_epochs() == 3
    assert Path("m.hjx").read_bytes() == Path("whole.hjx").read_bytes()
    assert not Path("m.hjx.checkpoint").exists()


def test_a_checkpoint_serves_only_its_own_run(rows, write, command, interrupted):
    flags = "--learner=hm3", "--epochs=5", "--model=m.hjx"
    interrupted("train", rows, *flags, EVERY_EPOCH)
    saved = Path("m.hjx.checkpoint").read_bytes()
    other = write("other.csv", as_csv(TEXTS[::-1], LABELS[::-1]))
    for arguments in ([other], [rows, "--c=2"], [rows, "--seed=1"]):
        assert "from a run with other rows, settings" in command("train", *arguments, *flags).err
    assert Path("m.hjx.checkpoint").read_bytes() == saved
    write("m.hjx.checkpoint", saved[:400] + b"\xff" + saved[401:])
    assert "is damaged" in command("train", rows, *flags).err
    assert "not a hierjax checkpoint" in command("train", rows, *flags, f"--checkpoint={other}").err
    assert Path(other).exists()


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--checkpoint=c", "need a named learner"),
        ("--learner=hm3 --checkpoint=m.hjx", "another file"),
        ("--learner=hm3 --processes=2", "give all three"),
        ("--learner=hm3 --processes=2 --process_id=0 --coordinator=127.0.0.1", "HOST:PORT"),
        ("--learner=hm3 --processes=2 --process_id=2 --coordinator=127.0.0.1:1", "below 2"),
        ("--processes=2 --process_id=0 --coordinator=127.0.0.1:1", "need a named learner"),
        ("--learner=hm3 --stream --shard=examples", "cannot be sharded"),
    ],
)
def test_flags_that_do_not_go_together(flags, message, rows, command):
    outcome = command("train", rows, "--model=m.hjx", *flags.split())
    assert outcome.status == 2
    assert message in outcome.err


@pytest.fixture(scope="module")
def cache(tmp_path_factory):
    return str(tmp_path_factory.mktemp("cache"))


@pytest.fixture
def start_two(rows, cache):
    """Starts two real processes with a device each, which meet at a free port."""
    started = []
    environment = {"JAX_NUM_CPU_DEVICES": "1", "JAX_PLATFORMS": "cpu", "XDG_CACHE_HOME": cache}

    def start_two(*flags, second=()):
        with socket.create_server(("127.0.0.1", 0)) as server:
            address = f"--coordinator=127.0.0.1:{server.getsockname()[1]}"
        train = [sys.executable, "-m", "hierjax", "train", rows, "--processes=2", address, *flags]
        for number, own in enumerate([(), second]):
            started.append(
                subprocess.Popen(
                    [*train, f"--process_id={number}", *own],
                    env=os.environ | environment,
                    stdout=subprocess.PIPE,
                    stderr=subprocess.PIPE,
                    text=True,
                )
            )
        return started[-2:]

    yield start_two
    for process in started:
        process.kill()
        process.communicate()


def outcomes(processes):
    return [(*process.communicate(timeout=300), process.returncode) for process in processes]


def hm3_objective(model):
    """The primal at c = 1, from the model's weights, with the edge kernel M written out."""
    tree, classifier = model.hierarchy, model.classifier
    weights = np.asarray(classifier.linear.params.weights, float)[:, : len(tree)]
    edges = (tree.parents[:, None] == np.arange(len(tree))).astype(float)
    kernel = np.diag(2 + 2 * edges.sum(axis=0)) - edges - edges.T
    y = classifier.labels.encode(LABELS, TEXTS)
    x = classifier.linear.input.transform(classifier.featurizer.transform(TEXTS))
    slack = hierjax.losses.structured_hinge(tree, y, x @ weights)
    return np.sum(weights * np.linalg.solve(kernel, weights.T).T) / 2 + float(slack.sum())


@pytest.mark.slow
@pytest.mark.parametrize("victim", [1, 0])
def test_two_processes_reach_the_objective_of_one_even_if_one_dies(victim, start_two):
    flags = "--learner=hm3", "--tol=0.01", "--rounds=2", "--model=m.hjx", EVERY_EPOCH
    # With a tol that is out of reach, the run lasts until the kill.
    processes = start_two(*flags, "--tol=0", "--epochs=1000000")
    while not Path("m.hjx.checkpoint").exists():
        assert [process.poll() for process in processes] == [None, None], outcomes(processes)
        time.sleep(0.02)
    processes[victim].send_signal(signal.SIGKILL)
    [(out, err, status)] = outcomes([processes[1 - victim]])
    assert (status, out) == (3, "")
    assert f"process {1 - victim} stops, because another of the 2 has died" in err
    assert "Traceback" not in err
    assert Path("m.hjx.checkpoint").exists()
    assert not Path("m.hjx").exists()
    if victim == 0:
        return

    (out, err, status), second = outcomes(start_two(*flags))
    assert (status, second[0], second[2]) == (0, "", 0), err
    assert "going on from this checkpoint" in err
    assert out.startswith("Trained hm3 on 200 rows")
    alone = hierjax.train(TEXTS, LABELS, learner="hm3", tol=0.01)
    assert hm3_objective(hierjax.load("m.hjx")) == pytest.approx(hm3_objective(alone), rel=0.01)


@pytest.mark.slow
def test_two_processes_by_nodes_learn_what_one_does(start_two):
    for _, err, status in outcomes(start_two("--learner=hsvm", "--model=m.hjx")):
        assert (status, err) == (0, "")
    alone = hierjax.train(TEXTS, LABELS, learner="hsvm")
    np.testing.assert_allclose(hierjax.load("m.hjx").scores(TEXTS), alone.scores(TEXTS), atol=1e-4)


@pytest.mark.slow
def test_processes_with_other_flags_are_refused(start_two):
    first, second = outcomes(start_two("--learner=hsvm", "--model=m.hjx", second=["--c=2"]))
    assert (first[2], second[2]) == (3, 2)
    assert "process 1 has other rows or flags than process 0" in second[1]
