"""What a model's file shows of its training rows."""

import json
import string
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import safetensors.numpy
import scipy.sparse

import hierjax
from tests.corpus import as_csv, texts_and_labels
from tests.examples import slow

RANDOM = np.random.default_rng(0)
NAMES = ["".join(RANDOM.choice([*string.ascii_lowercase], 9)) for _ in range(163)]
TEXTS, LABELS = texts_and_labels(163)
TEXTS = [f"{text} {name}" for text, name in zip(TEXTS, NAMES, strict=True)]


def shown(path):
    content = Path(path).read_bytes()
    return [name for name in NAMES if name.encode() in content]


def words_of(path):
    return json.loads(bytes(safetensors.numpy.load_file(path)["featurizer.words"]))


@pytest.mark.parametrize(
    "flags",
    ["", "--learner=hsvm", slow("--stream"), slow("--learner=crf --word_ngrams=2 --features=5000")],
)
def test_no_term_of_one_text_is_spelled_out(flags, write, command):
    """Not even if the text is there twice, or comes with an update."""
    write("a.csv", as_csv(TEXTS[:137] + TEXTS[:9], LABELS[:137] + LABELS[:9]))
    write("b.csv", as_csv(TEXTS[130:], LABELS[130:]))
    for step in ("train", "a.csv", *flags.split()), ("update", "b.csv"):
        assert command(*step, "--model=m.hjx").status == 0
        assert not shown("m.hjx")
        assert "cue0" in (words := words_of("m.hjx"))
        assert words == sorted(words)
        tensors = safetensors.numpy.load_file("m.hjx")
        assert not {137, 146, 179} & {size for tensor in tensors.values() for size in tensor.shape}


def test_the_moments_do_not_show_a_value_that_one_row_has():
    x = scipy.sparse.csr_array(np.eye(20) * np.arange(52001, 52021))
    moments = hierjax.train(x, ["A", "B"] * 10, learner="hsvm").classifier.linear.moments
    assert not moments.sums[:-1].any()
    assert len({*moments.squares[:-1]}) == 1
    assert 1 / 8 < moments.squares[0] / 52001**2 < 8


def test_a_term_of_one_text_still_counts():
    model = hierjax.train(["tap drips", "fuse blew"], ["Water", "Power"], learner="hsvm")
    assert model.predict(["a fuse", "the tap"]) == [["Power"], ["Water"]]
    assert model.top_features("Water") == {}
    assert [*model.explain(["the tap"])[0]["Water"]] == ["tap"]


@pytest.mark.slow
def test_the_file_does_not_grow_with_the_rows(tmp_path):
    sizes = []
    for rows in 1500, 6000:
        hierjax.train(*texts_and_labels(rows), stem="none", word_ngrams=1, char_ngrams=[]).save(
            tmp_path / "m.hjx"
        )
        sizes.append((tmp_path / "m.hjx").stat().st_size)
    assert sizes[1] < 1.05 * sizes[0]


@pytest.mark.slow
def test_a_label_with_one_row_has_only_some_of_its_terms_in_its_centroid():
    text = " ".join(f"noise{at}" for at in range(30))
    classifier = hierjax.train(
        [*TEXTS, text], [*LABELS, ["Z"]], word_ngrams=1, char_ngrams=[]
    ).classifier
    assert classifier.centroids.sums[[classifier.labels.hierarchy.index("Z")]].nnz == 10


@pytest.mark.slow
def test_a_correction_has_weights_for_only_some_terms_of_its_row():
    text = " ".join(f"noise{at}" for at in range(200))
    model = hierjax.train(TEXTS, LABELS, word_ngrams=1, char_ngrams=[])
    weights = abs(np.asarray(model.update([text], ["C: C1"]).classifier.corrections)).max(axis=1)
    assert model.predict([text]) == [["C: C1"]]
    assert np.sum(weights > weights.max() / 20) <= 20


@pytest.mark.parametrize("options", [{"learner": "hsvm"}, slow({})])
def test_a_category_of_one_row_is_not_spelled_out_and_still_counts(options, tmp_path):
    table = pd.DataFrame({"who": [*NAMES[:6], *["nobody"] * 12], "size": np.arange(18) % 2})
    labels = ["A", "B"] * 3 + ["C"] * 12
    hierjax.train(table, labels, **options).save(tmp_path / "m.hjx")
    assert not shown(tmp_path / "m.hjx")
    model = hierjax.load(tmp_path / "m.hjx")
    assert model.predict(table) == [[label] for label in labels]


@pytest.mark.parametrize(
    ("flags", "names"), [slow("--keep_rows", NAMES), ("--learner=hsvm --kernel=rbf", [])]
)
def test_the_command_says_when_a_file_shows_rows(flags, names, write, command):
    outcome = command(
        "train", write("a.csv", as_csv(TEXTS, LABELS)), "--model=m.hjx", *flags.split()
    )
    assert "the file shows the words and labels of 163 training rows" in outcome.err
    assert shown("m.hjx") == names
