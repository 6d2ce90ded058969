from pathlib import Path

import numpy as np
import pytest

import hierjax
from hierjax.cli import sources
from hierjax.training import memory, stream
from tests.corpus import as_csv, texts_and_labels
from tests.examples import slow

TEXTS, LABELS = zip(
    *sorted(zip(*texts_and_labels(300), strict=True), key=lambda row: row[1]), strict=True
)


def test_a_sorted_stream_gives_the_model_of_memory(write, command, monkeypatch):
    monkeypatch.setattr(sources, "PIECE", 5000)
    monkeypatch.setattr(stream, "chunk_rows", lambda nodes: 64)
    path = write("rows.csv", as_csv([*TEXTS, "", ""], [*LABELS, ["A"], ["B"]]))
    flags = ["--c=1", "--tol=1e-4", "--hash_features=256", "--learner=crf"]
    streamed = command("train", path, "--stream", "--model=a.hjx", *flags)
    assert "Trained crf on 302 rows, 257 features" in streamed.out
    assert streamed.err == "warning: 2 rows without text, the first at rows.csv, line 302\n"
    command("train", path, "--stream", "--model=b.hjx", *flags)
    assert Path("a.hjx").read_bytes() == Path("b.hjx").read_bytes()
    command("train", path, "--model=b.hjx", *flags)
    scores = [hierjax.load(name).scores(TEXTS) for name in ("a.hjx", "b.hjx")]
    np.testing.assert_allclose(*scores, atol=0.02)
    assert sorted(file.name for file in Path().iterdir()) == ["a.hjx", "b.hjx", "rows.csv"]


@pytest.mark.parametrize("chunk_rows", [200, slow(10_000)])
def test_a_stream_gets_its_thresholds_from_held_out_rows(chunk_rows, write, command, monkeypatch):
    monkeypatch.setattr(stream, "chunk_rows", lambda nodes: chunk_rows)
    path, test = write("rows.csv", as_csv(*texts_and_labels(1000))), texts_and_labels(1000, seed=1)
    assert "a calibrated crf" in command("train", path, "--stream", "--model=a.hjx").out
    command("train", path, "--stream", "--model=b.hjx", "--learner=crf")
    calibrated, plain = hierjax.load("a.hjx"), hierjax.load("b.hjx")
    assert calibrated.predict(test[0]).count([]) < plain.predict(test[0]).count([]) / 2
    ours, theirs = calibrated.evaluate(*test, optimize="micro"), plain.evaluate(*test)
    assert ours["micro_f1"] > theirs["micro_f1"]
    assert ours["calibration_error"] < theirs["calibration_error"]
    assert "training rows" in command("evaluate", path, "--model=a.hjx").err


def test_a_job_that_cannot_fit_is_refused_with_the_flag_that_helps(write, command, monkeypatch):
    monkeypatch.setattr(memory, "stated_bytes", lambda: None)
    monkeypatch.setattr(memory, "free_bytes", lambda: 10_000)
    path = write("rows.csv", as_csv(TEXTS, LABELS))
    assert "use --stream" in command("train", path, "--model=m.hjx").err
    for flags in ([], ["--hash_features=1000000"]):
        assert "a smaller N" in command("train", path, "--model=m.hjx", "--stream", *flags).err
    assert [file.name for file in Path().iterdir()] == [path]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--learner=auto", "auto needs all rows in memory"),
        ("--learner=hrls", "hrls needs all rows in memory"),
        ("--learner=hieron_sl", "hieron_sl needs all rows in memory"),
        ("--kernel=rbf", "--kernel cannot be used with --stream"),
        ("--features=5", "--hash_features also limits"),
        ("--encoder=any", "--encoder cannot be used"),
        ("--budget=5", "crf has no setting 'budget'"),
        ("--learner=hsvm --loss=other", "loss must be one of"),
        ("--dataset=hpo", "--stream is for files"),
        ("--feature_column=text", "a table of features cannot be streamed"),
        ("absent.csv", "absent.csv: cannot be read"),
        ("", "rows.csv, line 3: the row has 3 cells"),
    ],
)
def test_what_cannot_work_is_refused_before_the_rows_are_read(flags, message, write, command):
    path = write("rows.csv", "text,labels\na,b\nc,d,e\n")
    outcome = command("train", path, "--stream", "--model=m.hjx", *flags.split())
    assert (outcome.status, outcome.out) == (2, "")
    assert message in outcome.err
    assert [file.name for file in Path().iterdir()] == [path]
