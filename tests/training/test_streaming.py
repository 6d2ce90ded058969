"""Rows that are spooled in pieces become the features and labels that they are in memory."""

import warnings
import zlib

import numpy as np
import pytest
import scipy.sparse
from sklearn.feature_extraction.text import TfidfVectorizer

from hierjax import Hierarchy, HierjaxError
from hierjax.io.columns import Columns
from hierjax.io.read import read_corpus, read_pieces
from hierjax.labels.space import Taxonomy
from hierjax.training import stream
from hierjax.training.config import TrainConfig
from hierjax.training.stream import ArraysOnDisk, RowFile
from hierjax.training.train import prepare
from tests.corpus import as_csv, texts_and_labels

# Enough rows for words that only one has to be dropped. The first spelling is not the commonest.
TEXTS, LABELS = texts_and_labels(1000)
TEXTS, LABELS = ["only once", "", "twice", *TEXTS, "twice"], [["a: a0"], ["B"], [], *LABELS, []]
CSV = as_csv(TEXTS, LABELS)
LIBSVM = "".join(f"{n % 3},{n % 5} {n * 7 % 50 + 1}:1 {n * 999 + 60}:-2\n" for n in range(230))


@pytest.fixture
def spooled(write, tmp_path_factory, monkeypatch):
    monkeypatch.setattr(stream, "chunk_rows", lambda nodes: 100)

    def spooled(content, size=9000, seed=0, taxonomy=None, **features):
        pieces = read_pieces([write("rows", content)], Columns(), size)
        folder = tmp_path_factory.mktemp("spool")
        config = TrainConfig.from_options("crf", features, seed=seed)
        return stream._spool(stream.Stream(pieces, taxonomy, ""), config, folder)[0]

    return spooled


def joined(data):
    return np.vstack([np.hstack([x.toarray(), y.toarray()]) for x, y, _ in data.x])


def in_any_order(rows):
    return rows[np.lexsort(rows.round(3).T)]


@pytest.mark.parametrize(
    ("content", "features"),
    [
        (CSV, {}),
        (CSV, {"stem": "english", "char_ngrams": [5]}),
        (CSV, {"hash_features": 64, "word_ngrams": 2}),
        (LIBSVM, {}),
        (LIBSVM, {"hash_features": 64}),
    ],
    ids=["words", "substrings", "hashed terms", "columns", "hashed columns"],
)
def test_chunks_hold_the_rows_of_memory(content, features, spooled):
    with warnings.catch_warnings(record=True, action="always") as streamed:
        data = spooled(content, **features)
    with warnings.catch_warnings(record=True, action="always") as whole:
        corpus = read_corpus(["rows"], Columns())
        prepared = prepare(corpus, TrainConfig.from_options("crf", features))
    assert [str(w.message) for w in streamed] == [str(w.message) for w in whole]
    assert data.featurizer.names == prepared.featurizer.names
    assert (data.labels.spellings, data.columns) == (prepared.labels.spellings, corpus.columns)
    y = prepared.labels.encode(corpus.labels, corpus.places)
    expected = np.hstack([prepared.for_learner[1].toarray(), y])
    np.testing.assert_allclose(in_any_order(joined(data)), in_any_order(expected), atol=1e-6)
    assert (data.featurizer.transform(corpus.inputs) != prepared.x).nnz == 0
    chunks = list(data.x)
    assert data.x.most_rows == max(len(chunk.weights) for chunk in chunks) <= 100
    assert data.x.most_entries == max(chunk.x.nnz for chunk in chunks)
    assert {(x.dtype.name, y.dtype.name) for x, y, _ in chunks} == {("float32", "bool")}


@pytest.mark.filterwarnings("ignore::hierjax.HierjaxWarning")
def test_the_vocabulary_is_that_of_scikit_learn(spooled):
    oracle, tfidf = TfidfVectorizer(min_df=2).fit(TEXTS), spooled(CSV).featurizer.tfidf
    *words, twice = oracle.get_feature_names_out().tolist()
    assert (tfidf.words[:-1], twice) == (words, "twice")
    assert tfidf.words[-1] == f"~{zlib.crc32(b'twice') % tfidf.buckets}"  # It is of one text.
    np.testing.assert_allclose(tfidf.idf, oracle.idf_, rtol=1e-6)


def test_sorted_rows_are_dealt_evenly_and_by_the_seed_alone(spooled):
    content = as_csv(TEXTS[3:403], [["A"]] * 200 + [["B"]] * 200)
    data = spooled(content)
    for chunk in data.x:
        assert chunk.y.sum(axis=0).tolist() == [50, 50]
        assert 10 < chunk.y[:50].sum(axis=0)[0] < 40
    np.testing.assert_array_equal(joined(spooled(content, size=500)), joined(data))
    assert not np.array_equal(joined(spooled(content, seed=1)), joined(data))


def test_long_rows_come_in_smaller_chunks(spooled, monkeypatch):
    monkeypatch.setattr(stream, "_ENTRIES_IN_A_CHUNK", 20)
    assert spooled(LIBSVM).x.most_rows == 10


def test_labels_and_words_are_checked_as_in_memory(spooled):
    taxonomy = Taxonomy(Hierarchy.from_edges([("A", "B"), ("A", "C")]))
    data = spooled("text,labels\na,B\n", taxonomy=taxonomy)
    assert data.x.read(0).y.toarray().tolist() == [[True, True, False]]
    with pytest.raises(HierjaxError, match=r"rows, line 3: .*'D'"):
        spooled("text,labels\na,B\nb,D\nc,D\n", size=1, taxonomy=taxonomy)
    with pytest.raises(HierjaxError, match="no row has a label, from rows, line 2 on"):
        spooled("text,labels\na,[]\nb,[]\n", size=1)
    for features in ({}, {"hash_features": 8}):
        with pytest.raises(HierjaxError, match="no words"):
            spooled("text,labels\n?,A\n", **features)
    with pytest.warns(UserWarning, match="no label occurs twice"):
        spooled(as_csv(["a"] * 20, [[f"id{row}"] for row in range(20)]), size=1)


def test_lists_of_arrays_are_kept_on_disk(tmp_path):
    kept, arrays = ArraysOnDisk(tmp_path), [np.arange(6).reshape(2, 3).T, np.zeros(0, bool)]
    kept[3] = arrays * 2
    kept[3], kept[4] = arrays, []
    np.testing.assert_equal(dict(kept), {3: arrays, 4: []})
    del kept[3]
    assert (kept.get(3), list(kept)) == (None, [4])


def test_a_failing_disk_is_explained(tmp_path):
    rows = scipy.sparse.csr_array(np.eye(2))
    with pytest.raises(HierjaxError, match="gone: cannot keep temporary files"):
        RowFile(tmp_path / "gone" / "rows").add(rows, rows)
