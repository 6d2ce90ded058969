"""Abbreviations and synonyms as people type them."""

import pytest

from hierjax import HierjaxWarning
from hierjax.io.lists import read_abbreviations, read_thesaurus


@pytest.mark.parametrize(
    "content",
    [
        "RWY - runway\nATC - control, air\n",
        "RWY=runway\nATC = control, air\n",
        "RWY: runway\nATC: control, air\n",
        'sep=,\nRWY,runway\nATC,"control,\nair"\n',
        "```\n| Meaning | Acronym |\n|---|---|\n| runway | RWY |\n| control, air | ATC |\n```\n",
    ],
)
def test_abbreviations(content, write):
    assert read_abbreviations(write("a", content)) == [("RWY", "runway"), ("ATC", "control, air")]


@pytest.mark.parametrize(
    "content",
    [
        "aircraft: plane, jet\nrunway: strip\n",
        "aircraft\tplane; jet\nrunway\tstrip\n",
        "term,synonyms\naircraft,plane|jet\nrunway,strip\n",
        "plane, jet => aircraft\nstrip => runway\n",
    ],
)
def test_synonyms(content, write):
    expected = [("aircraft", ["plane", "jet"]), ("runway", ["strip"])]
    assert read_thesaurus(write("a", content)) == expected


def test_a_comma_within_a_synonym_is_reported(write):
    with pytest.warns(HierjaxWarning, match="line 1: 'leak, slow' is read as one term"):
        assert read_thesaurus(write("a", "drip\tleak, slow\n")) == [("drip", ["leak, slow"])]


def test_a_cell_may_be_longer_than_the_csv_module_allows(write):
    assert read_abbreviations(write("a", f"X,{'x' * 200_000}")) == [("X", "x" * 200_000)]
