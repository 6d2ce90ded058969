import zlib

import numpy as np
import scipy.sparse
from sklearn.feature_extraction.text import TfidfTransformer

from hierjax.features.matrix import HashedColumns
from hierjax.features.terms import HashedTermCounter
from hierjax.text.analysis import Analysis

TEXTS = ["the tap drips and drips", "", "the Spüle drips", "a fuse blew 水", "the fuse"]


def counts_by_loop(texts, analysis, size):
    counts = np.zeros((len(texts), size))
    for row, text in enumerate(texts):
        for term in analysis.terms(text):
            counts[row, zlib.crc32(term.encode()) % size] += 1
    return counts


def test_hashed_terms_are_weighed_as_by_scikit_learn():
    analysis, new = Analysis(word_ngrams=2), ["the unheard of fuse", "?"]
    counts = counts_by_loop(TEXTS, analysis, 13)
    oracle = TfidfTransformer(sublinear_tf=True).fit(counts)
    counter = HashedTermCounter(analysis, 13)
    pieces = [counter.add(TEXTS[:2]), counter.add([]), counter.add(TEXTS[2:])]
    featurizer = counter.finish()
    x = scipy.sparse.vstack([*map(counter.transform, pieces)])
    np.testing.assert_allclose(x.toarray(), oracle.transform(counts).toarray(), atol=1e-6)
    expected = oracle.transform(counts_by_loop(new, analysis, 13)).toarray()
    np.testing.assert_allclose(featurizer.transform(new).toarray(), expected, atol=1e-6)


def split_mix(seed):
    mixed = (seed + 0x9E3779B97F4A7C15) % 2**64
    mixed = (mixed ^ mixed >> 30) * 0xBF58476D1CE4E5B9 % 2**64
    mixed = (mixed ^ mixed >> 27) * 0x94D049BB133111EB % 2**64
    return mixed ^ mixed >> 31


def test_columns_of_any_width_are_folded_with_signs():
    assert split_mix(0) == 0xE220A8397B1DCDAF
    columns, expected = [*range(20), 2**31 - 2], np.zeros((2, 7))
    for value, column in enumerate(columns):
        expected[1, split_mix(column) % 7] += value * (-1) ** (split_mix(column) >> 63)
    x = scipy.sparse.csr_array((np.arange(21.0), columns, [0, 0, 21]), (2, 2**31 - 1))
    np.testing.assert_array_equal(HashedColumns(7).transform(x).toarray(), expected)
    assert x.indptr.tolist() == [0, 0, 21]
