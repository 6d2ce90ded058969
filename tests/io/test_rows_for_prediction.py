"""`predict` gives a row for each row of the file, so that pasted labels never shift."""

import csv
import io

import pytest

import hierjax
from hierjax import HierjaxWarning
from tests.io.tables.test_asrs import HEADER
from tests.io.tables.test_workbooks import open_document, workbook

SHEET = [["id", "text"], ["", ""], [1, "tap"], ["", ""], ["id", "text"], [2, "fuse"], ["", ""]]
EMPTY = None
TEXTS = {
    "csv": ("id,text\n\n1,tap\n,\nid,text\n2,fuse\n,\n\n", [EMPTY, "A", EMPTY, EMPTY, "B"]),
    "tsv": ("n\ttext\n1\ttap\n\n\ufeffn\ttext\t\n2\tfuse\n\t\n", ["A", EMPTY, EMPTY, "B"]),
    "one column": ("text\ntap\n\ntext\nfuse\n\n", ["A", EMPTY, EMPTY, "B"]),
    "xlsx": (workbook(S=SHEET), [EMPTY, "A", EMPTY, EMPTY, "B"]),
    "ods": (open_document(SHEET), [EMPTY, "A", EMPTY, EMPTY, "B"]),
    "plain lines": ("tap\n\nfuse\n\n", ["A", EMPTY, "B"]),
    "json lines": ('{"text": "tap"}\n\n{}\n{"text": "fuse"}\n\n', ["A", EMPTY, EMPTY, "B"]),
    "fasttext": ("__label__x tap\n\n__label__x fuse\n\n", ["A", EMPTY, "B"]),
    "annif": ("a\tb\ntap\t<urn:x>\n\nfuse\t<urn:x>\n", ["A", EMPTY, "B"]),
    "asrs": (f"{HEADER}1,,tap,,,\n\n{HEADER}2,,fuse,,,\n", ["A", *[EMPTY] * 4, "B"]),
}
FEATURES = {
    "table": (
        "x,y,labels\n" + "1,0,A\n0,1,B\n" * 4,
        "x,y\n1,0\n,\nx,y\n0,1\n",
        ["--feature_column=*"],
    ),
    "libsvm": ("A 1:1\nB 2:1\n" * 4, "# new\n 1:1\n\n \n 2:1\n\n", []),
}


@pytest.fixture
def predict(command, write):
    """Trains on some rows. Returns the label of each new row, or None if it is noted as empty."""

    def predict(training, new, *flags):
        trained = command("train", write("old", training), "--model=m", "--learner=hieron", *flags)
        assert trained.status == 0, trained.err
        outcome = command("predict", write("new", new), "--model=m")
        assert outcome.status == 0, outcome.err
        rows = [*csv.DictReader(io.StringIO(outcome.out))]
        assert [row.get("row", str(at)) for at, row in enumerate(rows, 1)] == [
            str(at + 1) for at in range(len(rows))
        ]
        return [EMPTY if row["note"] == "empty" else row["labels"] for row in rows]

    return predict


@pytest.mark.parametrize("name", TEXTS)
def test_texts(name, predict):
    content, expected = TEXTS[name]
    assert predict("text,labels\n" + "tap,A\nfuse,B\n" * 4, content) == expected


@pytest.mark.parametrize("name", FEATURES)
def test_features(name, predict):
    training, new, flags = FEATURES[name]
    assert predict(training, new, *flags) == ["A", EMPTY, EMPTY, "B"]


def test_lshtc_rows_keep_their_ids(read):
    assert read("Id,Data\n1,0 1:1\n\n2,0 2:1\n", need_labels=False).ids == ["1", None, "2"]


@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_data_frames(library):
    model = hierjax.train(["tap", "fuse text"] * 4, ["A", "B"] * 4, learner="hieron")
    table = {"id": ["1", None, "id", "2"], "text": ["tap", None, "text", "fuse"]}
    with pytest.warns(HierjaxWarning, match="1 row read as empty for repeating the header"):
        found = model.predict(pytest.importorskip(library).DataFrame(table))
    assert found == model.predict(["tap", "", "", "fuse"])


def test_training_skips_the_headers_of_joined_exports(read):
    report = "{},Conflict NMAC,We climbed.,,,\n"
    with pytest.warns(HierjaxWarning, match="skipped") as caught:
        assert read(HEADER + report.format(1) + HEADER + report.format(2)).ids == ["1", "2"]
    assert "2 rows skipped for repeating the header" in str(caught[-1].message)
