"""Rows with blank labels are as good as absent, or with `no_class` as good as empty lists."""

from pathlib import Path

import numpy as np
import pytest

import hierjax
from hierjax import HierjaxError, HierjaxWarning
from hierjax.cli import sources

CODED = "wet tap,Water\nwet floor,Water\ndark room,Power\nfuse blew,Power\nthanks,[]\n"
TRAIN = "--learner=hsvm", "--epochs=3"
NO_CLASS = "--unlabelled=no_class"
WARNING = (
    "warning: left out 3 rows with blank labels, the first at blank.csv, line 2; if a blank means "
    "that no class applies, give --unlabelled=no_class\n"
)


@pytest.fixture(autouse=True)
def files(write):
    write("coded.csv", "text,labels\n" + CODED)
    write("blank.csv", f"text,labels\nwet wall,\nsparks,\n{CODED}dark hall, \n")
    write("empty.csv", f"text,labels\nwet wall,[]\nsparks,[]\n{CODED}dark hall,[]\n")


def scores(path):
    return hierjax.load(path).scores(["wet wall", "dark hall"]).tolist()


@pytest.mark.parametrize("flags", [TRAIN, (*TRAIN, "--stream")], ids=["in memory", "streamed"])
def test_train(flags, command, monkeypatch):
    monkeypatch.setattr(sources, "PIECE", 1)
    assert command("train", "blank.csv", "--model=a.hjx", *flags).err == WARNING
    assert command("train", "coded.csv", "--model=b.hjx", *flags).err == ""
    assert Path("a.hjx").read_bytes() == Path("b.hjx").read_bytes()
    assert command("train", "blank.csv", "--model=c.hjx", NO_CLASS, *flags).err == ""
    assert command("train", "empty.csv", "--model=d.hjx", *flags).err == ""
    assert scores("c.hjx") == scores("d.hjx") != scores("a.hjx")
    assert rb"\"unlabelled\":\"no_class\"" in Path("c.hjx").read_bytes()


@pytest.mark.parametrize(
    ("trained", "asked", "rows"),
    [([], [], 5), ([], [NO_CLASS], 8), ([NO_CLASS], [], 8), ([NO_CLASS], ["--unlabelled=skip"], 5)],
)
def test_later_commands_read_blanks_as_training_did_unless_told(trained, asked, rows, command):
    command("train", "coded.csv", "--model=m.hjx", *TRAIN, *trained)
    flags = "blank.csv", "--model=m.hjx", "--format=json", *asked
    outcome = command("evaluate", *flags)
    assert (outcome.json()["rows"], outcome.json()["rows_with_blank_labels"]) == (rows, 8 - rows)
    assert (WARNING in outcome.err) == (rows == 5)
    assert command("update", *flags).json()["new_rows"] == rows
    assert len(command("predict", *flags[:2], "--format=jsonl").json_lines()) == 8


def test_the_report_says_what_it_left_out(command):
    command("train", "coded.csv", "--model=m.hjx", *TRAIN)
    assert command("evaluate", "blank.csv", "--model=m.hjx", "--report=r.html").out[:2] == "5 "
    assert "leave out 3 rows with blank labels" in Path("r.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(("flags", "rows"), [([], 5), ([NO_CLASS], 8)])
def test_compare(flags, rows, command):
    arguments = "compare", "blank.csv", *TRAIN, "--format=json", *flags
    facts = command(*arguments).json()
    assert facts["train_rows"] + facts["test_rows"] == rows
    facts = command(*arguments, "--test=blank.csv").json()
    assert facts["train_rows"] == facts["test_rows"] == rows


@pytest.mark.parametrize(("flags", "counts"), [([], [8, 4, 3, 1]), ([NO_CLASS], [8, 4, 0, 4])])
def test_inspect(flags, counts, command):
    facts = command("inspect", "blank.csv", "--format=json", *flags).json()
    keys = "rows", "rows_without_label", "rows_with_blank_labels", "rows_with_no_class"
    assert [facts[key] for key in keys] == counts


def test_a_row_that_loses_its_unknown_labels_has_no_class(command, write):
    flags = f"--hierarchy={write('tree.csv', 'Water,Leak')}", "--hierarchy_format=edges"
    outcome = command("inspect", "blank.csv", *flags, "--skip_unknown_labels", "--format=json")
    assert "'Power'; that leaves 2 rows with no class" in outcome.err
    assert [outcome.json()[f"rows_with_{kind}"] for kind in ("blank_labels", "no_class")] == [3, 3]


@pytest.mark.parametrize("name", ["train", "train --stream", "evaluate", "update", "compare"])
def test_a_file_in_which_every_row_is_blank(name, command, write):
    command("train", "coded.csv", "--model=m.hjx", *TRAIN)
    model = [] if name == "compare" else ["--model=m.hjx"]
    outcome = command(*name.split(), write("new.csv", "text,labels\nx,\ny,\n"), *model)
    assert outcome.status == 2
    assert "no row has a label: all are blank, from new.csv, line 2 on" in outcome.err


def test_python_has_the_keyword():
    texts, labels = ["wet tap", "dark room", "thanks"], ["Water", "Power", None]
    model = hierjax.train(texts, labels, learner="hsvm", unlabelled="no_class")
    assert model.evaluate(texts, labels)["rows"] == model.settings["rows"] == 3
    with pytest.warns(HierjaxWarning, match="left out 1 row"):
        assert model.evaluate(texts, labels, unlabelled="skip")["rows"] == 2
    with pytest.warns(HierjaxWarning, match="left out 1 row"):
        assert model.update(texts, labels, unlabelled="skip").settings["rows"] == 5
    assert model.update(texts, labels).settings["rows"] == 8


@pytest.mark.filterwarnings("ignore:left out:hierjax.HierjaxWarning")
@pytest.mark.parametrize("numbered", [0, 1], ids=["square", "with the rows' numbers"])
def test_a_precomputed_kernel_keeps_a_column_for_each_given_row(numbered):
    x, kept = np.random.default_rng(0).normal(size=(7, 4)), [0, 2, 3, 5, 6]
    kernel, labels = x @ x.T, ["A", None, "B", "A", "A", "B", "A"]
    options = {"learner": "hsvm", "kernel": "precomputed", "epochs": 3}
    expected = hierjax.train(kernel[np.ix_(kept, kept)], [labels[at] for at in kept], **options)
    given = np.c_[np.arange(7.0)[:, None][:, :numbered], kernel]
    hierjax.train(given, labels, weights=[1, 1, 1, 1, 0, 1, 1], **options).save("m.hjx")
    found = hierjax.load("m.hjx").scores(given)
    np.testing.assert_allclose(found, expected.scores(kernel[:, kept]), atol=1e-5)
    with pytest.raises(HierjaxError, match="even one that is left out; got 7 rows of 6"):
        hierjax.train(kernel[:, 1:], labels, **options)
