import numpy as np
import pytest
from sklearn.feature_extraction.text import TfidfVectorizer

from hierjax import HierjaxError, HierjaxWarning
from hierjax.text import fit_tfidf
from tests.examples import TEXTS


def terms(text, **options):
    return fit_tfidf([text], **options)[0].analysis.terms(text)


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ({"word_ngrams": 3}, {"ngram_range": (1, 3), "token_pattern": r"\w+"}),
        (
            {"word_ngrams": 0, "char_ngrams": [3, 4]},
            {"analyzer": "char", "ngram_range": (3, 4), "preprocessor": " {} ".format},
        ),
    ],
)
def test_ngrams_equal_scikit_learns(ours, theirs):
    tfidf, x = fit_tfidf(TEXTS, **ours)
    reference = TfidfVectorizer(sublinear_tf=True, **theirs).fit(TEXTS)
    columns = [reference.vocabulary_[word.removeprefix("#")] for word in tfidf.words]
    assert len(columns) == len(reference.vocabulary_)
    np.testing.assert_allclose(x.toarray(), reference.transform(TEXTS)[:, columns].toarray(), 1e-5)


def test_the_longest_abbreviation_is_expanded_once():
    known = {"A": "a b", "A/C": "Aircraft", "B": "never", "RWY": "Runway"}
    assert terms("a/c on rwy A, RWYS", abbreviations=known) == "aircraft on runway a b rwys".split()


def test_the_steps_come_in_order():
    options = {"abbreviations": {"ACFT": "aircraft"}, "thesaurus": {"Jet plane": ["aircraft"]}}
    found = terms("ACFT landing; jet plane landed", **options, stem="english")
    assert found == ["jet_plan", "land", "jet_plan", "land"]


@pytest.mark.parametrize(
    "content",
    [
        "ACFT\tAircraft\nRWY\tRunway\n",
        "Abbreviation;Meaning\nACFT;Aircraft\n# a note\nRWY;Runway\n",
        "id,Term,Abbreviation\n1,Aircraft,ACFT\n2,Runway,RWY\n",
        "ACRONYM,acronym,Fullform,source\nACFT ,acft ,Aircraft ,x\nRWY,rwy,Runway,x\n",
    ],
)
def test_lists_of_abbreviations(content, write):
    analysis = fit_tfidf(["a"], abbreviations=write("a", content))[0].analysis
    assert analysis.abbreviations == {"acft": "aircraft", "rwy": "runway"}


@pytest.mark.parametrize(
    "line", ["car, auto, motor car", "car\tauto\tmotor car", "auto, motor car => car"]
)
def test_a_thesaurus_file(line, write):
    assert terms("auto motor car motor", thesaurus=write("a", line)) == ["car", "car", "motor"]


def test_doubtful_entries_are_reported(write):
    with pytest.warns(HierjaxWarning, match="first of several meanings of 'AC'"):
        assert terms("ac", abbreviations=write("a", "AC,current\nAC,circular\n")) == ["current"]
    with pytest.warns(HierjaxWarning, match="no word on one side: '&'"):
        assert terms("a & b", abbreviations={"&": "and"}) == ["a", "b"]
    with pytest.raises(HierjaxError, match="line 2: expected an abbreviation and its expansion"):
        terms("a", abbreviations=write("a", "AC,current\nRWY runway\n"))


@pytest.mark.parametrize("options", [{"stem": "klingon"}, {"word_ngrams": 0}, {"char_ngrams": "3"}])
def test_bad_options(options):
    with pytest.raises(HierjaxError, match=f"{next(iter(options))} must be"):
        fit_tfidf(TEXTS, **options)
