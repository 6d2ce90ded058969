"""The commands around the default model: decisions, explanations, the report and updates."""

import contextlib
import csv
import io
from pathlib import Path

import pytest

import hierjax
from hierjax.cli.main import main
from tests.corpus import texts_and_labels


def table(texts, labels):
    rows = enumerate(zip(texts, labels, strict=True))
    return "id,text,labels\n" + "".join(f"r{at},{a},{'; '.join(b)}\n" for at, (a, b) in rows)


TEXTS, LABELS = texts_and_labels(120)


@pytest.fixture(scope="module")
def trained_once(tmp_path_factory):
    """The model's file, and what the command printed."""
    folder = tmp_path_factory.mktemp("default")
    (folder / "a.csv").write_text(table(TEXTS, LABELS))
    with contextlib.redirect_stdout(printed := io.StringIO()):
        assert main(["train", str(folder / "a.csv"), f"--model={folder / 'm.hjx'}"]) == 0
    return (folder / "m.hjx").read_bytes(), printed.getvalue()


@pytest.fixture
def trained(trained_once, write):
    write("a.csv", table(TEXTS, LABELS)), write("m.hjx", trained_once[0])
    return trained_once[1]


def test_train_says_what_it_chose(trained):
    chosen = hierjax.load("m.hjx").settings["chosen"]
    assert trained.startswith("Trained auto on 120 rows")
    assert f"{chosen['learner']} with c={chosen['c']:g}; ridge regression with" in trained
    assert "With --optimize=balanced, held-out training rows get a micro-F1 of 0." in trained


def test_decisions_can_be_changed_after_training(trained, command, write):
    model, texts = hierjax.load("m.hjx"), texts_and_labels(50, seed=1)[0]
    write("new.csv", "\n".join(["text", *texts]))
    for name, value in [("optimize", "exact"), ("min_confidence", 0.9)]:
        out = command("predict", "new.csv", "--model=m.hjx", f"--{name}={value}").out
        found = [set(row["labels"].split("; ")) - {""} for row in csv.DictReader(io.StringIO(out))]
        assert found == [*map(set, model.predict(texts, **{name: value}))]
        assert found != [*map(set, model.predict(texts))]


def test_explain_a_node_a_text_and_a_row(trained, command):
    explain = "explain", "--model=m.hjx", "--top=2"
    assert command(*explain, "--label=A1").out.startswith("A: A1\n  cue1 +")
    assert len(command(*explain, "--format=json").json()) == len(hierjax.load("m.hjx").hierarchy)
    found = command(*explain, "--text=cue1 cue1 noise1", "--format=json").json()
    assert next(iter(found["labels"]["A: A1"]["effects"])) == "cue1"
    assert command(*explain, "a.csv", "--row=r3").out.startswith(f"r3: {TEXTS[3]}\n")
    assert "no row 'r999'" in command(*explain, "a.csv", "--row=r999").err


def test_evaluate_writes_a_report_but_not_over_its_inputs(trained, command):
    assert command("evaluate", "a.csv", "--model=m.hjx", "--report=r.html").status == 0
    assert "A1" in Path("r.html").read_text(encoding="utf-8")
    for name in "a.csv", "m.hjx":
        before = Path(name).read_bytes()
        assert command("evaluate", "a.csv", "--model=m.hjx", f"--report={name}").status == 2
        assert Path(name).read_bytes() == before


def test_update_saves_in_place_or_beside(trained, command, write):
    before = Path("m.hjx").read_bytes()
    write("more.csv", "text,labels\ngas hisses,Gas: Leak\nthe hiss of gas,Gas: Leak\n")
    outcome = command("update", "more.csv", "--model=m.hjx", "--output=n.hjx")
    assert "2 new nodes: 122 rows in all" in outcome.out
    assert Path("m.hjx").read_bytes() == before
    assert command("update", "more.csv", "--model=m.hjx").status == 0
    assert Path("m.hjx").read_bytes() == Path("n.hjx").read_bytes()
    assert hierjax.load("m.hjx").predict(["gas hisses"]) == [["Gas: Leak"]]


def test_an_uncalibrated_model_says_how_to_get_decisions(command, write):
    command("train", write("a.csv", table(TEXTS, LABELS)), "--model=m.hjx", "--learner=hsvm")
    outcome = command("predict", "a.csv", "--model=m.hjx", "--optimize=macro")
    assert (outcome.status, outcome.out) == (2, "")
    assert "train it with optimize set" in outcome.err
