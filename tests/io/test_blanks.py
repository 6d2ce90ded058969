"""Which rows are blank, and which belong to no class, in every form of input."""

import io

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse

from hierjax import Hierarchy, HierjaxError, HierjaxWarning
from hierjax.io.arguments import as_corpus
from hierjax.io.blanks import blank_rows, without_blanks
from hierjax.io.columns import Columns
from hierjax.labels.space import Taxonomy

LEVELS = {"labels": ["a", "b"], "label_form": "levels"}
TAGS = LEVELS | {"label_form": "labels"}
INDICATORS = LEVELS | {"label_form": "indicators"}
ARFF = "@relation r\n@attribute x real\n@attribute class {}\n@data\n1,a\n2,?\n"
MEKA = "@relation 'r: -C 2'\n@attribute a {0,1}\n@attribute b {0,1}\n@attribute x real\n@data\n"
LISTS = [["a"], None, [], [None]]


def kinds(corpus):
    """A letter for each row: `L` for labelled, `b` for blank, and `n` for no class."""
    blank = blank_rows(corpus)
    return "".join("b" if at in blank else "nL"[bool(row)] for at, row in enumerate(corpus.labels))


def parquet(table):
    table.write_parquet(file := io.BytesIO())
    return file.getvalue()


FILES = {
    "cells": ('text,labels\nx,a\nx,\nx," \t"\nx,\xa0\nx,;\nx,NA', {}, "LbbbbL"),
    "printed lists": ("text,labels\nx,[]\nx,{}\nx,set()\nx,[None]\nx,['']\nx,", {}, "nnnbbb"),
    "json": (
        '{"text": "x", "labels": []}\n{"text": "x"}\n{"text": "x", "labels": null}\n'
        '{"text": "x", "labels": NaN}\n{"text": "x", "labels": ""}\n{"text": "x", "labels": 0}',
        {},
        "nbbbbL",
    ),
    "parquet": (parquet(pl.DataFrame({"text": [*"wxyz"], "labels": LISTS})), {}, "Lbnb"),
    "levels": ("text,a,b\nx,A,\nx,,\nx,[],", LEVELS, "Lbn"),
    "tags": ("text,a,b\nx,,B\nx,,\nx,,[]", TAGS, "Lbn"),
    "indicators": ("text,a,b\nx,1,\nx,,\nx,0,0\nx,,no\nx,NA,null\nx,N/A,", INDICATORS, "Lbnnbb"),
    "crosses": ("text,a,b\nx,x,\nx,,\nx,-,", INDICATORS, "Lbn"),
    "anomalies": ("text,Anomaly\nx,Conflict NMAC\nx,", {"labels": ["Anomaly"]}, "Lb"),
    "fasttext": ("__label__a x\ny", {}, "Lb"),
    "annif": ("x\t<http://a>\ny\t\nz", {}, "Lbb"),
    "libsvm": ("a 1:1\n 2:1\n3:1", {}, "Lnn"),
    "lshtc": ("Id,Data\n1,5 1:1\n2,0 1:1", {}, "Lb"),
    "arff": (ARFF.format("{a,b}"), {}, "Lb"),
    "clus": (ARFF.format("hierarchical a,a/b"), {}, "Lb"),
    "meka": (MEKA + "1,0,1\n?,?,2\n0,0,3", {}, "Lbn"),
    "sparse meka": (MEKA + "{0 1}\n{0 ?,1 ?}\n{2 3}", {}, "Lbn"),
}


@pytest.mark.parametrize(("content", "columns", "expected"), FILES.values(), ids=FILES)
def test_files(content, columns, expected, read):
    assert kinds(read(content, **columns)) == expected
    assert kinds(read(content, **columns, unlabelled="no_class")) == expected.replace("b", "n")


def test_levels_that_are_all_fillers_are_blank(read):
    with pytest.warns(HierjaxWarning, match="the end of its path"):
        assert kinds(read("text,a,b\nx,A,NULL\nx,NULL,NULL", **LEVELS)) == "Lb"


def test_a_blank_row_joins_a_labelled_one_with_its_id(read):
    with pytest.warns(HierjaxWarning, match="added the labels of 1 row"):
        corpus = read("id,text,labels\n1,x,\n1,x,A\n2,y,\n2,y,[]")
    with pytest.warns(HierjaxWarning, match="left out 1 row with blank labels, .* at a, line 4"):
        corpus = without_blanks(corpus)
    assert (corpus.ids, corpus.labels) == (["1", "2"], [["A"], []])


FLAT = Taxonomy(Hierarchy.from_edges([(None, "a"), (None, "b")]))
MATRIX = np.array([[1, 0], [np.nan, np.nan], [0, 0], [np.nan, np.nan]])
LABELS = {
    "lists": LISTS,
    "strings": ["a", " ", "[]", None],
    "mixed": ["a", np.nan, (), pd.NA],
    "arrays": pd.Series([np.array(["a"]), None, np.array([]), np.nan]),
    "pandas": pd.DataFrame({"labels": LISTS}),
    "polars": pl.Series(LISTS),
    "matrix": MATRIX,
    "matrix in a frame": pd.DataFrame(MATRIX),
    "indicators": pd.DataFrame(MATRIX, columns=["a", "b"]).astype("Int64"),
}


@pytest.mark.parametrize("name", LABELS)
def test_python(name):
    form = "indicators" if name == "indicators" else None
    texts, weights = [*"wxyz"], [1, 2, 3, 4]
    with pytest.warns(HierjaxWarning, match="left out 2 rows with blank labels, .* at row 1;"):
        corpus = as_corpus(texts, LABELS[name], Columns(label_form=form), FLAT, weights)
    assert (corpus.inputs, corpus.labels) == (["w", "y"], [["a"], []])
    assert (corpus.weights.tolist(), corpus.places) == ([1, 3], ["row 0", "row 2"])
    columns = Columns(label_form=form, unlabelled="no_class")
    assert kinds(as_corpus(texts, LABELS[name], columns, FLAT)) == "Lnnn"


def test_a_row_of_a_sparse_matrix_is_never_blank():
    y = scipy.sparse.csr_array([[1.0, 0], [0, 0]])
    assert kinds(as_corpus(["x", "y"], y, Columns(), FLAT)) == "Ln"


@pytest.mark.parametrize(
    ("labels", "columns", "weights", "message"),
    [
        ([None, ""], Columns(), None, "no row has a label: all are blank, from row 0 on"),
        (["a", "b"], Columns(unlabelled="drop"), None, "one of 'skip', 'no_class'; got 'drop'"),
        ([None, "a"], Columns(), [1], "but there are 2 rows"),
        ([None, "a"], Columns(), [1, -1], r"weights\[1\] is -1"),
        (np.array([[1, 0], [1, np.nan]]), Columns(), None, "nan in row 1, column 1"),
    ],
)
def test_errors(labels, columns, weights, message):
    with pytest.raises(HierjaxError, match=message):
        as_corpus(["x", "y"], labels, columns, FLAT, weights)
