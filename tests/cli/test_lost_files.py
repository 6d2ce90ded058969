"""No command costs anybody a file, or the rows that another command has learnt."""

import concurrent.futures
import errno
import shutil
import threading
from pathlib import Path

import pytest

import hierjax
from hierjax.cli import output
from hierjax.cli import update as update_command
from hierjax.cli.flags import define_flags
from hierjax.cli.process import cache_folder
from hierjax.io import export
from hierjax.io.writing import locked
from tests.corpus import SAMPLE

ROWS = "id,text,labels\n1,the tap drips,Water: Leak\n2,,Water\n3,the fuse blew,Power: Fuse\n"
PREDICT = "predict", "a.csv", "--model=m.hjx"
EVALUATE = "evaluate", "a.csv", "--model=m.hjx"


@pytest.fixture(autouse=True)
def files(write, monkeypatch, tmp_path_factory):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
    write("a.csv", ROWS), write("m.hjx", SAMPLE.read_bytes())


def folder():
    return {path.name: path.read_bytes() for path in Path().iterdir()}


def assert_needs_overwrite(command, name, *arguments):
    before = folder()
    outcome = command(*arguments)
    assert (outcome.status, folder()) == (2, before)
    assert "--overwrite" in outcome.err
    assert command(*arguments, "--overwrite").status == 0
    assert folder()[name] != before[name]


@pytest.mark.parametrize("suffix", ["csv", "tsv", "jsonl", "xlsx"])
def test_earlier_predictions_and_empty_files_are_replaced(suffix, command, write):
    name = write(f"out.{suffix}", "")
    assert command(*PREDICT, f"--output={name}").status == 0
    before = Path(name).read_bytes()
    write("a.csv", ROWS + "4,a socket sparks,\n")
    assert command(*PREDICT, f"--output={name}").status == 0
    assert Path(name).read_bytes() != before
    shutil.rmtree(cache_folder())
    assert command(*PREDICT, f"--output={name}").status == 0


def test_predictions_that_were_corrected_in_place_need_overwrite(command, write):
    command(*PREDICT, "--output=out.csv")
    write("out.csv", Path("out.csv").read_bytes().replace(b"Water: Leak", b"Power: Fuse"))
    assert_needs_overwrite(command, "out.csv", *PREDICT, "--output=out.csv")


def test_printed_predictions_are_replaced_too(command, write):
    write("out.csv", command(*PREDICT).out)
    assert command(*PREDICT, "--output=out.csv").status == 0


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("coded.csv", ROWS),
        ("coded.csv", ROWS.encode("utf-16")),
        ("coded.csv", "id,labels,scores,text\n1,Water,high,drips\n"),
        ("added.csv", "id,labels,scores,text\n1,Water; Gas,0.900,drips\n"),
        ("checked.csv", "id,labels,scores,text,checked\n1,Water,0.900,drips,yes\n"),
        ("checked.csv", "id,labels,scores,text\n1,Water,0.900,drips,yes\n"),
        ("noted.csv", "id,labels,scores,note,text\n1,Water,0.900,ask again,drips\n"),
        ("coded.jsonl", '{"text": "drips", "labels": ["Water"]}\n'),
        ("changed.jsonl", '{"labels": ["Gas"], "scores": {"Water": 0.9}}\n'),
        ("archive.xlsx", b"PK and no more"),
    ],
)
def test_any_other_file_needs_overwrite(name, content, command, write):
    assert_needs_overwrite(command, write(name, content), *PREDICT, f"--output={name}")


def test_a_labelled_workbook_needs_overwrite(command):
    with Path("coded.xlsx").open("wb") as file:
        export.write_workbook(file, [["text", "labels"], ["drips", "Water"]], "coded.xlsx")
    assert_needs_overwrite(command, "coded.xlsx", *PREDICT, "--output=coded.xlsx")


def test_a_report_replaces_only_a_report(command, write):
    write("index.html", "<!DOCTYPE html>\n<h1>Our team</h1>")
    assert_needs_overwrite(command, "index.html", *EVALUATE, "--report=index.html")
    assert command(*EVALUATE, "--report=index.html").status == 0


@pytest.mark.parametrize("name", ["a.csv", "m.hjx", "other.hjx"])
def test_overwrite_spares_inputs_and_models(name, command, write):
    write("other.hjx", SAMPLE.read_bytes())
    before = folder()
    assert command(*PREDICT, f"--output={name}", "--format=csv", "--overwrite").status == 2
    assert command(*EVALUATE, f"--report={name}", "--overwrite").status == 2
    assert folder() == before


def test_a_read_only_file_is_not_replaced(command, write):
    for name in "m.hjx", write("out.csv", ""):
        Path(name).chmod(0o444)
    before = folder()
    for arguments in [
        ("train", "a.csv", "--model=m.hjx"),
        ("update", "a.csv", "--model=m.hjx"),
        (*PREDICT, "--output=out.csv", "--overwrite"),
    ]:
        outcome = command(*arguments)
        assert (outcome.status, "is read-only" in outcome.err) == (2, True)
    with pytest.raises(hierjax.HierjaxError, match="is read-only"):
        hierjax.load("m.hjx").save("m.hjx")
    assert folder() == before


def test_a_second_update_waits_and_both_are_learnt(write, monkeypatch):
    """The first has read the model, and goes on only once the second has come to wait."""
    first_has_read, second_waits = threading.Event(), threading.Event()
    rows_for = update_command.rows_for

    def slow_rows_for(*arguments, **options):
        first_has_read.set()
        assert second_waits.wait(60)
        return rows_for(*arguments, **options)

    monkeypatch.setattr(update_command, "rows_for", slow_rows_for)
    monkeypatch.setattr(output, "say", lambda message: second_waits.set())
    rows = hierjax.load("m.hjx").settings["rows"]
    with concurrent.futures.ThreadPoolExecutor(2) as threads:
        results = []
        for label in "Gas", "Heat":
            name = write(f"{label}.csv", f"text,labels\n{label} is off,{label}\n")
            results.append(threads.submit(update_command.run, [name], flags_of("--model=m.hjx")))
            assert first_has_read.wait(60)
        for result in results:
            result.result()
    model = hierjax.load("m.hjx")
    assert (model.settings["rows"], model.hierarchy.ids[-2:]) == (rows + 2, ("Gas", "Heat"))
    assert sorted(folder()) == ["Gas.csv", "Heat.csv", "a.csv", "m.hjx"]


def test_a_disk_without_locks_is_still_written(command, monkeypatch):
    def refuse(*_):
        raise OSError(errno.ENOLCK, "No locks available")

    monkeypatch.setattr(pytest.importorskip("fcntl"), "flock", refuse)
    assert command("update", "a.csv", "--model=m.hjx", "--output=n.hjx").status == 0
    assert sorted(folder()) == ["a.csv", "m.hjx", "n.hjx"]


def flags_of(*arguments):
    (values := define_flags())(["hierjax", *arguments])
    return values


def test_a_lock_is_held_by_one_at_a_time_though_its_file_comes_and_goes():
    Path("count").write_text("0")

    def add_one(_):
        with locked("count", lambda: None):
            Path("count").write_text(str(int(Path("count").read_text()) + 1))

    with concurrent.futures.ThreadPoolExecutor(4) as threads:
        [*threads.map(add_one, range(200))]
    assert Path("count").read_text() == "200"
