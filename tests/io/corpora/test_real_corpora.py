"""Real files of other tools, against what other readers make of them."""

import gzip
import io
import re

import numpy as np
import pytest
import scipy.io.arff
import sklearn.datasets

from hierjax.io.columns import Columns
from hierjax.io.read import read_corpus

pytestmark = pytest.mark.slow


def text_of(path):
    return gzip.decompress(path.read_bytes()).decode()


@pytest.mark.parametrize(
    ("name", "headings"),
    [
        ("libsvm_multilabel/yeast_test_head100.txt.gz", 0),
        ("lshtc/clef_test_head200.txt.gz", 0),
        ("lshtc/kaggle_wikipedia_train_head200.txt.gz", 0),
        ("xc_repo/delicious_test.txt.gz", 1),
    ],
)
def test_sparse_rows_agree_with_scikit_learn(name, headings, data_dir):
    path = data_dir / "formats" / name
    rows = io.BytesIO(text_of(path).split("\n", headings)[-1].encode())
    x, y = sklearn.datasets.load_svmlight_file(
        rows, multilabel=True, zero_based=True, dtype=np.float32
    )
    corpus = read_corpus([path], Columns())
    np.testing.assert_array_equal(corpus.inputs.toarray(), x.toarray())
    assert [tuple(sorted(float(label) for (label,) in row)) for row in corpus.labels] == y


def test_dense_mulan_agrees_with_scipy(data_dir):
    path = data_dir / "formats/mulan/hierarchical-train.arff.gz"
    rows, meta = scipy.io.arff.loadarff(io.StringIO(text_of(path)))
    nodes = re.findall('name="(.*?)"', path.with_name("hierarchical.xml").read_text())
    corpus = read_corpus([path], Columns())
    assert [{label for (label,) in row} for row in corpus.labels] == [
        {node for node in nodes if row[node] == b"1"} for row in rows
    ]
    assert list(corpus.inputs.columns) == [name for name in meta.names() if name not in nodes]
    for name in meta.names()[: meta.types().count("numeric")]:
        np.testing.assert_array_equal(corpus.inputs.columns[name], rows[name])


def test_sparse_mulan_agrees_with_its_indices(data_dir):
    path = data_dir / "formats/mulan/tmc2007-500-test.arff.gz"
    lines = text_of(path).partition("@data")[2].strip().splitlines()
    corpus = read_corpus([path], Columns())
    assert corpus.inputs.shape == (len(lines), 500)
    for line, features, labels in zip(lines, corpus.inputs.toarray(), corpus.labels, strict=True):
        on = [*np.flatnonzero(features), *(499 + int(name[-2:]) for (name,) in labels)]
        assert on == [*map(int, re.findall(r"(\d+) 1", line))]


@pytest.mark.parametrize("name", ["seq_FUN.valid", "derisi_GO.valid", "ImCLEF07A_Test"])
def test_clus_agrees_with_its_lines(name, data_dir):
    path = data_dir / f"clus/{name}.arff.gz"
    rows = [line.split(",") for line in text_of(path).partition("@DATA")[2].split()]
    corpus = read_corpus([path], Columns())
    assert corpus.labels == [row[-1].split("@") for row in rows]
    assert corpus.inputs.shape == (len(rows), len(rows[0]) - 1)


def test_titles_agree_with_their_lines(data_dir):
    path = data_dir / "formats/skos/documents.tsv.gz"
    titles, cells = zip(*(line.split("\t") for line in text_of(path).split("\n")[:-1]), strict=True)
    corpus = read_corpus([path], Columns())
    assert corpus.inputs == list(titles)
    assert [" ".join(f"<{uri}>" for (uri,) in row) for row in corpus.labels] == list(cells)
