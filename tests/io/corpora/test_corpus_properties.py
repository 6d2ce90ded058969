"""Random rows come back from every form, and damaged files raise nothing but our own error."""

import random
import warnings

import numpy as np
import pytest

from hierjax import HierjaxError
from hierjax.io.columns import Columns
from hierjax.io.read import read_corpus, read_pieces
from hierjax.labels.paths import written

WIDTH, NODES = 6, ["0", "1", "2", "3"]
SPLINTERS = [
    *"{}<>,:'\"%#@?/\\ \t\n-e_0٣²",
    "9" * 30,
    "nan",
    "@data",
    "__label__",
    "qid:",
    ": -C 1",
]


def random_rows(rng):
    """Each row's labels, and its features that are not 0."""

    def row():
        values = [1, -2.5, 0.125, 3e5, 2**-20]
        columns = rng.sample(range(WIDTH), rng.randint(1, WIDTH))
        labels = sorted(rng.sample(NODES, rng.randint(1, 3)))
        return labels, {column: rng.choice(values) for column in columns}

    return [row() for _ in range(rng.randint(1, 12))]


def pairs(features, mark=":", between=" "):
    return between.join(f"{column}{mark}{value}" for column, value in features.items())


def libsvm(rows, comma=","):
    return "".join(f"{comma.join(labels)} {pairs(features)}\n" for labels, features in rows)


def arff(declared, lines, relation="r"):
    numeric = [f"x{column} numeric" for column in range(WIDTH)]
    header = [f"@relation {relation}", *(f"@attribute {one}" for one in [*numeric, *declared])]
    return "\n".join([*header, "@data", *lines]) + "\n"


def dense(features):
    return [features.get(column, 0) for column in range(WIDTH)]


def clus(rows):
    lines = [",".join([*map(str, dense(features)), "@".join(labels)]) for labels, features in rows]
    return arff([f"class hierarchical {','.join(NODES)}"], lines)


def meka(rows):
    entries = [features | {WIDTH + int(label): 1 for label in labels} for labels, features in rows]
    lines = [f"{{{pairs(row, ' ', ', ')}}}" for row in entries]
    return arff([f"'{node}' {{0,1}}" for node in NODES], lines, "'r: -C -4'")


def annif(rows):
    uris = [" ".join(f"<urn:{label}>" for label in labels) for labels, _ in rows]
    return "".join(f"{pairs(row[1])}\t{cell}\n" for row, cell in zip(rows, uris, strict=True))


def fasttext(rows):
    return "".join(f"__label__{' __label__'.join(row[0])} {pairs(row[1])}\n" for row in rows)


FORMS = {
    "libsvm": libsvm,
    "svmlight": lambda rows: libsvm(rows).replace("\n", " qid:1\n"),
    "extreme": lambda rows: f"{len(rows)} {WIDTH} {len(NODES)}\n{libsvm(rows)}",
    "lshtc": lambda rows: "Data\n" + libsvm(rows, ", "),
    "clus": clus,
    "meka": meka,
    "annif": annif,
    "fasttext": fasttext,
}


def features_of(corpus):
    if corpus.is_text:
        return corpus.inputs
    x = corpus.inputs.matrix() if corpus.kind == "a table" else corpus.inputs.toarray()
    return np.pad(x, [(0, 0), (0, WIDTH - x.shape[1])]).tolist()


@pytest.mark.parametrize("form", FORMS)
def test_random_rows_come_back(form, write):
    rng = random.Random(form)
    for _ in range(40):
        rows = random_rows(rng)
        write("a", FORMS[form](rows).replace("\n", rng.choice(["\n", "\r\n", " \n", "\n\n"])))
        if form not in ("clus", "meka") and rng.random() < 0.5:
            pieces = list(read_pieces(["a"], Columns(), 500))
        else:
            pieces = [read_corpus(["a"], Columns())]
        labels = [[*map(written, row)] for piece in pieces for row in piece.labels]
        prefix = "urn:" * (form == "annif")
        assert labels == [[prefix + label for label in row[0]] for row in rows]
        expected = [(pairs if pieces[0].is_text else dense)(row[1]) for row in rows]
        assert [row for piece in pieces for row in features_of(piece)] == expected


@pytest.mark.parametrize("form", FORMS)
def test_damaged_files_are_read_or_refused(form, write):
    rng, outcomes = random.Random(form), set()
    for _ in range(200):
        text = FORMS[form](random_rows(rng))
        for _ in range(rng.randint(1, 3)):
            at = rng.randrange(len(text))
            text = text[:at] + rng.choice(SPLINTERS) + text[at + rng.choice([0, 1, 5, 500]) :]
        try:
            with warnings.catch_warnings(record=True, action="always"):
                corpus = read_corpus([write("a", text)], Columns())
        except HierjaxError:
            outcomes.add("refused")
        else:
            outcomes.add("read")
            size = len(corpus.inputs) if corpus.is_text else corpus.inputs.shape[0]
            assert size == len(corpus.labels) == len(corpus.ids) == len(corpus)
    assert outcomes == {"read", "refused"}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("1 2 1:0.5\n2 3 2:1\n", "line 1: cannot read '1 2'"),
        ("2 1:1\n1;2 1:0.5\n", "line 2: cannot read '1;2'"),
        ("A title\n" + clus([(["1"], {0: 1})]), "line 1: expected `@attribute"),
    ],
)
def test_a_slip_is_named_in_the_terms_of_its_form(content, message, write):
    with pytest.raises(HierjaxError, match=message):
        read_corpus([write("a", content)], Columns())
