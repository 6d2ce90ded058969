"""Predictions in files, as other programs read them."""

import csv
import io
import json
import os
import zipfile
from pathlib import Path
from random import Random

import pytest
from python_calamine import CalamineWorkbook

from hierjax.io import export
from tests.corpus import SAMPLE

MODEL = f"--model={SAMPLE}"
ROWS = 'Ticket,text\n007,the tap drips é\n-5,\n=1+1,"a, ""b""\nc"\n'
PREDICT = "predict", "a.csv", MODEL, "--id_column=ticket"
SIGNS = tuple("=+-@＝＋－＠")


@pytest.fixture(autouse=True)
def rows(write):
    write("a.csv", ROWS)


def cells(name):
    if name.endswith("xlsx"):
        return (
            CalamineWorkbook.from_path(name)
            .get_sheet_by_index(0, load_merged_cells=False)
            .to_python()
        )
    with Path(name).open(encoding="utf-8-sig", newline="") as file:
        return [*csv.reader(file, delimiter="\t" if name.endswith("tsv") else ",")]


@pytest.mark.parametrize("name", ["out.csv", "out.tsv", "out.xlsx"])
def test_a_table_keeps_ids_and_texts_and_flags_empty_rows(name, command):
    objects = command(*PREDICT, "--format=jsonl").json_lines()
    outcome = command(*PREDICT, f"--output={name}")
    assert (outcome.status, outcome.out) == (0, "")
    header, *rows = cells(name)
    assert header == ["Ticket", "labels", "scores", "note", "text"]
    ids, labels, _, notes, texts = zip(*rows, strict=True)
    assert ids == ("007", "-5", "=1+1" if name == "out.xlsx" else "'=1+1")
    assert [*labels] == ["; ".join(row["labels"]) for row in objects]
    assert notes == ("", "empty", "")
    assert texts == ("the tap drips é", "", 'a, "b"\nc')
    assert Path(name).read_bytes().startswith(b"PK" if name == "out.xlsx" else b"\xef\xbb\xbf")


def test_json_lines_in_a_file_are_those_printed(command):
    command(*PREDICT, "--output=out.txt", "--format=jsonl")
    printed = command(*PREDICT, "--format=jsonl")
    assert Path("out.txt").read_text("utf-8") == printed.out
    found = [(row["id"], row.get("empty")) for row in printed.json_lines()]
    assert found == [("007", None), ("-5", True), ("=1+1", None)]


@pytest.mark.parametrize(("name", "title"), [("=x", "'=x"), ("Scores", "id"), ("", "row")])
def test_the_header(name, title, command, write):
    write("a.csv", f"{name or 'other'},text\n1,drips\n")
    outcome = command("predict", "a.csv", MODEL, f"--id_column={name}")
    assert outcome.out.startswith(f"{title},labels,scores,text\n")


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--output=a.csv", "is an input"),
        ("--output=link.csv", "is an input"),
        ("--output=m.csv", "is a model"),
        ("--output=out.xls", "end the name in .csv"),
        ("--output=out.xlsx --format=csv", "is named as xlsx"),
        ("--format=xlsx", "needs a file"),
        ("--output=gone/out.csv", "there is no folder"),
        (f"--output={'x' * 300}.csv", "File name too long"),
        ("--output=out.xlsx", "holds 2 rows, and there are 3"),
    ],
    ids=lambda value: value[:20],
)
def test_what_is_refused_changes_no_file(flags, message, command, write, monkeypatch):
    monkeypatch.setattr(export, "SHEET_ROWS", 3)
    os.link("a.csv", "link.csv")
    write("m.csv", SAMPLE.read_bytes()), write("out.xlsx", "")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    outcome = command(*PREDICT, *flags.split())
    assert outcome.status == 2
    assert message in outcome.err
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_a_cell_too_long_for_a_sheet_is_reported(command, write):
    write(
        "b.jsonl", "\n".join(json.dumps({"text": text}) for text in ("x" * 32_767, "😀" * 20_000))
    )
    outcome = command("predict", "b.jsonl", MODEL, "--output=out.xlsx")
    assert (
        "cut 1 cell to the 32,767 characters that one can hold, the first in row 3" in outcome.err
    )
    assert [row[-1] for row in cells("out.xlsx")[1:]] == ["x" * 32_767, "😀" * 16_383 + "…"]


def test_no_cell_is_a_formula_whatever_separator_a_spreadsheet_expects():
    random, pieces = Random(0), [*SIGNS, *"\t\r\n ;,\"'", "A1", "cmd|"]
    rows = [["".join(random.choices(pieces, k=4)) for _ in range(3)] for _ in range(2000)]
    export.print_delimited(stream := io.StringIO(), rows)
    for separator in ",;\t":
        for row in csv.reader(io.StringIO(stream.getvalue()), delimiter=separator):
            starts = [cell.lstrip() if separator == "," else cell for cell in row]
            assert not any(start.startswith(SIGNS) for start in starts), row


def test_a_workbook_holds_only_text():
    texts = ["=1+1", "{=A1}", "\t=1", "mailto:a", "<r></r></si><f>1</f><r></r>", "_x0041_", "1e5"]
    with Path("out.xlsx").open("wb") as file:
        export.write_workbook(file, [texts], "out.xlsx")
    assert cells("out.xlsx") == [texts]
    with zipfile.ZipFile("out.xlsx") as book:
        assert not any(b"<f>" in book.read(name) for name in book.namelist())
